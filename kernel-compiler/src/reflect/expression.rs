//! The expressions in directives, parsed from Rust's syntax.

use std::ops::Range;

use kernel_plan::{Expr, Op};
use syn::{BinOp, Lit, Member, Stmt, UnOp, ext::IdentExt};

use super::directive::Line;

/// An expression whose names are not yet resolved, with its directive.
pub(super) struct Formula {
    pub expr: Expr,
    line: String,
    start: usize,
}

impl Formula {
    pub fn new(syntax: &syn::Expr, line: &Line) -> syn::Result<Self> {
        Ok(Self { expr: convert(syntax)?, line: line.text.to_owned(), start: line.start })
    }

    pub fn place(&self, name: &str) -> Range<usize> {
        Line { text: &self.line, start: self.start }.find(name)
    }
}

fn convert(syntax: &syn::Expr) -> syn::Result<Expr> {
    let refuse = |message: &str| Err(syn::Error::new_spanned(syntax, message));
    let block = |block: &syn::Block| match block.stmts.as_slice() {
        [Stmt::Expr(value, None)] => convert(value),
        _ => refuse("a block holds one expression"),
    };
    Ok(match syntax {
        syn::Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => Expr::Number(number.base10_parse()?),
        syn::Expr::Lit(syn::ExprLit { lit: Lit::Bool(truth), .. }) => Expr::Number(truth.value.into()),
        syn::Expr::Path(path) => Expr::Name(path.path.require_ident()?.unraw().to_string()),
        syn::Expr::Field(field) => match (convert(&field.base)?, &field.member) {
            (Expr::Name(base), Member::Named(member)) => Expr::Name(format!("{base}.{}", member.unraw())),
            _ => return refuse("only a name has fields"),
        },
        syn::Expr::Paren(inner) => convert(&inner.expr)?,
        syn::Expr::Unary(syn::ExprUnary { op: UnOp::Not(_), expr, .. }) => {
            Expr::Apply(Op::Eq, vec![convert(expr)?, 0.into()])
        }
        syn::Expr::Binary(binary) => match operator(binary.op) {
            Some(op) => Expr::Apply(op, vec![convert(&binary.left)?, convert(&binary.right)?]),
            None => return refuse("the operators are + - * / % == != < <= > >= && || and !"),
        },
        syn::Expr::If(choice) => match &choice.else_branch {
            Some((_, otherwise)) => {
                Expr::Apply(Op::If, vec![convert(&choice.cond)?, block(&choice.then_branch)?, convert(otherwise)?])
            }
            None => return refuse("an `if` needs an `else`"),
        },
        syn::Expr::Block(inner) => block(&inner.block)?,
        syn::Expr::Call(call) => {
            let operands = call.args.iter().map(convert).collect::<syn::Result<Vec<_>>>()?;
            match (convert(&call.func)?.to_string().as_str(), operands.as_slice()) {
                ("min", [_, _]) => Expr::Apply(Op::Min, operands),
                ("max", [_, _]) => Expr::Apply(Op::Max, operands),
                ("div_ceil", [_, _]) => Expr::Apply(Op::DivCeil, operands),
                ("next_power_of_two", [_]) => Expr::Apply(Op::NextPowerOfTwo, operands),
                ("clamp", [value, low, high]) => {
                    Expr::Apply(Op::Min, vec![Expr::Apply(Op::Max, vec![value.clone(), low.clone()]), high.clone()])
                }
                _ => {
                    return refuse(
                        "the functions are min(a, b), max(a, b), clamp(a, low, high), div_ceil(a, b) and next_power_of_two(a)",
                    );
                }
            }
        }
        _ => return refuse("expected unsigned integer arithmetic over uniform fields"),
    })
}

fn operator(syntax: BinOp) -> Option<Op> {
    Some(match syntax {
        BinOp::Add(_) => Op::Add,
        BinOp::Sub(_) => Op::Sub,
        BinOp::Mul(_) => Op::Mul,
        BinOp::Div(_) => Op::Div,
        BinOp::Rem(_) => Op::Rem,
        BinOp::Eq(_) => Op::Eq,
        BinOp::Ne(_) => Op::Ne,
        BinOp::Lt(_) => Op::Lt,
        BinOp::Le(_) => Op::Le,
        BinOp::Gt(_) => Op::Gt,
        BinOp::Ge(_) => Op::Ge,
        BinOp::And(_) => Op::And,
        BinOp::Or(_) => Op::Or,
        _ => return None,
    })
}
