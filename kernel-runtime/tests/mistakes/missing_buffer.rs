use kernel_runtime::{Buffer, kernel};

kernel!("scale");

fn call(kernel: &scale::Kernel, params: scale::Params, x: &Buffer<f32>) {
    let _ = kernel.run(scale::Args { params, x });
}

fn main() {}
