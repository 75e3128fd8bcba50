//! The fused activations, with PyTorch's treatment of infinities and NaN.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, TAU};

const GELU_CUBIC: f64 = 0.044715;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activation {
    None,
    Relu,
    Gelu,
    GeluTanh,
    Silu,
    /// The tests have this and the next as formulas.
    Mish,
    SignedPower,
}

impl Activation {
    pub(crate) fn named(name: &str) -> Self {
        match name {
            "none" => Self::None,
            "relu" => Self::Relu,
            "gelu" => Self::Gelu,
            "gelu_tanh" => Self::GeluTanh,
            "silu" => Self::Silu,
            _ if name.ends_with("/mish.wgsl") => Self::Mish,
            _ if name.ends_with("/signed_power.wgsl") => Self::SignedPower,
            _ => panic!("the activation `{name}` has no reference"),
        }
    }

    /// The activated values.
    pub(crate) fn forward(self, preact: &[f64]) -> Vec<f64> {
        let activate = |&z: &f64| match self {
            Self::Relu if z <= 0.0 => 0.0,
            Self::None | Self::Relu => z,
            Self::Gelu => z * normal_cdf(z),
            Self::GeluTanh => z * 0.5 * (1.0 + gelu_tanh(z)),
            Self::Silu => z * sigmoid(z),
            Self::Mish => z * softplus(z).tanh(),
            Self::SignedPower => z * z.abs().sqrt(),
        };
        preact.iter().map(activate).collect()
    }

    /// The gradient of `preact`, given that of the activated values.
    pub(crate) fn backward(self, preact: &[f64], dy: &[f64]) -> Vec<f64> {
        let gradient = |(&z, &dy): (&f64, &f64)| match self {
            Self::Relu if z <= 0.0 => 0.0,
            Self::None | Self::Relu => dy,
            Self::Gelu => dy * (normal_cdf(z) + z * (-0.5 * z * z).exp() / TAU.sqrt()),
            Self::GeluTanh => {
                let inner_slope = FRAC_2_PI.sqrt() * (1.0 + 3.0 * GELU_CUBIC * z * z);
                let tanh = gelu_tanh(z);
                dy * 0.5 * (1.0 + tanh + z * (1.0 - tanh * tanh) * inner_slope)
            }
            Self::Silu => dy * sigmoid(z) * (1.0 + z * (1.0 - sigmoid(z))),
            Self::Mish => dy * (softplus(z).tanh() + z * sigmoid(z) / softplus(z).cosh().powi(2)),
            Self::SignedPower => dy * 1.5 * z.abs().sqrt(),
        };
        preact.iter().zip(dy).map(gradient).collect()
    }

    /// `dy`, but zero where f32 rounding could put `preact` on either side of ReLU's kink.
    pub(crate) fn clear_of_kinks(self, preact: &[f64], dy: &[f64]) -> Vec<f64> {
        let ambiguous = |z: f64| self == Self::Relu && z != 0.0 && z.abs() < 1e-5;
        preact.iter().zip(dy).map(|(&z, &dy)| if ambiguous(z) { 0.0 } else { dy }).collect()
    }
}

pub(crate) fn softplus(z: f64) -> f64 {
    z.max(0.0) + (-z.abs()).exp().ln_1p()
}

pub(crate) fn sigmoid(z: f64) -> f64 {
    1.0 / (1.0 + (-z).exp())
}

fn normal_cdf(z: f64) -> f64 {
    0.5 * (1.0 + libm::erf(z * FRAC_1_SQRT_2))
}

fn gelu_tanh(z: f64) -> f64 {
    (FRAC_2_PI.sqrt() * (z + GELU_CUBIC * z * z * z)).tanh()
}
