//! The files of a goal.

use std::path::PathBuf;

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use wf_dsl::files::{Disk, Files as _};

use super::folder::Folder;
use super::refusal::{Code, Refusal};
use super::requests::Sent;
use super::{Answer, App, Shared};
use crate::goals::Goal;
use crate::whole_file::{Writing, write_whole};
use crate::{Value, object};

#[derive(Deserialize)]
pub(super) struct Named {
    path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Saving {
    text: String,
}

impl Shared {
    /// It stays in the goal's folder, links included.
    fn file_of_goal(&self, goal: &Goal, path: &str) -> Result<PathBuf, Refusal> {
        let folder = self.folder.root.join(goal.folder());
        let folder = std::fs::create_dir_all(&folder).and_then(|()| Folder::new(&folder));
        let file = folder
            .map_err(|error| Code::Internal.because(format!("cannot use `{}`: {error}", goal.folder())))?
            .place(path)?;
        if file.is_dir() { Err(Code::Unfit.because(format!("`{path}` is a folder; name a file"))) } else { Ok(file) }
    }
}

pub(super) async fn list(State(app): State<App>, Path(goal): Path<String>) -> Answer<Value> {
    let goal = app.goals.board(&goal).await?.goal;
    app.blocking(move |app| Ok(Json(object! {"files": Value::encode(&app.goals.files(&goal))?}))).await
}

pub(super) async fn read(
    State(app): State<App>,
    Path(goal): Path<String>,
    Query(Named { path }): Query<Named>,
) -> Answer<Value> {
    let goal = app.goals.board(&goal).await?.goal;
    app.blocking(move |app| {
        let file = Some(app.file_of_goal(&goal, &path)?).filter(|file| file.is_file());
        let file = file.ok_or_else(|| Code::NotFound.because(format!("the goal has no file `{path}`")))?;
        let bytes = Disk.bytes(&file).map_err(|error| Code::Unfit.because(format!("cannot read `{path}`: {error}")))?;
        Ok(Json(object! {"path": path, "text": String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))}))
    })
    .await
}

pub(super) async fn write(
    State(app): State<App>,
    Path(goal): Path<String>,
    Query(Named { path }): Query<Named>,
    Sent(Saving { text }): Sent<Saving>,
) -> Answer<Value> {
    let goal = app.goals.board(&goal).await?.goal;
    app.blocking(move |app| {
        let written = write_whole(&app.file_of_goal(&goal, &path)?, &text, Writing::Replacing);
        written.map_err(|error| Code::Unfit.because(format!("cannot write `{path}`: {error}")))?;
        Ok(Json(object! {"path": path, "text": text}))
    })
    .await
}
