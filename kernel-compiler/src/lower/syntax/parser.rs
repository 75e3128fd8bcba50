//! The parser's state, and the grammar of directives and declarations. It accepts more than WGSL does, since naga
//! checks whatever it is used to write.

use std::{collections::HashMap, ops::Range};

use super::{Attribute, Declaration, DeclarationId, ExpressionKind, Syntax};
use crate::{
    error::Fault,
    wgsl::tokens::{Kind, Token, tokenize},
};

pub(super) type Result<T> = std::result::Result<T, Fault>;

pub(super) struct Parser<'a> {
    pub syntax: Syntax<'a>,
    tokens: Vec<Token<'a>>,
    token_index: usize,
    /// For each name, the local declarations in scope, innermost last.
    locals: HashMap<&'a str, Vec<DeclarationId>>,
    /// The names that each open scope declares.
    pub scopes: Vec<Vec<&'a str>>,
    pub requires_constant: bool,
}

impl<'a> Syntax<'a> {
    /// Parses comment-free text that is within the limits on nesting. A syntax error is returned with the nodes that
    /// precede it.
    pub fn parse_prefix(code: &'a str) -> (Self, Result<()>) {
        let mut parser = Parser {
            syntax: Self { code, ..Self::default() },
            tokens: tokenize(code),
            token_index: 0,
            locals: HashMap::new(),
            scopes: Vec::new(),
            requires_constant: true,
        };
        let result = parser.parse_module();
        let mut syntax = parser.syntax;
        let globals: HashMap<_, _> = syntax.globals.iter().map(|&id| (syntax.declarations[id].name, id)).collect();
        for expression in &mut syntax.expressions {
            if let ExpressionKind::Name { name, declaration: declaration @ None, .. } = &mut expression.kind {
                *declaration = globals.get(name).copied();
            }
        }
        (syntax, result)
    }

    pub fn parse(code: &'a str) -> Result<Self> {
        let (syntax, result) = Self::parse_prefix(code);
        result.map(|()| syntax)
    }
}

impl<'a> Parser<'a> {
    /// Returns the next token, which is empty at the end of the text.
    pub fn peek(&self) -> Token<'a> {
        let end = Token { kind: Kind::Symbol, text: &self.syntax.code[self.syntax.code.len()..] };
        self.tokens.get(self.token_index).copied().unwrap_or(end)
    }

    pub fn advance(&mut self) -> &'a str {
        let text = self.peek().text;
        self.token_index += usize::from(!text.is_empty());
        text
    }

    pub fn accept(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        self.token_index += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { Err(self.report_expected(&format!("`{text}`"))) }
    }

    pub fn expect_word(&mut self) -> Result<&'a str> {
        if self.peek().kind == Kind::Word { Ok(self.advance()) } else { Err(self.report_expected("a name")) }
    }

    pub fn report_expected(&self, expected: &str) -> Fault {
        let actual = self.peek().text;
        Fault::new(format!("expected {expected}, found {actual:?}")).at(self.syntax.locate_token(actual))
    }

    /// Returns the offset of the next token.
    pub fn get_offset(&self) -> usize {
        self.syntax.locate_token(self.peek().text).start
    }

    /// Returns the range from `start` to the end of the last token.
    pub fn close_range(&self, start: usize) -> Range<usize> {
        start..self.syntax.locate_token(self.tokens[self.token_index - 1].text).end
    }

    /// Parses items that commas separate, and the token `end`.
    pub fn parse_list<T>(&mut self, end: &str, parse_item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            items.push(parse_item(self)?);
            if !self.accept(",") {
                return self.expect(end).map(|()| items);
            }
        }
        Ok(items)
    }

    /// Runs `parse` with this value of `requires_constant`.
    pub fn parse_in_context<T>(&mut self, requires_constant: bool, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.requires_constant, requires_constant);
        let result = parse(self);
        self.requires_constant = outer;
        result
    }

    pub fn parse_in_scope<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(Vec::new());
        let result = parse(self);
        for name in self.scopes.pop().unwrap_or_default() {
            self.locals.entry(name).or_default().pop();
        }
        result
    }

    pub fn declare_local(&mut self, id: DeclarationId) {
        let name = self.syntax.declarations[id].name;
        self.locals.entry(name).or_default().push(id);
        self.scopes.last_mut().expect("a function has a scope").push(name);
    }

    pub fn find_local(&self, name: &str) -> Option<DeclarationId> {
        self.locals.get(name)?.last().copied()
    }

    fn parse_module(&mut self) -> Result<()> {
        while !self.peek().text.is_empty() {
            let start = self.get_offset();
            if let name @ ("enable" | "requires" | "diagnostic") = self.peek().text {
                self.advance();
                let is_call = self.accept("(");
                let arguments = self.parse_list(if is_call { ")" } else { ";" }, Self::parse_expression)?;
                if is_call {
                    self.expect(";")?;
                }
                self.syntax.directives.push(Attribute { range: self.close_range(start), name, arguments });
            } else if !self.accept(";") {
                let id = self.parse_declaration(true)?;
                self.syntax.globals.push(id);
                if !matches!(self.syntax.declarations[id].keyword, "fn" | "struct") {
                    self.expect(";")?;
                }
            }
        }
        Ok(())
    }

    pub fn parse_attributes(&mut self) -> Result<Vec<Attribute<'a>>> {
        let mut attributes = Vec::new();
        while self.peek().text == "@" {
            let start = self.get_offset();
            self.advance();
            let name = self.expect_word()?;
            let arguments = if self.accept("(") { self.parse_list(")", Self::parse_expression)? } else { Vec::new() };
            attributes.push(Attribute { range: self.close_range(start), name, arguments });
        }
        Ok(attributes)
    }

    /// Parses a declaration that starts with a keyword, or else a parameter or a member.
    pub fn parse_declaration(&mut self, has_keyword: bool) -> Result<DeclarationId> {
        let (start, first_expression, first_statement) =
            (self.get_offset(), self.syntax.expressions.len(), self.syntax.statements.len());
        let attributes = self.parse_attributes()?;
        let keyword = match self.peek().text {
            _ if !has_keyword => "",
            "alias" | "const" | "const_assert" | "fn" | "let" | "override" | "struct" | "var" => self.advance(),
            _ => return Err(self.report_expected("a declaration")),
        };
        let is_global = has_keyword && self.scopes.is_empty();
        let mut declaration = Declaration { keyword, attributes, is_global, ..Declaration::default() };
        if self.accept("<") {
            declaration.address_space = self.parse_list(">", Self::expect_word)?.first().copied();
        }
        if keyword != "const_assert" {
            declaration.name = self.expect_word()?;
        }
        if let "fn" | "struct" = keyword {
            let ([open, close], list_start) =
                (if keyword == "fn" { ["(", ")"] } else { ["{", "}"] }, self.get_offset());
            self.expect(open)?;
            declaration.children = self.parse_list(close, |parser| parser.parse_declaration(false))?;
            declaration.child_list = self.close_range(list_start);
        } else {
            if self.accept(":") {
                declaration.ty = Some(self.parse_name()?);
            }
            if keyword == "const_assert" || self.accept("=") {
                let requires_constant = is_global || keyword.starts_with("const");
                declaration.initializer = Some(self.parse_in_context(requires_constant, Self::parse_expression)?);
            }
        }
        if keyword == "fn" {
            self.parse_result_and_body(&mut declaration)?;
        }
        self.syntax.declarations.push(Declaration {
            range: self.close_range(start),
            expressions: first_expression..self.syntax.expressions.len(),
            statements: first_statement..self.syntax.statements.len(),
            ..declaration
        });
        Ok(self.syntax.declarations.len() - 1)
    }

    fn parse_result_and_body(&mut self, function: &mut Declaration<'a>) -> Result<()> {
        if self.accept("-") {
            self.expect(">")?;
            function.attributes.extend(self.parse_attributes()?);
            function.ty = Some(self.parse_name()?);
        }
        function.body = Some(self.parse_in_scope(|parser| {
            function.children.iter().for_each(|&parameter| parser.declare_local(parameter));
            parser.parse_in_context(false, Self::parse_block)
        })?);
        Ok(())
    }
}
