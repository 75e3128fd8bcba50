//! `uniform_buffer_standard_layout`: naga requires a uniform's arrays and structs to be aligned to 16 bytes.
//!
//! A uniform that is laid out otherwise is declared as an array of `vec4<u32>`, and each read of it becomes a call of a
//! function that assembles the value from those words.

use std::collections::HashMap;

use naga::{
    AddressSpace, ArraySize, Module, Scalar, ScalarKind, TypeInner, VectorSize, common::wgsl::TypeContext,
    proc::TypeResolution,
};

use super::{
    Code, Edits, PREFIX, Syntax,
    source::code,
    syntax::{Declaration, DeclarationId, ExpressionId, ExpressionKind},
};

/// A reference or a pointer into a uniform.
#[derive(Clone)]
struct View {
    variable: DeclarationId,
    ty: TypeResolution,
    /// In bytes, as a `u32` expression.
    offset: Code,
    is_pointer: bool,
}

pub(super) fn lower(syntax: &Syntax, module: &Module, edits: &mut Edits) {
    let is_aligned = find_aligned_types(module);
    let uniforms = module.global_variables.iter().map(|(_, variable)| variable);
    let uniforms =
        uniforms.filter(|variable| variable.space == AddressSpace::Uniform && !is_aligned[variable.ty.index()]);
    let types: HashMap<_, _> = uniforms.map(|variable| (variable.name.as_deref(), variable.ty)).collect();
    // The views that names stand for, and those of the expressions that are not part of a longer access.
    let (mut named, mut outermost) = (HashMap::new(), HashMap::<ExpressionId, View>::new());
    for (id, variable) in syntax.list_globals("var") {
        if let Some((&ty, declared)) = types.get(&Some(variable.name)).zip(variable.ty)
            && !module.types[ty].inner.is_dynamically_sized(&module.types)
        {
            let length = module.types[ty].inner.size(module.to_ctx()).div_ceil(16);
            edits.replace(syntax.get_range(declared), format!("array<vec4<u32>, {length}>"));
            named.insert(
                id,
                View { variable: id, ty: TypeResolution::Handle(ty), offset: "0u".into(), is_pointer: false },
            );
        }
    }
    let lets = syntax.declarations.iter().enumerate().filter(|(_, declaration)| declaration.keyword == "let");
    let lets: HashMap<_, _> = lets.filter_map(|(id, declaration)| Some((declaration.initializer?, id))).collect();
    for (id, expression) in syntax.expressions.iter().enumerate() {
        let view = match expression.kind {
            ExpressionKind::Name { declaration: Some(declaration), .. } if !expression.requires_constant => {
                named.get(&declaration).cloned()
            }
            ExpressionKind::Parenthesized(inner) => outermost.remove(&inner),
            ExpressionKind::Unary(operator @ ("&" | "*"), operand) => {
                outermost.remove(&operand).map(|view| View { is_pointer: operator == "&", ..view })
            }
            ExpressionKind::Index(base, _) | ExpressionKind::Member(base, _) => {
                let view = outermost.get(&base).and_then(|view| select_part(syntax, module, view, &expression.kind));
                view.inspect(|_| _ = outermost.remove(&base))
            }
            _ => None,
        };
        match (view, lets.get(&id)) {
            // A pointer becomes its offset.
            (Some(view), Some(&declaration)) if view.is_pointer => {
                let Declaration { name, range, .. } = &syntax.declarations[declaration];
                edits.replace(range.clone(), code![format!("let {name} = "), view.offset]);
                named.insert(declaration, View { offset: code![*name], ..view });
            }
            (view, _) => outermost.extend(view.map(|view| (id, view))),
        }
    }
    let mut loaders = Loaders { syntax, module, edits, names: HashMap::new() };
    let mut outermost = Vec::from_iter(outermost);
    outermost.sort_by_key(|(id, _)| *id);
    for (id, view) in outermost {
        let loader = loaders.declare(view.variable, &view.ty);
        loaders.edits.replace(syntax.get_range(id), code![loader, "(", view.offset, ")"]);
    }
}

/// For each type, whether naga takes it as a uniform. A type comes after those that it contains.
fn find_aligned_types(module: &Module) -> Vec<bool> {
    let mut is_aligned = Vec::<bool>::new();
    for (_, ty) in module.types.iter() {
        is_aligned.push(match ty.inner {
            TypeInner::Array { base, stride, .. } => is_aligned[base.index()] && stride % 16 == 0,
            TypeInner::Struct { ref members, .. } => members.iter().enumerate().all(|(index, member)| {
                let next_offset = members.get(index + 1).map_or(u32::MAX, |next| next.offset);
                is_aligned[member.ty.index()]
                    && match module.types[member.ty].inner {
                        TypeInner::Array { .. } => member.offset % 16 == 0,
                        TypeInner::Struct { span, .. } => {
                            member.offset % 16 == 0 && (next_offset - member.offset) / 16 >= span.div_ceil(16)
                        }
                        _ => true,
                    }
            }),
            _ => true,
        });
    }
    is_aligned
}

/// Returns the type, the count and the stride of the elements of an array, a matrix or a vector.
fn describe_elements(ty: &TypeInner) -> Option<(TypeResolution, u32, u32)> {
    Some(match *ty {
        TypeInner::Array { base, size: ArraySize::Constant(length), stride } => {
            (TypeResolution::Handle(base), length.get(), stride)
        }
        TypeInner::Matrix { columns, rows, scalar } => {
            let stride = u32::from(scalar.width) * if rows == VectorSize::Bi { 2 } else { 4 };
            (TypeResolution::Value(TypeInner::Vector { size: rows, scalar }), columns.into(), stride)
        }
        TypeInner::Vector { size, scalar } => {
            (TypeResolution::Value(TypeInner::Scalar(scalar)), size.into(), scalar.width.into())
        }
        _ => return None,
    })
}

/// Applies an index or a struct's member to a view. A swizzle applies to the loaded vector instead.
fn select_part(syntax: &Syntax, module: &Module, view: &View, access: &ExpressionKind) -> Option<View> {
    let (ty, offset) = match (access, view.ty.inner_with(&module.types)) {
        (ExpressionKind::Member(_, name), TypeInner::Struct { members, .. }) => {
            let member = members.iter().find(|member| member.name.as_deref() == Some(name))?;
            (TypeResolution::Handle(member.ty), code![format!("{}u", member.offset)])
        }
        (&ExpressionKind::Index(_, index), inner) => {
            let (ty, count, stride) = describe_elements(inner)?;
            (ty, code!["min(u32(", syntax.get_range(index), format!("), {}u) * {stride}u", count - 1)])
        }
        _ => return None,
    };
    Some(View { variable: view.variable, ty, offset: code![view.offset.clone(), " + ", offset], is_pointer: false })
}

struct Loaders<'s, 'a> {
    syntax: &'s Syntax<'a>,
    module: &'s Module,
    edits: &'s mut Edits,
    /// The function for each variable and type.
    names: HashMap<(DeclarationId, String), String>,
}

impl Loaders<'_, '_> {
    /// Returns the name of a function that loads a `ty` from a byte offset of `variable`.
    fn declare(&mut self, variable: DeclarationId, ty: &TypeResolution) -> String {
        let type_name = self.module.to_ctx().type_resolution_to_string(ty);
        if let Some(name) = self.names.get(&(variable, type_name.clone())) {
            return name.clone();
        }
        let (uniform, offset) = (self.syntax.declarations[variable].name, format!("{PREFIX}offset"));
        let construct = |parts: Vec<String>| format!("return {type_name}({});", parts.join(", "));
        let body = match *ty.inner_with(&self.module.types) {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                format!("return {};", load_scalar(uniform, &offset, scalar, &type_name))
            }
            TypeInner::Struct { ref members, .. } => construct(Vec::from_iter(members.iter().map(|member| {
                format!("{}({offset} + {}u)", self.declare(variable, &TypeResolution::Handle(member.ty)), member.offset)
            }))),
            ref inner => describe_elements(inner).map_or(construct(Vec::new()), |(element, count, stride)| {
                let (load, value, index) =
                    (self.declare(variable, &element), format!("{PREFIX}value"), format!("{PREFIX}index"));
                if count <= 4 {
                    return construct(
                        (0..count).map(|index| format!("{load}({offset} + {}u)", index * stride)).collect(),
                    );
                }
                format!(
                    "var {value}: {type_name}; for (var {index} = 0u; {index} < {count}u; {index}++) \
                     {{ {value}[{index}] = {load}({offset} + {index} * {stride}u); }} return {value};"
                )
            }),
        };
        let name = format!("{PREFIX}load_{}", self.names.len());
        let declaration = format!("fn {name}({offset}: u32) -> {type_name} {{ {body} }}");
        self.edits.declare(declaration, self.syntax.locate_token(uniform));
        self.names.insert((variable, type_name), name.clone());
        name
    }
}

fn load_scalar(uniform: &str, offset: &str, scalar: Scalar, type_name: &str) -> String {
    let load_word = |displacement| format!("{uniform}[{offset} / 16u][{offset} / 4u % 4u + {displacement}u]");
    let word = load_word(0);
    match (scalar.kind, scalar.width) {
        (ScalarKind::Float, 2) => format!("bitcast<vec2<f16>>({word})[{offset} / 2u % 2u]"),
        (_, 2) => format!("bitcast<{type_name}>(u16({word} >> ({offset} % 4u * 8u)))"),
        (_, 8) => format!("bitcast<{type_name}>(u64({word}) | (u64({}) << 32u))", load_word(1)),
        _ => format!("bitcast<{type_name}>({word})"),
    }
}
