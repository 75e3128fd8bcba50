//! WGSL types as the host sees them.

use indexmap::IndexMap;
use kernel_plan::Scalar;
use naga::{ArraySize, Handle, Module, ScalarKind, Span, StructMember, Type, TypeInner, VectorSize};

use super::{defaults::Defaults, docs::Docs, fields::Declaration};

/// What generated code needs beyond the plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Interface {
    /// By name, each after those that it holds.
    pub structs: IndexMap<String, Struct>,
    /// In the order of the plan's entries.
    pub entries: Vec<EntryInterface>,
    /// Each override's documentation, by its name.
    pub overrides: IndexMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct EntryInterface {
    pub doc: String,
    /// Each binding's type and documentation, in the order of the entry's bindings.
    pub arguments: Vec<(ArgumentType, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ArgumentType {
    Value(HostType),
    Buffer { header: Option<HostType>, element: HostType },
    Texture,
    Sampler,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum HostType {
    Scalar(Scalar),
    /// A fixed array, a vector, or a matrix as its columns.
    Array(Box<HostType>, u32),
    /// A `vec3` that is an array's element, and so takes the room of a `vec4`.
    PaddedVec3(Scalar),
    /// A matrix with three rows and this many columns.
    Columns3(Scalar, u32),
    Struct(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Struct {
    pub doc: String,
    /// For a struct that ends in a runtime array, the bytes before that array, which is not among the members.
    pub size: u32,
    /// That of its widest scalar.
    pub alignment: u32,
    pub members: Vec<Member>,
    /// Whether a member has a default, directly or in a nested struct.
    pub has_defaults: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    pub name: String,
    pub doc: String,
    pub ty: HostType,
    pub offset: u32,
    pub size: u32,
    /// The declared default of a scalar, or of each component of a vector. Empty if there is none.
    pub defaults: Vec<Option<f64>>,
}

/// Finds the host's types, and adds the structs that it meets to the interface.
pub(super) struct HostTypes<'a> {
    pub module: &'a Module,
    pub docs: Docs<'a>,
    pub defaults: Defaults<'a>,
    pub interface: Interface,
}

impl HostTypes<'_> {
    pub fn of(&mut self, handle: Handle<Type>) -> HostType {
        self.add_structs(handle);
        describe_type(self.module, handle)
    }

    /// As [`of`](Self::of), for the element of an array.
    pub fn element(&mut self, handle: Handle<Type>) -> HostType {
        self.add_structs(handle);
        describe_element(self.module, handle)
    }

    fn add_structs(&mut self, handle: Handle<Type>) {
        let ty = &self.module.types[handle];
        let name = ty.name.as_deref().unwrap_or_default();
        match ty.inner {
            TypeInner::Array { base, .. } => self.add_structs(base),
            TypeInner::Struct { ref members, span } if !self.interface.structs.contains_key(name) => {
                let definition = self.define(name, members, span, self.module.types.get_span(handle));
                self.interface.structs.insert(name.to_owned(), definition);
            }
            _ => {}
        }
    }

    fn define(&mut self, name: &str, members: &[StructMember], size: u32, place: Span) -> Struct {
        let module = self.module;
        let (members, size) = match members.split_last() {
            Some((tail, header)) if module.types[tail.ty].inner.is_dynamically_sized(&module.types) => {
                (header, tail.offset)
            }
            _ => (members, size),
        };
        let members = Vec::from_iter(members.iter().map(|member| {
            let defaults = self.get_member_defaults(name, member);
            let name = member.name.clone().unwrap_or_default();
            let (doc, size) = (self.docs.on("", &name, place), module.types[member.ty].inner.size(module.to_ctx()));
            Member { name, doc, ty: self.of(member.ty), offset: member.offset, size, defaults }
        }));
        let alignment = members.iter().map(|member| self.alignment(&member.ty)).max().unwrap_or(1);
        let has_defaults = members.iter().any(|member| match &member.ty {
            HostType::Struct(nested) => self.interface.structs[nested].has_defaults,
            _ => !member.defaults.is_empty(),
        });
        Struct { doc: self.docs.on("struct", name, Span::UNDEFINED), size, alignment, members, has_defaults }
    }

    fn get_member_defaults(&self, parent: &str, member: &StructMember) -> Vec<Option<f64>> {
        let Some((size, part)) = self.module.types[member.ty].inner.vector_size_and_scalar() else { return Vec::new() };
        let offsets = (0..size.map_or(1, u32::from)).map(|component| member.offset + component * u32::from(part.width));
        let defaults: Vec<_> = offsets.map(|offset| self.defaults.get(Declaration { parent, offset })).collect();
        if defaults.iter().any(Option::is_some) { defaults } else { Vec::new() }
    }

    fn alignment(&self, ty: &HostType) -> u32 {
        match ty {
            HostType::Scalar(part) | HostType::PaddedVec3(part) | HostType::Columns3(part, _) => part.size(),
            HostType::Array(element, _) => self.alignment(element),
            HostType::Struct(name) => self.interface.structs[name].alignment,
        }
    }
}

/// Returns the host's form of a buffer's contents or of a constant.
pub(super) fn describe_type(module: &Module, handle: Handle<Type>) -> HostType {
    let array = |element, length| HostType::Array(Box::new(element), length);
    let ty = &module.types[handle];
    match ty.inner {
        TypeInner::Scalar(part) | TypeInner::Atomic(part) => HostType::Scalar(scalar(part)),
        TypeInner::Vector { size, scalar: part } => array(HostType::Scalar(scalar(part)), size as u32),
        TypeInner::Matrix { columns, rows: VectorSize::Tri, scalar: part } => {
            HostType::Columns3(scalar(part), columns as u32)
        }
        TypeInner::Matrix { columns, rows, scalar: part } => {
            array(array(HostType::Scalar(scalar(part)), rows as u32), columns as u32)
        }
        TypeInner::Array { base, size: ArraySize::Constant(length), .. } => {
            array(describe_element(module, base), length.get())
        }
        TypeInner::Struct { .. } => HostType::Struct(ty.name.clone().unwrap_or_default()),
        ref other => unreachable!("validation admits no {other:?} to a buffer or a list of literals"),
    }
}

fn describe_element(module: &Module, handle: Handle<Type>) -> HostType {
    match module.types[handle].inner {
        TypeInner::Vector { size: VectorSize::Tri, scalar: part } => HostType::PaddedVec3(scalar(part)),
        _ => describe_type(module, handle),
    }
}

pub(super) fn scalar(scalar: naga::Scalar) -> Scalar {
    match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => Scalar::Bool,
        (ScalarKind::Uint, 2) => Scalar::U16,
        (ScalarKind::Uint, 4) => Scalar::U32,
        (ScalarKind::Uint, _) => Scalar::U64,
        (ScalarKind::Sint, 2) => Scalar::I16,
        (ScalarKind::Sint, 4) => Scalar::I32,
        (ScalarKind::Sint | ScalarKind::AbstractInt, _) => Scalar::I64,
        (ScalarKind::Float, 2) => Scalar::F16,
        (ScalarKind::Float, 4) => Scalar::F32,
        (ScalarKind::Float | ScalarKind::AbstractFloat, _) => Scalar::F64,
    }
}

/// The type of the numbers in an array, a vector or a matrix.
pub(super) fn sole_scalar(module: &Module, handle: Handle<Type>) -> Option<Scalar> {
    match module.types[handle].inner {
        TypeInner::Array { base, .. } => sole_scalar(module, base),
        TypeInner::Atomic(part) => Some(scalar(part)),
        ref other => other.scalar().map(scalar),
    }
}
