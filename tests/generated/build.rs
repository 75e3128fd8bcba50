//! The build script of `included.rs`.

fn main() {
    let lists = [("dtype", "[f32, f16]"), ("activation", "[none, gelu_tanh]"), ("power", "[1, 2]")];
    let build = kernel_compiler::Build::new().folder("kernels").kernel("listed", "kernels/moment.wgsl.tera", &lists);
    kernel_compiler::builtins().fold(build, |build, name| build.kernel(name, name, &[])).run();
}
