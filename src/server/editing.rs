//! Listing, reading, checking and saving workflow files.

use std::io::ErrorKind;
use std::path::Path;

use axum::Json;
use axum::extract::{Query, State};
use serde::Deserialize;
use wf_dsl::files::{Disk, Files as _, Unsaved};
use wf_dsl::{Compiled, Format, StandIns};

use super::folder::Folder;
use super::refusal::{Code, Refusal};
use super::requests::Sent;
use super::{Answer, App};
use crate::testing::test_name;
use crate::whole_file::{Writing, write_whole};
use crate::{Value, object, shelf};

#[derive(Deserialize)]
pub(super) struct Named {
    path: String,
}

pub(super) async fn list(State(app): State<App>) -> Answer<Value> {
    let workflows = app.blocking(|app| Ok(Value::encode(&app.folder.workflows())?)).await?;
    let folder = app.folder.root.to_string_lossy();
    Ok(Json(object! {"folder": &*folder, "version": wf_engine::VERSION, "workflows": workflows}))
}

fn version_of(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().chars().take(32).collect()
}

/// None if there is no such file.
fn bytes_of(file: &Path, path: &str) -> Result<Option<Vec<u8>>, Refusal> {
    match Disk.bytes(file) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Code::Unfit.because(format!("cannot read `{path}`: {error}"))),
    }
}

fn missing(path: &str) -> Refusal {
    Code::NotFound.because(format!("there is no file `{path}`"))
}

fn foreign(path: &str) -> Refusal {
    Code::Forbidden.because(format!("`{path}` is no workflow or test, and only those can be opened and saved"))
}

fn unread(path: &str) -> Refusal {
    Code::Forbidden.because(format!("`{path}` cannot be read, and may hold keys; `wf validate` says what to mend"))
}

/// Of text that does not parse. An imported file with a slip in it still holds its keys.
fn may_be_ours(text: &str) -> bool {
    let has_nodes = text.lines().any(|line| line.trim_start_matches(['\u{feff}', '{']).starts_with("nodes:"));
    text.trim().is_empty() || has_nodes && !text.contains("agent_config:")
}

/// Any other YAML or JSON may hold keys, so it is neither shown nor quoted.
fn workflow_on_disk(folder: &Folder, file: &Path, path: &str) -> Result<Compiled, Refusal> {
    if !file.exists() {
        return Err(missing(path));
    }
    let compiled = shelf::may_be_one(file).then(|| folder.compile(file, &Disk));
    let is_blank = || Disk.read(file).is_ok_and(|text| text.trim().is_empty());
    compiled.filter(|compiled| shelf::is_meant(file, compiled) || is_blank()).ok_or_else(|| foreign(path))
}

fn opened(path: String, format: Value, bytes: &[u8], text: &str, converted: Option<String>) -> Json<Value> {
    Json(object! {"path": path, "format": format, "version": version_of(bytes), "text": text, "converted": converted})
}

pub(super) async fn read(State(app): State<App>, Query(Named { path }): Query<Named>) -> Answer<Value> {
    app.blocking(move |app| {
        let file = app.folder.place(&path)?;
        let compiled = test_name(&file).is_none().then(|| workflow_on_disk(&app.folder, &file, &path)).transpose()?;
        let (bytes, shown) = (bytes_of(&file, &path)?.ok_or_else(|| missing(&path))?, app.folder.shown(&file));
        match compiled {
            Some(Compiled { format: Some(format), mut bundle, .. }) if format != Format::Workflow => {
                bundle.drop_needless_allowances(app.folder.engine(&file)?.registry().catalogue());
                let converted = bundle.to_yaml().map_err(|error| Code::Unfit.because(error))?;
                let converted = Some(converted).filter(|_| !bundle.documents.is_empty());
                Ok(opened(shown, Value::encode(&format)?, &bytes, "", converted))
            }
            Some(Compiled { format: None, .. }) if !may_be_ours(&String::from_utf8_lossy(&bytes)) => Err(unread(&path)),
            _ => {
                let not_text = |_| Code::Unfit.because(format!("`{path}` is not UTF-8; save it as UTF-8"));
                let text = StandIns::of(&file, str::from_utf8(&bytes).map_err(not_text)?, compiled.as_ref()).hidden();
                Ok(opened(shown, own_format(&file), &bytes, &text, None))
            }
        }
    })
    .await
}

fn own_format(file: &Path) -> Value {
    if test_name(file).is_some() { "test" } else { "workflow" }.into()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Saving {
    text: String,
    version: Option<String>,
}

pub(super) async fn write(
    State(app): State<App>,
    Query(Named { path }): Query<Named>,
    Sent(Saving { text, version }): Sent<Saving>,
) -> Answer<Value> {
    app.blocking(move |app| {
        let (folder, file) = (&app.folder, app.folder.place(&path)?);
        if file.extension().is_none_or(|extension| extension != "yaml" && extension != "yml") {
            return Err(Code::Forbidden.because(format!("`{path}` cannot be saved; its name must end in `.yaml`")));
        }
        let _writing = folder.writing();
        let on_disk = bytes_of(&file, &path)?;
        if test_name(&file).is_none() {
            check_kinds(folder, &file, &path, &text, on_disk.is_some())?;
        }
        let current = on_disk.as_deref().map(version_of);
        if current != version {
            let why = match (&current, &version) {
                (Some(_), None) => "is there already; choose another name",
                (Some(_), Some(_)) => "has changed on disk since it was read; read it again",
                (None, _) => "has been removed since it was read",
            };
            return Err(Code::Conflict.because(format!("`{path}` {why}")).with("version", current));
        }
        let whole = folder.with_keys(&file, &text)?;
        if on_disk.as_deref() != Some(whole.as_bytes()) {
            let written = write_whole(&file, &whole, if current.is_some() { Writing::Replacing } else { Writing::New });
            written.map_err(|error| Code::Unfit.because(format!("cannot write `{path}`: {error}")))?;
        }
        Ok(opened(folder.shown(&file), own_format(&file), whole.as_bytes(), &text, None))
    })
    .await
}

/// Both what is replaced and what replaces it must be in the workflow language, with whatever faults.
fn check_kinds(folder: &Folder, file: &Path, path: &str, text: &str, is_there: bool) -> Result<(), Refusal> {
    match is_there.then(|| workflow_on_disk(folder, file, path)).transpose()?.map(|compiled| compiled.format) {
        Some(Some(format)) if format != Format::Workflow => {
            let message = format!("`{path}` is imported, and stays as it is; save under a new name");
            return Err(Code::Forbidden.because(message));
        }
        Some(None) if !Disk.read(file).is_ok_and(|text| may_be_ours(&text)) => return Err(unread(path)),
        _ => {}
    }
    let compiled = folder.compile(file, &Unsaved(file, text));
    let is_workflow = match compiled.format {
        Some(format) => format == Format::Workflow && shelf::is_meant(file, &compiled),
        None => may_be_ours(text),
    };
    let refusal = || Code::Unfit.because("this text is no workflow; a workflow has its steps under `nodes:`");
    (is_workflow || text.trim().is_empty()).then_some(()).ok_or_else(refusal)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Checking {
    path: String,
    text: Option<String>,
}

pub(super) async fn check(State(app): State<App>, Sent(Checking { path, text }): Sent<Checking>) -> Answer<Value> {
    app.blocking(move |app| {
        let (folder, file) = (&app.folder, app.folder.place(&path)?);
        let engine = folder.engine(&file)?;
        let compiled = match &text {
            _ if file.is_dir() => return Err(foreign(&path)),
            Some(text) => engine.compile(&file, &Unsaved(&file, text)),
            None => workflow_on_disk(folder, &file, &path)?,
        };
        let outline = compiled.outline();
        let diagnostics = folder.diagnostics(&compiled, outline.as_ref());
        Ok(Json(object! {"diagnostics": diagnostics, "graph": Value::encode(&outline)?}))
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Beside {
    path: Option<String>,
}

pub(super) async fn schema(State(app): State<App>, Query(Beside { path }): Query<Beside>) -> Answer<Value> {
    app.blocking(move |app| {
        let place = app.folder.place(&path.unwrap_or_default())?;
        let file = if place.is_dir() { place.join("_") } else { place };
        Ok(Json(app.folder.engine(&file)?.language_schema(&file)))
    })
    .await
}
