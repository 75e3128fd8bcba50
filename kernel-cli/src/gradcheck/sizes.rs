//! Values for the fields that the command line leaves out.

use anyhow::{Result, bail};

use crate::infer::is_stride;
use crate::launch::{LoadedKernel, Setting};

/// The random assignments to try at each level of [`draw_sizes`].
const ATTEMPTS_PER_LEVEL: usize = 1000;

/// Each element costs two runs, so the product of the sizes should be near this.
const TARGET_PRODUCT: f64 = 64.0;

/// Gives a field with no value that of the other kernel, and selects small values for the sizes that neither has.
/// Returns those sizes.
pub fn complete_fields(kernels: &mut [LoadedKernel; 2]) -> Result<Vec<Setting>> {
    for (index, other) in [(0, 1), (1, 0)] {
        let names = kernels[index].list_declared_fields().map(|field| &field.name);
        let missing = names.filter(|name| kernels[index].get_value(name).is_none());
        let shared = Vec::from_iter(missing.filter_map(|name| Some((name.clone(), kernels[other].get_value(name)?))));
        kernels[index].fields.extend(shared);
    }
    let mut names = kernels[0].list_missing_sizes();
    names.extend(Vec::from_iter(kernels[1].list_missing_sizes().into_iter().filter(|name| !names.contains(name))));
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let (strides, sizes): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| kernels.iter().any(|kernel| is_stride(kernel.program.entry(), name)));

    let given = kernels.each_ref().map(|kernel| kernel.fields.clone());
    let mut first_error = None;
    for values in (0..3).flat_map(|level| draw_sizes(sizes.len(), level)) {
        let packed = strides.iter().map(|name| (name.clone(), 0.0));
        let selected = Vec::from_iter(sizes.iter().cloned().zip(values).chain(packed));
        for (kernel, given) in kernels.iter_mut().zip(&given) {
            let own = selected.iter().filter(|(name, _)| kernel.list_declared_fields().any(|it| it.name == *name));
            kernel.fields = given.iter().chain(own).cloned().collect();
        }
        match kernels.iter().try_for_each(|kernel| kernel.create_synthetic_call().variant().map(drop)) {
            Ok(()) => return Ok(selected),
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    let error = first_error.expect("an attempt has failed");
    bail!("{error}\nnote: no small values of {} are valid; `--set` gives others", sizes.join(", "))
}

/// Random assignments, those nearest to the target first. The first level has distinct sizes, which expose a
/// transposed index, and the later ones satisfy more requirements.
fn draw_sizes(count: usize, level: usize) -> Vec<Vec<f64>> {
    let (mut rng, mut distinct) = (fastrand::Rng::with_seed(0), Vec::from_iter(2..2 + count.max(8)));
    let draw_assignment = |_| {
        rng.shuffle(&mut distinct);
        let draw_size = |index: usize| match level {
            0 => distinct[index],
            1 => rng.usize(1..=9),
            _ => 1 << rng.u32(1..=8),
        };
        Vec::from_iter((0..count).map(draw_size).map(|size| size as f64))
    };
    let mut assignments = Vec::from_iter((0..ATTEMPTS_PER_LEVEL).map(draw_assignment));
    let compute_distance = |sizes: &[f64]| (sizes.iter().product::<f64>() / TARGET_PRODUCT).ln().abs();
    assignments.sort_by(|a, b| compute_distance(a).total_cmp(&compute_distance(b)));
    assignments
}
