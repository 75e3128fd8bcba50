//! Reading safetensors files, with errors that name the tensor, and the tensors that stand for bindings.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use kernel_plan::{Scalar, Storage};
use kernel_runtime::StorageBinding;
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensors};

pub struct TensorFile<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
}

impl<'a> TensorFile<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        Ok(Self { path, bytes: std::fs::read(path).with_context(|| describe_read_failure(path))? })
    }

    pub fn parse(&self) -> Result<SafeTensors<'_>> {
        let tensors = SafeTensors::deserialize(&self.bytes).or_else(|cause| {
            check_tensor_entries(&self.bytes)?;
            bail!("it is not a whole safetensors file: {cause}")
        });
        tensors.with_context(|| describe_read_failure(self.path))
    }
}

fn describe_read_failure(path: &Path) -> String {
    format!("cannot read `{}`", path.display())
}

/// The library says what is wrong but not where, so this fails on the first tensor whose bytes are amiss.
fn check_tensor_entries(file: &[u8]) -> Result<()> {
    let Some((header, data)) = file
        .split_first_chunk()
        .and_then(|(length, rest)| rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?))
    else {
        return Ok(());
    };
    let mut entries: BTreeMap<String, serde_json::Value> = serde_json::from_slice(header).unwrap_or_default();
    entries.remove("__metadata__");
    let mut tensors = Vec::new();
    for (name, entry) in entries {
        match serde_json::from_value::<TensorInfo>(entry) {
            Ok(info) => tensors.push((name, info)),
            Err(cause) => bail!("the header's entry for the tensor `{name}` is malformed: {cause}"),
        }
    }
    tensors.sort_by_key(|(_, info)| info.data_offsets);
    for (name, TensorInfo { dtype, shape, data_offsets: (start, end) }) in tensors {
        let bits = shape.iter().copied().fold(dtype.bitsize(), usize::saturating_mul);
        let (held, available) = (end.saturating_sub(start), data.len());
        ensure!(bits == held.saturating_mul(8), "the tensor `{name}` is {dtype} {shape:?}, but has {held} bytes");
        ensure!(
            end <= available,
            "it is truncated: the tensor `{name}` ends at byte {end} of the data, which has only {available}"
        );
    }
    Ok(())
}

/// The shape of a binding's tensor, which counts scalars where the binding counts elements.
pub fn compute_tensor_shape(binding: &StorageBinding<'_>) -> Option<Vec<usize>> {
    if binding.storage.header_size > 0 {
        return Some(vec![8 * binding.size()? / dtype(binding.storage.scalar).bitsize()]);
    }
    let components = Some(count_components(binding.storage)).filter(|&count| count > 1);
    Some(binding.shape.clone()?.into_iter().chain(components).collect())
}

/// The scalars of a tensor in each element of its binding.
pub fn count_components(storage: &Storage) -> usize {
    8 * storage.element_size as usize / dtype(storage.scalar).bitsize()
}

/// The type of a tensor that holds these scalars. Mixed ones are given as bytes.
pub fn dtype(scalar: Option<Scalar>) -> Dtype {
    match scalar {
        None | Some(Scalar::U8) => Dtype::U8,
        Some(Scalar::Bool) => Dtype::BOOL,
        Some(Scalar::U16) => Dtype::U16,
        Some(Scalar::I16) => Dtype::I16,
        Some(Scalar::F16) => Dtype::F16,
        Some(Scalar::U32) => Dtype::U32,
        Some(Scalar::I32) => Dtype::I32,
        Some(Scalar::F32) => Dtype::F32,
        Some(Scalar::U64) => Dtype::U64,
        Some(Scalar::I64) => Dtype::I64,
        Some(Scalar::F64) => Dtype::F64,
    }
}
