//! Tells a file's format, and translates it into a Document. Nothing after this knows the format.

mod canvas;
mod goagent;
mod keys;
pub(crate) mod literal;
mod mapping;
mod names;
mod native;
mod state_graph;
mod sweep;

use std::path::{Path, PathBuf};

use crate::catalogue::Catalogue;
use crate::diagnostic::Diagnostic;
use crate::document::Tree;
use crate::files::Files;
use crate::reader::Reader;
use crate::source::Span;
use crate::value::Text;
pub(crate) use canvas::MANIFEST;

/// Stands for the folder of the tools that are workflows.
pub(crate) const BUNDLED: &str = "<built-in>";
/// What a folder may hold to stand for a workflow, in order of preference.
const MAIN_FILES: [&str; 4] = ["workflow.yaml", "workflow.yml", "agent.yaml", "agent.yml"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// The workflow language.
    Workflow,
    Canvas,
    StateGraph,
    Agent,
}

/// The file that `path` means: itself, or the main file of a folder.
pub fn main_file(files: &dyn Files, path: &Path) -> PathBuf {
    let inside = files.list(path);
    if inside.contains(&path.join(MANIFEST))
        && let Some(draft) = canvas::main_draft(files, path)
    {
        return draft;
    }
    MAIN_FILES.iter().map(|name| path.join(name)).find(|main| inside.contains(main)).unwrap_or_else(|| path.to_owned())
}

/// The Document of the file at `path`, which is named at `named_at`.
pub(crate) fn document(reader: &mut Reader<'_>, path: &Path, named_at: Span) -> Option<Tree> {
    if let Some(document) = reader.files.document(path) {
        return Some(Tree::of(Span::default(), document));
    }
    if let Some(text) = path.strip_prefix(BUNDLED).ok().and_then(|name| reader.catalogue.workflow(name.to_str()?)) {
        let file = reader.sources.add(path.to_owned(), text.to_owned());
        return crate::yaml::parse(text, file, &mut reader.diagnostics);
    }
    let mut tree = match canvas::open(reader, path, named_at)? {
        canvas::Opened::Canvas(canvas) => {
            reader.format.get_or_insert(Format::Canvas);
            return canvas::import(reader, path, *canvas);
        }
        canvas::Opened::Other(tree) => tree,
    };
    let swept = |reader: &mut Reader<'_>, document| {
        let places = sweep::places(reader, tree.span);
        sweep::swept(reader, document, &places)
    };
    if goagent::is_meant(&tree) {
        reader.format.get_or_insert(Format::Agent);
        return goagent::import(reader, path, &tree).map(|document| swept(reader, document));
    }
    if let Some(file) = state_graph::recognise(&tree) {
        reader.format.get_or_insert(Format::StateGraph);
        return state_graph::import(reader, path, &tree, file).map(|document| swept(reader, document));
    }
    if !native::is_meant(&tree) {
        let help = "a workflow has its steps under `nodes:`, a state graph has states with `agent_config:`, \
                    and an agent file has `llm:` or `prompt:`";
        reader.diagnostics.push(Diagnostic::foreign(tree.span, &format!("`{}`", path.display()), help));
        return None;
    }
    reader.format.get_or_insert(Format::Workflow);
    keys::refer_to_keys(&mut tree, &reader.files.absolute(path), &mut Vec::new());
    keys::refer_to_header_keys(&mut tree, &reader.files.absolute(path));
    Some(tree)
}

/// The key that a Document refers to as `{file, at}`, or why it cannot be had.
pub fn written_key(files: &dyn Files, file: &Path, at: &[Text]) -> Result<String, String> {
    let key = match canvas::open(&mut Reader::new(files, &Catalogue::default()), file, Span::default()) {
        Some(canvas::Opened::Canvas(canvas)) => canvas::written_key(&canvas, at),
        Some(canvas::Opened::Other(tree)) => keys::key_at(&tree, at),
        // The parser's own words could quote the key.
        None => {
            return Err(files.read(file).map_or_else(|why| why.to_string(), |_| "the file is not valid YAML".into()));
        }
    };
    key.ok_or_else(|| "it is no longer there; put it back, or start a new run".to_owned())
}
