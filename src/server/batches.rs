//! Starting a batch, and reading its rows.

use std::collections::BTreeMap;
use std::io::Write as _;

use axum::Json;
use axum::extract::{Path, Query, State};
use base64::Engine as _;
use serde::Deserialize;
use tempfile::NamedTempFile;
use wf_engine::Launch;
use wf_engine::batch::{Batch, Facts};

use super::refusal::{Code, Refusal};
use super::requests::{Fields, Sent, overrides, page_size, started};
use super::{Answer, App};
use crate::tables::{self, Line, Wanted};
use crate::{Caller, Error, Value};

const MOST_AT_ONCE: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Starting {
    workflow: String,
    items: Option<String>,
    rows: Option<Vec<Fields>>,
    upload: Option<Upload>,
    sheet: Option<String>,
    map: Option<BTreeMap<String, String>>,
    #[serde(default, deserialize_with = "crate::integers::whole")]
    concurrency: Option<usize>,
    id: Option<String>,
    model: Option<String>,
    #[serde(default)]
    limits: Fields,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Upload {
    name: String,
    base64: String,
}

/// A table that came with the request is read as any other: from a file with its extension.
fn spooled(name: &str, bytes: &[u8]) -> Result<NamedTempFile, Refusal> {
    let extension = name.rsplit('.').next().unwrap_or_default().chars().take_while(char::is_ascii_alphanumeric);
    let suffix = format!(".{}", extension.take(8).collect::<String>());
    let written = NamedTempFile::with_suffix(suffix).and_then(|mut file| file.write_all(bytes).map(|()| file));
    written.map_err(|error| Code::Internal.because(format!("cannot keep the table in a temporary file: {error}")))
}

pub(super) async fn start(State(app): State<App>, Sent(starting): Sent<Starting>) -> Answer<Value> {
    let Starting { workflow, items, rows, upload, sheet, map, concurrency, id, model, limits } = starting;
    let concurrency =
        Some(concurrency.unwrap_or(tables::CONCURRENCY)).filter(|count| (1..=MOST_AT_ONCE).contains(count));
    let concurrency = concurrency
        .ok_or_else(|| Code::Malformed.because(format!("`concurrency` must be from 1 to {MOST_AT_ONCE}")))?;
    let launch =
        Launch { id, folder: app.folder.root.clone(), overrides: overrides(model, &limits)?, ..Launch::default() };
    let slot = app.slot()?;
    let begin = move |app: &super::Shared| {
        let (name, spool) = match (items, rows, upload) {
            (Some(items), None, None) => (items, None),
            (None, Some(rows), None) => {
                let rows: Value = rows.into_iter().map(|row| row.0).collect();
                ("rows".to_owned(), Some(spooled("json", rows.to_json().as_bytes())?))
            }
            (None, None, Some(Upload { name, base64 })) => {
                let bytes = base64::engine::general_purpose::STANDARD.decode(base64);
                let bytes =
                    bytes.map_err(|error| Code::Unfit.because(format!("`base64` cannot be decoded: {error}")))?;
                let spool = spooled(&name, &bytes)?;
                (name, Some(spool))
            }
            _ => return Err(Code::Unfit.because("give exactly one of `items`, `rows` and `upload`")),
        };
        let table = spool.as_ref().map_or_else(|| app.folder.place(&name), |spool| Ok(spool.path().to_owned()))?;
        let (engine, workflow) = app.folder.open(&workflow)?;
        engine.check_prices(&workflow.program, &launch.overrides)?;
        let maps: Vec<_> = map.into_iter().flatten().collect();
        let wanted = Wanted::new(&workflow.program.plan.main().inputs, &maps, Caller::Request, app.options.warn)?;
        let items = if spool.is_some() { name.clone() } else { table.to_string_lossy().into_owned() };
        let named = |error| match error {
            Error::Table { reason, .. } => Error::Table { file: name.clone(), reason },
            other => other,
        };
        let rows = tables::rows(table, sheet, wanted).map(|row| row.map_err(named));
        let facts = Facts { items, concurrency, ..Facts::default() };
        // Reading the table blocks.
        let starting = Batch::start(workflow, launch, facts, rows, engine.settings(), &app.store);
        Ok((tokio::runtime::Handle::current().block_on(starting)?, engine))
    };
    let (batch, engine) = app.blocking(begin).await?;
    let run = batch.id().to_owned();
    app.drive_batch(batch, engine, app.ticket(&run, slot)?, false);
    Ok(started(&run))
}

#[derive(Deserialize)]
pub(super) struct Page {
    #[serde(default)]
    offset: u32,
    limit: Option<u32>,
}

pub(super) async fn rows(State(app): State<App>, Path(run): Path<String>, Query(page): Query<Page>) -> Answer<Value> {
    let (until, mut row) = (page.offset.saturating_add(page_size(page.limit)?), app.row(&run).await?);
    let facts = row.batch.clone().ok_or_else(|| Code::NotFound.because(format!("the run `{run}` is no batch")))?;
    row.batch = Some(Facts { rows: app.store.tally(&row).await?, ..facts });
    let (mut from, mut lines) = (page.offset, Vec::new());
    while let results = app.store.results(&row, from, until).await?
        && let Some(last) = results.last()
    {
        from = last.index + 1;
        lines.extend(Value::encode(&results.iter().map(Line::from).collect::<Vec<_>>())?.items().iter().cloned());
    }
    Ok(Json(app.shown_row(&row)?.with("rows", lines)))
}
