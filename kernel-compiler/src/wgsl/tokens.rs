//! Splits comment-free WGSL into tokens, with the specification's template list discovery.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Word,
    Number,
    /// `(`, `[` or the `<` of a template list.
    Open,
    Close,
    /// An operator, a separator or a brace.
    Symbol,
}

#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    /// A slice of the shader, which gives the token's span.
    pub text: &'a str,
}

pub(crate) fn tokenize(code: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::<Token>::new();
    // Each `<` that may start a template list: its index, and the depth of brackets around it.
    let mut candidates = Vec::<(usize, usize)>::new();
    let (mut rest, mut depth) = (code, 0_usize);
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200e}' | '\u{200f}'));
        let Some(first) = rest.chars().next() else { return tokens };
        let (kind, length) = match rest.as_bytes() {
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, measure_number(rest.as_bytes())),
            _ if unicode_ident::is_xid_continue(first) => (Kind::Word, super::word(rest).0.len()),
            [b'(' | b'[', ..] => (Kind::Open, 1),
            [b')' | b']', ..] => (Kind::Close, 1),
            [b'>', ..] if let Some((index, _)) = candidates.pop_if(|(_, around)| *around == depth) => {
                tokens[index].kind = Kind::Open;
                (Kind::Close, 1)
            }
            [b'<' | b'>' | b'=' | b'!', b'=', ..] => (Kind::Symbol, 2),
            [first @ (b'<' | b'>' | b'&' | b'|'), second, ..] if first == second => (Kind::Symbol, 2),
            _ => (Kind::Symbol, first.len_utf8()),
        };
        let text;
        (text, rest) = rest.split_at(length);
        match text {
            "<" if tokens.last().is_some_and(|last| last.kind == Kind::Word) => candidates.push((tokens.len(), depth)),
            "(" | "[" => depth += 1,
            ")" | "]" | "&&" | "||" => {
                while candidates.pop_if(|(_, around)| *around >= depth).is_some() {}
                depth = depth.saturating_sub(usize::from(kind == Kind::Close));
            }
            "=" | ":" | ";" | "{" => (candidates, depth) = (Vec::new(), 0),
            _ => {}
        }
        tokens.push(Token { kind, text });
    }
}

/// Returns the length of the number that `text` starts with.
fn measure_number(text: &[u8]) -> usize {
    let exponent = if matches!(text, [b'0', b'x' | b'X', ..]) { b'p' } else { b'e' };
    let (mut has_point, mut previous) = (false, 0_u8);
    let is_in_number = |&&byte: &&u8| match (std::mem::replace(&mut previous, byte), byte) {
        (_, b'.') => !std::mem::replace(&mut has_point, true),
        (before, b'+' | b'-') => before.to_ascii_lowercase() == exponent,
        _ => byte.is_ascii_alphanumeric(),
    };
    text.iter().take_while(is_in_number).count()
}
