//! Finds the workflows of a folder, to offer them as tools.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use wf_dsl::files::{Disk, Files, WORKFLOW_FOLDERS, is_named_as_workflow, searched, stem, under};
use wf_dsl::{Compiled, main_file};

use crate::{Engine, Workflow};

/// A file that cannot be imported was meant for a workflow if it has one of these.
const MARKS: [&str; 7] = ["nodes:", "\"nodes\"", "<workflow", "agent_config", "llm:", "prompt:", "workflow:"];
/// Providers take 64 characters, and a client may put its server's name before them.
const LONGEST_NAME: usize = 48;

#[derive(Default)]
pub struct Shelf {
    /// In the order of their paths, with those that are disabled or hidden.
    pub workflows: Vec<Shelved>,
    pub broken: Vec<Broken>,
}

#[derive(Clone)]
pub struct Shelved {
    /// `wf_<name>`: legal for any provider, and like no other on the shelf.
    pub tool: String,
    pub path: PathBuf,
    pub description: String,
    pub workflow: Workflow,
    /// The one that compiled it.
    pub engine: Engine,
    pub meta: Meta,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is skipped: {why}", path.display())]
pub struct Broken {
    pub path: PathBuf,
    /// Its first error.
    pub why: String,
}

/// What `<file>.meta` says.
#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct Meta {
    name: Option<String>,
    description: Option<String>,
    pub enabled: bool,
    /// It is not offered to a model, but its hook runs.
    pub hidden: bool,
    /// Such as `before_turn`, which `auto` stands for.
    pub hook: Option<String>,
    #[serde(rename = "async")]
    pub is_async: bool,
    pub auto: bool,
    /// The input that gets the user's message.
    pub auto_param: String,
}

impl Default for Meta {
    fn default() -> Meta {
        Meta {
            name: None,
            description: None,
            enabled: true,
            hidden: false,
            hook: None,
            is_async: false,
            auto: false,
            auto_param: "query".to_owned(),
        }
    }
}

impl Meta {
    fn beside(file: &Path, files: &dyn Files) -> Result<Meta, String> {
        let path = file.with_added_extension("meta");
        if !path.exists() {
            return Ok(Meta::default());
        }
        let read = || -> Result<Meta, Box<dyn std::error::Error>> {
            let mut written: serde_json::Map<_, _> = serde_json::from_str(&files.read(&path)?)?;
            written.retain(|_, value| !value.is_null() && value != "");
            Ok(serde_json::from_value(written.into())?)
        };
        let meta = read().map_err(|error| format!("cannot read `{}`: {error}", path.display()))?;
        Ok(Meta { hook: meta.hook.clone().or(meta.auto.then(|| "before_turn".to_owned())), ..meta })
    }
}

impl Shelf {
    /// The workflows of any format in `folder`, its `workflows/` and its `.agent/workflows/`.
    pub fn scan(engine: &Engine, folder: &Path) -> Shelf {
        let mut shelf = Shelf::default();
        Shelf::candidates(folder).iter().for_each(|path| shelf.add(engine, path));
        shelf
    }

    /// The files that [`Shelf::scan`] looks at.
    pub fn candidates(folder: &Path) -> Vec<PathBuf> {
        // A project in a kept folder is a workflow. One beside the caller's own files is not.
        let (own, kept): (Vec<_>, Vec<_>) =
            searched(&Disk, folder).into_iter().partition(|path| path.parent() == Some(&under(folder, "")));
        let kept = kept.iter().map(|path| main_file(&Disk, path));
        let unzipped = Some(main_file(&Disk, folder)).filter(|main| main.parent() != Some(folder));
        own.into_iter().chain(unzipped).chain(kept).filter(|path| may_be_one(path)).collect()
    }

    /// Puts a file among the workflows or among the broken ones; or, if it is no workflow, nowhere.
    pub fn add(&mut self, engine: &Engine, path: &Path) {
        if self.workflows.iter().any(|known| known.path == path) || !engine.seeing(&Disk, |files| files.allows(path)) {
            return;
        }
        let compiled = engine.compile(path, &Disk);
        if !is_meant(path, &compiled) {
            return;
        }
        let fault = first_error(&compiled);
        match (engine.seeing(&Disk, |files| Meta::beside(path, files)), engine.accept(compiled)) {
            (Ok(meta), Ok(workflow)) => {
                let main = workflow.program.plan.main();
                let tool = self.free_name(meta.name.as_deref().unwrap_or(&main.name), path);
                let description = meta.description.clone().unwrap_or_else(|| main.description.to_string());
                let (path, engine) = (path.to_owned(), engine.clone());
                self.workflows.push(Shelved { tool, path, description, workflow, engine, meta });
            }
            (Ok(meta), Err(_)) if !meta.enabled => {}
            (meta, _) => self.broken.push(Broken { path: path.to_owned(), why: meta.err().unwrap_or(fault) }),
        }
    }

    /// Those that a model is told of.
    pub fn offered(&self) -> impl Iterator<Item = &Shelved> {
        self.workflows.iter().filter(|shelved| shelved.meta.enabled && !shelved.meta.hidden)
    }

    fn free_name(&self, name: &str, path: &Path) -> String {
        // A project that has no name of its own goes by its folder's.
        let folder = path.parent().filter(|folder| name == stem(path) && main_file(&Disk, folder) == path);
        let folder = folder.and_then(|folder| Some(Disk.absolute(folder).file_name()?.to_string_lossy().into_owned()));
        let name = folder.as_deref().unwrap_or(name);
        let legal = |name: &str| {
            let replaced = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            Some(replaced.trim_matches('_').chars().take(LONGEST_NAME).collect::<String>())
                .filter(|name| !name.is_empty())
        };
        // FNV-1a, which is the same in every release, so that a client's permissions go on holding.
        let hash = name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        let of_file = || legal(&stem(path)).filter(|_| folder.is_none());
        let base = legal(name).or_else(of_file).unwrap_or_else(|| format!("{hash:08x}"));
        let numbered = (2..).map(|number| format!("wf_{base}_{number}"));
        let mut names = std::iter::once(format!("wf_{base}")).chain(numbered);
        names.find(|name| self.workflows.iter().all(|known| known.tool != *name)).unwrap_or_default()
    }
}

/// By its name alone.
pub(crate) fn may_be_one(path: &Path) -> bool {
    is_named_as_workflow(path) && !stem(path).starts_with('.') && path.is_file()
}

pub(crate) fn is_meant(path: &Path, compiled: &Compiled) -> bool {
    match compiled.bundle.documents.first() {
        Some((_, document)) => document.get("nodes").is_some(),
        None if compiled.diagnostics.iter().any(|fault| fault.is_foreign) => false,
        None => {
            path.parent().is_some_and(|folder| WORKFLOW_FOLDERS.iter().any(|kept| folder.ends_with(kept)))
                || Disk.read(path).is_ok_and(|text| MARKS.iter().any(|mark| text.contains(mark)))
        }
    }
}

pub(crate) fn first_error(compiled: &Compiled) -> String {
    let Some(error) = compiled.diagnostics.iter().find(|fault| fault.is_error()) else { return String::new() };
    let at = error.locate(&compiled.sources);
    let place = at.file.zip(at.line).map(|(file, line)| format!("{file}:{line}: ")).unwrap_or_default();
    format!("{place}{}; {}", error.message, error.help)
}
