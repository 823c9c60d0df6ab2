//! `replay` and `graph --run`: a run again, from its journal alone.

use std::path::Path;

use wf::dsl::draw::{self, Mark, Trace};
use wf::dsl::files::Disk;
use wf::dsl::{Plan, main_file};
use wf::engine::store::RunRow;
use wf::engine::{Event, Outcome, What};
use wf::nodes::MODEL_EFFECT;
use wf::testing::real;

use super::files::print_graph;
use crate::args::{GraphFormat, OutputFlags};
use crate::error::{Error, Exit};
use crate::terminal::{self, Display};
use crate::{place, session};

pub(super) async fn replay(run: &str, out: Option<&Path>, output: OutputFlags) -> Result<Exit, Error> {
    let store = place::store()?;
    let row = store.find(run).await?;
    if row.batch.is_some() {
        return super::batch::replay(store, row, out, output).await;
    }
    if out.is_some() {
        return Err(Error::Usage(format!("`--out` is for a batch, and `{}` is none", row.id)));
    }
    let replayed = place::replay(&store, &row, None).await?;
    let display = Display::new(&replayed.scheduler.program().plan, output.quiet, None);
    let mut observe = |event: Event| {
        // The pieces of a reply are not journalled, so it is shown as one.
        if let What::EffectFinished { effect, outcome: Outcome::Result(reply), .. } = &event.what
            && &*effect.effect == MODEL_EFFECT
        {
            let (address, node) = (effect.address.clone(), effect.node.clone());
            let [reasoning, text] = ["reasoning", "text"].map(|key| reply.field(key).to_string());
            display.show(&Event {
                at: event.at,
                what: What::Reasoning { address: address.clone(), node: node.clone(), text: reasoning },
            });
            display.show(&Event { at: event.at, what: What::Text { address, node, text } });
        }
        session::observe(&display, output, &event);
    };
    let report = place::replay(&store, &row, Some(&mut observe)).await?.report_of(&row);
    observe(Event { at: row.updated, what: What::RunStopped { report: report.clone().into() } });
    display.close();
    session::conclude(&report, output, false)
}

pub(super) async fn graph(run: &str, file: Option<&Path>, format: GraphFormat) -> Result<Exit, Error> {
    let store = place::store()?;
    let mut trace = Trace::default();
    let mut observe = |event: Event| match event.what {
        What::NodeStarted { visit, .. } => {
            let (mark, starts) = trace.nodes.entry(visit.place).or_insert((Mark::Unfinished, 0));
            (*mark, *starts) = (Mark::Unfinished, *starts + 1);
        }
        What::NodeFinished { visit, .. } => {
            trace.nodes.entry(visit.place).and_modify(|(mark, _)| *mark = Mark::Finished);
        }
        What::NodeFailed { visit, .. } => {
            trace.nodes.entry(visit.place).and_modify(|(mark, _)| *mark = Mark::Failed);
        }
        What::Routed { visit, route, on_error, .. } => drop(trace.routes.insert((visit.place, on_error, route))),
        _ => {}
    };
    let row = store.find(run).await?;
    let replayed = place::replay(&store, &row, Some(&mut observe)).await?;
    let plan = &replayed.scheduler.program().plan;
    file.map_or(Ok(()), |file| check_file(file, &row, plan))?;
    print_graph(plan, Some(&trace), format)
}

/// What is drawn is the run's own `plan`, so `file` must look the same, or be the file that it came from.
fn check_file(file: &Path, row: &RunRow, plan: &Plan) -> Result<(), Error> {
    let now = place::engine_here(file).ok().and_then(|engine| engine.load(file).ok());
    if now.is_some_and(|now| draw::dot(&now.program.plan, None) == draw::dot(plan, None)) {
        return Ok(());
    }
    let (main, run, shown) = (|path: &Path| real(&main_file(&Disk, path)), &row.id, file.display());
    if main(file) != main(&row.folder.join(&row.file)) {
        let own = row.file.display();
        return Err(Error::Usage(format!("the run `{run}` is of `{own}`, not of `{shown}`; leave the file out")));
    }
    terminal::warning(&format!("`{shown}` has changed since the run `{run}`; it is drawn as the run had it"));
    Ok(())
}
