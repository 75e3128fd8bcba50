//! What an included file's header declares about its includer.

use std::ops::Range;

use super::Part;

/// A file with a contract is rendered in a scope of its own.
#[derive(Clone)]
pub(crate) struct Contract {
    /// The includer's variables that it reads.
    pub inputs: Vec<DeclaredName>,
    /// The module-scope WGSL names that its includer defines.
    pub requires: Vec<DeclaredName>,
}

#[derive(Clone)]
pub(crate) struct DeclaredName {
    pub name: String,
    /// Its bytes in the file.
    pub range: Range<usize>,
}

/// Lists the parts that share the variables of `roots`: those, and the files without a contract that they include.
pub(crate) fn list_scope_members(parts: &[Part], roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let (mut members, mut next) = (Vec::from_iter(roots), 0);
    while let Some(&member) = members.get(next) {
        for &(_, included) in &parts[member].includes {
            if parts[included].contract.is_none() && !members.contains(&included) {
                members.push(included);
            }
        }
        next += 1;
    }
    members.sort_unstable();
    members
}

/// Lists the variables that the headers of a part's scope declare, which it sees without listing them as inputs.
pub(crate) fn list_own_variables(parts: &[Part], index: usize) -> impl Iterator<Item = &str> {
    list_scope_members(parts, [index])
        .into_iter()
        .flat_map(|member| &parts[member].header_variables)
        .map(String::as_str)
}
