//! The text of kernelc's built-in kernels and of what they share. `kernel-compiler` renders it.
//!
//! ```
//! assert!(kernel_templates::kernels().contains(&("rmsnorm_forward", "norm/rmsnorm_forward.wgsl.tera")));
//! ```

/// Each file's path and text, sorted by path.
///
/// - `OPERATION/NAME.wgsl.tera` is the built-in `NAME`, and `OPERATION/NAME.tera` an include of that operation.
/// - `OPERATION/NAME.wgsl` is the built-in `NAME` as a formula, and `formula/` has the kernel around any formula.
/// - `components/NAME.tera` defines the components `NAME.*`, which any template can call.
/// - `parameters.toml` declares the parameters that kernels share.
pub fn files() -> &'static [(&'static str, &'static str)] {
    include!(concat!(env!("OUT_DIR"), "/files.rs"))
}

/// Each built-in's name and path, sorted by name.
pub fn kernels() -> Vec<(&'static str, &'static str)> {
    let get_name = |path: &'static str| {
        let (_, file) = path.split_once('/').filter(|&(directory, _)| directory != "components")?;
        file.trim_end_matches(".tera").strip_suffix(".wgsl")
    };
    let mut kernels: Vec<_> = files().iter().filter_map(|&(path, _)| Some((get_name(path)?, path))).collect();
    kernels.sort_unstable();
    kernels
}
