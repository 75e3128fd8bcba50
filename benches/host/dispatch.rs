//! Host time for each dispatch, from its recording to the return of the submission.

use std::time::Instant;

use anyhow::{Result, ensure};
use kernel_runtime::wgpu::{self, util::DeviceExt};
use kernel_runtime::{Batch, Buffer, Gpu, bytemuck, kernel};

kernel!("benches/host/add.wgsl");

/// A training step has about this many dispatches and kernels.
const DISPATCHES: usize = 2000;
const KERNELS: usize = 20;
/// Fewer than the runtime lets pile up before it waits for the device.
const SUBMISSIONS: usize = 50;
const OUTPUTS: usize = 200;
const ROUNDS: u32 = 11;

/// One way to make some dispatches, the `i`th of which adds `factor(i)` to an output.
type Way<'a> = &'a dyn Fn(&mut Bench, &Factor<'_>) -> Result<()>;
type Factor<'a> = dyn Fn(usize) -> u32 + 'a;

struct Bench {
    gpu: Gpu,
    kernels: Vec<add::Kernel>,
    /// Each with its layout.
    pipelines: Vec<(wgpu::ComputePipeline, wgpu::BindGroupLayout)>,
    x: Buffer<u32>,
    outputs: Vec<Buffer<u32>>,
}

pub fn compare(gpu: &Gpu) -> Result<()> {
    let bench = &mut Bench::new(gpu)?;
    let (fixed, changing) = (|_, i| i as u32, |round, i| round * 10_000 + i as u32);
    let by_kernel = |_, i| (i % KERNELS) as u32;
    println!("| host time for each dispatch | kernelc, us | plain wgpu, us | ratio |\n|---|---|---|---|");

    let batch = bench.record(&|i| i as u32)?;
    let groups: Vec<_> = (0..DISPATCHES).map(|i| bench.bind_group(i, i as u32)).collect();
    let replay: [Way<'_>; 2] = [&|_, _| Ok(batch.run()?), &|bench, _| bench.one_pass(|i| &groups[i])];
    bench.row("replayed batch, against ready bind groups", DISPATCHES, fixed, replay)?;

    let fresh: [Way<'_>; 2] = [&|bench, factor| Ok(bench.record(factor)?.run()?), &|bench, factor| {
        bench.one_pass(|i| bench.bind_group(i, factor(i)))
    }];
    bench.row("fresh batch, new uniforms", DISPATCHES, changing, fresh)?;

    let encode: [Way<'_>; 2] = [&Bench::encode_typed, &|bench, factor| {
        bench.submit(|encoder| (0..DISPATCHES).for_each(|i| bench.own_pass(encoder, i, factor(i))))
    }];
    bench.row("`encode`, repeated uniforms", DISPATCHES, by_kernel, encode)?;
    bench.row("`encode`, new uniforms", DISPATCHES, changing, encode)?;

    let run: [Way<'_>; 2] = [&Bench::run_typed, &|bench, factor| {
        (0..SUBMISSIONS).try_for_each(|i| bench.submit(|encoder| bench.own_pass(encoder, i, factor(i))))
    }];
    bench.row("`run`, repeated uniforms", SUBMISSIONS, by_kernel, run)?;
    bench.row("`run`, new uniforms", SUBMISSIONS, changing, run)
}

impl Bench {
    fn new(gpu: &Gpu) -> Result<Self> {
        let module = gpu.device().create_shader_module(wgpu::include_wgsl!("add.wgsl"));
        let pipeline = |_| {
            let pipeline = crate::compile::pipeline(gpu, &module, &[], None);
            let layout = pipeline.get_bind_group_layout(0);
            (pipeline, layout)
        };
        Ok(Self {
            gpu: gpu.clone(),
            kernels: (0..KERNELS).map(|_| add::Kernel::new(gpu)).collect::<Result<_, _>>()?,
            pipelines: (0..KERNELS).map(pipeline).collect(),
            x: gpu.upload(&[1])?,
            outputs: (0..OUTPUTS).map(|_| gpu.zeros(1)).collect::<Result<_, _>>()?,
        })
    }

    /// Times two ways in turn, checks what each computed, and prints their best rounds, which other processes
    /// have disturbed least.
    fn row(&mut self, name: &str, count: usize, factor: impl Fn(u32, usize) -> u32, ways: [Way<'_>; 2]) -> Result<()> {
        let mut best = [f64::INFINITY; 2];
        for round in 0..ROUNDS {
            for (way, best) in ways.iter().zip(&mut best) {
                let checked = round as usize % count.min(OUTPUTS);
                self.outputs[checked].clear()?;
                self.gpu.wait()?;
                let start = Instant::now();
                way(self, &|i| factor(round, i))?;
                *best = best.min(start.elapsed().as_secs_f64() * 1e6 / count as f64);
                let expected: u32 = (checked..count).step_by(OUTPUTS).map(|i| factor(round, i)).sum();
                ensure!(self.outputs[checked].read()? == [expected], "{name}: wrong result");
            }
        }
        let [typed, plain] = best;
        println!("| {name} | {typed:.2} | {plain:.2} | {:.2} |", typed / plain);
        Ok(())
    }

    fn typed(&mut self, i: usize, factor: u32) -> (&add::Kernel, add::Args<'_>) {
        let params = add::Params { n: 1, factor };
        (&self.kernels[i % KERNELS], add::Args { params, x: &self.x, y: &mut self.outputs[i % OUTPUTS] })
    }

    fn record(&mut self, factor: &Factor<'_>) -> Result<Batch> {
        let mut batch = self.gpu.batch();
        for i in 0..DISPATCHES {
            let (kernel, args) = self.typed(i, factor(i));
            batch.add(kernel, args)?;
        }
        Ok(batch)
    }

    fn encode_typed(&mut self, factor: &Factor<'_>) -> Result<()> {
        let mut encoder = self.gpu.device().create_command_encoder(&Default::default());
        for i in 0..DISPATCHES {
            let (kernel, args) = self.typed(i, factor(i));
            kernel.encode(&mut encoder, args)?;
        }
        self.gpu.queue().submit([encoder.finish()]);
        Ok(())
    }

    fn run_typed(&mut self, factor: &Factor<'_>) -> Result<()> {
        (0..SUBMISSIONS).try_for_each(|i| {
            let (kernel, args) = self.typed(i, factor(i));
            Ok(kernel.run(args)?)
        })
    }

    /// What code without the runtime usually does at each call: a new uniform buffer and a new bind group.
    fn bind_group(&self, i: usize, factor: u32) -> wgpu::BindGroup {
        let (device, params) = (self.gpu.device(), add::Params { n: 1, factor });
        let (contents, usage) = (bytemuck::bytes_of(&params), wgpu::BufferUsages::UNIFORM);
        let uniform = device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage });
        let entries = [(0, &uniform), (1, self.x.raw()), (2, self.outputs[i % OUTPUTS].raw())]
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        let layout = &self.pipelines[i % KERNELS].1;
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }

    fn dispatch(&self, pass: &mut wgpu::ComputePass<'_>, i: usize, group: &wgpu::BindGroup) {
        pass.set_pipeline(&self.pipelines[i % KERNELS].0);
        pass.set_bind_group(0, group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }

    fn one_pass<G: std::borrow::Borrow<wgpu::BindGroup>>(&self, group: impl Fn(usize) -> G) -> Result<()> {
        self.submit(|encoder| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            (0..DISPATCHES).for_each(|i| self.dispatch(&mut pass, i, group(i).borrow()));
        })
    }

    fn own_pass(&self, encoder: &mut wgpu::CommandEncoder, i: usize, factor: u32) {
        self.dispatch(&mut encoder.begin_compute_pass(&Default::default()), i, &self.bind_group(i, factor));
    }

    fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        let mut encoder = self.gpu.device().create_command_encoder(&Default::default());
        record(&mut encoder);
        self.gpu.queue().submit([encoder.finish()]);
        Ok(())
    }
}
