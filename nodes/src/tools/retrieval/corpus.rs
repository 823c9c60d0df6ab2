//! The files that a search covers, and how an index catches up with them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::{Duration, SystemTime};

use cap_std::fs::Metadata;
use rayon::prelude::*;
use wf_dsl::{Value, object};
use wf_engine::{Failure, FailureKind, Secrets};

use super::index::{Document, Index};
use super::{Error, passages};
use crate::tools::files::Collection;
use crate::tools::{ToolRequest, documents};

const CHUNK_SIZE: usize = 512;
const CHUNK_OVERLAP: usize = 50;
/// What is read before it is written, in one transaction, so an interrupted search keeps its progress.
const FILES_AT_ONCE: usize = 256;
const BYTES_AT_ONCE: u64 = 16 << 20;
const PROBED_BYTES: u64 = 256 << 10;
const PROBE_LENGTH: usize = 8192;
/// The coarsest clock of any disk. A file younger than this could change again and keep its time.
const SETTLED: Duration = Duration::from_secs(2);

pub(super) struct Corpus {
    request: ToolRequest,
    /// With links worked out.
    folders: Vec<PathBuf>,
    /// In lower case. With none, every file counts.
    endings: Vec<String>,
    chunk_size: usize,
    chunk_overlap: usize,
}

impl Corpus {
    /// `folders` start from `current`.
    pub(super) fn of(request: ToolRequest, current: &Path) -> Result<Corpus, Failure> {
        let options = &request.options;
        let real = |folder: &Value| {
            let path = current.join(folder.to_string());
            path.canonicalize().ok().filter(|real| real.is_dir()).ok_or_else(|| {
                let message =
                    format!("`{folder}` in `folders` is not a folder; it is looked for at {}", path.display());
                Failure::new(FailureKind::Tool, message)
            })
        };
        let mut folders = match options.get("folders") {
            Some(folders) => folders.items().iter().map(real).collect::<Result<_, _>>()?,
            None => Vec::from_iter(request.workspace.canonicalize()),
        };
        folders.sort();
        let ending = |ending: &Value| format!(".{}", ending.to_text().trim_start_matches(['*', '.']).to_lowercase());
        Ok(Corpus {
            folders,
            endings: options.field("endings").items().iter().map(ending).collect(),
            chunk_size: options.field("chunk_size").as_usize().unwrap_or(CHUNK_SIZE),
            chunk_overlap: options.field("chunk_overlap").as_usize().unwrap_or(CHUNK_OVERLAP),
            request,
        })
    }

    pub(super) fn subject(&self) -> String {
        let folders: Value = self.folders.iter().map(|folder| folder.display().to_string()).collect();
        let cutting = vec![Value::from(self.chunk_size), self.chunk_overlap.into()];
        let ignore = self.request.options.field("ignore");
        object! {"folders": folders, "endings": self.endings.join("/"), "ignore": ignore, "cutting": cutting}.to_json()
    }

    /// As the file tools take it if it is in the workspace, and else from the folder `current`, or whole.
    pub(super) fn shown(&self, path: &str, current: &Path) -> String {
        let inside = |root: &Path| Path::new(path).strip_prefix(root.canonicalize().ok()?).ok();
        inside(&self.request.workspace).or_else(|| inside(current)).unwrap_or(Path::new(path)).display().to_string()
    }

    fn covers(&self, place: &Path) -> bool {
        let name = place.to_string_lossy().to_lowercase();
        self.endings.is_empty() || self.endings.iter().any(|ending| name.ends_with(ending))
    }

    /// Reads what has changed, for as long as `caller` lives. Says whether any folder was left out. Blocks.
    pub(super) fn refresh(&self, index: &mut Index, secrets: &Secrets, caller: &Weak<()>) -> Result<bool, Error> {
        let (mut gone, mut seen) = (index.stamps()?, HashSet::new());
        let (mut has_gaps, mut has_changed) = (false, false);
        for folder in &self.folders {
            let collection = Collection::of(folder, &self.request.options, secrets, caller.clone())?;
            has_gaps |= collection.has_gaps;
            let changed =
                collection.files.iter().filter(|(place, _)| self.covers(place)).filter_map(|(place, metadata)| {
                    let (path, stamp) = (folder.join(place).display().to_string(), stamp(metadata));
                    let is_known = gone.remove(&path).is_some_and(|known| !known.is_empty() && known == stamp);
                    (seen.insert(path.clone()) && !is_known).then_some((place, metadata.len(), path, stamp))
                });
            let mut changed = changed.peekable();
            while changed.peek().is_some() && caller.strong_count() > 0 {
                let (mut some, mut bytes) = (Vec::new(), 0u64);
                while let Some(file) = changed.next_if(|_| some.len() < FILES_AT_ONCE && bytes < BYTES_AT_ONCE) {
                    bytes = bytes.saturating_add(file.1);
                    some.push(file);
                }
                let documents = some.into_par_iter().map(|(place, bytes, path, stamp)| {
                    let passages = self.read(&collection, place, bytes, secrets);
                    Document { path, stamp, passages }
                });
                index.put(&documents.collect::<Vec<_>>())?;
                has_changed = true;
            }
        }
        if caller.strong_count() > 0 && (has_changed || !gone.is_empty()) {
            index.forget(gone.into_keys())?;
        }
        Ok(has_gaps)
    }

    fn read(
        &self,
        collection: &Collection,
        place: &Path,
        bytes: u64,
        secrets: &Secrets,
    ) -> Result<Vec<passages::Passage>, String> {
        let Some(file) = collection.open(place)? else { return Ok(Vec::new()) };
        let is_meant_as_text =
            || place.extension().is_some_and(|ending| ending == "txt" || ending == "md" || ending == "csv");
        // Its beginning shows that a large program or film is no text, at no cost.
        let probe = if bytes > PROBED_BYTES { collection.open(place)? } else { None };
        let probed = probe.map_or(Ok(String::new()), |file| documents::beginning(place, file, PROBE_LENGTH));
        match probed.and_then(|_| documents::text(place, file)) {
            // Masked first, so that no secret is kept in the index or sent to be embedded.
            Ok(text) => Ok(passages::cut(&secrets.mask_text(&text), self.chunk_size, self.chunk_overlap)),
            // Nobody expects pictures and programs to be searched.
            Err(documents::Error::Unknown) if self.endings.is_empty() && !is_meant_as_text() => Ok(Vec::new()),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// What differs once a file has changed. Empty if that cannot be told yet.
fn stamp(metadata: &Metadata) -> String {
    let Ok(modified) = metadata.modified().map(|time| time.into_std()) else { return String::new() };
    if SystemTime::now().duration_since(modified).is_ok_and(|age| age < SETTLED) {
        return String::new();
    }
    // Copying and unpacking can set the time of a change, but not this one.
    #[cfg(unix)]
    let touched = (cap_std::fs::MetadataExt::ctime(metadata), cap_std::fs::MetadataExt::ctime_nsec(metadata));
    #[cfg(not(unix))]
    let touched = metadata.created().ok();
    format!("{} {modified:?} {touched:?}", metadata.len())
}
