//! One way to run an entry, and what it asks of the device.

use serde::{Deserialize, Serialize};

use crate::{Definition, Expr, Sanitizer};

/// One way to run an entry. It is valid for a call when the device has its features and matrix size, `when` holds, and
/// its passes are within the device's limits. If it has candidates, that must hold under the fields of one of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// An index into the plan's shaders, which holds the variant's name too.
    pub shader: usize,
    /// Names that its other expressions use. Each may use those before it.
    pub definitions: Vec<Definition>,
    /// Not zero for the shapes and devices that it is meant for.
    pub when: Expr,
    /// Where this is zero, the variant is the default only if no other is valid. It uses no definition.
    #[serde(default = "always", skip_serializing_if = "is_always")]
    pub preferred_when: Expr,
    /// Alternative values for some of the names in its expressions, such as tile sizes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Candidate>,
    /// The default candidate is that of the first preference that holds and is valid, or else the first valid one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preferences: Vec<Preference>,
    /// The device features that it needs, under WebGPU's and wgpu's kebab-case names.
    pub features: Vec<String>,
    /// The square cooperative matrices that it multiplies: their side, and the bytes in an input and in a sum.
    pub matrices: Vec<[u32; 3]>,
    /// `override` constants that follow from the call. Each new set of values compiles a pipeline.
    pub constants: Vec<Constant>,
    /// Uniforms that follow from the call, each as its `u32` words.
    pub derived: Vec<Vec<Expr>>,
    /// Buffers that live for one call. They start with arbitrary contents.
    pub scratch: Vec<Scratch>,
    /// The dispatches, in order.
    pub passes: Vec<Pass>,
    /// What its shader checks, if that is instrumented.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sanitizer: Option<Sanitizer>,
}

impl Variant {
    /// The index of the candidate with this name.
    pub fn find_candidate(&self, name: &str) -> Option<usize> {
        self.candidates.iter().position(|candidate| candidate.name == name)
    }

    /// All of its expressions.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut exprs = vec![&self.when, &self.preferred_when];
        for candidate in &self.candidates {
            exprs.extend(candidate.fields.iter().map(|field| &field.value).chain([&candidate.when]));
        }
        exprs.extend(self.preferences.iter().map(|preference| &preference.when));
        exprs.extend(self.definitions.iter().map(|definition| &definition.value));
        exprs.extend(self.constants.iter().map(|constant| &constant.value));
        exprs.extend(self.derived.iter().flatten());
        exprs.extend(self.scratch.iter().map(|scratch| &scratch.size));
        for pass in &self.passes {
            exprs.extend([&pass.when, &pass.workgroup_memory]);
            exprs.extend(pass.workgroup_size.iter().flatten());
            match &pass.grid {
                Grid::Caller => {}
                Grid::Workgroups(counts) => exprs.extend(counts),
                Grid::Folded(count) => exprs.push(count),
            }
        }
        exprs
    }
}

fn always() -> Expr {
    Expr::Number(1)
}

fn is_always(condition: &Expr) -> bool {
    *condition == always()
}

/// A named configuration of a variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// Its name, which is unique in the variant.
    pub name: String,
    /// Definitions that precede the variant's own. All of a variant's candidates define the same names.
    pub fields: Vec<Definition>,
    /// Not zero where the candidate may be used. It can use the fields and the variant's definitions.
    pub when: Expr,
}

/// A rule that selects the default candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preference {
    /// The candidate's name.
    pub candidate: String,
    /// Not zero where the rule applies. It uses no definition.
    pub when: Expr,
}

/// The value of an `override` constant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    /// Its key among a pipeline's constants.
    pub key: String,
    /// Its value.
    pub value: Expr,
}

/// A temporary buffer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scratch {
    /// The variable's name in the WGSL.
    pub name: String,
    /// Its size in bytes.
    pub size: Expr,
}

/// One dispatch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    /// The function to run.
    pub entry_point: String,
    /// The pass is skipped where this is zero, as it is where its grid is empty.
    pub when: Expr,
    /// How many workgroups run.
    pub grid: Grid,
    /// The invocations in a workgroup. Absent where an `override` expression for it is not integer arithmetic.
    pub workgroup_size: Option<[Expr; 3]>,
    /// The bytes of workgroup memory that it uses.
    pub workgroup_memory: Expr,
    /// The resources that it uses, ordered by group and binding.
    pub slots: Vec<Slot>,
    /// The index of the immediate binding that it uses.
    pub immediate: Option<usize>,
}

/// The extent of a pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grid {
    /// The caller gives it with each call.
    Caller,
    /// Workgroups along each axis.
    Workgroups([Expr; 3]),
    /// At least this many workgroups, spread over x and y where x alone cannot hold them. The shader numbers them
    /// `id.x + id.y * num_workgroups.x` and ignores the surplus.
    Folded(Expr),
}

/// Where a pass finds a resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// Its `@group`.
    pub group: u32,
    /// Its `@binding`.
    pub binding: u32,
    /// What is bound there.
    pub resource: Resource,
    /// The fewest bytes that a buffer binding may have, or 0 for a texture or a sampler. An empty tensor has fewer,
    /// so a placeholder is bound instead.
    pub min_size: u32,
}

/// Something to bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    /// The entry's binding with this index.
    Binding(usize),
    /// The variant's scratch buffer with this index, as writable storage.
    Scratch(usize),
    /// The variant's derived uniform with this index.
    Derived(usize),
    /// The report of the variant's sanitizer, as writable storage.
    Report,
}
