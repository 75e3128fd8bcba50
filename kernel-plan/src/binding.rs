//! What a caller hands to a kernel.

use serde::{Deserialize, Serialize};

use crate::Expr;

/// One argument of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// The variable's name in the WGSL.
    pub name: String,
    /// What it takes.
    #[serde(flatten)]
    pub kind: BindingKind,
}

/// The kinds of argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum BindingKind {
    /// A `var<uniform>`, passed by value.
    Uniform(Uniform),
    /// A `var<immediate>`, passed by value.
    Immediate(Uniform),
    /// A `var<storage>`.
    Storage(Storage),
    /// A sampled or depth texture.
    Texture {
        /// The view's dimension.
        dimension: TextureDimension,
        /// What a texel yields.
        sample: SampleType,
        /// Whether it has several samples to a texel.
        multisampled: bool,
    },
    /// A storage texture.
    StorageTexture {
        /// The view's dimension.
        dimension: TextureDimension,
        /// The texel format in lower case, such as `r32float`.
        format: String,
        /// What the shader does with it.
        access: TextureAccess,
    },
    /// A sampler.
    Sampler {
        /// How it combines texels.
        sampler: SamplerType,
    },
}

impl BindingKind {
    /// The dimensions of a storage buffer that declares them.
    pub fn shape(&self) -> Option<&[Expr]> {
        match self {
            Self::Storage(storage) => storage.shape.as_deref(),
            _ => None,
        }
    }

    /// The scalars of a uniform or an immediate. Other kinds have none.
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Uniform(value) | Self::Immediate(value) => &value.fields,
            _ => &[],
        }
    }
}

/// A value that is copied at each call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Uniform {
    /// Its size in bytes, which need not be a multiple of 4.
    pub size: u32,
    /// Its scalars, but for those in arrays and matrices.
    pub fields: Vec<Field>,
}

/// A scalar in a uniform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// What expressions call it: `rows`, `size.x`, or `params.rows` where two uniforms share the name.
    pub name: String,
    /// Bytes from the uniform's start.
    pub offset: u32,
    /// Its type.
    pub scalar: Scalar,
    /// Its value in a call that does not set it. A field with no default must be set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<f64>,
}

/// A storage buffer: an optional header, then elements.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    /// Whether the shader may write it.
    pub writable: bool,
    /// Whether a writable buffer is an input too: some variant reads the contents that it had before the call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_place: bool,
    /// The bytes before the first element.
    pub header_size: u32,
    /// The bytes from one element to the next, as the host counts elements.
    pub element_size: u32,
    /// The type of every scalar in it, if they have one type.
    pub scalar: Option<Scalar>,
    /// The dimensions, whose product is the number of elements needed. Without them, any buffer of a slot's
    /// `min_size` will do.
    pub shape: Option<Vec<Expr>>,
    /// Whether a buffer longer than its shape is an error too.
    pub exact: bool,
}

/// A number's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "named as in Rust")]
pub enum Scalar {
    Bool,
    U8,
    U16,
    I16,
    F16,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

impl Scalar {
    /// Every type.
    pub const ALL: [Self; 11] = {
        use Scalar::*;
        [Bool, U8, U16, I16, F16, U32, I32, F32, U64, I64, F64]
    };

    /// The size on the host, in bytes.
    pub fn size(self) -> u32 {
        match self {
            Self::Bool | Self::U8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// WebGPU's `GPUTextureViewDimension`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "named as in wgpu")]
pub enum TextureDimension {
    #[serde(rename = "1d")]
    D1,
    #[serde(rename = "2d")]
    D2,
    #[serde(rename = "2d-array")]
    D2Array,
    #[serde(rename = "cube")]
    Cube,
    #[serde(rename = "cube-array")]
    CubeArray,
    #[serde(rename = "3d")]
    D3,
}

/// WebGPU's `GPUTextureSampleType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "named as in WebGPU")]
pub enum SampleType {
    Float,
    UnfilterableFloat,
    Depth,
    Sint,
    Uint,
}

/// WebGPU's `GPUStorageTextureAccess`, and wgpu's atomic access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "named as in wgpu")]
pub enum TextureAccess {
    ReadOnly,
    WriteOnly,
    ReadWrite,
    Atomic,
}

/// WebGPU's `GPUSamplerBindingType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "named as in WebGPU")]
pub enum SamplerType {
    Filtering,
    NonFiltering,
    Comparison,
}
