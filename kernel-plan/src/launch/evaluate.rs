//! Evaluates one variant under one candidate, which also decides whether the pair is valid.

use std::ops::Range;

use super::{ChoiceIndex, Launch, LaunchError, LaunchRequest, PassLaunch};
use crate::{Expr, Grid, Pass, Resource, Scope, Variant};

/// WebGPU binds whole words of this many bytes.
const WORD_SIZE: u64 = 4;

type Result<T> = std::result::Result<T, LaunchError>;

impl LaunchRequest<'_> {
    /// The launch of a choice, without its `lengths`, or the reason why the choice is not valid.
    pub(super) fn evaluate(&self, scope: &Scope<'_>, choice: ChoiceIndex) -> Result<Launch> {
        if let Some(reason) = self.find_exclusion(choice.variant, None) {
            return Err(reason.clone());
        }
        let variant = &self.entry.variants[choice.variant];
        self.device.check_features(variant)?;
        let candidate = choice.candidate.map(|index| &variant.candidates[index]);
        let scope = &scope.enter_variant(variant, candidate);
        if let Some(candidate) = candidate {
            check_condition(scope, &candidate.when)?;
        }
        check_condition(scope, &variant.when)?;

        let mut constants = Vec::with_capacity(variant.constants.len());
        for constant in &variant.constants {
            constants.push(scope.eval(&constant.value)?);
        }
        if let Some(reason) = self.find_exclusion(choice.variant, Some(&constants)) {
            return Err(reason.clone());
        }
        let mut passes = Vec::with_capacity(variant.passes.len());
        for (index, pass) in variant.passes.iter().enumerate() {
            if scope.eval(&pass.when)? != 0 {
                let workgroups = self.evaluate_grid(scope, &pass.grid)?;
                if workgroups != Some([0; 3]) {
                    passes.push(PassLaunch {
                        index,
                        workgroups,
                        workgroup_size: self.evaluate_workgroup(scope, pass)?,
                    });
                }
            }
        }
        let mut derived = Vec::new();
        for expr in variant.derived.iter().flatten() {
            let value = scope.eval(expr)?;
            let too_large = |_| LaunchError::unsupported(format!("`{expr}` is {value}, which is past 32 bits"));
            derived.push(u32::try_from(value).map_err(too_large)?);
        }
        let scratch = self.lay_out_scratch(scope, variant)?;
        Ok(Launch { choice, lengths: Vec::new(), constants, derived, scratch, passes })
    }

    /// The reason why a variant is excluded under these `constants`, or under all for `None`.
    pub(super) fn find_exclusion(&self, variant: usize, constants: Option<&[u64]>) -> Option<&LaunchError> {
        let exclusion = self.exclusions.iter().find(|it| it.variant == variant && it.constants.as_deref() == constants);
        exclusion.map(|exclusion| &exclusion.reason)
    }

    fn evaluate_grid(&self, scope: &Scope<'_>, grid: &Grid) -> Result<Option<[u32; 3]>> {
        let counts = match grid {
            Grid::Caller => return Ok(None),
            Grid::Workgroups([x, y, z]) => [scope.eval(x)?, scope.eval(y)?, scope.eval(z)?],
            Grid::Folded(count) => {
                let count = scope.eval(count)?;
                let y = count.div_ceil(self.device.max_workgroups_per_dimension.max(1).into()).max(1);
                let x = count.div_ceil(y);
                if x.saturating_mul(y) > u32::MAX.into() {
                    return Err(LaunchError::unsupported(format!(
                        "it needs {count} workgroups, which is past 32 bits"
                    )));
                }
                [x, y, 1]
            }
        };
        self.device.check_grid(counts).map(Some)
    }

    /// Checks a pass's workgroup against the device, and returns its size where that is known.
    fn evaluate_workgroup(&self, scope: &Scope<'_>, pass: &Pass) -> Result<Option<[u64; 3]>> {
        let size = match &pass.workgroup_size {
            Some([x, y, z]) => Some([scope.eval(x)?, scope.eval(y)?, scope.eval(z)?]),
            None => None,
        };
        if size.is_some_and(|size| size.contains(&0)) {
            return Err(LaunchError::argument("its workgroup size is 0".to_owned()));
        }
        self.device.check_workgroup(size.unwrap_or([1; 3]), scope.eval(&pass.workgroup_memory)?)?;
        Ok(size)
    }

    fn lay_out_scratch(&self, scope: &Scope<'_>, variant: &Variant) -> Result<Vec<Range<u64>>> {
        let (limit, alignment) = (self.device.max_binding_size, self.device.storage_offset_alignment.max(1));
        let (mut ranges, mut end) = (Vec::with_capacity(variant.scratch.len()), 0_u64);
        for (index, scratch) in variant.scratch.iter().enumerate() {
            let slots = variant.passes.iter().flat_map(|pass| &pass.slots);
            let slots = slots.filter(|slot| slot.resource == Resource::Scratch(index));
            let min_size = slots.map(|slot| slot.min_size.into()).fold(WORD_SIZE, u64::max);
            let (name, size) = (&scratch.name, scope.eval(&scratch.size)?.max(min_size));
            if size > limit {
                let message = format!("the scratch `{name}` needs {size} bytes, and the device binds {limit}");
                return Err(LaunchError::unsupported(message));
            }
            let start = end.next_multiple_of(alignment.into());
            end = start + size.next_multiple_of(WORD_SIZE);
            ranges.push(start..end);
        }
        Ok(ranges)
    }
}

fn check_condition(scope: &Scope<'_>, condition: &Expr) -> Result<()> {
    if scope.eval(condition)? == 0 {
        return Err(LaunchError::unsupported(format!("it needs `{condition}`{}", scope.describe_values([condition]))));
    }
    Ok(())
}
