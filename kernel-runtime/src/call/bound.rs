//! Binding a checked call, and recording it.

use std::ops::Range;
use std::sync::Arc;

use kernel_plan::{PassLaunch, Slot};
use smallvec::SmallVec;

use super::grid::Workgroups;
use super::report::Report;
use super::resources::{Resource, Resources};
use super::staging::Staging;
use crate::Result;
use crate::error::{ensure, error};
use crate::gpu::commands;
use crate::memory::{Allocation, BindGroupKey, WORD};
use crate::program::{GroupLayout, LaunchConfiguration, Loaded, Pipeline, SlotLayout, compile_all};

/// A call with its bind groups: all that recording needs.
pub(crate) struct BoundCall {
    pub configuration: Arc<LaunchConfiguration>,
    passes: SmallVec<[BoundPass; 2]>,
    staging: Option<Box<Staging>>,
    report: Option<Box<Report>>,
}

struct BoundPass {
    /// An index into the configuration's pipelines.
    pipeline: usize,
    groups: SmallVec<[BoundGroup; 1]>,
    /// The range of its immediate among the configuration's bytes.
    immediate: Option<Range<usize>>,
    workgroups: Workgroups,
}

struct BoundGroup {
    index: u32,
    raw: wgpu::BindGroup,
    dynamic_offsets: SmallVec<[u32; 4]>,
}

/// What one slot gets.
enum Bound<'a> {
    Buffer {
        allocation: &'a Allocation,
        offset: u64,
        size: u64,
    },
    /// A buffer of this size that nothing reads, for an empty tensor.
    Placeholder(u64),
    View(wgpu::BindingResource<'a>),
}

/// The sources of a call's bindings.
struct Binder<'a> {
    program: &'a Loaded,
    resources: Resources<'a>,
    configuration: &'a LaunchConfiguration,
    scratch: Option<&'a Allocation>,
    staging: Option<&'a Staging>,
    report: Option<&'a Report>,
}

impl BoundCall {
    /// Binds resources that have been checked against `configuration`. `scratch` has at least its `scratch_size`.
    pub fn new(
        program: &Loaded,
        resources: Resources<'_>,
        configuration: Arc<LaunchConfiguration>,
        scratch: Option<&Allocation>,
    ) -> Result<Self> {
        let (launch, staging) = (&configuration.launch, Staging::new(program, resources)?);
        let report = Report::new(program, resources, &configuration)?;
        let binder = Binder {
            program,
            resources,
            configuration: &configuration,
            scratch,
            staging: staging.as_deref(),
            report: report.as_deref(),
        };
        let mut passes = SmallVec::new();
        for (pipeline, pass) in launch.passes.iter().enumerate() {
            let workgroups = binder.resolve_workgroups(pass)?;
            if !matches!(workgroups, Workgroups::Direct([0, ..])) {
                let groups = configuration.pipelines[pipeline].layout.groups.iter().map(|it| binder.bind_group(it));
                let immediate = program.entry.variants[launch.choice.variant].passes[pass.index].immediate;
                let immediate = immediate.map(|index| program.values.ranges[index].clone());
                passes.push(BoundPass { pipeline, groups: groups.collect::<Result<_>>()?, immediate, workgroups });
            }
        }
        let staging = staging.filter(|_| !passes.is_empty());
        let call = Self { configuration, passes, staging, report };
        if resources.share_a_texture() {
            // Only wgpu knows whether the views overlap, and it would not say so until the caller's encoder finishes.
            compile_all(call.pipelines())?;
            if !call.configuration.is_rejected() {
                program.gpu.guard(|device| commands(device, |encoder| call.record_pass(encoder)))?;
            }
        }
        Ok(call)
    }

    /// Whether it dispatches nothing.
    pub fn is_empty(&self) -> bool {
        self.passes.is_empty()
    }

    pub fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        self.passes.iter().map(|pass| &*self.configuration.pipelines[pass.pipeline])
    }

    /// Fails for a sanitized call, whose report nothing would read after the caller's encoder has run.
    pub fn ensure_encodable(&self) -> Result<()> {
        ensure!(self.report.is_none(), Argument, "a sanitized kernel cannot be encoded; `run` it, or its batch");
        Ok(())
    }

    /// Prepares a sanitized call for another run.
    pub fn clear_report(&self) -> Result<()> {
        self.report.as_ref().map_or(Ok(()), |report| report.clear())
    }

    /// Waits for a sanitized call that has been submitted, and returns its first violation as an error.
    pub fn check_report(&self, program: &Loaded) -> Result<()> {
        self.report.as_ref().map_or(Ok(()), |report| report.check(program, &self.configuration))
    }

    /// Records the call as a compute pass of its own.
    pub fn record_pass(&self, encoder: &mut wgpu::CommandEncoder) {
        if !self.is_empty() {
            self.record(&mut encoder.begin_compute_pass(&Default::default()));
        }
    }

    /// Records the call, whose pipelines have compiled.
    pub fn record(&self, encoder: &mut wgpu::ComputePass<'_>) {
        match &self.staging {
            Some(staging) => staging.record_around(encoder, |encoder| self.record_dispatches(encoder)),
            None => self.record_dispatches(encoder),
        }
    }

    fn record_dispatches(&self, encoder: &mut wgpu::ComputePass<'_>) {
        for pass in &self.passes {
            let pipeline = &self.configuration.pipelines[pass.pipeline];
            encoder.set_pipeline(pipeline.get_raw().expect("compiled before recording"));
            for group in &pass.groups {
                encoder.set_bind_group(group.index, &group.raw, &group.dynamic_offsets);
            }
            if let Some(range) = &pass.immediate {
                encoder.set_immediates(0, &self.configuration.bytes[range.clone()]);
            }
            match &pass.workgroups {
                &Workgroups::Direct([x, y, z]) => encoder.dispatch_workgroups(x, y, z),
                Workgroups::Indirect(buffer, offset) => encoder.dispatch_workgroups_indirect(buffer, *offset),
            }
        }
    }
}

impl<'a> Binder<'a> {
    fn resolve_workgroups(&self, pass: &PassLaunch) -> Result<Workgroups> {
        match (pass.workgroups, self.resources.grid) {
            (Some(counts), _) => Ok(Workgroups::Direct(counts)),
            (None, Some(grid)) => grid.workgroups(&self.program.gpu, pass.workgroup_size),
            (None, None) => Err(error!(Argument, "the shader declares no grid, so the call must give one")),
        }
    }

    fn bind_group(&self, layout: &GroupLayout) -> Result<BoundGroup> {
        let mut dynamic_offsets = SmallVec::new();
        let mut key = BindGroupKey { layout: layout.raw.clone(), buffers: SmallVec::new() };
        let mut slots = SmallVec::<[_; 10]>::new();
        for (slot, source) in &layout.slots {
            let bound = self.bind_slot(slot, *source, &mut dynamic_offsets)?;
            match bound {
                Bound::Buffer { allocation, offset, size } => key.buffers.push([allocation.id, offset, size]),
                Bound::Placeholder(size) => key.buffers.push([0, 0, size]),
                Bound::View(_) => {}
            }
            slots.push(bound);
        }
        // Nothing tells when a caller drops a texture or a sampler, so a group that holds one is not kept.
        let cache = (key.buffers.len() == slots.len()).then_some(&self.program.gpu.pools().bind_groups);
        let raw = match cache.and_then(|cache| cache.get(&key)) {
            Some(group) => group,
            None => {
                let group = self.create_group(layout, &slots)?;
                if let Some(cache) = cache {
                    cache.insert(key, group.clone());
                }
                group
            }
        };
        Ok(BoundGroup { index: layout.index, raw, dynamic_offsets })
    }

    fn bind_slot(
        &self,
        slot: &Slot,
        source: SlotLayout,
        dynamic_offsets: &mut SmallVec<[u32; 4]>,
    ) -> Result<Bound<'a>> {
        let index = match source {
            SlotLayout::Argument(index) => index,
            SlotLayout::Uniform { offset, size, dynamic } => {
                let block = &self.configuration.uniforms;
                dynamic_offsets.extend(dynamic.then_some(block.offset as u32));
                let offset = if dynamic { offset } else { block.offset + offset };
                return Ok(Bound::Buffer { allocation: &block.page, offset, size });
            }
            SlotLayout::Report => {
                let region = &self.report.expect("the variant is sanitized").region;
                return Ok(Bound::Buffer { allocation: &region.allocation, offset: 0, size: region.size });
            }
            SlotLayout::Scratch(index) => {
                let allocation = self.scratch.expect("the launch has scratch");
                let range = &self.configuration.launch.scratch[index];
                return Ok(Bound::Buffer { allocation, offset: range.start, size: range.end - range.start });
            }
        };
        let region = match self.resources.bindings[index].as_ref().expect("checked arguments are complete") {
            Resource::Buffer(region) => region,
            Resource::Texture(view) => return Ok(Bound::View(wgpu::BindingResource::TextureView(view))),
            Resource::Sampler(sampler) => return Ok(Bound::View(wgpu::BindingResource::Sampler(sampler))),
        };
        let (size, min_size) = (region.size.next_multiple_of(WORD), u64::from(slot.min_size).max(1));
        if size >= min_size {
            return Ok(match self.staging.and_then(|staging| staging.find_buffer(index)) {
                Some(allocation) => Bound::Buffer { allocation, offset: 0, size },
                None => Bound::Buffer { allocation: &region.allocation, offset: region.offset, size },
            });
        }
        let binding = &self.program.entry.bindings[index];
        let headless = matches!(&binding.kind, kernel_plan::BindingKind::Storage(storage) if storage.header_size == 0);
        ensure!(
            headless && self.configuration.launch.lengths[index] == Some(0),
            Argument,
            "`{}` has {} bytes, and the shader needs at least {min_size}",
            binding.name,
            region.size
        );
        Ok(Bound::Placeholder(min_size))
    }

    fn create_group(&self, layout: &GroupLayout, slots: &[Bound<'_>]) -> Result<wgpu::BindGroup> {
        let gpu = &self.program.gpu;
        let placeholder = |bound: &Bound<'_>| match *bound {
            Bound::Placeholder(size) => gpu.create_buffer(size, wgpu::BufferUsages::STORAGE).map(Some),
            _ => Ok(None),
        };
        let placeholders = slots.iter().map(placeholder).collect::<Result<SmallVec<[_; 10]>>>()?;
        let entries = layout.slots.iter().zip(slots).zip(&placeholders).map(|(((slot, _), bound), placeholder)| {
            let resource = match *bound {
                Bound::Buffer { allocation, offset, size } => {
                    let size = wgpu::BufferSize::new(size);
                    wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &allocation.raw, offset, size })
                }
                Bound::Placeholder(_) => placeholder.as_ref().expect("made above").as_entire_binding(),
                Bound::View(ref view) => view.clone(),
            };
            wgpu::BindGroupEntry { binding: slot.binding, resource }
        });
        let entries: SmallVec<[_; 10]> = entries.collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &layout.raw, entries: &entries };
        gpu.guard(|device| device.create_bind_group(&descriptor))
    }
}
