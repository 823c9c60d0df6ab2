//! The index of one set of folders: a SQLite file in the user's cache, which one caller holds at a time.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, params};
use wf_engine::store::make_private_folder;

use super::passages::Passage;
use super::words;

/// Part of each index's name, so another version of the tables or of the cutting makes another file.
const VERSION: &str = "1";
const TABLES: &str = "
    PRAGMA secure_delete = ON;
    BEGIN;
    CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp TEXT NOT NULL, fault TEXT);
    CREATE TABLE IF NOT EXISTS passages (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL, line INTEGER NOT NULL, text TEXT NOT NULL, hash BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS passages_by_path ON passages (path);
    CREATE INDEX IF NOT EXISTS passages_by_hash ON passages (hash);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
        text, name, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
    );
    CREATE TABLE IF NOT EXISTS vectors (hash BLOB NOT NULL, model TEXT NOT NULL, vector BLOB NOT NULL, UNIQUE (hash, model));
    COMMIT;";
const LOCK_POLL: Duration = Duration::from_millis(20);

pub(super) type Sql<T> = rusqlite::Result<T>;

/// The turn to use an index. It passes on when this is dropped, or the process ends.
pub(super) struct Turn {
    path: PathBuf,
    _lock: File,
}

pub(super) struct Index {
    connection: Connection,
    _turn: Turn,
}

/// A file as it was read.
pub(super) struct Document {
    pub(super) path: String,
    pub(super) stamp: String,
    /// Or why it has none, in words that go on from its name.
    pub(super) passages: Result<Vec<Passage>, String>,
}

/// A passage with no vector yet.
pub(super) struct Pending {
    pub(super) id: i64,
    pub(super) text: String,
    hash: Vec<u8>,
}

impl Turn {
    /// `subject` says all that decides what the index holds.
    pub(super) async fn wait(folder: &Path, subject: &str) -> io::Result<Turn> {
        make_private_folder(folder)?;
        let path = folder.join(format!("{VERSION}-{:.32}.db", blake3::hash(subject.as_bytes()).to_hex().as_str()));
        let lock = File::create(path.with_extension("lock"))?;
        // Waiters that blocked would use up the threads that the holder needs.
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Turn { path, _lock: lock }),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }

    /// A damaged index is started afresh.
    pub(super) fn open(self) -> Sql<Index> {
        let open = || Connection::open(&self.path).and_then(|opened| opened.execute_batch(TABLES).map(|()| opened));
        let connection = open().or_else(|error| match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) if fs::remove_file(&self.path).is_ok() => open(),
            _ => Err(error),
        })?;
        Ok(Index { connection, _turn: self })
    }
}

impl Index {
    fn rows<T, All: FromIterator<T>>(
        &self,
        query: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row) -> Sql<T>,
    ) -> Sql<All> {
        self.connection.prepare_cached(query)?.query_map(parameters, read)?.collect()
    }

    pub(super) fn stamps(&self) -> Sql<HashMap<String, String>> {
        self.rows("SELECT path, stamp FROM files", [], |row| row.try_into())
    }

    /// Each file that could not be read, and why.
    pub(super) fn faults(&self) -> Sql<Vec<(String, String)>> {
        self.rows("SELECT path, fault FROM files WHERE fault NOT NULL ORDER BY path", [], |row| row.try_into())
    }

    pub(super) fn put(&mut self, documents: &[Document]) -> Sql<()> {
        let change = self.connection.transaction()?;
        documents.iter().try_for_each(|document| remove(&change, &document.path))?;
        for Document { path, stamp, passages } in documents {
            change.prepare_cached("INSERT INTO files VALUES (?, ?, ?)")?.execute((
                path,
                stamp,
                passages.as_ref().err(),
            ))?;
            let name = words::spaced(&Path::new(path).file_stem().unwrap_or_default().to_string_lossy());
            for Passage { line, text } in passages.iter().flatten() {
                let (line, hash) = (i64::try_from(*line).unwrap_or(i64::MAX), blake3::hash(text.as_bytes()));
                let id = (change.prepare_cached("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)")?).insert((
                    path,
                    line,
                    text,
                    hash.as_bytes(),
                ))?;
                (change.prepare_cached("INSERT INTO words (rowid, text, name) VALUES (?, ?, ?)")?).execute((
                    id,
                    words::spaced(text),
                    &name,
                ))?;
            }
        }
        change.commit()
    }

    /// Drops these files, and every vector whose passage has gone.
    pub(super) fn forget(&mut self, mut paths: impl Iterator<Item = String>) -> Sql<()> {
        let change = self.connection.transaction()?;
        paths.try_for_each(|path| remove(&change, &path))?;
        change.execute("DELETE FROM vectors WHERE hash NOT IN (SELECT hash FROM passages)", [])?;
        change.commit()
    }

    /// The best passages first. A word in a file's name counts for less than one in its text.
    pub(super) fn by_words(&self, query: &str, most: usize) -> Sql<Vec<i64>> {
        let Some(terms) = words::any_of(query) else { return Ok(Vec::new()) };
        let ranked = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY bm25(words, 1.0, 0.5), rowid LIMIT ?";
        self.rows(ranked, (terms, i64::try_from(most).unwrap_or(i64::MAX)), |row| row.get(0))
    }

    /// The nearest passages first. All vectors have a length of 1.
    pub(super) fn by_meaning(&self, model: &str, query: &[f32], most: usize) -> Sql<Vec<i64>> {
        let all = "SELECT id, vector FROM passages JOIN vectors USING (hash) WHERE model = ? ORDER BY id";
        let mut scored: Vec<(i64, f32)> = self.rows(all, [model], |row| {
            let (numbers, _) = row.get_ref(1)?.as_blob()?.as_chunks();
            Ok((row.get(0)?, numbers.iter().zip(query).map(|(bytes, other)| f32::from_le_bytes(*bytes) * other).sum()))
        })?;
        scored.retain(|(_, nearness)| *nearness > 0.0);
        scored.sort_by(|one, other| other.1.total_cmp(&one.1));
        Ok(scored.into_iter().take(most).map(|(id, _)| id).collect())
    }

    pub(super) fn pending(&self, model: &str, after: i64, most: u32) -> Sql<Vec<Pending>> {
        let query = "SELECT id, text, hash FROM passages WHERE id > ?
            AND NOT EXISTS (SELECT 1 FROM vectors WHERE hash = passages.hash AND model = ?) ORDER BY id LIMIT ?";
        self.rows(query, params![after, model, most], |row| {
            Ok(Pending { id: row.get(0)?, text: row.get(1)?, hash: row.get(2)? })
        })
    }

    pub(super) fn put_vectors(&mut self, model: &str, vectors: &[(Pending, Vec<f32>)]) -> Sql<()> {
        let change = self.connection.transaction()?;
        for (Pending { hash, .. }, vector) in vectors {
            let bytes: Vec<u8> = vector.iter().flat_map(|number| number.to_le_bytes()).collect();
            change.prepare_cached("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)")?.execute((hash, model, bytes))?;
        }
        change.commit()
    }

    /// Its file's path, its first line and its text.
    pub(super) fn passage(&self, id: i64) -> Sql<(String, i64, String)> {
        self.connection.query_row("SELECT path, line, text FROM passages WHERE id = ?", [id], |row| row.try_into())
    }
}

fn remove(connection: &Connection, path: &str) -> Sql<()> {
    let steps = [
        "DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE path = ?)",
        "DELETE FROM passages WHERE path = ?",
        "DELETE FROM files WHERE path = ?",
    ];
    steps.iter().try_for_each(|step| connection.prepare_cached(step)?.execute([path]).map(drop))
}
