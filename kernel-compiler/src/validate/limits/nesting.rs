//! Limits the constructs that naga parses in a loop, and then lowers by recursion.

use crate::{
    error::Fault,
    wgsl::{
        locate_slice,
        tokens::{Kind, tokenize},
    },
};

/// The height of an expression's syntax tree. Each operator of a chain such as `a + b + c` adds one.
const MAX_EXPRESSION_DEPTH: usize = 4096;

/// Each `else if` is nested in the branch before it.
const MAX_ELSE_IF_DEPTH: usize = 1024;

/// Precedence classes, from the loosest. Merging several of WGSL's into one can only raise the estimate.
const LOGICAL: usize = 0;
const COMPARISON: usize = 1;
const ADDITIVE: usize = 2;
const MULTIPLICATIVE: usize = 3;
const UNARY_OR_POSTFIX: usize = 4;

/// Operators of one precedence class in a row.
#[derive(Clone, Copy, Default)]
struct Chain {
    operator_count: usize,
    max_operand_depth: usize,
}

/// The state within one pair of brackets.
#[derive(Default)]
struct Group {
    /// The chain that is open in each precedence class.
    chains: [Chain; 5],
    /// Of the expressions that a separator has ended.
    max_depth: usize,
}

impl Group {
    /// Ends the chains of `class` and tighter ones, and returns their depth.
    fn end_chains(&mut self, class: usize) -> usize {
        self.chains[class..].iter_mut().rfold(0, |operand_depth, chain| {
            let Chain { operator_count, max_operand_depth } = std::mem::take(chain);
            operator_count + max_operand_depth.max(operand_depth)
        })
    }

    fn add_operator(&mut self, class: usize, operand_depth: usize) {
        let operand_depth = operand_depth.max(self.end_chains(class + 1));
        let chain = &mut self.chains[class];
        chain.operator_count += 1;
        chain.max_operand_depth = chain.max_operand_depth.max(operand_depth);
    }

    /// Returns the depth of the deepest expression so far.
    fn end_expression(&mut self) -> usize {
        self.max_depth = self.max_depth.max(self.end_chains(0));
        self.max_depth
    }

    fn get_depth(&self) -> usize {
        self.chains.iter().rfold(0, |depth, chain| chain.operator_count + chain.max_operand_depth.max(depth))
    }
}

pub(super) fn check_expressions(code: &str) -> Result<(), Fault> {
    // A level takes at least one byte.
    for statement in code.split(';').filter(|statement| statement.len() > MAX_EXPRESSION_DEPTH) {
        let (mut group, mut outer_groups, mut follows_operand) = (Group::default(), Vec::new(), false);
        for token in tokenize(statement) {
            match (token.kind, token.text) {
                (Kind::Word | Kind::Number, _) => {}
                (Kind::Open, _) => outer_groups.push(std::mem::take(&mut group)),
                (Kind::Close, _) => {
                    let inner_depth = group.end_expression();
                    group = outer_groups.pop().unwrap_or_default();
                    group.add_operator(UNARY_OR_POSTFIX, inner_depth);
                }
                (_, "," | "=" | ":" | "{" | "}" | "@") => _ = group.end_expression(),
                (_, symbol) => group.add_operator(classify_operator(symbol, follows_operand), 0),
            }
            follows_operand = matches!(token.kind, Kind::Word | Kind::Number | Kind::Close);
            // The operands at the bottom of the tree are a level too.
            if group.get_depth().max(outer_groups.len()) >= MAX_EXPRESSION_DEPTH {
                return Err(Fault::new(format!("an expression may be at most {MAX_EXPRESSION_DEPTH} levels deep"))
                    .at(locate_slice(code, token.text))
                    .help(
                        "each operator in a chain is a level; split the expression with `let`, or use a loop"
                            .to_owned(),
                    ));
            }
        }
    }
    Ok(())
}

fn classify_operator(symbol: &str, follows_operand: bool) -> usize {
    match symbol {
        _ if !follows_operand => UNARY_OR_POSTFIX,
        "||" | "&&" | "|" | "^" | "&" => LOGICAL,
        "==" | "!=" | "<" | "<=" | ">" | ">=" | "<<" | ">>" => COMPARISON,
        "+" | "-" => ADDITIVE,
        "*" | "/" | "%" => MULTIPLICATIVE,
        _ => UNARY_OR_POSTFIX,
    }
}

pub(super) fn check_else_if_chains(code: &str) -> Result<(), Fault> {
    if code.len() <= MAX_ELSE_IF_DEPTH * "else if a{}".len() || code.matches("else").count() <= MAX_ELSE_IF_DEPTH {
        return Ok(());
    }
    // For each open brace, the depth at which its statements start.
    let (mut depth, mut block_depths) = (0, Vec::new());
    for [token, next] in tokenize(code).array_windows() {
        match (token.text, next.text) {
            ("else", "if") => depth += 1,
            ("{", _) => block_depths.push(depth),
            ("}", "else") => depth = block_depths.pop().unwrap_or(0),
            ("}", _) => {
                block_depths.pop();
                depth = block_depths.last().copied().unwrap_or(0);
            }
            _ => {}
        }
        if depth > MAX_ELSE_IF_DEPTH {
            return Err(Fault::new(format!("at most {MAX_ELSE_IF_DEPTH} `else if`s may be open at once"))
                .at(locate_slice(code, token.text))
                .help("use a `switch`".to_owned()));
        }
    }
    Ok(())
}
