//! The little that is read from WGSL text directly, because naga does not keep it.

pub(crate) mod tokens;

use std::ops::Range;

/// Where each comment is. A line comment ends before its line end.
pub(crate) fn comments(wgsl: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let start = end + wgsl[end..].find('/')?;
            let rest = &wgsl[start..];
            let length = match rest.as_bytes().get(1) {
                Some(b'/') => rest.find('\n').unwrap_or(rest.len()),
                Some(b'*') => block_comment_length(rest.as_bytes()),
                _ => 1,
            };
            end = start + length;
            if length > 1 {
                return Some(start..end);
            }
        }
    })
}

/// The text with each byte of a comment made a space, but for line ends, so that offsets still hold.
pub(crate) fn without_comments(wgsl: &str) -> String {
    let mut code = String::with_capacity(wgsl.len());
    for comment in comments(wgsl) {
        code += &wgsl[code.len()..comment.start];
        code += &blank(&wgsl[comment]);
    }
    code += &wgsl[code.len()..];
    code
}

/// Block comments nest.
fn block_comment_length(text: &[u8]) -> usize {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 && at < text.len() {
        match &text[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    at
}

fn blank(text: &str) -> String {
    if !text.contains('\n') {
        return " ".repeat(text.len());
    }
    text.split('\n').map(blank).collect::<Vec<_>>().join("\n")
}

/// The leading `enable` directives of comment-free text, each with its extensions.
pub(crate) fn enables(code: &str) -> Vec<(Range<usize>, Vec<&str>)> {
    let mut found = Vec::new();
    // A search is much faster than skipping the whitespace of a long leading comment.
    if !code.contains("enable") {
        return found;
    }
    let mut end = 0;
    for statement in code.split_inclusive(';') {
        end += statement.len();
        let statement = statement.trim_start();
        let (keyword, list) = word(statement);
        match keyword {
            "enable" => {
                let names = list.trim_end_matches(';').split(',').map(str::trim).filter(|name| !name.is_empty());
                found.push((end - statement.len()..end, names.collect()));
            }
            "requires" | "diagnostic" => {}
            _ => break,
        }
    }
    found
}

/// The text without `enable subgroups;`, which browsers require and naga rejects. Offsets still hold.
pub(crate) fn for_naga(wgsl: &str, code: &str) -> String {
    let mut text = wgsl.to_owned();
    for (range, names) in enables(code).into_iter().filter(|(_, names)| names.contains(&"subgroups")) {
        let others: Vec<_> = names.into_iter().filter(|name| *name != "subgroups").collect();
        let kept = if others.is_empty() { String::new() } else { format!("enable {};", others.join(",")) };
        let padding = blank(&code[range.clone()])[kept.len()..].to_owned();
        text.replace_range(range, &(kept + &padding));
    }
    text
}

/// The reverse of [`for_naga`], for a shader with these features.
pub(crate) fn for_browser(wgsl: &str, features: &[String]) -> String {
    let directive = if features.iter().any(|feature| feature == "subgroups") { "enable subgroups;\n" } else { "" };
    wgsl.lines().fold(directive.to_owned(), |text, line| text + line.trim_end() + "\n")
}

/// Returns the range of the name of a function's declaration in comment-free text.
pub(crate) fn find_function(code: &str, name: &str) -> Option<Range<usize>> {
    let (declarations, _) = list_declarations(code);
    declarations.into_iter().find(|declaration| *declaration == ("fn", name)).map(|(_, name)| locate_slice(code, name))
}

/// Where a struct's declaration names this member.
pub(crate) fn member(code: &str, declaration: Range<usize>, name: &str) -> Option<Range<usize>> {
    let text = &code[declaration.clone()];
    let (at, _) = text.match_indices(name).find(|&(at, _)| {
        !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
            && text[at + name.len()..].trim_start().starts_with(':')
    })?;
    Some(declaration.start + at..declaration.start + at + name.len())
}

/// Lists the keyword and the name of each module-scope declaration in comment-free text, and returns whether its braces
/// are balanced. If they are not, the list may be wrong.
pub(crate) fn list_declarations(code: &str) -> (Vec<(&str, &str)>, bool) {
    let (mut declarations, mut depth, mut index) = (Vec::new(), 0_isize, 0);
    let bytes = code.as_bytes();
    while index < bytes.len() {
        match bytes[index] {
            b'{' => depth += 1,
            b'}' => depth -= 1,
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0xc0.. if depth == 0 => {
                let (keyword, mut rest) = split_identifier(&code[index..]);
                if matches!(keyword, "alias" | "const" | "fn" | "override" | "struct" | "var") {
                    if rest.trim_start().starts_with('<') {
                        let end = rest.find(['>', '{', '}']).unwrap_or(rest.len());
                        rest = rest[end..].strip_prefix('>').unwrap_or(&rest[end..]);
                    }
                    declarations.push((keyword, word(rest).0));
                }
                index = (index + 1).max(bytes.len() - rest.len());
                continue;
            }
            _ => {}
        }
        index += 1;
    }
    (declarations, depth == 0)
}

/// Returns the range that `slice`, which is a part of `text`, has in it.
pub(crate) fn locate_slice(text: &str, slice: &str) -> Range<usize> {
    let start = slice.as_ptr().addr() - text.as_ptr().addr();
    start..start + slice.len()
}

/// The argument of each use of an attribute in comment-free text.
pub(crate) fn attribute_arguments<'a>(code: &'a str, attribute: &str) -> impl Iterator<Item = &'a str> {
    let attributes = code.split('@').skip(1).map(word).filter(move |(name, _)| *name == attribute);
    attributes.filter_map(|(_, rest)| Some(parenthesized(rest)?.0.trim().trim_end_matches(',')))
}

/// The identifier that the text starts with, which may be empty, and the rest.
pub(crate) fn word(code: &str) -> (&str, &str) {
    split_identifier(code.trim_start())
}

/// As [`word`], without skipping whitespace. Unoptimized, the loop over ASCII is much faster than decoding.
fn split_identifier(code: &str) -> (&str, &str) {
    let (bytes, mut length) = (code.as_bytes(), 0);
    while length < bytes.len() && matches!(bytes[length], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_') {
        length += 1;
    }
    if length < bytes.len() && !bytes[length].is_ascii() {
        length = code.find(|c| !unicode_ident::is_xid_continue(c)).unwrap_or(code.len());
    }
    code.split_at(length)
}

/// What is in the parentheses that the text starts with, and the rest.
pub(crate) fn parenthesized(code: &str) -> Option<(&str, &str)> {
    let inside = code.trim_start().strip_prefix('(')?;
    let mut depth = 1;
    let end = inside.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}
