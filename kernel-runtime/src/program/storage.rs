//! A program's storage bindings with their shapes, for code that allocates a call's buffers without knowing the kernel.

use kernel_plan::{BindingKind, Scope, Storage};

use super::{Loaded, Values};
use crate::{Program, Result};

/// A storage binding under the uniforms of one call.
#[derive(Clone, Debug, PartialEq)]
pub struct StorageBinding<'a> {
    /// Its name in the WGSL.
    pub name: &'a str,
    /// Its access and its element type.
    pub storage: &'a Storage,
    /// Its dimensions, if the kernel declares them.
    pub shape: Option<Vec<usize>>,
}

impl StorageBinding<'_> {
    /// The number of elements in its shape.
    pub fn element_count(&self) -> Option<usize> {
        Some(self.shape.as_ref()?.iter().copied().fold(1, usize::saturating_mul))
    }

    /// The bytes of its header and of the elements in its shape.
    pub fn size(&self) -> Option<usize> {
        let element_bytes = self.element_count()?.saturating_mul(self.storage.element_size as usize);
        Some(element_bytes.saturating_add(self.storage.header_size as usize))
    }

    /// The number of whole elements in a buffer of `size` bytes.
    pub fn count_elements_in(&self, size: usize) -> usize {
        size.saturating_sub(self.storage.header_size as usize) / self.storage.element_size as usize
    }
}

impl Program {
    /// The storage bindings under these uniform fields, in the order that [`Call::buffers`](crate::Call::buffers) takes.
    ///
    /// # Errors
    /// If a field is unknown or out of range, one that a shape depends on is missing, or a requirement does not hold.
    pub fn storage_bindings(&self, fields: &[(&str, f64)]) -> Result<Vec<StorageBinding<'_>>> {
        let program = &*self.0;
        let evaluate = || {
            let mut values = Values::new(program);
            fields.iter().try_for_each(|&(name, value)| values.set_field(program, name, value))?;
            values.ensure_fields(program, |field| {
                program.entry.shape_expressions().any(|it| it.uses_name(&field.name))
            })?;
            program.evaluate_storage_bindings(&values.bytes)
        };
        program.named(evaluate())
    }

    /// The name of each storage binding that has a shape, and the elements that it needs for these uniform fields.
    ///
    /// # Errors
    /// As [`storage_bindings`](Self::storage_bindings).
    pub fn lengths(&self, fields: &[(&str, f64)]) -> Result<Vec<(&str, usize)>> {
        Ok(self.storage_bindings(fields)?.iter().filter_map(|it| Some((it.name, it.element_count()?))).collect())
    }

    /// As [`lengths`](Self::lengths), with each dimension.
    ///
    /// # Errors
    /// As [`storage_bindings`](Self::storage_bindings).
    pub fn shapes(&self, fields: &[(&str, f64)]) -> Result<Vec<(&str, Vec<usize>)>> {
        Ok(self.storage_bindings(fields)?.into_iter().filter_map(|it| Some((it.name, it.shape?))).collect())
    }
}

impl Loaded {
    pub fn evaluate_storage_bindings(&self, bytes: &[u8]) -> Result<Vec<StorageBinding<'_>>> {
        let integers = self.collect_integers(bytes);
        let scope = Scope::new(self.gpu.properties(), &integers);
        scope.compute_lengths(&self.entry)?;
        let mut bindings = Vec::new();
        for binding in &self.entry.bindings {
            if let BindingKind::Storage(storage) = &binding.kind {
                let evaluate = |dimension| Ok(scope.eval(dimension)? as usize);
                let shape = storage.shape.as_ref().map(|shape| shape.iter().map(evaluate).collect::<Result<_>>());
                bindings.push(StorageBinding { name: &binding.name, storage, shape: shape.transpose()? });
            }
        }
        Ok(bindings)
    }
}
