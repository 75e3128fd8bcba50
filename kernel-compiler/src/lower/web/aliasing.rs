//! The specification's alias analysis: a call may not write a variable through one name and use it through another.

use std::collections::HashMap;

use naga::{Expression, Function, GlobalVariable, Handle, LocalVariable, Module, Statement};

use crate::{
    error::Fault,
    validate::{list_all_functions, list_statements},
};

/// The variable or the parameter that a pointer starts at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Root {
    Global(Handle<GlobalVariable>),
    Local(Handle<LocalVariable>),
    Parameter(usize),
}

pub(super) fn check(module: &Module) -> Result<(), Fault> {
    // For each function, whether it writes each root that it uses. A function comes before its callers.
    let mut summaries = Vec::<HashMap<Root, bool>>::new();
    for function in list_all_functions(module) {
        let mut summary = HashMap::new();
        let mut record =
            |root: Option<Root>, is_written| root.map(|root| *summary.entry(root).or_default() |= is_written);
        for (_, expression) in function.expressions.iter() {
            if let Expression::Load { pointer } = *expression {
                record(find_root(function, pointer), false);
            }
        }
        for (statement, span) in list_statements(&function.body) {
            match *statement {
                Statement::Store { pointer, .. } => _ = record(find_root(function, pointer), true),
                Statement::Call { function: callee, ref arguments, .. } => {
                    let mut accesses = HashMap::new();
                    for (&root, &is_written) in &summaries[callee.index()] {
                        let root = match root {
                            Root::Parameter(index) => find_root(function, arguments[index]),
                            Root::Global(_) => Some(root),
                            Root::Local(_) => None,
                        };
                        if root.is_some() && accesses.insert(root, is_written).is_some_and(|other| other || is_written)
                        {
                            let name = module.functions[callee].name.as_deref().unwrap_or_default();
                            let notes = vec![format!("`{name}` writes a variable that it also reaches in another way")];
                            return Err(Fault { notes, ..Fault::new("this call has an aliased pointer argument") }
                                .at(span.to_range())
                                .help("pass a copy of the value that is only read".to_owned()));
                        }
                        record(root, is_written);
                    }
                }
                _ => {}
            }
        }
        summaries.push(summary);
    }
    Ok(())
}

fn find_root(function: &Function, mut pointer: Handle<Expression>) -> Option<Root> {
    loop {
        match function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => pointer = base,
            Expression::GlobalVariable(variable) => return Some(Root::Global(variable)),
            Expression::LocalVariable(variable) => return Some(Root::Local(variable)),
            Expression::FunctionArgument(index) => return Some(Root::Parameter(index as usize)),
            _ => return None,
        }
    }
}
