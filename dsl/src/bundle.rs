//! The Documents and prompts of a workflow as they were when it was compiled. A run keeps them, and so outlives its files.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::catalogue::Catalogue;
use crate::files::Files;
use crate::object;
use crate::value::{Text, Value};

#[derive(Debug, Clone, Default)]
pub struct Bundle {
    /// By path. The first is the one that was asked for.
    pub documents: IndexMap<String, Value>,
    /// Prompts, scripts and manifests.
    pub prompts: IndexMap<String, Text>,
    /// By a workflow's path: what the name of each plugin that it calls resolved to.
    pub plugins: IndexMap<String, Value>,
    /// By a workflow's path: the manifest's path of each script kind that it uses.
    pub kinds: IndexMap<String, Value>,
}

impl Bundle {
    pub fn entry(&self) -> &Path {
        Path::new(self.documents.first().map_or("", |(path, _)| path))
    }

    /// As the journal stores it.
    pub fn to_value(&self) -> Value {
        object! {
            "documents": Value::object(self.documents.iter().map(|(path, document)| (path.as_str(), document.clone()))),
            "prompts": Value::object(self.prompts.iter().map(|(path, text)| (path.as_str(), text.clone().into()))),
            "plugins": Value::object(self.plugins.iter().map(|(path, plugins)| (path.as_str(), plugins.clone()))),
            "kinds": Value::object(self.kinds.iter().map(|(path, kinds)| (path.as_str(), kinds.clone()))),
        }
    }

    pub fn from_value(stored: &Value) -> Bundle {
        let by_path = |key| stored.field(key).fields().iter().map(|(path, file)| (path.to_string(), file.clone()));
        Bundle {
            documents: by_path("documents").collect(),
            prompts: by_path("prompts").map(|(path, text)| (path, text.to_text())).collect(),
            plugins: by_path("plugins").collect(),
            kinds: by_path("kinds").collect(),
        }
    }

    /// Each `{file, at}` of the Documents.
    pub(crate) fn key_places(&self) -> Vec<(PathBuf, Vec<Text>)> {
        let mut places = Vec::new();
        let mut unvisited: Vec<&Value> = self.documents.values().collect();
        while let Some(value) = unvisited.pop() {
            if let (Some(file), Some(at)) = (value.field("file").as_str(), value.field("at").as_list()) {
                places.push((file.into(), at.iter().map(Value::to_text).collect()));
            }
            unvisited.extend(value.fields().iter().map(|(_, field)| field).chain(value.items()));
        }
        places
    }

    /// Takes from the first Document's `allow` each check that finds nothing.
    pub fn drop_needless_allowances(&mut self, catalogue: &Catalogue) {
        let Some(document) = self.documents.first().map(|(_, document)| document.clone()) else { return };
        let allowing = |checks: Value| {
            let field = |(key, value): &(Text, Value)| match &**key {
                "allow" => checks.is_true().then(|| (key.clone(), checks.clone())),
                _ => Some((key.clone(), value.clone())),
            };
            Value::object(document.fields().iter().filter_map(field))
        };
        let allowed = document.field("allow").items();
        if allowed.is_empty() {
            return;
        }
        self.documents[0] = allowing(Value::Null);
        let found = crate::compile(self.entry(), self, catalogue).diagnostics;
        let is_needed = |check: &&Value| found.iter().any(|fault| fault.check == check.as_str());
        self.documents[0] = allowing(allowed.iter().filter(is_needed).cloned().collect());
    }

    /// The first Document, in the workflow language.
    pub fn to_yaml(&self) -> Result<String, serde_yaml::Error> {
        crate::printing::to_yaml(self.documents.first().map_or(&Value::Null, |(_, document)| document))
    }
}

impl Files for Bundle {
    fn read(&self, path: &Path) -> io::Result<String> {
        self.prompts
            .get(&*path.to_string_lossy())
            .map(ToString::to_string)
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &Path) -> Vec<PathBuf> {
        let all = self.documents.keys().chain(self.prompts.keys()).flat_map(|file| Path::new(file).ancestors());
        let inside: BTreeSet<&Path> = all.filter(|path| path.parent() == Some(folder)).collect();
        inside.into_iter().map(Path::to_owned).collect()
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    fn stored(&self) -> Option<&Bundle> {
        Some(self)
    }

    fn document(&self, path: &Path) -> Option<Value> {
        self.documents.get(&*path.to_string_lossy()).cloned()
    }
}
