//! What depends on what within one function.

use naga::Span;

/// The calls that a violation shows.
const MAX_CALL_MARKS: usize = 4;

/// The invocations that must agree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Workgroup,
    Subgroup,
}

/// A value, or the control flow at some point. It is uniform if all that it depends on is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Node(usize);

/// The first nodes of a graph are its inputs: these, then two for each argument.
impl Node {
    /// What depends on nothing.
    pub const UNIFORM: Self = Self(0);
    /// What may differ between any two invocations.
    pub const PER_INVOCATION: Self = Self(1);
    /// What may differ only from one subgroup to another.
    pub const PER_SUBGROUP: Self = Self(2);
    /// The control flow in which the function was called.
    pub const CALLER: Self = Self(3);

    /// The value of an argument. For a pointer, that is the address.
    pub fn argument(index: usize) -> Self {
        Self(4 + 2 * index)
    }

    /// What a pointer argument points to when the function starts.
    pub fn pointee(index: usize) -> Self {
        Self(5 + 2 * index)
    }

    /// The position of an input among the inputs.
    pub fn index(self) -> usize {
        self.0
    }
}

/// A step worth showing to the user.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// An operation that its invocations must reach together.
    Operation(Span),
    /// An operation with an operand that its invocations must agree on.
    Operand(Span),
    /// A call that leads to such an operation.
    Call(Span),
    /// A condition that control flow depends on.
    Condition(Span),
    /// A value that varies, and why.
    Origin(Span, &'static str),
}

/// How a node depends on an input.
pub(super) struct Path {
    pub input: Node,
    pub marks: Vec<Mark>,
}

#[derive(Default)]
struct Vertex {
    mark: Option<Mark>,
    dependencies: Vec<Node>,
}

pub(super) struct Graph {
    vertices: Vec<Vertex>,
    inputs: usize,
}

impl Graph {
    pub fn new(arguments: usize) -> Self {
        let inputs = Node::argument(arguments).0;
        Self { vertices: (0..inputs).map(|_| Vertex::default()).collect(), inputs }
    }

    pub fn count_nodes(&self) -> usize {
        self.vertices.len()
    }

    /// A new node, which may gain more dependencies later.
    pub fn node(&mut self, dependencies: Vec<Node>) -> Node {
        self.vertices.push(Vertex { mark: None, dependencies });
        Node(self.vertices.len() - 1)
    }

    pub fn depend(&mut self, node: Node, on: Node) {
        self.vertices[node.0].dependencies.push(on);
    }

    /// A node that is uniform where both are.
    pub fn join(&mut self, a: Node, b: Node) -> Node {
        match (a.0, b.0) {
            (0, _) => b,
            (_, 0) => a,
            (first, second) if first == second => a,
            _ => self.node(vec![a, b]),
        }
    }

    /// A node that is uniform where `node` is, and shows `mark` on paths through it.
    pub fn marked(&mut self, mark: Mark, node: Node) -> Node {
        self.vertices.push(Vertex { mark: Some(mark), dependencies: vec![node] });
        Node(self.vertices.len() - 1)
    }

    /// The shortest path from `start` to each input that it depends on.
    pub fn paths(&self, start: Node) -> Vec<Path> {
        if start == Node::UNIFORM {
            return Vec::new();
        }
        let mut parents = vec![None; self.vertices.len()];
        parents[start.0] = Some(start);
        let (mut found, mut next) = (vec![start], 0);
        while let Some(&node) = found.get(next) {
            for &dependency in &self.vertices[node.0].dependencies {
                if parents[dependency.0].is_none() {
                    parents[dependency.0] = Some(node);
                    found.push(dependency);
                }
            }
            next += 1;
        }
        let inputs = (1..self.inputs).filter(|&input| parents[input].is_some()).map(Node);
        inputs.map(|input| Path { input, marks: self.marks_between(start, input, &parents) }).collect()
    }

    /// Keeps only the nearest condition and the outermost and innermost calls, or marks would multiply with each level
    /// of calls.
    fn marks_between(&self, start: Node, input: Node, parents: &[Option<Node>]) -> Vec<Mark> {
        let backwards = std::iter::successors(Some(input), |&node| parents[node.0].filter(|_| node != start));
        let mut marks: Vec<_> = backwards.filter_map(|node| self.vertices[node.0].mark).collect();
        marks.reverse();
        let mut conditions = 0;
        marks.retain(|mark| {
            let is_condition = matches!(mark, Mark::Condition(_));
            conditions += usize::from(is_condition);
            !is_condition || conditions == 1
        });
        let call_count = marks.iter().take_while(|mark| matches!(mark, Mark::Call(_))).count();
        if call_count > MAX_CALL_MARKS {
            marks.drain(1..=call_count - MAX_CALL_MARKS);
        }
        marks
    }
}
