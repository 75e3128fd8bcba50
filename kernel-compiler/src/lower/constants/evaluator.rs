//! Evaluates a const-expression by having naga parse it with the declarations that it needs.

use std::collections::HashSet;

use naga::{Module, Scalar, common::wgsl::TypeContext};

use super::Value;
use crate::{
    error::Fault,
    lower::{
        Edits, PREFIX, Syntax,
        syntax::{DeclarationId, ExpressionId, ExpressionKind},
    },
    validate::parse,
};

/// The text that one shader may have naga parse. A chain of constants takes a quadratic amount.
const MAX_PARSED_BYTES: usize = 8 << 20;

pub(crate) struct Evaluator<'s, 'a> {
    pub syntax: &'s Syntax<'a>,
    /// The calls that have been folded, and names for local constants that are distinct at module scope.
    pub(super) edits: Edits,
    /// For each expression, the number of those before it that name something other than a constant or a type.
    variable_counts: Vec<usize>,
    parsed_bytes: usize,
}

impl<'s, 'a> Evaluator<'s, 'a> {
    pub fn new(syntax: &'s Syntax<'a>) -> Self {
        let mut evaluator = Self { syntax, edits: Edits::default(), variable_counts: vec![0], parsed_bytes: 0 };
        let mut variable_count = 0;
        for (expression_id, expression) in syntax.expressions.iter().enumerate() {
            if let ExpressionKind::Name { declaration: Some(id), .. } = expression.kind {
                let declaration = &syntax.declarations[id];
                variable_count += usize::from(!evaluator.declares_constant(id));
                if declaration.keyword == "const" && !declaration.is_global {
                    for range in [syntax.get_range(expression_id), syntax.locate_token(declaration.name)] {
                        evaluator.edits.replace(range, format!("{PREFIX}constant_{id}"));
                    }
                }
            }
            evaluator.variable_counts.push(variable_count);
        }
        evaluator
    }

    fn declares_constant(&self, id: DeclarationId) -> bool {
        matches!(self.syntax.declarations[id].keyword, "alias" | "const" | "struct")
    }

    /// Whether the expression names only constants, types and predeclared functions.
    pub fn is_constant(&self, expression: ExpressionId) -> bool {
        let parts = self.syntax.find_expressions(&self.syntax.get_range(expression));
        self.variable_counts[parts.start] == self.variable_counts[expression + 1]
    }

    /// Lists `roots` and the constants and types that they need, each after those that it names.
    pub(super) fn sort_dependencies(&self, roots: impl IntoIterator<Item = DeclarationId>) -> Vec<DeclarationId> {
        let (mut sorted, mut visited, mut stack) = (Vec::new(), HashSet::new(), Vec::new());
        let begin = |id: DeclarationId| (id, self.syntax.declarations[id].expressions.clone());
        for root in roots {
            stack.extend(visited.insert(root).then(|| begin(root)));
            while let Some((id, expressions)) = stack.last_mut() {
                let mut named = expressions.filter_map(|expression| self.syntax.get_declaration(expression));
                match named.find(|&named| self.declares_constant(named) && visited.insert(named)) {
                    Some(dependency) => stack.push(begin(dependency)),
                    None => {
                        sorted.push(*id);
                        stack.pop();
                    }
                }
            }
        }
        sorted
    }

    /// Parses `probe` after `roots` and their dependencies. Returns `None` if naga rejects it.
    pub fn parse_probe(&mut self, roots: &[DeclarationId], probe: &str) -> Result<Option<Module>, Fault> {
        let mut text = String::from("enable f16, wgpu_f64, wgpu_int16;");
        for id in self.sort_dependencies(roots.iter().copied()) {
            text += &self.edits.expand(self.syntax.declarations[id].range.clone()).to_text(self.syntax.code);
            text.push(';');
        }
        text.extend(self.edits.get_declarations().chain([probe]));
        self.parsed_bytes += text.len();
        if self.parsed_bytes > MAX_PARSED_BYTES {
            let message = format!("evaluating constants exceeds the limit of {} MiB of text", MAX_PARSED_BYTES >> 20);
            return Err(Fault::new(message).help("write some of them as literals".to_owned()));
        }
        Ok(parse(&text).ok())
    }

    /// Returns a module whose last constant is `expression`, or `None` if that is abstract or naga rejects it.
    fn parse_concrete(
        &mut self,
        roots: &[DeclarationId],
        annotation: &str,
        expression: &str,
    ) -> Result<Option<Module>, Fault> {
        let name = format!("{PREFIX}value");
        let module = self.parse_probe(roots, &format!("const {name}{annotation} = {expression};"))?;
        Ok(module.filter(|module| module.constants.iter().next_back().is_some_and(|(_, it)| it.name == Some(name))))
    }

    /// Returns a module whose last constant is an abstract scalar, vector or matrix, as the 64-bit type that holds it
    /// exactly. naga drops abstract constants from its IR.
    pub fn parse_abstract(&mut self, roots: &[DeclarationId], expression: &str) -> Result<Option<Module>, Fault> {
        // The product has the expression's shape, and is in the range of the 32-bit type that a variable gets.
        // Only in a `const` does naga index an abstract array without making it concrete.
        let probe = format!("const {PREFIX}zero = ({expression}) * 0; var<private> {PREFIX}shape = {PREFIX}zero;");
        let module = self.parse_probe(roots, &probe)?;
        let ty = module.and_then(|it| Some(it.to_ctx().type_to_string(it.global_variables.iter().next()?.1.ty)));
        ty.map_or(Ok(None), |ty| self.parse_concrete(roots, &format!(": {}", ty.replace("32", "64")), expression))
    }

    /// Returns the declarations that an expression names, and its text for a probe.
    pub(in crate::lower) fn extract(&self, expression: ExpressionId) -> (Vec<DeclarationId>, String) {
        let range = self.syntax.get_range(expression);
        let parts = self.syntax.find_expressions(&range).start..=expression;
        let roots = parts.filter_map(|part| self.syntax.get_declaration(part)).collect();
        (roots, self.edits.expand(range).to_text(self.syntax.code))
    }

    /// Evaluates an expression, followed by `suffix`. Returns `None` unless it is a scalar, a vector or a matrix.
    pub(in crate::lower) fn evaluate(
        &mut self,
        expression: ExpressionId,
        suffix: &str,
    ) -> Result<Option<Value>, Fault> {
        let range = self.syntax.get_range(expression);
        let (roots, text) = self.extract(expression);
        let text = text + suffix;
        let locate = |fault: Fault| fault.at(range.clone());
        if let Some(module) = self.parse_concrete(&roots, "", &text).map_err(locate)? {
            return Ok(Value::read_last_constant(&module));
        }
        let value = self.parse_abstract(&roots, &text).map_err(locate)?.as_ref().and_then(Value::read_last_constant);
        Ok(value.map(|value| {
            let scalar = if value.scalar == Scalar::I64 { Scalar::ABSTRACT_INT } else { Scalar::ABSTRACT_FLOAT };
            Value { scalar, ..value }
        }))
    }
}
