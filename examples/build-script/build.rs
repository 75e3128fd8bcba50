//! Compiles the kernels once, and again only when one of their files changes.

fn main() {
    kernel_compiler::Build::new()
        .folder("kernels")
        .kernel("cubes", "kernels/powers.wgsl.tera", &[("exponent", "3")])
        .kernel("square_backward", "kernels/square.wgsl", &[("direction", "backward")])
        .kernel("add", "add", &[("in_place", "true")])
        .run();
}
