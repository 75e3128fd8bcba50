//! Prints a graph as WGSL. A value that varies along the row is a vector of the shader's `lanes`, and any other a scalar.

use std::collections::BTreeSet;

use super::{
    graph::{Graph, NodeId, Op, Type},
    library::Library,
    signature::{Field, Tensor},
};

/// A longer expression gets a `let`, which also bounds the depth of expressions.
const MAX_INLINE_LENGTH: usize = 60;

/// How tightly an expression binds.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Precedence {
    /// WGSL requires parentheses around most of these wherever they are operands.
    #[default]
    Other,
    Additive,
    Multiplicative,
    Prefix,
    Primary,
}

#[derive(Clone, Default)]
struct Expression {
    text: String,
    precedence: Precedence,
}

impl Expression {
    fn primary(text: String) -> Self {
        Self { text, precedence: Precedence::Primary }
    }

    fn parenthesize_below(self, precedence: Precedence) -> String {
        if self.precedence < precedence { format!("({})", self.text) } else { self.text }
    }
}

pub(super) struct Printer<'a> {
    graph: &'a Graph,
    /// The nodes that the roots depend on, in topological order.
    pub live: Vec<NodeId>,
    /// For each of those, its variable or its whole expression.
    expressions: Vec<Expression>,
    /// For each of those that has a variable which the template does not define, its `let` statement.
    statements: Vec<Option<String>>,
    /// The nodes that must have the same bits wherever they are recomputed.
    reproducible: BTreeSet<NodeId>,
    pub library: Library,
}

impl<'a> Printer<'a> {
    pub fn new(graph: &'a Graph, roots: &[NodeId], tensors: &[Tensor], fields: &[Field]) -> Self {
        let live = graph.list_ancestors(roots, |_| true);
        let mut use_counts = vec![0; graph.len()];
        roots.iter().for_each(|&root| use_counts[root] += 1);
        let (mut has_variable, mut compared) = (vec![false; graph.len()], Vec::new());
        for node in live.iter().map(|&id| &graph[id]) {
            let is_literal = |id: NodeId| matches!(graph[id].op, Op::Literal(_));
            for &operand in &node.operands {
                use_counts[operand] += 1;
                // A row's value is computed once, outside the loops. And WGSL rejects a constant expression that
                // overflows or is undefined, where a branch that is not taken may have one.
                has_variable[operand] |= match graph[operand].op {
                    Op::Literal(_) => node.operands.iter().all(|&id| is_literal(id)),
                    Op::Field(_) => false,
                    _ => {
                        use_counts[operand] > 1
                            || graph.names.contains_key(&operand)
                            || node.varies != graph[operand].varies && node.varies
                    }
                };
            }
            if node.op == Op::Infix("==") && node.operands.iter().any(|&id| graph[id].op == Op::RowMax) {
                compared.extend(&node.operands);
            }
        }
        let mut printer = Self {
            graph,
            expressions: vec![Expression::default(); graph.len()],
            statements: vec![None; graph.len()],
            reproducible: BTreeSet::from_iter(graph.list_ancestors(&compared, |node| node.varies)),
            library: Library::default(),
            live,
        };
        let mut variable_count = 0;
        let mut create_variable = |name: &str| {
            variable_count += 1;
            Expression::primary(format!("{name}_{variable_count}"))
        };
        for id in printer.live.clone() {
            let get_name = |default| graph.names.get(&id).map_or(default, String::as_str);
            printer.expressions[id] = match graph[id].op {
                Op::Tensor(index) => create_variable(&tensors[index].name),
                Op::Field(index) => Expression::primary(format!("params.{}", fields[index].name)),
                Op::RowSum => create_variable(get_name("sum")),
                Op::RowMax => create_variable(get_name("max")),
                _ => match printer.print_node(id) {
                    expression if has_variable[id] || expression.text.len() > MAX_INLINE_LENGTH => {
                        let variable = create_variable(get_name("value"));
                        printer.statements[id] = Some(format!("let {} = {};", variable.text, expression.text));
                        variable
                    }
                    expression => expression,
                },
            };
        }
        printer
    }

    /// Returns a node's variable or expression.
    pub fn get_text(&self, id: NodeId) -> String {
        self.expressions[id].text.clone()
    }

    /// Prints a node as a vector, whether or not it varies along the row.
    pub fn print_vector(&self, id: NodeId) -> String {
        if self.graph[id].varies {
            self.get_text(id)
        } else {
            format!("{}({})", get_vector_type(self.graph[id].ty), self.get_text(id))
        }
    }

    /// Prints the `let` statements of these nodes.
    pub fn print_statements(&self, nodes: impl IntoIterator<Item = NodeId>) -> Vec<String> {
        nodes.into_iter().filter_map(|id| self.statements[id].clone()).collect()
    }

    fn print_node(&mut self, id: NodeId) -> Expression {
        let node = &self.graph[id];
        match node.op {
            Op::Literal(bits) => print_literal(bits, node.ty),
            Op::Prefix(operator) => {
                let operand = self.expressions[node.operands[0]].clone().parenthesize_below(Precedence::Primary);
                Expression { text: format!("{operator}{operand}"), precedence: Precedence::Prefix }
            }
            Op::Infix(operator) => self.print_infix(id, operator),
            Op::Detach => self.expressions[node.operands[0]].clone(),
            Op::Select => self.print_call("select", id, node.varies),
            Op::Convert => {
                self.print_call(if node.varies { get_vector_type(node.ty) } else { node.ty.name() }, id, node.varies)
            }
            Op::Call(name) => match (node.ty == Type::F32).then(|| self.library.import(name)).flatten() {
                // The library's functions take vectors.
                Some(function) if !node.varies => {
                    Expression::primary(format!("get_first_lane({})", self.print_call(&function, id, true).text))
                }
                function => self.print_call(function.as_deref().unwrap_or(name), id, node.varies),
            },
            Op::Tensor(_) | Op::Field(_) | Op::RowSum | Op::RowMax => unreachable!("the template defines it"),
        }
    }

    fn print_call(&self, function: &str, id: NodeId, takes_vectors: bool) -> Expression {
        let print_argument = |&id: &NodeId| match takes_vectors && !self.graph[id].varies {
            true => self.print_vector(id),
            // In an argument list, `a < b, c > d` would be a template list.
            false if self.graph[id].ty != Type::F32 && function == "select" => {
                self.expressions[id].clone().parenthesize_below(Precedence::Additive)
            }
            false => self.get_text(id),
        };
        Expression::primary(format!(
            "{function}({})",
            Vec::from_iter(self.graph[id].operands.iter().map(print_argument)).join(", ")
        ))
    }

    fn print_infix(&mut self, id: NodeId, operator: &str) -> Expression {
        use Precedence as P;
        let (precedence, operand_precedences) = match operator {
            "+" | "-" => (P::Additive, [P::Additive, P::Multiplicative]),
            "*" | "/" | "%" => (P::Multiplicative, [P::Multiplicative, P::Prefix]),
            "<" | "<=" | ">" | ">=" | "==" => (P::Other, [P::Additive; 2]),
            _ => (P::Other, [P::Prefix; 2]),
        };
        let node = &self.graph[id];
        let [left, right] = [0, 1].map(|index| {
            let operand = &self.graph[node.operands[index]];
            let expression = self.expressions[node.operands[index]].clone();
            // A driver may fuse a product into a sum in one loop and not in another. An element would then differ
            // from the row's maximum that it gave.
            let may_fuse =
                precedence == P::Additive && operand.varies && operand.ty == Type::F32 && !operand.operands.is_empty();
            if may_fuse && self.reproducible.contains(&id) {
                format!("{}({})", self.library.import("rounded").expect("the library has it"), expression.text)
            } else if precedence == P::Other && node.varies && !operand.varies {
                // Only arithmetic mixes vectors and scalars.
                self.print_vector(node.operands[index])
            } else {
                expression.parenthesize_below(operand_precedences[index])
            }
        });
        Expression { text: format!("{left} {operator} {right}"), precedence }
    }
}

fn get_vector_type(ty: Type) -> &'static str {
    match ty {
        Type::F32 => "V",
        Type::I32 => "VI32",
        Type::U32 => "VU32",
        Type::Bool => "VBool",
    }
}

fn print_literal(bits: u32, ty: Type) -> Expression {
    let text = match ty {
        // The shortest decimal form of the largest f32 lies above it, which Chrome rejects.
        Type::F32 if f32::from_bits(bits).abs() == f32::MAX => format!("{:?}", f64::from(f32::from_bits(bits))),
        Type::F32 => format!("{:?}", f32::from_bits(bits)),
        Type::I32 => format!("i32({})", bits.cast_signed()),
        Type::U32 => format!("{bits}u"),
        Type::Bool => (bits != 0).to_string(),
    };
    Expression { precedence: if text.starts_with('-') { Precedence::Prefix } else { Precedence::Primary }, text }
}
