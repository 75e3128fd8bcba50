//! The `///` and `/** */` comments on declarations. naga can keep some of them, but it then rejects a shader that has
//! one anywhere else, and it has no room for those of overrides.

use std::{collections::HashMap, ops::Range};

use naga::Span;

use crate::{validate::Valid, wgsl};

/// For each keyword and name, such as `("var", "x")`, the places where it is declared and the comment on each.
/// A member's keyword is empty.
pub(crate) struct Docs<'a>(HashMap<(&'a str, &'a str), Vec<(usize, String)>>);

impl<'a> Docs<'a> {
    pub fn new(valid: &'a Valid) -> Self {
        let mut docs = HashMap::<_, Vec<(usize, String)>>::new();
        // The comments before one declaration are joined, and it is looked for once.
        let mut pending = Vec::new();
        let mut comments = wgsl::comments(&valid.wgsl).peekable();
        while let Some(Range { start, end }) = comments.next() {
            pending.extend(lines(&valid.wgsl[start..end]));
            let is_last = comments.peek().is_none_or(|next| !valid.code[end..next.start].trim().is_empty());
            if is_last && !pending.is_empty() {
                let (keyword, name, rest) = declaration(&valid.code[end..]);
                let text = std::mem::take(&mut pending).join("\n").trim().to_owned();
                docs.entry((keyword, name)).or_default().push((valid.code.len() - rest.len() - name.len(), text));
            }
        }
        Self(docs)
    }

    /// The comment on the declaration of `name` that lies `within` a span, or anywhere if that is undefined.
    pub fn on(&self, keyword: &str, name: &str, within: Span) -> String {
        let within = within.to_range().unwrap_or(0..usize::MAX);
        let found = self.0.get(&(keyword, name)).into_iter().flatten().find(|(at, _)| within.contains(at));
        found.map(|(_, text)| text.clone()).unwrap_or_default()
    }
}

/// The text of a comment, if it is documentation.
fn lines(comment: &str) -> Vec<&str> {
    let lines = match comment.as_bytes() {
        [b'/', b'/', b'/', b'/', ..] | [b'/', b'*', b'*', b'*' | b'/', ..] => Vec::new(),
        [b'/', b'/', b'/', ..] => vec![&comment[3..]],
        [b'/', b'*', b'*', ..] => {
            comment[3..].trim_end_matches("*/").lines().map(|line| line.trim().trim_start_matches('*')).collect()
        }
        _ => Vec::new(),
    };
    lines.into_iter().map(|line| line.strip_prefix(' ').unwrap_or(line).trim_end()).collect()
}

/// The keyword and the name of what comment-free text declares first, and the text after that name.
fn declaration(mut code: &str) -> (&str, &str, &str) {
    while let Some(attribute) = code.trim_start().strip_prefix('@') {
        let (_, rest) = wgsl::word(attribute);
        code = wgsl::parenthesized(rest).map_or(rest, |(_, rest)| rest);
    }
    let (first, mut rest) = wgsl::word(code);
    if !["const", "fn", "override", "struct", "var"].contains(&first) {
        return ("", first, rest);
    }
    if rest.trim_start().starts_with('<') {
        rest = rest.split_once('>').unwrap_or_default().1;
    }
    let (name, rest) = wgsl::word(rest);
    (first, name, rest)
}
