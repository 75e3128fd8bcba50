//! The tensors of an input file as the arguments of a kernel.

use std::borrow::Cow;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use kernel_plan::{BindingKind, Scalar, Storage, unravel_index};
use kernel_runtime::StorageBinding;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::infer::{InferredSize, infer_sizes};
use crate::launch::LoadedKernel;
use crate::tensors::{compute_tensor_shape, dtype};

/// An input file's tensors for one kernel.
pub struct Inputs<'a> {
    tensors: &'a SafeTensors<'a>,
    inferred: Vec<InferredSize>,
    negative_ignore_index: Option<i32>,
}

impl<'a> Inputs<'a> {
    /// Gives the kernel the uniforms that are among the tensors, and the sizes that their shapes determine.
    pub fn new(tensors: &'a SafeTensors<'a>, kernel: &mut LoadedKernel) -> Self {
        for binding in &kernel.program.entry().bindings {
            if let (BindingKind::Uniform(uniform) | BindingKind::Immediate(uniform), Ok(tensor)) =
                (&binding.kind, tensors.tensor(&binding.name))
            {
                let sizes = uniform.fields.iter().filter(|field| field.scalar == Scalar::U32).filter_map(|field| {
                    let bytes = tensor.data().get(field.offset as usize..)?.first_chunk()?;
                    Some((field.name.clone(), u32::from_le_bytes(*bytes).into()))
                });
                kernel.fields.splice(..0, sizes);
                kernel.uniforms.push((binding.name.clone(), tensor.data().to_vec()));
            }
        }
        let inferred = infer_sizes(kernel, tensors);
        Self { tensors, inferred, negative_ignore_index: kernel.get_negative_ignore_index() }
    }

    /// The checked bytes for a binding, if there is a tensor of its name.
    pub fn get_bytes(&self, binding: &StorageBinding<'_>) -> Result<Option<Cow<'a, [u8]>>> {
        let Ok(tensor) = self.tensors.tensor(binding.name) else { return Ok(None) };
        let bytes = self.convert_tensor(binding, &tensor)?;
        check_shape(binding, tensor.shape(), bytes.len()).map_err(|error| self.add_inferred_sizes(error))?;
        Ok(Some(bytes))
    }

    /// Fails if the kernel reads this buffer, or needs its size, and there is no tensor for it.
    pub fn ensure_present(&self, name: &str, storage: &Storage) -> Result<()> {
        let reason = match (storage.in_place, storage.writable) {
            _ if self.tensors.tensor(name).is_ok() => return Ok(()),
            (true, _) => ", which the kernel reads as well as writes",
            (false, true) if storage.shape.is_some() => return Ok(()),
            (false, true) => ", which gives that output its size",
            (false, false) => "",
        };
        let mut names = self.tensors.names();
        names.sort_unstable();
        bail!("the input has no tensor `{name}`{reason}; it has: {}", names.join(", "))
    }

    /// Adds the inferred sizes to an error that may follow from them.
    pub fn add_inferred_sizes(&self, error: Error) -> Error {
        let describe = |it: &InferredSize| format!("{} = {} from `{}`", it.field, it.value, it.tensor);
        let sizes = Vec::from_iter(self.inferred.iter().map(describe));
        if sizes.is_empty() { error } else { anyhow!("{error:#}\nnote: inferred {}", sizes.join(", ")) }
    }

    /// The tensor in the binding's type, to which only indices are converted.
    fn convert_tensor(&self, binding: &StorageBinding<'_>, tensor: &TensorView<'a>) -> Result<Cow<'a, [u8]>> {
        let (name, expected, bytes) = (binding.name, dtype(binding.storage.scalar), tensor.data());
        let indices: Vec<i64> = match (tensor.dtype(), expected) {
            (actual, _) if actual == expected => return Ok(bytes.into()),
            (Dtype::I32, Dtype::U32) => bytes.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it).into()).collect(),
            (Dtype::I64, Dtype::U32 | Dtype::I32) => {
                bytes.as_chunks().0.iter().map(|&it| i64::from_le_bytes(it)).collect()
            }
            (actual, _) => bail!("the tensor `{name}` is {actual}, and the kernel takes {expected}"),
        };
        let range = if expected == Dtype::U32 { 0..=u32::MAX.into() } else { i64::from(i32::MIN)..=i32::MAX.into() };
        let ignored = self.negative_ignore_index.map(i64::from);
        if let Some(position) = indices.iter().position(|index| !range.contains(index) && Some(*index) != ignored) {
            let (coordinates, index) = (unravel_index(position, tensor.shape()), indices[position]);
            let (min, max) = range.into_inner();
            bail!("`{name}{coordinates:?}` is {index}, outside the range {min} to {max} of the kernel's {expected}");
        }
        Ok(indices.into_iter().flat_map(|index| (index as u32).to_le_bytes()).collect())
    }
}

/// Checks the shape of a tensor that has `size` bytes in the binding's type.
fn check_shape(binding: &StorageBinding<'_>, actual: &[usize], size: usize) -> Result<()> {
    let (name, dtype) = (binding.name, dtype(binding.storage.scalar));
    let (Some(expected), Some(expected_size)) = (compute_tensor_shape(binding), binding.size()) else {
        let whole_elements = StorageBinding { shape: Some(vec![binding.count_elements_in(size)]), ..binding.clone() };
        let is_whole = whole_elements.size() == Some(size);
        return is_whole
            .then_some(())
            .with_context(|| format!("the tensor `{name}` has {size} bytes, and ends inside an element"));
    };
    // Another rank is taken for a reshape, but the same rank with other sizes is most likely a transposition.
    let is_transposed = dtype != Dtype::U8 && actual.len() == expected.len() && actual != expected;
    let count_scalars = |size| 8 * size / dtype.bitsize();
    ensure!(
        if size == expected_size { !is_transposed } else { size > expected_size && binding.storage.writable },
        "the tensor `{name}` has the shape {actual:?} ({} elements), and the kernel takes {expected:?} ({})",
        count_scalars(size),
        count_scalars(expected_size)
    );
    Ok(())
}
