//! Validates a template under the combinations of its parameters' values.

use std::fmt;

use indexmap::IndexSet;

use crate::{
    Argument, Error, Result, Template, parallel,
    render::Renderer,
    template::{Parameter, Values},
};

/// The most combinations that are ever listed.
const MAX_COMBINATIONS: usize = 1 << 20;

/// [`Coverage::Bounded`] compiles at most this many combinations, and this many bytes of template summed over them.
const MAX_BOUNDED_COMBINATIONS: usize = 4096;
const MAX_BOUNDED_BYTES: usize = 16 << 20;

/// The combinations that share one [`Renderer`], which only one thread can use.
const CHUNK_SIZE: usize = 8;

/// How many combinations to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Each value beside the other parameters' defaults, and [`Template::covering_arguments`].
    EachValue,
    /// Every combination if they are few for the template's size. Otherwise those of `EachValue`, and all in which at
    /// most N parameters differ from their defaults, for the largest N that keeps them few.
    Bounded,
    /// Every combination, with every integer of each range.
    Exhaustive,
}

/// What a successful check covered. Its `Display` says exactly what was left out.
#[derive(Clone, Debug)]
pub struct CheckReport {
    /// The combinations that compiled.
    pub valid_count: usize,
    /// The combinations that the template rejected with `throw`.
    pub rejected_count: usize,
    /// The combinations that were not checked.
    pub skipped_count: u128,
    /// Every combination with at most this many values other than defaults was checked.
    pub max_non_defaults: usize,
    /// Each parameter of which only some values were combined, with those values.
    pub sampled_parameters: Vec<(String, Vec<String>)>,
}

/// A parameter, and the values to combine.
struct Axis<'a> {
    name: &'a str,
    parameter: &'a Parameter,
    values: IndexSet<String>,
    is_fixed: bool,
}

/// An index into the values of each axis.
type Combination = Vec<usize>;

impl Template {
    /// As [`check_combinations`](Self::check_combinations) with [`Coverage::Exhaustive`]. Returns how many
    /// combinations compiled.
    ///
    /// # Errors
    /// Each distinct error, once.
    pub fn check_all(&self, fixed: &[Argument<'_>]) -> std::result::Result<usize, Vec<Error>> {
        self.check_combinations(fixed, Coverage::Exhaustive).map(|report| report.valid_count)
    }

    /// Compiles combinations of values for the parameters that `fixed` does not give. A combination that the template
    /// rejects with `throw` is not an error, unless it rejects all.
    ///
    /// # Errors
    /// Each distinct error, once.
    pub fn check_combinations(
        &self,
        fixed: &[Argument<'_>],
        coverage: Coverage,
    ) -> std::result::Result<CheckReport, Vec<Error>> {
        let fail = |error: Error| vec![error.after_reading(self.files())];
        let axes = self.list_axes(fixed, coverage).map_err(fail)?;
        let (combinations, max_non_defaults) = self.select_combinations(&axes, coverage).map_err(fail)?;

        let chunks = Vec::from_iter(combinations.chunks(CHUNK_SIZE));
        let outcomes = parallel::map(&chunks, |chunk| {
            let (renderer, mut outcome) = (Renderer::new(self)?, Outcome::default());
            for combination in *chunk {
                let values = self.resolve_combination(&axes, combination, fixed)?;
                outcome.add(self.compile_with(&renderer, &values).map(drop));
            }
            Ok(outcome)
        });
        let Outcome { valid_count, first_rejection, errors } =
            outcomes.into_iter().try_fold(Outcome::default(), |all, chunk| Ok(all.merge(chunk?))).map_err(fail)?;
        let errors = if errors.is_empty() && valid_count == 0 { Vec::from_iter(first_rejection) } else { errors };
        if !errors.is_empty() {
            return Err(errors.into_iter().flat_map(fail).collect());
        }
        let sampled =
            axes.iter().filter(|axis| !axis.is_fixed && axis.parameter.count_values() > axis.values.len() as u128);
        Ok(CheckReport {
            valid_count,
            rejected_count: combinations.len() - valid_count,
            skipped_count: count_combinations(&axes, axes.len()) - combinations.len() as u128,
            max_non_defaults,
            sampled_parameters: sampled
                .map(|axis| (axis.name.to_owned(), Vec::from_iter(axis.values.clone())))
                .collect(),
        })
    }

    /// The fewest lists of arguments in which every value of every parameter occurs: all the first values, then all
    /// the second ones, and so on.
    pub fn covering_arguments(&self) -> Vec<Vec<(&str, String)>> {
        let samples = Vec::from_iter(self.parameters());
        let longest = samples.iter().map(|(_, values)| values.len()).max().unwrap_or(1);
        (0..longest)
            .map(|at| samples.iter().map(|(name, values)| (*name, values[at % values.len()].clone())).collect())
            .collect()
    }

    fn list_axes(&self, fixed: &[Argument<'_>], coverage: Coverage) -> Result<Vec<Axis<'_>>> {
        let defaults = self.header.resolve(&self.name, fixed)?;
        let axes = self.header.parameters.iter().map(|(name, parameter)| {
            let is_fixed = fixed.iter().any(|(argument, _)| argument == name);
            let mut values = IndexSet::from_iter(match coverage {
                _ if is_fixed => Vec::new(),
                Coverage::Exhaustive => parameter.list_values(MAX_COMBINATIONS as u64),
                _ => parameter.samples(),
            });
            values.insert(defaults[name].to_string());
            Axis { name, parameter, values, is_fixed }
        });
        Ok(axes.collect())
    }

    /// Returns the combinations to check, and the number of non-default values up to which they are complete.
    fn select_combinations(&self, axes: &[Axis], coverage: Coverage) -> Result<(Vec<Combination>, usize)> {
        let template_bytes: usize = self.parts.iter().map(|part| part.file.text.len()).sum();
        let max_non_defaults = match coverage {
            Coverage::EachValue => 1,
            Coverage::Bounded => {
                let limit = MAX_BOUNDED_COMBINATIONS.min(MAX_BOUNDED_BYTES / template_bytes) as u128;
                (2..=axes.len()).take_while(|&count| count_combinations(axes, count) <= limit).last().unwrap_or(1)
            }
            Coverage::Exhaustive => axes.len(),
        };
        if count_combinations(axes, max_non_defaults) > MAX_COMBINATIONS as u128 {
            let message =
                format!("`{}` has more than the limit of {MAX_COMBINATIONS} combinations to check", self.name);
            return Err(Error::new(message).help("give values for some of its parameters".to_owned()));
        }
        // Each prefix of a combination, with its number of non-default values.
        let mut prefixes = vec![(Combination::new(), 0)];
        for axis in axes {
            let extend_prefix = |(prefix, non_default_count): (Combination, usize)| {
                let default = find_default_index(axes, &prefix);
                let others = (0..axis.values.len()).filter(move |&index| index != default);
                let indices =
                    [default].into_iter().chain(others.take_while(move |_| non_default_count < max_non_defaults));
                indices.map(move |index| {
                    ([&prefix[..], &[index]].concat(), non_default_count + usize::from(index != default))
                })
            };
            prefixes = prefixes.into_iter().flat_map(extend_prefix).collect();
        }
        // An error is reported with the first combination that has it, which is then the simplest.
        prefixes.sort_by_key(|&(_, non_default_count)| non_default_count);
        let longest = axes.iter().map(|axis| axis.values.len()).max().unwrap_or(1);
        let covering = (0..longest).map(|index| axes.iter().map(|axis| index % axis.values.len()).collect());
        let combinations: IndexSet<_> =
            prefixes.into_iter().map(|(combination, _)| combination).chain(covering).collect();
        Ok((Vec::from_iter(combinations), max_non_defaults))
    }

    fn resolve_combination(&self, axes: &[Axis], combination: &[usize], fixed: &[Argument<'_>]) -> Result<Values> {
        let free = axes.iter().zip(combination).filter(|(axis, _)| !axis.is_fixed);
        let arguments =
            free.map(|(axis, &index)| (axis.name, axis.values[index].as_str())).chain(fixed.iter().copied());
        self.header.resolve(&self.name, &Vec::from_iter(arguments))
    }
}

/// Finds the default of the axis that follows `prefix`. It may come from an earlier parameter.
fn find_default_index(axes: &[Axis], prefix: &[usize]) -> usize {
    let Axis { parameter, values, .. } = &axes[prefix.len()];
    let source = axes.iter().zip(prefix).find(|(axis, _)| Some(axis.name) == parameter.get_default_source());
    let default = source.map_or_else(|| parameter.default_value(), |(axis, &index)| axis.values[index].clone());
    values.get_index_of(&default).unwrap_or(0)
}

/// Counts the combinations in which at most `max_non_defaults` parameters differ from their defaults.
fn count_combinations(axes: &[Axis], max_non_defaults: usize) -> u128 {
    // By the exact number of non-default values.
    let mut counts = vec![0_u128; max_non_defaults + 1];
    counts[0] = 1;
    for axis in axes {
        for index in (1..counts.len()).rev() {
            counts[index] =
                counts[index].saturating_add(counts[index - 1].saturating_mul(axis.values.len() as u128 - 1));
        }
    }
    counts.into_iter().fold(0, u128::saturating_add)
}

#[derive(Default)]
struct Outcome {
    valid_count: usize,
    first_rejection: Option<Error>,
    errors: Vec<Error>,
}

impl Outcome {
    fn add(&mut self, result: Result<()>) {
        match result {
            Ok(()) => self.valid_count += 1,
            Err(error) if error.is_deliberate() => _ = self.first_rejection.get_or_insert(error),
            Err(error) if self.errors.iter().any(|earlier| earlier.repeats(&error)) => {}
            Err(error) => self.errors.push(error),
        }
    }

    fn merge(mut self, later: Self) -> Self {
        self.valid_count += later.valid_count;
        later.first_rejection.into_iter().chain(later.errors).for_each(|error| self.add(Err(error)));
        self
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { valid_count, rejected_count, skipped_count, max_non_defaults, sampled_parameters } = self;
        write!(f, "ok, with {valid_count} set{} of arguments", if *valid_count == 1 { "" } else { "s" })?;
        if *rejected_count > 0 {
            write!(f, "; the template rejects {rejected_count} more")?;
        }
        if *skipped_count > 0 {
            let (total, min) = (skipped_count + (valid_count + rejected_count) as u128, max_non_defaults + 1);
            write!(f, "\nnot checked: {skipped_count} of {total} combinations, ")?;
            write!(f, "in each of which {min} or more parameters differ from their defaults")?;
        }
        sampled_parameters.iter().try_for_each(|(name, values)| {
            write!(f, "\nnot checked: values of `{name}` other than {}", values.join(", "))
        })
    }
}
