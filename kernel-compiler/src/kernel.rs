//! A compiled kernel: the variants of one template under one set of arguments, which agree on how they are called.

use indexmap::IndexMap;
use kernel_plan::{BindingKind, Entry, FORMAT_VERSION, Field, Plan, Resource, Shader};

use crate::{
    Error, Result, Template,
    error::Fault,
    lower::{self, Source},
    parallel,
    reflect::{Constant, Interface, Reflection, list_constants},
    render::Renderer,
    validate::Valid,
};

/// The features that WebGPU specifies. The others are wgpu's own.
const WEB_FEATURES: [&str; 3] = ["immediates", "shader-f16", "subgroups"];

/// Where a plan is to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Through wgpu, whose naga rejects `enable subgroups;`.
    Native,
    /// Through a browser's WebGPU, which requires that directive and lacks wgpu's own features.
    Web,
}

/// A template with values for its parameters, rendered and validated in all its variants.
pub struct Kernel {
    pub(crate) plan: Plan,
    pub(crate) interface: Interface,
    /// Those of a user's shader that have one value in all variants.
    pub(crate) constants: IndexMap<String, Constant>,
    /// For each shader, the text from which a browser's is made and the context that rendered it.
    sources: Vec<(Source, tera::Context)>,
    template: Template,
}

impl Kernel {
    /// The variants that `target` can run, with the WGSL that it accepts.
    ///
    /// # Errors
    /// If every variant needs a feature that browsers lack, or one that they can run breaks a rule of WGSL that naga
    /// does not check.
    pub fn plan(&self, target: Target) -> Result<Plan> {
        let mut plan = Plan { version: self.plan.compute_min_version(), ..self.plan.clone() };
        if target == Target::Native {
            return Ok(plan);
        }
        let features = |shader: usize| &self.plan.entries[0].variants[shader].features;
        let native_only = |shader| features(shader).iter().find(|feature| !WEB_FEATURES.contains(&feature.as_str()));
        let kept: Vec<_> = (0..plan.shaders.len()).filter(|&shader| native_only(shader).is_none()).collect();
        if let Some(feature) = native_only(plan.shaders.len() - 1).filter(|_| kept.is_empty()) {
            return Err(Error::new(format!("`{}` needs the feature `{feature}`, which browsers lack", plan.name)));
        }
        let texts = parallel::map(&kept, |&index| lower::web::lower(&self.sources[index].0, features(index)));
        let shaders = kept.iter().zip(texts).map(|(&index, wgsl)| {
            let wgsl = wgsl.map_err(|fault| self.explain_web_fault(fault, index))?;
            Ok(Shader { name: self.plan.shaders[index].name.clone(), wgsl })
        });
        plan.shaders = shaders.collect::<Result<_>>()?;
        for entry in &mut plan.entries {
            entry.variants.retain(|variant| kept.contains(&variant.shader));
            entry.variants.iter_mut().enumerate().for_each(|(index, variant)| variant.shader = index);
            restore_uniform_sizes(entry);
        }
        Ok(plan)
    }

    fn explain_web_fault(&self, mut fault: Fault, shader: usize) -> Error {
        let name = &self.plan.shaders[shader].name;
        let subject = if name == "main" { "this shader".to_owned() } else { format!("the variant `{name}`") };
        fault.notes.push(format!("wgpu accepts {subject} natively, but browsers reject it"));
        let explain = || Renderer::new(&self.template).map(|renderer| renderer.explain(fault, &self.sources[shader].1));
        parallel::run_on_large_stack(explain).unwrap_or_else(|error| error).after_reading(self.template.files())
    }

    pub(crate) fn new(template: &Template) -> Self {
        let name = template.name.clone();
        Self {
            plan: Plan { version: FORMAT_VERSION, name, shaders: Vec::new(), entries: Vec::new() },
            interface: Interface::default(),
            constants: IndexMap::new(),
            sources: Vec::new(),
            template: template.clone(),
        }
    }

    pub(crate) fn add_variant(
        &mut self,
        name: &str,
        context: &tera::Context,
        valid: &Valid,
        mut reflection: Reflection,
    ) -> std::result::Result<(), Fault> {
        self.plan.entries.iter_mut().zip(&mut reflection.entries).for_each(|(old, new)| merge_in_place(old, new));
        if let Some(first) = self.plan.shaders.first() {
            if let Some((what, binding)) = self.difference(&reflection) {
                let mut variables = valid.module.global_variables.iter();
                let variable = variables.find(|(_, variable)| binding.is_some() && variable.name.as_deref() == binding);
                let place = variable.and_then(|(handle, _)| valid.module.global_variables.get_span(handle).to_range());
                let help = "callers see one interface; `//@ buffer NAME: TYPE[..]` fixes a buffer's host type";
                return Err(Fault::new(format!("the variants `{}` and `{name}` disagree on {what}", first.name))
                    .at(place.map_or(0..0, |range| valid.source.trace_range(range)))
                    .help(binding.map(|_| help.to_owned())));
            }
            self.plan
                .entries
                .iter_mut()
                .zip(reflection.entries)
                .for_each(|(entry, new)| entry.variants.extend(new.variants));
        } else {
            (self.plan.entries, self.interface) = (reflection.entries, reflection.interface);
        }
        // The constants of the library's kernels are not part of their interfaces.
        let is_users_shader = !self.template.is_builtin() && self.template.formula.is_none();
        if is_users_shader && (self.sources.is_empty() || !self.constants.is_empty()) {
            let mut constants = list_constants(valid, &self.interface.structs);
            constants.retain(|name, constant| self.sources.is_empty() || self.constants.get(name) == Some(constant));
            self.constants = constants;
        }
        self.sources.push((valid.source.clone(), context.clone()));
        self.plan.shaders.push(Shader { name: name.to_owned(), wgsl: valid.get_native_wgsl().to_owned() });
        Ok(())
    }

    /// What a caller could tell apart between the variants so far and a new one, and the binding concerned.
    fn difference<'a>(&'a self, new: &'a Reflection) -> Option<(String, Option<&'a str>)> {
        let whole = |what: &str| Some((what.to_owned(), None));
        if !self.plan.entries.iter().map(|entry| &entry.name).eq(new.entries.iter().map(|entry| &entry.name)) {
            return whole("their entry points");
        }
        for (index, (old_entry, new_entry)) in self.plan.entries.iter().zip(&new.entries).enumerate() {
            let argument = |entry: &'a Entry, interface: &'a Interface, at: usize| {
                Some((entry.bindings.get(at)?, &interface.entries[index].arguments[at].0))
            };
            let differs_in_default = |(old, new): &(&Field, &Field)| old.name == new.name && old.default != new.default;
            let field_pairs = old_entry.fields().zip(new_entry.fields());
            if let Some((field, _)) = field_pairs.map(|((_, old), (_, new))| (old, new)).find(differs_in_default) {
                return whole(&format!("the default of `{}`", field.name));
            }
            for at in 0..old_entry.bindings.len().max(new_entry.bindings.len()) {
                let (old, new) = (argument(old_entry, &self.interface, at), argument(new_entry, &new.interface, at));
                if let Some((binding, _)) = new.or(old).filter(|_| old != new) {
                    return Some((format!("the place, type or shape of `{}`", binding.name), Some(&binding.name)));
                }
            }
            if old_entry.overrides != new_entry.overrides {
                return whole("the overrides that the caller sets");
            }
            if old_entry.requirements != new_entry.requirements {
                return whole("what they `require`");
            }
            if old_entry.takes_grid() != new_entry.takes_grid() {
                return whole("whether the caller gives the grid");
            }
        }
        if self.interface.structs == new.interface.structs { None } else { whole("their structs") }
    }
}

/// A browser gets each uniform with its declared type, and not the longer one of a native rewrite.
fn restore_uniform_sizes(entry: &mut Entry) {
    let passes = entry.variants.iter_mut().flat_map(|variant| &mut variant.passes);
    for slot in passes.flat_map(|pass| &mut pass.slots) {
        if let Resource::Binding(index) = slot.resource
            && let BindingKind::Uniform(uniform) = &entry.bindings[index].kind
        {
            slot.min_size = uniform.size;
        }
    }
}

/// Marks a buffer as in place in both entries if it is in either, since the caller does not know which variant runs.
fn merge_in_place(old: &mut Entry, new: &mut Entry) {
    for (old, new) in old.bindings.iter_mut().zip(&mut new.bindings) {
        if let (BindingKind::Storage(old), BindingKind::Storage(new)) = (&mut old.kind, &mut new.kind) {
            old.in_place |= new.in_place;
            new.in_place = old.in_place;
        }
    }
}
