//! The `wf` command.

mod args;
mod chat;
mod cluster;
mod commands;
mod error;
mod goal_args;
mod inputs;
mod place;
mod session;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::Parser as _;

/// Compiling and running make many small values, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    wf::nodes::tools::documents::read_documents_apart();
    let args::Arguments { command, log, cluster } = args::Arguments::parse();
    cluster::choose(cluster);
    terminal::start_log();
    #[cfg(unix)]
    allow_many_connections();
    let logging = log.map_or(Ok(()), |file| {
        let refused = |reason| error::Error::Usage(format!("cannot write the log `{}`: {reason}", file.display()));
        wf::traces::log_to(&file).map_err(refused)
    });
    let exit = logging.and_then(|()| commands::perform(command)).unwrap_or_else(|error| {
        terminal::error(&error);
        error.exit()
    });
    wf::traces::flush().iter().for_each(|loss| terminal::warning(&loss.to_string()));
    ExitCode::from(exit as u8)
}

/// Each call under way holds a socket, and a shell's usual limit is 256 or 1,024. A system that refuses keeps its own.
#[cfg(unix)]
fn allow_many_connections() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let most = maximum.unwrap_or(WANTED).min(WANTED);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: current.map(|current| current.max(most)), maximum });
}
