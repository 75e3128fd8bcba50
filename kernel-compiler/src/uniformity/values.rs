//! Data flow: where values that vary come from, and what is computed from them.

use naga::{
    AddressSpace, Binding, BuiltIn, CollectiveOperation, Expression, GatherMode, Handle, ImageClass, SampleLevel, Span,
    Statement, StorageAccess, TypeInner,
};

use super::graph::{Mark, Node, Scope};
use super::statements::Walker;

impl Walker<'_> {
    pub fn bind_arguments(&mut self) {
        for (handle, expression) in self.function.expressions.iter() {
            let Expression::FunctionArgument(index) = *expression else { continue };
            let argument = &self.function.arguments[index as usize];
            self.values[handle.index()] = Node::argument(index as usize);
            if let Some(binding) = &argument.binding {
                self.define(handle, variation(binding), "this built-in value differs between invocations");
            } else if let TypeInner::Struct { members, .. } = &self.module.types[argument.ty].inner {
                // The specification does not tell a struct's members apart. They count as built-in values only in
                // an entry point, but the struct can also be an ordinary function's argument.
                let variations: Vec<_> =
                    members.iter().filter_map(|member| member.binding.as_ref()).map(variation).collect();
                let worst =
                    [Node::PER_INVOCATION, Node::PER_SUBGROUP].into_iter().find(|node| variations.contains(node));
                if let Some(worst) = worst.filter(|_| self.is_entry_point()) {
                    let why = "one of this struct's members differs between invocations, so all of them count as such";
                    self.define(handle, worst, why);
                }
            }
        }
    }

    fn is_entry_point(&self) -> bool {
        self.callees.len() >= self.module.functions.len()
    }

    /// A statement that neither branches nor calls.
    pub fn effect(&mut self, statement: &Statement, span: Span) {
        match *statement {
            Statement::Emit(ref range) => {
                for handle in range.clone() {
                    self.evaluate(handle);
                }
            }
            Statement::Store { pointer, value } => {
                let value = self.graph.join(self.values[value.index()], self.values[pointer.index()]);
                self.store(pointer, value);
            }
            Statement::Atomic { result: Some(result), .. } => {
                self.define(
                    result,
                    Node::PER_INVOCATION,
                    "each invocation gets its own result from an atomic operation",
                );
            }
            Statement::WorkGroupUniformLoad { pointer, .. } => {
                self.require(Scope::Workgroup, Mark::Operation(span), self.flow);
                self.require(Scope::Workgroup, Mark::Operand(span), self.values[pointer.index()]);
            }
            Statement::SubgroupBallot { result, predicate } => self.subgroup_operation(result, predicate, true, span),
            Statement::SubgroupCollectiveOperation { collective_op, argument, result, .. } => {
                self.subgroup_operation(result, Some(argument), collective_op == CollectiveOperation::Reduce, span);
            }
            Statement::SubgroupGather { mode, argument, result } => {
                if let GatherMode::ShuffleUp(by) | GatherMode::ShuffleDown(by) | GatherMode::ShuffleXor(by) = mode {
                    self.require(Scope::Subgroup, Mark::Operand(span), self.values[by.index()]);
                }
                let shared = matches!(mode, GatherMode::BroadcastFirst | GatherMode::Broadcast(_));
                self.subgroup_operation(result, Some(argument), shared, span);
            }
            _ => {}
        }
    }

    /// `shared` says that the whole subgroup gets one result. Browsers rely on that only if the argument is uniform.
    fn subgroup_operation(
        &mut self,
        result: Handle<Expression>,
        argument: Option<Handle<Expression>>,
        shared: bool,
        span: Span,
    ) {
        self.require(Scope::Subgroup, Mark::Operation(span), self.flow);
        if shared {
            self.values[result.index()] = argument.map_or(Node::UNIFORM, |argument| self.values[argument.index()]);
            self.define(result, Node::PER_SUBGROUP, "each subgroup gets its own result");
        } else {
            self.define(result, Node::PER_INVOCATION, "each invocation gets its own result");
        }
    }

    fn evaluate(&mut self, handle: Handle<Expression>) {
        let expression = &self.function.expressions[handle];
        let mut value = Node::UNIFORM;
        for_each_operand(expression, &mut |operand| value = self.graph.join(value, self.values[operand.index()]));
        self.values[handle.index()] = value;

        let why = match *expression {
            Expression::Load { pointer } => match self.type_of(pointer).pointer_space() {
                Some(AddressSpace::Private) => "each invocation has its own copy of a private variable",
                Some(AddressSpace::WorkGroup) => {
                    "workgroup memory can change between reads; `workgroupUniformLoad` gives all invocations one value"
                }
                Some(AddressSpace::Storage { access }) if access.contains(StorageAccess::STORE) => {
                    "`read_write` storage can change between reads; a `read` buffer or a uniform cannot"
                }
                _ => {
                    let contents =
                        self.variable(pointer).map_or(Node::UNIFORM, |variable| self.variables.get(variable));
                    self.values[handle.index()] = self.graph.join(value, contents);
                    return;
                }
            },
            Expression::ImageLoad { image, .. } => match self.type_of(image) {
                TypeInner::Image { class: ImageClass::Storage { access, .. }, .. }
                    if access.contains(StorageAccess::STORE) =>
                {
                    "a `read_write` texture can change between reads"
                }
                _ => return,
            },
            _ => return,
        };
        self.define(handle, Node::PER_INVOCATION, why);
    }

    /// Makes an expression an origin of `variation`.
    fn define(&mut self, handle: Handle<Expression>, variation: Node, why: &'static str) {
        let origin = self.graph.marked(Mark::Origin(self.function.expressions.get_span(handle), why), variation);
        self.values[handle.index()] = self.graph.join(origin, self.values[handle.index()]);
    }

    /// A store to a part of a variable leaves the rest of it as it was.
    pub fn store(&mut self, pointer: Handle<Expression>, value: Node) {
        let Some(variable) = self.variable(pointer) else { return };
        let mut contents = self.graph.join(value, self.flow);
        if let Expression::Access { .. } | Expression::AccessIndex { .. } = self.function.expressions[pointer] {
            contents = self.graph.join(contents, self.variables.get(variable));
        }
        self.variables.set(variable, contents);
    }

    /// The variable that an expression points into, if it is a pointer into the `function` address space.
    pub fn variable(&self, mut pointer: Handle<Expression>) -> Option<usize> {
        if !matches!(self.type_of(pointer).pointer_space(), Some(AddressSpace::Function)) {
            return None;
        }
        loop {
            match self.function.expressions[pointer] {
                Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => pointer = base,
                Expression::FunctionArgument(index) => return Some(index as usize),
                Expression::LocalVariable(local) => return Some(self.function.arguments.len() + local.index()),
                _ => return None,
            }
        }
    }

    fn type_of(&self, handle: Handle<Expression>) -> &TypeInner {
        self.info[handle].ty.inner_with(&self.module.types)
    }
}

fn variation(binding: &Binding) -> Node {
    use BuiltIn::*;
    match binding {
        Binding::BuiltIn(GlobalInvocationId | LocalInvocationId | LocalInvocationIndex | SubgroupInvocationId) => {
            Node::PER_INVOCATION
        }
        Binding::BuiltIn(SubgroupId) => Node::PER_SUBGROUP,
        _ => Node::UNIFORM,
    }
}

/// Visits what an expression is computed from. naga's extensions have no operands here, so they count as uniform.
pub(crate) fn for_each_operand(expression: &Expression, visit: &mut dyn FnMut(Handle<Expression>)) {
    use Expression::*;
    match *expression {
        AccessIndex { base: a, .. }
        | Splat { value: a, .. }
        | Swizzle { vector: a, .. }
        | Load { pointer: a }
        | Unary { expr: a, .. }
        | Relational { argument: a, .. }
        | As { expr: a, .. }
        | Bitcast { expr: a, .. }
        | ImageQuery { query: naga::ImageQuery::Size { level: Some(a) }, .. } => visit(a),
        Access { base: a, index: b } | Binary { left: a, right: b, .. } => {
            visit(a);
            visit(b);
        }
        Compose { ref components, .. } => components.iter().copied().for_each(visit),
        Select { condition, accept, reject } => [condition, accept, reject].into_iter().for_each(visit),
        Math { arg, arg1, arg2, arg3, .. } => [Some(arg), arg1, arg2, arg3].into_iter().flatten().for_each(visit),
        ImageLoad { coordinate, array_index, sample, level, .. } => {
            [Some(coordinate), array_index, sample, level].into_iter().flatten().for_each(visit);
        }
        ImageSample { coordinate, array_index, depth_ref, level, .. } => {
            let (x, y) = match level {
                SampleLevel::Exact(level) => (Some(level), None),
                SampleLevel::Gradient { x, y } => (Some(x), Some(y)),
                _ => (None, None),
            };
            [Some(coordinate), array_index, depth_ref, x, y].into_iter().flatten().for_each(visit);
        }
        _ => {}
    }
}
