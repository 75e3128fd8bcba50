use kernel_runtime::{Buffer, kernel};

kernel!("scale");

fn call(kernel: &scale::Kernel, params: scale::Params, mut x: Buffer<f32>) {
    let _ = kernel.run(scale::Args { params, x: &x, y: &mut x });
}

fn main() {}
