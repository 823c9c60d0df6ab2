//! Starting a run, and what is done to one that is there.

use std::path::PathBuf;

use axum::Json;
use axum::extract::{Path, State};
use serde::Deserialize;
use wf_engine::store::RunRow;
use wf_engine::{Fork, Launch, Run};

use super::driving::{Resuming, Slot};
use super::refusal::{Code, Refusal};
use super::requests::{Fields, Sent, overrides, started};
use super::{Answer, App, Shared};
use crate::{Caller, Engine, Value, Workflow, object, stored, testing};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Starting {
    workflow: String,
    #[serde(default)]
    input: Fields,
    id: Option<String>,
    model: Option<String>,
    #[serde(default)]
    limits: Fields,
}

impl Shared {
    /// Gives the run's id. The launch's folder is the served one.
    pub(super) async fn start(
        self: &App,
        (engine, workflow): (Engine, Workflow),
        launch: Launch,
        slot: Slot,
    ) -> Result<String, Refusal> {
        engine.check_prices(&workflow.program, &launch.overrides)?;
        let launch = Launch { folder: self.folder.root.clone(), ..launch };
        self.launch(Run::start(workflow, launch, engine.settings(), Some(&self.store)).await?, slot, false)
    }

    /// A workflow to go on with in place of a run's own: the file at `path`, or `text` as if it stood there.
    async fn edited(
        self: &App,
        row: &RunRow,
        path: Option<String>,
        text: Option<String>,
    ) -> Result<(Engine, Workflow), Refusal> {
        let (folder, path) = (row.folder.clone(), path.unwrap_or_else(|| self.file_of(row)));
        self.blocking(move |app| {
            let file = if text.is_some() { app.folder.place(&path) } else { app.folder.find(&path) }?;
            let engine = app.folder.engine_in(&folder, &file)?;
            let text = text.map(|text| app.folder.with_keys(&file, &text)).transpose()?;
            let workflow = app.folder.load(&engine, &file, text.as_deref())?;
            Ok((engine, workflow))
        })
        .await
    }
}

pub(super) async fn start(State(app): State<App>, Sent(starting): Sent<Starting>) -> Answer<Value> {
    let Starting { workflow, input, id, model, limits } = starting;
    let (overrides, slot) = (overrides(model, &limits)?, app.slot()?);
    let opened = app.blocking(move |app| app.folder.open(&workflow)).await?;
    Ok(started(&app.start(opened, Launch { id, input: input.0, overrides, ..Launch::default() }, slot).await?))
}

pub(super) async fn cancel(State(app): State<App>, Path(run): Path<String>) -> Answer<Value> {
    if !stored::cancel(&app.store, app.row(&run).await?).await? {
        let message = format!("the process that drives `{run}` does not answer; it will stop when it does");
        return Err(Code::Conflict.because(message));
    }
    app.driven.released(&run).await;
    app.report(&run).await.map(Json)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct GoingOn {
    redo: bool,
    reload: bool,
    model: Option<String>,
    limits: Fields,
}

pub(super) async fn resume(
    State(app): State<App>,
    Path(run): Path<String>,
    Sent(GoingOn { redo, reload, model, limits }): Sent<GoingOn>,
) -> Answer<Value> {
    let (row, overrides) = (app.row(&run).await?, overrides(model, &limits)?);
    row.refuse_row()?;
    let fixed = if reload { Some(app.edited(&row, None, None).await?.1) } else { None };
    app.go_on(&row, app.slot()?, Resuming { redo, fixed, overrides, retries: true }).await?;
    Ok(started(&run))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Forking {
    text: Option<String>,
    path: Option<String>,
    at: Option<String>,
    input: Fields,
    id: Option<String>,
    redo: bool,
    model: Option<String>,
    limits: Fields,
}

pub(super) async fn fork(
    State(app): State<App>,
    Path(run): Path<String>,
    Sent(forking): Sent<Forking>,
) -> Answer<Value> {
    let Forking { text, path, at, input, id, redo, model, limits } = forking;
    let (parent, slot) = (app.row(&run).await?, app.slot()?);
    let (engine, edited) = match (&text, &path) {
        (None, None) => (app.engine_of(&parent).await?, None),
        _ => app.edited(&parent, path, text).await.map(|(engine, edited)| (engine, Some(edited)))?,
    };
    let (workflow, overrides) = engine.to_fork(&app.store, &parent, edited, overrides(model, &limits)?).await?;
    let fork = Fork { id, workflow, at, input: input.0, overrides };
    Ok(started(&app.launch(Run::fork(&app.store, &parent, fork, engine.settings()).await?, slot, redo)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recording {
    path: Option<String>,
}

pub(super) async fn save_as_test(
    State(app): State<App>,
    Path(run): Path<String>,
    Sent(Recording { path }): Sent<Recording>,
) -> Answer<Value> {
    let row = app.row(&run).await?;
    let records = app.store.records(&row).await?;
    app.blocking(move |app| {
        let beside = || PathBuf::from(app.file_of(&row)).with_extension("test.yaml").to_string_lossy().into_owned();
        let (out, _writing) = (app.folder.place(&path.unwrap_or_else(beside))?, app.folder.writing());
        // The new case is tried on the workflow as its file has it now, which must keep to the folder.
        let file = app.folder.place(&app.file_of(&row))?;
        app.folder.load(&app.folder.engine_in(&row.folder, &file)?, &file, None)?;
        let plain =
            |refusal: Refusal| Refusal { message: console::strip_ansi_codes(&refusal.message).into(), ..refusal };
        let written =
            testing::record(&row, &records, Some(out), Caller::Request).map_err(|error| plain(error.into()))?;
        Ok(Json(object! {"path": app.folder.shown(&written)}))
    })
    .await
}
