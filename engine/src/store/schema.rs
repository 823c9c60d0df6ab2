//! The tables, and opening the file.

use std::fs::{DirBuilder, OpenOptions};
use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::error::{StoreError, Trouble};

/// Rises whenever a store of this version could not be read by the release before. Each has a fixture that a test resumes.
pub const FORMAT_VERSION: i64 = MIGRATIONS.len() as i64;
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// By default the log keeps its largest size for as long as any process, such as a server, has the store open.
const MOST_KEPT_OF_LOG: i64 = 16 << 20;

/// What turns a store of each format into one of the next. A released step never changes.
const MIGRATIONS: [&str; 2] = [
    include_str!("formats/1.sql"),
    concat!(include_str!("formats/2-schedules.sql"), include_str!("formats/2-goals.sql")),
];

pub(super) fn open(path: &Path) -> Result<Connection, Trouble> {
    path.parent().map(make_private_folder).transpose()?;
    // Closing any handle of the file would drop the locks that SQLite holds on it, so only a new file is touched.
    // SQLite gives its side files the same permissions.
    match private_file().create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }
    // SQLite would read a relative path that starts with `file:` as a URI.
    let connection = Connection::open(Path::new(".").join(path))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // On macOS a plain sync leaves the commit in the drive's cache. Other systems ignore this.
    connection.pragma_update(None, "fullfsync", true)?;
    if version(&connection)? < FORMAT_VERSION {
        // Switching to WAL does not wait for other processes, so they take turns here.
        let turn = private_file().create(true).truncate(false).open(path.with_extension("lock"))?;
        turn.lock()?;
        if version(&connection)? == 0 {
            create(&connection, path)?;
        }
        migrate(&connection)?;
    }
    connection.set_prepared_statement_cache_capacity(64);
    match version(&connection)? {
        FORMAT_VERSION => {
            connection.pragma_update(None, "synchronous", "FULL")?;
            connection.pragma_update(None, "journal_size_limit", MOST_KEPT_OF_LOG)?;
        }
        found => {
            // Closing would move what the newer wf has left in the log into the file.
            let has_log = path.with_extension("db-wal").metadata().is_ok_and(|log| log.len() > 0);
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
            return Err(StoreError::Newer { path: path.to_owned(), found }.into());
        }
    }
    Ok(connection)
}

fn create(connection: &Connection, path: &Path) -> Result<(), Trouble> {
    if connection.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get::<_, i64>(0))? > 0 {
        return Err(StoreError::Damaged {
            path: path.to_owned(),
            why: "it is a database, but not one of wf's".to_owned(),
        }
        .into());
    }
    // An empty file has nothing to roll back to.
    if connection.pragma_query_value(None, "page_count", |row| row.get::<_, i64>(0))? == 0 {
        connection.pragma_update(None, "journal_mode", "MEMORY")?;
    }
    // The first page is synced as it turns to WAL, since SQLite drops the log of an empty file.
    // The first run's commit syncs the tables.
    connection.execute_batch(
        "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL;
         PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;",
    )?;
    Ok(())
}

fn version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// One transaction, so a crash leaves the older format whole.
fn migrate(connection: &Connection) -> rusqlite::Result<()> {
    let done = usize::try_from(version(connection)?).ok();
    match done.and_then(|done| MIGRATIONS.get(done..)) {
        None | Some([]) => Ok(()),
        Some(steps) => connection.execute_batch(&format!(
            "BEGIN IMMEDIATE; {} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;",
            steps.concat()
        )),
    }
}

/// Makes the folder and those above it that are missing, for their owner alone.
pub fn make_private_folder(folder: &Path) -> std::io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

pub(super) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_durable(path: &Path) {
        let connection = open(path).map_err(|trouble| trouble.at(path)).unwrap();
        let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0)).unwrap();
        assert_eq!(["synchronous", "fullfsync", "auto_vacuum", "user_version"].map(number), [2, 1, 2, FORMAT_VERSION]);
        assert_eq!(connection.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0)).unwrap(), "wal");
    }

    #[test]
    fn a_new_store_syncs_each_commit_to_its_log() {
        assert_durable(&tempfile::tempdir().unwrap().path().join("runs.db"));
    }

    #[test]
    fn the_log_shrinks_after_a_large_commit() {
        let folder = tempfile::tempdir().unwrap();
        let connection = open(&folder.path().join("runs.db")).unwrap();
        let log = || folder.path().join("runs.db-wal").metadata().unwrap().len().cast_signed();
        connection.execute("INSERT INTO blobs VALUES (1, 1, zeroblob(?1))", [MOST_KEPT_OF_LOG]).unwrap();
        assert!(log() > MOST_KEPT_OF_LOG);
        connection.execute("INSERT INTO blobs VALUES (2, 2, '')", []).unwrap();
        assert!(log() <= MOST_KEPT_OF_LOG);
    }

    #[test]
    fn a_store_that_was_left_half_made_is_finished_while_another_has_it_open() {
        let folder = tempfile::tempdir().unwrap();
        let other = Connection::open(folder.path().join("runs.db")).unwrap();
        other.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;").unwrap();
        other.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(())).unwrap();
        assert_durable(&folder.path().join("runs.db"));
    }
}
