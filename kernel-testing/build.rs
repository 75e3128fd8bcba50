//! Validates every built-in under every value of its parameters, so that a plain `cargo build` catches a broken one.

use kernel_compiler::{Template, builtins};

fn main() {
    // The templates are part of the compiler, so a change to one rebuilds this script.
    println!("cargo::rerun-if-changed=build.rs");
    for name in builtins() {
        if let Err(error) = check(name) {
            error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
        }
    }
}

fn check(name: &str) -> Result<(), kernel_compiler::Error> {
    let template = Template::load(name)?;
    template.covering_arguments().iter().try_for_each(|arguments| {
        let arguments: Vec<_> = arguments.iter().map(|(name, value)| (*name, value.as_str())).collect();
        template.compile(&arguments).map(drop)
    })
}
