//! The documentation of generated items.

use proc_macro2::TokenStream;
use quote::quote;

/// A shader's comment as rustdoc. It stays text: nothing in it becomes a doctest, a link or HTML.
pub(super) fn docs(comment: &str, fallback: impl FnOnce() -> String) -> TokenStream {
    let text = if comment.is_empty() { fallback() } else { comment.to_owned() };
    let mut fenced = false;
    let mut lines = Vec::new();
    for line in text.lines() {
        let line = line
            .replace(|c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), " ");
        lines.push(if line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~") {
            fenced = !fenced;
            if fenced { " ```text" } else { " ```" }.to_owned()
        } else if fenced {
            format!(" {line}")
        } else {
            let escape = |(index, part): (usize, &str)| match index % 2 {
                0 => part.replace('[', "\\[").replace(']', "\\]").replace('<', "\\<").replace('>', "\\>"),
                _ => part.to_owned(),
            };
            let words = line
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .replace("```", "\\`\\`\\`")
                .replace("~~~", "\\~~~");
            format!(" {}", words.split('`').enumerate().map(escape).collect::<Vec<_>>().join("`")).trim_end().to_owned()
        });
    }
    lines.extend(fenced.then(|| " ```".to_owned()));
    quote!(#(#[doc = #lines])*)
}

/// The documentation of a function that returns a `Result`.
pub(super) fn fallible(summary: &str, errors: &str) -> TokenStream {
    let (summary, errors) = (format!(" {summary}"), section("Errors", errors));
    quote!(#[doc = #summary] #errors)
}

pub(super) fn section(title: &str, text: &str) -> TokenStream {
    let (title, text) = (format!(" # {title}"), format!(" {text}"));
    quote!(#[doc = ""] #[doc = #title] #[doc = #text])
}
