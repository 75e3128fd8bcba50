//! Control flow: which conditions decide whether an invocation reaches each statement.

use naga::{Barrier, Block, Expression, Function, Handle, Module, Span, Statement, valid::FunctionInfo};

use super::calls::Summary;
use super::graph::{Graph, Mark, Node, Scope};
use super::variables::{Junction, Variables};

/// The ways out of a statement, as a set: what the specification calls its behaviours.
type Exits = u8;
const NEXT: Exits = 1;
const BREAK: Exits = 2;
const CONTINUE: Exits = 4;
const RETURN: Exits = 8;

/// The steps for one function. Deep branches around many variables, and calls with many pointers, take quadratic time.
pub(super) const MAX_STEPS: usize = 1 << 22;

/// Builds one function's graph in one pass over its statements.
pub(super) struct Walker<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub info: &'a FunctionInfo,
    pub callees: &'a [Summary],
    pub graph: Graph,
    /// The control flow at the current statement.
    pub flow: Node,
    /// Each expression's value, apart from the control flow, which is added where the value is used.
    pub values: Vec<Node>,
    /// What the arguments point to, then the local variables.
    pub variables: Variables,
    /// What must be uniform in each [`Scope`].
    pub required: [Node; 2],
    pub result: Node,
    pub returns: Junction,
    breaks: Junction,
    continues: Junction,
}

impl<'a> Walker<'a> {
    pub fn new(module: &'a Module, function: &'a Function, info: &'a FunctionInfo, callees: &'a [Summary]) -> Self {
        let pointees = (0..function.arguments.len()).map(Node::pointee);
        let locals = std::iter::repeat_n(Node::UNIFORM, function.local_variables.len());
        let mut graph = Graph::new(function.arguments.len());
        Self {
            module,
            function,
            info,
            callees,
            flow: Node::CALLER,
            values: vec![Node::UNIFORM; function.expressions.len()],
            variables: Variables::new(pointees.chain(locals).collect()),
            required: [graph.node(Vec::new()), graph.node(Vec::new())],
            result: Node::UNIFORM,
            returns: Junction::default(),
            breaks: Junction::default(),
            continues: Junction::default(),
            graph,
        }
    }

    pub fn walk(&mut self) {
        self.bind_arguments();
        if self.block(&self.function.body) & NEXT != 0 {
            self.variables.arrive(&mut self.returns, &mut self.graph);
        }
    }

    /// Once this holds the traversal stops, and its result is meaningless.
    pub fn is_over_limit(&self) -> bool {
        self.graph.count_nodes() + self.variables.scanned_count > MAX_STEPS
    }

    /// Demands that the invocations of `scope` agree on `node`.
    pub fn require(&mut self, scope: Scope, mark: Mark, node: Node) {
        let marked = self.graph.marked(mark, node);
        self.graph.depend(self.required[scope as usize], marked);
    }

    fn block(&mut self, block: &Block) -> Exits {
        let mut exits = NEXT;
        for (statement, &span) in block.span_iter() {
            exits = exits & !NEXT | self.statement(statement, span);
            if exits & NEXT == 0 || self.is_over_limit() {
                break;
            }
        }
        exits
    }

    fn statement(&mut self, statement: &Statement, span: Span) -> Exits {
        match *statement {
            Statement::Block(ref block) => return self.block(block),
            Statement::If { condition, ref accept, ref reject } => {
                return self.branch(condition, &[accept, reject], None);
            }
            Statement::Switch { selector, ref cases } => {
                // `case 1, 2` becomes an empty case that falls through to the one with the body.
                let bodies: Vec<_> = cases.iter().filter(|case| !case.fall_through).map(|case| &case.body).collect();
                let outer = std::mem::take(&mut self.breaks);
                return self.branch(selector, &bodies, Some(outer));
            }
            Statement::Loop { ref body, ref continuing, break_if } => return self.repeat(body, continuing, break_if),
            Statement::Break => {
                self.variables.arrive(&mut self.breaks, &mut self.graph);
                return BREAK;
            }
            Statement::Continue => {
                self.variables.arrive(&mut self.continues, &mut self.graph);
                return CONTINUE;
            }
            Statement::Return { value } => {
                if let Some(value) = value {
                    let value = self.graph.join(self.values[value.index()], self.flow);
                    self.result = self.graph.join(self.result, value);
                }
                self.variables.arrive(&mut self.returns, &mut self.graph);
                return RETURN;
            }
            // `subgroupBarrier` is naga's own, and serves matrix code, which no browser runs.
            Statement::ControlBarrier(barrier) if barrier != Barrier::SUB_GROUP => {
                self.require(Scope::Workgroup, Mark::Operation(span), self.flow);
            }
            Statement::Call { function, ref arguments, result } => self.call(function, arguments, result, span),
            _ => self.effect(statement, span),
        }
        NEXT
    }

    fn decide(&mut self, condition: Handle<Expression>) {
        let mark = Mark::Condition(self.function.expressions.get_span(condition));
        let marked = self.graph.marked(mark, self.values[condition.index()]);
        self.flow = self.graph.join(marked, self.flow);
    }

    /// An `if`, or a `switch`, which catches `break` and so is given the enclosing target to restore.
    fn branch(&mut self, condition: Handle<Expression>, arms: &[&Block], outer_breaks: Option<Junction>) -> Exits {
        let before = self.flow;
        self.decide(condition);
        let inside = self.flow;
        let (mut exits, mut flows, mut end) = (0, inside, Junction::default());
        for arm in arms {
            let start = self.variables.here();
            self.flow = inside;
            let arm_exits = self.block(arm);
            if self.is_over_limit() {
                return NEXT;
            }
            if arm_exits & NEXT != 0 {
                let end = if outer_breaks.is_some() { &mut self.breaks } else { &mut end };
                self.variables.arrive(end, &mut self.graph);
            }
            exits |= arm_exits;
            flows = self.graph.join(flows, self.flow);
            self.variables.resume(start);
        }
        if let Some(outer) = outer_breaks {
            end = std::mem::replace(&mut self.breaks, outer);
            exits &= !BREAK;
        }
        self.leave(end, exits, before, flows)
    }

    fn repeat(&mut self, body: &Block, continuing: &Block, break_if: Option<Handle<Expression>>) -> Exits {
        // The start of a turn depends on the end of the last, so it gets nodes that are completed afterwards.
        let before = self.flow;
        let turn = self.graph.node(vec![before]);
        let mut assigned = Vec::new();
        self.find_assigned(body, &mut assigned);
        self.find_assigned(continuing, &mut assigned);
        assigned.sort_unstable();
        assigned.dedup();
        let carried: Vec<_> =
            assigned.iter().map(|&variable| self.graph.node(vec![self.variables.get(variable)])).collect();
        for (&variable, &node) in assigned.iter().zip(&carried) {
            self.variables.set(variable, node);
        }

        let outer = (std::mem::take(&mut self.breaks), std::mem::take(&mut self.continues));
        self.flow = turn;
        let exits = self.block(body);
        if self.is_over_limit() {
            return NEXT;
        }
        if exits & NEXT != 0 {
            self.variables.arrive(&mut self.continues, &mut self.graph);
        }
        if self.variables.resume(std::mem::replace(&mut self.continues, outer.1)) {
            self.block(continuing);
            if let Some(condition) = break_if {
                self.decide(condition);
                self.variables.arrive(&mut self.breaks, &mut self.graph);
            }
            self.graph.depend(turn, self.flow);
            for (&variable, &node) in assigned.iter().zip(&carried) {
                self.graph.depend(node, self.variables.get(variable));
            }
        }
        let end = std::mem::replace(&mut self.breaks, outer.0);
        self.leave(end, exits & RETURN, before, self.flow)
    }

    /// Ends a branch or a loop. If its end is the only way out, the invocations that entered together meet there.
    fn leave(&mut self, end: Junction, exits: Exits, before: Node, inside: Node) -> Exits {
        let exits = if self.variables.resume(end) { exits | NEXT } else { exits };
        self.flow = if exits == NEXT { before } else { inside };
        exits
    }

    fn find_assigned(&self, block: &Block, found: &mut Vec<usize>) {
        for statement in block {
            match statement {
                Statement::Store { pointer, .. } => found.extend(self.variable(*pointer)),
                Statement::Call { arguments, .. } => found.extend(arguments.iter().filter_map(|&a| self.variable(a))),
                Statement::Block(block) => self.find_assigned(block, found),
                Statement::If { accept: first, reject: second, .. }
                | Statement::Loop { body: first, continuing: second, .. } => {
                    self.find_assigned(first, found);
                    self.find_assigned(second, found);
                }
                Statement::Switch { cases, .. } => cases.iter().for_each(|case| self.find_assigned(&case.body, found)),
                _ => {}
            }
        }
    }
}
