//! A change that a model proposes, and that a person applies or rejects.
//!
//! To propose is to make the change on a copy and show the difference. To apply is to make it again and keep it, if its
//! target is still as the preview found it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wf_engine::now_ms;
use wf_engine::store::{Book, StoreError};

use super::changes::{Change, Field, Made, Prepared, hash};
use super::progress::Harvest;
use super::{Board, Error, Goals, find};
use crate::{Store, Value, chat};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Preview {
    pub id: String,
    pub chat: Option<String>,
    pub run: Option<String>,
    pub goal: Option<String>,
    pub status: PreviewStatus,
    /// Why it is stale.
    pub reason: Option<String>,
    pub title: String,
    pub change: Value,
    pub fields: Vec<Field>,
    pub created: u64,
    pub result: Option<Value>,
    pub folder: PathBuf,
    /// A hash of its target as it was.
    basis: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PreviewStatus {
    Pending,
    Applied,
    Rejected,
    Stale,
}

/// Models give null for what they mean to leave out.
fn without_nulls(value: &Value) -> Value {
    if let Some(items) = value.as_list() {
        return items.iter().map(without_nulls).collect();
    }
    let fields = value.fields().iter().filter(|(_, field)| !field.is_null());
    value
        .as_object()
        .map_or_else(|| value.clone(), |_| Value::object(fields.map(|(key, it)| (key.clone(), without_nulls(it)))))
}

impl Goals {
    /// Checks a change, and keeps its preview. The same change from the same run gives the same preview.
    pub(super) async fn propose(&self, change: &Value, run: Option<&str>) -> Result<Preview, Error> {
        let mut change = without_nulls(change);
        let mut prepared = self.prepare(&change).await?;
        let chat = run.and_then(chat::turn_named).map(|(chat, _)| chat);
        let own = self.of_chat(chat.unwrap_or_default()).await?.map(|goal| goal.id);
        let mut board = match (&prepared.change, change.field("goal").as_str().or(own.as_deref())) {
            (Change::CreateGoal(_) | Change::Schedule(_), _) => None,
            (Change::UpdateTask(_), goal) => {
                let near = match goal {
                    Some(goal) => Some(self.board(goal).await?),
                    None => None,
                };
                let near = near.and_then(|board| Some(board.tasks[board.position(&prepared.task).ok()?].clone()));
                let task = if let Some(near) = near { near } else { self.task(&prepared.task).await? };
                (change, prepared.task) = (change.with("task", task.id.as_str()), task.id);
                Some(self.board(&task.goal).await?)
            }
            (_, Some(goal)) => Some(self.board(goal).await?),
            (_, None) => None,
        };
        let (goal, now) = (board.as_ref().map(|board| board.goal.id.clone()).or(own), now_ms());
        let Made { title, fields, basis, .. } = prepared.make(&mut board, now)?;
        if fields.is_empty() {
            return Err(Error::Unfit("that would change nothing".to_owned()));
        }
        let digest: String = hash(&(run.ok_or(now), &change)).chars().take(10).collect();
        let preview = Preview {
            id: format!("preview-{digest}"),
            chat: chat.map(str::to_owned),
            run: run.map(str::to_owned),
            goal,
            status: PreviewStatus::Pending,
            reason: None,
            title,
            change,
            fields,
            created: now,
            result: None,
            folder: self.root.clone(),
            basis,
        };
        let keep = |book: &Book| match self.preview_in(book, &preview.id) {
            Err(Error::Missing { .. }) => self.keep(book, preview),
            known => known,
        };
        self.store.write_goals(keep).await
    }

    fn keep(&self, book: &Book, preview: Preview) -> Result<Preview, Error> {
        book.put_preview(&self.root, &preview.id, preview.status == PreviewStatus::Pending, &preview)?;
        Ok(preview)
    }

    fn preview_in(&self, book: &Book, name: &str) -> Result<Preview, Error> {
        let all: Vec<Preview> = book.previews(Some(&self.root), false)?;
        find("preview", name, all.iter(), |preview| (&preview.id, &preview.id)).cloned()
    }

    fn pending_in(&self, book: &Book, name: &str) -> Result<Preview, Error> {
        let preview = self.preview_in(book, name)?;
        let decided = |how: &str| Err(Error::Untimely(format!("the preview `{}` {how}", preview.id)));
        match preview.status {
            PreviewStatus::Pending => Ok(preview),
            PreviewStatus::Applied => decided("has been applied already"),
            PreviewStatus::Rejected => decided("has been rejected; ask for the change again"),
            PreviewStatus::Stale => Err(preview.staleness()),
        }
    }

    /// The oldest first.
    pub async fn previews(&self, only_pending: bool) -> Result<Vec<Preview>, Error> {
        Ok(self.store.read_goals(|book| book.previews(Some(&self.root), only_pending)).await?)
    }

    pub async fn reject(&self, name: &str) -> Result<Preview, Error> {
        let reject =
            |book: &Book| self.keep(book, Preview { status: PreviewStatus::Rejected, ..self.pending_in(book, name)? });
        self.store.write_goals(reject).await
    }

    /// The change and the preview's end are one transaction.
    pub async fn apply(&self, name: &str) -> Result<Preview, Error> {
        self.catch_up().await?;
        let Preview { id, change, .. } = self.store.read_goals(|book| self.pending_in(book, name)).await?;
        let applied = match self.prepare(&change).await {
            Ok(prepared) => self.store.write_goals(|book| self.apply_in(book, &id, &prepared)).await,
            Err(error) => Err(error),
        };
        if let Ok(Preview { goal: Some(goal), .. }) = &applied {
            self.cancel_strays(&self.board(goal).await?).await?;
        }
        let Err(error @ (Error::Unfit(_) | Error::Untimely(_) | Error::Missing { .. })) = applied else {
            return applied;
        };
        let spoil = |book: &Book| {
            let (status, reason) = (PreviewStatus::Stale, Some(error.to_string()));
            self.keep(book, Preview { status, reason, ..self.pending_in(book, &id)? })
        };
        Err(self.store.write_goals(spoil).await?.staleness())
    }

    fn apply_in(&self, book: &Book, id: &str, prepared: &Prepared) -> Result<Preview, Error> {
        let mut preview = self.pending_in(book, id)?;
        let make = |board: &mut Option<Board>, now| {
            let made = Some(prepared.make(board, now)?).filter(|made| made.basis == preview.basis);
            made.ok_or_else(|| Error::Untimely("what it is about has changed since".to_owned()))
        };
        let made = match (&prepared.change, &preview.goal) {
            (Change::UpdateGoal(_) | Change::AddTask(_) | Change::UpdateTask(_), Some(goal)) => {
                let change = |board: &mut Board, _: &Book, now| {
                    let mut copy = Some(board.clone());
                    let made = make(&mut copy, now)?;
                    copy.into_iter().for_each(|changed| *board = changed);
                    Ok(made)
                };
                self.change_in(book, goal, &Harvest::default(), change)?.1
            }
            _ => {
                let mut new = None;
                let made = make(&mut new, now_ms())?;
                if let Some(mut board) = new {
                    if let Some(chat) = &preview.chat
                        && book.goal_of_chat(chat)?.is_none()
                    {
                        book.charge_chat(&board.goal.id, chat)?;
                        board.goal.chat = Some(chat.clone());
                    }
                    self.save_new(book, &board)?;
                    preview.goal = Some(board.goal.id);
                }
                prepared.draft.iter().try_for_each(|draft| self.write(draft))?;
                made
            }
        };
        self.keep(book, Preview { status: PreviewStatus::Applied, result: Some(made.result), ..preview })
    }
}

impl Preview {
    fn staleness(&self) -> Error {
        let why = self.reason.as_deref().unwrap_or_default();
        Error::Untimely(format!("the preview `{}` is stale, and nothing was changed: {why}; ask for it again", self.id))
    }
}

/// Those of all folders, as the command's inbox lists the runs of all.
pub async fn pending_everywhere(store: &Store) -> Result<Vec<Preview>, StoreError> {
    store.read_goals(|book| book.previews(None, true)).await
}
