//! `schedules` and `state`.

use std::path::Path;

use wf::Value;
use wf::dsl::files::Disk;
use wf::server::{LastRun, Options, Scheduled, Schedules, Server};

use crate::args::SchedulesCommand;
use crate::error::{Error, Exit};
use crate::place;
use crate::terminal::{self, words};

pub(super) async fn schedules(command: Option<SchedulesCommand>, json: bool) -> Result<Exit, Error> {
    let (folder, home, warn) = (place::current_folder()?, place::home()?, terminal::warning);
    let options = Options { folder, home, token: String::new(), hosts: Vec::new(), most_runs: 0, resumes: false, warn };
    let server = Server::new(options, place::store()?).map_err(Error::io("read this folder"))?;
    let changed = match command {
        None | Some(SchedulesCommand::List) => {
            let all = server.schedules().await?;
            if json { terminal::print_json(&all) } else { list(&all) }?;
            return Ok(Exit::Succeeded);
        }
        Some(SchedulesCommand::Pause { workflow }) => server.set_paused(&workflow, true).await?,
        Some(SchedulesCommand::Resume { workflow }) => server.set_paused(&workflow, false).await?,
    };
    if json {
        terminal::print_json(&changed)?;
    }
    terminal::note(&match (changed.paused, changed.next_local.first()) {
        (true, _) => format!("`{}` is paused", changed.workflow),
        (false, Some(next)) => format!("`{}` is next due at {next}", changed.workflow),
        (false, None) => format!("`{}` is not paused, but {}", changed.workflow, changed.error.unwrap_or_default()),
    });
    Ok(Exit::Succeeded)
}

fn last(run: Option<&LastRun>) -> String {
    run.map(|run| format!("{} {} ({})", run.status, words::from_now(run.started), run.run)).unwrap_or_default()
}

/// One for each of its next times.
fn lines(one: &Scheduled) -> Vec<[String; 5]> {
    let mut times = one.next_local.iter().cloned();
    let next = times.next().unwrap_or_else(|| if one.paused { "paused" } else { "error" }.to_owned());
    let [workflow, cron, zone] = [&one.workflow, &one.cron, &one.tz].map(|text| words::one_line(text, 80));
    let later = times.map(|time| [String::new(), String::new(), String::new(), time, String::new()]);
    [[workflow, cron, zone, next, last(one.last.as_ref())]].into_iter().chain(later).collect()
}

fn list(Schedules { schedules, webhooks }: &Schedules) -> Result<(), Error> {
    let mut tables = Vec::new();
    if !schedules.is_empty() {
        let header = ["WORKFLOW", "CRON", "ZONE", "NEXT", "LAST"];
        tables.push(words::table(header, schedules.iter().flat_map(lines)));
    }
    if !webhooks.is_empty() {
        let header = ["WORKFLOW", "WEBHOOK", "LAST"];
        let rows =
            webhooks.iter().map(|one| [words::one_line(&one.workflow, 80), one.path.clone(), last(one.last.as_ref())]);
        tables.push(words::table(header, rows));
    }
    if tables.is_empty() {
        terminal::note("no workflow in this folder has a `schedule` or a `webhook`");
        return Ok(());
    }
    terminal::print(&tables.join("\n"))?;
    let errors = schedules.iter().map(|one| (&one.workflow, &one.error));
    for (workflow, error) in errors.chain(webhooks.iter().map(|one| (&one.workflow, &one.error))) {
        error.iter().for_each(|error| terminal::warning(&format!("`{workflow}` starts no runs for now: {error}")));
    }
    terminal::note("runs start while `wf serve` is up in this folder");
    Ok(())
}

pub(super) async fn state(file: &Path, reset: bool, json: bool) -> Result<Exit, Error> {
    let (folder, store) = (place::current_folder()?, place::store()?);
    let engine = place::engine_here(file)?;
    let compiled = engine.compile(file, &Disk);
    // A file with faults may still have a state to look at, but one that cannot be read has no name to find it by.
    let bundle =
        if compiled.bundle.documents.is_empty() { place::workflow(&engine, file)?.bundle } else { compiled.bundle };
    if reset {
        store.reset_state(&bundle, &folder).await?;
        terminal::note(&format!("the next run of `{}` starts from the first values of its `state`", file.display()));
        return Ok(Exit::Succeeded);
    }
    let kept = store.kept_state(&bundle, &folder).await?.filter(|kept| !kept.state.is_null());
    match kept {
        Some(kept) if json => terminal::print_json(&kept)?,
        None if json => {
            terminal::print_json(&wf::object! {"state": Value::Null, "run": Value::Null, "updated": Value::Null})?
        }
        Some(kept) => {
            terminal::print_json(&kept.state)?;
            terminal::note(&format!("left by the run `{}`, {}", kept.run, words::from_now(kept.updated)));
        }
        None => terminal::note(&format!("no run of `{}` has left a state", file.display())),
    }
    Ok(Exit::Succeeded)
}
