//! Reverse-mode differentiation of a formula's graph.
//!
//! A value that varies along the row has a gradient for each element, and any other has one for the row. So an operand
//! that a node broadcasts along the row gets the row's sum of that node's contributions.

use super::graph::{Graph, NodeId, Op, Type};

/// A gradient that is `value` where `mask` holds and zero elsewhere. The mask is applied only at sums and at the inputs,
/// so a NaN from a branch that is not taken never reaches them.
#[derive(Clone, Copy)]
struct Gradient {
    value: NodeId,
    mask: NodeId,
}

struct Differentiator<'a> {
    graph: &'a mut Graph,
    /// For each node of the formula itself, its gradient so far.
    gradients: Vec<Option<Gradient>>,
    /// For each of those that does not vary along the row, the terms of the elements that use it.
    broadcast_terms: Vec<Option<Gradient>>,
}

/// Returns the gradient of each of `inputs`, given the gradient `dy` of `result`.
pub(super) fn differentiate(graph: &mut Graph, result: NodeId, dy: NodeId, inputs: &[NodeId]) -> Vec<NodeId> {
    let (empty, mask) = (vec![None; graph.len()], graph.bool(true));
    let mut state = Differentiator { gradients: empty.clone(), broadcast_terms: empty, graph };
    state.accumulate(result, Gradient { value: dy, mask }, state.graph[dy].varies);
    for id in (0..state.gradients.len()).rev() {
        state.sum_broadcast_terms(id);
        state.propagate(id);
    }
    let get_total = |&input: &NodeId| match state.gradients[input] {
        Some(gradient) => state.apply_mask(gradient),
        None => state.graph.float(0.0),
    };
    inputs.iter().map(get_total).collect()
}

impl Differentiator<'_> {
    fn propagate(&mut self, id: NodeId) {
        let Some(Gradient { value, mask }) = self.gradients[id] else { return };
        if let Some(name) = self.graph.names.get(&id).map(|name| format!("d{name}")) {
            self.graph.names.entry(value).or_insert(name);
        }
        for (index, operand) in self.graph[id].operands.clone().into_iter().enumerate() {
            if self.graph[operand].ty == Type::F32
                && let Some(contribution) = self.graph.differentiate_node(id, index, value)
            {
                let mask = contribution.condition.map_or(mask, |condition| self.graph.and(mask, condition));
                self.accumulate(operand, Gradient { value: contribution.value, mask }, self.graph[id].varies);
            }
        }
    }

    /// Adds a term to a node's gradient. `is_per_element` says that each element of the row contributes it.
    fn accumulate(&mut self, id: NodeId, term: Gradient, is_per_element: bool) {
        let is_broadcast = is_per_element && !self.graph[id].varies;
        let earlier = if is_broadcast { self.broadcast_terms[id] } else { self.gradients[id] };
        let total = Some(earlier.map_or(term, |earlier| self.add_gradients(earlier, term)));
        *(if is_broadcast { &mut self.broadcast_terms[id] } else { &mut self.gradients[id] }) = total;
    }

    fn add_gradients(&mut self, a: Gradient, b: Gradient) -> Gradient {
        if a.mask == b.mask {
            return Gradient { value: self.graph.add(a.value, b.value), mask: a.mask };
        }
        if let Some(mask) = self.graph.join_branches(a.mask, b.mask) {
            return Gradient { value: self.graph.select(b.value, a.value, a.mask), mask };
        }
        let (first, second) = (self.apply_mask(a), self.apply_mask(b));
        Gradient { value: self.graph.add(first, second), mask: self.graph.or(a.mask, b.mask) }
    }

    fn apply_mask(&mut self, Gradient { value, mask }: Gradient) -> NodeId {
        let zero = self.graph.float(0.0);
        self.graph.select(zero, value, mask)
    }

    fn sum_broadcast_terms(&mut self, id: NodeId) {
        let Some(terms) = self.broadcast_terms[id] else { return };
        let total = if self.graph[terms.mask].varies {
            // The sum is zero where no element takes the branch, so no second reduction has to find that out.
            let (masked, zero) = (self.apply_mask(terms), self.graph.float(0.0));
            let value = self.graph.row_sum(masked);
            Gradient { value, mask: self.graph.not_equal(value, zero) }
        } else {
            Gradient { value: self.sum_row_early(terms.value), mask: terms.mask }
        };
        self.accumulate(id, total, false);
    }

    /// Returns the row's sum of a gradient. Where that saves a stage, factors that do not vary move out of the sum:
    /// Σ (a * r + b * s) becomes r * Σ a + s * Σ b, whose reductions need not wait for `r` and `s`.
    fn sum_row_early(&mut self, id: NodeId) -> NodeId {
        let is_earlier =
            |product: &Product| product.list_varying(self.graph).all(|it| self.graph[it].stage < self.graph[id].stage);
        let Some(products) = self.expand(id, 0).filter(|products| products.iter().all(is_earlier)) else {
            return self.graph.row_sum(id);
        };
        let sums = Vec::from_iter(products.into_iter().map(|product| product.sum_row(self.graph)));
        sums.into_iter().reduce(|total, sum| self.graph.add(total, sum)).expect("an expansion has a term")
    }

    /// Expands a value to a sum of products, unless that is large. The formula's own sums stay whole, since expanding
    /// one such as (x - mean)² would cancel digits.
    fn expand(&self, id: NodeId, depth: usize) -> Option<Vec<Product>> {
        const MAX_DEPTH: usize = 12;
        const MAX_PRODUCTS: usize = 4;

        let node = &self.graph[id];
        let expand_operand = |index: usize| self.expand(node.operands[index], depth + 1);
        let negate = |product: Product| Product { is_negated: !product.is_negated, ..product };
        let is_gradient = id >= self.gradients.len();
        let products: Vec<_> = match node.op {
            _ if !node.varies || node.stage == 0 || depth == MAX_DEPTH => vec![Product::new(id)],
            Op::Prefix("-") => expand_operand(0)?.into_iter().map(negate).collect(),
            Op::Infix("+") if is_gradient => [expand_operand(0)?, expand_operand(1)?].concat(),
            Op::Infix("-") if is_gradient => {
                expand_operand(0)?.into_iter().chain(expand_operand(1)?.into_iter().map(negate)).collect()
            }
            Op::Infix("*") => {
                let (left, right) = (expand_operand(0)?, expand_operand(1)?);
                left.iter().flat_map(|a| right.iter().map(|b| a.multiply(b))).collect()
            }
            Op::Infix("/") if !self.graph[node.operands[1]].varies => {
                let reciprocal = Product { is_negated: false, factors: Vec::new(), divisors: vec![node.operands[1]] };
                expand_operand(0)?.iter().map(|product| product.multiply(&reciprocal)).collect()
            }
            _ => vec![Product::new(id)],
        };
        (products.len() <= MAX_PRODUCTS).then_some(products)
    }
}

#[derive(Clone)]
struct Product {
    is_negated: bool,
    /// Sorted, so that equal products share a reduction.
    factors: Vec<NodeId>,
    /// None of them varies along the row.
    divisors: Vec<NodeId>,
}

impl Product {
    fn new(factor: NodeId) -> Self {
        Self { is_negated: false, factors: vec![factor], divisors: Vec::new() }
    }

    fn multiply(&self, other: &Self) -> Self {
        let mut factors = [&self.factors[..], &other.factors].concat();
        factors.sort_unstable();
        let divisors = [&self.divisors[..], &other.divisors].concat();
        Self { is_negated: self.is_negated != other.is_negated, factors, divisors }
    }

    fn list_varying(&self, graph: &Graph) -> impl Iterator<Item = NodeId> {
        self.factors.iter().copied().filter(|&factor| graph[factor].varies)
    }

    fn sum_row(self, graph: &mut Graph) -> NodeId {
        let (varying, constant): (Vec<_>, Vec<_>) = self.factors.into_iter().partition(|&factor| graph[factor].varies);
        let one = graph.float(1.0);
        let term = varying.into_iter().fold(one, |product, factor| graph.mul(product, factor));
        let sum = graph.row_sum(term);
        let product = constant.into_iter().fold(sum, |product, factor| graph.mul(product, factor));
        let quotient = self.divisors.into_iter().fold(product, |quotient, divisor| graph.div(quotient, divisor));
        if self.is_negated { graph.neg(quotient) } else { quotient }
    }
}
