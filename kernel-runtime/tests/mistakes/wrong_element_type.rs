use kernel_runtime::{Buffer, kernel};

kernel!("scale", dtype = f16);

fn call(kernel: &scale::Kernel, params: scale::Params, x: &Buffer<f32>, y: &mut Buffer<kernel_runtime::f16>) {
    let _ = kernel.run(scale::Args { params, x, y });
}

fn main() {}
