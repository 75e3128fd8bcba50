//! The grid of a kernel that does not declare its own.

use std::borrow::Cow;

use crate::error::{ensure, error};
use crate::memory::{Region, WORD};
use crate::{Elements, Gpu, Result};

/// How much of a shader to run, where its template does not say. A number or an array converts to invocations.
#[derive(Clone, Copy, Debug)]
pub enum Grid<'a> {
    /// At least this many invocations along each axis: the last workgroup may have a surplus.
    Invocations([u32; 3]),
    /// This many workgroups along each axis.
    Workgroups([u32; 3]),
    /// The workgroups along each axis are the buffer's first three elements when the kernel runs.
    Indirect(&'a Elements<u32>),
}

/// A size along one, two or three axes: `u32`, `[u32; 2]` or `[u32; 3]`.
pub trait Extent {
    /// The size along all three.
    fn xyz(self) -> [u32; 3];
}

impl Extent for u32 {
    fn xyz(self) -> [u32; 3] {
        [self, 1, 1]
    }
}

impl Extent for [u32; 2] {
    fn xyz(self) -> [u32; 3] {
        [self[0], self[1], 1]
    }
}

impl Extent for [u32; 3] {
    fn xyz(self) -> [u32; 3] {
        self
    }
}

impl<'a> Grid<'a> {
    /// At least this many invocations.
    pub fn invocations(extent: impl Extent) -> Self {
        Self::Invocations(extent.xyz())
    }

    /// This many workgroups.
    pub fn workgroups(extent: impl Extent) -> Self {
        Self::Workgroups(extent.xyz())
    }

    /// The workgroups that a buffer gives. As WebGPU specifies, nothing runs if a count is over the device's limit.
    pub fn indirect(counts: &'a Elements<u32>) -> Self {
        Self::Indirect(counts)
    }
}

impl<E: Extent> From<E> for Grid<'_> {
    fn from(invocations: E) -> Self {
        Self::invocations(invocations)
    }
}

/// A [`Grid`] that a batch can keep.
#[derive(Clone)]
pub(crate) enum CallerGrid<'a> {
    Invocations([u32; 3]),
    Workgroups([u32; 3]),
    Indirect(Cow<'a, Region>),
}

/// A checked grid.
pub(crate) enum Workgroups {
    Direct([u32; 3]),
    Indirect(wgpu::Buffer, u64),
}

impl<'a> From<Grid<'a>> for CallerGrid<'a> {
    fn from(grid: Grid<'a>) -> Self {
        match grid {
            Grid::Invocations(counts) => Self::Invocations(counts),
            Grid::Workgroups(counts) => Self::Workgroups(counts),
            Grid::Indirect(buffer) => Self::Indirect(Cow::Borrowed(&buffer.region)),
        }
    }
}

impl CallerGrid<'_> {
    pub fn into_owned(self) -> CallerGrid<'static> {
        match self {
            Self::Invocations(counts) => CallerGrid::Invocations(counts),
            Self::Workgroups(counts) => CallerGrid::Workgroups(counts),
            Self::Indirect(region) => CallerGrid::Indirect(Cow::Owned(region.into_owned())),
        }
    }

    pub fn workgroups(&self, gpu: &Gpu, workgroup_size: Option<[u64; 3]>) -> Result<Workgroups> {
        let counts = match self {
            Self::Workgroups(counts) => counts.map(u64::from),
            Self::Invocations(counts) => {
                let size = workgroup_size.ok_or_else(|| {
                    error!(Argument, "the workgroup size is not known to the host; give the grid in workgroups")
                })?;
                [0, 1, 2].map(|axis| u64::from(counts[axis]).div_ceil(size[axis]))
            }
            Self::Indirect(region) => {
                region.check_use(gpu, wgpu::BufferUsages::INDIRECT, WORD).map_err(|error| error.within("the grid"))?;
                let len = region.size / WORD;
                ensure!(len >= 3, Argument, "an indirect grid needs 3 elements, and the buffer has {len}");
                return Ok(Workgroups::Indirect(region.raw().clone(), region.offset));
            }
        };
        Ok(Workgroups::Direct(gpu.properties().check_grid(counts)?))
    }
}
