//! `runs` and `inbox`.

use serde::Serialize;
use wf::Status;
use wf::engine::store::RunRow;
use wf::stored::{self, Asked};

use crate::error::{Error, Exit};
use crate::place;
use crate::terminal::{self, words};

const LATEST: usize = 20;

pub(super) async fn runs(all: bool, json: bool) -> Result<Exit, Error> {
    #[derive(Serialize)]
    struct Runs<'a> {
        runs: &'a [RunRow],
    }

    let store = place::store()?;
    store.refresh_list().await?;
    let runs = store.runs().await?;
    let shown = if all || json { &runs[..] } else { &runs[..runs.len().min(LATEST)] };
    if json {
        terminal::print_json(&Runs { runs: shown })?;
    } else if runs.is_empty() {
        terminal::note("there are no runs yet");
    } else {
        let row = |RunRow { id, workflow, started, standing, batch, .. }: &RunRow| {
            let rows = batch.as_ref().map(|facts| format!(" ({}/{} rows)", facts.rows.succeeded, facts.rows.total));
            let (tokens, cost) =
                (standing.usage.tokens().to_string(), words::cost(&standing.usage).unwrap_or_default());
            [
                id.clone(),
                standing.status.to_string(),
                words::one_line(workflow, 40) + &rows.unwrap_or_default(),
                words::from_now(*started),
                words::time(standing.time_ms),
                tokens,
                cost,
            ]
        };
        let header = ["RUN", "STATUS", "WORKFLOW", "STARTED", "TIME", "TOKENS", "COST"];
        terminal::print(&words::table(header, shown.iter().map(row)))?;
    }
    if shown.len() < runs.len() {
        terminal::note(&format!("and {} more; `wf runs --all` lists them", runs.len() - shown.len()));
    }
    Ok(Exit::Succeeded)
}

pub(super) async fn inbox(all: bool, json: bool) -> Result<Exit, Error> {
    #[derive(Serialize)]
    struct Inbox<'a> {
        waiting: Vec<Asked<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        previews: Vec<wf::Value>,
    }

    let store = place::store()?;
    store.refresh_list().await?;
    let (mut runs, mut longer) = (Vec::new(), Vec::new());
    for mut run in store.runs().await?.into_iter().rev() {
        // A cluster's list says only whether a run has stopped to wait, and nothing of a batch's rows.
        if store.cluster().is_some() && (run.batch.is_some() || run.standing.status == Status::Running) {
            run = store.find(&run.id).await?;
        }
        let (id, is_whole) = (run.id.clone(), all || json);
        let mut rows = stored::waiting_in(&store, run, if is_whole { usize::MAX } else { LATEST + 1 }).await?;
        if !is_whole && rows.len() > LATEST {
            rows.truncate(LATEST);
            longer.push(id);
        }
        runs.extend(rows);
    }
    let previews = wf::goals::pending_everywhere(&store).await?;
    if json {
        let previews = previews.iter().map(wf::goals::Preview::view).collect();
        terminal::print_json(&Inbox { waiting: runs.iter().flat_map(Asked::of).collect(), previews })?;
        return Ok(Exit::Succeeded);
    }
    for RunRow { id, workflow, updated, standing, .. } in &runs {
        let questions: String = standing
            .waiting
            .iter()
            .map(|waiting| console::strip_ansi_codes(&words::question(waiting)).into_owned() + "\n")
            .collect();
        terminal::print(&format!(
            "run {id} · {} · {}\n{questions}\n",
            words::one_line(workflow, 60),
            words::from_now(*updated)
        ))?;
    }
    for batch in longer {
        terminal::note(&format!("more rows of `{batch}` wait; `wf inbox --all` lists them"));
    }
    super::previews::mention(&previews)?;
    if !runs.is_empty() || previews.is_empty() {
        terminal::note(if runs.is_empty() { "nothing waits" } else { "answer with: wf answer RUN TEXT [--to ID]" });
    }
    Ok(Exit::Succeeded)
}
