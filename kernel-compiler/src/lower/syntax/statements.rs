//! The grammar of statements.

use super::{
    Statement, StatementId, StatementKind,
    parser::{Parser, Result},
};
use crate::wgsl::tokens::Kind;

/// Bounds the recursion. naga allows 127 levels of braces, and a `for` loop takes two scopes.
const MAX_SCOPE_DEPTH: usize = 512;

impl Parser<'_> {
    pub fn parse_block(&mut self) -> Result<StatementId> {
        self.parse_statement_attributes()?;
        if self.scopes.len() > MAX_SCOPE_DEPTH {
            return Err(self.report_expected("less deeply nested blocks"));
        }
        let start = self.get_offset();
        self.expect("{")?;
        let mut statements = Vec::new();
        self.parse_in_scope(|parser| -> Result<()> {
            while !parser.accept("}") {
                if !parser.accept(";") {
                    statements.push(parser.parse_statement()?);
                }
            }
            Ok(())
        })?;
        Ok(self.add_statement(start, StatementKind::Block(statements)))
    }

    fn parse_statement_attributes(&mut self) -> Result<()> {
        let attributes = self.parse_attributes()?;
        self.syntax.statement_attributes.extend(attributes);
        Ok(())
    }

    fn parse_statement(&mut self) -> Result<StatementId> {
        self.parse_statement_attributes()?;
        let start = self.get_offset();
        let kind = match self.peek().text {
            "{" => return self.parse_block(),
            "if" => self.parse_if()?,
            "switch" => self.parse_switch()?,
            "loop" | "while" | "for" => self.parse_in_scope(Self::parse_loop)?,
            _ if self.accept("continuing") => StatementKind::Continuing(self.parse_block()?),
            _ => {
                let statement = self.parse_simple_statement()?;
                return self.expect(";").map(|()| statement);
            }
        };
        Ok(self.add_statement(start, kind))
    }

    /// Parses a statement that contains no block, up to its semicolon.
    fn parse_simple_statement(&mut self) -> Result<StatementId> {
        let start = self.get_offset();
        let kind = match self.peek().text {
            "const" | "const_assert" | "let" | "var" => {
                let declaration = self.parse_declaration(true)?;
                self.declare_local(declaration);
                StatementKind::Declaration(declaration)
            }
            keyword @ ("break" | "continue" | "discard" | "return") => {
                self.advance();
                let is_conditional = self.accept("if");
                if self.peek().text != ";" {
                    self.parse_expression()?;
                }
                match keyword {
                    "break" if is_conditional => StatementKind::BreakIf,
                    "break" => StatementKind::Break,
                    "continue" => StatementKind::Continue,
                    "return" => StatementKind::Return,
                    _ => StatementKind::Other,
                }
            }
            _ => self.parse_assignment_or_call()?,
        };
        Ok(self.add_statement(start, kind))
    }

    fn parse_assignment_or_call(&mut self) -> Result<StatementKind> {
        let target = self.parse_unary()?;
        if self.peek().text == ";" || self.peek().kind != Kind::Symbol {
            return Ok(StatementKind::Other);
        }
        let operator = self.advance();
        if !(matches!(operator, "+" | "-") && self.accept(operator)) {
            if operator != "=" {
                self.expect("=")?;
            }
            self.parse_expression()?;
        }
        Ok(StatementKind::Assignment(target))
    }

    fn parse_if(&mut self) -> Result<StatementKind> {
        let mut branches = Vec::new();
        loop {
            let has_else = !self.accept("if");
            if !has_else {
                self.parse_expression()?;
            }
            branches.push(self.parse_block()?);
            if has_else || !self.accept("else") {
                return Ok(StatementKind::If { branches, has_else });
            }
        }
    }

    fn parse_switch(&mut self) -> Result<StatementKind> {
        self.advance();
        self.parse_expression()?;
        self.parse_statement_attributes()?;
        self.expect("{")?;
        let mut cases = Vec::new();
        while !self.accept("}") {
            self.accept("case");
            while !matches!(self.peek().text, ":" | "{" | "@") {
                self.parse_in_context(true, Self::parse_expression)?;
                self.accept(",");
            }
            self.accept(":");
            cases.push(self.parse_block()?);
        }
        Ok(StatementKind::Switch(cases))
    }

    fn parse_loop(&mut self) -> Result<StatementKind> {
        let (mut initializer, mut condition, mut update) = (None, None, None);
        match self.advance() {
            "while" => condition = Some(self.parse_expression()?),
            "for" => {
                self.expect("(")?;
                initializer = self.parse_optional(";", Self::parse_simple_statement)?;
                condition = self.parse_optional(";", Self::parse_expression)?;
                update = self.parse_optional(")", Self::parse_simple_statement)?;
            }
            _ => {}
        }
        Ok(StatementKind::Loop { initializer, condition, update, body: self.parse_block()? })
    }

    fn parse_optional<T>(&mut self, end: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let item = (self.peek().text != end).then(|| parse(self)).transpose()?;
        self.expect(end).map(|()| item)
    }

    fn add_statement(&mut self, start: usize, kind: StatementKind) -> StatementId {
        self.syntax.statements.push(Statement { range: self.close_range(start), kind });
        self.syntax.statements.len() - 1
    }
}
