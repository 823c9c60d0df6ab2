//! Finds the other files that a workflow names, and keeps them in the bundle.

use std::path::{Path, PathBuf};

use super::Lowering;
use crate::document::{Entry, Tree};
use crate::files::{WORKFLOW_FOLDERS, beside, is_named_as_workflow, searched, stem, under};
use crate::import;
use crate::plan::Workflow;
use crate::reader::Reader;
use crate::source::Span;
use crate::suggest::suggest;
use crate::value::Text;

impl Lowering<'_, '_> {
    /// The position in the plan of the workflow at `path`. Its turn to be lowered comes later.
    pub(super) fn workflow_at(&mut self, path: &Path, named_at: Span) -> Option<usize> {
        if self.reader.absent.contains(path) {
            return None;
        }
        let (named, path) = (path, import::main_file(self.reader.files, path));
        // A stored run needs the manifest of an unzipped export, to tell which of its files a caller means.
        if path != named && path.parent() != Some(named) && !self.documents.is_empty() {
            self.kept_file(&named.join(import::MANIFEST), named_at);
        }
        if let Some(known) = self.workflows_by_path.get(&path) {
            return *known;
        }
        let position = import::document(self.reader, &path, named_at).map(|document| {
            self.bundle.documents.insert(path.to_string_lossy().into_owned(), document.to_value());
            self.plan.workflows.push(Workflow {
                name: name_of(&path, &document),
                path: path.clone(),
                ..Workflow::default()
            });
            self.documents.push(document);
            self.documents.len() - 1
        });
        self.workflows_by_path.insert(path, position);
        position
    }

    /// The workflow that the `file` or the `name` of `tree` stands for, and the place of that. `tree` stands under `key`.
    pub(super) fn callee(&mut self, tree: &Tree, key: &str) -> Option<(usize, Span)> {
        let Entry { key, value: named, .. } = self.one_of(tree, key, &["file", "name"], true)?;
        let workflow = match (&**key, self.plain_text(tree, key)?) {
            ("file", file) => self.workflow_at(&beside(self.path(), &*file), named.span),
            (_, name) => self.workflow_named(&name, named.span),
        };
        Some((workflow?, named.span))
    }

    /// The built-in tool `name`, if it is a workflow.
    pub(super) fn bundled_workflow(&mut self, name: &str, named_at: Span) -> Option<usize> {
        self.reader.catalogue.workflow(name)?;
        self.workflow_at(&Path::new(import::BUNDLED).join(name), named_at)
    }

    /// The workflow whose `name`, or else whose file's stem or project's folder, is `name`.
    pub(super) fn workflow_named(&mut self, name: &str, named_at: Span) -> Option<usize> {
        self.workflow_named_under(name, &[Path::new("")], named_at)
    }

    /// The same, where `roots` are the folders to look from.
    pub(super) fn workflow_named_under(&mut self, name: &str, roots: &[&Path], named_at: Span) -> Option<usize> {
        let files = self.reader.files;
        let folders: Vec<PathBuf> = roots.iter().map(|root| beside(self.path(), root)).collect();
        let mut paths: Vec<PathBuf> = folders.iter().flat_map(|folder| searched(files, folder)).collect();
        paths.retain(|path| is_named_as_workflow(path));
        paths.sort_by_key(|path| !same_name(&stem(path), name));
        // Each as what a caller would name, and the file that this stands for.
        let projects = (folders.iter().flat_map(|folder| WORKFLOW_FOLDERS.map(|kept| under(folder, kept))))
            .flat_map(|kept| files.list(&kept))
            .map(|folder| (folder.clone(), import::main_file(files, &folder)))
            .filter(|(folder, main)| folder != main);
        let mut names = Vec::new();
        for (named, path) in paths.into_iter().map(|path| (path.clone(), path)).chain(projects) {
            // A neighbour's faults are no concern of this file, so they go to a reader of their own.
            let declared = self.declared_names.entry(path.clone()).or_insert_with(|| {
                let document = import::document(&mut Reader::new(files, self.reader.catalogue), &path, Span::default());
                document.filter(|document| document.get("nodes").is_some()).map(|document| name_of(&path, &document))
            });
            let known_as = match declared.as_deref().filter(|declared| *declared != stem(&path)) {
                Some(declared) => declared.to_owned(),
                None if named == path => stem(&path),
                None => named.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            };
            if same_name(&known_as, name) {
                return self.workflow_at(&named, named_at);
            }
            names.extend(declared.is_some().then_some(known_as));
        }
        let help = format!(
            "{} (looked beside this file, in `workflows/` and in `.agent/workflows/`)",
            suggest(name, "workflows", names)
        );
        self.error(named_at, format!("unknown workflow `{name}`"), help);
        None
    }

    /// The text of the prompt file that `named` names, as a scalar that points into that file.
    pub(super) fn prompt_file(&mut self, named: &Tree) -> Option<Tree> {
        let path = beside(self.path(), named.to_value().to_string());
        self.kept_file(&path, named.span)
    }

    /// The text of a file, which goes into the bundle.
    pub(super) fn kept_file(&mut self, path: &Path, named_at: Span) -> Option<Tree> {
        let span = self.reader.text(path, named_at)?;
        let text = Text::from(self.reader.sources.text(span)?);
        self.bundle.prompts.insert(path.to_string_lossy().into_owned(), text.clone());
        Some(Tree::of(span, text))
    }
}

fn name_of(path: &Path, document: &Tree) -> Text {
    document.get("name").and_then(Tree::as_scalar).map_or_else(|| stem(path).into(), |name| name.to_text())
}

/// A tool's name has `_` where a workflow's may have a space or a hyphen.
fn same_name(one: &str, other: &str) -> bool {
    let words = |name: &str| name.replace(|letter: char| !letter.is_alphanumeric(), "_").trim_matches('_').to_owned();
    words(one) == words(other)
}
