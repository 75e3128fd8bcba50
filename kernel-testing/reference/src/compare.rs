//! The test of a result against its reference.

use std::fmt;

use crate::Element;

/// How far a result may be from its reference.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// The largest ‖result − reference‖ / ‖reference‖.
    pub relative: f64,
    /// A reference whose root mean square is below this counts as being of this size.
    pub floor: f64,
}

/// Why a result is wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch(String);

impl Tolerance {
    /// The relative error of a result that was stored as `element`.
    ///
    /// # Errors
    /// If that is too large, or the result is not finite exactly where the reference is.
    pub fn check(self, result: &[f64], reference: &[f64], element: Element) -> Result<f64, Mismatch> {
        if result.len() != reference.len() {
            return Err(Mismatch(format!("has {} elements, not {}", result.len(), reference.len())));
        }
        let describe = |i: usize| format!("element {i} of {} is {:e}, not {:e}", result.len(), result[i], reference[i]);
        let (mut error, mut norm, mut worst) = (0.0, 0.0, (0.0, 0));
        for (i, stored) in element.round(reference).into_iter().enumerate() {
            if result[i].is_finite() != stored.is_finite() {
                return Err(Mismatch(describe(i)));
            }
            if stored.is_finite() {
                let square = (result[i] - reference[i]).powi(2);
                (error, norm) = (error + square, norm + reference[i].powi(2));
                worst = if square > worst.0 { (square, i) } else { worst };
            }
        }
        let min_norm = (self.floor.powi(2) * result.len() as f64).max(f64::MIN_POSITIVE);
        let relative = (error / norm.max(min_norm)).sqrt();
        if relative <= self.relative {
            return Ok(relative);
        }
        Err(Mismatch(format!(
            "has a relative error of {relative:.2e}, over {:e}; {}",
            self.relative,
            describe(worst.1)
        )))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Mismatch {}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(result: &[f64], reference: &[f64]) -> bool {
        Tolerance { relative: 1e-3, floor: 1e-3 }.check(result, reference, Element::F16).is_ok()
    }

    #[test]
    fn the_error_is_relative_down_to_the_floor() {
        assert!(passes(&[3.0, 4.004], &[3.0, 4.0]) && !passes(&[3.0, 4.006], &[3.0, 4.0]));
        assert!(passes(&[9e-7], &[0.0]) && !passes(&[2e-6], &[0.0]));
        assert!(passes(&[], &[]) && !passes(&[], &[0.0]));
    }

    #[test]
    fn non_finite_values_must_coincide() {
        assert!(!passes(&[f64::NAN, 1.0], &[1.0, 1.0]) && !passes(&[0.0, 1.0], &[f64::NAN, 1.0]));
        assert!(passes(&[f64::NAN, 1.0], &[f64::INFINITY, 1.0]) && !passes(&[f64::NAN, 2.0], &[f64::NAN, 1.0]));
        assert!(passes(&[f64::INFINITY], &[7e4]) && !passes(&[65504.0], &[7e4]));
    }
}
