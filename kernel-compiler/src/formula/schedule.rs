//! Divides a graph into stages, each a pass over the row that ends in one team reduction. The result is the variable
//! `formula` of the templates in `templates/formula/`.

use serde::Serialize;

use super::{
    graph::{Graph, NodeId, Op},
    library::Library,
    print::Printer,
    signature::{Field, Shape, Tensor},
};

#[derive(Serialize)]
pub(crate) struct Schedule {
    fields: Vec<Field>,
    inputs: Vec<Tensor>,
    outputs: Vec<Output>,
    /// The directives that the formula's file adds.
    pub(super) directives: Vec<String>,
    pub(super) library: Library,
    /// The inputs of the shape `[rows]` that it reads.
    row_loads: Vec<Load>,
    /// The statements for values of the row that need no reduction.
    row_code: Vec<String>,
    stages: Vec<Stage>,
    pub(super) reduction_count: usize,
    /// What the outputs need of each element.
    output_pass: Pass,
}

#[derive(Serialize)]
struct Output {
    #[serde(flatten)]
    tensor: Tensor,
    /// Whether it is a sum that is stored as f32 whatever `dtype` is.
    is_f32: bool,
    /// A vector, or a scalar for the shape `[rows]`. For `[cols]`, the term of one row.
    value: String,
}

/// An input, and the variable that the template defines for it.
#[derive(Serialize)]
struct Load {
    #[serde(flatten)]
    tensor: Tensor,
    variable: String,
}

/// The code for one vector of a row.
#[derive(Serialize)]
struct Pass {
    loads: Vec<Load>,
    code: Vec<String>,
}

#[derive(Serialize)]
struct Stage {
    pass: Pass,
    /// They do not depend on each other, so they share a barrier.
    reductions: Vec<Reduction>,
    /// The statements for the values of the row that follow from them.
    row_code: Vec<String>,
}

#[derive(Serialize)]
struct Reduction {
    /// The variable that the template defines for the result.
    name: String,
    op: &'static str,
    term: String,
}

impl Schedule {
    /// Schedules `outputs`, each a tensor with its node. `are_gradients` says that they are those of a backward kernel.
    pub(super) fn new(
        graph: &Graph,
        fields: &[Field],
        inputs: Vec<Tensor>,
        outputs: Vec<(Tensor, NodeId)>,
        are_gradients: bool,
    ) -> Self {
        let roots = Vec::from_iter(outputs.iter().map(|&(_, id)| id));
        let printer = Printer::new(graph, &roots, &inputs, fields);
        let row_nodes = Vec::from_iter(printer.live.iter().copied().filter(|&id| !graph[id].varies));
        let list_row_nodes = |stage: usize| row_nodes.iter().copied().filter(move |&id| graph[id].stage == stage);
        let list_loads = |nodes: &[NodeId]| {
            Vec::from_iter(nodes.iter().filter_map(|&id| {
                let Op::Tensor(index) = graph[id].op else { return None };
                Some(Load { tensor: inputs[index].clone(), variable: printer.get_text(id) })
            }))
        };
        // Each pass recomputes what it needs from the inputs, which take fewer registers than intermediate values.
        let create_pass = |roots: &[NodeId]| {
            let nodes = graph.list_ancestors(roots, |node| node.varies);
            Pass { loads: list_loads(&nodes), code: printer.print_statements(nodes) }
        };

        let stage_count = row_nodes.iter().map(|&id| graph[id].stage).max().unwrap_or(0);
        let stages = Vec::from_iter((1..=stage_count).map(|stage| {
            let reductions = Vec::from_iter(list_row_nodes(stage).filter(|&id| graph[id].is_reduction()));
            let terms = Vec::from_iter(reductions.iter().map(|&id| graph[id].operands[0]));
            let reductions = reductions.iter().zip(&terms).map(|(&id, &term)| Reduction {
                name: printer.get_text(id),
                op: if graph[id].op == Op::RowSum { "sum" } else { "max" },
                term: printer.get_text(term),
            });
            Stage {
                pass: create_pass(&terms),
                reductions: reductions.collect(),
                row_code: printer.print_statements(list_row_nodes(stage)),
            }
        }));
        let outputs = outputs.into_iter().map(|(tensor, id)| Output {
            value: if tensor.shape == Shape::Rows { printer.get_text(id) } else { printer.print_vector(id) },
            is_f32: are_gradients && tensor.shape != Shape::Matrix,
            tensor,
        });
        Self {
            fields: fields.to_vec(),
            outputs: outputs.collect(),
            directives: Vec::new(),
            row_loads: list_loads(&row_nodes),
            row_code: printer.print_statements(list_row_nodes(0)),
            reduction_count: stages.iter().map(|stage| stage.reductions.len()).sum(),
            stages,
            output_pass: create_pass(&roots),
            library: printer.library,
            inputs,
        }
    }
}
