//! A call's buffers, textures and samplers, and the checks on them.

use std::borrow::Cow;

use kernel_plan::{BindingKind, Storage};
use smallvec::SmallVec;

use super::grid::CallerGrid;
use crate::Result;
use crate::error::{ensure, error};
use crate::memory::{Region, WORD};
use crate::program::{LaunchConfiguration, Loaded};

/// A binding that is not a value. A call borrows it, and a batch owns it.
pub(crate) enum Resource<'a> {
    Buffer(Cow<'a, Region>),
    Texture(Cow<'a, wgpu::TextureView>),
    Sampler(Cow<'a, wgpu::Sampler>),
}

/// All of a call's arguments but its values.
#[derive(Clone, Copy)]
pub(crate) struct Resources<'a> {
    /// One for each of the entry's bindings.
    pub bindings: &'a [Option<Resource<'a>>],
    pub grid: Option<&'a CallerGrid<'a>>,
}

impl Resources<'_> {
    /// Checks that every resource is there and fits the shape, and that none is in another's way.
    pub fn check(self, program: &Loaded, configuration: &LaunchConfiguration) -> Result<()> {
        let mut seen = SmallVec::<[(&str, &Region, bool); 12]>::new();
        if let Some(CallerGrid::Indirect(region)) = self.grid {
            seen.push(("grid", region, false));
        }
        for (index, binding) in program.entry.bindings.iter().enumerate() {
            let name = binding.name.as_str();
            match (&binding.kind, &self.bindings[index]) {
                (BindingKind::Storage(storage), Some(Resource::Buffer(region))) => {
                    check_binding(program, region).map_err(|error| error.within(format_args!("`{name}`")))?;
                    match configuration.launch.lengths[index] {
                        Some(needed) => check_length(program, configuration, name, storage, region, needed.into())?,
                        None => check_unshaped(program, configuration, name, storage, region)?,
                    }
                    let this = (name, &**region, storage.writable);
                    seen.iter().try_for_each(|&other| check_apart(other, this))?;
                    seen.push(this);
                }
                (BindingKind::Uniform(_) | BindingKind::Immediate(_), _) | (_, Some(_)) => {}
                (_, None) => return Err(error!(Argument, "`{name}` was not given")),
            }
        }
        Ok(())
    }

    /// Whether two bindings are views of one texture.
    pub fn share_a_texture(self) -> bool {
        let textures = self.bindings.iter().filter_map(|resource| match resource {
            Some(Resource::Texture(view)) => Some(view.texture()),
            _ => None,
        });
        textures.clone().enumerate().any(|(index, texture)| textures.clone().take(index).any(|other| other == texture))
    }

    /// The bytes in each storage buffer, in the order of the bindings.
    pub fn buffer_sizes(self) -> impl Iterator<Item = u64> {
        self.bindings.iter().filter_map(|resource| match resource {
            Some(Resource::Buffer(region)) => Some(region.size),
            _ => None,
        })
    }
}

fn check_binding(program: &Loaded, region: &Region) -> Result<()> {
    // Staging covers the word offsets that the device cannot bind, so every device accepts the same slices.
    region.check_use(&program.gpu, wgpu::BufferUsages::STORAGE, WORD)?;
    let (size, limit) = (region.size, program.gpu.limits().max_storage_buffer_binding_size);
    ensure!(
        size.next_multiple_of(WORD) <= limit,
        Unsupported,
        "the buffer has {size} bytes, and the device binds at most {limit}; run the kernel on slices of it"
    );
    Ok(())
}

fn check_length(
    program: &Loaded,
    configuration: &LaunchConfiguration,
    name: &str,
    storage: &Storage,
    region: &Region,
    needed: u64,
) -> Result<()> {
    let (header, element) = (u64::from(storage.header_size), u64::from(storage.element_size));
    let bytes = header + needed * element;
    ensure!(
        if storage.exact { region.size == bytes } else { region.size >= bytes },
        Argument,
        "`{name}` has {} elements, and needs {}{needed} for its shape {}",
        region.size.saturating_sub(header) as f64 / element as f64,
        if storage.exact { "exactly " } else { "" },
        program.describe_shape(&configuration.bytes, storage.shape.as_deref().unwrap_or_default())
    );
    Ok(())
}

/// A binding is whole words, so bounds checks and `arrayLength` count one element too many in an odd f16 slice.
fn check_unshaped(
    program: &Loaded,
    configuration: &LaunchConfiguration,
    name: &str,
    storage: &Storage,
    region: &Region,
) -> Result<()> {
    let has_neighbour = !region.end().is_multiple_of(WORD) && region.end() < region.allocation.len;
    ensure!(
        !(has_neighbour && (storage.writable || program.uses_array_length(configuration.launch.choice.variant))),
        Argument,
        "the slice `{name}` ends inside a 4-byte word, so the shader could reach its neighbour; \
         use an even length, or declare the buffer's shape"
    );
    Ok(())
}

/// wgpu tracks whole buffers, so a dispatch either reads one or writes parts of it that do not overlap.
fn check_apart(first: (&str, &Region, bool), second: (&str, &Region, bool)) -> Result<()> {
    let ((a_name, a, a_written), (b_name, b, b_written)) = (first, second);
    if a.raw() != b.raw() || a.size == 0 || b.size == 0 {
        return Ok(());
    }
    ensure!(
        a_written == b_written,
        Argument,
        "`{a_name}` and `{b_name}` lie in one buffer, and one is read while the other is written; use two buffers"
    );
    ensure!(
        !a_written || a.end() <= b.offset || b.end() <= a.offset,
        Argument,
        "`{a_name}` and `{b_name}` overlap, and both are written; use separate ranges"
    );
    Ok(())
}
