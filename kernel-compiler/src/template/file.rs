//! A user's file, or one of the built-in library's.

use std::{
    fs,
    io::{self, Read},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::error::Location;

/// What starts the name of a library file.
pub(crate) const LIBRARY: &str = "kernelc/";

#[derive(PartialEq)]
pub(crate) struct File {
    /// How errors name it.
    pub name: String,
    /// Where it is on disk, unless it is the library's.
    pub path: Option<PathBuf>,
    /// Each line ends with LF, and there is no byte-order mark.
    pub text: String,
}

impl File {
    /// The largest file, and the largest rendered text, in bytes.
    pub const MAX_SIZE: usize = 4 << 20;

    pub fn read(path: &Path, name: String) -> io::Result<Self> {
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(Self::MAX_SIZE as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > Self::MAX_SIZE {
            return Err(io::Error::other(format!("it is larger than the limit of {} MiB", Self::MAX_SIZE >> 20)));
        }
        let text = String::from_utf8(bytes).map_err(|cause| io::Error::other(format!("{cause}; save it as UTF-8")))?;
        Ok(Self::new(name, Some(fs::canonicalize(path)?), &text))
    }

    /// The library's file at this path, such as `components/reduce.tera`.
    pub fn from_library(path: &str) -> Option<Self> {
        let (_, text) = kernel_templates::files().iter().find(|(found, _)| *found == path)?;
        Some(Self::new(format!("{LIBRARY}{path}"), None, text))
    }

    fn new(name: String, path: Option<PathBuf>, text: &str) -> Self {
        let mut text = text.trim_start_matches('\u{feff}').to_owned();
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        // Otherwise what follows an include could join a comment on its last line.
        if !text.ends_with('\n') {
            text.push('\n');
        }
        Self { name, path, text }
    }

    pub fn locate(self: &Arc<Self>, range: Range<usize>) -> Location {
        Location { file: self.clone(), range }
    }

    pub fn is_template(&self) -> bool {
        template_stem(&self.name).is_some()
    }
}

/// A template's name without its `.tera`, which may be in any case.
pub(super) fn template_stem(name: &str) -> Option<&str> {
    name.rsplit_once('.').filter(|(_, extension)| extension.eq_ignore_ascii_case("tera")).map(|(stem, _)| stem)
}

/// The names of the built-in kernels, sorted.
pub fn builtins() -> impl Iterator<Item = &'static str> {
    kernel_templates::kernels().into_iter().map(|(name, _)| name)
}
