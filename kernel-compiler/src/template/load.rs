//! Finds a kernel's file, the files that it includes and the library's components that it calls.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use super::{
    File, Header, Part, Template, builtins, components,
    file::{LIBRARY, template_stem},
    syntax::{self, Token},
};
use crate::{
    Error, Result,
    formula::{Formula, is_formula},
    text::suggest,
};

/// What starts the name of a file of the library's components.
const COMPONENTS: &str = "kernelc/components/";

pub(super) fn load(directory: &Path, kernel: &Path) -> Result<Template> {
    let (mut file, mut formula) = (root(directory, kernel)?, None);
    if !file.is_template() && is_formula(&file.text) {
        let paths = Vec::from_iter(file.path.clone());
        formula = Some(Formula::parse(Arc::new(file)).map_err(|error| error.after_reading(paths))?);
        file = File::from_library("formula/kernel.tera").expect("the library has it");
    }
    let mut loader = Loader::default();
    let mut header = loader.add(file).and_then(|_| Header::merge(&loader.headers)).map_err(|error| {
        error.after_reading(loader.parts.iter().filter_map(|part| part.file.path.clone()).collect())
    })?;
    let libraries = loader.list_component_libraries();
    components::remove_unreachable(&mut loader.parts, &libraries);
    if let Some(formula) = &formula {
        header.parameters["frozen"].members = Some(formula.list_tensor_names());
    }
    let (source, directory) = (kernel.to_owned(), directory.to_owned());
    Ok(Template { name: stem(kernel), source, directory, formula, parts: loader.parts.into(), header })
}

/// A built-in's name, or a file's name up to `.wgsl`.
pub(crate) fn stem(kernel: &Path) -> String {
    let name = kernel.file_name().unwrap_or_default().to_string_lossy();
    let name = template_stem(&name).unwrap_or(&name);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned()
}

fn root(folder: &Path, kernel: &Path) -> Result<File> {
    let name = kernel.to_string_lossy().into_owned();
    if name.contains(['.', '/', '\\']) {
        let path = folder.join(kernel);
        return File::read(&path, name.clone()).map_err(|cause| Error::new(format!("cannot read `{name}`: {cause}")));
    }
    let builtin = kernel_templates::kernels().into_iter().find(|(builtin, _)| *builtin == name);
    builtin.and_then(|(_, path)| File::from_library(path)).ok_or_else(|| {
        Error::new(format!("no built-in kernel is named `{name}`"))
            .notes(["a file of your own is given by its path, such as \"kernels/blur.wgsl\"".to_owned()])
            .help(suggest(&name, &builtins().collect::<Vec<_>>()))
    })
}

#[derive(Default)]
struct Loader {
    parts: Vec<Part>,
    /// An included file's header comes before that of the file that includes it, which may amend it.
    headers: Vec<(Arc<File>, Header)>,
    /// The parts whose includes are being loaded.
    open: Vec<usize>,
}

impl Loader {
    const MAX_FILES: usize = 256;
    const MAX_TOTAL_SIZE: usize = 16 << 20;
    /// Tera recurses into an include.
    const MAX_DEPTH: usize = 16;

    /// Lists the indices of the library's parts that are loaded only for their components.
    fn list_component_libraries(&self) -> Vec<usize> {
        let included: HashSet<_> = self.parts.iter().flat_map(|part| &part.includes).map(|&(_, part)| part).collect();
        let is_library = |index: &usize| {
            let Part { file, includes, .. } = &self.parts[*index];
            file.path.is_none() && file.name.starts_with(COMPONENTS) && includes.is_empty() && !included.contains(index)
        };
        (0..self.parts.len()).filter(is_library).collect()
    }

    /// Adds a file, unless it is there, with all that it needs. Returns the index of its part.
    fn add(&mut self, file: File) -> Result<usize> {
        let same = |part: &Part| part.file.path == file.path && (file.path.is_some() || part.file.name == file.name);
        if let Some(index) = self.parts.iter().position(same) {
            return Ok(index);
        }
        if self.parts.len() == Self::MAX_FILES {
            return Err(Error::new(format!("a template may include at most {} files", Self::MAX_FILES)));
        }
        if self.parts.iter().map(|part| part.file.text.len()).sum::<usize>() + file.text.len() > Self::MAX_TOTAL_SIZE {
            return Err(Error::new(format!("a template's files may total at most {} MiB", Self::MAX_TOTAL_SIZE >> 20)));
        }
        let (index, file) = (self.parts.len(), Arc::new(file));
        let pieces = if index > 0 || file.is_template() { syntax::split(&file.text) } else { Vec::new() };
        self.parts.push(Part {
            file: file.clone(),
            pieces: Vec::new(),
            includes: Vec::new(),
            contract: None,
            header_variables: Vec::new(),
        });
        self.open.push(index);
        // Many tags may name one file, which is read once.
        let mut included_parts = HashMap::new();
        for (at, piece) in pieces.iter().enumerate() {
            if let (Some("include" | "extends"), Some((Token::Text, quoted))) =
                (piece.keyword(&file.text), piece.tokens.get(1))
            {
                let blame = |message| Error::new(message).at(&file, quoted.clone());
                let name = &file.text[quoted.start + 1..quoted.end - 1];
                if self.open.len() > Self::MAX_DEPTH {
                    return Err(blame(format!("includes may be nested at most {} deep", Self::MAX_DEPTH)));
                }
                let included = match included_parts.get(name) {
                    Some(&included) => included,
                    None => self.add(beside(&file, name).map_err(blame)?)?,
                };
                included_parts.insert(name, included);
                if self.open.contains(&included) {
                    return Err(blame(format!("`{name}` includes itself")));
                }
                if self.parts[included].contract.is_some() && piece.keyword(&file.text) == Some("extends") {
                    return Err(blame(format!("`{name}` declares `inputs` or `requires`, so it cannot be extended")));
                }
                self.parts[index].includes.push((at, included));
            }
        }
        self.open.pop();
        let (mut calls, mut families) = (Vec::new(), HashSet::new());
        components::collect_calls(&file.text, &pieces, &mut calls);
        for (family, _) in calls.into_iter().filter_map(|call| call.split_once('.')) {
            if !families.insert(family) {
                continue;
            }
            let path = format!("{COMPONENTS}{family}.tera");
            if !self.parts.iter().any(|part| part.file.name == path)
                && let Some(components) = File::from_library(&path[LIBRARY.len()..])
            {
                self.add(components)?;
            }
        }
        if let Some(header) = Header::of(&file, &pieces)? {
            self.parts[index].contract = header.get_contract();
            self.parts[index].header_variables = header.list_variables().map(str::to_owned).collect();
            self.headers.push((file, header));
        }
        self.parts[index].pieces = pieces;
        Ok(index)
    }
}

/// The file that `includer` means by `name`. A library file can reach only the library.
fn beside(includer: &File, name: &str) -> std::result::Result<File, String> {
    match (name.strip_prefix(LIBRARY), &includer.path) {
        (None, Some(path)) => {
            let shown = Path::new(&includer.name).with_file_name(name).display().to_string();
            File::read(&path.with_file_name(name), shown.clone())
                .map_err(|cause| format!("cannot read `{shown}`: {cause}"))
        }
        (path, _) => path.and_then(File::from_library).ok_or_else(|| format!("the library has no file `{name}`")),
    }
}
