//! Numbers as a buffer stores them.

use half::f16;

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named as in Rust")]
pub enum Element {
    U8,
    F16,
    U32,
    I32,
    F32,
}

impl Element {
    /// The bytes in one.
    pub fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
        }
    }

    /// The bytes of the values, each converted to this type.
    pub fn encode(self, values: &[f64]) -> Vec<u8> {
        match self {
            Self::U8 => values.iter().map(|&value| value as u8).collect(),
            Self::F16 => values.iter().flat_map(|&value| f16::from_f64(value).to_le_bytes()).collect(),
            Self::U32 => values.iter().flat_map(|&value| (value as u32).to_le_bytes()).collect(),
            Self::I32 => values.iter().flat_map(|&value| (value as i32).to_le_bytes()).collect(),
            Self::F32 => values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect(),
        }
    }

    /// The values in the bytes.
    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        let (pairs, words) = (bytes.as_chunks().0.iter(), bytes.as_chunks().0.iter());
        match self {
            Self::U8 => bytes.iter().map(|&byte| byte.into()).collect(),
            Self::F16 => pairs.map(|&pair| f16::from_le_bytes(pair).into()).collect(),
            Self::U32 => words.map(|&word| u32::from_le_bytes(word).into()).collect(),
            Self::I32 => words.map(|&word| i32::from_le_bytes(word).into()).collect(),
            Self::F32 => words.map(|&word| f32::from_le_bytes(word).into()).collect(),
        }
    }

    /// The values as a kernel sees them once they are stored in this type.
    pub fn round(self, values: &[f64]) -> Vec<f64> {
        self.decode(&self.encode(values))
    }
}

/// Numbers spread evenly between −2 and 2.
pub fn random(seed: u64, len: usize) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 4.0 * rng.f64() - 2.0).collect()
}
