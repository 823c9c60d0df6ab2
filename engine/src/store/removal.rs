//! Removes runs and gives their space back, in turns, so that other processes can write meanwhile.

use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension as _};

use super::error::{StoreError, Trouble};
use super::journal::{keys_of, transaction};
use super::{RunRow, Store, deadlines, rows};

/// Well under the time for which others wait for the store.
const TURN: Duration = Duration::from_secs(1);
/// SQLite keeps no queue: a process that waits tries again every 100 ms.
const PAUSE: Duration = Duration::from_millis(150);
const PAGES_AT_A_TIME: usize = 256;

const UNUSED_BLOBS: &str = "DELETE FROM blobs WHERE number NOT IN (SELECT blob FROM entries WHERE blob IS NOT NULL
                            UNION SELECT blob FROM row_entries WHERE blob IS NOT NULL)";

impl Store {
    /// Removes these runs, and gives their space back. It leaves out any that is driven or has changed since its row was read,
    /// and gives the ids of those that it removed.
    pub async fn remove(&self, runs: &[RunRow]) -> Result<Vec<String>, StoreError> {
        self.remove_in_turns(runs, TURN).await
    }

    async fn remove_in_turns(&self, runs: &[RunRow], turn: Duration) -> Result<Vec<String>, StoreError> {
        let (mut left, mut removed) = (runs.iter(), Vec::new());
        self.in_turns(turn, |connection| {
            let Some(run) = left.next() else { return Ok(connection.execute(UNUSED_BLOBS, []).map(|_| false)?) };
            removed.extend(self.remove_one(connection, run)?);
            Ok(true)
        })
        .await?;
        self.in_turns(turn, |connection| {
            // It frees a page for each row that is read.
            let mut vacuum = connection.prepare(&format!("PRAGMA incremental_vacuum({PAGES_AT_A_TIME})"))?;
            Ok(vacuum.query_map([], |_| Ok(()))?.collect::<Result<Vec<()>, _>>()?.len() == PAGES_AT_A_TIME)
        })
        .await?;
        self.with(|connection| {
            Ok(connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(())).optional()?)
        })
        .await?;
        Ok(removed)
    }

    /// Repeats `step` for as long as it says that there is more to do. Each turn is a transaction.
    async fn in_turns(
        &self,
        turn: Duration,
        mut step: impl FnMut(&Connection) -> Result<bool, Trouble>,
    ) -> Result<(), StoreError> {
        let mut take_turn = |connection: &Connection| {
            let began = Instant::now();
            while step(connection)? {
                if began.elapsed() >= turn {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        while self.with(|connection| transaction(connection, || take_turn(connection))).await? {
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    fn remove_one(&self, connection: &Connection, run: &RunRow) -> Result<Option<String>, Trouble> {
        let id = match self.undriven(connection, run) {
            Ok(now) if now.updated == run.updated => now.id,
            Ok(_) | Err(Trouble::Known(_)) => return Ok(None),
            Err(trouble) => return Err(trouble),
        };
        if run.batch.is_some() {
            rows::remove(connection, run.number)?;
        }
        let keys = keys_of(run.number);
        connection
            .prepare_cached("DELETE FROM entries WHERE key BETWEEN ?1 AND ?2")?
            .execute([keys.start(), keys.end()])?;
        connection.prepare_cached("DELETE FROM mail WHERE run = ?1")?.execute([run.number])?;
        deadlines::set(connection, run.number, None)?;
        connection.prepare_cached("DELETE FROM runs WHERE number = ?1")?.execute([run.number])?;
        Ok(Some(id))
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::pin::pin;

    use super::*;

    #[tokio::test]
    async fn others_can_write_between_runs_and_while_the_file_shrinks() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::open(home.path()).unwrap();
        let other = Connection::open(&store.0.path).unwrap();
        other.busy_timeout(Duration::ZERO).unwrap();
        let fill = "INSERT INTO runs VALUES (1, 'a', '', '', '', 0, 0, NULL, '', NULL), (2, 'b', '', '', '', 0, 0, NULL, '', NULL);
                    INSERT INTO blobs VALUES (1, 1, zeroblob(3000000));
                    INSERT INTO entries VALUES (1 << 32, 0, '', NULL, 1, 0)";
        other.execute_batch(fill).unwrap();
        let runs = store.runs().await.unwrap();
        let (mut removing, mut seen) = (pin!(store.remove_in_turns(&runs, Duration::ZERO)), Vec::new());
        let watched = poll_fn(|context| {
            let polled = removing.as_mut().poll(context);
            other.execute_batch("BEGIN IMMEDIATE; COMMIT").unwrap();
            let look = "SELECT (SELECT count(*) FROM runs), freelist_count > 0 FROM pragma_freelist_count";
            seen.push(other.query_row::<(i64, bool), _, _>(look, [], |row| row.try_into()).unwrap());
            polled
        });
        assert_eq!(watched.await.unwrap(), ["b", "a"]);
        seen.dedup();
        assert_eq!(seen, [(1, false), (0, false), (0, true), (0, false)]);
        assert!(store.0.path.metadata().unwrap().len() < 500_000);
    }
}
