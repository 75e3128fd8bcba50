//! Formulas: WGSL functions of one element, around which the compiler writes a kernel and derives the backward one.
//!
//! naga checks the file. `trace` turns its IR into a `graph`, `differentiate` adds the gradients, and `schedule`
//! divides the graph into stages and `print`s them for the templates in `templates/formula/`.

mod compensate;
mod differentiate;
mod functions;
mod graph;
mod library;
mod print;
mod schedule;
mod signature;
mod trace;

use std::{ops::Range, sync::Arc};

use serde::Serialize;

use self::{
    differentiate::differentiate,
    graph::{Graph, NodeId, Op},
    library::Library,
    schedule::Schedule,
    signature::{Argument, Shape, Signature, Tensor},
    trace::Tracer,
};
use crate::{Error, Result, error::Fault, parallel, template::File, text::line_at, validate::validate, wgsl};

/// Each takes four bytes of workgroup memory for each invocation.
const MAX_REDUCTIONS: usize = 48;

#[derive(Clone)]
pub(crate) struct Formula {
    pub file: Arc<File>,
    signature: Signature,
    graph: Graph,
    /// The node of each of the signature's tensors.
    tensor_nodes: Vec<NodeId>,
    result: NodeId,
    result_shape: Shape,
    first_reduction: Option<Range<usize>>,
}

/// Both directions of a formula of one argument, as the value of a template's `activation`.
#[derive(Serialize)]
pub(crate) struct Activation {
    forward: Schedule,
    backward: Schedule,
    /// The functions that either direction calls.
    library: Library,
}

/// Whether plain WGSL declares a formula.
pub(crate) fn is_formula(text: &str) -> bool {
    text.contains("formula") && signature::list_directives(text).any(|(_, keyword, _)| keyword == "formula")
}

impl Formula {
    pub fn parse(file: Arc<File>) -> Result<Self> {
        parallel::run_on_large_stack(|| Self::trace_file(&file)).map_err(|fault| explain(&file, fault))
    }

    fn trace_file(file: &Arc<File>) -> std::result::Result<Self, Fault> {
        let declarations = signature::declare_missing(&wgsl::without_comments(&file.text), &functions::EXTENSIONS);
        let valid = validate(&format!("{}{declarations}", file.text), false)?;
        let signature = Signature::parse(&file.text, &valid)?;

        let mut graph = Graph::default();
        let tensors = signature.tensors.iter().enumerate();
        let tensor_nodes =
            Vec::from_iter(tensors.map(|(index, tensor)| graph.tensor(index, tensor.shape != Shape::Rows)));
        let arguments = Vec::from_iter(signature.arguments.iter().map(|argument| match *argument {
            Argument::Tensor(index) => tensor_nodes[index],
            Argument::Field(index, ty) => graph.insert(Op::Field(index), &[], ty),
        }));
        let mut trace = Tracer::new(&valid, file.text.len(), &mut graph)
            .trace(&valid.module.functions[signature.function], arguments)
            .map_err(|fault| valid.source.trace_fault(fault))?;
        for range in [&mut trace.first_reduction, &mut trace.varying_return].into_iter().flatten() {
            *range = valid.source.trace_range(range.clone());
        }

        if signature.is_elementwise && trace.first_reduction.is_some() {
            return Err(Fault::new("a formula with no `buffer` directive is element-wise, and cannot reduce a row")
                .at(trace.first_reduction)
                .help(format!("declare `//@ buffer {}: [rows, cols]`", signature.tensors[0].name)));
        }
        let varies = graph[trace.result].varies;
        let result_shape = signature.result_shape.unwrap_or(if varies || signature.is_elementwise {
            Shape::Matrix
        } else {
            Shape::Rows
        });
        if varies && result_shape == Shape::Rows {
            return Err(Fault::new("`y` has the shape `[rows]`, and this result varies along the row")
                .at(trace.varying_return)
                .help("reduce it with `row_sum`, `row_mean` or `row_max`, or declare `y: [rows, cols]`".to_owned()));
        }
        let (file, result, first_reduction) = (file.clone(), trace.result, trace.first_reduction);
        Ok(Self { file, signature, graph, tensor_nodes, result, result_shape, first_reduction })
    }

    pub fn list_tensor_names(&self) -> Vec<String> {
        self.signature.tensors.iter().map(|tensor| tensor.name.clone()).collect()
    }

    /// Returns this formula with [compensated means](compensate), which costs a stage for each.
    pub fn compensate_means(&self) -> Self {
        let mut formula = self.clone();
        formula.result = compensate::compensate_means(&mut formula.graph, self.result);
        formula
    }

    /// Schedules the forward kernel.
    pub fn schedule_forward(&self) -> Result<Schedule> {
        self.schedule(&self.graph, self.signature.tensors.clone(), vec![(self.describe_result(), self.result)], false)
    }

    /// Schedules the backward kernel, without the gradients of the `frozen` tensors.
    pub fn schedule_backward(&self, frozen: &[&str]) -> Result<Schedule> {
        let (mut graph, tensors) = (self.graph.clone(), &self.signature.tensors);
        let dy = graph.tensor(tensors.len(), self.result_shape == Shape::Matrix);
        let gradients = differentiate(&mut graph, self.result, dy, &self.tensor_nodes);
        let inputs = tensors.iter().cloned().chain([self.describe_result().describe_gradient()]).collect();
        let trained = tensors.iter().zip(gradients).filter(|(tensor, _)| !frozen.contains(&tensor.name.as_str()));
        self.schedule(&graph, inputs, trained.map(|(tensor, id)| (tensor.describe_gradient(), id)).collect(), true)
    }

    /// Schedules both directions of a formula of one argument.
    pub fn schedule_activation(&self) -> Result<Activation> {
        if self.signature.arguments.len() > 1 || self.signature.tensors[0].shape != Shape::Matrix {
            let fault = Fault::new("an activation has one argument, which is an element of a matrix");
            return Err(explain(&self.file, fault.at(self.signature.name_range.clone())));
        }
        if self.first_reduction.is_some() {
            return Err(explain(
                &self.file,
                Fault::new("an activation cannot reduce a row").at(self.first_reduction.clone()),
            ));
        }
        let (forward, backward) = (self.schedule_forward()?, self.schedule_backward(&[])?);
        Ok(Activation { library: forward.library.merge(&backward.library), forward, backward })
    }

    /// Locates a fault of the generated shader `wgsl` in the file, if one of its directives or of its arguments' names
    /// causes it.
    pub fn trace_fault(&self, fault: &Fault, wgsl: &str) -> Option<Error> {
        let (range, _) = fault.labels.first()?;
        let find = |ranges: &[Range<usize>], text: &str| {
            ranges.iter().find(|&range| self.file.text[range.clone()].trim() == text).cloned()
        };
        if let Some(directive) = find(&self.signature.directives, line_at(wgsl, range.start)) {
            let error = Error::new(fault.message.clone()).help(fault.help.clone());
            return Some(error.at(&self.file, directive).notes(fault.notes.clone()));
        }
        let name = wgsl.get(range.clone())?;
        let argument = find(&self.signature.argument_ranges, name)?;
        let message = format!("an argument cannot be named `{name}`, since the generated kernel reserves `{name}`");
        Some(Error::new(message).at(&self.file, argument))
    }

    fn describe_result(&self) -> Tensor {
        Tensor { name: "y".to_owned(), shape: self.result_shape, doc: self.signature.result_doc.clone() }
    }

    fn schedule(
        &self,
        graph: &Graph,
        inputs: Vec<Tensor>,
        outputs: Vec<(Tensor, NodeId)>,
        is_backward: bool,
    ) -> Result<Schedule> {
        let mut schedule = Schedule::new(graph, &self.signature.fields, inputs, outputs, is_backward);
        schedule
            .directives
            .extend(self.signature.directives.iter().map(|range| self.file.text[range.clone()].to_owned()));
        if schedule.reduction_count > MAX_REDUCTIONS {
            let message = format!(
                "the kernel needs {} row reductions, and the limit is {MAX_REDUCTIONS}",
                schedule.reduction_count
            );
            return Err(explain(&self.file, Fault::new(message).at(self.signature.name_range.clone())));
        }
        Ok(schedule)
    }
}

/// Locates a fault in the formula's file. Labels past its text are left out, and with no other the fault is at its end.
fn explain(file: &Arc<File>, fault: Fault) -> Error {
    let offset = if fault.labels.is_empty() { 0 } else { file.text.trim_end().len() };
    let mut labels = fault.labels.into_iter().filter(|(range, _)| range.start < file.text.len()).peekable();
    let error = Error::new(fault.message).help(fault.help).notes(fault.notes);
    let error = if labels.peek().is_none() { error.at(file, offset..offset) } else { error };
    labels.fold(error, |error, (range, text)| error.label(file.locate(range), text))
}
