kernel_runtime::kernel!("kernels/absent.wgsl");

fn main() {
    let _ = absent::Kernel::requirements();
}
