//! A compiled kernel as plain data: its WGSL, its bindings and their shapes, and its passes.
//!
//! The compiler writes a [`Plan`] and the runtime runs one. Its JSON form is what generated code embeds and what
//! `kernelc render --out` writes. [`resolve_launch`] computes what one call of a plan dispatches.
//!
//! ```
//! use kernel_plan::{Expr, Op};
//!
//! let elements = Expr::apply(Op::Mul, ["rows".into(), 4.into()]);
//! assert_eq!(elements.to_string(), "rows * 4");
//! assert_eq!(elements.eval(&|_| Some(10)), Ok(40));
//! ```

mod binding;
mod definition;
mod device;
mod expr;
mod launch;
mod sanitizer;
mod scope;
mod shape;
mod variant;

pub use binding::{
    Binding, BindingKind, Field, SampleType, SamplerType, Scalar, Storage, TextureAccess, TextureDimension, Uniform,
};
pub use definition::{Defined, Definition};
pub use device::{DEVICE_PROPERTIES, DeviceProperties};
pub use expr::{EvalError, Expr, Op};
pub use launch::{
    ChoiceIndex, Exclusion, Launch, LaunchError, LaunchErrorKind, LaunchRequest, PassLaunch, Selection,
    list_valid_choices, resolve_launch,
};
pub use sanitizer::{Access, CheckedBuffer, CheckedFunction, Sanitizer, Site, SourceLine};
pub use scope::Scope;
pub use shape::{StridedRows, unravel_index};
pub use variant::{Candidate, Constant, Grid, Pass, Preference, Resource, Scratch, Slot, Variant};

use serde::{Deserialize, Serialize};

/// The version of the JSON form. It rises when a reader of the last one would misread a plan. Earlier versions are
/// subsets of this one.
pub const FORMAT_VERSION: u32 = 3;

/// One template, with values for its parameters, or one plain shader.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// At most [`FORMAT_VERSION`].
    pub version: u32,
    /// The built-in's name or the file's stem.
    pub name: String,
    /// The rendered texts, one for each variant.
    pub shaders: Vec<Shader>,
    /// What can be called: one entry where passes are declared, otherwise one for each compute entry point.
    pub entries: Vec<Entry>,
}

/// Validated WGSL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shader {
    /// The variant's name, which is also a valid file stem.
    pub name: String,
    /// The text.
    pub wgsl: String,
}

/// One callable operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The plan's name where passes are declared, otherwise the entry point's.
    pub name: String,
    /// What the caller supplies on each call. All variants share it.
    pub bindings: Vec<Binding>,
    /// The `override` constants that the caller may set.
    pub overrides: Vec<Override>,
    /// What must hold of a call's uniforms. Checked before shapes are.
    pub requirements: Vec<Requirement>,
    /// In order of preference. [`resolve_launch`] selects one for each call.
    pub variants: Vec<Variant>,
}

/// An `override` constant that the caller sets. Expressions know it as `override.NAME`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    /// Its name in the WGSL.
    pub name: String,
    /// Its key among a pipeline's constants: its `@id` if it has one, otherwise its name.
    pub key: String,
    /// Its type.
    pub scalar: Scalar,
    /// Whether the WGSL gives it no default.
    pub required: bool,
}

/// A condition without which a call is an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    /// Not zero when the call is valid.
    pub holds: Expr,
    /// What to tell the caller otherwise.
    pub message: String,
}

/// Why a text is not a plan.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    /// It is not JSON of a plan's form.
    #[error("the plan is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    /// A later release wrote it.
    #[error("the plan has format version {0}, and this release reads versions 1 to {FORMAT_VERSION}")]
    Version(u32),
}

impl Plan {
    /// Reads the JSON form.
    ///
    /// # Errors
    /// If the text is malformed or of an unknown version.
    pub fn from_json(json: &str) -> Result<Self, FormatError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match serde_json::from_str::<Versioned>(json)?.version {
            1..=FORMAT_VERSION => Ok(serde_json::from_str(json)?),
            other => Err(FormatError::Version(other)),
        }
    }

    /// The lowest format version whose readers run this plan correctly.
    pub fn compute_min_version(&self) -> u32 {
        if self.entries.iter().any(Entry::is_sanitized) {
            return 3;
        }
        let needs_version_2 = |variant: &Variant| {
            !variant.candidates.is_empty()
                || variant.preferred_when != Expr::Number(1)
                || ["device.compute_units", "device.may_saturate_f16"]
                    .iter()
                    .any(|name| variant.expressions().iter().any(|expression| expression.uses_name(name)))
        };
        if self.entries.iter().flat_map(|entry| &entry.variants).any(needs_version_2) { 2 } else { 1 }
    }

    /// Writes the JSON form on one line. The same plan gives the same bytes.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a plan has only string keys")
    }
}

impl Entry {
    /// The scalars of all uniforms, each with the index of its binding.
    pub fn fields(&self) -> impl Iterator<Item = (usize, &Field)> {
        let bindings = self.bindings.iter().enumerate();
        bindings.flat_map(|(index, binding)| binding.kind.fields().iter().map(move |field| (index, field)))
    }

    /// The expressions of the requirements and of the bindings' shapes.
    pub fn shape_expressions(&self) -> impl Iterator<Item = &Expr> {
        let dimensions = self.bindings.iter().filter_map(|binding| binding.kind.shape()).flatten();
        dimensions.chain(self.requirements.iter().map(|requirement| &requirement.holds))
    }

    /// Whether it was compiled with `sanitize = true`.
    pub fn is_sanitized(&self) -> bool {
        self.variants.iter().any(|variant| variant.sanitizer.is_some())
    }

    /// Whether the caller gives a grid with each call.
    pub fn takes_grid(&self) -> bool {
        self.variants.iter().flat_map(|variant| &variant.passes).any(|pass| pass.grid == Grid::Caller)
    }
}
