//! The compiler through its public API. Error messages are compared whole, in `snapshots/`.

mod arguments;
mod build;
mod builtins;
mod candidates;
mod combinations;
mod defaults;
mod directives;
mod files;
mod formulas;
mod headers;
mod in_place;
mod includes;
mod limits;
mod lowering;
mod rendering;
mod shader_limits;
mod wgsl;

use std::{fs, path::PathBuf};

use kernel_compiler::{Argument, Error, Target, Template};
use tempfile::TempDir;

/// An entry point, for shaders whose point is elsewhere.
const MAIN: &str = "@compute @workgroup_size(1)\nfn main() {}\n";

/// A temporary folder of files, of which the first is the kernel.
struct Project {
    folder: TempDir,
    kernel: String,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self { folder: TempDir::new().unwrap(), kernel: files[0].0.to_owned() };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn template(text: &str) -> Self {
        Self::new(&[("k.wgsl.tera", text)])
    }

    fn shader(text: &str) -> Self {
        Self::new(&[("k.wgsl", text)])
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn load(&self) -> Result<Template, Error> {
        Template::load_from(self.folder.path(), &self.kernel)
    }

    fn rust(&self, arguments: &[Argument<'_>]) -> Result<String, Error> {
        Ok(self.load()?.bindings(arguments)?.to_rust())
    }

    #[track_caller]
    fn plan(&self, arguments: &[Argument<'_>]) -> kernel_plan::Plan {
        self.load().unwrap().compile(arguments).unwrap().plan(Target::Native).unwrap()
    }

    #[track_caller]
    fn error(&self) -> String {
        self.error_with(&[])
    }

    #[track_caller]
    fn error_with(&self, arguments: &[Argument<'_>]) -> String {
        match self.rust(arguments) {
            Ok(_) => panic!("this compiles:\n{}", fs::read_to_string(self.path(&self.kernel)).unwrap()),
            Err(error) => format!("error: {error}\n"),
        }
    }
}

/// The error of each text, in one snapshot.
fn errors(project: impl Fn(&str) -> Project, texts: &[&str]) -> String {
    texts.iter().map(|text| project(text).error()).collect::<Vec<_>>().join("\n")
}
