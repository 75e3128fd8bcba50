//! Renders an include that has a contract. Tera's own `include` exposes all of the includer's variables, even to the
//! `@name` arguments of components, so such a file is rendered separately, with a context of its own.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, Weak},
};

use tera::{Context, Kwargs, State, Tera, Value};

use super::budget::{Budget, Output};
use crate::{
    Error, Result, Template,
    template::{DeclaredName, Part, list_own_variables},
    text::{find_nearest, suggest},
    wgsl,
};

/// An `{% include %}` tag.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct IncludeTag {
    /// The index of the part that contains the tag.
    pub includer: usize,
    /// The tag's index among that part's pieces.
    pub piece: usize,
    /// The index of the included part.
    pub included: usize,
}

impl IncludeTag {
    /// The Tera tag that replaces it. A template cannot call this function itself.
    pub fn format_call(self) -> String {
        let Self { includer, piece, included } = self;
        format!("{{{{ _include(includer={includer}, piece={piece}, included={included}) }}}}")
    }

    pub fn report(self, template: &Template, message: String) -> Error {
        let Part { file, pieces, .. } = &template.parts[self.includer];
        Error::new(message).at(file, pieces[self.piece].range.clone())
    }

    /// `variables` are those that the includer declares, if `input` is not among them.
    pub fn report_missing_input(self, template: &Template, input: &DeclaredName, variables: &[&str]) -> Error {
        let file = &template.parts[self.included].file;
        self.report(template, format!("`{}` needs the input `{}`, which is not set here", file.name, input.name))
            .label(file.locate(input.range.clone()), "declared here")
            .help(suggest(&input.name, variables))
    }
}

/// Why an include failed. Tera would reduce the error to its text.
pub(super) enum Failure {
    /// The contract's input with this index has no value.
    MissingInput(IncludeTag, usize),
    Tera(tera::Error),
}

/// What the includes of one rendering have done.
#[derive(Default)]
pub(super) struct Record {
    pub rendered_tags: BTreeSet<IncludeTag>,
    /// The innermost failure.
    pub failure: Option<Failure>,
    /// The output of the includes that the failure interrupted, outermost first.
    pub partial_output: String,
    /// The kernel's own context, from which an include takes its parameters.
    parameters: Context,
}

#[derive(Default)]
struct Scope {
    inputs: Vec<String>,
    own_variables: Vec<String>,
}

pub(super) struct Includes {
    /// By the index of the part.
    scopes: Vec<Scope>,
    record: Mutex<Record>,
}

impl Includes {
    pub fn new(template: &Template) -> Self {
        let scopes = template.parts.iter().enumerate().map(|(index, part)| {
            part.contract.as_ref().map_or_else(Scope::default, |contract| Scope {
                inputs: contract.inputs.iter().map(|input| input.name.clone()).collect(),
                own_variables: list_own_variables(&template.parts, index).map(str::to_owned).collect(),
            })
        });
        Self { scopes: scopes.collect(), record: Mutex::default() }
    }

    /// Registers the function that [`IncludeTag::format_call`] calls. `owner` will point to `tera`.
    pub fn install(self: &Arc<Self>, tera: &mut Tera, owner: &Weak<Tera>, budget: &Arc<Budget>) {
        let (includes, owner, budget) = (self.clone(), owner.clone(), budget.clone());
        tera.register_function("_include", move |arguments: Kwargs, state: &State| {
            let get_index = |name| arguments.must_get::<usize>(name);
            let tag = IncludeTag {
                includer: get_index("includer")?,
                piece: get_index("piece")?,
                included: get_index("included")?,
            };
            let text =
                includes.render(&owner.upgrade().expect("Tera is rendering"), tag, state).map_err(|failure| {
                    includes.lock_record().failure.get_or_insert(failure);
                    tera::Error::message("an include failed")
                })?;
            budget.spend(0, text.len()).map(|()| text)
        });
    }

    pub fn start_rendering(&self, parameters: &Context) {
        *self.lock_record() = Record { parameters: parameters.clone(), ..Record::default() };
    }

    pub fn finish_rendering(&self) -> Record {
        std::mem::take(&mut self.lock_record())
    }

    fn render(&self, tera: &Tera, tag: IncludeTag, includer: &State) -> std::result::Result<String, Failure> {
        let (scope, mut context) = (&self.scopes[tag.included], Context::new());
        let mut record = self.lock_record();
        for name in &scope.own_variables {
            if let Some(value) = record.parameters.get(name) {
                context.insert_value(name.clone(), value.clone());
            }
        }
        for (index, name) in scope.inputs.iter().enumerate() {
            let value = includer.get::<Value>(name).map_err(Failure::Tera)?;
            context.insert_value(name.clone(), value.ok_or(Failure::MissingInput(tag, index))?);
        }
        record.rendered_tags.insert(tag);
        drop(record);

        let mut output = Output::default();
        match tera.render_to(&tag.included.to_string(), &context, &mut output) {
            Ok(()) => Ok(output.into_text()),
            Err(error) => {
                self.lock_record().partial_output.insert_str(0, &output.into_text());
                Err(Failure::Tera(error))
            }
        }
    }

    fn lock_record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().expect("no holder of the lock panics")
    }
}

/// Checks that the rendered `text` defines each name that the rendered includes require.
pub(super) fn check_requirements(template: &Template, tags: &BTreeSet<IncludeTag>, text: &str) -> Result<()> {
    let mut requirements = tags
        .iter()
        .flat_map(|&tag| {
            let contract = template.parts[tag.included].contract.iter();
            contract.flat_map(|contract| &contract.requires).map(move |required| (tag, required))
        })
        .peekable();
    if requirements.peek().is_none() {
        return Ok(());
    }
    let code = wgsl::without_comments(text);
    // With unbalanced braces the module scope is unknown, and naga reports the cause.
    let (declarations, true) = wgsl::list_declarations(&code) else { return Ok(()) };
    let defined: BTreeSet<_> = declarations.into_iter().map(|(_, name)| name).collect();
    let Some((tag, required)) = requirements.find(|(_, required)| !defined.contains(required.name.as_str())) else {
        return Ok(());
    };
    let (file, name) = (&template.parts[tag.included].file, &required.name);
    let help = match find_nearest(name, &Vec::from_iter(defined)) {
        Some(nearest) => format!("did you mean `{nearest}`? The shader defines it"),
        None => format!("define `{name}` at module scope, before or after the include"),
    };
    Err(tag
        .report(template, format!("`{}` requires `{name}`, which the shader does not define", file.name))
        .label(file.locate(required.range.clone()), "declared here")
        .help(help))
}
