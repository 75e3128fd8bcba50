//! The `kernel!` macro. `kernel-runtime` re-exports it.

mod cache;
mod request;

use proc_macro::TokenStream;

/// Compiles a kernel during the build, and defines a module with its typed bindings.
///
/// ```text
/// kernel!("rmsnorm_backward", dtype = f16);                   // a built-in: mod rmsnorm_backward
/// kernel!(pub mod rms32 = "rmsnorm_backward", dtype = f32);   // a name of your own
/// kernel!("rmsnorm_forward", dtype = [f32, f16]);             // generic over the element type
/// kernel!("kernels/scale.wgsl.tera", workgroup_size = 128);   // your template: mod scale
/// kernel!("kernels/blur.wgsl");                               // your plain WGSL: mod blur
/// kernel!("kernels/mish.wgsl", direction = backward);         // the gradient of your formula
/// ```
///
/// A path is relative to the crate's `Cargo.toml`. `kernelc bindings KERNEL` prints the module, which holds:
///
/// - `Kernel`, with `new(&gpu)`, `run(args)`, `encode(encoder, args)` and `requirements()`;
/// - `Args`, with a field for each binding: a uniform by value, and storage as a shared or an exclusive borrow;
/// - the shader's structs, with their padding, and `Overrides` if it has `override` constants.
///
/// Where a file has several entry points and declares no passes, each has a submodule with its `Kernel` and `Args`.
#[proc_macro]
pub fn kernel(input: TokenStream) -> TokenStream {
    let request = syn::parse_macro_input!(input as request::Request);
    request.expand().into()
}

/// Compiles a built-in or a formula to an array of `BuiltinPlan`s, for the source text that a build script generates. It takes the
/// kernel and the arguments of [`kernel!`], and never a plan, so it can vouch for what it expands to.
#[doc(hidden)]
#[proc_macro]
pub fn builtin_plans(input: TokenStream) -> TokenStream {
    let request = syn::parse_macro_input!(input as request::Request);
    request.expand_builtin_plans().unwrap_or_else(syn::Error::into_compile_error).into()
}
