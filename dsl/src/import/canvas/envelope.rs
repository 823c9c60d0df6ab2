//! Finds the canvas in a file, and what is said of it there or in a sidecar.

use std::path::{Path, PathBuf};

use super::model::{Canvas, Dialect, Graph};
use super::written::{Loose as _, NOTHING};
use super::{archive, element, xml};
use crate::document::Tree;
use crate::files;
use crate::reader::{Reader, with_line_feeds};
use crate::source::Span;
use crate::yaml;

pub(crate) const MANIFEST: &str = "MANIFEST.yml";

pub(in crate::import) enum Opened {
    Canvas(Box<Canvas>),
    /// YAML or JSON of another format.
    Other(Tree),
}

/// Reads a file of any format. Its content tells which.
pub(in crate::import) fn open(reader: &mut Reader<'_>, path: &Path, named_at: Span) -> Option<Opened> {
    let (tree, about, is_xml) = match reader.files.bytes(path).ok().filter(|bytes| archive::is_zip(bytes)) {
        Some(zip) => unzip(reader, path, &zip, named_at).map(|(tree, about)| (tree, about, false))?,
        None => {
            let file = reader.text(path, named_at)?;
            let text = reader.sources.text(file)?;
            match text.trim_start().starts_with('<') && !text.trim_start().starts_with("<<") {
                true => {
                    let root = element::parse(text, file).map_err(|fault| reader.diagnostics.push(*fault)).ok()?;
                    (xml::canvas(&root), Tree::default(), true)
                }
                false => (yaml::parse(text, file, &mut reader.diagnostics)?, Tree::default(), false),
            }
        }
    };
    let Some(inner) =
        [tree.at("json"), tree.at("schema"), &tree].into_iter().find(|tree| is_canvas(tree) || is_xml && tree.is_map())
    else {
        return Some(Opened::Other(tree));
    };
    let sidecar_path = PathBuf::from(format!("{}.meta", path.display()));
    let has_sidecar = reader.files.bytes(&sidecar_path).is_ok();
    let sidecar = if has_sidecar { reader.yaml(&sidecar_path, named_at)? } else { Tree::default() };
    let dialect = if is_xml || has_sidecar || has_agt_marks(inner) { Dialect::Agt } else { Dialect::Coze };
    let first =
        |places: &[&Tree]| places.iter().map(|place| place.text()).find(|text| !text.is_empty()).unwrap_or_default();
    Some(Opened::Canvas(Box::new(Canvas {
        span: inner.span,
        name: first(&[sidecar.at("name"), tree.at("name"), about.at("main.name")]),
        description: first(&[sidecar.at("description"), tree.at("description"), about.at("main.desc")]),
        id: first(&[tree.at("source.workflowId"), tree.at("workflowid"), tree.at("id"), about.at("main.id")]),
        inputs: sidecar.at("inputs").clone(),
        graph: Graph::of(inner, "nodes", dialect),
        dialect,
    })))
}

fn is_canvas(tree: &Tree) -> bool {
    let is_node = |node: &Tree| {
        ["id", "type"].iter().all(|key| node.entry(key).is_some())
            && (["data", "parameters"].iter().any(|key| node.entry(key).is_some()) || tree.entry("edges").is_some())
    };
    let nodes = tree.at("nodes");
    nodes.items().iter().any(is_node) || !nodes.is_map() && tree.entry("nodes").and(tree.entry("edges")).is_some()
}

fn has_agt_marks(tree: &Tree) -> bool {
    let is_mark = !tree.at("data.toolName").is_null()
        || !tree.at("batch.enabled").is_null()
        || matches!(tree.at("source").as_str(), Some("loop-item" | "loop-index"));
    is_mark || tree.entries().iter().map(|entry| &entry.value).chain(tree.items()).any(has_agt_marks)
}

/// The workflow in a zip, and its manifest.
fn unzip(reader: &mut Reader<'_>, path: &Path, zip: &[u8], named_at: Span) -> Option<(Tree, Tree)> {
    let refuse = |reader: &mut Reader<'_>, why: String| {
        reader.error(
            named_at,
            format!("cannot read `{}`: {why}", path.display()),
            "export the workflow again, or unzip it and name its file",
        );
    };
    let members = archive::members(zip).map_err(|error| refuse(reader, error.to_string())).ok()?;
    let mut read = |member: &archive::Member| {
        let text = files::decode(&member.bytes)
            .map_err(|error| refuse(reader, format!("in `{}`, {error}", member.name)))
            .ok()?;
        let file = reader.sources.add(path.join(&member.name), with_line_feeds(&text));
        yaml::parse(reader.sources.text(file)?, file, &mut reader.diagnostics)
    };
    let manifest = members.iter().find(|member| Path::new(&member.name).ends_with(MANIFEST));
    let manifest = manifest.map_or_else(|| Some(NOTHING.clone()), &mut read)?;
    let workflows = members.iter().filter(|member| {
        let name = Path::new(&member.name);
        name.parent().is_some_and(|folder| folder.ends_with("workflow")) && is_draft(name)
    });
    let main = workflows.min_by_key(|member| !is_main(Path::new(&member.name), &manifest));
    let tree = match main {
        Some(main) => Some(read(main)?).filter(is_canvas),
        None => None,
    };
    if tree.is_none() {
        refuse(reader, "it has no canvas under `workflow/`".to_owned());
    }
    Some((tree?, manifest))
}

/// The workflow of an export that has been unzipped into `folder`.
pub(in crate::import) fn main_draft(files: &dyn files::Files, folder: &Path) -> Option<PathBuf> {
    let text = files.read(&folder.join(MANIFEST)).unwrap_or_default();
    let manifest = yaml::parse(&text, Span::default(), &mut Vec::new()).unwrap_or_default();
    let drafts = files.list(&folder.join("workflow")).into_iter().filter(|file| is_draft(file));
    drafts.min_by_key(|file| !is_main(file, &manifest))
}

fn is_main(draft: &Path, manifest: &Tree) -> bool {
    draft.file_stem().is_some_and(|stem| *stem == *format!("{}-draft", manifest.at("main.name").text()))
}

fn is_draft(path: &Path) -> bool {
    // macOS keeps a file's attributes beside it, as `._NAME`, on a disk that has no place for them.
    !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
        && path.extension().is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known))
}
