//! The second stage: Tera turns a template into the WGSL of one variant.

mod budget;
mod engine;
mod includes;
mod library;
mod meters;
mod rewrite;
mod source_map;
mod tidy;
mod variables;

use tera::Context;

pub(crate) use self::source_map::Tracer;
use self::{
    engine::{Engine, Rendering},
    rewrite::Extra,
    source_map::SourceMap,
};
use crate::{
    Error, Result, Template,
    error::{Fault, Location},
};

/// The label on an include or a call that leads to a mistake.
const CALLER: &str = "rendered from here";

pub(crate) struct Renderer<'a> {
    template: &'a Template,
    /// Absent for plain WGSL.
    engine: Option<Engine<'a>>,
}

impl<'a> Renderer<'a> {
    pub fn new(template: &'a Template) -> Result<Self> {
        template.parts.iter().try_for_each(budget::check_nesting)?;
        let unblurred = |error| Engine::new(template, Extra::Nothing).err().unwrap_or(error);
        let load_engine = || Engine::new(template, Extra::Meters).map_err(unblurred);
        let engine = template.root().is_template().then(load_engine).transpose()?;
        variables::check(template)?;
        Ok(Self { template, engine })
    }

    pub fn render(&self, context: &Context) -> Result<String> {
        let Some(engine) = &self.engine else { return Ok(self.template.root().text.clone()) };
        let Rendering { text, error, include_tags } = engine.render(context);
        match error {
            None => includes::check_requirements(self.template, &include_tags, &text).map(|()| tidy::tidy(&text).text),
            // A second rendering would only double the wait.
            Some(error) if engine.budget.is_spent() => Err(error),
            Some(error) => {
                let error = Engine::new(self.template, Extra::Nothing)?.render(context).error.unwrap_or(error);
                let mut callers = self.source_map(&text, context).unfinished_tags();
                callers.retain(|tag| error.place().is_some_and(|place| !tag.contains(place)));
                Err(callers.into_iter().fold(error, |error, caller| error.label(caller, CALLER)))
            }
        }
    }

    /// The map of `text`, which `context` rendered.
    fn source_map(&self, text: &str, context: &Context) -> SourceMap<'a> {
        let marked = Engine::new(self.template, Extra::Marks).map(|marked| marked.render(context).text);
        SourceMap::new(self.template, text, &marked.unwrap_or_default())
    }

    /// Traces a fault in what `context` rendered back to the template's files.
    pub fn explain(&self, fault: Fault, context: &Context) -> Error {
        let text = self.engine.as_ref().map(|engine| engine.render(context).text);
        if let (Some(formula), Some(text)) = (&self.template.formula, &text)
            && let Some(error) = formula.trace_fault(&fault, &tidy::tidy(text).text)
        {
            return error;
        }
        let mut error = Error::new(fault.message).help(fault.help);
        let map = text.map(|text| self.source_map(&text, context));
        if fault.labels.is_empty() {
            error = error.at(self.template.get_own_file(), 0..0);
        }
        for (index, (range, text)) in fault.labels.into_iter().enumerate() {
            let Some(map) = &map else {
                error = error.label(Location { file: self.template.root().clone(), range }, text);
                continue;
            };
            let mut trace = map.trace(range.clone()).into_iter();
            let origin = trace.next();
            if index == 0 {
                error = error.notes(map.rendered_line(range.start, origin.as_ref()));
            }
            error = origin.into_iter().fold(error, |error, origin| error.label(origin, &text));
            if index == 0 {
                error = trace.fold(error, |error, caller| error.label(caller, CALLER));
            }
        }
        error.notes(fault.notes)
    }
}
