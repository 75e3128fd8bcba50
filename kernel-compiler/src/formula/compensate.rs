//! Keeps the digits of `x - row_mean(x)` where the mean is far larger than the spread.

use super::graph::{Graph, NodeId, Op, Type};

/// Adds a copy of the computation of `result` in which each centered value is centered a second time, which removes the
/// rounding error of its mean. Returns the copy's result.
pub(super) fn compensate_means(graph: &mut Graph, result: NodeId) -> NodeId {
    let (mut copies, cols) = (Vec::from_iter(0..graph.len()), graph.cols());
    for id in graph.list_ancestors(&[result], |node| !node.operands.is_empty()) {
        let node = graph[id].clone();
        let operands = Vec::from_iter(node.operands.iter().map(|&operand| copies[operand]));
        copies[id] = graph.insert(node.op, &operands, node.ty);
        let is_mean_of = |mean: NodeId, value: NodeId| match (graph[mean].op, &graph[mean].operands[..]) {
            (Op::Infix("/"), &[sum, divisor]) => {
                divisor == cols && graph[sum].op == Op::RowSum && graph[sum].operands == [value]
            }
            _ => false,
        };
        if node.op == Op::Infix("-") && (is_mean_of(operands[1], operands[0]) || is_mean_of(operands[0], operands[1])) {
            // The error is zero in exact arithmetic, so it has no gradient.
            let error = graph.call_extension("row_mean", copies[id]);
            let error = graph.insert(Op::Detach, &[error], Type::F32);
            copies[id] = graph.sub(copies[id], error);
        }
        if let Some(name) = graph.names.get(&id).cloned() {
            graph.names.insert(copies[id], name);
        }
    }
    copies[result]
}
