//! A syntax tree with source ranges and resolved names. naga keeps its own private.
//!
//! Nodes are indices into flat lists. Expressions and statements are in post-order, so a node follows its parts, and
//! those of one declaration are contiguous.

mod expressions;
mod parser;
mod statements;

use std::ops::Range;

use crate::wgsl::locate_slice;

pub(crate) type ExpressionId = usize;
pub(crate) type StatementId = usize;
pub(crate) type DeclarationId = usize;

#[derive(Default)]
pub(crate) struct Syntax<'a> {
    /// The comment-free text.
    pub code: &'a str,
    /// Each directive's keyword and arguments.
    pub directives: Vec<Attribute<'a>>,
    pub declarations: Vec<Declaration<'a>>,
    /// The declarations at module scope.
    pub globals: Vec<DeclarationId>,
    pub statements: Vec<Statement>,
    pub statement_attributes: Vec<Attribute<'a>>,
    pub expressions: Vec<Expression<'a>>,
}

pub(crate) struct Attribute<'a> {
    pub range: Range<usize>,
    pub name: &'a str,
    pub arguments: Vec<ExpressionId>,
}

#[derive(Default)]
pub(crate) struct Declaration<'a> {
    /// With the attributes, and without the final semicolon.
    pub range: Range<usize>,
    /// Empty for a parameter or a member.
    pub keyword: &'a str,
    /// Empty for a `const_assert`.
    pub name: &'a str,
    pub is_global: bool,
    /// A function's include those of its result.
    pub attributes: Vec<Attribute<'a>>,
    pub address_space: Option<&'a str>,
    /// A function's is that of its result.
    pub ty: Option<ExpressionId>,
    pub initializer: Option<ExpressionId>,
    /// Parameters or members.
    pub children: Vec<DeclarationId>,
    /// The brackets around `children`, and what is between them.
    pub child_list: Range<usize>,
    pub body: Option<StatementId>,
    pub expressions: Range<ExpressionId>,
    pub statements: Range<StatementId>,
}

pub(crate) struct Statement {
    /// Without attributes and the final semicolon.
    pub range: Range<usize>,
    pub kind: StatementKind,
}

pub(crate) enum StatementKind {
    Declaration(DeclarationId),
    /// An assignment, an increment or a decrement of this target.
    Assignment(ExpressionId),
    /// A loop's block ends with its `continuing` statement.
    Block(Vec<StatementId>),
    If {
        branches: Vec<StatementId>,
        has_else: bool,
    },
    Switch(Vec<StatementId>),
    /// `loop`, `while` or `for`.
    Loop {
        initializer: Option<StatementId>,
        condition: Option<ExpressionId>,
        update: Option<StatementId>,
        body: StatementId,
    },
    Continuing(StatementId),
    Break,
    BreakIf,
    Continue,
    Return,
    /// A call or `discard`.
    Other,
}

pub(crate) struct Expression<'a> {
    pub range: Range<usize>,
    pub kind: ExpressionKind<'a>,
    /// Whether the language allows only a const-expression or an override-expression here.
    pub requires_constant: bool,
}

pub(crate) enum ExpressionKind<'a> {
    Number,
    /// A value, a type or a function. A predeclared one has no `declaration`.
    Name {
        name: &'a str,
        template: Vec<ExpressionId>,
        declaration: Option<DeclarationId>,
    },
    Call(ExpressionId, Vec<ExpressionId>),
    Unary(&'a str, ExpressionId),
    Binary(&'a str, ExpressionId, ExpressionId),
    Index(ExpressionId, ExpressionId),
    Member(ExpressionId, &'a str),
    Parenthesized(ExpressionId),
}

/// A call of a predeclared function or type.
pub(crate) struct BuiltinCall<'s, 'a> {
    pub callee: ExpressionId,
    pub name: &'a str,
    pub arguments: &'s [ExpressionId],
}

impl<'a> Syntax<'a> {
    pub fn get_range(&self, expression: ExpressionId) -> Range<usize> {
        self.expressions[expression].range.clone()
    }

    pub fn get_text(&self, expression: ExpressionId) -> &'a str {
        &self.code[self.get_range(expression)]
    }

    /// Returns the range of a name or an operator of the tree.
    pub fn locate_token(&self, token: &str) -> Range<usize> {
        locate_slice(self.code, token)
    }

    /// Returns the expressions that end within `range`, in post-order.
    pub fn find_expressions(&self, range: &Range<usize>) -> Range<ExpressionId> {
        let count_until = |offset| self.expressions.partition_point(|expression| expression.range.end <= offset);
        count_until(range.start)..count_until(range.end)
    }

    /// Returns the declaration that an expression names.
    pub fn get_declaration(&self, expression: ExpressionId) -> Option<DeclarationId> {
        match self.expressions[expression].kind {
            ExpressionKind::Name { declaration, .. } => declaration,
            _ => None,
        }
    }

    pub fn strip_parentheses(&self, mut expression: ExpressionId) -> ExpressionId {
        while let ExpressionKind::Parenthesized(inner) = self.expressions[expression].kind {
            expression = inner;
        }
        expression
    }

    pub fn get_builtin_call(&self, expression: ExpressionId) -> Option<BuiltinCall<'_, 'a>> {
        let ExpressionKind::Call(callee, ref arguments) = self.expressions[expression].kind else { return None };
        let ExpressionKind::Name { name, declaration: None, .. } = self.expressions[callee].kind else { return None };
        Some(BuiltinCall { callee, name, arguments })
    }

    pub fn list_builtin_calls(&self) -> impl Iterator<Item = (Range<usize>, BuiltinCall<'_, 'a>)> {
        (0..self.expressions.len()).filter_map(|id| Some((self.get_range(id), self.get_builtin_call(id)?)))
    }

    /// Lists the module-scope declarations with this keyword.
    pub fn list_globals(&self, keyword: &str) -> impl Iterator<Item = (DeclarationId, &Declaration<'a>)> {
        let globals = self.globals.iter().map(|&id| (id, &self.declarations[id]));
        globals.filter(move |(_, declaration)| declaration.keyword == keyword)
    }

    /// Returns the range of a function's body.
    pub fn get_body_range(&self, function: &Declaration) -> Range<usize> {
        self.statements[function.body.expect("a function has a body")].range.clone()
    }
}

impl<'a> Declaration<'a> {
    pub fn find_attribute(&self, name: &str) -> Option<&Attribute<'a>> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }
}
