//! The `wf` command.

mod args;
mod commands;
mod error;
mod inputs;
mod place;
mod session;
mod tables;
mod terminal;
mod testing;

use std::process::ExitCode;

use clap::Parser as _;

fn main() -> ExitCode {
    let command = args::Arguments::parse().command;
    terminal::start_log();
    let exit = commands::perform(command).unwrap_or_else(|error| {
        terminal::error(&error);
        error.exit()
    });
    ExitCode::from(exit as u8)
}
