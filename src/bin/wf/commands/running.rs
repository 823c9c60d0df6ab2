//! `run`, `resume` and `fork`.

use std::path::Path;

use futures_util::future::OptionFuture;
use wf::Status;
use wf::engine::store::RunRow;
use wf::engine::{Fork, Launch, Overrides, Run};

use super::batch;
use super::serve::Studio;
use crate::args::{BatchFlags, ForkArguments, OutputFlags, RunArguments};
use crate::error::{Error, Exit};
use crate::session::{self, Session};
use crate::{inputs, place};

pub(super) async fn run(arguments: RunArguments) -> Result<Exit, Error> {
    let RunArguments { file, inputs, overrides, id, no_journal, ui, output } = arguments;
    let folder = place::current_folder()?;
    // Opening the store waits for the disk, and compiling need not wait with it.
    let opening = (!no_journal).then(|| tokio::task::spawn_blocking(place::store));
    let compiled = place::engine_for(&folder, &file).and_then(|engine| Ok((place::workflow(&engine, &file)?, engine)));
    let opened = OptionFuture::from(opening).await;
    let (workflow, engine) = compiled?;
    // The process ends with the run, which frees a large plan far sooner than dropping it does.
    std::mem::forget(workflow.program.plan.clone());
    let launch = Launch {
        id,
        input: inputs::gather(&inputs, &workflow.program.plan.main().inputs)?,
        folder,
        overrides: overrides.into(),
        always_asks: false,
    };
    engine.check_prices(&workflow.program, &launch.overrides)?;
    if no_journal {
        crate::cluster::refuse_flag("a run with no journal")?;
    }
    let store = opened.transpose().map_err(|error| Error::io("open the store")(error.into()))?.transpose()?;
    if let Some(store) = store.as_ref().filter(|_| ui) {
        let studio = Studio::of_one_run(store.clone()).await?;
        return studio.show(Run::start(workflow, launch, engine.settings(), Some(store)).await?, store, output).await;
    }
    let run = Run::start(workflow, launch, engine.settings(), store.as_ref()).await?;
    Session { is_fleeting: no_journal, ..Session::default() }.drive(run, output).await
}

pub(super) async fn resume(
    run: &str,
    redo: bool,
    fixed: Option<&Path>,
    flags: &BatchFlags,
    overrides: Overrides,
    output: OutputFlags,
) -> Result<Exit, Error> {
    let store = place::store()?;
    let row = store.find(run).await?;
    row.refuse_row()?;
    if row.batch.is_some() {
        return batch::resume(store, row, redo, fixed, flags, overrides, output).await;
    }
    if flags.out.is_some() || flags.concurrency.is_some() {
        return Err(Error::Usage(format!("`--out` and `--concurrency` are for a batch, and `{}` is none", row.id)));
    }
    if row.standing.status == Status::Succeeded && fixed.is_none() {
        return session::conclude_stored(&store, &row, output).await;
    }
    let engine = engine_of(&row, fixed)?;
    let fixed = fixed.map(|file| place::workflow(&engine, file)).transpose()?;
    let run = engine.take_up(&store, &row, fixed, overrides).await?;
    Session { redo, ..Session::default() }.drive(run, output).await
}

pub(super) async fn fork(arguments: ForkArguments) -> Result<Exit, Error> {
    let ForkArguments { run, file, at, redo, id, inputs, overrides, output } = arguments;
    let store = place::store()?;
    let parent = store.find(&run).await?;
    let engine = engine_of(&parent, file.as_deref())?;
    let edited = file.map(|file| place::workflow(&engine, &file)).transpose()?;
    let (workflow, overrides) = engine.to_fork(&store, &parent, edited, overrides.into()).await?;
    let input = inputs::gather(&inputs, &workflow.program.plan.main().inputs)?;
    let run = Run::fork(&store, &parent, Fork { id, workflow, at, input, overrides }, engine.settings()).await?;
    Session { redo, ..Session::default() }.drive(run, output).await
}

/// A run keeps to the settings of the folder that it was started in, wherever it is taken up from.
pub(super) fn engine_of(row: &RunRow, other_file: Option<&Path>) -> Result<wf::Engine, Error> {
    match other_file {
        Some(file) => place::engine_for(&row.folder, &place::current_folder()?.join(file)),
        None => place::engine_for(&row.folder, &row.file),
    }
}
