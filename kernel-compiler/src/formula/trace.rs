//! Turns a function of naga's IR into a graph. Calls are inlined, and both sides of a branch are evaluated and selected.

use std::ops::Range;

use naga::{
    Arena, BinaryOperator, Block, Expression, Function, Handle, Literal, Module, Span, Statement, TypeInner,
    UnaryOperator,
};

use super::{
    functions::EXTENSIONS,
    graph::{Graph, NodeId, Op, Type},
};
use crate::{error::Fault, lower::Source, validate::Valid, wgsl};

/// Inlining can take exponential time and space.
const MAX_STEPS: usize = 100_000;
const MAX_NODES: usize = 4096;

const SCALARS_ONLY: &str = "a formula computes with `f32`, `i32`, `u32` and `bool` scalars only";

/// What tracing a formula gives beside its graph.
pub(super) struct Trace {
    pub result: NodeId,
    /// The first call of a row reduction.
    pub first_reduction: Option<Range<usize>>,
    /// The `return` statement that makes the result vary along the row.
    pub varying_return: Option<Range<usize>>,
}

pub(super) struct Tracer<'a> {
    module: &'a Module,
    /// The module's text, without comments.
    code: &'a str,
    /// The length of the formula's file. The declarations of [`EXTENSIONS`] follow it.
    file_length: usize,
    /// Traces the module's spans back to the file.
    source: &'a Source,
    graph: &'a mut Graph,
    step_count: usize,
    first_reduction: Option<Range<usize>>,
}

/// One inlined call.
struct Frame<'a> {
    function: &'a Function,
    arguments: Vec<NodeId>,
    /// The value of each expression that has been evaluated.
    values: Vec<Option<NodeId>>,
    variables: Vec<NodeId>,
    /// The condition under which the current statement runs, given that the function was called.
    path: NodeId,
    /// Whether the call itself is under a branch that varies along the row.
    is_call_divergent: bool,
    /// Each `return` with its path and its value.
    returns: Vec<(Span, NodeId, NodeId)>,
}

impl<'a> Tracer<'a> {
    pub fn new(valid: &'a Valid, file_length: usize, graph: &'a mut Graph) -> Self {
        Self {
            module: &valid.module,
            code: &valid.code,
            source: &valid.source,
            file_length,
            graph,
            step_count: 0,
            first_reduction: None,
        }
    }

    pub fn trace(mut self, function: &'a Function, arguments: Vec<NodeId>) -> Result<Trace, Fault> {
        let frame = self.inline(function, arguments, false)?;
        let result = self.select_result(&frame).expect("the signature has a result");
        let varying_return =
            frame.returns.iter().find(|&&(_, path, value)| self.graph[path].varies || self.graph[value].varies);
        let varying_return =
            varying_return.filter(|_| self.graph[result].varies).and_then(|(span, ..)| span.to_range());
        Ok(Trace { result, first_reduction: self.first_reduction, varying_return })
    }

    fn inline(
        &mut self,
        function: &'a Function,
        arguments: Vec<NodeId>,
        is_call_divergent: bool,
    ) -> Result<Frame<'a>, Fault> {
        self.step_count += function.expressions.len();
        let (values, path) = (vec![None; function.expressions.len()], self.graph.bool(true));
        let mut frame =
            Frame { function, arguments, values, variables: Vec::new(), path, is_call_divergent, returns: Vec::new() };
        for (handle, variable) in function.local_variables.iter() {
            let zero = self.get_zero(variable.ty, function.local_variables.get_span(handle))?;
            let value = variable.init.map_or(Ok(zero), |init| self.evaluate(&mut frame, init))?;
            frame.variables.push(value);
        }
        self.run_block(&mut frame, &function.body)?;
        for (expression, name) in &function.named_expressions {
            if let Some(id) = frame.values[expression.index()] {
                self.graph.names.entry(id).or_insert_with(|| name.clone());
            }
        }
        Ok(frame)
    }

    /// The paths of the `return` statements exclude each other, and the last one takes what remains.
    fn select_result(&mut self, frame: &Frame) -> Option<NodeId> {
        let (&(_, _, last), earlier) = frame.returns.split_last()?;
        Some(earlier.iter().rfold(last, |rest, &(_, path, value)| self.graph.select(rest, value, path)))
    }

    fn run_block(&mut self, frame: &mut Frame<'a>, block: &Block) -> Result<(), Fault> {
        for (statement, &span) in block.span_iter() {
            self.step_count += 1;
            if self.step_count > MAX_STEPS || self.graph.len() > MAX_NODES {
                return Err(Fault::new("the formula is too large").at(span.to_range()).help(format!(
                    "with its calls inlined, it may have {MAX_STEPS} operations, of which {MAX_NODES} are distinct"
                )));
            }
            match *statement {
                Statement::Emit(ref range) => range.clone().try_for_each(|it| self.evaluate(frame, it).map(drop))?,
                Statement::Block(ref block) => self.run_block(frame, block)?,
                Statement::If { condition, ref accept, ref reject } => {
                    let condition = self.evaluate(frame, condition)?;
                    self.run_branches(frame, condition, [accept, reject])?;
                }
                Statement::Store { pointer, value } => {
                    let (index, value) = (find_variable(frame, pointer, span)?, self.evaluate(frame, value)?);
                    frame.variables[index] = value;
                }
                Statement::Return { value } => {
                    if let Some(value) = value {
                        let value = self.evaluate(frame, value)?;
                        if self.graph.get_bool(frame.path) != Some(false) {
                            frame.returns.push((span, frame.path, value));
                        }
                    }
                    frame.path = self.graph.bool(false);
                }
                Statement::Call { function, ref arguments, result } => {
                    // naga keeps no span for a pointer to a variable.
                    let locate = |fault: Fault| if fault.labels.is_empty() { fault.at(span.to_range()) } else { fault };
                    let arguments = arguments.iter().map(|&it| self.evaluate(frame, it).map_err(locate));
                    let arguments = arguments.collect::<Result<_, _>>()?;
                    let value = self.run_call(frame, function, arguments, span)?;
                    result.into_iter().for_each(|result| frame.values[result.index()] = value);
                }
                Statement::Loop { .. } => {
                    return Err(Fault::new("a formula cannot have a loop").at(self.locate_word(span)).help(
                        "`row_sum`, `row_mean` and `row_max` reduce along the row; write other loops out".to_owned(),
                    ));
                }
                _ => return Err(self.report_unsupported(span)),
            }
        }
        Ok(())
    }

    fn run_branches(&mut self, frame: &mut Frame<'a>, condition: NodeId, blocks: [&Block; 2]) -> Result<(), Fault> {
        let (path, variables, negation) = (frame.path, frame.variables.clone(), self.graph.not(condition));
        self.step_count += variables.len();
        let paths = [condition, negation].map(|condition| self.graph.and(path, condition));
        frame.path = paths[0];
        self.run_block(frame, blocks[0])?;
        let accept_path = std::mem::replace(&mut frame.path, paths[1]);
        let accept_variables = std::mem::replace(&mut frame.variables, variables);
        self.run_block(frame, blocks[1])?;

        // A branch that always returns leaves the other's values.
        let has_returned = [accept_path, frame.path].map(|path| self.graph.get_bool(path) == Some(false));
        for (variable, accepted) in frame.variables.iter_mut().zip(accept_variables) {
            *variable = match has_returned {
                [true, _] => *variable,
                [_, true] => accepted,
                _ => self.graph.select(*variable, accepted, condition),
            };
        }
        frame.path = if [accept_path, frame.path] == paths { path } else { self.graph.or(accept_path, frame.path) };
        Ok(())
    }

    fn run_call(
        &mut self,
        frame: &Frame,
        callee: Handle<Function>,
        arguments: Vec<NodeId>,
        span: Span,
    ) -> Result<Option<NodeId>, Fault> {
        let (function, is_divergent) =
            (&self.module.functions[callee], frame.is_call_divergent || self.graph[frame.path].varies);
        let start = self.module.functions.get_span(callee).to_range().map_or(0, |range| range.start);
        let extension = EXTENSIONS.into_iter().find(|&name| {
            self.source.trace_range(start..start).start >= self.file_length && function.name.as_deref() == Some(name)
        });
        let Some(name) = extension else {
            let frame = self.inline(function, arguments, is_divergent)?;
            return Ok(self.select_result(&frame));
        };
        if name.starts_with("row_") {
            if is_divergent {
                return Err(Fault::new(format!("`{name}` is under a branch that varies along the row"))
                    .at(span.to_range())
                    .help(
                        "every element of the row takes part, so call it before the branch or early `return`"
                            .to_owned(),
                    ));
            }
            self.first_reduction = self.first_reduction.take().or(span.to_range());
        }
        Ok(Some(self.graph.call_extension(name, arguments[0])))
    }

    /// An expression's value is that at its `Emit` statement, which evaluates it first.
    fn evaluate(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<NodeId, Fault> {
        if let Some(value) = frame.values[handle.index()] {
            return Ok(value);
        }
        let expressions = &frame.function.expressions;
        let span = expressions.get_span(handle);
        let value = match expressions[handle] {
            Expression::Literal(_) | Expression::Constant(_) | Expression::ZeroValue(_) => {
                self.evaluate_constant(expressions, handle, span)?
            }
            Expression::FunctionArgument(index) => frame.arguments[index as usize],
            Expression::Load { pointer } => frame.variables[find_variable(frame, pointer, span)?],
            Expression::Unary { op, expr } => {
                let operand = self.evaluate(frame, expr)?;
                match op {
                    UnaryOperator::Negate => self.graph.neg(operand),
                    UnaryOperator::LogicalNot => self.graph.not(operand),
                    UnaryOperator::BitwiseNot => self.graph.insert(Op::Prefix("~"), &[operand], self.graph[operand].ty),
                }
            }
            Expression::Binary { op, left, right } => {
                let (left, right) = (self.evaluate(frame, left)?, self.evaluate(frame, right)?);
                insert_binary(self.graph, op, left, right)
            }
            Expression::Select { condition, accept, reject } => {
                let [reject, accept, condition] = [reject, accept, condition].map(|it| self.evaluate(frame, it));
                self.graph.select(reject?, accept?, condition?)
            }
            Expression::As { expr, target } => {
                let ty = Type::from_scalar(target).ok_or_else(|| Fault::new(SCALARS_ONLY).at(span.to_range()))?;
                let operand = self.evaluate(frame, expr)?;
                self.graph.convert(operand, ty)
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten().map(|it| self.evaluate(frame, it));
                let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
                self.graph.call_builtin(fun, &arguments).ok_or_else(|| self.report_unsupported(span))?
            }
            Expression::Compose { .. } | Expression::Splat { .. } => {
                return Err(Fault::new(SCALARS_ONLY).at(span.to_range()));
            }
            Expression::LocalVariable(_) | Expression::GlobalVariable(_) | Expression::Override(_) => {
                return Err(report_memory_access(span));
            }
            _ => return Err(self.report_unsupported(span)),
        };
        frame.values[handle.index()] = Some(value);
        Ok(value)
    }

    fn evaluate_constant(
        &mut self,
        arena: &Arena<Expression>,
        handle: Handle<Expression>,
        span: Span,
    ) -> Result<NodeId, Fault> {
        let (bits, ty) = match arena[handle] {
            Expression::Literal(Literal::F32(value)) if value.is_finite() => (value.to_bits(), Type::F32),
            Expression::Literal(Literal::F32(_)) => {
                return Err(Fault::new("this constant is not finite").at(span.to_range()));
            }
            Expression::Literal(Literal::I32(value)) => (value.cast_unsigned(), Type::I32),
            Expression::Literal(Literal::U32(value)) => (value, Type::U32),
            Expression::Literal(Literal::Bool(value)) => (value.into(), Type::Bool),
            Expression::ZeroValue(ty) => return self.get_zero(ty, span),
            Expression::Constant(constant) => {
                return self.evaluate_constant(
                    &self.module.global_expressions,
                    self.module.constants[constant].init,
                    span,
                );
            }
            _ => return Err(Fault::new(SCALARS_ONLY).at(span.to_range())),
        };
        Ok(self.graph.insert(Op::Literal(bits), &[], ty))
    }

    fn get_zero(&mut self, ty: Handle<naga::Type>, span: Span) -> Result<NodeId, Fault> {
        let ty = get_scalar_type(self.module, ty).ok_or_else(|| Fault::new(SCALARS_ONLY).at(span.to_range()))?;
        Ok(self.graph.insert(Op::Literal(0), &[], ty))
    }

    /// Locates the keyword or the function's name with which a statement or an expression starts.
    fn locate_word(&self, span: Span) -> Option<Range<usize>> {
        span.to_range().map(|range| wgsl::locate_slice(self.code, wgsl::word(&self.code[range]).0))
    }

    fn report_unsupported(&self, span: Span) -> Fault {
        let range = self.locate_word(span).filter(|range| !range.is_empty()).or(span.to_range()).unwrap_or_default();
        Fault::new(format!("a formula cannot use `{}`", &self.code[range.clone()]))
            .at(range)
            .help("it may have `let`, `var`, `if`, `return` and calls of differentiable scalar functions".to_owned())
    }
}

pub(super) fn get_scalar_type(module: &Module, ty: Handle<naga::Type>) -> Option<Type> {
    if let TypeInner::Scalar(scalar) = module.types[ty].inner { Type::from_scalar(scalar) } else { None }
}

/// Finds the index of the local variable that `pointer` names.
fn find_variable(frame: &Frame, pointer: Handle<Expression>, span: Span) -> Result<usize, Fault> {
    match frame.function.expressions[pointer] {
        Expression::LocalVariable(variable) => Ok(variable.index()),
        _ => Err(report_memory_access(span)),
    }
}

fn report_memory_access(span: Span) -> Fault {
    Fault::new("a formula cannot use a pointer, an `override` or a module-scope `var`")
        .at(span.to_range())
        .help("take the value as an argument, or declare a `const`".to_owned())
}

fn insert_binary(graph: &mut Graph, operator: BinaryOperator, a: NodeId, b: NodeId) -> NodeId {
    use BinaryOperator as B;
    let ty = graph[a].ty;
    let symbol = match operator {
        B::Add => return graph.add(a, b),
        B::Subtract => return graph.sub(a, b),
        B::Multiply => return graph.mul(a, b),
        B::Divide => return graph.div(a, b),
        B::Equal => return graph.compare(a, "==", b),
        B::NotEqual => return graph.not_equal(a, b),
        B::Less => return graph.compare(a, "<", b),
        B::LessEqual => return graph.compare(a, "<=", b),
        B::Greater => return graph.compare(a, ">", b),
        B::GreaterEqual => return graph.compare(a, ">=", b),
        B::And | B::LogicalAnd if ty == Type::Bool => return graph.and(a, b),
        B::InclusiveOr | B::LogicalOr if ty == Type::Bool => return graph.or(a, b),
        B::And | B::LogicalAnd => "&",
        B::InclusiveOr | B::LogicalOr => "|",
        B::ExclusiveOr => "^",
        B::Modulo => "%",
        B::ShiftLeft => "<<",
        B::ShiftRight => ">>",
    };
    graph.insert(Op::Infix(symbol), &[a, b], ty)
}
