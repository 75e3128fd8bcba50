//! What the runtime costs the host, beside the same work in plain wgpu: `cargo bench --bench host`.

#[path = "host/compile.rs"]
mod compile;
#[path = "host/dispatch.rs"]
mod dispatch;

fn main() -> anyhow::Result<()> {
    let gpu = kernel_runtime::Gpu::new()?;
    if let Ok(request) = std::env::var(compile::CHILD) {
        return compile::as_child(&gpu, &request);
    }
    println!("{} ({} {})\n", gpu.info().name, gpu.info().driver, gpu.info().driver_info);
    dispatch::compare(&gpu)?;
    compile::compare(&gpu)
}
