//! Finds chats among the stored runs.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Serialize;
use wf_dsl::suggest::listed;
use wf_engine::store::{Entry, RunRow};
use wf_engine::{Handles, Overrides};

use super::{Error, Said, Setup, remains};
use crate::{Engine, Store};

pub(super) const PREFIX: &str = "chat-";

pub(super) fn run_id(chat: &str, turn: usize) -> String {
    format!("{chat}.{turn}")
}

/// The chat of which a run is a turn, and that turn's number.
pub fn chat_of(run: &RunRow) -> Option<(&str, usize)> {
    turn_of(&run.id, &run.workflow)
}

pub(crate) fn turn_of<'a>(run: &'a str, workflow: &str) -> Option<(&'a str, usize)> {
    turn_named(run).filter(|_| workflow == "chat")
}

/// By the run's id alone.
pub(crate) fn turn_named(run: &str) -> Option<(&str, usize)> {
    let (chat, turn) = run.rsplit_once('.').filter(|_| run.starts_with(PREFIX))?;
    Some((chat, turn.parse().ok()?))
}

#[derive(Debug, Clone, Serialize)]
pub struct Listed {
    #[serde(rename = "chat")]
    pub id: String,
    pub turns: usize,
    pub folder: PathBuf,
    /// In milliseconds since 1970.
    pub updated: u64,
    /// The turns that are still stored, the latest first.
    #[serde(skip)]
    runs: Vec<RunRow>,
}

/// The latest first.
pub async fn list(store: &Store) -> Result<Vec<Listed>, Error> {
    let (mut chats, mut positions) = (Vec::<Listed>::new(), HashMap::new());
    for run in store.runs().await? {
        let Some((id, turns)) = chat_of(&run) else { continue };
        let at = *positions.entry(id.to_owned()).or_insert_with(|| {
            let (id, folder) = (id.to_owned(), run.folder.clone());
            chats.push(Listed { id, turns, folder, updated: run.updated, runs: Vec::new() });
            chats.len() - 1
        });
        chats[at].runs.push(run);
    }
    Ok(chats)
}

impl Listed {
    /// Its turns, the latest first.
    pub fn runs(&self) -> &[RunRow] {
        &self.runs
    }

    /// The chat with this id, or the only one whose id starts so. `chat-` may be left out.
    pub async fn find(store: &Store, id: &str) -> Result<Listed, Error> {
        let start = id.strip_prefix(PREFIX).unwrap_or(id).split('.').next().unwrap_or_default();
        let mut chats = list(store).await?;
        chats.retain(|chat| !start.is_empty() && chat.id.strip_prefix(PREFIX).is_some_and(|id| id.starts_with(start)));
        let help = match chats.len() {
            0 => "`wf chat --list` lists them".to_owned(),
            1 => return Ok(chats.swap_remove(0)),
            _ => format!("it could be {}", listed(chats.iter().map(|chat| &chat.id), "or")),
        };
        Err(Error::NoSuchChat { id: id.to_owned(), help })
    }

    /// What the user said in the earliest turn that is stored.
    pub async fn title(&self, store: &Store) -> Result<String, Error> {
        let Some(first) = self.runs.last() else { return Ok(String::new()) };
        let title = store.records(first).await?.into_iter().find_map(|record| {
            let Entry::Started(beginning) = record.entry else { return None };
            Some(Handles::new(&beginning.given.secret_tag).hide_text(&record.value.field("query").to_text()))
        });
        Ok(title.unwrap_or_default())
    }

    /// `engine` needs no settings, as it only replays.
    pub async fn load(self, store: &Store, engine: &Engine) -> Result<Saved, Error> {
        for run in &self.runs {
            if run.is_driven {
                return Err(Error::Elsewhere(self.id));
            }
            let (replayed, Some(said)) = remains::of(store, run, engine).await? else { continue };
            let input = replayed.handles().hide(&replayed.scheduler.given().input);
            let setup = Setup {
                folder: self.folder,
                file: input.field("file").as_str().map(PathBuf::from),
                inputs: input.field("inputs").clone(),
                overrides: Overrides::default().over(&replayed),
            };
            return Ok(Saved { id: self.id, setup, turns: self.turns, said });
        }
        Err(Error::NoSuchChat { id: self.id, help: "none of its turns that are left holds its messages".to_owned() })
    }
}

/// All that a chat needs to go on.
pub struct Saved {
    pub setup: Setup,
    pub(super) id: String,
    pub(super) turns: usize,
    pub(super) said: Said,
}
