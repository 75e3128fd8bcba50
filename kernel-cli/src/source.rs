//! The `KERNEL [k=v]...` that most commands start with.

use std::path::PathBuf;
use std::str::FromStr;

use kernel_compiler::{Argument, Error, Template};

#[derive(clap::Args)]
pub struct Source {
    /// A built-in's name, or the path of a template or a WGSL file
    kernel: PathBuf,
    /// The template's parameters, such as dtype=f16
    #[arg(value_name = "k=v", value_parser = pair::<String>)]
    parameters: Vec<(String, String)>,
}

impl Source {
    pub fn arguments(&self) -> Vec<Argument<'_>> {
        self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
    }

    pub fn load(&self) -> Result<Template, Error> {
        Template::load(&self.kernel)
    }
}

/// Parses `name=value`.
pub fn pair<T: FromStr<Err: std::fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("write it as name=value")?;
    Ok((name.to_owned(), value.parse().map_err(|cause| format!("`{value}`: {cause}"))?))
}
