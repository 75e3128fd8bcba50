//! A kernel inside a program that has its own wgpu device, buffers and encoder.

use kernel_runtime::{
    Gpu, bytemuck, kernel,
    wgpu::{self, BufferUsages, util::DeviceExt},
};

kernel!("examples/kernels/soften.wgsl.tera");

fn main() -> anyhow::Result<()> {
    // The program opens its device, with what the kernel needs.
    let needs = soften::Kernel::requirements()?;
    let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let descriptor = wgpu::DeviceDescriptor {
        required_features: needs.features,
        required_limits: needs.limits,
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
    let buffer = |values: [f32; 4], usage| {
        let contents = bytemuck::bytes_of(&values);
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    };
    let input = buffer([-2.0, 0.0, 2.0, 6.0], BufferUsages::STORAGE);
    let output = buffer([0.0; 4], BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let staging = buffer([0.0; 4], BufferUsages::MAP_READ | BufferUsages::COPY_DST);

    // kernelc shares the device and the buffers, and records between the program's own commands.
    let gpu = Gpu::adopt(adapter, device.clone(), queue.clone());
    let (x, mut y) = (gpu.adopt_buffer(input)?, gpu.adopt_buffer(output.clone())?);
    let mut encoder = device.create_command_encoder(&Default::default());
    let args = soften::Args { params: soften::Params { len: 4, limit: 2.0 }, x: &x, y: &mut y };
    soften::Kernel::new(&gpu)?.encode(&mut encoder, args)?;
    encoder.copy_buffer_to_buffer(&output, 0, &staging, 0, None);
    encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., |mapped| mapped.expect("the buffer maps"));
    queue.submit([encoder.finish()]);

    device.poll(wgpu::PollType::wait_indefinitely())?;
    println!("{:?}", bytemuck::cast_slice::<u8, f32>(&staging.get_mapped_range(..)?));
    Ok(())
}
