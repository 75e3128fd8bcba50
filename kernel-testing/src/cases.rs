//! What a test writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use kernel_runtime::Program;

use crate::{Case, CheckOptions, Instance, Profile, ReferenceCheck};

/// Checks the cases of a line on random inputs. See [`Case::expand`] and [`Cases::check`].
#[track_caller]
pub fn check(line: impl AsRef<str>) {
    Cases::new(line).check();
}

/// The cases of a line, and the options to check them with.
#[derive(Clone)]
#[must_use = "nothing runs until `check`"]
pub struct Cases {
    cases: Vec<Case>,
    options: CheckOptions,
    profile: Profile,
    every_variant: bool,
    load_program: Option<fn(&Instance) -> Program>,
}

/// Whether each variant that the device supports has run, by kernel and variant.
type Coverage = BTreeMap<(String, String), bool>;

impl Cases {
    /// See [`Case::expand`]. The fields `eps`, `alpha`, `first_position` and strides may be left out.
    #[track_caller]
    pub fn new(line: impl AsRef<str>) -> Self {
        let cases = Case::expand(line.as_ref()).expect("the line is well formed");
        Self {
            cases,
            options: CheckOptions::default(),
            profile: Profile::default(),
            every_variant: false,
            load_program: None,
        }
    }

    /// Adds the cases of another line.
    #[track_caller]
    pub fn and(mut self, line: impl AsRef<str>) -> Self {
        self.cases.extend(Self::new(line).cases);
        self
    }

    /// Gives each element of a tensor from its index and a random number between −2 and 2. Inputs that follow from
    /// it, such as saved statistics, do so. A case without that tensor is left out.
    pub fn input(mut self, name: &str, pattern: impl Fn(usize, f64) -> f64 + Send + Sync + 'static) -> Self {
        self.options.patterns.insert(name.to_owned(), Arc::new(pattern));
        self
    }

    /// Measures errors against at least this magnitude, for outputs whose terms cancel.
    pub fn floor(mut self, floor: f64) -> Self {
        self.options.floor = floor;
        self
    }

    /// Gives the expected outputs, for a kernel that the reference crate does not have.
    pub fn with_reference(
        mut self,
        run: impl Fn(&reference::Call) -> reference::Tensors + Send + Sync + 'static,
    ) -> Self {
        self.options.reference = Some(Arc::new(run));
        self
    }

    /// Runs on a device of this kind.
    pub fn on(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Runs each case on all variants that are valid for it, and fails if a variant that the device supports is valid
    /// for none.
    pub fn every_variant(self) -> Self {
        Self { every_variant: true, ..self }
    }

    /// Replaces each case's program, for a test that rewrites its shaders.
    pub fn with_program(self, load_program: fn(&Instance) -> Program) -> Self {
        Self { load_program: Some(load_program), ..self }
    }

    /// Runs all cases, and panics with those that fail [`ReferenceCheck::check`].
    #[track_caller]
    pub fn check(self) {
        let (mut failures, mut coverage) = (Vec::new(), Coverage::new());
        for case in &self.cases {
            match self.check_case(case, &mut coverage) {
                Ok(case_failures) => failures.extend(case_failures),
                Err(error) => failures.push(format!("{case}: {error:#}")),
            }
        }
        if self.every_variant {
            let missed = coverage.iter().filter(|(_, ran)| !**ran);
            failures.extend(missed.map(|((kernel, variant), _)| format!("{kernel}: `{variant}` is valid for no case")));
        }
        assert!(failures.is_empty(), "on the profile {:?}:\n{}", self.profile, failures.join("\n"));
        assert!(!coverage.is_empty(), "no case has all the inputs that the test sets");
    }

    fn check_case(&self, case: &Case, coverage: &mut Coverage) -> Result<Vec<String>> {
        let mut instance = Instance::new(case, self.profile)?;
        if let Some(load_program) = self.load_program {
            instance.program = load_program(&instance);
        }
        let tensors = instance.tensors()?;
        if !self.options.patterns.keys().all(|name| tensors.iter().any(|tensor| tensor.name == *name)) {
            return Ok(Vec::new());
        }
        // Fails where no variant is valid.
        instance.call().variant()?;
        for variant in instance.program.variants() {
            coverage.entry((instance.kernel.clone(), variant.to_owned())).or_default();
        }
        let reference_check = ReferenceCheck::new(&instance, &self.options)?;
        let mut failures = Vec::new();
        for instance in if self.every_variant { instance.on_each_variant() } else { vec![instance] } {
            let variant = instance.call().variant()?;
            coverage.insert((instance.kernel.clone(), variant.to_owned()), true);
            failures
                .extend(reference_check.check(&instance).err().map(|error| format!("{case} [{variant}]: {error:#}")));
        }
        Ok(failures)
    }
}
