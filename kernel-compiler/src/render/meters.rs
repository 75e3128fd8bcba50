//! Finds where a tag makes Tera copy, scan or repeat a value, so that the budget can be charged there.
//!
//! A meter is a filter that returns its input. A filter binds more tightly than any binary operator, so it gets the
//! operand that ends before it. Literals need none, since the guards charge for the template's text.

use std::{borrow::Cow, ops::Range};

use crate::template::syntax::{Kind, Piece, Token};

/// Charges for a value that is copied.
pub(super) const SIZE: &str = "_size";
/// Charges for a value that is compared or searched.
pub(super) const COMPARED: &str = "_compared";
/// Charges a step over `bytes` of template for each element of a comprehension's sequence.
pub(super) const ITERATIONS: &str = "_iterations";
/// Charges for the start of a `for`, which may end with `break` before its guard has charged for the sequence.
pub(super) const ITERATED: &str = "_iterated";
/// Charges for an index into `base`, or a slice of it.
pub(super) const SUBSCRIPTED: &str = "_subscripted";

const OPERATOR_WORDS: [&str; 8] = ["and", "else", "for", "if", "in", "is", "not", "or"];

/// The state within one pair of brackets, or outside all.
#[derive(Default)]
struct Level {
    /// The meter that the current operand needs: it follows a `~`, a `|`, a spread or an `in`.
    pending: Option<&'static str>,
    /// Each operand is used whole: the brackets hold a subscript, or the arguments of a filter or a test.
    holds_arguments: bool,
    /// A `:` makes a subscript a slice.
    has_colon: bool,
    /// Between a `for` and its `in`.
    in_loop_variables: bool,
    /// The offset of the sequence of a `for` or a comprehension, while it is being read.
    sequence_start: Option<usize>,
    /// A component's attributes are being read, which a `>` ends.
    in_attributes: bool,
    /// The index of the current operand's first token, unless it is a filter's result.
    operand_start: Option<usize>,
    /// The index of the `[` whose brackets are open, if it starts a subscript.
    open_subscript: Option<usize>,
    /// The meters for the current operand's subscripts.
    subscript_meters: Vec<String>,
}

/// Lists each meter of a tag with the offset at which it is applied, in order.
pub(super) fn list_meters(source: &str, piece: &Piece) -> Vec<(usize, Cow<'static, str>)> {
    let keyword = piece.keyword(source);
    if keyword == Some("component") {
        return Vec::new();
    }
    let words = Vec::from_iter(piece.tokens.iter().map(|(_, range)| &source[range.clone()]));
    let get_word = |index: usize| if index < words.len() { words[index] } else { "" };
    let is_literal = |index: usize| matches!(piece.tokens.get(index), Some((Token::Text | Token::Number, _)));
    let (mut meters, mut outer, mut level) = (Vec::new(), Vec::new(), Level::default());
    let mut follows_operand = false;
    for (index, (token, range)) in piece.tokens.iter().enumerate() {
        let (previous, word, next) = (get_word(index.wrapping_sub(1)), words[index], get_word(index + 1));
        let is_keyword = (index == 0 && keyword.is_some())
            || (*token == Token::Word && OPERATOR_WORDS.contains(&word) && (previous != "." || !follows_operand));
        let names_filter_or_test = |index: usize| {
            let before = get_word(index.wrapping_sub(1));
            matches!(before, "|" | "is")
                || (before == "not" && get_word(index.wrapping_sub(2)) == "is")
                || (index == 1 && keyword == Some("filter"))
        };
        let continues_operand = follows_operand && (matches!(word, "(" | "[" | "." | "?") || previous == ".");
        if !continues_operand && !matches!(word, ")" | "]" | "}") {
            level.operand_start = (!names_filter_or_test(index)).then_some(index);
        }
        match word {
            "(" | "[" | "{" => {
                let is_subscript = word == "[" && follows_operand;
                level.open_subscript = is_subscript.then_some(index);
                let holds_arguments =
                    is_subscript || (word == "(" && follows_operand && names_filter_or_test(index - 1));
                outer.push(std::mem::replace(&mut level, Level { holds_arguments, ..Level::default() }));
            }
            ")" | "]" | "}" => {
                let inner = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                if let (Some(start), Some(open)) = (level.operand_start, level.open_subscript.take()) {
                    let base = start..open - usize::from(words[open - 1] == "?");
                    level.subscript_meters.extend(format_subscript_meter(source, piece, base, inner.has_colon));
                }
            }
            "~" | "|" => level.pending = Some(SIZE),
            "." if next == "." => level.pending = Some(SIZE),
            ":" => level.has_colon = true,
            ">" => level.in_attributes = false,
            "for" if is_keyword => level.in_loop_variables = true,
            "if" if is_keyword && !outer.is_empty() => level.sequence_start = None,
            "in" if is_keyword && std::mem::take(&mut level.in_loop_variables) => {
                level.sequence_start = Some(range.end);
            }
            "in" if is_keyword => level.pending = Some(COMPARED),
            _ => level.in_attributes |= *token == Token::Component,
        }
        let ends_operand = !is_keyword && (*token != Token::Symbol || matches!(word, ")" | "]" | "}"));
        follows_operand = ends_operand || (continues_operand && matches!(word, "." | "?"));
        if !ends_operand || level.in_loop_variables || level.in_attributes || matches!(next, "(" | "[" | "." | "?") {
            continue;
        }
        meters.extend(level.subscript_meters.drain(..).map(|meter| (range.end, meter.into())));

        let is_last = next.is_empty() || (next == "-" && index + 2 == words.len());
        // What a tag writes may go to a component's or a `set` block's text, which grows unseen.
        let is_written = piece.kind == Kind::Expression && outer.is_empty();
        let ends_expression = is_last || matches!(next, "," | ":" | ")" | "]" | "}" | "if" | "else" | "and" | "or");
        // A comparison ends with its shorter operand, so one meter bounds it, and a literal needs none.
        let is_compared = match (next, get_word(index + 2)) {
            ("=" | "!" | "<" | ">", "=") => !is_literal(index + 3),
            ("<" | ">", _) => !is_literal(index + 2),
            ("in", _) | ("not", "in") => true,
            ("is", "not") => get_word(index + 4) == "(",
            ("is", _) => get_word(index + 3) == "(",
            _ => false,
        };
        let meter = if matches!(next, "~" | "|" | "for") || (ends_expression && (is_written || level.holds_arguments)) {
            level.pending = None;
            Some(SIZE)
        } else if ends_expression || next == "is" {
            level.pending.take().or(is_compared.then_some(COMPARED))
        } else {
            is_compared.then_some(COMPARED)
        };
        meters.extend(meter.filter(|_| !is_literal(index)).map(|meter| (range.end, meter.into())));
        if let Some(start) = level.sequence_start.filter(|_| ends_expression) {
            let repeated_bytes = piece.range.len() - (range.end - start);
            let meter =
                if outer.is_empty() { ITERATED.into() } else { format!("{ITERATIONS}(bytes={repeated_bytes})").into() };
            meters.push((range.end, meter));
        }
    }
    meters
}

/// Tera allows no filter between a value and its subscript, so the meter follows the subscript and evaluates the tokens
/// of `base` again. A literal needs no meter, and a call of `binding` or of a component must not be repeated.
fn format_subscript_meter(source: &str, piece: &Piece, base: Range<usize>, is_slice: bool) -> Option<String> {
    let tokens = &piece.tokens[base];
    let text = &source[tokens.first()?.1.start..tokens.last()?.1.end];
    let has_effects =
        tokens.iter().any(|(token, range)| *token == Token::Component || source[range.start..].starts_with("binding("));
    let has_variables = tokens.iter().any(|(token, _)| *token == Token::Word);
    (has_variables && !has_effects).then(|| format!("{SUBSCRIPTED}(base={text}, is_slice={is_slice})"))
}
