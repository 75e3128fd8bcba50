//! `kernelc`: checks, renders, runs and times WGSL kernels.

mod bench;
mod check;
mod devices;
mod diagnostics;
mod files;
mod gradcheck;
mod infer;
mod inputs;
mod launch;
mod render;
mod run;
mod source;
mod sweep;
mod tensors;
mod tune;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use kernel_compiler::{Template, builtins};
use source::Source;

/// Checks, renders, runs and times WGSL kernels.
#[derive(Parser)]
#[command(name = "kernelc", version)]
enum Command {
    /// List the built-in kernels
    List,
    /// Show a kernel's parameters, buffers, shapes and variants
    Show(Source),
    /// Validate a kernel as a build would, without a GPU
    Check(check::Check),
    /// Print a kernel's WGSL, or write each variant and the plan to a folder
    Render(render::Render),
    /// Print the Rust that `kernel!` generates
    Bindings(Source),
    /// Run a kernel on the tensors of a safetensors file
    Run(run::Run),
    /// Compare a backward kernel with finite differences of a forward one
    Gradcheck(gradcheck::Gradcheck),
    /// Time a kernel on random data
    Bench(bench::Bench),
    /// Find the fastest variant and candidate for a shape, and save it for later runs
    Tune(tune::Tune),
    /// List the adapters and the fast paths that each gets
    Devices,
}

fn main() -> ExitCode {
    // The runtime warns of a fallback or an ignored tuning file.
    env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("kernel_runtime=warn"))
        .format_timestamp(None)
        .init();
    let Err(error) = execute(Command::parse(), &mut io::stdout().lock()) else { return ExitCode::SUCCESS };
    // A reader such as `head` may stop early, which is no failure.
    if error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    report(&error);
    ExitCode::FAILURE
}

fn report(error: &anyhow::Error) {
    eprintln!("error: {error:#}");
}

fn execute(command: Command, out: &mut impl Write) -> Result<()> {
    match command {
        Command::List => list(out),
        Command::Show(source) => Ok(write!(out, "{}", source.load()?.describe(&source.arguments())?)?),
        Command::Check(check) => check.execute(out),
        Command::Render(render) => render.execute(out),
        Command::Bindings(source) => Ok(write!(out, "{}", source.load()?.bindings(&source.arguments())?.to_rust())?),
        Command::Run(run) => run.execute(),
        Command::Gradcheck(gradcheck) => gradcheck.execute(out),
        Command::Bench(bench) => bench.execute(out),
        Command::Tune(tune) => tune.execute(out),
        Command::Devices => devices::list(out),
    }
}

fn list(out: &mut impl Write) -> Result<()> {
    let width = builtins().map(str::len).max().unwrap_or(0);
    builtins().try_for_each(|name| Ok(writeln!(out, "{name:width$}  {}", Template::load(name)?.summary())?))
}
