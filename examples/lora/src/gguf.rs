//! Reads a GGUF file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use gguf_rs_lib::prelude::{GGUFFileReader, GGUFTensorType, Metadata, MetadataValue};
use kernel_runtime::{bytemuck, f16};

use crate::kernels::{FORMATS, format_index};

/// An open GGUF file.
pub struct ModelFile {
    reader: GGUFFileReader<BufReader<File>>,
    unread: BTreeSet<String>,
    checksum: crc32fast::Hasher,
}

/// A tensor's contents.
#[derive(Clone)]
pub(crate) enum Tensor {
    /// Blocks as they lie in the file.
    Packed(Vec<u8>, GGUFTensorType),
    Dense(Vec<f32>),
}

impl ModelFile {
    /// Reads the header, and checks that every tensor lies within the file.
    pub fn open(path: &Path) -> Result<Self> {
        let reader = GGUFFileReader::new(BufReader::new(File::open(path)?))
            .map_err(|cause| anyhow!("it is damaged or is not a GGUF file; get a new copy ({cause})"))?;
        let unread = reader.tensor_names().into_iter().map(str::to_owned).collect();
        Ok(Self { reader, unread, checksum: crc32fast::Hasher::new() })
    }

    pub(crate) fn metadata(&self) -> &Metadata {
        self.reader.metadata()
    }

    pub(crate) fn get_string(&self, key: &str) -> Result<Option<&str>> {
        self.get_typed(key, "a string", MetadataValue::as_str)
    }

    pub(crate) fn get_bool(&self, key: &str) -> Result<Option<bool>> {
        self.get_typed(key, "a boolean", MetadataValue::as_bool)
    }

    pub(crate) fn get_integer(&self, key: &str) -> Result<Option<u64>> {
        self.get_typed(key, "an unsigned integer", MetadataValue::as_u64)
    }

    pub(crate) fn get_float(&self, key: &str) -> Result<Option<f32>> {
        self.get_typed(key, "a finite float that is not negative", |value| {
            value.as_f64().map(|value| value as f32).filter(|value| value.is_finite() && *value >= 0.0)
        })
    }

    pub(crate) fn get_array<'a, T>(
        &'a self,
        key: &str,
        convert: impl Fn(&'a MetadataValue) -> Option<T>,
    ) -> Result<Option<Vec<T>>> {
        self.get_typed(key, "an array of valid elements", |value| match value {
            MetadataValue::Array(array) => array.values.iter().map(convert).collect(),
            _ => None,
        })
    }

    /// A missing key is `None`, and a value that `convert` rejects is an error.
    fn get_typed<'a, T>(
        &'a self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&'a MetadataValue) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = self.metadata().get(key);
        value.map(|value| convert(value).with_context(|| format!("`{key}` must be {expected}"))).transpose()
    }

    pub(crate) fn tensor_names(&self) -> Vec<&str> {
        self.reader.tensor_names()
    }

    /// A tensor's dimensions, outermost first.
    pub(crate) fn shape(&self, name: &str) -> Result<Vec<u64>> {
        let info = self.reader.get_tensor_info(name).with_context(|| format!("the tensor `{name}` is missing"))?;
        Ok(info.shape().dims().iter().rev().copied().collect())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.reader.get_tensor_info(name).is_some()
    }

    pub(crate) fn tensor(&mut self, name: &str, shape: &[u32]) -> Result<Tensor> {
        let found = self.shape(name)?;
        ensure!(
            found.iter().copied().eq(shape.iter().map(|&size| u64::from(size))),
            "the tensor `{name}` has the shape {found:?}, but the metadata asks for {shape:?}"
        );
        let kind = self.reader.get_tensor_info(name).context("no tensor")?.tensor_type();
        let bytes = self.reader.load_tensor_data(name)?.context("no tensor")?.into_owned();
        self.unread.remove(name);
        self.checksum.update(&bytes);
        if format_index(kind).is_some() {
            return Ok(Tensor::Packed(bytes, kind));
        }
        let halves = || bytemuck::pod_collect_to_vec::<u8, u16>(&bytes).into_iter();
        Ok(Tensor::Dense(match kind {
            GGUFTensorType::F32 => bytemuck::pod_collect_to_vec(&bytes),
            GGUFTensorType::F16 => halves().map(|bits| f16::from_bits(bits).to_f32()).collect(),
            GGUFTensorType::BF16 => halves().map(|bits| f32::from_bits(u32::from(bits) << 16)).collect(),
            _ => bail!(
                "the tensor `{name}` has the unsupported type {}; use a model made of {}, F16, BF16 or F32",
                kind.name(),
                FORMATS.map(|format| format.kind.name()).join(", ")
            ),
        }))
    }

    pub(crate) fn vector(&mut self, name: &str, len: u32) -> Result<Vec<f32>> {
        match self.tensor(name, &[len])? {
            Tensor::Dense(values) => Ok(values),
            Tensor::Packed(..) => bail!("the tensor `{name}` is quantized, which only a matrix may be"),
        }
    }

    /// The checksum of all tensors. One that was never read, such as a bias, would silently be left out of the model.
    pub(crate) fn finish(self) -> Result<u32> {
        match self.unread.first() {
            Some(name) => bail!("the tensor `{name}` is not supported; use a plain Llama model"),
            None => Ok(self.checksum.finalize()),
        }
    }
}
