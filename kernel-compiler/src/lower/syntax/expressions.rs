//! The grammar of expressions and types.

use super::{
    Expression, ExpressionId, ExpressionKind,
    parser::{Parser, Result},
};
use crate::wgsl::tokens::Kind;

/// naga's precedence, from the loosest. WGSL agrees with it wherever it allows two operators without parentheses.
fn get_precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 0,
        "&&" => 1,
        "|" => 2,
        "^" => 3,
        "&" => 4,
        "==" | "!=" => 5,
        "<" | "<=" | ">" | ">=" => 6,
        "<<" | ">>" => 7,
        "+" | "-" => 8,
        "*" | "/" | "%" => 9,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub fn parse_expression(&mut self) -> Result<ExpressionId> {
        self.parse_binary(0)
    }

    fn parse_binary(&mut self, min_precedence: u8) -> Result<ExpressionId> {
        let start = self.get_offset();
        let mut left = self.parse_unary()?;
        while self.peek().kind == Kind::Symbol
            && let Some(precedence) = get_precedence(self.peek().text).filter(|next| *next >= min_precedence)
        {
            let (operator, right) = (self.advance(), self.parse_binary(precedence + 1)?);
            left = self.add_expression(start, ExpressionKind::Binary(operator, left, right));
        }
        Ok(left)
    }

    pub fn parse_unary(&mut self) -> Result<ExpressionId> {
        let start = self.get_offset();
        if let "-" | "!" | "~" | "*" | "&" = self.peek().text {
            let (operator, operand) = (self.advance(), self.parse_unary()?);
            return Ok(self.add_expression(start, ExpressionKind::Unary(operator, operand)));
        }
        let mut base = self.parse_primary()?;
        loop {
            let kind = if self.accept(".") {
                ExpressionKind::Member(base, self.expect_word()?)
            } else if self.accept("[") {
                let index = self.parse_expression()?;
                self.expect("]")?;
                ExpressionKind::Index(base, index)
            } else {
                return Ok(base);
            };
            base = self.add_expression(start, kind);
        }
    }

    fn parse_primary(&mut self) -> Result<ExpressionId> {
        let start = self.get_offset();
        let kind = match self.peek().kind {
            Kind::Number => {
                self.advance();
                ExpressionKind::Number
            }
            Kind::Word => {
                let name = self.parse_name()?;
                if !self.accept("(") {
                    return Ok(name);
                }
                ExpressionKind::Call(name, self.parse_list(")", Self::parse_expression)?)
            }
            _ if self.accept("(") => {
                let inner = self.parse_expression()?;
                self.expect(")")?;
                ExpressionKind::Parenthesized(inner)
            }
            _ => return Err(self.report_expected("an expression")),
        };
        Ok(self.add_expression(start, kind))
    }

    /// Parses an identifier and its template list.
    pub fn parse_name(&mut self) -> Result<ExpressionId> {
        let (start, name) = (self.get_offset(), self.expect_word()?);
        let mut template = Vec::new();
        if self.peek().kind == Kind::Open && self.accept("<") {
            template = self.parse_in_context(true, |parser| parser.parse_list(">", Self::parse_expression))?;
        }
        Ok(self.add_expression(start, ExpressionKind::Name { name, template, declaration: self.find_local(name) }))
    }

    fn add_expression(&mut self, start: usize, kind: ExpressionKind<'a>) -> ExpressionId {
        let expression = Expression { range: self.close_range(start), kind, requires_constant: self.requires_constant };
        self.syntax.expressions.push(expression);
        self.syntax.expressions.len() - 1
    }
}
