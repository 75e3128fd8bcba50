//! GGUF's block formats.

use half::f16;

/// A block format.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// Its value of `weight_dtype`.
    pub name: &'static str,
    /// The weights in a block.
    pub block_len: usize,
    /// The bytes in a block.
    pub block_size: usize,
    /// Where each f16 scale lies in a block, and a value for it that keeps weights within about ±2.
    scales: &'static [(usize, f32)],
    /// One weight of a block.
    weight: fn(&[u8], usize) -> f64,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 12] = [
        Self { name: "q4_k", block_len: 256, block_size: 144, scales: &[(0, 2e-3), (2, 0.015)], weight: q4_k },
        Self { name: "q5_k", block_len: 256, block_size: 176, scales: &[(0, 1e-3), (2, 0.015)], weight: q5_k },
        Self { name: "q6_k", block_len: 256, block_size: 210, scales: &[(208, 5e-4)], weight: q6_k },
        Self { name: "q8_0", block_len: 32, block_size: 34, scales: &[(0, 0.015)], weight: q8_0 },
        Self { name: "q5_0", block_len: 32, block_size: 22, scales: &[(0, 0.125)], weight: q5_0 },
        Self { name: "q4_0", block_len: 32, block_size: 18, scales: &[(0, 0.25)], weight: q4_0 },
        Self { name: "q4_1", block_len: 32, block_size: 20, scales: &[(0, 0.18), (2, -2.0)], weight: q4_1 },
        Self { name: "q5_1", block_len: 32, block_size: 24, scales: &[(0, 0.09), (2, -2.0)], weight: q5_1 },
        Self { name: "q2_k", block_len: 256, block_size: 84, scales: &[(80, 0.044), (82, 0.07)], weight: q2_k },
        Self { name: "q3_k", block_len: 256, block_size: 110, scales: &[(108, 0.015)], weight: q3_k },
        Self { name: "iq4_nl", block_len: 32, block_size: 18, scales: &[(0, 0.015)], weight: iq4_nl },
        Self { name: "iq4_xs", block_len: 256, block_size: 136, scales: &[(0, 5e-4)], weight: iq4_xs },
    ];

    /// The format with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.name == name)
    }

    /// The weights in whole blocks.
    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        assert!(
            bytes.len().is_multiple_of(self.block_size),
            "{} bytes are not whole {} blocks",
            bytes.len(),
            self.name
        );
        let blocks = bytes.chunks(self.block_size);
        blocks.flat_map(|block| (0..self.block_len).map(move |i| (self.weight)(block, i))).collect()
    }

    /// Blocks of random bits, but for scales of either sign that keep the weights within about ±2.
    pub fn random_blocks(self, seed: u64, count: usize) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bytes = vec![0; count * self.block_size];
        rng.fill(&mut bytes);
        for block in bytes.chunks_mut(self.block_size) {
            let sign = if rng.bool() { 1.0 } else { -1.0 };
            for &(at, largest) in self.scales {
                let scale = f16::from_f32(sign * largest * (0.5 + 0.5 * rng.f32()));
                block[at..at + 2].copy_from_slice(&scale.to_le_bytes());
            }
        }
        bytes
    }
}

/// A scale, then 32 signed bytes.
fn q8_0(block: &[u8], i: usize) -> f64 {
    half(block) * f64::from(block[2 + i] as i8)
}

/// A scale, then 32 nibbles.
fn q4_0(block: &[u8], i: usize) -> f64 {
    half(block) * (bits(&block[2..], i, 4, 16) - 8.0)
}

/// A scale, 32 fifth bits, then 32 nibbles.
fn q5_0(block: &[u8], i: usize) -> f64 {
    half(block) * (16.0 * bits(&block[2..], i, 1, 1) + bits(&block[6..], i, 4, 16) - 16.0)
}

/// A scale, an offset, then 32 nibbles.
fn q4_1(block: &[u8], i: usize) -> f64 {
    half(block) * bits(&block[4..], i, 4, 16) + half(&block[2..])
}

/// A scale, an offset, 32 fifth bits, then 32 nibbles.
fn q5_1(block: &[u8], i: usize) -> f64 {
    half(block) * (16.0 * bits(&block[4..], i, 1, 1) + bits(&block[8..], i, 4, 16)) + half(&block[2..])
}

/// The values for which the nibbles of `iq4_nl` and `iq4_xs` stand.
const CODEBOOK: [i8; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// A scale, then 32 indices into the codebook.
fn iq4_nl(block: &[u8], i: usize) -> f64 {
    half(block) * f64::from(CODEBOOK[bits(&block[2..], i, 4, 16) as usize])
}

/// A scale, the high pairs of bits and the nibbles of 8 group scales, then 256 indices into the codebook.
fn iq4_xs(block: &[u8], i: usize) -> f64 {
    let scale = 16.0 * bits(&block[2..], i / 32, 2, 1) + bits(&block[4..], i / 32, 4, 1) - 32.0;
    half(block) * scale * f64::from(CODEBOOK[bits(&block[8..], i, 4, 16) as usize])
}

/// 16 bytes with a group scale and a minimum each, 256 pairs of bits, then two scales.
fn q2_k(block: &[u8], i: usize) -> f64 {
    let (scale, minimum) = (f64::from(block[i / 16] & 15), f64::from(block[i / 16] >> 4));
    half(&block[80..]) * scale * bits(&block[16..], i, 2, 32) - half(&block[82..]) * minimum
}

/// 256 third bits, 256 pairs of bits, the nibbles and the high pairs of bits of 16 group scales, then a scale.
fn q3_k(block: &[u8], i: usize) -> f64 {
    let scale = 16.0 * bits(&block[104..], i / 16, 2, 4) + bits(&block[96..], i / 16, 4, 8) - 32.0;
    half(&block[108..]) * scale * (4.0 * bits(block, i, 1, 32) + bits(&block[32..], i, 2, 32) - 4.0)
}

/// Two scales, 12 bytes of group scales and minima, then 256 nibbles.
fn q4_k(block: &[u8], i: usize) -> f64 {
    scale_in_group(block, i / 32, bits(&block[16..], i, 4, 32))
}

/// As `q4_k`, with 256 fifth bits before the nibbles.
fn q5_k(block: &[u8], i: usize) -> f64 {
    scale_in_group(block, i / 32, 16.0 * bits(&block[16..], i, 1, 32) + bits(&block[48..], i, 4, 32))
}

/// 256 nibbles, 256 high pairs of bits, 16 signed group scales, then a scale.
fn q6_k(block: &[u8], i: usize) -> f64 {
    let level = 16.0 * bits(&block[128..], i, 2, 32) + bits(block, i, 4, 64) - 32.0;
    half(&block[208..]) * f64::from(block[192 + i / 16] as i8) * level
}

/// Applies a group's six-bit scale and minimum. The first four groups keep theirs in the low bits of a byte each;
/// the last four have a nibble each, and the two bits that those bytes leave over.
fn scale_in_group(block: &[u8], group: usize, level: f64) -> f64 {
    let (scales, minima, nibbles) = (&block[4..8], &block[8..12], &block[12..16]);
    let (scale, minimum) = match group.checked_sub(4) {
        None => (scales[group] & 63, minima[group] & 63),
        Some(j) => ((scales[j] >> 6 << 4) | (nibbles[j] & 15), (minima[j] >> 6 << 4) | (nibbles[j] >> 4)),
    };
    half(block) * f64::from(scale) * level - half(&block[2..]) * f64::from(minimum)
}

/// The `i`th field of `width` bits. Fields fill the lowest bits of `run` bytes, then their next bits, and so on.
fn bits(bytes: &[u8], i: usize, width: usize, run: usize) -> f64 {
    let per_run = run * 8 / width;
    let byte = bytes[i / per_run * run + i % run];
    f64::from((byte >> (i % per_run / run * width)) & ((1 << width) - 1))
}

fn half(bytes: &[u8]) -> f64 {
    f16::from_le_bytes([bytes[0], bytes[1]]).to_f64()
}
