//! The third stage: naga parses and validates rendered text, and the checks that naga lacks follow. Text that naga
//! rejects goes through [`lower`] and is tried again.

mod alignment;
mod backend;
mod faults;
mod features;
mod limits;
mod locate;

use naga::{
    Block, EntryPoint, Function, Module, ShaderStage, Span, Statement,
    compact::{KeepUnused, compact},
    front::wgsl::{Frontend, Options, ParseError},
    valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator},
};

pub(crate) use self::backend::{find_late_override, list_folded_accesses, needs_flat_workgroup};
use crate::{
    error::Fault,
    lower::{self, Rewrite, Source},
    uniformity, wgsl,
};

/// Each rewrite is followed by a new parse. Only assignments to ambiguous swizzles take one rewrite each.
const MAX_REWRITES: usize = 256;

/// A shader that wgpu accepts on any device with its features.
pub(crate) struct Valid {
    /// The rendered text after any portable rewrites. It traces this struct's spans back to the rendered text.
    pub source: Source,
    /// That text, but for `enable subgroups;`.
    pub wgsl: String,
    /// That text with its comments blanked.
    pub code: String,
    /// The text for wgpu, if that is not `wgsl`.
    pub native_wgsl: Option<String>,
    pub module: Module,
    pub info: ModuleInfo,
    pub features: Vec<String>,
}

impl Valid {
    /// Returns the text that a native plan holds.
    pub fn get_native_wgsl(&self) -> &str {
        self.native_wgsl.as_ref().unwrap_or(&self.wgsl)
    }
}

/// A shader that naga and its back ends accept as it is.
struct Accepted {
    module: Module,
    info: ModuleInfo,
    features: Vec<String>,
}

/// An error, and the shader's IR if naga could parse it.
type Rejection = Box<(Fault, Option<Module>)>;

pub(crate) fn validate(rendered: &str, mut needs_uniformity_check: bool) -> Result<Valid, Fault> {
    let mut source = Source::new(rendered);
    // The shader as it was before the first native rewrite.
    let mut portable = None;
    let mut rewrites = 0..MAX_REWRITES;
    let Accepted { mut module, mut info, features } = loop {
        limits::check_text(&source.code).map_err(|fault| source.trace_fault(fault))?;
        let (fault, module) = match accept(&source) {
            Ok(accepted) => break accepted,
            Err(rejection) => *rejection,
        };
        // A rewrite turns a store through a pointer to an element into a partial one, which the analysis is stricter on.
        if needs_uniformity_check
            && portable.is_none()
            && let Some(module) = &module
            && let Ok((info, _)) = features::validate(module, &source.code)
        {
            check_uniformity(module, &info, &source).map_err(|fault| source.trace_fault(fault))?;
            needs_uniformity_check = false;
        }
        let rewrite = rewrites.next().map_or(Ok(None), |_| lower::rewrite(&source, module.as_ref(), &fault));
        match rewrite.map_err(|fault| source.trace_fault(fault))? {
            Some(Rewrite::Portable(next)) => source = next,
            Some(Rewrite::Native(next)) => {
                let previous = std::mem::replace(&mut source, next);
                portable = portable.or(module.map(|module| (previous, module)));
            }
            None => return Err(source.trace_fault(add_missing_location(fault, &source))),
        }
    };

    let mut native_wgsl = None;
    if let Some(portable) = portable {
        native_wgsl = Some(wgsl::for_naga(&source.text, &source.code));
        (source, module) = portable;
        info = analyze_portable(&mut module, &source.code).map_err(|fault| source.trace_fault(fault))?;
    }
    let (wgsl, code) = (wgsl::for_naga(&source.text, &source.code), source.code.clone());
    alignment::check(&module, &wgsl, &code)
        .and_then(|()| if needs_uniformity_check { check_uniformity(&module, &info, &source) } else { Ok(()) })
        .map_err(|fault| source.trace_fault(fault))?;
    Ok(Valid { source, wgsl, code, native_wgsl, module, info, features })
}

fn accept(source: &Source) -> Result<Accepted, Rejection> {
    let module = parse_source(source).map_err(|fault| (fault, None))?;
    limits::check_module(&module, &source.code).map_err(|fault| (fault, None))?;
    let validated = features::validate(&module, &source.code);
    let validated = validated.map_err(|error| faults::of_validation(&error, &module, &source.code));
    match validated.and_then(|validated| backend::check(&module).map(|()| validated)) {
        Ok((info, features)) => Ok(Accepted { module, info, features }),
        Err(fault) => Err(Box::new((fault, Some(module)))),
    }
}

/// Points an error that has no range at the statement that causes it.
fn add_missing_location(fault: Fault, source: &Source) -> Fault {
    if !fault.labels.is_empty() {
        return fault;
    }
    let has_error = |source: &Source| accept(source).is_err_and(|rejection| rejection.0.message == fault.message);
    let range = locate::find_statement(source, has_error);
    fault.at(range)
}

/// Validates a shader without the two rules of naga that a native rewrite satisfies.
pub(crate) fn analyze_portable(module: &mut Module, code: &str) -> Result<ModuleInfo, Fault> {
    let flatten = |entry: &mut EntryPoint| {
        let flat_size = entry.workgroup_size.map(|extent| extent.min(1));
        std::mem::replace(&mut entry.workgroup_size, flat_size)
    };
    let sizes: Vec<_> = module.entry_points.iter_mut().map(flatten).collect();
    let flags = ValidationFlags::all() - ValidationFlags::STRUCT_LAYOUTS;
    let info = Validator::new(flags, Capabilities::all()).validate(module);
    module.entry_points.iter_mut().zip(sizes).for_each(|(entry, size)| entry.workgroup_size = size);
    info.map_err(|error| faults::of_validation(&error, module, code))
}

pub(crate) fn check_uniformity(module: &Module, info: &ModuleInfo, source: &Source) -> Result<(), Fault> {
    uniformity::check(module, info, source).map_err(faults::of_uniformity)
}

/// Each function and then each compute entry point. A function comes before its callers.
pub(crate) fn functions<'a>(
    module: &'a Module,
    info: &'a ModuleInfo,
) -> impl Iterator<Item = (&'a Function, &'a FunctionInfo)> {
    let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    functions.chain(compute_entry_points(module).map(|(index, entry)| (&entry.function, info.get_entry_point(index))))
}

/// Each function and then each entry point of any stage. A function comes before its callers.
pub(crate) fn list_all_functions(module: &Module) -> impl Iterator<Item = &Function> {
    let functions = module.functions.iter().map(|(_, function)| function);
    functions.chain(module.entry_points.iter().map(|entry| &entry.function))
}

/// Lists the statements of a block and of the blocks inside it, in the order of the text.
pub(crate) fn list_statements(block: &Block) -> impl Iterator<Item = (&Statement, &Span)> {
    let mut stack = vec![block.span_iter()];
    std::iter::from_fn(move || {
        loop {
            let Some(next) = stack.last_mut()?.next() else {
                stack.pop();
                continue;
            };
            match next.0 {
                Statement::Block(inner) => stack.push(inner.span_iter()),
                Statement::If { accept: first, reject: second, .. }
                | Statement::Loop { body: first, continuing: second, .. } => {
                    stack.extend([second, first].map(Block::span_iter));
                }
                Statement::Switch { cases, .. } => stack.extend(cases.iter().rev().map(|case| case.body.span_iter())),
                _ => {}
            }
            return Some(next);
        }
    })
}

/// Each with its index among all entry points.
pub(crate) fn compute_entry_points(module: &Module) -> impl Iterator<Item = (usize, &EntryPoint)> {
    module.entry_points.iter().enumerate().filter(|(_, entry)| entry.stage == ShaderStage::Compute)
}

/// What a pipeline for this entry point keeps of the module.
pub(crate) fn used_by(module: &Module, entry: &EntryPoint) -> Module {
    let mut used = module.clone();
    used.entry_points.retain(|other| (&other.name, other.stage) == (&entry.name, entry.stage));
    compact(&mut used, KeepUnused::No);
    used
}

pub(crate) fn parse_source(source: &Source) -> Result<Module, Fault> {
    parse(&wgsl::for_naga(&source.text, &source.code)).map_err(|error| match error {
        Some(error) => faults::of_parse(&error, &source.code),
        None => Fault::new("naga's parser panicked on this code")
            .help("look for a constant that is outside the range of its type".to_owned()),
    })
}

/// The error is `None` if naga panics, as it does on some invalid constants such as `u32(f16(70000))`.
pub(crate) fn parse(wgsl: &str) -> Result<Module, Option<ParseError>> {
    let options = Options { parse_doc_comments: false, capabilities: Capabilities::all() };
    std::panic::catch_unwind(|| Frontend::new_with_options(options).parse(wgsl)).map_err(|_| None)?.map_err(Some)
}
