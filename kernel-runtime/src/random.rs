//! Synthetic contents for a kernel's buffers, for benchmarks and tuning.

use half::f16;
use kernel_plan::Scalar;

use crate::error::error;
use crate::{Buffer, Gpu, Result, StorageBinding};

/// Random data repeats after this many scalars: four times a prime, so that each chunk is whole words and no row of a
/// tensor lines up with it.
const CHUNK_LENGTH: usize = 4 * 65_537;

impl Gpu {
    /// A buffer for each binding, with the same contents on every call.
    ///
    /// - Floats are random between -1 and 1.
    /// - Bytes, which hold quantized blocks, are random and finite whichever float they are read as.
    /// - Other integers rise from 0 to below the smallest dimension of any binding. That makes them valid as indices
    ///   into any of them, and as segment ids.
    /// - A struct of mixed types is zero.
    ///
    /// # Errors
    /// If a binding has no shape, or as [`zeros`](Self::zeros).
    pub fn create_random_buffers(&self, bindings: &[StorageBinding<'_>]) -> Result<Vec<Buffer<u8>>> {
        let dimensions = bindings.iter().flat_map(|binding| binding.shape.iter().flatten());
        let index_limit = dimensions.min().map_or(0, |&dimension| dimension as u64);
        let buffers = bindings.iter().zip(0..).map(|(binding, seed)| {
            let buffer = self.create_random_buffer(binding, index_limit, &mut fastrand::Rng::with_seed(seed));
            buffer.map_err(|error| error.within(format_args!("cannot create `{}`", binding.name)))
        });
        buffers.collect()
    }

    fn create_random_buffer(
        &self,
        binding: &StorageBinding<'_>,
        index_limit: u64,
        rng: &mut fastrand::Rng,
    ) -> Result<Buffer<u8>> {
        let mut buffer = self.zeros(binding.size().ok_or_else(|| error!(Argument, "it has no shape"))?)?;
        let Some(scalar) = binding.storage.scalar else { return Ok(buffer) };
        let (scalar_size, mut chunk) = (scalar.size() as usize, Vec::new());
        let length = buffer.len() / scalar_size;
        let is_random = matches!(scalar, Scalar::F16 | Scalar::F32 | Scalar::F64 | Scalar::U8);
        for start in (0..length).step_by(CHUNK_LENGTH) {
            let end = length.min(start + CHUNK_LENGTH);
            if start == 0 || !is_random {
                chunk.clear();
                for index in start..end {
                    let bits = match scalar {
                        Scalar::F16 => f16::from_f32(2.0 * rng.f32() - 1.0).to_bits().into(),
                        Scalar::F32 => (2.0 * rng.f32() - 1.0).to_bits().into(),
                        Scalar::F64 => (2.0 * rng.f64() - 1.0).to_bits(),
                        Scalar::U8 => rng.u64(..0x40),
                        _ => index as u64 * index_limit.min(u64::MAX >> (65 - 8 * scalar_size)) / length as u64,
                    };
                    chunk.extend(&bits.to_le_bytes()[..scalar_size]);
                }
            }
            buffer.slice_mut(start * scalar_size..end * scalar_size)?.write(&chunk[..(end - start) * scalar_size])?;
        }
        Ok(buffer)
    }
}
