//! Splits a template into text and tags. Tera keeps its syntax tree private, and the compiler needs to know what a
//! file includes, which variables it reads and where each line came from. Mistakes are left for Tera to report.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Text,
    /// `{# #}`
    Comment,
    /// `{{ }}`
    Expression,
    /// `{% %}`
    Statement,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token {
    /// An identifier or a keyword.
    Word,
    /// The dotted name in `<name` or `</name`.
    Component,
    /// A string with its quotes.
    Text,
    Number,
    /// One other character.
    Symbol,
}

#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub kind: Kind,
    /// With its delimiters.
    pub range: Range<usize>,
    pub tokens: Vec<(Token, Range<usize>)>,
}

pub(crate) const KEYWORDS: &[&str] = &[
    "and", "or", "not", "in", "is", "if", "elif", "else", "for", "true", "false", "True", "False", "none", "None",
    "null",
];

impl Piece {
    /// What a statement starts with: `for`, or `<` for a component call with a body.
    pub fn keyword<'a>(&self, text: &'a str) -> Option<&'a str> {
        let Kind::Statement = self.kind else { return None };
        Some(&text[self.tokens.first()?.1.clone()])
    }

    /// Returns the name in `{% component NAME(...) %}`.
    pub fn get_defined_component<'a>(&self, text: &'a str) -> Option<&'a str> {
        if self.keyword(text) != Some("component") {
            return None;
        }
        Some(text[self.tokens[0].1.end..self.range.end].split_once('(')?.0.trim())
    }

    /// Whether this is `{% </name> %}`.
    pub fn closes_call(&self, text: &str) -> bool {
        self.keyword(text) == Some("<") && self.tokens.get(1).is_some_and(|(_, range)| &text[range.clone()] == "/")
    }
}

/// For each tag that opens a block, the index of its end tag, and the reverse. Then the tags that nothing ends.
pub(crate) fn blocks(text: &str, pieces: &[Piece]) -> (Vec<Option<usize>>, Vec<usize>) {
    let mut partners = vec![None; pieces.len()];
    let mut open = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        let assigns = || piece.tokens.get(2).is_some_and(|(_, range)| &text[range.clone()] == "=");
        match piece.keyword(text) {
            Some(keyword) if keyword.starts_with("end") || piece.closes_call(text) => {
                if let Some(start) = open.pop() {
                    (partners[start], partners[index]) = (Some(index), Some(start));
                }
            }
            Some("if" | "for" | "component" | "<" | "filter" | "block" | "raw") => open.push(index),
            Some("set" | "set_global") if !assigns() => open.push(index),
            _ => {}
        }
    }
    (partners, open)
}

pub(crate) fn split(text: &str) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    let (mut done, mut search, mut raw) = (0, 0, false);
    while let Some(start) = text[search..].find('{').map(|found| search + found) {
        search = start + 1;
        let piece = match text.as_bytes().get(search) {
            Some(b'%') if !raw || text[start + 2..].trim_start_matches(['-', ' ']).starts_with("endraw") => {
                tag(text, start, Kind::Statement, b"%}")
            }
            Some(b'{') if !raw => tag(text, start, Kind::Expression, b"}}"),
            Some(b'#') if !raw => {
                let end = text[start + 2..].find("#}");
                end.map(|end| Piece { kind: Kind::Comment, range: start..start + end + 4, tokens: Vec::new() })
            }
            _ => continue,
        };
        let Some(piece) = piece else { break };
        raw = piece.keyword(text) == Some("raw");
        pieces.push(Piece { kind: Kind::Text, range: done..start, tokens: Vec::new() });
        (done, search) = (piece.range.end, piece.range.end);
        pieces.push(piece);
    }
    pieces.push(Piece { kind: Kind::Text, range: done..text.len(), tokens: Vec::new() });
    pieces
}

/// The tag that opens at `start`, unless it never closes.
fn tag(text: &str, start: usize, kind: Kind, close: &[u8; 2]) -> Option<Piece> {
    let bytes = text.as_bytes();
    let is_word = |byte: u8| matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..);
    let run = |mut end: usize, dots: bool| {
        while end < bytes.len() && (is_word(bytes[end]) || (dots && bytes[end] == b'.')) {
            end += 1;
        }
        end
    };
    let mut tokens: Vec<(Token, Range<usize>)> = Vec::new();
    let mut at = start + 2 + usize::from(bytes.get(start + 2) == Some(&b'-'));
    let (mut braces, mut component_next) = (0_usize, false);
    loop {
        let byte = *bytes.get(at)?;
        if byte == close[0] && bytes.get(at + 1) == Some(&close[1]) && (braces == 0 || kind == Kind::Statement) {
            return Some(Piece { kind, range: start..at + 2, tokens });
        }
        let (token, end) = match byte {
            b' ' | b'\t' | b'\n' | b'\r' => {
                at += 1;
                continue;
            }
            b'"' | b'\'' | b'`' => {
                let mut end = at + 1;
                while *bytes.get(end)? != byte {
                    end += 1 + usize::from(bytes[end] == b'\\');
                }
                (Token::Text, end + 1)
            }
            b'0'..=b'9' => (Token::Number, run(at, true)),
            _ if is_word(byte) && component_next => (Token::Component, run(at, true)),
            _ if is_word(byte) => (Token::Word, run(at, false)),
            _ => (Token::Symbol, at + 1),
        };
        match byte {
            b'{' => braces += 1,
            b'}' => braces = braces.saturating_sub(1),
            _ => {}
        }
        // `<` compares after an operand, and opens a component call anywhere else.
        component_next = (component_next && byte == b'/')
            || (byte == b'<'
                && tokens.last().is_none_or(|(token, range)| match token {
                    Token::Symbol => !matches!(bytes[range.start], b')' | b']' | b'}'),
                    Token::Word => KEYWORDS.contains(&&text[range.clone()]),
                    _ => false,
                }));
        tokens.push((token, at..end));
        at = end;
    }
}
