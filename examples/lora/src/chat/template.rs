//! Renders a Jinja chat template with the settings, filters and functions that transformers provides.

use std::io::{self, Write};

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, Value, context};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

const TEMPLATE_NAME: &str = "tokenizer.chat_template";
/// The budget of one rendering. One unit pays for an instruction, or for 64 bytes of data.
const FUEL: u64 = 10_000_000;

/// The `strftime` fields of the date that templates see. It is constant, so that a run has the same rows on any day.
const DATE_FIELDS: [(&str, &str); 12] = [
    ("%Y", "2024"),
    ("%y", "24"),
    ("%m", "07"),
    ("%B", "July"),
    ("%b", "Jul"),
    ("%d", "26"),
    ("%-d", "26"),
    ("%A", "Friday"),
    ("%a", "Fri"),
    ("%H", "12"),
    ("%M", "00"),
    ("%S", "00"),
];

pub struct Template(Environment<'static>);

impl Template {
    pub fn new(source: &str, bos_token: &str, eos_token: &str) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_fuel(Some(FUEL));
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("tojson", format_json);
        environment.add_function("raise_exception", |message: String| {
            Err::<Value, _>(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_function("strftime_now", |format: String| {
            DATE_FIELDS.iter().fold(format, |text, (field, value)| text.replace(field, value))
        });
        environment.add_global("bos_token", bos_token);
        environment.add_global("eos_token", eos_token);
        let added = environment.add_template_owned(TEMPLATE_NAME, replace_generation_tags(source));
        added.context("the model's chat template is invalid")?;
        Ok(Self(environment))
    }

    pub fn render(&self, messages: Vec<Value>, tools: Option<&Value>) -> Result<String> {
        let variables = context! { messages, tools => tools.cloned(), documents => (), add_generation_prompt => false };
        self.0.get_template(TEMPLATE_NAME)?.render(variables).map_err(|error| {
            let summary = match error.kind() {
                ErrorKind::OutOfFuel => format!("the model's chat template exceeds the limit of {FUEL} operations"),
                _ => "the model's chat template failed".to_owned(),
            };
            anyhow::Error::new(error).context(summary)
        })
    }
}

/// `{% generation %}` is an extension of transformers that renders its body unchanged, as `{% if true %}` does.
fn replace_generation_tags(source: &str) -> String {
    let tags = source.split_inclusive("{%").map(|text| {
        match text.split_once("%}").map(|(tag, _)| tag.trim_matches(['-', '+']).trim()) {
            Some("generation") => text.replacen("generation", "if true", 1),
            Some("endgeneration") => text.replacen("endgeneration", "endif", 1),
            _ => text.to_owned(),
        }
    });
    tags.collect()
}

/// Python's `json.dumps` with `ensure_ascii=False`. MiniJinja's own `tojson` also escapes characters for HTML.
fn format_json(value: &Value, options: Kwargs) -> Result<String, Error> {
    let create_error = |message: String| Error::new(ErrorKind::InvalidOperation, message);
    let indent = options.get::<Option<u8>>("indent")?.map(|width| vec![b' '; width.into()]);
    if options.get::<Option<bool>>("ensure_ascii")? == Some(true) {
        return Err(create_error("`tojson` does not support `ensure_ascii=true`".to_owned()));
    }
    options.assert_all_used()?;
    let mut json = Vec::new();
    let result = match &indent {
        Some(indent) => {
            value.serialize(&mut Serializer::with_formatter(&mut json, PrettyFormatter::with_indent(indent)))
        }
        None => value.serialize(&mut Serializer::with_formatter(&mut json, SpacedFormatter)),
    };
    result.map_err(|error| create_error(error.to_string()))?;
    String::from_utf8(json).map_err(|error| create_error(error.to_string()))
}

/// Writes one line, with a space after each comma and colon.
struct SpacedFormatter;

impl Formatter for SpacedFormatter {
    fn begin_array_value<W: ?Sized + Write>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        writer.write_all(if is_first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_array_value(writer, is_first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b": ")
    }
}
