//! The served folder: which paths a request may name, the workflows in it, and their settings.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use serde::Serialize;
use wf_dsl::files::{Disk, EXTENSIONS, Files, Unsaved, real_place};
use wf_dsl::suggest::{counted, listed, suggest};
use wf_dsl::{Compiled, Format, Outline, StandIns, Text, main_file};

use super::refusal::{Code, Refusal};
use crate::engines::Engines;
use crate::testing::test_name;
use crate::{Engine, Value, Workflow, shelf};

/// The only hidden folder that holds workflows.
const AGENT_FOLDER: &str = ".agent";
const NOT_SEARCHED: [&str; 4] = ["node_modules", "target", "venv", "__pycache__"];
const MOST_SEARCHED: usize = 100_000;

pub(super) struct Folder {
    /// With no links in it.
    pub(super) root: PathBuf,
    pub(super) engines: Arc<Engines>,
    writing: Mutex<()>,
}

#[derive(Serialize)]
pub(super) struct Listed {
    pub(super) path: String,
    pub(super) name: Text,
    format: Format,
    description: Text,
    inputs: Value,
    pub(super) errors: usize,
    warnings: usize,
}

fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") && name != AGENT_FOLDER
}

/// Whether it only leads down, and through nothing hidden.
fn is_plain(relative: &Path) -> bool {
    relative.components().all(|part| match part {
        Component::Normal(name) => !is_hidden(name),
        other => other == Component::CurDir,
    })
}

impl Folder {
    pub(super) fn new(folder: &Path) -> io::Result<Folder> {
        let root = folder.canonicalize()?;
        Ok(Folder { engines: Engines::new(Some(root.clone())).into(), root, writing: Mutex::default() })
    }

    /// The file that a request names, which need not be there. Wherever its links lead must be allowed too.
    pub(super) fn place(&self, named: &str) -> Result<PathBuf, Refusal> {
        let refusal = || {
            let help = "name a file from the served folder, with no `..`, no hidden part and no link out of it";
            Code::Forbidden.because(format!("{} may not be used; {help}", Value::from(named).preview()))
        };
        if !is_plain(Path::new(named)) || named.contains(|letter: char| letter.is_control() || letter == '\\') {
            return Err(refusal());
        }
        let path: PathBuf = self.root.join(named).components().collect();
        let is_allowed = |real: &PathBuf| {
            let is_disguised = path.is_file() && real.extension() != path.extension();
            real.strip_prefix(&self.root).is_ok_and(is_plain) && !is_disguised
        };
        real_place(&self.root, &path).filter(is_allowed).map(|_| path.clone()).ok_or_else(refusal)
    }

    /// As responses write a path.
    pub(super) fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// With the settings that `wf run` would give `file` in `folder`, as they are now.
    pub(super) fn engine_in(&self, folder: &Path, file: &Path) -> Result<Engine, Refusal> {
        let file = folder.join(file);
        Ok(self.engines.get(folder, file.parent().unwrap_or(folder))?)
    }

    pub(super) fn engine(&self, file: &Path) -> Result<Engine, Refusal> {
        self.engine_in(&self.root, file)
    }

    /// The engine of the files at the top of the folder.
    pub(super) fn own_engine(&self) -> Result<Engine, Refusal> {
        self.engine(Path::new("_"))
    }

    /// Broken settings must not keep a file from being opened and saved.
    pub(super) fn compile(&self, file: &Path, files: &dyn Files) -> Compiled {
        self.engine(file).unwrap_or_else(|_| self.engines.plain()).compile(file, files)
    }

    /// Text from the editor, with the keys of `file` in place of their stand-ins.
    pub(super) fn with_keys(&self, file: &Path, edited: &str) -> Result<String, Refusal> {
        let on_disk = Disk.read(file).unwrap_or_default();
        let compiled = test_name(file).is_none().then(|| self.compile(file, &Unsaved(file, &on_disk)));
        StandIns::of(file, &on_disk, compiled.as_ref()).restored(edited).map_err(|error| Code::Unfit.because(error))
    }

    /// The files and folders among which workflows are looked for.
    pub(super) fn walk(&self) -> impl Iterator<Item = ignore::DirEntry> + use<> {
        let is_searched = |entry: &ignore::DirEntry| {
            !is_hidden(entry.file_name()) && NOT_SEARCHED.iter().all(|name| entry.file_name() != *name)
        };
        let mut walk = ignore::WalkBuilder::new(&self.root);
        walk.hidden(false).parents(false).git_global(false).filter_entry(is_searched).sort_by_file_name(Ord::cmp);
        walk.build().flatten().take(MOST_SEARCHED)
    }

    pub(super) fn workflows(&self) -> Vec<Listed> {
        let files = self.walk().map(ignore::DirEntry::into_path);
        let files: Vec<PathBuf> = files.filter(|file| shelf::may_be_one(file)).collect();
        files.par_iter().filter_map(|file| self.listed(file)).collect()
    }

    fn listed(&self, file: &Path) -> Option<Listed> {
        let path = self.shown(file);
        self.place(&path).ok()?;
        let compiled = Some(self.compile(file, &Disk)).filter(|compiled| shelf::is_meant(file, compiled))?;
        let (main, stem) = (compiled.plan.workflows.first(), file.file_stem()?.to_string_lossy());
        let errors = compiled.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
        Some(Listed {
            path,
            name: main.map_or_else(|| stem.into(), |main| main.name.clone()),
            format: compiled.format.unwrap_or(Format::Workflow),
            description: main.map(|main| main.description.clone()).unwrap_or_default(),
            inputs: main.map(|main| main.inputs.clone()).unwrap_or_default().json_schema(),
            errors,
            warnings: compiled.diagnostics.len() - errors,
        })
    }

    /// The file that a path means, with or without its extension.
    pub(super) fn by_path(&self, named: &str) -> Result<Option<PathBuf>, Refusal> {
        let path = self.place(named)?;
        let extended = EXTENSIONS.iter().map(|extension| path.with_added_extension(extension));
        let found = [main_file(&Disk, &path)].into_iter().chain(extended).find(|file| shelf::may_be_one(file));
        found.filter(|_| !named.is_empty()).map(|file| self.place(&self.shown(&file))).transpose()
    }

    /// The file of the workflow with this path, or else with this name.
    pub(super) fn find(&self, named: &str) -> Result<PathBuf, Refusal> {
        if let Some(file) = self.by_path(named)? {
            return Ok(file);
        }
        let all = self.workflows();
        match &all.iter().filter(|listed| *listed.name == *named).map(|listed| &listed.path).collect::<Vec<_>>()[..] {
            [path] => self.place(path),
            [] => {
                let help = suggest(named, "workflows", all.iter().map(|listed| &listed.path));
                Err(Code::NotFound.because(format!("there is no workflow {}; {help}", Value::from(named).preview())))
            }
            paths => Err(Code::Conflict.because(format!("`{named}` could be {}; give its path", listed(paths, "or")))),
        }
    }

    /// The workflow in `file`, or in `unsaved` if that stood there.
    pub(super) fn load(&self, engine: &Engine, file: &Path, unsaved: Option<&str>) -> Result<Workflow, Refusal> {
        let compiled = match unsaved {
            Some(text) => engine.compile(file, &Unsaved(file, text)),
            None => engine.compile(file, &Disk),
        };
        let mut errors = compiled.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let Some(first) = errors.next() else { return Ok(engine.accept(compiled)?) };
        let message = format!("`{}` has {}: {}", self.shown(file), counted(errors.count() + 1, "error"), first.message);
        let diagnostics = self.diagnostics(&compiled, compiled.outline().as_ref());
        Err(Code::Unfit.because(self.abridged(&message)).with("diagnostics", diagnostics))
    }

    pub(super) fn open(&self, named: &str) -> Result<(Engine, Workflow), Refusal> {
        let file = self.find(named)?;
        let engine = self.engine(&file)?;
        let workflow = self.load(&engine, &file, None)?;
        Ok((engine, workflow))
    }

    pub(super) fn diagnostics(&self, compiled: &Compiled, outline: Option<&Outline>) -> Value {
        let pinned = compiled.diagnostics.iter().map(|diagnostic| compiled.pinned(diagnostic, outline));
        let pinned = Value::encode(&pinned.collect::<Vec<_>>()).unwrap_or_default();
        pinned.map_texts(&mut |text| Some(self.abridged(text)))
    }

    /// With its paths from the folder.
    pub(super) fn abridged(&self, text: &str) -> String {
        if self.root.parent().is_none() {
            text.to_owned()
        } else {
            text.replace(&*self.root.join("").to_string_lossy(), "")
        }
    }

    /// Held from the reading of a file until it is written.
    pub(super) fn writing(&self) -> MutexGuard<'_, ()> {
        self.writing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
