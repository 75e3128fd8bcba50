//! The build script API.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
    process,
};

use crate::{Argument, Error, Result, Template, emit::identifier};

/// Compiles kernels in a build script into one file of public modules.
///
/// ```no_run
/// // In `main` of build.rs:
/// kernel_compiler::Build::new()
///     .folder("kernels")
///     .kernel("rms16", "rmsnorm_backward", &[("dtype", "f16")])
///     .run();
/// ```
///
/// The crate then holds `include!(concat!(env!("OUT_DIR"), "/kernels.rs"));`.
#[derive(Default)]
#[must_use]
pub struct Build {
    folders: Vec<PathBuf>,
    kernels: Vec<Request>,
}

struct Request {
    module: String,
    kernel: PathBuf,
    arguments: Vec<(String, String)>,
}

impl Build {
    /// A build with no kernels yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds each `.wgsl` and `.wgsl.tera` file directly in this folder, with its defaults, as a module named after
    /// it. A file that another of them includes is no kernel, and is passed over.
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// Adds a built-in or a file, with these arguments, as the module `module`.
    pub fn kernel(mut self, module: &str, kernel: impl Into<PathBuf>, arguments: &[Argument<'_>]) -> Self {
        let arguments = arguments.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        self.kernels.push(Request { module: module.to_owned(), kernel: kernel.into(), arguments });
        self
    }

    /// Writes `kernels.rs` in `OUT_DIR`. On failure it prints every error and ends the build script.
    ///
    /// # Panics
    /// Outside a build script.
    pub fn run(&self) {
        let folder = env::var_os("OUT_DIR").expect("`Build::run` is called from a build script");
        if let Err(errors) = self.write(Path::new(&folder).join("kernels.rs")) {
            errors.iter().for_each(|error| eprintln!("error: {error}\n"));
            process::exit(1);
        }
    }

    /// Writes the modules to `path`, unless it already holds them, and tells cargo which files to watch.
    ///
    /// # Errors
    /// One for each mistake. Nothing is written then.
    pub fn write(&self, path: impl AsRef<Path>) -> std::result::Result<(), Vec<Error>> {
        // Without any such line, cargo would run the script after every edit in the package.
        println!("cargo::rerun-if-changed=build.rs");
        self.folders.iter().for_each(|folder| println!("cargo::rerun-if-changed={}", folder.display()));
        let listed = self.folders.iter().flat_map(|folder| kernels_in(folder)).map(|template| (template, None));
        let requested = self.kernels.iter().map(|request| (Template::load(&request.kernel), Some(request)));

        let (mut rust, mut modules, mut errors) = (String::new(), BTreeSet::new(), Vec::<Error>::new());
        for (template, request) in listed.chain(requested) {
            let arguments = request.iter().flat_map(|request| &request.arguments);
            let arguments: Vec<_> = arguments.map(|(name, value)| (name.as_str(), value.as_str())).collect();
            files(&template, &arguments).iter().for_each(|file| println!("cargo::rerun-if-changed={}", file.display()));
            match template.and_then(|template| module(&template, request, &arguments, &mut modules)) {
                Ok(module) => rust += &module,
                Err(error) if errors.iter().any(|earlier| earlier.repeats(&error)) => {}
                Err(error) => {
                    errors.push(error.notes(request.map(|request| format!("in the module `{}`", request.module))))
                }
            }
        }
        let path = path.as_ref();
        if !errors.is_empty() {
            return Err(errors);
        }
        if fs::read(path).is_ok_and(|old| old == rust.as_bytes()) {
            return Ok(());
        }
        fs::write(path, rust).map_err(|cause| vec![Error::new(format!("cannot write `{}`: {cause}", path.display()))])
    }
}

/// The text of one module, whose name is added to those `taken`.
fn module(
    template: &Template,
    request: Option<&Request>,
    arguments: &[Argument<'_>],
    taken: &mut BTreeSet<String>,
) -> Result<String> {
    let name = identifier(request.map_or(template.name(), |request| &request.module)).to_string();
    if !taken.insert(name.clone()) {
        return Err(Error::new(format!("two kernels would be the module `{name}`; rename one")));
    }
    Ok(template.bindings(arguments)?.to_rust_as(&name))
}

/// The files that were read, the kernel's own first.
fn files(template: &Result<Template>, arguments: &[Argument<'_>]) -> Vec<PathBuf> {
    template.as_ref().map_or_else(|error| error.files().to_vec(), |template| template.list_files(arguments))
}

fn kernels_in(folder: &Path) -> Vec<Result<Template>> {
    let refuse = |why: String| vec![Err(Error::new(format!("cannot take kernels from `{}`: {why}", folder.display())))];
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: BTreeSet<PathBuf> = match listing {
        Ok(paths) => paths,
        Err(cause) => return refuse(cause.to_string()),
    };
    let is_kernel = |name: &str| !name.starts_with('.') && (name.ends_with(".wgsl") || name.ends_with(".wgsl.tera"));
    paths.retain(|path| is_kernel(&path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()));
    if paths.is_empty() {
        return refuse("it holds no `.wgsl` or `.wgsl.tera` file".to_owned());
    }
    let templates: Vec<_> = paths.iter().map(Template::load).collect();
    let read: Vec<_> = templates.iter().map(|template| files(template, &[])).collect();
    let includes = |outer: &[PathBuf], inner: &[PathBuf]| outer.iter().skip(1).any(|file| Some(file) == inner.first());
    // Files that include each other stay, so that the mistake is reported.
    let is_part = |own: &[PathBuf]| read.iter().any(|other| includes(other, own) && !includes(own, other));
    templates.into_iter().zip(&read).filter(|(_, own)| !is_part(own)).map(|(template, _)| template).collect()
}
