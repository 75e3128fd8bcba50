//! A formula's directives and arguments: which function it is, and what the kernel's caller passes.

use std::ops::Range;

use naga::{Function, Handle, Span};
use serde::Serialize;

use super::{graph::Type, trace::get_scalar_type};
use crate::{
    error::Fault,
    reflect::Docs,
    text::{find_word, suggest},
    validate::Valid,
    wgsl,
};

/// A backward kernel binds twice as many, and few devices have more bindings than that.
const MAX_TENSORS: usize = 15;

/// What the generated shader declares or calls at module scope, which the binding of a tensor or of its gradient would
/// conflict with.
const RESERVED_NAMES: &str = "\
    y dy params rows cols main load store items member partials partial_rows process_row get_first_lane \
    round_to_f16x2 vector_index unrounded sigmoid relu gelu gelu_tanh silu normal_cdf relu_backward gelu_backward \
    gelu_tanh_backward silu_backward is_at_most_zero abs any bitcast ceil clamp cos cosh dot exp exp2 floor fract \
    inverseSqrt ldexp log log2 max min round select sign sin sqrt step tan trunc array bool f16 f32 i32 u32 vec2 \
    vec3 vec4 T V VBool VI32 VU32 Items Loaded Params PartialRows COLS GELU_CUBIC GELU_LINEAR HELD MAY_SATURATE_F16 \
    ROOM STEPS TEAM TEAMS VECTORS WORKGROUP_SIZE";
const RESERVED_PREFIXES: [&str; 9] =
    ["Stage", "sum_teams", "sum_partial", "accumulate_", "load_", "store_", "compute_", "cached_", "reduce_stage"];

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(super) enum Shape {
    #[serde(rename = "rows, cols")]
    Matrix,
    #[serde(rename = "cols")]
    Cols,
    #[serde(rename = "rows")]
    Rows,
}

#[derive(Clone, Serialize)]
pub(super) struct Tensor {
    pub name: String,
    pub shape: Shape,
    pub doc: String,
}

impl Tensor {
    pub fn describe_gradient(&self) -> Self {
        Self { name: format!("d{}", self.name), shape: self.shape, doc: format!("The gradient of `{}`.", self.name) }
    }
}

#[derive(Clone, Serialize)]
pub(super) struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: &'static str,
    pub doc: String,
}

/// An argument of the formula, as an index into [`Signature::tensors`] or [`Signature::fields`].
#[derive(Clone)]
pub(super) enum Argument {
    Tensor(usize),
    Field(usize, Type),
}

#[derive(Clone)]
pub(super) struct Signature {
    pub function: Handle<Function>,
    /// The function's name in the `formula` directive.
    pub name_range: Range<usize>,
    pub arguments: Vec<Argument>,
    /// The names of the arguments, but for `rows` and `cols`.
    pub argument_ranges: Vec<Range<usize>>,
    pub tensors: Vec<Tensor>,
    /// Those of `Params`, from `rows` and `cols` on.
    pub fields: Vec<Field>,
    /// The shape of `y`, if it is declared.
    pub result_shape: Option<Shape>,
    pub result_doc: String,
    /// Whether it has one argument and no `buffer` directive.
    pub is_elementwise: bool,
    /// The `default` and `require` directives, which the generated shader repeats.
    pub directives: Vec<Range<usize>>,
}

/// Lists the range, the keyword and the remaining text of each directive.
pub(super) fn list_directives(text: &str) -> impl Iterator<Item = (Range<usize>, &str, &str)> {
    wgsl::comments(text).filter_map(|range| {
        let line = get_first_line(Some(&text[range]).filter(|comment| comment.starts_with("//@"))?);
        let (keyword, rest) = wgsl::word(&line["//@".len()..]);
        Some((wgsl::locate_slice(text, line), keyword, rest.trim()))
    })
}

/// The line breaks of WGSL, any of which ends a comment.
const LINE_BREAKS: [char; 7] = ['\n', '\u{b}', '\u{c}', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

fn get_first_line(text: &str) -> &str {
    text.split(LINE_BREAKS).next().unwrap_or_default()
}

impl Signature {
    /// Reads the signature of the formula in `text`, with which the text of `valid` starts.
    pub fn parse(text: &str, valid: &Valid) -> Result<Self, Fault> {
        let (mut name, mut buffers, mut directives) = (None, Vec::<(&str, Shape)>::new(), Vec::new());
        for (range, keyword, rest) in list_directives(text) {
            let report = |message: String| Fault::new(message).at(range.clone());
            match keyword {
                "formula" if name.is_some() => {
                    return Err(report("a file may have only one `formula` directive".to_owned()));
                }
                "formula" => name = Some(rest),
                "buffer" => {
                    let (buffer, shape) = parse_buffer(rest).ok_or_else(|| {
                        report("a formula's buffer has the shape `[rows, cols]`, `[cols]` or `[rows]`".to_owned()).help(
                            "write it as `//@ buffer x: [rows, cols]`; its type is the kernel's `dtype`".to_owned(),
                        )
                    })?;
                    if buffers.iter().any(|(earlier, _)| *earlier == buffer) {
                        return Err(report(format!("`{buffer}` has two `buffer` directives")));
                    }
                    if (buffer, shape) == ("y", Shape::Cols) {
                        return Err(report("the result `y` has the shape `[rows, cols]` or `[rows]`".to_owned()));
                    }
                    buffers.push((buffer, shape));
                }
                "default" | "require" => directives.push(range),
                _ => {
                    let help = suggest(keyword, &["buffer", "default", "formula", "require"]);
                    return Err(report(format!("a formula has no directive `{keyword}`")).help(help));
                }
            }
        }
        let name = name.ok_or_else(|| {
            Fault::new("this file is not a formula").help("name its function in a line `//@ formula NAME`".to_owned())
        })?;
        let name_range = wgsl::locate_slice(text, name);
        let (handle, function, span) =
            find_function(text, valid, name).map_err(|fault| fault.at(name_range.clone()))?;
        let names =
            Vec::from_iter(function.arguments.iter().map(|argument| argument.name.as_deref().unwrap_or_default()));
        if let Some((buffer, _)) = buffers.iter().find(|(buffer, _)| *buffer != "y" && !names.contains(buffer)) {
            return Err(Fault::new(format!("`{name}` has no argument `{buffer}`"))
                .at(wgsl::locate_slice(text, buffer))
                .help(suggest(buffer, &[&names[..], &["y"]].concat())));
        }

        let docs = Docs::new(valid);
        let get_doc = |keyword, name| docs.on(keyword, name, span).replace(LINE_BREAKS, " ");
        let get_shape = |name: &str| buffers.iter().find(|(buffer, _)| *buffer == name).map(|&(_, shape)| shape);
        let sizes = [("rows", "The number of rows."), ("cols", "The length of a row.")];
        let mut signature = Self {
            function: handle,
            name_range,
            arguments: Vec::new(),
            argument_ranges: Vec::new(),
            tensors: Vec::new(),
            fields: sizes
                .map(|(name, doc)| Field { name: name.to_owned(), type_name: "u32", doc: doc.to_owned() })
                .into(),
            result_shape: get_shape("y"),
            result_doc: get_doc("fn", name),
            is_elementwise: names.len() == 1 && buffers.is_empty(),
            directives,
        };
        for (&name, argument) in names.iter().zip(&function.arguments) {
            let shape = if signature.is_elementwise { Some(Shape::Matrix) } else { get_shape(name) };
            let range = span
                .to_range()
                .and_then(|range| wgsl::member(&valid.code, range, name))
                .map(|range| valid.source.trace_range(range));
            signature.argument_ranges.extend(range.clone().filter(|_| sizes.iter().all(|(size, _)| *size != name)));
            (signature.add_argument(name, get_scalar_type(&valid.module, argument.ty), shape, get_doc("", name)))
                .map_err(|message| Fault::new(message).at(range))?;
        }
        if signature.tensors.is_empty() {
            return Err(Fault::new(format!("no argument of `{name}` is a tensor"))
                .at(signature.name_range)
                .help("declare each one, as in `//@ buffer x: [rows, cols]`".to_owned()));
        }
        Ok(signature)
    }

    fn add_argument(&mut self, name: &str, ty: Option<Type>, shape: Option<Shape>, doc: String) -> Result<(), String> {
        let size_index = self.fields[..2].iter().position(|field| field.name == name);
        let argument = match (ty, shape, size_index) {
            (Some(Type::F32), Some(shape), _) => {
                self.check_tensor_name(name)?;
                self.tensors.push(Tensor { name: name.to_owned(), shape, doc });
                Argument::Tensor(self.tensors.len() - 1)
            }
            (_, Some(_), _) => return Err(format!("`{name}` is a tensor's element, so its type must be `f32`")),
            (Some(Type::U32), _, Some(index)) => Argument::Field(index, Type::U32),
            (_, _, Some(_)) => {
                return Err(format!("`{name}` is the size of that name in `Params`, so its type must be `u32`"));
            }
            (Some(ty), ..) if ty != Type::Bool => {
                self.fields.push(Field { name: name.to_owned(), type_name: ty.name(), doc });
                Argument::Field(self.fields.len() - 1, ty)
            }
            _ => return Err(format!("`{name}` is a field of `Params`, so its type must be `f32`, `i32` or `u32`")),
        };
        self.arguments.push(argument);
        Ok(())
    }

    fn check_tensor_name(&self, name: &str) -> Result<(), String> {
        if self.tensors.len() == MAX_TENSORS {
            return Err(format!("a formula may have at most {MAX_TENSORS} tensors"));
        }
        let gradient = format!("d{name}");
        let is_reserved = |name: &str| {
            RESERVED_NAMES.split(' ').any(|reserved| reserved == name)
                || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        };
        if let Some(reserved) = [name, &gradient].into_iter().find(|name| is_reserved(name)) {
            return Err(format!("a tensor cannot be named `{name}`, since the generated kernel reserves `{reserved}`"));
        }
        match self.tensors.iter().find(|other| other.name == gradient || name.strip_prefix('d') == Some(&other.name)) {
            Some(Tensor { name: other, .. }) => {
                Err(format!("one of `{other}` and `{name}` has the name of the other's gradient"))
            }
            None => Ok(()),
        }
    }
}

fn parse_buffer(text: &str) -> Option<(&str, Shape)> {
    let (name, rest) = wgsl::word(text);
    let shape = match rest.split_whitespace().collect::<String>().as_str() {
        ":[rows,cols]" => Shape::Matrix,
        ":[cols]" => Shape::Cols,
        ":[rows]" => Shape::Rows,
        _ => return None,
    };
    Some((name, shape))
}

/// Finds a function of the file that returns an `f32`.
fn find_function<'a>(
    text: &str,
    valid: &'a Valid,
    name: &str,
) -> Result<(Handle<Function>, &'a Function, Span), Fault> {
    let functions = &valid.module.functions;
    let functions = functions.iter().map(|(handle, function)| (handle, function, functions.get_span(handle)));
    let functions =
        Vec::from_iter(functions.filter(|(.., span)| {
            span.to_range().is_some_and(|range| valid.source.trace_range(range).start < text.len())
        }));
    let Some(&found) = functions.iter().find(|(_, function, _)| function.name.as_deref() == Some(name)) else {
        let names = Vec::from_iter(functions.iter().filter_map(|(_, function, _)| function.name.as_deref()));
        return Err(Fault::new(format!("the file has no function `{name}`")).help(suggest(name, &names)));
    };
    match found.1.result.as_ref().and_then(|result| get_scalar_type(&valid.module, result.ty)) {
        Some(Type::F32) => Ok(found),
        _ => Err(Fault::new(format!("`{name}` must return an `f32`"))),
    }
}

/// Declares each function of `names` that comment-free `code` mentions and does not declare, so that naga can check its
/// calls. Text with unbalanced braces gets none, since its syntax error would be reported inside them.
pub(super) fn declare_missing(code: &str, names: &[&str]) -> String {
    let (declarations, true) = wgsl::list_declarations(code) else { return String::new() };
    let is_missing =
        |name: &&&str| find_word(code, name).is_some() && declarations.iter().all(|(_, declared)| declared != *name);
    Vec::from_iter(names.iter().filter(is_missing).map(|name| format!("fn {name}(x: f32) -> f32 {{ return x; }}\n")))
        .concat()
}
