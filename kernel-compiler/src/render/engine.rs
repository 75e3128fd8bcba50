//! Tera itself, and its errors at the template's own lines.

use std::{collections::BTreeSet, sync::Arc};

use tera::{Context, ErrorKind, Tera};

use super::{
    CALLER,
    budget::Budget,
    includes::{Failure, IncludeTag, Includes},
    library::{self, INVALID_CHOICE, THROWN},
    rewrite::{Extra, Rewritten},
};
use crate::{
    Error, Result, Template,
    error::Location,
    parallel,
    template::{
        Part,
        syntax::{self, Token},
    },
    text::{lower_first, suggest},
};

/// Tera, loaded with a template's files. A file's name in Tera is the index of its part.
pub(super) struct Engine<'a> {
    template: &'a Template,
    tera: Arc<Tera>,
    files: Vec<Rewritten>,
    includes: Arc<Includes>,
    pub budget: Arc<Budget>,
}

pub(super) struct Rendering {
    /// The output up to the error, if there is one.
    pub text: String,
    pub error: Option<Error>,
    /// The rendered includes that have a contract.
    pub include_tags: BTreeSet<IncludeTag>,
}

impl<'a> Engine<'a> {
    pub fn new(template: &'a Template, extra: Extra) -> Result<Self> {
        let (budget, includes) = (Arc::default(), Arc::new(Includes::new(template)));
        let files = Vec::from_iter((0..template.parts.len()).map(|index| Rewritten::new(template, index, extra)));
        let mut loaded = Ok(());
        let create_tera = || {
            Arc::new_cyclic(|owner| {
                let mut tera = Tera::default();
                library::install(&mut tera, &budget);
                includes.install(&mut tera, owner, &budget);
                loaded = tera
                    .add_raw_templates(files.iter().enumerate().map(|(index, file)| (index.to_string(), &file.text)));
                tera
            })
        };
        let tera = parallel::run_on_large_stack(create_tera);
        let engine = Self { template, tera, files, includes, budget };
        loaded.map_err(|error| engine.explain(&error))?;
        Ok(engine)
    }

    pub fn render(&self, context: &Context) -> Rendering {
        let mut output = self.budget.start();
        self.includes.start_rendering(context);
        let result = parallel::run_on_large_stack(|| self.tera.render_to("0", context, &mut output));
        let record = self.includes.finish_rendering();
        let error = record.failure.or(result.err().map(Failure::Tera)).map(|failure| match failure {
            Failure::Tera(error) => self.explain(&error),
            Failure::MissingInput(tag, index) => {
                let contract = self.template.parts[tag.included].contract.as_ref().expect("it declares the input");
                tag.report_missing_input(self.template, &contract.inputs[index], &[])
                    .help("set it before the include, in every branch and variant that reaches this tag".to_owned())
            }
        });
        Rendering { text: output.into_text() + &record.partial_output, error, include_tags: record.rendered_tags }
    }

    fn explain(&self, error: &tera::Error) -> Error {
        let report = match error.kind() {
            ErrorKind::SyntaxError(report) | ErrorKind::RenderingError(report) => report,
            ErrorKind::Io(_) => return Error::new(Budget::output_exceeded()).at(self.template.root(), 0..0),
            _ => return self.explain_text(&error.to_string()),
        };
        let message = lower_first(report.message());
        let error = if let Some((_, thrown)) = message.split_once(THROWN) {
            Error::new(thrown).deliberate()
        } else if let Some((_, message)) = message.split_once(INVALID_CHOICE) {
            // The caller chose the value. The innermost call that the user can edit comes first.
            let mut callers = self.list_callers(error);
            let editable = callers.iter().position(|caller| caller.file.path.is_some()).unwrap_or(0);
            callers.rotate_left(editable);
            let labelled = callers.into_iter().zip(std::iter::once("").chain(std::iter::repeat(CALLER)));
            labelled.fold(Error::new(message), |error, (caller, label)| error.label(caller, label))
        } else {
            Error::new(message)
        };
        let Ok(index) = report.filename().parse::<usize>() else { return error };
        let Part { file, pieces, .. } = &self.template.parts[index];
        match syntax::blocks(&file.text, pieces).1.pop() {
            Some(open) if report.message().ends_with("end of input") => {
                Error::new("this block has no end tag").at(file, pieces[open].range.clone())
            }
            _ => error.at(file, self.files[index].original(&report.span().range, pieces)),
        }
    }

    /// Lists the component calls that led to an error, innermost first. Tera exposes them only in the error's text.
    fn list_callers(&self, error: &tera::Error) -> Vec<Location> {
        let locate_call = |line: &str| {
            let numbers = line.strip_prefix("note: called from ")?.split(':').map(|number| number.parse().ok());
            let [index, line, column] = numbers.collect::<Option<Vec<usize>>>()?[..] else { return None };
            let (rewritten, Part { file, pieces, .. }) = (self.files.get(index)?, self.template.parts.get(index)?);
            let line_start: usize = rewritten.text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
            let (column_offset, _) = rewritten.text[line_start..].char_indices().nth(column.checked_sub(1)?)?;
            let offset = rewritten.original(&(line_start + column_offset..line_start + column_offset), pieces).start;
            let tag = pieces.iter().find(|piece| piece.range.contains(&offset))?;
            let is_call = tag.tokens.iter().any(|(token, _)| *token == Token::Component);
            is_call.then(|| file.locate(tag.range.clone()))
        };
        error.to_string().lines().filter_map(locate_call).collect()
    }

    /// Tera reports an unknown filter, test, function or component as text alone, with the name in backticks.
    fn explain_text(&self, text: &str) -> Error {
        let message = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
        let name = message.split('`').nth(1);
        let mention = self.template.parts.iter().find_map(|part| {
            let mut tokens = part.pieces.iter().flat_map(|piece| &piece.tokens);
            let named =
                tokens.find(|(token, range)| *token != Token::Text && Some(&part.file.text[range.clone()]) == name);
            Some((&part.file, named?.1.clone()))
        });
        let (file, range) = mention.unwrap_or((self.template.root(), 0..0));
        let help = name.filter(|_| message.contains("component")).and_then(|name| suggest(name, &self.components()));
        Error::new(lower_first(message)).at(file, range).help(help)
    }

    /// The names of the components that the loaded files define, including the unreachable ones.
    fn components(&self) -> Vec<&str> {
        let names = self.template.parts.iter().flat_map(|Part { file, .. }| {
            syntax::split(&file.text).into_iter().filter_map(|piece| piece.get_defined_component(&file.text))
        });
        names.collect()
    }
}
