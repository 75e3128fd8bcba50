//! A formula as a directed acyclic graph of scalar operations. Equal nodes are shared, and operands precede their users.

use std::{collections::HashMap, ops::Index};

use indexmap::IndexSet;

pub(super) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Type {
    F32,
    I32,
    U32,
    Bool,
}

impl Type {
    pub fn from_scalar(scalar: naga::Scalar) -> Option<Self> {
        match scalar {
            naga::Scalar::F32 => Some(Self::F32),
            naga::Scalar::I32 => Some(Self::I32),
            naga::Scalar::U32 => Some(Self::U32),
            naga::Scalar::BOOL => Some(Self::Bool),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::Bool => "bool",
        }
    }
}

/// Operators and functions go by their WGSL names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// An element of the kernel's input with this index.
    Tensor(usize),
    /// The field of `Params` with this index.
    Field(usize),
    /// The bits of a value of the node's type.
    Literal(u32),
    Prefix(&'static str),
    Infix(&'static str),
    Call(&'static str),
    /// The operands are those of WGSL's `select`.
    Select,
    /// A conversion to the node's type.
    Convert,
    /// The operand, with no gradient.
    Detach,
    RowSum,
    RowMax,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub op: Op,
    pub operands: Vec<NodeId>,
    pub ty: Type,
    /// Whether the value may differ between the elements of a row.
    pub varies: bool,
    /// The length of the longest chain of row reductions that ends in this node.
    pub stage: usize,
}

impl Node {
    pub fn is_reduction(&self) -> bool {
        matches!(self.op, Op::RowSum | Op::RowMax)
    }
}

/// The index of `cols` in `Params`.
pub(super) const COLS_FIELD: usize = 1;

#[derive(Clone, Default)]
pub(super) struct Graph {
    nodes: IndexSet<Node>,
    /// The names that the formula gives to values, for the generated code.
    pub names: HashMap<NodeId, String>,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Lists `roots` and their transitive operands in topological order, through the nodes that `is_included` accepts.
    pub fn list_ancestors(&self, roots: &[NodeId], is_included: impl Fn(&Node) -> bool) -> Vec<NodeId> {
        let mut is_reached = vec![false; self.len()];
        roots.iter().for_each(|&root| is_reached[root] = true);
        for id in (0..self.len()).rev() {
            is_reached[id] &= is_included(&self[id]);
            if is_reached[id] {
                self[id].operands.iter().for_each(|&operand| is_reached[operand] = true);
            }
        }
        (0..self.len()).filter(|&id| is_reached[id]).collect()
    }

    pub fn get_float(&self, id: NodeId) -> Option<f32> {
        match self[id] {
            Node { op: Op::Literal(bits), ty: Type::F32, .. } => Some(f32::from_bits(bits)),
            _ => None,
        }
    }

    pub fn get_bool(&self, id: NodeId) -> Option<bool> {
        match self[id] {
            Node { op: Op::Literal(bits), ty: Type::Bool, .. } => Some(bits != 0),
            _ => None,
        }
    }

    /// Inserts a node, unless the graph has it.
    pub fn insert(&mut self, op: Op, operands: &[NodeId], ty: Type) -> NodeId {
        let is_reduction = matches!(op, Op::RowSum | Op::RowMax);
        let varies = !is_reduction && operands.iter().any(|&id| self[id].varies);
        let stage = operands.iter().map(|&id| self[id].stage).max().unwrap_or(0) + usize::from(is_reduction);
        self.nodes.insert_full(Node { op, operands: operands.to_vec(), ty, varies, stage }).0
    }

    // Each method below returns the node for the operation of its name, simplified where that changes no result.

    pub fn tensor(&mut self, index: usize, varies: bool) -> NodeId {
        self.nodes.insert_full(Node { op: Op::Tensor(index), operands: Vec::new(), ty: Type::F32, varies, stage: 0 }).0
    }

    pub fn float(&mut self, value: f32) -> NodeId {
        self.insert(Op::Literal(value.to_bits()), &[], Type::F32)
    }

    pub fn bool(&mut self, value: bool) -> NodeId {
        self.insert(Op::Literal(value.into()), &[], Type::Bool)
    }

    pub fn cols(&mut self) -> NodeId {
        let cols = self.insert(Op::Field(COLS_FIELD), &[], Type::U32);
        self.convert(cols, Type::F32)
    }

    pub fn convert(&mut self, a: NodeId, ty: Type) -> NodeId {
        if self[a].ty == ty { a } else { self.insert(Op::Convert, &[a], ty) }
    }

    pub fn call(&mut self, function: &'static str, arguments: &[NodeId]) -> NodeId {
        self.insert(Op::Call(function), arguments, self[arguments[0]].ty)
    }

    pub fn neg(&mut self, a: NodeId) -> NodeId {
        match (self[a].op, self.get_float(a)) {
            (Op::Prefix("-"), _) => self[a].operands[0],
            (_, Some(value)) => self.float(-value),
            _ => self.insert(Op::Prefix("-"), &[a], self[a].ty),
        }
    }

    pub fn add(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match self[b].op {
            Op::Prefix("-") => self.sub(a, self[b].operands[0]),
            _ => self.fold("+", a, b, |a, b| a + b),
        }
    }

    pub fn sub(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.fold("-", a, b, |a, b| a - b)
    }

    pub fn mul(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (self.get_float(a), self.get_float(b)) {
            (Some(1.0), _) => b,
            (_, Some(1.0)) => a,
            _ => self.fold("*", a, b, |a, b| a * b),
        }
    }

    pub fn div(&mut self, a: NodeId, b: NodeId) -> NodeId {
        if self.get_float(b) == Some(1.0) { a } else { self.fold("/", a, b, |a, b| a / b) }
    }

    pub fn scale(&mut self, factor: f32, a: NodeId) -> NodeId {
        let factor = self.float(factor);
        self.mul(factor, a)
    }

    fn fold(&mut self, operator: &'static str, a: NodeId, b: NodeId, evaluate: fn(f32, f32) -> f32) -> NodeId {
        match self.get_float(a).zip(self.get_float(b)).map(|(a, b)| evaluate(a, b)) {
            // WGSL has no literal for the others.
            Some(value) if value.is_finite() => self.float(value),
            _ => self.insert(Op::Infix(operator), &[a, b], self[a].ty),
        }
    }

    pub fn compare(&mut self, a: NodeId, operator: &'static str, b: NodeId) -> NodeId {
        self.insert(Op::Infix(operator), &[a, b], Type::Bool)
    }

    /// True for a NaN, which naga's `!=` is not in SPIR-V.
    pub fn not_equal(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let is_equal = self.compare(a, "==", b);
        self.not(is_equal)
    }

    pub fn not(&mut self, a: NodeId) -> NodeId {
        match (self[a].op, self.get_bool(a)) {
            (Op::Prefix("!"), _) => self[a].operands[0],
            (_, Some(value)) => self.bool(!value),
            _ => self.insert(Op::Prefix("!"), &[a], Type::Bool),
        }
    }

    pub fn and(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (self.get_bool(a), self.get_bool(b)) {
            (Some(true), _) | (_, Some(false)) => b,
            (Some(false), _) | (_, Some(true)) => a,
            _ if a == b => a,
            _ => self.insert(Op::Infix("&"), &[a, b], Type::Bool),
        }
    }

    pub fn or(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (self.get_bool(a), self.get_bool(b)) {
            (Some(false), _) | (_, Some(true)) => b,
            (Some(true), _) | (_, Some(false)) => a,
            _ if a == b => a,
            _ => self.join_branches(a, b).unwrap_or_else(|| self.insert(Op::Infix("|"), &[a, b], Type::Bool)),
        }
    }

    /// Returns `m` where the conditions `a` and `b` are `m & c` and `m & !c`, in either order.
    pub fn join_branches(&mut self, a: NodeId, b: NodeId) -> Option<NodeId> {
        let is_negation = |a: NodeId, b: NodeId| self[a].op == Op::Prefix("!") && self[a].operands == [b];
        let are_opposite = |a, b| is_negation(a, b) || is_negation(b, a);
        if are_opposite(a, b) {
            return Some(self.bool(true));
        }
        let (a, b) = (&self[a], &self[b]);
        let are_conjunctions = a.op == Op::Infix("&") && b.op == a.op;
        (are_conjunctions && a.operands[0] == b.operands[0] && are_opposite(a.operands[1], b.operands[1]))
            .then(|| a.operands[0])
    }

    pub fn select(&mut self, if_false: NodeId, if_true: NodeId, condition: NodeId) -> NodeId {
        match self.get_bool(condition) {
            Some(false) => if_false,
            Some(true) => if_true,
            None if if_false == if_true => if_true,
            None if self[condition].op == Op::Prefix("!") => {
                self.select(if_true, if_false, self[condition].operands[0])
            }
            None if self.get_bool(if_false) == Some(false) => self.and(condition, if_true),
            None if self.get_bool(if_true) == Some(true) => self.or(condition, if_false),
            None => self.insert(Op::Select, &[if_false, if_true, condition], self[if_true].ty),
        }
    }

    pub fn row_sum(&mut self, a: NodeId) -> NodeId {
        if self[a].varies {
            return self.insert(Op::RowSum, &[a], Type::F32);
        }
        let cols = self.cols();
        self.mul(cols, a)
    }

    pub fn row_max(&mut self, a: NodeId) -> NodeId {
        if self[a].varies { self.insert(Op::RowMax, &[a], Type::F32) } else { a }
    }
}
