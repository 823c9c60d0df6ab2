//! The `state` of workflows, which a run reads as it starts, and writes with its success.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension as _, params};
use serde::{Deserialize, Serialize};
use wf_dsl::Value;

use super::Store;
use super::error::{StoreError, Trouble};
use crate::now_ms;
use crate::replay::Replayed;
use crate::run::Workflow;
use crate::scheduler::Inherited;

/// What the last run of a workflow that succeeded has left.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeptState {
    pub state: Value,
    pub run: String,
    /// In milliseconds since 1970.
    pub updated: u64,
}

/// One workflow's, to be written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bequest {
    pub file: PathBuf,
    folder: String,
    digest: String,
    /// Of two, the one with the higher counts.
    pub as_of: u64,
    kept: KeptState,
}

/// The one name of a file, however a run that started in `folder` came to it.
pub(crate) fn real_path(folder: &Path, file: &Path) -> PathBuf {
    // A worker may not have the file.
    folder.join(file).canonicalize().unwrap_or_else(|_| wf_dsl::files::under(folder, file))
}

impl Bequest {
    /// What a run that has succeeded leaves.
    pub(crate) fn all_of(run: &Replayed) -> Vec<Bequest> {
        let (given, folder) = (run.scheduler.given(), &run.beginning.folder);
        let Some(inherited) = &given.state else { return Vec::new() };
        let bequest = |(position, state): (usize, Value)| {
            let path = &run.scheduler.program().plan.workflows[position].path;
            Bequest {
                file: if position == 0 { inherited.file.clone() } else { real_path(Path::new(folder), path) },
                folder: folder.clone(),
                digest: digest_of(&run.bundle, position),
                as_of: inherited.as_of,
                kept: KeptState { state, run: given.run.clone(), updated: now_ms() },
            }
        };
        run.scheduler.state_to_keep().into_iter().map(bequest).collect()
    }

    pub(super) fn write(&self, connection: &Connection) -> Result<(), Trouble> {
        let Bequest { file, folder, digest, as_of, kept: KeptState { state, run, updated } } = self;
        let mut write = connection.prepare_cached(
            "INSERT OR REPLACE INTO states SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7
             WHERE NOT EXISTS (SELECT 1 FROM states WHERE file = ?1 AND as_of > ?4)",
        )?;
        let (as_of, updated) = (as_of.cast_signed(), updated.cast_signed());
        write.execute(params![file.to_string_lossy(), folder, digest, as_of, run, updated, state.to_json()])?;
        Ok(())
    }
}

/// Of the Document at this position of the bundle, which is its workflow's in the plan.
pub fn digest_of(bundle: &wf_dsl::Bundle, position: usize) -> String {
    let document = bundle.documents.get_index(position).map(|(_, document)| document.to_json()).unwrap_or_default();
    blake3::hash(document.as_bytes()).to_hex().chars().take(32).collect()
}

/// With its `as_of`.
fn read(connection: &Connection, file: &Path) -> Result<Option<(KeptState, u64)>, Trouble> {
    let mut select = connection.prepare_cached("SELECT value, run, updated, as_of FROM states WHERE file = ?1")?;
    let row = select.query_row([file.to_string_lossy()], |row| <(String, String, i64, i64)>::try_from(row));
    let Some((value, run, updated, as_of)) = row.optional()? else { return Ok(None) };
    let kept = KeptState { state: serde_json::from_str(&value)?, run, updated: updated.cast_unsigned() };
    Ok(Some((kept, as_of.cast_unsigned())))
}

pub(super) fn rename(connection: &Connection, from: &str, to: &Path) -> Result<(), Trouble> {
    connection.execute("UPDATE OR IGNORE states SET file = ?2 WHERE file = ?1", params![from, to.to_string_lossy()])?;
    Ok(())
}

/// A file with no state takes that of one that is gone, and held the same.
fn read_or_follow(
    connection: &Connection,
    file: &Path,
    folder: &Path,
    digest: &str,
) -> Result<Option<(KeptState, u64)>, Trouble> {
    if let Some(found) = read(connection, file)? {
        return Ok(Some(found));
    }
    let Some(former) = former_name(connection, folder, digest)? else { return Ok(None) };
    rename(connection, &former, file)?;
    read(connection, file)
}

fn former_name(connection: &Connection, folder: &Path, digest: &str) -> Result<Option<String>, Trouble> {
    let mut alike =
        connection.prepare("SELECT file FROM states WHERE folder = ?1 AND digest = ?2 ORDER BY as_of DESC")?;
    let alike = alike.query_map(params![folder.to_string_lossy(), digest], |row| row.get(0))?;
    let alike: Vec<String> = alike.collect::<Result<_, _>>()?;
    Ok(alike.into_iter().find(|former| !Path::new(former).exists()))
}

impl Store {
    /// In a mirror, copies what the cluster keeps for the file, or else for its former name.
    async fn fetch_state(&self, file: &Path, folder: &Path, digest: &str) -> Result<(), StoreError> {
        let Some(cluster) = self.cluster() else { return Ok(()) };
        let mut found = cluster.bequest(file).await?;
        if found.is_none()
            && let Some(former) = self.with(|connection| former_name(connection, folder, digest)).await?
        {
            found = cluster.bequest(former.as_ref()).await?;
        }
        let Some(found) = found else { return Ok(()) };
        let found = Bequest { folder: folder.to_string_lossy().into_owned(), ..found };
        self.with(|connection| found.write(connection)).await
    }

    /// What a run of `workflow` that starts now in `folder` is handed; none if no workflow of its plan has `state`.
    pub async fn inherited(&self, workflow: &Workflow, folder: &Path) -> Result<Option<Box<Inherited>>, StoreError> {
        let workflows = &workflow.program.plan.workflows;
        if workflows.iter().all(|workflow| workflow.state.is_empty()) {
            return Ok(None);
        }
        for (position, one) in workflows.iter().enumerate().filter(|(_, one)| !one.state.is_empty()) {
            self.fetch_state(&real_path(folder, &one.path), folder, &digest_of(&workflow.bundle, position)).await?;
        }
        let file = real_path(folder, workflow.bundle.entry());
        let mut inherited = Inherited { file, as_of: now_ms(), ..Inherited::default() };
        self.with(|connection| {
            for (position, one) in workflows.iter().enumerate().filter(|(_, one)| !one.state.is_empty()) {
                let (file, digest) = (real_path(folder, &one.path), digest_of(&workflow.bundle, position));
                let Some((kept, as_of)) = read_or_follow(connection, &file, folder, &digest)? else { continue };
                // The clock may have been set back since.
                inherited.as_of = inherited.as_of.max(as_of.saturating_add(1));
                match position {
                    0 => inherited.own = kept.state,
                    _ => inherited.callees.push((one.path.clone(), kept.state)),
                }
            }
            Ok(Some(inherited.into()))
        })
        .await
    }

    /// That of the workflow whose bundle this is, as a run in `folder` would find it.
    pub async fn kept_state(&self, bundle: &wf_dsl::Bundle, folder: &Path) -> Result<Option<KeptState>, StoreError> {
        let (file, digest) = (real_path(folder, bundle.entry()), digest_of(bundle, 0));
        self.fetch_state(&file, folder, &digest).await?;
        self.with(|connection| Ok(read_or_follow(connection, &file, folder, &digest)?.map(|(kept, _)| kept))).await
    }

    /// The next run starts from the first values. One that began before now leaves nothing.
    pub async fn reset_state(&self, bundle: &wf_dsl::Bundle, folder: &Path) -> Result<(), StoreError> {
        let (file, digest) = (real_path(folder, bundle.entry()), digest_of(bundle, 0));
        // That it cannot be read is a reason to reset it. A cluster that is out of reach fails below.
        let _ = self.fetch_state(&file, folder, &digest).await;
        let before = self.with(|connection| read_or_follow(connection, &file, folder, &digest)).await?;
        let as_of = before.map_or(0, |(_, as_of)| as_of.saturating_add(1)).max(now_ms());
        let kept = KeptState { state: Value::Null, run: String::new(), updated: now_ms() };
        let nothing = Bequest { file, folder: folder.to_string_lossy().into_owned(), digest, as_of, kept };
        if let Some(cluster) = self.cluster() {
            cluster.bequeath(&nothing).await?;
        }
        self.with(|connection| nothing.write(connection)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_the_same_name_where_it_is_not() {
        let root = tempfile::tempdir().unwrap();
        let (folder, file) = (root.path().canonicalize().unwrap().join("flows"), Path::new("../callee.yaml"));
        let on_a_worker = real_path(&folder, file);
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join(file), "").unwrap();
        assert_eq!(on_a_worker, real_path(&folder, file));
    }
}
