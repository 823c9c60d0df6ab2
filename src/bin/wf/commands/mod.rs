//! One module for each command, or for a few that are alike.

mod answer;
mod batch;
mod doctor;
mod editors;
mod examples;
mod files;
mod goal_run;
mod goals;
mod listing;
mod mcp;
mod memory;
mod new;
mod new_crate;
pub(crate) mod previews;
mod pruning;
mod replay;
mod running;
mod schedules;
mod serve;
mod show;
mod tasks;
mod telling;
mod test;

use crate::args::Command;
use crate::chat;
use crate::error::{Error, Exit};

pub(crate) fn perform(command: Command) -> Result<Exit, Error> {
    match command {
        Command::Validate { files, json } => files::validate(&files, json),
        Command::New { rust: Some(file), out, source, .. } => new_crate::write(&file, out, source.as_deref()),
        Command::New { plugins: Some(file), .. } => new::plugins(&file),
        Command::New { name: Some(name), .. } => examples::copy(&name),
        Command::New { .. } => examples::list(),
        Command::Memory { command, json } => memory::perform(command, json),
        Command::Schedules { command, json } => block_on(schedules::schedules(command, json)),
        Command::State { file, reset, json } => block_on(schedules::state(&file, reset, json)),
        Command::Convert { file } => files::convert(&file),
        Command::Graph { file: Some(file), format, run: None } => files::graph(&file, format),
        Command::Graph { file, format, run } => {
            block_on(replay::graph(&run.unwrap_or_default(), file.as_deref(), format))
        }
        Command::Run(arguments) => block_on(running::run(arguments)),
        Command::Chat(arguments) => block_on(chat::chat(arguments)),
        Command::Goal(family) => block_on(goals::perform(family)),
        Command::Task(family) => block_on(tasks::perform(family)),
        Command::Preview(family) => block_on(previews::perform(family)),
        Command::Batch(arguments) => block_on(batch::batch(arguments)),
        Command::Resume { run, redo, file, flags, overrides, output } => {
            block_on(running::resume(&run, redo, file.as_deref(), &flags, overrides.into(), output))
        }
        Command::Fork(arguments) => block_on(running::fork(arguments)),
        Command::Answer { run, text, to, overrides, output } => {
            block_on(answer::answer(&run, text, to.as_deref(), overrides.into(), output))
        }
        Command::Tell { run, text, output } => block_on(telling::tell(&run, text, output)),
        Command::Interrupt { run } => block_on(telling::interrupt(&run)),
        Command::Replay { run, out, output } => block_on(replay::replay(&run, out.as_deref(), output)),
        Command::Test { record: Some(run), out, .. } => block_on(test::record(&run, out)),
        Command::Test { paths, .. } => test::test(&paths),
        Command::Show { run, full, json } => block_on(show::show(&run, full, json)),
        Command::Runs { all, json } => block_on(listing::runs(all, json)),
        Command::Inbox { all, json } => block_on(listing::inbox(all, json)),
        Command::Doctor { json } => block_on(doctor::doctor(json)),
        Command::Mcp { paths, port, tools } => block_on(mcp::serve(paths, port, tools)),
        Command::Serve(arguments) => block_on(serve::serve(arguments)),
        Command::Worker { concurrency, name } => block_on(crate::cluster::work(concurrency.into(), name)),
        Command::Schema { path } => editors::schema(&path),
        Command::Completions { shell } => editors::completions(shell),
        Command::Man { out } => editors::man(out.as_deref()),
        Command::Cancel { run } => block_on(pruning::cancel(&run)),
        Command::Clean(arguments) => block_on(pruning::clean(arguments)),
    }
}

fn block_on(command: impl Future<Output = Result<Exit, Error>>) -> Result<Exit, Error> {
    let runtime = tokio::runtime::Runtime::new().map_err(Error::io("start"))?;
    let exit = runtime.block_on(command);
    runtime.block_on(wf::nodes::end_mcp_sessions());
    // A cancelled tool may still be blocked on a thread, and has nothing more to give.
    runtime.shutdown_background();
    exit
}
