//! Reads files into trees, and keeps their text and their faults for the report.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::catalogue::Catalogue;
use crate::diagnostic::Diagnostic;
use crate::document::{Entry, Tree};
use crate::files::Files;
use crate::source::{Sources, Span};
use crate::suggest::{nearest, suggest};
use crate::value::Text;
use crate::yaml;

pub(crate) struct Reader<'a> {
    pub(crate) files: &'a dyn Files,
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) sources: Sources,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// What to call the imported nodes at these spans, as a quoted line may show no more than an id.
    pub(crate) places: Vec<(Span, String)>,
    /// The workflows that an importer has reported as not being there.
    pub(crate) absent: HashSet<PathBuf>,
    /// That of the first file.
    pub(crate) format: Option<crate::Format>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(files: &'a dyn Files, catalogue: &'a Catalogue) -> Reader<'a> {
        Reader {
            files,
            catalogue,
            sources: Sources::default(),
            diagnostics: Vec::new(),
            places: Vec::new(),
            absent: HashSet::new(),
            format: None,
        }
    }

    pub(crate) fn error(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(span, message, help));
    }

    pub(crate) fn warn(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.diagnostics.push(Diagnostic::warning(span, message, help));
    }

    /// For the formats that ignore a key which they do not know.
    pub(crate) fn warn_of_unknown_keys(&mut self, tree: &Tree, place: &str, known: &[&str]) {
        for Entry { key, key_span, .. } in tree.entries().iter().filter(|entry| !known.contains(&&*entry.key)) {
            self.warn(*key_span, format!("unknown key `{key}` in {place} is ignored"), suggest(key, "keys", known));
        }
    }

    /// Reports a path that may not be named.
    pub(crate) fn allowed(&mut self, path: &Path, named_at: Span) -> Option<()> {
        if !self.files.allows(path) {
            let help = "it reads nothing outside its folder, and no `.env` or `wf.toml`; \
                        move the file in, or serve a folder that holds it";
            self.error(named_at, format!("the server may not read `{}`", path.display()), help);
            return None;
        }
        Some(())
    }

    /// The same for the `file` of `{file, at}`, from which a run reads a key.
    pub(crate) fn check_key_file(&mut self, reference: &Tree) {
        if let Some(file) = reference.get("file").and_then(Tree::as_scalar) {
            self.allowed(Path::new(&*file.to_text()), reference.span);
        }
    }

    /// Reads a file into the sources, and gives the span of all of it. A failure is reported at `named_at`.
    pub(crate) fn text(&mut self, path: &Path, named_at: Span) -> Option<Span> {
        self.allowed(path, named_at)?;
        match self.files.read(path) {
            Ok(text) => Some(self.sources.add(path.to_owned(), with_line_feeds(&text))),
            Err(error) if error.kind() == io::ErrorKind::IsADirectory || !self.files.list(path).is_empty() => {
                let help = "name a file in it; a folder stands for a workflow only if it holds `workflow.yaml`";
                self.error(named_at, format!("`{}` is a folder", path.display()), help);
                None
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let neighbours = self.files.list(path.parent().unwrap_or(path));
                let help = match nearest(&name(path), neighbours.iter().map(|path| name(path))) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None if named_at == Span::default() => "check the path".to_owned(),
                    None => "a path is relative to the file that names it".to_owned(),
                };
                self.error(named_at, format!("there is no file `{}`", path.display()), help);
                None
            }
            Err(error) => {
                self.error(named_at, format!("cannot read `{}`: {error}", path.display()), "it must be a text file");
                None
            }
        }
    }

    /// A scalar where text is wanted: `version: 1.10` means those characters.
    pub(crate) fn as_written(&self, tree: &Tree) -> Option<Text> {
        let value = tree.as_scalar()?;
        let is_it = |written: &&str| value.as_f64().is_some_and(|number| written.parse() == Ok(number));
        Some(self.sources.text(tree.span).filter(is_it).map_or_else(|| value.to_text(), Text::from))
    }

    pub(crate) fn yaml(&mut self, path: &Path, named_at: Span) -> Option<Tree> {
        let file = self.text(path, named_at)?;
        yaml::parse(self.sources.text(file)?, file, &mut self.diagnostics)
    }
}

pub(crate) fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
