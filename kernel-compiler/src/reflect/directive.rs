//! The `//@` comments in which a shader declares its shapes, its passes and when it applies.

use std::ops::Range;

use kernel_plan::Scalar;
use syn::{
    Ident, Lit, LitStr, Token, bracketed,
    ext::IdentExt,
    parenthesized,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
};

use super::expression::Formula;
use crate::{
    error::Fault,
    text::{find_word, suggest},
    validate::Valid,
    wgsl,
};

/// syn recurses over an expression, so its length and depth are bounded before it is parsed.
const MAX_LENGTH: usize = 1000;
const MAX_NESTING: usize = 64;

/// Reflection compares directives pairwise.
const MAX_COUNT: usize = 4096;

/// How each directive is written.
const FORMS: [&str; 10] = [
    "buffer NAME: TYPE[DIMENSION, ...]",
    "candidate NAME: FIELD = EXPRESSION, ... if CONDITION",
    "default FIELD = NUMBER",
    "let NAME = EXPRESSION",
    "pass ENTRY_POINT: GRID(EXTENT, ...) if CONDITION",
    "prefer CANDIDATE if CONDITION",
    "require CONDITION, \"MESSAGE\"",
    "scratch NAME: TYPE[DIMENSION, ...]",
    "set NAME = EXPRESSION",
    "when CONDITION",
];

#[derive(Default)]
pub(super) struct Directives {
    /// `let NAME = EXPR`
    pub definitions: Vec<(Name, Formula)>,
    /// `buffer NAME: TYPE[DIMENSIONS] exactly overwritten`
    pub buffers: Vec<Shape>,
    /// `candidate NAME: FIELD = EXPR, ... if EXPR`
    pub candidates: Vec<Candidate>,
    /// `prefer CANDIDATE if EXPR`
    pub preferences: Vec<(Name, Option<Formula>)>,
    /// `prefer if EXPR`
    pub variant_preferences: Vec<Formula>,
    /// `default FIELD = NUMBER`
    pub defaults: Vec<(Name, f64)>,
    /// `scratch NAME: TYPE[DIMENSIONS]`
    pub scratch: Vec<Shape>,
    /// `set OVERRIDE = EXPR`
    pub constants: Vec<(Name, Formula)>,
    /// `set UNIFORM.MEMBER = EXPR`
    pub derived: Vec<Derived>,
    /// `require EXPR, "MESSAGE"`
    pub requirements: Vec<(Formula, String)>,
    /// `when EXPR`
    pub conditions: Vec<Formula>,
    /// `pass ENTRY_POINT: GRID(EXTENTS) if EXPR`
    pub passes: Vec<Pass>,
}

pub(super) struct Name {
    pub text: String,
    pub place: Range<usize>,
}

pub(super) struct Shape {
    pub name: Name,
    /// The host's element type, where it is not that of the WGSL array.
    pub scalar: Option<Scalar>,
    pub dimensions: Vec<Formula>,
    pub exact: bool,
    /// The kernel reads only elements that it has written in the same call.
    pub overwritten: bool,
}

/// A uniform, and the values of its members.
pub(super) struct Derived {
    pub name: Name,
    pub members: Vec<(Name, Formula)>,
}

pub(super) struct Candidate {
    pub name: Name,
    pub fields: Vec<(Name, Formula)>,
    pub condition: Option<Formula>,
}

pub(super) struct Pass {
    pub entry_point: Name,
    pub grid: Option<(Name, Vec<Formula>)>,
    pub condition: Option<Formula>,
}

impl Directives {
    pub fn parse(valid: &Valid) -> Result<Self, Fault> {
        let (mut directives, mut count) = (Self::default(), 0);
        for Range { start: at, end } in wgsl::comments(&valid.wgsl) {
            let Some(text) = valid.wgsl[at..end].strip_prefix("//@") else { continue };
            let start = end - text.len();
            let (line, (keyword, _)) = (Line { text, start }, wgsl::word(text));
            let form = FORMS.iter().find(|form| form.strip_prefix(keyword).is_some_and(|rest| rest.starts_with(' ')));
            count += usize::from(form.is_some());
            match form {
                _ if count > MAX_COUNT => {
                    return Err(
                        Fault::new(format!("a shader may have at most {MAX_COUNT} directives")).at(line.range())
                    );
                }
                Some(form) => directives.read(&line, form)?,
                // An attribute that is commented out, as in `//@group(0)`, is no directive.
                None if !text.starts_with([' ', '\t']) => {}
                None => {
                    return Err(Fault::new(format!("there is no directive `{keyword}`"))
                        .at(line.find(keyword))
                        .help(suggest(keyword, &FORMS.map(|form| wgsl::word(form).0))));
                }
            }
        }
        Ok(directives)
    }

    fn read(&mut self, line: &Line, form: &str) -> Result<(), Fault> {
        let fault = |message: String| Fault::new(message).at(line.range());
        let count_nesting = || {
            line.text
                .bytes()
                .filter(|byte| matches!(byte, b'(' | b'[' | b'{' | b'!' | b'-' | b'|' | b'<' | b'&' | b'*'))
                .count()
        };
        if line.text.len() > MAX_LENGTH || (line.text.len() > MAX_NESTING && count_nesting() > MAX_NESTING) {
            let message =
                format!("a directive may have at most {MAX_LENGTH} bytes and {MAX_NESTING} brackets and operators");
            return Err(fault(message).help("name its parts with `//@ let`".to_owned()));
        }
        let tokens = line
            .text
            .parse()
            .map_err(|_| fault("invalid directive: an unmatched bracket or quote, or a stray character".to_owned()))?;
        let parser = |input: ParseStream| self.add(line, input);
        parser
            .parse2(tokens)
            .map_err(|error| fault(format!("invalid directive: {error}")).help(format!("the form is `//@ {form}`")))
    }

    fn add(&mut self, line: &Line, input: ParseStream) -> syn::Result<()> {
        match Ident::parse_any(input)?.to_string().as_str() {
            "let" => self.definitions.push((line.name(input)?, line.assigned(input)?)),
            "buffer" => self.buffers.push(line.shape(input)?),
            "default" => self.defaults.push((line.parse_path(input)?, parse_assigned_number(input)?)),
            "candidate" => self.candidates.push(line.parse_candidate(input)?),
            "prefer" => match line.parse_condition(input)? {
                Some(condition) => self.variant_preferences.push(condition),
                None => self.preferences.push((line.name(input)?, line.parse_condition(input)?)),
            },
            "scratch" => self.scratch.push(line.shape(input)?),
            "when" => self.conditions.push(line.formula(input)?),
            "pass" => self.passes.push(line.pass(input)?),
            "require" => {
                let (holds, _, message) = (line.formula(input)?, input.parse::<Token![,]>()?, input.parse::<LitStr>()?);
                self.requirements.push((holds, message.value()));
            }
            _ => match (line.name(input)?, input.parse::<Option<Token![.]>>()?) {
                (name, None) => self.constants.push((name, line.assigned(input)?)),
                (name, Some(_)) => {
                    let member = (line.name(input)?, line.assigned(input)?);
                    match self.derived.iter_mut().find(|uniform| uniform.name.text == name.text) {
                        Some(uniform) => uniform.members.push(member),
                        None => self.derived.push(Derived { name, members: vec![member] }),
                    }
                }
            },
        }
        Ok(())
    }
}

fn parse_assigned_number(input: ParseStream) -> syn::Result<f64> {
    input.parse::<Token![=]>()?;
    match input.parse() {
        Ok(Lit::Int(number)) if input.is_empty() => number.base10_parse(),
        Ok(Lit::Float(number)) if input.is_empty() => number.base10_parse(),
        _ => Err(syn::Error::new(input.span(), "a default is one number, such as `1`, `-0.5` or `1e-5`")),
    }
}

/// A directive's text after its marker. Tokens parsed from a string have no spans, so places are found by search.
#[derive(Clone)]
pub(super) struct Line<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Line<'_> {
    pub fn range(&self) -> Range<usize> {
        let start = self.start + self.text.len() - self.text.trim_start().len();
        start..start + self.text.trim().len()
    }

    /// The first place where `word` stands alone.
    pub fn find(&self, word: &str) -> Range<usize> {
        let at = find_word(self.text, word).filter(|_| !word.is_empty());
        at.map_or(self.range(), |at| self.start + at..self.start + at + word.len())
    }

    fn name(&self, input: ParseStream) -> syn::Result<Name> {
        let text = Ident::parse_any(input)?.unraw().to_string();
        Ok(Name { place: self.find(&text), text })
    }

    /// Parses a dotted name, such as `params.size.x`.
    fn parse_path(&self, input: ParseStream) -> syn::Result<Name> {
        let segments = Punctuated::<_, Token![.]>::parse_separated_nonempty_with(input, Ident::parse_any)?;
        let text = Vec::from_iter(segments.iter().map(|segment| segment.unraw().to_string())).join(".");
        Ok(Name { place: self.find(&text), text })
    }

    fn formula(&self, input: ParseStream) -> syn::Result<Formula> {
        Formula::new(&input.parse()?, self)
    }

    fn assigned(&self, input: ParseStream) -> syn::Result<Formula> {
        input.parse::<Token![=]>()?;
        self.formula(input)
    }

    fn formulas(&self, input: ParseStream) -> syn::Result<Vec<Formula>> {
        Punctuated::<syn::Expr, Token![,]>::parse_terminated(input)?
            .iter()
            .map(|expr| Formula::new(expr, self))
            .collect()
    }

    fn shape(&self, input: ParseStream) -> syn::Result<Shape> {
        let (name, _) = (self.name(input)?, input.parse::<Token![:]>()?);
        let scalar = input.parse::<Option<Ident>>()?.map(|name| {
            let found = Scalar::ALL.into_iter().find(|scalar| *scalar != Scalar::Bool && name == scalar.to_string());
            found.ok_or_else(|| {
                syn::Error::new(name.span(), format!("`{name}` is not a number type such as `f32`, `f16` or `u8`"))
            })
        });
        let dimensions;
        bracketed!(dimensions in input);
        let (mut exact, mut overwritten) = (false, false);
        while let Some(modifier) = input.parse::<Option<Ident>>()? {
            match modifier.to_string().as_str() {
                "exactly" => exact = true,
                "overwritten" => overwritten = true,
                _ => return Err(syn::Error::new(input.span(), "only `exactly` and `overwritten` may follow a shape")),
            }
        }
        Ok(Shape { name, scalar: scalar.transpose()?, dimensions: self.formulas(&dimensions)?, exact, overwritten })
    }

    fn pass(&self, input: ParseStream) -> syn::Result<Pass> {
        let entry_point = self.name(input)?;
        let mut grid = None;
        if input.parse::<Option<Token![:]>>()?.is_some() {
            let (kind, extents) = (self.name(input)?, {
                let extents;
                parenthesized!(extents in input);
                extents
            });
            grid = Some((kind, self.formulas(&extents)?));
        }
        Ok(Pass { entry_point, grid, condition: self.parse_condition(input)? })
    }

    fn parse_candidate(&self, input: ParseStream) -> syn::Result<Candidate> {
        let (name, _) = (self.name(input)?, input.parse::<Token![:]>()?);
        let mut fields = vec![(self.name(input)?, self.assigned(input)?)];
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() && !input.peek(Token![if]) {
            fields.push((self.name(input)?, self.assigned(input)?));
        }
        Ok(Candidate { name, fields, condition: self.parse_condition(input)? })
    }

    /// Parses an optional `if CONDITION`.
    fn parse_condition(&self, input: ParseStream) -> syn::Result<Option<Formula>> {
        input.parse::<Option<Token![if]>>()?.map(|_| self.formula(input)).transpose()
    }
}
