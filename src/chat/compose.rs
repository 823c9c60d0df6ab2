//! Writes the workflow of one turn: `before` fetches the conversation and runs hooks, the partner is called, and
//! `after` runs the other hooks.

use std::io;
use std::path::{Path, PathBuf};

use wf_dsl::files::{Disk, Files};
use wf_dsl::{Value, object};

use super::partner::{HISTORY, NOTES, Partner};
use super::{hooks, step};
use crate::shelf::Shelf;
use crate::{Engine, Error, Workflow};

/// The name of the node that calls a partner with one agent.
const AGENT_NODE: &str = "agent";

/// Whether a visit is of a top-level node of a partner with one agent.
pub(super) fn is_beside_the_agent(visit: &str) -> bool {
    wf_engine::outer_of(visit).split_once('#') == Some((AGENT_NODE, "1"))
}

/// The disk, and some Documents that are not on it.
struct Composed(Vec<(PathBuf, Value)>);

impl Files for Composed {
    fn read(&self, path: &Path) -> io::Result<String> {
        Disk.read(path)
    }

    fn bytes(&self, path: &Path) -> io::Result<Vec<u8>> {
        Disk.bytes(path)
    }

    fn list(&self, folder: &Path) -> Vec<PathBuf> {
        Disk.list(folder)
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        Disk.absolute(path)
    }

    fn document(&self, path: &Path) -> Option<Value> {
        self.0.iter().find(|(known, _)| known == path).map(|(_, document)| document.clone())
    }
}

/// What supplies each plugin that `document` calls, were it the file at `path`.
pub(super) fn plugins_of(engine: &Engine, path: &Path, document: Value) -> Value {
    let bundle = engine.compile(path, &Composed(vec![(path.to_owned(), document)])).bundle;
    bundle.plugins.into_values().next().unwrap_or_default()
}

/// Only the names in `inputs` count, so that the Documents are the same from turn to turn, and are stored once.
pub(super) fn workflow(engine: &Engine, partner: &Partner, shelf: &Shelf, inputs: &Value) -> Result<Workflow, Error> {
    let handed_on = |name: &str| format!("{{{{ input.inputs[{}] }}}}", Value::from(name).to_json()).into();
    let mut with = Value::object(inputs.fields().iter().map(|(name, _)| (name.clone(), handed_on(name))))
        .with(&partner.query, "{{ input.query }}");
    // Beside the file, so that its paths and its settings hold; and not in its place, as it may call itself.
    let (path, adapted_path) = (partner.path.with_file_name("<chat>"), partner.path.with_file_name("<agent>"));
    let adapted = partner.adapted(shelf);
    let (node, callee) = if adapted.is_some() { (AGENT_NODE, &adapted_path) } else { ("workflow", &partner.path) };
    if adapted.is_some() {
        with = with.with(HISTORY, "{{ before.messages }}").with(NOTES, "{{ before.notes | join('\\n\\n') }}");
    } else if partner.takes_history() {
        with = with.with("history", "{{ before.messages }}");
    }
    let before = object! {
        "earlier": "{{ input.earlier }}",
        "notes": "{{ input.notes }}",
        "hooks": hooks::awaited(shelf, hooks::BEFORE_TURN),
    };
    let after = object! {
        "messages": "{{ before.messages }}",
        "query": "{{ input.query }}",
        "output": format!("{{{{ {node} }}}}"),
        "hooks": hooks::awaited(shelf, hooks::TURN_END),
    };
    let call = object! {"file": callee.to_string_lossy().into_owned(), "with": with};
    let nodes = [
        ("before", object! {"next": node}.with(step::KIND, before)),
        (node, object! {"workflow": call, "next": "after"}),
        ("after", object! {}.with(step::KIND, after)),
    ];
    let document = object! {
        "name": "chat",
        "inputs": object! {"query": "string", "earlier": "int", "notes": "list<string>", "file": "string?", "inputs": "any"},
        "nodes": Value::object(nodes),
    };
    let documents = [(path.clone(), document)].into_iter().chain(adapted.map(|adapted| (adapted_path, adapted)));
    engine.accept(engine.compile(&path, &Composed(documents.collect())))
}
