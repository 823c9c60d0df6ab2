//! A store that holds copies of a cluster's runs, so that whatever reads a store can read those.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use rusqlite::{Connection, Row, params};

use super::error::{StoreError, Trouble};
use super::journal::{Place, insert, keys_of, transaction};
use super::runs::{COLUMNS, LENGTH};
use super::{Entry, RowFacts, RunRow, Standing, Store, rows};
use crate::batch::{RowInput, row_id};
use crate::remote::{Cluster, ClusterError, Cursor, Dossier, Letter, Mark, News, Summary};
use crate::report::Status;

/// The owner of a run that goes on in the cluster while no process follows it.
pub(super) const CLUSTER: &str = "cluster";
const ROWS_FETCHED_AT_ONCE: usize = 16;

impl Store {
    /// Opens the store in `home` as a mirror of `cluster`.
    pub fn mirror(home: &Path, cluster: Arc<dyn Cluster>) -> Result<Store, StoreError> {
        Store::open_for(home, Some(cluster))
    }

    pub fn cluster(&self) -> Option<Arc<dyn Cluster>> {
        self.0.cluster.clone()
    }

    /// Brings the list of runs up to date. Of a run that is new here, the journal is left until it is looked for.
    pub async fn refresh_list(&self) -> Result<(), StoreError> {
        let Some(cluster) = &self.0.cluster else { return Ok(()) };
        let mut summaries = cluster.list().await?;
        summaries.sort_by_key(|summary| summary.started);
        for summary in summaries {
            let known = self.with(|connection| self.mirrored(connection, &summary.id)).await?;
            let runs = summary.standing.status == Status::Running;
            match known {
                Some((row, _)) if row.is_driven || runs && row.standing.status == Status::Running => {}
                // The list lags a moment behind.
                Some((row, _))
                    if runs && row.standing.status != Status::Interrupted && row.updated >= summary.updated => {}
                Some((row, _)) if !runs && row.updated == summary.updated => {}
                Some((_, 1..)) if !runs => self.refresh(&summary.id).await?,
                _ if summary.hides_questions() => match self.refresh(&summary.id).await {
                    // It is listed as older than it is, so that the next look asks again.
                    Err(StoreError::Cluster(ClusterError::NoWorker { .. })) => {
                        self.enlist(Summary { updated: summary.updated.saturating_sub(1), ..summary }).await?;
                    }
                    refreshed => refreshed?,
                },
                _ => self.enlist(summary).await?,
            }
        }
        Ok(())
    }

    async fn enlist(&self, summary: Summary) -> Result<(), StoreError> {
        let news = News { part: Dossier::new(summary, Vec::new()), next: Cursor::default(), has_more: false };
        self.absorb(Cursor::default(), &news, false).await.map(drop)
    }

    /// Copies what is new of the run, unless a process that follows it does so. With no worker, there is little news.
    pub(super) async fn refresh(&self, id: &str) -> Result<(), StoreError> {
        let Some(cluster) = &self.0.cluster else { return Ok(()) };
        let known = self.with(|connection| self.mirrored(connection, id)).await?;
        if known.as_ref().is_some_and(|(row, length)| row.is_driven || *length > 0 && !row.standing.status.can_go_on())
        {
            return Ok(());
        }
        let Some(summary) = cluster.summary(id).await? else {
            // It may be the start of an id.
            return match self.find_listed(id).await {
                Ok(row) if row.id != id => Box::pin(self.refresh(&row.id)).await,
                _ => Ok(()),
            };
        };
        let mut cursor = match &known {
            Some((row, length))
                if summary.standing.status != Status::Running
                    && (row.updated, *length) == (summary.updated, summary.length) =>
            {
                return Ok(());
            }
            Some((row, _)) => self.cursor(row).await?,
            None => Cursor::default(),
        };
        loop {
            let mut news = match cluster.news(id, cursor).await {
                Ok(None) => return Ok(()),
                Err(ClusterError::NoWorker { .. }) if known.as_ref().is_some_and(|(_, length)| *length > 0) => {
                    return Ok(());
                }
                Err(error) => return Err(error.into()),
                Ok(Some(news)) => news,
            };
            // A batch is not said to have stopped before its rows are here.
            let (has_more, has_marks) = (news.has_more, !news.part.marks.is_empty());
            news.has_more |= has_marks;
            if !self.absorb(cursor, &news, false).await? {
                return Ok(());
            }
            cursor = news.next;
            if has_marks {
                self.absorb_rows(&self.find_listed(id).await?, &news.part.marks).await?;
                let part = Dossier::new(news.part.summary, Vec::new());
                self.absorb(cursor, &News { part, next: cursor, has_more }, false).await?;
            }
            if !has_more {
                return Ok(());
            }
        }
    }

    /// Asks the cluster to stop the run for good. False if it is no run of the cluster's.
    pub async fn cancel_on_cluster(&self, run: &RunRow) -> Result<bool, StoreError> {
        let Some(cluster) = &self.0.cluster else { return Ok(false) };
        if cluster.summary(&run.id).await?.is_none() {
            return Ok(false);
        }
        let known = self.dossier(run).await?;
        cluster.hand_over(&known, &Letter { base: known.records.len(), ..Letter::cancel() }).await?;
        Ok(true)
    }

    /// The run with exactly this id, and the length of its journal.
    fn mirrored(&self, connection: &Connection, id: &str) -> Result<Option<(RunRow, usize)>, Trouble> {
        let Some(row) = self.select(connection, "WHERE id = ?1", [id])?.pop() else { return Ok(None) };
        let keys = keys_of(row.number);
        let length = connection.prepare_cached(LENGTH)?.query_row([keys.start(), keys.end()], count)?;
        Ok(Some((row, length)))
    }

    /// From where the run is to be copied. A start that nothing follows may be a draft, which the cluster completes.
    pub(crate) async fn cursor(&self, run: &RunRow) -> Result<Cursor, StoreError> {
        self.with(|connection| {
            let keys = keys_of(run.number);
            let number = |sql: &str| connection.prepare_cached(sql)?.query_row([keys.start(), keys.end()], count);
            let is_draft = number(
                "SELECT count(*) FROM entries WHERE instr(entry, '{\"started\"') = 1
                 AND key = (SELECT max(key) FROM entries WHERE key BETWEEN ?1 AND ?2)",
            )?;
            let table = number(&LENGTH.replace("entries", "row_inputs"))?;
            Ok(Cursor { records: number(LENGTH)?.saturating_sub(is_draft), table, ..Cursor::default() })
        })
        .await
    }

    /// All that is here of the run.
    pub(crate) async fn dossier(&self, run: &RunRow) -> Result<Dossier, StoreError> {
        let records = self.stored_records(run, None).await?;
        let summary = summary_of(run, records.len());
        self.with(|connection| {
            let keys = keys_of(run.number);
            let keys = [keys.start(), keys.end()];
            let input = |row: &Row<'_>| {
                Ok::<_, Trouble>(RowInput {
                    input: rows::value(row, 0)?,
                    other: rows::value(row, 1)?,
                    fault: row.get(2)?,
                })
            };
            let sql = "SELECT input, other, fault FROM row_inputs WHERE key BETWEEN ?1 AND ?2 ORDER BY key";
            let table = connection.prepare_cached(sql)?.query_and_then(keys, input)?.collect::<Result<_, _>>()?;
            let mark = |row: &Row<'_>| {
                let (index, standing) =
                    (row.get::<_, i64>(0)? as u32, serde_json::from_str(&row.get::<_, String>(1)?)?);
                Ok::<_, Trouble>(Mark::new(index, Some(row.get::<_, u32>(2)? as usize), standing))
            };
            let sql = "SELECT key, standing, (SELECT count(*) FROM row_entries WHERE row = row_standings.key)
                       FROM row_standings WHERE key BETWEEN ?1 AND ?2 ORDER BY key";
            let marks = connection.prepare_cached(sql)?.query_and_then(keys, mark)?.collect::<Result<_, _>>()?;
            Ok(Dossier { table, marks, session: crate::now_ms(), ..Dossier::new(summary, records) })
        })
        .await
    }

    /// Stores the news that follow `from`. False if they are left to a process that follows the run.
    pub(crate) async fn absorb(&self, from: Cursor, news: &News, is_follower: bool) -> Result<bool, StoreError> {
        let Dossier { summary, records, table, bequests, .. } = &news.part;
        let Summary { id, workflow, folder, file, started, batch, .. } = summary;
        let (updated, standing) = match news.has_more {
            true => (summary.started, Standing { usage: summary.standing.usage, ..Standing::of(Status::Running) }),
            false => (summary.updated, summary.standing.clone()),
        };
        self.with(|connection| {
            transaction(connection, || {
                let number = match self.mirrored(connection, id)? {
                    Some((row, length))
                        if !is_follower && (row.is_driven || !records.is_empty() && length > news.next.records) =>
                    {
                        return Ok(false);
                    }
                    Some((row, _)) => row.number,
                    None => connection
                        .prepare_cached(&format!(
                            "INSERT INTO runs ({COLUMNS}) VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?5, NULL, '', NULL)"
                        ))?
                        .insert(params![id, workflow, folder.to_string_lossy(), file.to_string_lossy(), started.cast_signed()])?,
                };
                bequests.iter().try_for_each(|bequest| bequest.write(connection))?;
                let keys = keys_of(number);
                if !records.is_empty() {
                    let mut delete = connection.prepare_cached("DELETE FROM entries WHERE key BETWEEN ?1 AND ?2")?;
                    delete.execute([keys.start() + from.records as i64, *keys.end()])?;
                    insert(connection, Place::Run(number), from.records as i64, records)?;
                }
                for (key, row) in (keys.start() + from.table as i64..).zip(table) {
                    rows::add(connection, key, row)?;
                }
                let sql = "UPDATE runs SET updated = ?2, standing = ?3, batch = ?4, owner = iif(?5, owner, ?6) WHERE number = ?1";
                connection.prepare_cached(sql)?.execute(params![
                    number,
                    updated.cast_signed(),
                    serde_json::to_string(&standing)?,
                    batch.as_ref().map(serde_json::to_string).transpose()?,
                    is_follower,
                    (standing.status == Status::Running).then_some(CLUSTER),
                ])?;
                Ok(true)
            })
        })
        .await
    }

    /// Copies the rows that have gone on. Gives each with its index, and the length that its journal had here.
    pub(crate) async fn absorb_rows(
        &self,
        batch: &RunRow,
        marks: &[Mark],
    ) -> Result<Vec<(u32, usize, Dossier)>, StoreError> {
        let Some(cluster) = &self.0.cluster else { return Ok(Vec::new()) };
        let latest: HashMap<u32, &Mark> = marks.iter().map(|mark| (mark.index, mark)).collect();
        let stale = |connection: &mut Connection| {
            let sql = "SELECT count(*), (SELECT status = 'succeeded' FROM row_standings WHERE key = ?1)
                       FROM row_entries WHERE row = ?1";
            let mut stale = Vec::new();
            for mark in latest.into_values() {
                let read = |row: &Row<'_>| Ok((count(row)?, row.get::<_, Option<bool>>(1)?));
                let (length, has_succeeded) =
                    connection.prepare_cached(sql)?.query_row([batch.key_of(mark.index)], read)?;
                if has_succeeded.is_none_or(|is_final| !is_final && mark.length.is_none_or(|theirs| theirs > length)) {
                    stale.push((mark.clone(), length));
                }
            }
            Ok(stale)
        };
        let stale = self.with(stale).await?;
        let fetch = |(mark, length): (Mark, usize)| async move {
            let mut found = None::<Dossier>;
            let (id, mut cursor, mut has_more) =
                (row_id(&batch.id, mark.index), Cursor::default(), mark.length != Some(0));
            while has_more && let Some(News { mut part, next, has_more: more }) = cluster.news(&id, cursor).await? {
                if let Some(mut so_far) = found {
                    part.records.splice(..0, so_far.records.drain(..));
                    part.notes.splice(..0, so_far.notes.drain(..));
                }
                (found, cursor, has_more) = (Some(part), next, more);
            }
            let found = found.or_else(|| remains(batch, &mark));
            Ok::<_, ClusterError>((mark, length, found))
        };
        let fetched: Vec<_> = stream::iter(stale).map(fetch).buffered(ROWS_FETCHED_AT_ONCE).try_collect().await?;
        self.with(|connection| {
            transaction(connection, || {
                let mut absorbed = Vec::new();
                for (mark, length, found) in fetched {
                    let key = batch.key_of(mark.index);
                    match found {
                        // It could not start, and so has no journal.
                        None if mark.length == Some(0) => {
                            let facts = RowFacts { started: batch.started, ..RowFacts::default() };
                            rows::set_standing(connection, key, &facts, &(mark.standing, batch.started))?;
                        }
                        Some(row)
                            if row.status() == Status::Succeeded
                                || row.status() != Status::Running && row.records.len() > length =>
                        {
                            put_row(connection, key, &row)?;
                            absorbed.push((mark.index, length, row));
                        }
                        _ => {}
                    }
                }
                Ok(absorbed)
            })
        })
        .await
    }
}

/// What its batch keeps of a row that the server has forgotten.
fn remains(batch: &RunRow, mark: &Mark) -> Option<Dossier> {
    let summary = Summary { standing: mark.standing.clone(), ..summary_of(batch, mark.records.len()) };
    let is_kept = mark.standing.status == Status::Succeeded || !mark.records.is_empty();
    is_kept.then(|| Dossier { output: mark.output.clone(), ..Dossier::new(summary, mark.records.clone()) })
}

fn summary_of(run: &RunRow, length: usize) -> Summary {
    let RunRow { id, workflow, folder, file, started, updated, standing, batch, .. } = run.clone();
    Summary { id, workflow, folder, file, started, updated, standing, batch, length, lacks_questions: false }
}

fn count(row: &Row<'_>) -> rusqlite::Result<usize> {
    row.get::<_, u32>(0).map(|count| count as usize)
}

fn put_row(
    connection: &Connection,
    key: i64,
    Dossier { records, summary, output, .. }: &Dossier,
) -> Result<(), Trouble> {
    connection.prepare_cached("DELETE FROM row_entries WHERE row = ?1")?.execute([key])?;
    insert(connection, Place::Row(key), 0, records)?;
    let mut facts = RowFacts { output: output.clone(), started: summary.started, ..RowFacts::default() };
    for record in records {
        match &record.entry {
            Entry::Documents => facts.life = record.value.as_usize().map(|life| life as u32),
            Entry::Started(beginning) => facts.started = beginning.given.started_ms,
            _ => {}
        }
    }
    rows::set_standing(connection, key, &facts, &(summary.standing.clone(), summary.updated))
}
