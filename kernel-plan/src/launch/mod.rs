//! Launch resolution: the pure function from a plan, a device's properties and a call's uniforms to what is dispatched.

mod error;
mod evaluate;
mod select;

use std::ops::Range;

pub use error::{LaunchError, LaunchErrorKind};

use crate::{DeviceProperties, Entry, Plan, Scope};

/// The inputs of [`resolve_launch`].
#[derive(Clone, Copy, Debug)]
pub struct LaunchRequest<'a> {
    /// The plan, which names the variants.
    pub plan: &'a Plan,
    /// One of its entries.
    pub entry: &'a Entry,
    /// The device.
    pub device: &'a DeviceProperties,
    /// The uniforms' fields that are non-negative integers, and each `override.NAME` that is set.
    pub values: &'a [(&'a str, u64)],
    /// What the caller forces.
    pub selection: &'a Selection,
    /// Replaces the default choice, if it is valid and `selection` allows it.
    pub tuned_choice: Option<ChoiceIndex>,
    /// What cannot run for reasons that `device` does not show.
    pub exclusions: &'a [Exclusion],
}

/// Restricts the variants and candidates that a call may run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Only the variant with this index.
    pub variant: Option<usize>,
    /// Only candidates with this name.
    pub candidate: Option<String>,
}

/// A variant and one of its candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChoiceIndex {
    /// An index into the entry's variants.
    pub variant: usize,
    /// An index into that variant's candidates, or `None` if it has none.
    pub candidate: Option<usize>,
}

/// A variant that must not be chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exclusion {
    /// An index into the entry's variants.
    pub variant: usize,
    /// Limits the exclusion to launches with these [`Launch::constants`].
    pub constants: Option<Vec<u64>>,
    /// What to report if nothing else can run.
    pub reason: LaunchError,
}

/// All that follows from a call's uniforms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The variant and the candidate that run.
    pub choice: ChoiceIndex,
    /// The element count of each of the entry's bindings that has a shape.
    pub lengths: Vec<Option<u32>>,
    /// The value of each of the variant's `constants`.
    pub constants: Vec<u64>,
    /// The words of all of the variant's derived uniforms, in order.
    pub derived: Vec<u32>,
    /// The byte range of each of the variant's scratch buffers, within one allocation.
    pub scratch: Vec<Range<u64>>,
    /// The passes that are not skipped, in order.
    pub passes: Vec<PassLaunch>,
}

/// A pass that runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PassLaunch {
    /// An index into the variant's passes.
    pub index: usize,
    /// The workgroup counts, or `None` where the caller gives the grid.
    pub workgroups: Option<[u32; 3]>,
    /// The workgroup size, where the plan knows it.
    pub workgroup_size: Option<[u64; 3]>,
}

impl Launch {
    /// The bytes of the allocation that holds all scratch buffers.
    pub fn scratch_size(&self) -> u64 {
        self.scratch.last().map_or(0, |last| last.end)
    }
}

/// Selects a variant and a candidate, and evaluates their constants, derived uniforms, grids and scratch.
///
/// # Errors
/// If the uniforms break a requirement, or no choice is valid. The message then gives the reason for each.
pub fn resolve_launch(request: &LaunchRequest<'_>) -> Result<Launch, LaunchError> {
    let scope = Scope::new(request.device, request.values);
    let lengths = scope.compute_lengths(request.entry)?;
    match request.select_launch(&scope) {
        Some(launch) => Ok(Launch { lengths, ..launch }),
        None => Err(request.explain_rejections(&scope)),
    }
}

/// The valid choices that the request's selection allows, in the order of declaration.
///
/// # Errors
/// If the uniforms break a requirement.
pub fn list_valid_choices(request: &LaunchRequest<'_>) -> Result<Vec<ChoiceIndex>, LaunchError> {
    let scope = Scope::new(request.device, request.values);
    scope.compute_lengths(request.entry)?;
    Ok(request.list_allowed_choices().filter(|&choice| request.evaluate(&scope, choice).is_ok()).collect())
}
