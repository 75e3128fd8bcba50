//! The plans that generated code embeds for built-ins.

use kernel_plan::Plan;

use crate::{Gpu, Program, Result};

/// The JSON plan of an unmodified built-in. Only `unsafe` code can create one, so loading one is safe. `kernel!` and
/// `builtin_plans!` expand to that code, with a plan that they have compiled from the built-in's name.
///
/// ```compile_fail,E0133
/// let forged = kernel_runtime::BuiltinPlan::new("{}");
/// ```
#[doc(hidden)]
#[derive(Debug)]
pub struct BuiltinPlan(&'static str);

impl BuiltinPlan {
    /// # Safety
    /// The plan must meet the conditions of [`Program::trusted`].
    pub const unsafe fn new(json: &'static str) -> Self {
        Self(json)
    }

    pub fn parse(&self) -> Result<Plan> {
        Ok(Plan::from_json(self.0)?)
    }

    pub fn load(&self, gpu: &Gpu, entry: &str, overrides: &[(&str, f64)]) -> Result<Program> {
        // SAFETY: the caller of `new` vouched for this plan.
        unsafe { Program::trusted(gpu, &self.parse()?, entry, overrides) }
    }
}
