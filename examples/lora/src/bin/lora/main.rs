//! The command line.

mod bench;
mod checkpoint;
mod curve;
mod eval;
mod input;
mod options;
mod output;
mod preview;
mod run_options;
mod train;

use std::process::ExitCode;

use clap::Parser;

/// Trains LoRA adapters on a quantized Llama model.
#[derive(Parser)]
#[command(name = "lora")]
enum Command {
    /// Trains adapters on all linear layers, or resumes from the checkpoint in the output directory
    Train(train::Train),
    /// Prints each record as the model reads it, with the learned spans marked. Needs no GPU
    Preview(preview::Preview),
    /// Prints the mean loss over the learned tokens of a data file
    Eval(eval::Eval),
    /// Times a training step on random weights with the shape and tensor types of SmolLM2-135M as Q4_K_M
    Bench(bench::Bench),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Train(command) => command.run(),
        Command::Preview(command) => command.run(),
        Command::Eval(command) => command.run(),
        Command::Bench(command) => command.run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
