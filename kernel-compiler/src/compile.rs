//! Runs the stages over a template.

use crate::{
    Argument, Error, Kernel, Result, Template, parallel,
    reflect::reflect,
    render::Renderer,
    sanitize::sanitize,
    template::{Value, Values},
    validate::validate,
};

impl Template {
    /// Renders and validates every variant for these arguments.
    ///
    /// # Errors
    /// The first mistake in the arguments, the template or the WGSL.
    pub fn compile(&self, arguments: &[Argument<'_>]) -> Result<Kernel> {
        let values = self.header.resolve(&self.name, arguments);
        values
            .and_then(|values| self.compile_with(&Renderer::new(self)?, &values))
            .map_err(|error| error.after_reading(self.list_files(arguments)))
    }

    /// Whether the kernel has this parameter, and the parameter takes this value.
    pub fn accepts_argument(&self, argument: Argument<'_>) -> bool {
        self.header.resolve(&self.name, &[argument]).is_ok()
    }

    pub(crate) fn compile_with(&self, renderer: &Renderer, values: &Values) -> Result<Kernel> {
        let settings: Vec<_> = self.header.parameters.keys().map(|name| format!("{name} = {}", values[name])).collect();
        let in_variant = |error: Error, name: &str| {
            let variant = (name != "main").then(|| format!("variant `{name}`"));
            let circumstances: Vec<_> = variant.into_iter().chain(settings.iter().cloned()).collect();
            error.notes((!circumstances.is_empty()).then(|| format!("with {}", circumstances.join(", "))))
        };

        // Starting a thread for each rendering would cost page faults on each new stack.
        let variants = parallel::run_on_large_stack(|| -> Result<_> {
            let mut variants: Vec<(String, tera::Context, String)> = Vec::new();
            for variant in self.list_renderings(values)? {
                let first = variants.len();
                for (suffix, context) in variant.contexts {
                    let name = format!("{}{suffix}", variant.name);
                    let text = renderer.render(&context).map_err(|error| in_variant(error, &name))?;
                    if variants[first..].iter().all(|(_, _, earlier)| *earlier != text) {
                        variants.push((name, context, text));
                    }
                }
                // A variant that ignores an `auto` parameter is kept once, under its own name.
                if let [(name, ..)] = &mut variants[first..] {
                    *name = variant.name;
                }
            }
            Ok(variants)
        })?;

        let check_uniformity = values["uniformity"] == Value::Bool(true);
        let validated = parallel::map(&variants, |(_, _, text)| validate(text, check_uniformity));
        let is_sanitized = values["sanitize"] == Value::Bool(true) && !self.header.parameters.contains_key("sanitize");
        let mut kernel = Kernel::new(self);
        for (index, ((name, context, _), valid)) in variants.iter().zip(validated).enumerate() {
            let added = valid.and_then(|mut valid| {
                let mut reflection = reflect(&valid, &self.name, index)?;
                if is_sanitized {
                    valid = sanitize(&valid, &mut reflection, &renderer.create_tracer(context))?;
                }
                kernel.add_variant(name, context, &valid, reflection)
            });
            added.map_err(|fault| in_variant(renderer.explain(fault, context), name))?;
        }
        // Generated code embeds this plan as it is, and only a sanitized one needs a version after 2.
        kernel.plan.version = kernel.plan.compute_min_version().max(2);
        Ok(kernel)
    }
}

/// Every way to choose one value for each name. The last name varies fastest.
pub(crate) fn product<'a, T: Clone>(choices: &[(&'a str, Vec<T>)]) -> Vec<Vec<(&'a str, T)>> {
    choices.iter().fold(vec![Vec::new()], |chosen, (name, values)| {
        let extended = |earlier: &Vec<_>, value: &T| [earlier.as_slice(), &[(*name, value.clone())]].concat();
        chosen.iter().flat_map(|earlier| values.iter().map(|value| extended(earlier, value))).collect()
    })
}
