//! What a caller has given.

use std::borrow::Cow;
use std::sync::Arc;

use kernel_plan::BindingKind;
use smallvec::SmallVec;

use super::grid::CallerGrid;
use super::resources::{Resource, Resources};
use crate::Result;
use crate::error::{ensure, error};
use crate::memory::Region;
use crate::program::{Loaded, Values};

pub(crate) struct Arguments<'a> {
    pub values: Values,
    /// One for each of the entry's bindings.
    resources: SmallVec<[Option<Resource<'a>>; 12]>,
    pub grid: Option<CallerGrid<'a>>,
}

impl<'a> Arguments<'a> {
    pub fn new(program: &Loaded) -> Self {
        let resources = program.entry.bindings.iter().map(|_| None).collect();
        Self { values: Values::new(program), resources, grid: None }
    }

    /// Binds a buffer whose header and elements have the sizes of `layout`.
    pub fn set_buffer(
        &mut self,
        program: &Loaded,
        name: &str,
        region: &'a Region,
        layout: (usize, usize),
        exclusive: bool,
    ) -> Result<()> {
        let index = program.binding_index(name)?;
        let BindingKind::Storage(storage) = &program.entry.bindings[index].kind else {
            return Err(error!(Argument, "`{name}` is not a storage buffer"));
        };
        ensure!(exclusive || !storage.writable, Argument, "`{name}` is written, so it must be given as an output");
        let (header, element) = (storage.header_size as usize, storage.element_size as usize);
        ensure!(
            layout == (header, element) || layout == (0, 1),
            Argument,
            "`{name}` takes elements of {element} bytes after a header of {header}, and was given {} after {}",
            layout.1,
            layout.0
        );
        self.resources[index] = Some(Resource::Buffer(Cow::Borrowed(region)));
        Ok(())
    }

    pub fn set_view(&mut self, program: &Loaded, name: &str, resource: Resource<'a>) -> Result<()> {
        let index = program.binding_index(name)?;
        match (&resource, &program.entry.bindings[index].kind) {
            (Resource::Texture(_), BindingKind::Texture { .. } | BindingKind::StorageTexture { .. })
            | (Resource::Sampler(_), BindingKind::Sampler { .. }) => self.resources[index] = Some(resource),
            (Resource::Texture(_), _) => return Err(error!(Argument, "`{name}` is not a texture")),
            _ => return Err(error!(Argument, "`{name}` is not a sampler")),
        }
        Ok(())
    }

    pub fn resources(&self) -> Resources<'_> {
        Resources { bindings: &self.resources, grid: self.grid.as_ref() }
    }

    pub fn to_owned_resources(&self) -> OwnedResources {
        let owned = |resource: &Resource<'_>| match resource {
            Resource::Buffer(region) => Resource::Buffer(Cow::Owned(Region::clone(region))),
            Resource::Texture(view) => Resource::Texture(Cow::Owned(wgpu::TextureView::clone(view))),
            Resource::Sampler(sampler) => Resource::Sampler(Cow::Owned(wgpu::Sampler::clone(sampler))),
        };
        OwnedResources {
            bindings: self.resources.iter().map(|resource| resource.as_ref().map(owned)).collect(),
            grid: self.grid.clone().map(CallerGrid::into_owned),
        }
    }
}

/// A call's resources as a batch owns them.
#[derive(Clone)]
pub(crate) struct OwnedResources {
    bindings: Arc<[Option<Resource<'static>>]>,
    grid: Option<CallerGrid<'static>>,
}

impl OwnedResources {
    /// Whether synthetic buffers can stand in for all of them.
    #[cfg(not(target_family = "wasm"))]
    pub fn are_replaceable(&self) -> bool {
        self.bindings.iter().flatten().all(|resource| matches!(resource, Resource::Buffer(_)))
            && !matches!(self.grid, Some(CallerGrid::Indirect(_)))
    }

    pub fn resources(&self) -> Resources<'_> {
        Resources { bindings: &self.bindings, grid: self.grid.as_ref() }
    }
}
