//! Sorts a shader's resource variables into the caller's bindings, scratch buffers and derived uniforms.

use std::collections::{BTreeMap, HashMap};

use kernel_plan::{Binding, BindingKind, Expr, Field, Op, Resource, Scalar, Storage, Uniform};
use naga::{AddressSpace, GlobalVariable, Handle, Span, StorageAccess, Type, TypeInner, valid::GlobalUse};

use super::{
    directive::{Derived, Directives, Name, Shape},
    fields::{MAX_UNIFORM_SIZE, list_fields, shorten_name},
    host::{self, ArgumentType, EntryInterface, HostType, HostTypes},
    scope::Scope,
    texture,
};
use crate::{error::Fault, text::suggest, validate::Valid};

pub(super) struct Arguments<'a> {
    valid: &'a Valid,
    bindings: Vec<Binding>,
    pub resources: BTreeMap<Handle<GlobalVariable>, Resource>,
}

impl<'a> Arguments<'a> {
    /// The arguments of one entry point, or of the whole shader. It adds their types to the host's interface.
    pub fn new(
        valid: &'a Valid,
        directives: &Directives,
        entry_point: Option<usize>,
        types: &mut HostTypes,
    ) -> Result<Self, Fault> {
        let module = &valid.module;
        let mut arguments = Self { valid, bindings: Vec::new(), resources: BTreeMap::new() };
        let doc = entry_point.map(|index| types.docs.on("fn", &module.entry_points[index].name, Span::UNDEFINED));
        let mut entry = EntryInterface { doc: doc.unwrap_or_default(), arguments: Vec::new() };
        for shape in directives.buffers.iter().chain(&directives.scratch) {
            let is_storage = |space| matches!(space, AddressSpace::Storage { .. });
            if !is_writable(arguments.variable(&shape.name, "storage buffer", is_storage)?) && shape.overwritten {
                let message =
                    format!("`{}` is `overwritten`, so it must be `var<storage, read_write>`", shape.name.text);
                return Err(Fault::new(message).at(shape.name.place.clone()));
            }
        }
        let is_dispatched = |index: &usize| match entry_point {
            Some(entry_point) => *index == entry_point,
            None => directives.passes.iter().any(|pass| pass.entry_point.text == module.entry_points[*index].name),
        };
        let dispatched: Vec<_> = (0..module.entry_points.len()).filter(is_dispatched).collect();
        // naga puts a variable before the first function that uses it, and callers should see the order of the text.
        let span = |handle| module.global_variables.get_span(handle);
        let mut variables: Vec<_> = module.global_variables.iter().collect();
        variables.sort_by_key(|&(handle, _)| span(handle).to_range().map(|range| range.start));
        for (handle, variable) in variables {
            let is_unused = entry_point.is_some_and(|index| valid.info.get_entry_point(index)[handle].is_empty());
            if is_unused || (variable.binding.is_none() && variable.space != AddressSpace::Immediate) {
                continue;
            }
            let name = variable.name.clone().unwrap_or_default();
            let fault = |message: &str| Fault::new(format!("`{name}` {message}")).at(span(handle).to_range());
            let resource = if let Some(index) = directives.scratch.iter().position(|shape| shape.name.text == name) {
                if !is_writable(variable) {
                    return Err(fault("is scratch, so it must be `var<storage, read_write>`"));
                }
                Resource::Scratch(index)
            } else if let Some(index) = directives.derived.iter().position(|uniform| uniform.name.text == name) {
                Resource::Derived(index)
            } else {
                let shape = directives.buffers.iter().find(|shape| shape.name.text == name);
                let (mut kind, ty) =
                    arguments.describe(handle, shape.and_then(|shape| shape.scalar), types).map_err(fault)?;
                if let BindingKind::Storage(storage) = &mut kind {
                    let is_read = dispatched
                        .iter()
                        .any(|&index| valid.info.get_entry_point(index)[handle].contains(GlobalUse::READ));
                    storage.in_place = storage.writable && is_read && !shape.is_some_and(|shape| shape.overwritten);
                }
                entry.arguments.push((ty, types.docs.on("var", &name, span(handle))));
                arguments.bindings.push(Binding { name, kind });
                Resource::Binding(arguments.bindings.len() - 1)
            };
            arguments.resources.insert(handle, resource);
        }
        types.interface.entries.push(entry);
        arguments.shorten_field_names();
        Ok(arguments)
    }

    fn describe(
        &self,
        handle: Handle<GlobalVariable>,
        scalar: Option<Scalar>,
        types: &mut HostTypes,
    ) -> Result<(BindingKind, ArgumentType), &'static str> {
        let module = &self.valid.module;
        let variable = &module.global_variables[handle];
        if let AddressSpace::Uniform | AddressSpace::Immediate = variable.space {
            let size = module.types[variable.ty].inner.size(module.to_ctx());
            if size > MAX_UNIFORM_SIZE {
                return Err("is larger than the 64 KiB that a uniform may have; use a `var<storage>`");
            }
            let fields = (list_fields(module, variable).into_iter())
                .map(|(field, declaration)| Field { default: types.defaults.get(declaration), ..field });
            let uniform = Uniform { size, fields: fields.collect() };
            let kind = if variable.space == AddressSpace::Uniform {
                BindingKind::Uniform(uniform)
            } else {
                BindingKind::Immediate(uniform)
            };
            return Ok((kind, ArgumentType::Value(types.of(variable.ty))));
        }
        if variable.space == AddressSpace::Handle {
            return texture::describe(self.valid, handle).ok_or("has a type that kernels cannot bind");
        }
        let Layout { header_size, element, stride } = self.layout(variable.ty);
        let header = (header_size > 0).then(|| types.of(variable.ty));
        let host_element = match scalar {
            Some(scalar) => HostType::Scalar(scalar),
            None if element == variable.ty => types.of(element),
            None => types.element(element),
        };
        let storage = Storage {
            writable: is_writable(variable),
            in_place: false,
            header_size,
            element_size: scalar.map_or(stride, Scalar::size),
            scalar: scalar.or(host::sole_scalar(module, element)).filter(|_| header.is_none()),
            shape: None,
            exact: false,
        };
        Ok((BindingKind::Storage(storage), ArgumentType::Buffer { header, element: host_element }))
    }

    fn layout(&self, ty: Handle<Type>) -> Layout {
        let module = &self.valid.module;
        match &module.types[ty].inner {
            &TypeInner::Array { base, stride, .. } => Layout { header_size: 0, element: base, stride },
            inner @ TypeInner::Struct { members, .. } if inner.is_dynamically_sized(&module.types) => {
                let tail = &members[members.len() - 1];
                Layout { header_size: tail.offset, ..self.layout(tail.ty) }
            }
            inner => Layout { header_size: 0, element: ty, stride: inner.size(module.to_ctx()) },
        }
    }

    /// Drops `params.` from `params.rows`, unless that would make two names the same.
    fn shorten_field_names(&mut self) {
        let short = |name: &str| shorten_name(name).map(str::to_owned);
        let mut fields: Vec<_> = (self.bindings.iter_mut())
            .filter_map(|binding| match &mut binding.kind {
                BindingKind::Uniform(uniform) | BindingKind::Immediate(uniform) => Some(&mut uniform.fields),
                _ => None,
            })
            .flatten()
            .collect();
        let mut uses = HashMap::<String, usize>::new();
        for name in fields.iter().flat_map(|field| short(&field.name).into_iter().chain([field.name.clone()])) {
            *uses.entry(name).or_default() += 1;
        }
        for field in &mut fields {
            if let Some(name) = short(&field.name).filter(|name| uses[name] == 1) {
                field.name = name;
            }
        }
    }

    pub fn scope<'d>(&self, directives: &'d Directives) -> Result<Scope<'d>, Fault> {
        let fields = self.bindings.iter().flat_map(|binding| binding.kind.fields());
        Scope::new(fields.cloned().collect(), directives)
    }

    /// The bindings, with their declared shapes.
    pub fn shaped(&mut self, directives: &Directives, scope: &Scope) -> Result<Vec<Binding>, Fault> {
        for shape in &directives.buffers {
            if let Some(BindingKind::Storage(storage)) = self
                .bindings
                .iter_mut()
                .find(|binding| binding.name == shape.name.text)
                .map(|binding| &mut binding.kind)
            {
                if storage.shape.is_some() {
                    return Err(
                        Fault::new(format!("`{}` already has a shape", shape.name.text)).at(shape.name.place.clone())
                    );
                }
                storage.shape =
                    Some(shape.dimensions.iter().map(|dimension| scope.resolve(dimension)).collect::<Result<_, _>>()?);
                storage.exact = shape.exact;
            }
        }
        Ok(std::mem::take(&mut self.bindings))
    }

    /// The size of a scratch buffer.
    pub fn bytes(&self, shape: &Shape, scope: &Scope) -> Result<Expr, Fault> {
        let Layout { header_size, stride, .. } = self.layout(self.variable(&shape.name, "variable", |_| true)?.ty);
        let element = Expr::Number(shape.scalar.map_or(stride, Scalar::size).into());
        let elements = shape
            .dimensions
            .iter()
            .try_fold(element, |size, dimension| Ok(Expr::apply(Op::Mul, [size, scope.resolve(dimension)?])))?;
        Ok(if header_size == 0 { elements } else { Expr::apply(Op::Add, [elements, Expr::Number(header_size.into())]) })
    }

    /// The words of a uniform whose members are given by `//@ set`.
    pub fn derived(&self, Derived { name: uniform, members }: &Derived, scope: &Scope) -> Result<Vec<Expr>, Fault> {
        let variable = self.variable(uniform, "uniform", |space| space == AddressSpace::Uniform)?;
        let fields = Vec::from_iter(list_fields(&self.valid.module, variable).into_iter().map(|(field, _)| field));
        let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let mut words = vec![None; fields.len()];
        for (member, value) in members {
            let name = format!("{}.{}", uniform.text, member.text);
            let index = names.iter().position(|known| *known == name).ok_or_else(|| {
                Fault::new(format!("the uniform `{}` has no member `{}`", uniform.text, member.text))
                    .at(member.place.clone())
                    .help(suggest(&name, &names))
            })?;
            let value = scope.resolve(value)?;
            if words[index].replace(value.clone()).is_some_and(|earlier| earlier != value) {
                return Err(Fault::new(format!("`{name}` is already set")).at(member.place.clone()));
            }
        }
        let size = self.valid.module.types[variable.ty].inner.size(self.valid.module.to_ctx());
        let is_words = size as usize == 4 * fields.len() && fields.iter().all(|field| field.scalar == Scalar::U32);
        words.into_iter().collect::<Option<_>>().filter(|_| is_words).ok_or_else(|| {
            Fault::new(format!("each member of the derived uniform `{}` must be a `u32` that is `set`", uniform.text))
                .at(uniform.place.clone())
        })
    }

    fn variable(
        &self,
        name: &Name,
        noun: &str,
        wanted: impl Fn(AddressSpace) -> bool,
    ) -> Result<&'a GlobalVariable, Fault> {
        let candidates = || {
            self.valid
                .module
                .global_variables
                .iter()
                .map(|(_, variable)| variable)
                .filter(|variable| wanted(variable.space))
        };
        candidates().find(|variable| variable.name.as_ref() == Some(&name.text)).ok_or_else(|| {
            Fault::new(format!("no {noun} is named `{}`", name.text))
                .at(name.place.clone())
                .help(suggest(&name.text, &Vec::from_iter(candidates().filter_map(|variable| variable.name.as_ref()))))
        })
    }
}

/// A storage variable as a header and elements. One that is not an array is a single element.
struct Layout {
    header_size: u32,
    element: Handle<Type>,
    stride: u32,
}

fn is_writable(variable: &GlobalVariable) -> bool {
    matches!(variable.space, AddressSpace::Storage { access } if access.contains(StorageAccess::STORE))
}
