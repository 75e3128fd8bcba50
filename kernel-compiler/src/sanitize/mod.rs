//! The optional stage for `sanitize = true`, which instruments a shader to check its memory accesses.
//!
//! It only inserts text. Each index that can be out of bounds passes through a function of `checks.wgsl`, which notes a
//! violation for the report buffer and returns the index unchanged, so the shader computes what it did before.

mod buffers;
mod instrument;
mod sites;

use kernel_plan::{Resource, Slot};

use self::instrument::{Instrumented, instrument};
use crate::{
    error::Fault,
    reflect::Reflection,
    render::Tracer,
    validate::{Valid, validate},
};

/// Returns the instrumented shader, and adds its report to the reflection of the original one.
pub(crate) fn sanitize(valid: &Valid, reflection: &mut Reflection, tracer: &Tracer) -> Result<Valid, Fault> {
    let Instrumented { wgsl, report_binding, sanitizer } = instrument(valid, tracer);
    for variant in reflection.entries.iter_mut().flat_map(|entry| &mut entry.variants) {
        for pass in &mut variant.passes {
            pass.slots.push(Slot { group: 0, binding: report_binding, resource: Resource::Report, min_size: 4 });
            pass.slots.sort_by_key(|slot| (slot.group, slot.binding));
        }
        variant.sanitizer = Some(sanitizer.clone());
    }
    // The labels of such a fault are offsets into text that the user has not written.
    validate(&wgsl, false).map_err(|fault| Fault::new(format!("the shader cannot be sanitized: {}", fault.message)))
}
