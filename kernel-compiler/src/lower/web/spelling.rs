//! Rewrites what naga accepts and WGSL spells differently, without changing its meaning.

use naga::Scalar;

use crate::lower::{
    Code, Edits, Syntax,
    constants::get_max,
    source::code,
    syntax::{ExpressionId, ExpressionKind},
};

pub(super) fn rewrite(syntax: &Syntax, edits: &mut Edits) {
    for (id, expression) in syntax.expressions.iter().enumerate() {
        match expression.kind {
            ExpressionKind::Binary(operator, left, right) => {
                for operand in [left, right] {
                    if let ExpressionKind::Binary(inner, ..) = syntax.expressions[operand].kind
                        && !can_contain(operator, inner)
                    {
                        edits.replace(syntax.get_range(operand), code!["(", syntax.get_range(operand), ")"]);
                    }
                }
            }
            ExpressionKind::Number => round_literal(syntax, id, edits),
            _ => {}
        }
    }
    for (range, call) in syntax.list_builtin_calls() {
        if call.name == "subgroupBallot" && call.arguments.is_empty() {
            edits.replace(range, "subgroupBallot(true)");
        }
    }
    // The extents must have one type, which is evident only of literals.
    for size in syntax.list_globals("fn").filter_map(|(_, function)| function.find_attribute("workgroup_size")) {
        let typed = size.arguments.iter().filter(|&&extent| syntax.get_text(extent).parse::<u32>().is_err());
        if typed.clone().count() > 1 {
            let (open, close) = (syntax.locate_token(size.name).end, size.range.end);
            let extents = size.arguments.iter().map(|&extent| code!["u32(", syntax.get_range(extent), ")"]);
            edits.replace(open..close, code!["(", Code::join(extents, ", "), ")"]);
        }
    }
}

/// Whether WGSL's grammar lets an operand of `outer` be an `inner` operation without parentheses.
fn can_contain(outer: &str, inner: &str) -> bool {
    let is_arithmetic = matches!(inner, "+" | "-" | "*" | "/" | "%");
    let is_shift = matches!(inner, "<<" | ">>");
    match outer {
        "&" | "|" | "^" => inner == outer,
        "&&" | "||" => inner == outer || !matches!(inner, "&" | "|" | "^" | "&&" | "||"),
        "<<" | ">>" => false,
        "+" | "-" | "*" | "/" | "%" => is_arithmetic,
        _ => is_arithmetic || is_shift,
    }
}

/// naga rounds a literal such as `3.40282347e38` to the largest finite value, which a browser finds it to exceed.
fn round_literal(syntax: &Syntax, literal: ExpressionId, edits: &mut Edits) {
    let text = syntax.get_text(literal);
    let digits = text.trim_end_matches(['f', 'h']);
    let Ok(number) = digits.parse::<f64>() else { return };
    let suffix = &text[digits.len()..];
    let max = get_max(if suffix == "h" { Scalar::F16 } else { Scalar::F32 });
    if number > max && (number as f32).is_finite() {
        edits.replace(syntax.get_range(literal), format!("{max:?}{suffix}"));
    }
}
