//! Lists of values on the command line, and their combinations.

use anyhow::{Result, ensure};
use kernel_compiler::{Argument, Template};

/// At more than a second each, a longer sweep is a typing error.
const MAX_COMBINATIONS: usize = 4096;

/// A name and the values to try for it.
pub type Axis = (String, Vec<String>);

/// Splits `a,b` or `[a,b]` at the commas that no inner bracket encloses.
pub fn split_list(text: &str) -> Vec<String> {
    let items = split_at_outer_commas(text);
    match text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        Some(inner) if items.len() == 1 => split_at_outer_commas(inner),
        _ => items,
    }
}

/// An axis for each of the template's arguments. A text that its parameter takes as it is, such as
/// `frozen=[weight,gate]`, is one value. A repeated parameter has the values of all its occurrences.
pub fn list_parameter_axes(template: &Template, arguments: &[Argument<'_>]) -> Vec<Axis> {
    let mut axes = Vec::<Axis>::new();
    for &(name, text) in arguments {
        let is_list_of_lists =
            text.starts_with("[[") || (text.starts_with('[') && split_at_outer_commas(text).len() > 1);
        let is_one_value = !is_list_of_lists && template.accepts_argument((name, text));
        let values = if is_one_value { vec![text.to_owned()] } else { split_list(text) };
        match axes.iter_mut().find(|(known, _)| known == name) {
            Some((_, earlier)) => earlier.extend(values),
            None => axes.push((name.to_owned(), values)),
        }
    }
    axes
}

/// Every choice of one value from each axis. The last axis varies fastest.
pub fn list_combinations(axes: &[Axis]) -> Result<Vec<Vec<Argument<'_>>>> {
    let lengths = Vec::from_iter(axes.iter().map(|(_, values)| values.len()));
    let count = lengths.iter().copied().fold(1, usize::saturating_mul);
    ensure!(count <= MAX_COMBINATIONS, "the lists give {count} combinations, and the limit is {MAX_COMBINATIONS}");
    let select_values = |combination| {
        let indices = kernel_plan::unravel_index(combination, &lengths);
        axes.iter().zip(indices).map(|((name, values), index)| (name.as_str(), values[index].as_str())).collect()
    };
    Ok((0..count).map(select_values).collect())
}

fn split_at_outer_commas(text: &str) -> Vec<String> {
    let mut depth = 0;
    let items = text.split(|character| {
        depth += i32::from(character == '[') - i32::from(character == ']');
        character == ',' && depth == 0
    });
    items.map(|item| item.trim().to_owned()).collect()
}
