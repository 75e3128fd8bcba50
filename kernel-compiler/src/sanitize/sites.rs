//! Finds the index expressions of a function that can be out of bounds, and what is done through each.

use std::{collections::BTreeMap, ops::Range};

use naga::{
    ArraySize, Block, Expression, Function, Handle, Override, ScalarKind, Span, Statement, TypeInner,
    valid::FunctionInfo,
};

use super::buffers::Buffers;
use crate::validate::Valid;

pub(super) type Sites = BTreeMap<Handle<Expression>, IndexSite>;

pub(super) struct IndexSite {
    /// The bytes of the whole expression, which ends with its closing bracket.
    pub range: Range<usize>,
    pub bound: Bound,
    pub is_signed: bool,
    pub is_read: bool,
    pub is_written: bool,
    /// The units of a buffer's element that are written through it, except by a dynamic component index.
    pub written_mask: u32,
    /// Where it selects a written component of a buffer's vector: the buffer, and the site that selects the vector.
    pub written_vector: Option<(usize, Handle<Expression>)>,
}

/// What an index must be below.
#[derive(Clone, Copy)]
pub(super) enum Bound {
    Constant(u32),
    Override(Handle<Override>),
    /// The length of the buffer with this index.
    Buffer(usize),
}

/// Finds a function's sites. It clears `tracks_writes` of each buffer with a write that no site covers.
pub(super) fn find_sites(valid: &Valid, function: &Function, info: &FunctionInfo, buffers: &mut Buffers) -> Sites {
    let mut finder = Finder { valid, function, info, buffers, sites: Sites::new() };
    for (handle, expression) in function.expressions.iter() {
        finder.sites.extend(finder.describe_site(handle).map(|site| (handle, site)));
        if let Expression::Load { pointer } = *expression {
            finder.update_sites(pointer, |site| site.is_read = true);
        }
    }
    visit_statements(&function.body, &mut |statement, _| match *statement {
        Statement::Store { pointer, .. } => finder.add_write(pointer),
        Statement::Atomic { pointer, .. } => {
            finder.update_sites(pointer, |site| site.is_read = true);
            finder.add_write(pointer);
        }
        Statement::CooperativeStore { ref data, .. } => {
            finder.update_sites(data.pointer, |site| site.is_written = true);
            finder.stop_tracking(data.pointer);
        }
        _ => {}
    });
    finder.sites
}

pub(super) fn visit_statements(block: &Block, visit: &mut impl FnMut(&Statement, Span)) {
    for (statement, &span) in block.span_iter() {
        visit(statement, span);
        match statement {
            Statement::Block(body) => visit_statements(body, visit),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                visit_statements(first, visit);
                visit_statements(second, visit);
            }
            Statement::Switch { cases, .. } => cases.iter().for_each(|case| visit_statements(&case.body, visit)),
            _ => {}
        }
    }
}

struct Finder<'a> {
    valid: &'a Valid,
    function: &'a Function,
    info: &'a FunctionInfo,
    buffers: &'a mut Buffers,
    sites: Sites,
}

impl Finder<'_> {
    fn describe_site(&self, handle: Handle<Expression>) -> Option<IndexSite> {
        let (base, index) = match self.function.expressions[handle] {
            Expression::Access { base, index } => (base, Some(index)),
            Expression::AccessIndex { base, .. } => (base, None),
            _ => return None,
        };
        let bound = self.find_buffer(base).map(Bound::Buffer).or_else(|| self.find_type_bound(base))?;
        // naga has checked a constant index against a constant length.
        if index.is_none() && matches!(bound, Bound::Constant(_)) {
            return None;
        }
        let range = self.function.expressions.get_span(handle).to_range()?;
        let is_signed = index.is_some_and(|index| self.get_type(index).scalar_kind() == Some(ScalarKind::Sint));
        self.valid.code[range.clone()].ends_with(']').then_some(IndexSite {
            range,
            bound,
            is_signed,
            is_read: false,
            is_written: false,
            written_mask: 0,
            written_vector: None,
        })
    }

    /// The index of the buffer whose array this expression points to.
    fn find_buffer(&self, array: Handle<Expression>) -> Option<usize> {
        let (variable, member) = match self.function.expressions[array] {
            Expression::AccessIndex { base, index } => (base, Some(index)),
            _ => (array, None),
        };
        let Expression::GlobalVariable(variable) = self.function.expressions[variable] else { return None };
        let (index, _, buffer) = self.buffers.get_full(&variable)?;
        (buffer.member == member).then_some(index)
    }

    fn find_type_bound(&self, indexed: Handle<Expression>) -> Option<Bound> {
        let inner = match self.get_type(indexed) {
            &TypeInner::Pointer { base, .. } => &self.valid.module.types[base].inner,
            inner => inner,
        };
        match *inner {
            TypeInner::Array { size: ArraySize::Constant(length), .. } => Some(Bound::Constant(length.get())),
            TypeInner::Array { size: ArraySize::Pending(length), .. } => Some(Bound::Override(length)),
            TypeInner::Vector { size, .. }
            | TypeInner::Matrix { columns: size, .. }
            | TypeInner::ValuePointer { size: Some(size), .. } => Some(Bound::Constant(size as u32)),
            _ => None,
        }
    }

    fn get_type(&self, expression: Handle<Expression>) -> &TypeInner {
        self.info[expression].ty.inner_with(&self.valid.module.types)
    }

    /// The pointer, then each expression that it is derived from. The last is a variable or an argument.
    fn list_chain(&self, pointer: Handle<Expression>) -> Vec<Handle<Expression>> {
        let get_base = |&handle: &Handle<Expression>| match self.function.expressions[handle] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => Some(base),
            _ => None,
        };
        std::iter::successors(Some(pointer), get_base).collect()
    }

    fn update_sites(&mut self, pointer: Handle<Expression>, update: impl Fn(&mut IndexSite)) {
        for handle in self.list_chain(pointer) {
            self.sites.entry(handle).and_modify(&update);
        }
    }

    fn add_write(&mut self, pointer: Handle<Expression>) {
        self.update_sites(pointer, |site| site.is_written = true);
        let chain = self.list_chain(pointer);
        let mut arrays = chain.iter().enumerate();
        let Some((depth, buffer)) = arrays.find_map(|(depth, &array)| Some((depth, self.find_buffer(array)?))) else {
            return;
        };
        let Some(&element) = chain[..depth].last().filter(|element| self.sites.contains_key(element)) else {
            return self.stop_tracking(pointer);
        };
        let unit_count = self.buffers[buffer].count_units();
        let mask = match (&self.function.expressions[pointer], self.sites.get_mut(&pointer)) {
            _ if pointer == element || unit_count == 1 => (1 << unit_count) - 1,
            (Expression::AccessIndex { index, .. }, _) => 1 << index,
            (_, Some(component)) => return component.written_vector = Some((buffer, element)),
            (_, None) => (1 << unit_count) - 1,
        };
        self.sites.entry(element).and_modify(|site| site.written_mask |= mask);
    }

    fn stop_tracking(&mut self, pointer: Handle<Expression>) {
        if let Some(buffer) = self.list_chain(pointer).into_iter().find_map(|array| self.find_buffer(array)) {
            self.buffers[buffer].checked.tracks_writes = false;
        }
    }
}
