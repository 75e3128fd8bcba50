//! `unrestricted_pointer_parameters`: naga passes only pointers to whole `function` and `private` variables.
//!
//! A function is copied for each combination of access paths that its callers pass. The copy takes the paths' indices
//! in place of the pointers, and starts by forming the pointers again, so its body stays as it is.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use naga::{AddressSpace, Module, common::wgsl::TypeContext};

use super::{
    Code, Edits, PREFIX, Shader, Syntax,
    control_flow::{expand_for_loops, prepend_statements},
    source::code,
    syntax::{Declaration, DeclarationId, ExpressionId, ExpressionKind, StatementKind},
};
use crate::{error::Fault, template::File, validate::list_all_functions};

/// What is known of a pointer at build time.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Path<'a> {
    root: Root,
    /// Each member's name, or `None` for an index.
    steps: Vec<Option<&'a str>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Root {
    Global(DeclarationId),
    /// A variable that naga can pass a pointer to, with the type of that pointer.
    Passed(String),
}

#[derive(Clone)]
struct Pointer<'a> {
    path: Path<'a>,
    /// The pointer to a `Root::Passed`, and then each index.
    operands: Vec<Code>,
}

/// A pointer or a reference as written: a name, and the `Index` and `Member` expressions that apply to it.
struct Access {
    name: ExpressionId,
    steps: Vec<ExpressionId>,
    is_pointer: bool,
}

/// A function, and the path of each parameter that it no longer takes as a pointer.
type Instance<'a> = (DeclarationId, Vec<Option<Path<'a>>>);

struct Specializer<'s, 'a> {
    syntax: &'s Syntax<'a>,
    /// The address space of each pointer parameter.
    parameter_spaces: HashMap<DeclarationId, AddressSpace>,
    /// The type of each local variable, by the offset of its declaration.
    local_types: HashMap<usize, String>,
    /// Each with the call that first needed it.
    instances: IndexMap<Instance<'a>, Option<ExpressionId>>,
    /// The pointer parameters and `let`s of the instance that is being rewritten.
    pointers: HashMap<DeclarationId, Pointer<'a>>,
}

pub(super) fn lower(Shader { syntax, module, .. }: &Shader, edits: &mut Edits) -> Result<(), Fault> {
    let Some(module) = module else { return Ok(()) };
    let mut specializer = Specializer::new(syntax, module);
    let mut copies = HashMap::<_, Vec<Code>>::new();
    let mut changed = HashSet::new();
    for (id, function) in syntax.list_globals("fn") {
        if function.children.iter().any(|&parameter| specializer.is_restricted(parameter)) {
            changed.insert(id);
        } else {
            specializer.instances.insert((id, vec![None; function.children.len()]), None);
        }
    }
    let (mut index, mut size) = (0, 0);
    while let Some((&(id, _), &call)) = specializer.instances.get_index(index) {
        let (function, instance_edits) = (&syntax.declarations[id], specializer.rewrite_instance(index)?);
        size += function.range.len();
        if size > File::MAX_SIZE {
            let message = format!("the copies of `{}` exceed the limit of {} MiB", function.name, File::MAX_SIZE >> 20);
            let notes =
                vec!["a function is copied for each combination of variables that it gets pointers into".into()];
            return Err(Fault { notes, ..Fault::new(message).at(call.map(|call| syntax.get_range(call))) });
        }
        copies.entry(id).or_default().push(instance_edits.expand(function.range.clone()));
        changed.extend((!instance_edits.is_empty()).then_some(id));
        index += 1;
    }
    for id in changed {
        edits.replace(syntax.declarations[id].range.clone(), Code::join(copies.remove(&id).unwrap_or_default(), "\n"));
    }
    Ok(())
}

impl<'s, 'a> Specializer<'s, 'a> {
    fn new(syntax: &'s Syntax<'a>, module: &Module) -> Self {
        let declarations: HashMap<_, _> = syntax.list_globals("fn").map(|(_, it)| (it.name, &it.children)).collect();
        let (mut parameter_spaces, mut local_types) = (HashMap::new(), HashMap::new());
        for function in list_all_functions(module) {
            let parameters = function.name.as_deref().and_then(|name| declarations.get(name)).copied();
            for (&parameter, argument) in parameters.into_iter().flatten().zip(&function.arguments) {
                parameter_spaces
                    .extend(module.types[argument.ty].inner.pointer_space().map(|space| (parameter, space)));
            }
            for (handle, variable) in function.local_variables.iter() {
                let offset = function.local_variables.get_span(handle).to_range().map(|range| range.start);
                local_types.extend(offset.map(|offset| (offset, module.to_ctx().type_to_string(variable.ty))));
            }
        }
        Self { syntax, parameter_spaces, local_types, instances: IndexMap::new(), pointers: HashMap::new() }
    }

    /// Whether naga rejects the parameter's type.
    fn is_restricted(&self, parameter: DeclarationId) -> bool {
        !matches!(self.parameter_spaces.get(&parameter), None | Some(AddressSpace::Function | AddressSpace::Private))
    }

    fn name_instance(&self, index: usize) -> String {
        let ((function, _), _) = self.instances.get_index(index).expect("the instance was added");
        format!("{PREFIX}{}_{index}", self.syntax.declarations[*function].name)
    }

    fn rewrite_instance(&mut self, index: usize) -> Result<Edits, Fault> {
        let ((id, paths), &call) = self.instances.get_index(index).expect("the instance was added");
        let (syntax, paths, mut edits) = (self.syntax, paths.clone(), Edits::default());
        let function = &syntax.declarations[*id];
        self.pointers.clear();
        let (mut parameters, mut pointer_lets, mut name_lets) = (Vec::new(), Vec::new(), Vec::new());
        for (&id, path) in function.children.iter().zip(paths) {
            let (name, ty) = (syntax.declarations[id].name, syntax.declarations[id].ty.expect("naga parsed a type"));
            // A parameter may have the name of a variable that a path starts at, so it gets its name after the paths.
            name_lets.push(code![format!("let {name} = {PREFIX}{name};")].locate(&syntax.locate_token(name)));
            let Some(path) = path else {
                parameters.push(code![format!("{PREFIX}{name}: "), syntax.get_range(ty)]);
                if self.parameter_spaces.contains_key(&id) {
                    let path = Path { root: Root::Passed(syntax.get_text(ty).to_owned()), steps: Vec::new() };
                    self.pointers.insert(id, Pointer { path, operands: vec![name.into()] });
                }
                continue;
            };
            let mut operands = Vec::new();
            let mut add_operand = |ty: &str| {
                // No parameter's name starts with a digit.
                let operand = format!("{PREFIX}{}_{name}", operands.len());
                parameters.push(code![format!("{operand}: {ty}")]);
                operands.push(code![operand.as_str()]);
                operand
            };
            let mut reference = match &path.root {
                Root::Global(variable) => syntax.declarations[*variable].name.to_owned(),
                Root::Passed(ty) => format!("(*{})", add_operand(ty)),
            };
            for step in &path.steps {
                reference += &step.map_or_else(|| format!("[{}]", add_operand("u32")), |member| format!(".{member}"));
            }
            pointer_lets.push(code![format!("let {PREFIX}{name} = &{reference};")].locate(&syntax.locate_token(name)));
            self.pointers.insert(id, Pointer { path, operands });
        }

        let statements = function.statements.clone();
        let lets: HashMap<_, _> = statements.clone().filter_map(|id| Some((id, self.capture_let(id)?))).collect();
        for expression in function.expressions.clone() {
            self.rewrite_call(expression, &mut edits)?;
        }
        if !edits.is_empty() {
            expand_for_loops(syntax, statements, |id| lets.contains_key(&id), &mut edits);
            lets.into_iter().for_each(|(id, code)| edits.replace(syntax.statements[id].range.clone(), code));
        }
        if call.is_some() {
            edits.replace(syntax.locate_token(function.name), self.name_instance(index));
            edits.replace(function.child_list.clone(), code!["(", Code::join(parameters, ", "), ")"]);
            prepend_statements(syntax, function, [pointer_lets, name_lets].concat(), &mut edits);
        }
        Ok(edits)
    }

    /// If the statement declares a pointer, records it and returns statements that also keep its operands, which may
    /// change or be shadowed before a call passes them.
    fn capture_let(&mut self, statement: usize) -> Option<Code> {
        let syntax = self.syntax;
        let StatementKind::Declaration(id) = syntax.statements[statement].kind else { return None };
        let declaration = &syntax.declarations[id];
        let initializer = declaration.initializer.filter(|_| declaration.keyword == "let")?;
        let access = self.parse_access(initializer).filter(|access| access.is_pointer)?;
        let mut pointer = self.resolve_access(&access)?;
        let mut captures = Vec::new();
        for (position, operand) in pointer.operands.iter_mut().enumerate() {
            let name = format!("{PREFIX}operand_{id}_{position}");
            captures.push(code![format!("let {name} = "), std::mem::replace(operand, name.into()), "; "]);
        }
        let mut operands = pointer.operands.iter().rev();
        let steps = access.steps.iter().rev().map(|&step| match syntax.expressions[step].kind {
            ExpressionKind::Member(_, member) => code![".", member],
            _ => code!["[", operands.next().expect("an index is an operand").clone(), "]"],
        });
        let mut steps: Vec<_> = steps.collect();
        steps.reverse();
        let base = if self.is_pointer_name(access.name) { "&(*" } else { "&(" };
        let head = declaration.range.start..syntax.get_range(initializer).start;
        self.pointers.insert(id, pointer);
        Some(code![Code::join(captures, ""), head, base, syntax.get_range(access.name), ")", Code::join(steps, "")])
    }

    fn rewrite_call(&mut self, call: ExpressionId, edits: &mut Edits) -> Result<(), Fault> {
        let syntax = self.syntax;
        let ExpressionKind::Call(callee, ref arguments) = syntax.expressions[call].kind else { return Ok(()) };
        let Some(id) = syntax.get_declaration(callee) else { return Ok(()) };
        let Declaration { keyword: "fn", name, children: parameters, .. } = &syntax.declarations[id] else {
            return Ok(());
        };
        // naga's parser has checked the arguments' types, but not their number.
        if arguments.len() != parameters.len() {
            let (expected, actual) = (parameters.len(), arguments.len());
            let message = format!("the number of arguments is {actual}, and `{name}` takes {expected}");
            return Err(Fault::new(message).at(syntax.get_range(call)));
        }
        let (mut paths, mut operands) = (Vec::new(), Vec::new());
        for (&parameter, &argument) in parameters.iter().zip(arguments) {
            let access = self.parse_access(argument).filter(|access| access.is_pointer);
            let pointer = access.and_then(|access| self.resolve_access(&access));
            let pointer = pointer.filter(|pointer| self.is_restricted(parameter) || !pointer.path.steps.is_empty());
            operands.extend(pointer.as_ref().map_or(vec![syntax.get_range(argument).into()], |it| it.operands.clone()));
            paths.push(pointer.map(|pointer| pointer.path));
        }
        if paths.iter().any(Option::is_some) {
            let entry = self.instances.entry((id, paths));
            let index = entry.index();
            entry.or_insert(Some(call));
            edits.replace(
                syntax.get_range(call),
                code![self.name_instance(index), "(", Code::join(operands, ", "), ")"],
            );
        }
        Ok(())
    }

    fn is_pointer_name(&self, name: ExpressionId) -> bool {
        self.syntax.get_declaration(name).is_some_and(|id| self.pointers.contains_key(&id))
    }

    fn parse_access(&self, expression: ExpressionId) -> Option<Access> {
        Some(match self.syntax.expressions[expression].kind {
            ExpressionKind::Name { .. } => {
                Access { name: expression, steps: Vec::new(), is_pointer: self.is_pointer_name(expression) }
            }
            ExpressionKind::Parenthesized(inner) => self.parse_access(inner)?,
            ExpressionKind::Unary(operator @ ("&" | "*"), operand) => {
                Access { is_pointer: operator == "&", ..self.parse_access(operand)? }
            }
            ExpressionKind::Index(base, _) | ExpressionKind::Member(base, _) => {
                let mut access = Access { is_pointer: false, ..self.parse_access(base)? };
                access.steps.push(expression);
                access
            }
            _ => return None,
        })
    }

    fn resolve_access(&self, access: &Access) -> Option<Pointer<'a>> {
        let (syntax, id) = (self.syntax, self.syntax.get_declaration(access.name)?);
        let variable = &syntax.declarations[id];
        let start_at = |root, operands| Pointer { path: Path { root, steps: Vec::new() }, operands };
        let mut pointer = match variable.keyword {
            "var" if variable.is_global => start_at(Root::Global(id), Vec::new()),
            "var" => {
                let ty = format!("ptr<function, {}>", self.local_types.get(&variable.range.start)?);
                start_at(Root::Passed(ty), vec![code!["&", variable.name]])
            }
            _ => self.pointers.get(&id)?.clone(),
        };
        for &step in &access.steps {
            pointer.path.steps.push(match syntax.expressions[step].kind {
                ExpressionKind::Index(_, index) => {
                    // `|` rejects an index that is not an integer, which `u32` would convert.
                    let range = syntax.get_range(index);
                    pointer.operands.push(code!["u32((", range.clone(), ") | 0)"].locate(&range));
                    None
                }
                ExpressionKind::Member(_, member) => Some(member),
                _ => unreachable!("a step is an index or a member"),
            });
        }
        Some(pointer)
    }
}
