//! The time to compile a program's pipelines.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use kernel_runtime::{Gpu, Kernel, kernel, wgpu};

kernel!("benches/host/inlined.wgsl");

/// Set in a child process to a salt and, after a space, a cache file or nothing.
pub const CHILD: &str = "KERNELC_BENCH_CHILD";
const PIPELINES: u32 = 20;

pub fn compare(gpu: &Gpu) -> Result<()> {
    let kernels = || {
        let kernel = |salt| inlined::Kernel::with_overrides(gpu, inlined::Overrides { salt });
        (new_salt()..).take(PIPELINES as usize).map(kernel).collect::<Result<Vec<_>, _>>()
    };
    let (serial, parallel) = (kernels()?, kernels()?);
    println!("\n| compiling {PIPELINES} pipelines | ms |\n|---|---|");
    let serial = milliseconds(|| Ok(serial.iter().try_for_each(|kernel| gpu.warm_up([kernel.with_uniforms(&())]))?))?;
    println!("| one after another | {serial:.0} |");
    let parallel = milliseconds(|| Ok(gpu.warm_up(parallel.iter().map(|kernel| kernel.with_uniforms(&())))?))?;
    println!("| `warm_up`, on {} cores | {parallel:.0} |", std::thread::available_parallelism()?);

    if gpu.features().contains(wgpu::Features::PIPELINE_CACHE) {
        let file = tempfile::NamedTempFile::new()?;
        for (cache, file) in [("only the driver's cache", ""), ("wgpu's cache", &*file.path().to_string_lossy())] {
            let request = format!("{} {file}", new_salt());
            for process in ["first", "second"] {
                let child = Command::new(std::env::current_exe()?).env(CHILD, &request).output()?;
                ensure!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
                println!("| plain wgpu, {process} process, {cache} | {} |", String::from_utf8(child.stdout)?);
            }
        }
    }
    Ok(())
}

/// Compiles the pipelines through plain wgpu, and prints the time.
pub fn as_child(gpu: &Gpu, request: &str) -> Result<()> {
    let (salt, file) = request.split_once(' ').context("a request is a salt and a file")?;
    let salt: u32 = salt.parse()?;
    let cache = std::fs::read(file).ok().map(|data| {
        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: Some(&data), fallback: true };
        // SAFETY: the file is empty, or holds what the last child got from `get_data`.
        unsafe { gpu.device().create_pipeline_cache(&descriptor) }
    });
    let time = milliseconds(|| {
        for salt in salt..salt + PIPELINES {
            let module = gpu.device().create_shader_module(wgpu::include_wgsl!("inlined.wgsl"));
            pipeline(gpu, &module, &[("salt", salt.into())], cache.as_ref());
        }
        Ok(())
    })?;
    print!("{time:.0}");
    Ok(cache.and_then(|cache| cache.get_data()).map_or(Ok(()), |data| std::fs::write(file, data))?)
}

pub fn pipeline(
    gpu: &Gpu,
    module: &wgpu::ShaderModule,
    constants: &[(&str, f64)],
    cache: Option<&wgpu::PipelineCache>,
) -> wgpu::ComputePipeline {
    gpu.device().create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module,
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions { constants, ..Default::default() },
        cache,
    })
}

/// Salts stay below 2²⁴, where each is a different `f32`.
fn new_salt() -> u32 {
    fastrand::u32(..1 << 23)
}

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}
