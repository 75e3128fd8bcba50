//! Decides whether two choices computed the same output, up to rounding.

use half::f16;
use kernel_plan::{BindingKind, Entry, Scalar};

/// The allowed relative error. It is far above that of reordered sums, and far below that of a wrong index.
pub(super) fn get_tolerance(entry: &Entry) -> f64 {
    let stores_f16 = |kind: &BindingKind| matches!(kind, BindingKind::Storage(it) if it.scalar == Some(Scalar::F16));
    let computes_in_f16 = entry.variants.iter().flat_map(|variant| &variant.features).any(|it| it == "shader-f16");
    if computes_in_f16 || entry.bindings.iter().any(|binding| stores_f16(&binding.kind)) { 2e-2 } else { 1e-3 }
}

/// Floats must agree within `tolerance`, in both the Euclidean and the maximum norm, and all else exactly.
pub(super) fn compare_outputs(
    scalar: Option<Scalar>,
    actual: &[u8],
    expected: &[u8],
    tolerance: f64,
) -> Result<(), String> {
    // An infinity counts as the largest finite value, since rounding decides whether a sum near it overflows.
    fn decode<const SIZE: usize>(bytes: &[u8], convert: fn([u8; SIZE]) -> f64, max: f64) -> impl Iterator<Item = f64> {
        bytes.as_chunks().0.iter().map(move |&chunk| convert(chunk).clamp(-max, max))
    }
    let outputs = [actual, expected];
    match scalar {
        _ if actual == expected => Ok(()),
        Some(Scalar::F16) => {
            compare_floats(outputs.map(|it| decode(it, |it| f16::from_le_bytes(it).into(), f16::MAX.into())), tolerance)
        }
        Some(Scalar::F32) => {
            compare_floats(outputs.map(|it| decode(it, |it| f32::from_le_bytes(it).into(), f32::MAX.into())), tolerance)
        }
        // The bound keeps a sum of squares finite.
        Some(Scalar::F64) => compare_floats(outputs.map(|it| decode(it, f64::from_le_bytes, 1e140)), tolerance),
        _ => Err("its bytes are not identical".to_owned()),
    }
}

fn compare_floats([actual, expected]: [impl Iterator<Item = f64>; 2], tolerance: f64) -> Result<(), String> {
    /// Values below this may be nothing but the rounding error of terms that cancel.
    const MIN_MAGNITUDE: f64 = 1e-3;

    let (mut error_squares, mut squares, mut max_error, mut max_magnitude) = (0.0, 0.0, 0.0_f64, MIN_MAGNITUDE);
    for (index, (actual, expected)) in actual.zip(expected).enumerate() {
        if actual.is_nan() != expected.is_nan() {
            return Err(format!("element {index} is {actual:e}, and should be {expected:e}"));
        }
        if !expected.is_nan() {
            let (error, magnitude) = ((actual - expected).abs(), expected.abs().max(MIN_MAGNITUDE));
            (error_squares, squares) = (error_squares + error * error, squares + magnitude * magnitude);
            (max_error, max_magnitude) = (max_error.max(error), max_magnitude.max(magnitude));
        }
    }
    let relative_error = (max_error / max_magnitude).max(f64::sqrt(error_squares / squares));
    if relative_error > tolerance {
        return Err(format!("the relative error is {relative_error:.1e}, and the tolerance {tolerance:e}"));
    }
    Ok(())
}

#[test]
fn rounding_is_accepted_and_one_wrong_element_is_not() {
    let agrees = |actual: &[f32], expected: &[f32]| {
        compare_outputs(Some(Scalar::F32), bytemuck::cast_slice(actual), bytemuck::cast_slice(expected), 1e-3).is_ok()
    };
    assert!(agrees(&[1.0001, f32::NAN], &[1.0, -f32::NAN]) && agrees(&[f32::INFINITY], &[f32::MAX]));
    assert!(agrees(&[1e-8], &[-1e-8]) && !agrees(&[f32::NAN], &[1.0]) && !agrees(&[f32::INFINITY], &[1.0]));
    let mut long = vec![1.0; 1 << 16];
    long[7] = 1.01;
    assert!(!agrees(&long, &vec![1.0; 1 << 16]));
    assert!(compare_outputs(Some(Scalar::U32), &[1, 0, 0, 64], &[0, 0, 0, 64], 1e-3).is_err());
}
