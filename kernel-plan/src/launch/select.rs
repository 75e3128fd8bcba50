//! The order in which variants and candidates are tried.

use super::{ChoiceIndex, Launch, LaunchError, LaunchRequest};
use crate::{Scope, Variant};

impl LaunchRequest<'_> {
    /// The first valid choice of: the tuned one, those of the preferred variants, and those of the other variants.
    pub(super) fn select_launch(&self, scope: &Scope<'_>) -> Option<Launch> {
        let try_choice = |choice| if self.allows(choice) { self.evaluate(scope, choice).ok() } else { None };
        if let Some(launch) = self.tuned_choice.and_then(try_choice) {
            return Some(launch);
        }
        for is_preferred in [true, false] {
            for (index, variant) in self.entry.variants.iter().enumerate() {
                // This rejects most variants without evaluating their definitions or formatting a reason.
                if self.find_exclusion(index, None).is_some()
                    || scope.try_eval(&variant.when) == Ok(0)
                    || scope.is_true(&variant.preferred_when) != is_preferred
                {
                    continue;
                }
                let preferences = variant.preferences.iter().filter(|preference| scope.is_true(&preference.when));
                let preferred = preferences.filter_map(|preference| variant.find_candidate(&preference.candidate));
                let mut candidates = preferred.map(Some).chain(list_candidates(variant));
                let launch = candidates.find_map(|candidate| try_choice(ChoiceIndex { variant: index, candidate }));
                if launch.is_some() {
                    return launch;
                }
            }
        }
        None
    }

    /// The choices that `selection` allows, valid or not, in the order of declaration.
    pub(super) fn list_allowed_choices(&self) -> impl Iterator<Item = ChoiceIndex> {
        let choices = self.entry.variants.iter().enumerate().flat_map(|(index, variant)| {
            list_candidates(variant).map(move |candidate| ChoiceIndex { variant: index, candidate })
        });
        choices.filter(|&choice| self.allows(choice))
    }

    pub(super) fn explain_rejections(&self, scope: &Scope<'_>) -> LaunchError {
        let choices = self.list_allowed_choices();
        let rejected: Vec<_> = choices.filter_map(|it| Some((it, self.evaluate(scope, it).err()?))).collect();
        if let (Some(name), []) = (&self.selection.candidate, rejected.as_slice()) {
            let variants = self.entry.variants.iter().enumerate();
            let variants = variants.filter(|&(index, _)| self.selection.variant.is_none_or(|forced| forced == index));
            let names = variants.flat_map(|(_, variant)| &variant.candidates).map(|it| format!("`{}`", it.name));
            let names = Vec::from_iter(names.collect::<std::collections::BTreeSet<_>>());
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return LaunchError::argument(format!("there is no candidate `{name}`; there are: {names}"));
        }
        let mut rejections = Vec::new();
        for group in rejected.chunk_by(|(a, _), (b, _)| a.variant == b.variant) {
            // A reason that all candidates share is the variant's, and is reported once.
            let is_shared = group.len() > 1 && group.iter().all(|(_, reason)| *reason == group[0].1);
            for (choice, reason) in if is_shared { &group[..1] } else { group } {
                let variant = &self.entry.variants[choice.variant];
                let name = self.plan.shaders.get(variant.shader).map_or("", |shader| &shader.name);
                let candidate = choice.candidate.filter(|_| !is_shared).map(|index| &variant.candidates[index].name);
                let name = candidate.map_or_else(|| name.to_owned(), |candidate| format!("{name}/{candidate}"));
                rejections.push((name, reason.clone()));
            }
        }
        LaunchError::from_rejections(self.device, &rejections)
    }

    /// Whether the entry has this choice, and `selection` allows it.
    fn allows(&self, choice: ChoiceIndex) -> bool {
        let Some(variant) = self.entry.variants.get(choice.variant) else { return false };
        let name = match choice.candidate {
            Some(index) if index < variant.candidates.len() => Some(&variant.candidates[index].name),
            None if variant.candidates.is_empty() => None,
            _ => return false,
        };
        self.selection.variant.is_none_or(|forced| forced == choice.variant)
            && (self.selection.candidate.is_none() || self.selection.candidate.as_ref() == name)
    }
}

/// The index of each candidate, or one `None` for a variant that has none.
fn list_candidates(variant: &Variant) -> impl Iterator<Item = Option<usize>> + use<> {
    let count = variant.candidates.len();
    (0..count.max(1)).map(move |index| (count > 0).then_some(index))
}
