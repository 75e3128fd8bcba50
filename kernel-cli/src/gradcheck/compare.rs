//! Compares one gradient with finite differences.

use std::fmt;
use std::num::NonZero;

use anyhow::Result;
use kernel_plan::unravel_index;

use super::floats::FloatType;
use super::pair::{Gradient, KernelPair};

/// A mismatch is measured again with a step that is this much smaller, in case the first one crossed a kink.
const REFINEMENT: f64 = 16.0;

#[derive(clap::Args)]
pub struct CompareOptions {
    /// The relative error that an element may have [default: 0.001, or 0.02 with f16]
    #[arg(long, value_name = "ERROR", value_parser = parse_positive)]
    tolerance: Option<f64>,
    /// The perturbation, relative to the size of the input's values [default: 0.01, or 0.1 with f16]
    #[arg(long, value_name = "SIZE", value_parser = parse_positive)]
    step: Option<f64>,
    /// The maximum number of elements to check in each gradient
    #[arg(long, value_name = "COUNT", default_value = "2048")]
    samples: NonZero<usize>,
}

/// The outcome for one gradient.
pub struct Comparison<'a> {
    /// Whether a finite difference was not zero.
    pub has_nonzero: bool,
    gradient: &'a Gradient,
    tolerance: f64,
    results: Vec<ElementResult>,
}

struct ElementResult {
    element: usize,
    actual: f64,
    expected: f64,
    /// Relative to the larger of `expected` and the gradient's root mean square.
    error: f64,
    /// The part of `error` that rounding in the forward kernel can explain.
    uncertainty: f64,
    is_match: bool,
}

/// The slopes of the loss on either side of an input element.
#[derive(Clone, Copy)]
struct Slopes {
    one_sided: [f64; 2],
    central: f64,
    /// The uncertainty of a one-sided slope.
    rounding_error: f64,
}

pub fn compare_gradient<'a>(
    pair: &mut KernelPair<'_>,
    gradient: &'a Gradient,
    options: &CompareOptions,
) -> Result<Comparison<'a>> {
    let is_half = gradient.epsilon > FloatType::F32.get_epsilon();
    // Near the cube root of epsilon, a central difference balances its truncation and rounding errors.
    let relative_step = options.step.unwrap_or(if is_half { 0.1 } else { 0.01 });
    let tolerance = options.tolerance.unwrap_or(if is_half { 0.02 } else { 0.001 });
    let input_scale = Some(compute_rms(gradient.input_values.iter().copied())).filter(|&rms| rms > 0.0).unwrap_or(1.0);
    let mut measure = |element: usize, divisor: f64| -> Result<Slopes> {
        let step = relative_step / divisor * gradient.input_values[element].abs().max(input_scale);
        let (left, right) =
            (pair.perturb_input(gradient, element, -step)?, pair.perturb_input(gradient, element, step)?);
        Ok(Slopes {
            one_sided: [&left, &right].map(|side| side.loss_change / side.step),
            central: (right.loss_change - left.loss_change) / (right.step - left.step),
            rounding_error: left.rounding_error.max(right.rounding_error) / step,
        })
    };
    let elements = select_elements(&gradient.values, options.samples.get());
    let slopes = elements.iter().map(|&element| measure(element, 1.0)).collect::<Result<Vec<_>>>()?;
    // An element whose terms cancel is measured against the typical one.
    let gradient_scale = compute_rms(slopes.iter().map(|slopes| slopes.central));

    let mut results = Vec::new();
    for (&element, slopes) in elements.iter().zip(&slopes) {
        let (actual, expected) = (gradient.values[element], slopes.central);
        let scale = expected.abs().max(gradient_scale).max(f64::MIN_POSITIVE);
        let compare_with = |[a, b]: [f64; 2], rounding_error: f64| {
            let is_finite = [actual, a, b].iter().all(|value| value.is_finite());
            let distance = if is_finite { (a.min(b) - actual).max(actual - a.max(b)).max(0.0) } else { f64::INFINITY };
            let (error, uncertainty) = (distance / scale, rounding_error / scale);
            ElementResult {
                element,
                actual,
                expected,
                error,
                uncertainty,
                is_match: is_finite && error <= tolerance + uncertainty,
            }
        };
        let mut result = compare_with([expected; 2], slopes.rounding_error);
        if !result.is_match {
            // At a kink, any value between the one-sided slopes is a valid gradient.
            let refined = measure(element, if is_half { REFINEMENT.sqrt() } else { REFINEMENT })?;
            result = Some(compare_with(refined.one_sided, refined.rounding_error))
                .filter(|it| it.is_match)
                .unwrap_or(result);
        }
        results.push(result);
    }
    Ok(Comparison { has_nonzero: gradient_scale > 0.0, gradient, tolerance, results })
}

impl Comparison<'_> {
    pub fn has_failed(&self) -> bool {
        self.results.iter().any(|result| !result.is_match)
    }
}

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { gradient: Gradient { name, values, shape, .. }, tolerance, results, .. } = self;
        let sample =
            if results.len() < values.len() { format!(" (a sample of {})", values.len()) } else { String::new() };
        let checked = format!("{} elements{sample}", results.len());
        let failures = Vec::from_iter(results.iter().filter(|result| !result.is_match));
        if let Some(ElementResult { element, actual, expected, error, .. }) =
            failures.iter().max_by(|a, b| a.error.total_cmp(&b.error))
        {
            let (failure_count, coordinates) = (failures.len(), unravel_index(*element, shape));
            write!(f, "{name}: {failure_count} of {checked} exceed the tolerance {tolerance}; the worst is ")?;
            return write!(
                f,
                "{name}{coordinates:?} = {actual:.5e}, expected {expected:.5e} (relative error {error:.1e})"
            );
        }
        let max_error = results.iter().map(|result| result.error).fold(0.0, f64::max);
        write!(f, "{name}: ok, {checked} with a maximum relative error of {max_error:.1e}")?;
        match results.iter().map(|result| result.uncertainty).fold(0.0, f64::max) {
            uncertainty if uncertainty > *tolerance => write!(f, "; rounding can hide an error of {uncertainty:.1e}"),
            _ => Ok(()),
        }
    }
}

/// All indices, or a seeded sample of them. That starts with the likeliest errors: non-finite values, and both ends.
fn select_elements(values: &[f64], max_count: usize) -> Vec<usize> {
    let mut elements = Vec::from_iter(0..values.len());
    fastrand::Rng::with_seed(0).shuffle(&mut elements);
    elements.sort_by_key(|&element| (values[element].is_finite(), element != 0 && element != values.len() - 1));
    elements.truncate(max_count);
    elements.sort_unstable();
    elements
}

/// The root mean square of the finite values, or 0 if there are none.
fn compute_rms(values: impl Iterator<Item = f64>) -> f64 {
    let finite = values.filter(|value| value.is_finite());
    let (sum, count) = finite.fold((0.0, 0.0), |(sum, count), value| (sum + value * value, count + 1.0));
    (sum / f64::max(count, 1.0)).sqrt()
}

fn parse_positive(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|value: &f64| value.is_finite() && *value > 0.0).ok_or("expected a positive number".into())
}
