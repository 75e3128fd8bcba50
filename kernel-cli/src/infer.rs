//! Infers a kernel's sizes from the shapes of its tensors.
//!
//! Each tensor gives equations between the expressions of its declared shape and its own dimensions. A field is
//! inferred once it is the only unknown of an equation that has exactly one solution.

use kernel_plan::{BindingKind, DeviceProperties, Entry, Expr, Op, Scalar, Scope, Storage, StridedRows};
use safetensors::SafeTensors;

use crate::launch::LoadedKernel;
use crate::tensors::count_components;

/// A rounded dimension such as `cols / 256` has several solutions, among which a requirement may leave one. An equation
/// with more than this many determines nothing.
const MAX_SOLUTIONS: usize = 4096;

/// A field whose value follows from a tensor.
pub struct InferredSize {
    pub field: String,
    pub value: u64,
    pub tensor: String,
}

struct Equation<'a> {
    expression: Expr,
    value: u64,
    tensor: &'a str,
    /// Whether the call is an error unless it holds, so that it takes precedence over a field's default.
    is_required: bool,
}

struct Solver<'a> {
    entry: &'a Entry,
    device: &'a DeviceProperties,
    known: Vec<(&'a str, u64)>,
    unknown: Vec<&'a str>,
    inferred: Vec<InferredSize>,
}

/// Sets each field that is not set and that the tensors determine, and returns those.
pub fn infer_sizes(kernel: &mut LoadedKernel, tensors: &SafeTensors<'_>) -> Vec<InferredSize> {
    let (entry, device) = (kernel.program.entry(), kernel.program.gpu().properties());
    let mut solver = Solver { entry, device, known: Vec::new(), unknown: Vec::new(), inferred: Vec::new() };
    for field in kernel.list_declared_fields().filter(|field| field.scalar == Scalar::U32) {
        match kernel.get_setting(&field.name) {
            Some(value) => solver.known.push((&field.name, value as u64)),
            None => solver.unknown.push(&field.name),
        }
    }
    let equations = solver.list_equations(tensors);
    solver.solve_all(equations.iter().filter(|equation| equation.is_required));
    for field in kernel.list_declared_fields() {
        if let Some(default) = field.default.filter(|_| solver.unknown.contains(&field.name.as_str())) {
            solver.assign(&field.name, default as u64);
        }
    }
    solver.solve_all(equations.iter());
    let inferred = solver.inferred;
    kernel.fields.extend(inferred.iter().map(|size| (size.field.clone(), size.value as f64)));
    inferred
}

/// Whether a field only sets the distance between the rows of strided tensors.
pub fn is_stride(entry: &Entry, field: &str) -> bool {
    let mut dimensions = entry.bindings.iter().filter_map(|binding| binding.kind.shape()).flatten();
    let is_only_in_pitch = |rows: StridedRows<'_>| !rows.count.uses_name(field) && !rows.width.uses_name(field);
    let mut users = dimensions.by_ref().filter(|dimension| dimension.uses_name(field)).peekable();
    users.peek().is_some() && users.all(|dimension| dimension.find_strided_rows().is_some_and(is_only_in_pitch))
}

impl<'a> Solver<'a> {
    /// Those of read-only tensors come first, since a written one may be longer than its shape.
    fn list_equations(&self, tensors: &SafeTensors<'_>) -> Vec<Equation<'a>> {
        let mut bindings = Vec::from_iter(self.entry.bindings.iter().filter_map(|binding| match &binding.kind {
            BindingKind::Storage(storage) => {
                Some((binding.name.as_str(), storage, tensors.tensor(&binding.name).ok()?))
            }
            _ => None,
        }));
        bindings.sort_by_key(|(_, storage, _)| storage.writable);
        let mut equations = Vec::new();
        for (tensor, storage, view) in bindings {
            let Some(shape) = &storage.shape else { continue };
            let mut add_equations = |pairs: Vec<(Expr, usize)>, is_required| {
                let create = |(expression, value)| Equation { expression, value: value as u64, tensor, is_required };
                equations.extend(pairs.into_iter().map(create));
            };
            let component_count = count_components(storage);
            let dimensions = match view.shape() {
                _ if storage.header_size > 0 => None,
                [dimensions @ .., last] if component_count > 1 => (*last == component_count).then_some(dimensions),
                dimensions => Some(dimensions),
            };
            if let Some(dimensions) = dimensions.filter(|dimensions| dimensions.len() == shape.len()) {
                add_equations(pair_dimensions(shape, dimensions), is_shape_enforced(storage));
            } else if let (Some(dimensions), [span]) = (dimensions, shape.as_slice()) {
                add_equations(self.match_packed_rows(span, dimensions).unwrap_or_default(), false);
            }
            let header_length = storage.header_size as usize * component_count / storage.element_size as usize;
            let element_count = view.shape().iter().product::<usize>().saturating_sub(header_length) / component_count;
            let product = shape.iter().cloned().reduce(|a, b| Expr::apply(Op::Mul, [a, b]));
            add_equations(Vec::from_iter(product.map(|product| (product, element_count))), false);
        }
        equations
    }

    /// Matches a tensor such as `[batch, tokens, heads, head_dim]` to the one dimension that spans its rows, unless
    /// that contradicts a field that is set.
    fn match_packed_rows(&self, span: &Expr, dimensions: &[usize]) -> Option<Vec<(Expr, usize)>> {
        let StridedRows { count, width, .. } = span.find_strided_rows()?;
        let layouts = [[list_factors(count), list_factors(width)].concat(), vec![count.clone(), width.clone()]];
        let pairs = pair_dimensions(layouts.iter().find(|layout| layout.len() == dimensions.len())?, dimensions);
        let scope = Scope::new(self.device, &self.known);
        pairs
            .iter()
            .all(|(expression, size)| scope.eval(expression).ok().is_none_or(|it| it == *size as u64))
            .then_some(pairs)
    }

    fn solve_all<'e>(&mut self, equations: impl Iterator<Item = &'e Equation<'e>> + Clone) {
        while let Some((equation, (field, value))) = equations.clone().find_map(|it| Some((it, self.solve(it)?))) {
            self.assign(field, value);
            self.inferred.push(InferredSize { field: field.to_owned(), value, tensor: equation.tensor.to_owned() });
        }
    }

    fn assign(&mut self, field: &'a str, value: u64) {
        self.unknown.retain(|unknown| *unknown != field);
        self.known.push((field, value));
    }

    /// The equation's only unknown and its only solution.
    fn solve(&self, Equation { expression, value, .. }: &Equation<'_>) -> Option<(&'a str, u64)> {
        let [&field] = *Vec::from_iter(self.unknown.iter().filter(|field| expression.uses_name(field))) else {
            return None;
        };
        // Bisection needs an expression that is monotonic in the field.
        if expression.parts().any(|part| part.get_operands(Op::Rem).is_some() && part.uses_name(field)) {
            return None;
        }
        let evaluate = |expression: &Expr, candidate| {
            Scope::new(self.device, &[&self.known[..], &[(field, candidate)]].concat()).eval(expression).ok()
        };
        let is_solution = |&candidate: &u64| evaluate(expression, candidate) == Some(*value);
        // An expression with no value is negative, and so below any size.
        let increasing = find_first(|candidate| evaluate(expression, candidate) >= Some(*value)).filter(is_solution);
        let first = increasing.or_else(|| find_first(|candidate| evaluate(expression, candidate) <= Some(*value)))?;
        let solutions = Vec::from_iter((first..).take_while(is_solution).take(MAX_SOLUTIONS + 1));
        let requirements = &self.entry.requirements;
        let mut valid = solutions.iter().filter(|&&it| requirements.iter().all(|r| evaluate(&r.holds, it) != Some(0)));
        match (solutions.as_slice(), valid.next()) {
            // The runtime reports a requirement that fails.
            (&[only], _) => Some((field, only)),
            // All strides that give one span address the same elements.
            (_, Some(&first)) if is_stride(self.entry, field) => Some((field, first)),
            (_, Some(&first)) if solutions.len() <= MAX_SOLUTIONS && valid.next().is_none() => Some((field, first)),
            _ => None,
        }
    }
}

/// Whether a tensor of the declared rank must have the declared dimensions.
fn is_shape_enforced(storage: &Storage) -> bool {
    !storage.writable && storage.scalar.is_some_and(|scalar| scalar != Scalar::U8)
}

fn pair_dimensions(shape: &[Expr], dimensions: &[usize]) -> Vec<(Expr, usize)> {
    shape.iter().cloned().zip(dimensions.iter().copied()).collect()
}

fn list_factors(product: &Expr) -> Vec<Expr> {
    match product.get_operands(Op::Mul) {
        Some(factors) => factors.iter().flat_map(list_factors).collect(),
        None => vec![product.clone()],
    }
}

/// The smallest `u32` for which a monotonic condition holds. It probes small values first, which cannot overflow.
fn find_first(holds: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut low, mut high) = (0, (0..=32).map(|bits| (1 << bits) - 1).find(|&probe| holds(probe))?);
    while low < high {
        let middle = low + (high - low) / 2;
        (low, high) = if holds(middle) { (low, middle) } else { (middle + 1, high) };
    }
    Some(high)
}
