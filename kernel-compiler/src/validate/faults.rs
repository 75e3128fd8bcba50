//! naga's errors in the user's terms, with hints for the common ones.

use std::error::Error;

use naga::{
    Module, TypeInner, WithSpan,
    back::binary_operation_str,
    common::wgsl::TypeContext,
    front::wgsl::ParseError,
    proc::TypeResolution,
    valid::{EntryPointError, ExpressionError, FunctionError, ValidationError},
};

use crate::{
    error::Fault,
    text::{line_at, lower_first},
    uniformity::Violation,
    wgsl,
};

pub(super) fn of_parse(error: &ParseError, code: &str) -> Fault {
    let fault = Fault {
        message: lower_first(error.message()),
        labels: error.labels().filter_map(|(span, text)| Some((span.to_range()?, text.to_owned()))).collect(),
        notes: error.notes().map(lower_first).collect(),
        help: None,
    };
    if fault.message.contains("`f16`") && fault.message.contains("not enabled") {
        return Fault::new("`f16` is used but not enabled")
            .at(fault.labels.into_iter().next().map(|(range, _)| range))
            .help("add `enable f16;` at the top of the file".to_owned());
    }
    if let Some(operands) = fault.message.strip_prefix("incompatible operands: Logical")
        && let Some((operation, ty)) = operands.trim_end_matches(", _)").split_once('(')
    {
        let operator = if operation == "And" { "&" } else { "|" };
        return Fault { message: format!("cannot apply `{operator}{operator}` to `{ty}`"), ..fault }
            .help(ty.ends_with("<bool>").then(|| format!("use `{operator}` on vectors of `bool`")));
    }
    let line = fault.labels.first().map_or("", |(range, _)| line_at(code, range.start));
    let help = if ["{{ ", "{%", "{#"].iter().any(|tag| line.contains(tag)) {
        Some("Tera's tags are rendered only in a file whose name ends in `.wgsl.tera`")
    } else if line.starts_with('#') || line.starts_with("import ") {
        Some("WGSL has no preprocessor; a `.wgsl.tera` file can use `{% include %}` and `{% if %}`")
    } else {
        None
    };
    fault.help(help.map(str::to_owned))
}

pub(super) fn of_validation(error: &WithSpan<ValidationError>, module: &Module, code: &str) -> Fault {
    // The spans and the chain of causes both run from the outermost item to the mistake itself.
    let place = error.spans().filter_map(|(span, _)| span.to_range()).last().or_else(|| match error.as_inner() {
        ValidationError::EntryPoint { name, .. } => wgsl::find_function(code, name),
        ValidationError::Layouter(cause) => module.types.get_span(cause.ty).to_range(),
        _ => None,
    });
    match error.as_inner() {
        ValidationError::EntryPoint { name, source: EntryPointError::BindingCollision(_), .. } => {
            Fault::new(format!("`{name}` uses two variables with this `@group` and `@binding`")).at(place)
        }
        outermost => {
            let chain = std::iter::successors(Some(outermost as &dyn Error), |&cause| cause.source());
            let mut causes: Vec<_> = chain.map(|cause| describe(cause, module)).collect();
            let message = causes.pop().unwrap_or_default();
            // The excerpt already shows which item "is invalid".
            causes.retain(|cause| place.is_none() || !cause.ends_with("is invalid"));
            Fault { notes: causes, ..Fault::new(message).at(place) }
        }
    }
}

/// One of naga's errors, with types as WGSL writes them.
fn describe(cause: &(dyn Error + 'static), module: &Module) -> String {
    let name = |ty: &TypeInner| module.to_ctx().type_resolution_to_string(&TypeResolution::Value(ty.clone()));
    match cause.downcast_ref() {
        Some(ExpressionError::InvalidBinaryOperandTypes { op, lhs_type, rhs_type, .. }) => {
            format!("cannot apply `{}` to `{}` and `{}`", binary_operation_str(*op), name(lhs_type), name(rhs_type))
        }
        Some(ExpressionError::SelectValuesTypeMismatch { accept, reject }) => {
            format!("`select` cannot choose between `{}` and `{}`", name(reject), name(accept))
        }
        Some(ExpressionError::SelectConditionNotABool { actual }) => {
            format!("the condition of `select` is `{}`, not `bool`", name(actual))
        }
        _ if let Some(FunctionError::InvalidStoreTypes { .. }) = cause.downcast_ref() => {
            "the assigned value does not have the type of its target".to_owned()
        }
        _ if let Some(FunctionError::InvalidReturnType { expression: None, .. }) = cause.downcast_ref() => {
            "this function must return a value on every path".to_owned()
        }
        _ => without_handles(&lower_first(&cause.to_string())),
    }
}

pub(super) fn of_uniformity(Violation { message, labels, notes }: Violation) -> Fault {
    let labels = labels.into_iter().filter_map(|(span, text)| Some((span.to_range()?, text))).collect();
    Fault { message, labels, notes, help: None }
}

/// Drops the indices into naga's arenas, such as ` [12]`, which mean nothing to the reader.
fn without_handles(message: &str) -> String {
    let mut parts = message.split(" [");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |kept, part| match part.split_once(']') {
        Some((index, rest)) if index.parse::<u32>().is_ok() => kept + rest,
        _ => kept + " [" + part,
    })
}
