//! The notes of one project on disk.
//!
//! Each is a file named by a hash of its text, and is put in place whole. So runs need no lock, a note that is
//! remembered twice is kept once, and one that is forgotten leaves nothing behind.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use wf_dsl::{Value, object, shorten};
use wf_engine::store::make_private_folder;

const ID_LENGTH: usize = 12;
const MOST_CHARACTERS: usize = 4000;
const MOST_NOTES: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum MemoryError {
    #[error("there is no home folder to keep notes in; set WF_HOME")]
    NoHome,
    #[error("`text` is missing or empty; give what to remember")]
    Empty,
    #[error("a note can have {MOST_CHARACTERS} characters; remember the gist, or several notes")]
    TooLong,
    #[error("this folder has {MOST_NOTES} notes, which is the limit; forget some first")]
    Full,
    #[error("this folder has no note `{}`; list the notes to see their ids", shorten(.0, 40))]
    NoSuchNote(String),
    #[error("cannot use the notes in `{}`: {reason}", folder.display())]
    Io { folder: PathBuf, reason: io::Error },
}

#[derive(Debug, Clone)]
pub struct Note {
    pub id: String,
    pub text: String,
    /// When it was last remembered.
    pub at: Timestamp,
}

impl Note {
    pub fn day(&self) -> String {
        self.at.strftime("%F").to_string()
    }

    pub fn to_value(&self) -> Value {
        object! {"id": self.id.as_str(), "text": self.text.as_str(), "at": format!("{:.0}", self.at)}
    }
}

pub struct Memory {
    folder: PathBuf,
}

fn id_of(bytes: &[u8], length: usize) -> String {
    blake3::hash(bytes).to_hex().chars().take(length).collect()
}

fn is_id(name: &str) -> bool {
    name.len() == ID_LENGTH && name.bytes().all(|letter| letter.is_ascii_hexdigit())
}

impl Memory {
    /// That of the runs which are started in the folder `project`.
    pub fn of(project: &Path) -> Result<Memory, MemoryError> {
        let project = Path::new(".").join(project);
        let project = project.canonicalize().unwrap_or(project);
        let home = crate::settings::home().ok_or(MemoryError::NoHome)?;
        Ok(Memory { folder: home.join("memory").join(id_of(project.as_os_str().as_encoded_bytes(), 32)) })
    }

    /// Gives the note's id.
    pub(super) fn remember(&self, text: &str) -> Result<String, MemoryError> {
        let text = Some(text.trim()).filter(|text| !text.is_empty()).ok_or(MemoryError::Empty)?;
        if text.chars().nth(MOST_CHARACTERS).is_some() {
            return Err(MemoryError::TooLong);
        }
        let (id, ids) = (id_of(text.as_bytes(), ID_LENGTH), self.ids()?);
        if ids.len() >= MOST_NOTES && !ids.contains(&id) {
            return Err(MemoryError::Full);
        }
        self.write(&id, text).map_err(|reason| self.trouble(reason))?;
        Ok(id)
    }

    fn write(&self, id: &str, text: &str) -> io::Result<()> {
        make_private_folder(&self.folder)?;
        // A temporary file is its owner's alone.
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(self.folder.join(id))?;
        // Not every disk can sync a folder, and the note is there all the same.
        let _ = fs::File::open(&self.folder).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// The latest first.
    pub fn notes(&self) -> Result<Vec<Note>, MemoryError> {
        let notes = self.ids()?.into_iter().map(|id| self.note(&id));
        // Another run may forget one meanwhile.
        let notes = notes.filter(|note| !matches!(note, Err(MemoryError::NoSuchNote(_))));
        let mut notes: Vec<Note> = notes.collect::<Result<_, _>>()?;
        notes.sort_by_cached_key(|note| (Reverse(note.at), note.id.clone()));
        Ok(notes)
    }

    pub fn note(&self, id: &str) -> Result<Note, MemoryError> {
        let read = || {
            let path = is_id(id).then(|| self.folder.join(id)).ok_or(io::ErrorKind::NotFound)?;
            let at = path.metadata()?.modified()?.try_into().unwrap_or_default();
            Ok(Note { id: id.to_owned(), text: String::from_utf8_lossy(&fs::read(path)?).into_owned(), at })
        };
        read().map_err(|reason: io::Error| match reason.kind() {
            io::ErrorKind::NotFound => MemoryError::NoSuchNote(id.to_owned()),
            _ => self.trouble(reason),
        })
    }

    pub fn forget(&self, note: &Note) -> Result<(), MemoryError> {
        match fs::remove_file(self.folder.join(&note.id)) {
            Err(reason) if reason.kind() != io::ErrorKind::NotFound => Err(self.trouble(reason)),
            _ => Ok(()),
        }
    }

    fn ids(&self) -> Result<Vec<String>, MemoryError> {
        match fs::read_dir(&self.folder) {
            Ok(entries) => Ok(entries
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok())
                .filter(|name| is_id(name))
                .collect()),
            Err(reason) if reason.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(reason) => Err(self.trouble(reason)),
        }
    }

    fn trouble(&self, reason: io::Error) -> MemoryError {
        MemoryError::Io { folder: self.folder.clone(), reason }
    }
}
