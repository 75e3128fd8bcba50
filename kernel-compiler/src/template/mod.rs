//! The first stage: a kernel's files and what their headers declare.

mod components;
mod contract;
mod file;
mod formulas;
mod header;
mod load;
mod parameter;
pub(crate) mod syntax;

use std::{
    hash::{Hash, Hasher},
    path::{Path, PathBuf},
    sync::Arc,
};

pub(crate) use contract::{Contract, DeclaredName, list_own_variables, list_scope_members};
pub(crate) use file::File;
pub use file::builtins;
pub(crate) use header::Header;
pub(crate) use load::stem;
pub(crate) use parameter::{Parameter, Value, Values, split_list};

use crate::{Result, formula::Formula};

/// A built-in, a user's template, a formula or a plain shader, read with all that it includes.
#[derive(Clone)]
pub struct Template {
    pub(crate) name: String,
    /// The name or the path that it was loaded by.
    pub(crate) source: PathBuf,
    /// What the paths of the kernel and of its arguments are relative to.
    directory: PathBuf,
    /// The formula in the kernel's own file, if that is one.
    pub(crate) formula: Option<Formula>,
    /// The kernel's own file comes first, or for a formula the library's kernel around it.
    pub(crate) parts: Arc<[Part]>,
    pub(crate) header: Header,
}

/// One file of a template.
pub(crate) struct Part {
    pub file: Arc<File>,
    /// Empty for plain WGSL. A file of the library's components has only the definitions that the kernel can reach.
    pub pieces: Vec<syntax::Piece>,
    /// For each piece that includes or extends a file: its index, and that of the file's part.
    pub includes: Vec<(usize, usize)>,
    pub contract: Option<Contract>,
    /// The Tera variables that its own header declares.
    pub header_variables: Vec<String>,
}

impl Part {
    /// Returns the index of the part that the piece with this index includes or extends.
    pub fn find_included(&self, piece: usize) -> Option<usize> {
        self.includes.binary_search_by_key(&piece, |&(piece, _)| piece).ok().map(|index| self.includes[index].1)
    }
}

impl Template {
    /// Loads the built-in with this name, or the file at this path.
    ///
    /// # Errors
    /// If there is no such kernel, or a file or its header cannot be read.
    pub fn load(kernel: impl AsRef<Path>) -> Result<Self> {
        Self::load_from("", kernel)
    }

    /// As [`load`](Self::load), with a path taken relative to `folder`. Errors show the path as it is given.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn load_from(folder: impl AsRef<Path>, kernel: impl AsRef<Path>) -> Result<Self> {
        load::load(folder.as_ref(), kernel.as_ref())
    }

    /// The built-in's name, or the file's name up to `.wgsl`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether this is an unmodified built-in.
    pub fn is_builtin(&self) -> bool {
        self.get_own_file().path.is_none()
    }

    /// Whether the runtime may trust its plans: it is a built-in or a formula, so that all its loops and memory
    /// accesses are the library's.
    pub fn is_trusted(&self) -> bool {
        self.root().path.is_none()
    }

    /// The user's files that it was read from.
    pub fn files(&self) -> Vec<PathBuf> {
        let formula = self.formula.iter().map(|formula| &formula.file);
        formula.chain(self.parts.iter().map(|part| &part.file)).filter_map(|file| file.path.clone()).collect()
    }

    /// Each parameter's name and values, in the order of declaration. Where it takes too many values to list, these
    /// are its default and the ends of its range.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        self.header.parameters.iter().map(|(name, parameter)| (name.as_str(), parameter.samples()))
    }

    /// The file's `//!` comment.
    pub(crate) fn doc(&self) -> String {
        let lines = self.get_own_file().text.lines().filter_map(|line| line.strip_prefix("//!"));
        lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
    }

    /// The first line of the file's `//!` comment.
    pub fn summary(&self) -> String {
        self.doc().lines().next().unwrap_or_default().to_owned()
    }

    pub(crate) fn get_own_file(&self) -> &Arc<File> {
        self.formula.as_ref().map_or(self.root(), |formula| &formula.file)
    }

    /// The file at which rendering starts.
    pub(crate) fn root(&self) -> &Arc<File> {
        &self.parts[0].file
    }
}

/// Covers all that compiling reads, but for the formulas that arguments name.
impl Hash for Template {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.formula.as_ref().map(|formula| (&formula.file.name, &formula.file.text)).hash(state);
        for Part { file, includes, .. } in self.parts.iter() {
            (&file.name, &file.path, &file.text, includes).hash(state);
        }
    }
}
