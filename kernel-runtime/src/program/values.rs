//! A call's uniforms as bytes.

use std::ops::Range;

use half::f16;
use kernel_plan::{BindingKind, Entry, Field, Scalar, Variant};
use smallvec::{SmallVec, smallvec};

use super::Loaded;
use crate::Result;
use crate::error::{ensure, error, index_of, listed};

/// Uniform bindings are whole multiples of this many bytes.
pub(super) const UNIFORM_ROW: usize = 16;

/// Where an entry's uniforms and immediates lie.
pub(crate) struct ValueLayout {
    /// Each binding's bytes among a call's values, in whole words; empty for one that is not a value.
    pub ranges: Vec<Range<usize>>,
    /// Each uniform's offset in a call's block of pooled memory.
    pub block_offsets: Vec<usize>,
    /// Where the derived uniforms start in that block, in which they come last.
    derived_start: usize,
    alignment: usize,
    /// Each field's name and type, and its offset among the values.
    fields: Vec<(String, Scalar, usize)>,
    /// The values that a call starts with: each field's default, and zeros elsewhere.
    default_bytes: Vec<u8>,
}

impl ValueLayout {
    pub fn new(entry: &Entry, limits: &wgpu::Limits) -> Self {
        let alignment = (limits.min_uniform_buffer_offset_alignment as usize).max(UNIFORM_ROW);
        let (mut ranges, mut block_offsets, mut packed, mut block) = (Vec::new(), Vec::new(), 0, 0);
        for binding in &entry.bindings {
            let size = match &binding.kind {
                BindingKind::Uniform(value) | BindingKind::Immediate(value) => {
                    (value.size as usize).next_multiple_of(4)
                }
                _ => 0,
            };
            ranges.push(packed..packed + size);
            block_offsets.push(block);
            packed += size;
            if let BindingKind::Uniform(_) = binding.kind {
                block += size.next_multiple_of(alignment);
            }
        }
        let offset = |binding: usize, offset: u32| ranges[binding].start + offset as usize;
        let fields = entry.fields().map(|(at, field)| (field.name.clone(), field.scalar, offset(at, field.offset)));
        let mut default_bytes = vec![0; packed];
        for (binding, field) in entry.fields() {
            if let Some(bytes) = field.default.and_then(|value| scalar_bytes(field.scalar, value)) {
                let size = field.scalar.size() as usize;
                default_bytes[offset(binding, field.offset)..][..size].copy_from_slice(&bytes[..size]);
            }
        }
        Self { fields: fields.collect(), ranges, block_offsets, derived_start: block, alignment, default_bytes }
    }

    /// The name and the value of each field that is a non-negative integer.
    pub fn decode_integers<'a>(&'a self, bytes: &[u8]) -> impl Iterator<Item = (&'a str, u64)> {
        self.fields.iter().filter_map(|(name, scalar, offset)| {
            Some((name.as_str(), decode_natural(*scalar, &bytes[*offset..][..scalar.size() as usize])?))
        })
    }

    /// Those fields as `rows=3 cols=5`.
    pub fn describe_integers(&self, bytes: &[u8]) -> String {
        Vec::from_iter(self.decode_integers(bytes).map(|(name, value)| format!("{name}={value}"))).join(" ")
    }

    /// The offset in a call's block of a variant's derived uniform. One past the last gives the block's size.
    pub fn derived_offset(&self, variant: &Variant, index: usize) -> usize {
        let sizes = variant.derived[..index].iter().map(|words| (4 * words.len()).next_multiple_of(self.alignment));
        self.derived_start + sizes.sum::<usize>()
    }
}

/// The uniforms and immediates of one call.
pub(crate) struct Values {
    pub bytes: SmallVec<[u8; 64]>,
    /// Whether each binding was given whole, and then whether each field was given alone.
    is_set: SmallVec<[bool; 32]>,
}

impl Values {
    pub fn new(program: &Loaded) -> Self {
        let ValueLayout { ranges, fields, default_bytes, .. } = &program.values;
        Self { bytes: SmallVec::from_slice(default_bytes), is_set: smallvec![false; ranges.len() + fields.len()] }
    }

    pub fn set(&mut self, program: &Loaded, name: &str, bytes: &[u8]) -> Result<()> {
        let index = program.binding_index(name)?;
        let (BindingKind::Uniform(value) | BindingKind::Immediate(value)) = &program.entry.bindings[index].kind else {
            return Err(error!(Argument, "`{name}` is not a uniform"));
        };
        let (size, actual) = (value.size as usize, bytes.len());
        ensure!(actual == size, Argument, "`{name}` takes {size} bytes, and was given {actual}");
        self.bytes[program.values.ranges[index].start..][..size].copy_from_slice(bytes);
        self.is_set[index] = true;
        Ok(())
    }

    pub fn set_field(&mut self, program: &Loaded, name: &str, value: f64) -> Result<()> {
        let ValueLayout { ranges, fields, .. } = &program.values;
        let index = index_of("field", name, fields.iter().map(|(name, ..)| name))?;
        let (_, scalar, offset) = fields[index];
        let bytes = scalar_bytes(scalar, value)
            .ok_or_else(|| error!(Argument, "the field `{name}` has the type {scalar}, which cannot hold {value}"))?;
        let size = scalar.size() as usize;
        self.bytes[offset..][..size].copy_from_slice(&bytes[..size]);
        self.is_set[ranges.len() + index] = true;
        Ok(())
    }

    /// Sets all values from the bytes of another call of the same program.
    #[cfg(not(target_family = "wasm"))]
    pub fn set_all(&mut self, bytes: &[u8]) {
        self.bytes.copy_from_slice(bytes);
        self.is_set.fill(true);
    }

    pub fn ensure_complete(&self, program: &Loaded) -> Result<()> {
        for (binding, &is_set) in program.entry.bindings.iter().zip(&self.is_set) {
            if let (BindingKind::Uniform(value) | BindingKind::Immediate(value), false) = (&binding.kind, is_set) {
                ensure!(!value.fields.is_empty(), Argument, "the uniform `{}` needs a value", binding.name);
                self.ensure_fields(program, |_| true)?;
            }
        }
        Ok(())
    }

    /// Checks that each `needed` field has a default or was set, alone or with its uniform.
    pub fn ensure_fields(&self, program: &Loaded, needed: impl Fn(&Field) -> bool) -> Result<()> {
        let (whole, alone) = self.is_set.split_at(program.entry.bindings.len());
        let fields = program.entry.fields().zip(alone);
        let missing = fields.filter(|&((binding, field), is_set)| {
            !is_set && !whole[binding] && field.default.is_none() && needed(field)
        });
        let missing: Vec<_> = missing.map(|((_, field), _)| &field.name).collect();
        ensure!(missing.is_empty(), Argument, "these fields need a value: {}", listed(missing));
        Ok(())
    }
}

impl Loaded {
    /// What expressions can read of a call: the fields that are non-negative integers, and the overrides.
    pub fn collect_integers(&self, bytes: &[u8]) -> SmallVec<[(&str, u64); 16]> {
        let mut integers = SmallVec::new();
        integers.extend(self.values.decode_integers(bytes));
        for constant in &self.overrides {
            integers.push((constant.qualified_name.as_str(), constant.value as u64));
        }
        integers
    }
}

/// The value of an integer that is not negative.
fn decode_natural(scalar: Scalar, bytes: &[u8]) -> Option<u64> {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    let value = u64::from_le_bytes(word);
    match scalar {
        Scalar::F16 | Scalar::F32 | Scalar::F64 => None,
        Scalar::I16 | Scalar::I32 | Scalar::I64 => (value >> (8 * bytes.len() - 1) == 0).then_some(value),
        Scalar::Bool | Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => Some(value),
    }
}

/// The value in little-endian order, if the type can hold it.
pub(super) fn scalar_bytes(scalar: Scalar, value: f64) -> Option<[u8; 8]> {
    let bits = 8 * scalar.size() as i32;
    let integer = |range: Range<f64>| (value.fract() == 0.0 && range.contains(&value)).then_some(value as i128 as u64);
    let float = |pattern: u64, finite: bool| (finite == value.is_finite()).then_some(pattern);
    let pattern = match scalar {
        Scalar::Bool => integer(0.0..2.0),
        Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => integer(0.0..2_f64.powi(bits)),
        Scalar::I16 | Scalar::I32 | Scalar::I64 => integer(-(2_f64.powi(bits - 1))..2_f64.powi(bits - 1)),
        Scalar::F16 => float(f16::from_f64(value).to_bits().into(), f16::from_f64(value).is_finite()),
        Scalar::F32 => float((value as f32).to_bits().into(), (value as f32).is_finite()),
        Scalar::F64 => Some(value.to_bits()),
    };
    pattern.map(u64::to_le_bytes)
}
