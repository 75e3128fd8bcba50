//! Names a program's choices, and finds the tuned one for a call.

use kernel_plan::ChoiceIndex;
use twox_hash::XxHash3_64;

use super::Loaded;
use crate::Choice;
use crate::tuning::TuningKey;

/// The part of a tuning key that is the same for all calls.
pub(super) struct TuningIdentity {
    kernel_hash: String,
    /// The fields that an expression reads. Others, such as a seed, are not part of the shape.
    shape_fields: Vec<String>,
}

impl Loaded {
    pub fn get_variant_name(&self, variant: usize) -> &str {
        &self.plan.shaders[self.entry.variants[variant].shader].name
    }

    pub fn get_candidate_name(&self, choice: ChoiceIndex) -> Option<&str> {
        Some(&self.entry.variants[choice.variant].candidates[choice.candidate?].name)
    }

    pub fn name_choice(&self, choice: ChoiceIndex) -> Choice {
        let variant = self.get_variant_name(choice.variant).to_owned();
        Choice { variant, candidate: self.get_candidate_name(choice).map(str::to_owned) }
    }

    /// The tuned choice for a call, if there is one and the plan declares it. It may be invalid for the call.
    pub(super) fn find_tuned_choice(&self, bytes: &[u8], default_variant: usize) -> Option<ChoiceIndex> {
        let tuning = self.gpu.tuning_state().read();
        if !tuning.has_kernel(&self.name) {
            return None;
        }
        let choice = tuning.get_choice(&self.compute_tuning_key(bytes, default_variant))?;
        let variant = self.variant_index(&choice.variant).ok()?;
        let candidate = match &choice.candidate {
            Some(name) => Some(self.entry.variants[variant].find_candidate(name)?),
            None => None,
        };
        Some(ChoiceIndex { variant, candidate })
    }

    /// The shape class includes the default variant, so that a result for unaligned sizes, where the vectorized variants
    /// were not valid, does not apply to aligned ones.
    pub fn compute_tuning_key(&self, bytes: &[u8], default_variant: usize) -> TuningKey {
        let identity = self.tuning_identity.get_or_init(|| self.compute_tuning_identity());
        let sizes =
            self.values.decode_integers(bytes).filter(|(name, _)| identity.shape_fields.iter().any(|it| it == name));
        let mut terms: Vec<_> = sizes.map(|(name, size)| format!("{name}<={}", round_up_to_bucket(size))).collect();
        terms.push(format!("default={}", self.get_variant_name(default_variant)));
        TuningKey { kernel: self.name.clone(), kernel_hash: identity.kernel_hash.clone(), shape_class: terms.join(" ") }
    }

    fn compute_tuning_identity(&self) -> TuningIdentity {
        let overrides: Vec<_> = self.overrides.iter().map(|constant| (constant.index, constant.value)).collect();
        let text = serde_json::to_vec(&(&self.plan.shaders, &self.entry, overrides)).expect("all keys are strings");
        let variant_expressions = self.entry.variants.iter().flat_map(|variant| variant.expressions());
        let expressions: Vec<_> = self.entry.shape_expressions().chain(variant_expressions).collect();
        let fields = self.entry.fields().map(|(_, field)| &field.name);
        TuningIdentity {
            kernel_hash: format!("{:016x}", XxHash3_64::oneshot(&text)),
            shape_fields: fields.filter(|name| expressions.iter().any(|expr| expr.uses_name(name))).cloned().collect(),
        }
    }
}

/// The next power of two, or 1.5 times one.
fn round_up_to_bucket(size: u64) -> u64 {
    let power = size.checked_next_power_of_two().unwrap_or(u64::MAX);
    if size <= power / 4 * 3 { power / 4 * 3 } else { power }
}

#[test]
fn buckets_are_half_an_octave_wide() {
    let sizes = [0, 1, 2, 3, 5, 7, 512, 513, 768, 769, u64::MAX];
    assert_eq!(sizes.map(round_up_to_bucket), [0, 1, 2, 3, 6, 8, 512, 768, 768, 1024, u64::MAX]);
}
