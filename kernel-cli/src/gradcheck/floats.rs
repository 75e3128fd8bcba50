//! The floating-point types of tensors, as bytes on the host.

use kernel_plan::Scalar;
use kernel_runtime::f16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FloatType {
    F16,
    F32,
    F64,
}

impl FloatType {
    pub fn from_scalar(scalar: Option<Scalar>) -> Option<Self> {
        match scalar? {
            Scalar::F16 => Some(Self::F16),
            Scalar::F32 => Some(Self::F32),
            Scalar::F64 => Some(Self::F64),
            _ => None,
        }
    }

    /// The distance from 1 to the next number.
    pub fn get_epsilon(self) -> f64 {
        match self {
            Self::F16 => f16::EPSILON.into(),
            Self::F32 => f32::EPSILON.into(),
            Self::F64 => f64::EPSILON,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        match self {
            Self::F16 => bytes.as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).into()).collect(),
            Self::F32 => bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
            Self::F64 => bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect(),
        }
    }

    /// Rounds a number to this type.
    pub fn encode(self, value: f64) -> Vec<u8> {
        match self {
            Self::F16 => f16::from_f64(value).to_le_bytes().into(),
            Self::F32 => (value as f32).to_le_bytes().into(),
            Self::F64 => value.to_le_bytes().into(),
        }
    }
}
