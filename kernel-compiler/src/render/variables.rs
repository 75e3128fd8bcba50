//! Finds variables that are not declared. Tera takes one in an `if` for false, which hides a misspelling.

use std::{collections::BTreeSet, ops::Range};

use super::{includes::IncludeTag, library};
use crate::{
    Error, Result, Template,
    template::{
        Part, list_own_variables, list_scope_members,
        syntax::{KEYWORDS, Piece, Token},
    },
    text::suggest,
};

#[derive(Clone, Copy, PartialEq)]
enum ScopeKind {
    Kernel,
    /// An include with a contract.
    Include,
    Component,
}

/// Tags that see the same variables.
struct Scope<'a> {
    kind: ScopeKind,
    /// The index of each tag's part, and its index among that part's pieces.
    tags: Vec<(usize, usize)>,
    declared: BTreeSet<&'a str>,
}

pub(super) fn check(template: &Template) -> Result<()> {
    if template.parts[0].contract.is_some() {
        return Err(Error::new("a file that declares `inputs` or `requires` is an include, not a kernel")
            .at(template.root(), 0..0)
            .help("compile the kernel that includes it".to_owned()));
    }
    let scopes = list_scopes(template);
    // An input that is misspelt in a header also leaves a variable undeclared, and the tag shows the cause.
    scopes.iter().try_for_each(|scope| scope.check_inputs(template))?;
    scopes.iter().try_for_each(|scope| scope.check_reads(template))
}

fn list_scopes(template: &Template) -> Vec<Scope<'_>> {
    let parts = &*template.parts;
    let (mut top_level_tags, mut components) = (vec![Vec::new(); parts.len()], Vec::new());
    for (part_index, Part { file, pieces, .. }) in parts.iter().enumerate() {
        let mut tags = &mut top_level_tags[part_index];
        for (piece_index, piece) in pieces.iter().enumerate().filter(|(_, piece)| !piece.tokens.is_empty()) {
            match piece.keyword(&file.text) {
                Some("component") => tags = components.push_mut(Vec::new()),
                Some("endcomponent") => tags = &mut top_level_tags[part_index],
                _ => {}
            }
            tags.push((part_index, piece_index));
        }
    }
    let collect_tags = |roots: Vec<usize>| {
        Vec::from_iter(list_scope_members(parts, roots).into_iter().flat_map(|member| &top_level_tags[member]).copied())
    };

    // Nothing includes the kernel's own file or the library's components.
    let included: BTreeSet<_> = parts.iter().flat_map(|part| &part.includes).map(|&(_, included)| included).collect();
    let roots = (0..parts.len()).filter(|index| !included.contains(index)).collect();
    let variables =
        template.header.list_variables().chain(["variant"]).chain(template.formula.as_ref().map(|_| "formula"));
    let mut scopes = vec![Scope::new(parts, ScopeKind::Kernel, collect_tags(roots), variables)];
    for (index, contract) in parts.iter().enumerate().filter_map(|(index, part)| Some((index, part.contract.as_ref()?)))
    {
        let variables = contract.inputs.iter().map(|input| input.name.as_str()).chain(list_own_variables(parts, index));
        scopes.push(Scope::new(parts, ScopeKind::Include, collect_tags(vec![index]), variables));
    }
    scopes.extend(components.into_iter().map(|tags| Scope::new(parts, ScopeKind::Component, tags, [])));
    scopes
}

impl<'a> Scope<'a> {
    fn new(
        parts: &'a [Part],
        kind: ScopeKind,
        tags: Vec<(usize, usize)>,
        variables: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let assigned = tags.iter().flat_map(|&(part, piece)| bound(&parts[part].file.text, &parts[part].pieces[piece]));
        Self { kind, declared: assigned.chain(variables).collect(), tags }
    }

    fn provides(&self, name: &str) -> bool {
        self.declared.contains(name) || (name == "body" && self.kind == ScopeKind::Component)
    }

    fn check_inputs(&self, template: &Template) -> Result<()> {
        for &(includer, piece) in &self.tags {
            let Some(included) = template.parts[includer].find_included(piece) else { continue };
            let mut inputs = template.parts[included].contract.iter().flat_map(|contract| &contract.inputs);
            if let Some(input) = inputs.find(|input| !self.provides(&input.name)) {
                let variables = Vec::from_iter(self.declared.iter().copied());
                return Err(IncludeTag { includer, piece, included }.report_missing_input(template, input, &variables));
            }
        }
        Ok(())
    }

    fn check_reads(&self, template: &Template) -> Result<()> {
        for &(part, piece) in &self.tags {
            let (file, piece) = (&template.parts[part].file, &template.parts[part].pieces[piece]);
            let is_reserved = |(_, range): &&(Token, Range<usize>)| {
                file.text.as_bytes()[range.start] == b'_'
                    && library::INTERNAL_FUNCTIONS.contains(&&file.text[range.clone()])
            };
            if let Some((_, range)) = piece.tokens.iter().find(is_reserved) {
                let message = format!("the name `{}` is reserved", &file.text[range.clone()]);
                return Err(Error::new(message).at(file, range.clone()));
            }
            let is_undeclared = |name| name != "loop" && !self.provides(name);
            let Some(range) = read(&file.text, piece).find(|range| is_undeclared(&file.text[range.clone()])) else {
                continue;
            };
            let name = &file.text[range.clone()];
            let note = match self.kind {
                ScopeKind::Kernel => None,
                ScopeKind::Include => {
                    Some("this include sees only its `inputs` and the parameters of its own header".to_owned())
                }
                ScopeKind::Component => {
                    Some(format!("a component sees only its own arguments; `@{name}` among them takes the caller's"))
                }
            };
            return Err(Error::new(format!("the variable `{name}` is not declared"))
                .at(file, range)
                .notes(note)
                .help(suggest(name, &Vec::from_iter(&self.declared))));
        }
        Ok(())
    }
}

/// The text of the token `step` places from the one at `index`.
fn near<'a>(source: &'a str, piece: &Piece, index: usize, step: isize) -> &'a str {
    match piece.tokens.get(index.wrapping_add_signed(step)) {
        Some((_, range)) => &source[range.start..range.end],
        None => "",
    }
}

/// The variables that a tag declares. A `set`'s own comes first.
pub(super) fn bound<'a>(source: &'a str, piece: &Piece) -> Vec<&'a str> {
    let in_signature = piece.keyword(source) == Some("component");
    let mut depth = 0;
    let declares = |&index: &usize| {
        let near = |step| near(source, piece, index, step);
        let (token, range) = &piece.tokens[index];
        match source.as_bytes()[range.start] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        *token == Token::Word
            && match near(-1) {
                "set" | "set_global" => index == 1,
                "for" => true,
                "(" | "," | "@" | "." if in_signature => depth == 1,
                "," => near(-3) == "for",
                _ => false,
            }
    };
    (0..piece.tokens.len()).filter(declares).map(|index| near(source, piece, index, 0)).collect()
}

/// The variables that a tag reads.
fn read<'a>(source: &'a str, piece: &'a Piece) -> impl Iterator<Item = Range<usize>> + 'a {
    let skipped = match piece.keyword(source) {
        None => 0,
        Some("component" | "endcomponent" | "block" | "endblock") => piece.tokens.len(),
        Some("filter") => 2,
        Some(_) => 1,
    };
    piece.tokens.iter().enumerate().skip(skipped).filter_map(move |(index, (token, range))| {
        let Token::Word = token else { return None };
        let near = |step| near(source, piece, index, step);
        let (previous, next) = (near(-1), near(1));
        let is_field = previous == "." && near(-2) != ".";
        let is_filter_or_test = matches!(previous, "|" | "is") || (previous == "not" && near(-2) == "is");
        let is_function_or_argument = next == "(" || (next == "=" && near(2) != "=");
        let other = is_field || is_filter_or_test || is_function_or_argument || KEYWORDS.contains(&near(0));
        (!other).then(|| range.clone())
    })
}
