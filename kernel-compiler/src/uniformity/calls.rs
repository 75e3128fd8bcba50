//! Summaries of functions, and their use at calls.

use naga::{Expression, Function, Handle, Span};

use super::graph::{Mark, Node, Path, Scope};
use super::statements::Walker;

/// A function's graph reduced to how each of its outputs depends on its inputs.
pub(super) struct Summary {
    /// What must be uniform in each [`Scope`].
    pub required: [Vec<Path>; 2],
    result: Vec<Path>,
    /// What each argument points to afterwards.
    pointees: Vec<Vec<Path>>,
}

impl Walker<'_> {
    /// Returns `None` if the function exceeds the limit on steps.
    pub fn summarize(mut self) -> Option<Summary> {
        self.walk();
        if self.is_over_limit() {
            return None;
        }
        self.variables.resume(self.returns);
        let pointee = |index| self.graph.paths(self.variables.get(index));
        Some(Summary {
            required: self.required.map(|node| self.graph.paths(node)),
            result: self.graph.paths(self.result),
            pointees: (0..self.function.arguments.len()).map(pointee).collect(),
        })
    }

    pub fn call(
        &mut self,
        function: Handle<Function>,
        arguments: &[Handle<Expression>],
        result: Option<Handle<Expression>>,
        span: Span,
    ) {
        let callee = &self.callees[function.index()];
        let mut inputs = vec![Node::UNIFORM, Node::PER_INVOCATION, Node::PER_SUBGROUP, self.flow];
        for &argument in arguments {
            let pointee = self.variable(argument).map_or(Node::UNIFORM, |variable| self.variables.get(variable));
            let address = self.values[argument.index()];
            inputs.extend([address, self.graph.join(address, pointee)]);
        }

        for scope in [Scope::Workgroup, Scope::Subgroup] {
            let required = self.apply(&callee.required[scope as usize], &inputs);
            self.require(scope, Mark::Call(span), required);
        }
        if let Some(result) = result {
            self.values[result.index()] = self.apply(&callee.result, &inputs);
        }

        // Chrome does not let a pointer's address affect what a call leaves behind it.
        for (index, &argument) in arguments.iter().enumerate() {
            if let Some(variable) = self.variable(argument) {
                inputs[Node::argument(index).index()] = Node::UNIFORM;
                inputs[Node::pointee(index).index()] = self.variables.get(variable);
            }
        }
        for (&argument, paths) in arguments.iter().zip(&callee.pointees) {
            if self.variable(argument).is_some() {
                let pointee = self.apply(paths, &inputs);
                self.store(argument, pointee);
            }
        }
    }

    /// One of a callee's outputs, given the caller's nodes for its inputs.
    fn apply(&mut self, paths: &[Path], inputs: &[Node]) -> Node {
        let mut output = Node::UNIFORM;
        for path in paths {
            let node = path.marks.iter().rfold(inputs[path.input.index()], |node, &mark| self.graph.marked(mark, node));
            output = self.graph.join(output, node);
        }
        output
    }
}
