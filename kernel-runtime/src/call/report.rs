//! The buffer in which a sanitized call records its violations. [`kernel_plan::Sanitizer`] describes the checks.

use kernel_plan::{BindingKind, CheckedBuffer, Sanitizer};

use super::resources::{Resource, Resources};
use super::violation::Findings;
use crate::Result;
use crate::error::ensure;
use crate::memory::{Region, Transfer, WORD};
use crate::program::{LaunchConfiguration, Loaded};

/// The report of one bound call.
pub(super) struct Report {
    pub region: Region,
    /// One for each of the sanitizer's buffers.
    bounds: Vec<BufferBounds>,
}

/// What a call may access of a buffer.
#[derive(Clone, Copy, Default)]
pub(super) struct BufferBounds {
    /// The number of elements, as the shader counts them.
    length: u32,
    pub unit_count: u32,
    /// The word of the report at which its bitmap starts, or 0 unless it is an output that must be written in full.
    pub bitmap_offset: u32,
    /// The index of its binding, unless it is scratch.
    pub binding: Option<usize>,
}

impl Report {
    /// `None` unless the configuration's variant is sanitized. The resources have been checked against it.
    pub fn new(
        program: &Loaded,
        resources: Resources<'_>,
        configuration: &LaunchConfiguration,
    ) -> Result<Option<Box<Self>>> {
        let Some(sanitizer) = &program.entry.variants[configuration.launch.choice.variant].sanitizer else {
            return Ok(None);
        };
        let entry_count = sanitizer.buffers.len().saturating_add(sanitizer.count_records());
        let (mut word_count, mut bounds) = (Sanitizer::get_entry_offset(entry_count) as u64, Vec::new());
        for buffer in &sanitizer.buffers {
            let (mut buffer_bounds, is_output) = compute_bounds(program, resources, configuration, buffer);
            if is_output && buffer.tracks_writes {
                buffer_bounds.bitmap_offset = word_count as u32;
                word_count = word_count.saturating_add(buffer_bounds.unit_count.div_ceil(u32::BITS).into());
            }
            bounds.push(buffer_bounds);
        }
        let (size, limit) = (word_count.saturating_mul(WORD), program.gpu.limits().max_storage_buffer_binding_size);
        ensure!(size <= limit, Unsupported, "the sanitizer's report needs {size} bytes, and the device binds {limit}");
        let report = Self { region: Region::zeroed(&program.gpu, size, wgpu::BufferUsages::empty())?, bounds };
        let entries = report.bounds.iter().flat_map(|it| [it.length, it.unit_count, it.bitmap_offset]);
        let header = Vec::from_iter([0].into_iter().chain(entries));
        report.region.part(0, size_of_val(&*header) as u64).write(bytemuck::cast_slice(&header))?;
        Ok(Some(Box::new(report)))
    }

    /// Clears the records and the bitmaps of earlier runs. The counter only needs to rise, so it continues.
    pub fn clear(&self) -> Result<()> {
        let start = Sanitizer::get_entry_offset(self.bounds.len()) as u64 * WORD;
        Transfer::new(&self.region.gpu, None, &self.region.part(start, self.region.size - start))?.run()
    }

    /// Waits for the submitted work, and returns its first violation as an error.
    pub fn check(&self, program: &Loaded, configuration: &LaunchConfiguration) -> Result<()> {
        let sanitizer = program.entry.variants[configuration.launch.choice.variant].sanitizer.as_ref();
        let sanitizer = sanitizer.expect("only a sanitized variant has a report");
        Findings { program, configuration, sanitizer, bounds: &self.bounds, words: &self.read_words()? }.check()
    }

    #[cfg(not(target_family = "wasm"))]
    fn read_words(&self) -> Result<Vec<u32>> {
        self.region.gpu.block_on(self.region.download())
    }

    #[cfg(target_family = "wasm")]
    fn read_words(&self) -> Result<Vec<u32>> {
        Err(crate::error::error!(Unsupported, "a sanitized call waits for the device, which a browser does not allow"))
    }
}

/// The bounds of a buffer without its bitmap, and whether it is an output and not an input too.
fn compute_bounds(
    program: &Loaded,
    resources: Resources<'_>,
    configuration: &LaunchConfiguration,
    buffer: &CheckedBuffer,
) -> (BufferBounds, bool) {
    let (launch, bindings) = (&configuration.launch, &program.entry.bindings);
    let binding = bindings.iter().position(|binding| binding.name == buffer.name);
    let (size, is_output) = match binding.map(|index| (&bindings[index].kind, &resources.bindings[index], index)) {
        Some((BindingKind::Storage(storage), Some(Resource::Buffer(region)), index)) => {
            let compute_size = |length: u64| u64::from(storage.header_size) + u64::from(storage.element_size) * length;
            let size = launch.lengths[index].map_or(region.size, |length| compute_size(length.into()));
            (size, storage.writable && !storage.in_place)
        }
        _ => {
            let mut scratch = program.entry.variants[launch.choice.variant].scratch.iter().zip(&launch.scratch);
            // A buffer that is neither belongs to another entry point.
            (scratch.find(|(it, _)| it.name == buffer.name).map_or(0, |(_, range)| range.end - range.start), false)
        }
    };
    let stride = u64::from(buffer.stride);
    let max_size = buffer.max_length.map_or(u64::MAX, |length| u64::from(length) * stride);
    let size = size.saturating_sub(buffer.header_size.into()).min(max_size);
    // A binding is whole words, so the word that holds an odd f16 or the last bytes may be loaded.
    let length = size.next_multiple_of(stride.min(WORD)) / stride;
    let unit_count = size.div_ceil(buffer.unit_size.into());
    let [length, unit_count] = [length, unit_count].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
    (BufferBounds { length, unit_count, bitmap_offset: 0, binding }, is_output)
}
