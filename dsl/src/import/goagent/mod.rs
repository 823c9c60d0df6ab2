//! goagent's agent files. Each becomes a workflow of one `agent` node.

mod models;
mod root;
mod tools;

use std::path::Path;

use super::literal::literal;
use super::mapping::Mapping;
use super::names::node_names;
use super::native;
use crate::document::{Entry, Shape, Tree};
use crate::object;
use crate::reader::Reader;
use crate::suggest::suggest;
use crate::value::Text;
use root::Root;

const KEYS: [&str; 9] = [
    "name",
    "description",
    "workflow",
    "model_type",
    "tool_call_type",
    "tools",
    "worker_agents",
    "skills",
    "execution_env",
];
const RESULT_BYTES: i64 = 4000;
const WINDOW_TOKENS: i64 = 30_000;

pub(super) fn is_meant(file: &Tree) -> bool {
    let is_plain = |key| file.entry(key).is_some_and(|entry| !entry.value.is_map());
    !native::has_nodes(file)
        && (file.get("workflow").is_some_and(|workflow| workflow.as_str().is_some())
            || is_plain("model_type")
            || is_plain("worker_agents"))
}

pub(super) fn import(reader: &mut Reader<'_>, path: &Path, file: &Tree) -> Option<Tree> {
    let root = Root::of(reader.files, path);
    Some(Importer { reader, root, file }.document())
}

struct Importer<'r, 'a> {
    reader: &'r mut Reader<'a>,
    root: Root,
    file: &'r Tree,
}

impl<'r> Importer<'r, '_> {
    /// After a fault it goes on with what it has, so that the workers' faults are found too.
    fn document(&mut self) -> Tree {
        let (file, span) = (self.file, self.file.span);
        self.reader.warn_of_unknown_keys(file, "an agent", &KEYS);
        let [name, description, workflow] = ["name", "description", "workflow"].map(|key| self.required(key));
        let mut document = Mapping::new(span);
        document.set("name", name.clone());
        document.set("description", description.trim());
        document.set("inputs", object! {"query": object! {"type": "string", "default": description.trim()}});

        let mut agent = Mapping::new(span);
        let calls = self.model(&mut document, &mut agent);
        let system = format!("You are {name}.\n\n{}\n\nHow you work:\n\n{}\n", description.trim(), workflow.trim_end());
        agent.set("system", literal(&system));
        agent.set("prompt", "{{ input.query }}");
        if self.writes_code() {
            agent.set("calls", "code");
            agent.set("tool_timeout", "60s");
        } else {
            agent.set("calls", calls);
            agent.set("in_order", true);
            self.tools(&mut document, &mut agent);
            let workers =
                self.paths("worker_agents").into_iter().map(|path| Tree::map(path.span, [Entry::new("file", path)]));
            agent.put("team", listed(workers.collect()));
        }
        if let Some(skills) = listed(self.paths("skills")) {
            agent.put("skills", skills);
            agent.set("skill_index", false);
        }
        agent.set("cut_results", RESULT_BYTES);
        agent.set("window", WINDOW_TOKENS);
        self.sandbox(&mut document);

        let node_name = node_names([&*name].into_iter()).concat();
        let mut node = Mapping::new(span);
        node.put("id", (*node_name != *name).then(|| Tree::of(span, name)));
        node.put("agent", agent.tree());
        document.put("nodes", Tree::map(span, [Entry::new(&*node_name, node.tree())]));
        document.set("outputs", object! {"output": format!("{{{{ {node_name}.text }}}}")});
        document.tree()
    }

    /// The text of a key, unless it is blank.
    fn text(&mut self, parent: &Tree, key: &str) -> Option<Text> {
        let tree = parent.get(key)?;
        if tree.as_scalar().is_none() {
            let message = format!("`{key}` must be text, but it is {}", tree.describe());
            self.reader.error(tree.span, message, format!("write `{key}: |`, with the text indented below it"));
        }
        self.reader.as_written(tree).filter(|text| !text.trim().is_empty())
    }

    fn required(&mut self, key: &str) -> Text {
        let text = self.text(self.file, key);
        if text.is_none() && self.file.get(key).is_none_or(|tree| tree.as_scalar().is_some()) {
            let place =
                self.file.entry(key).or(self.file.entries().first()).map_or(self.file.span, |entry| entry.key_span);
            self.reader.error(place, format!("an agent needs `{key}`"), format!("add `{key}: …`"));
        }
        text.unwrap_or_else(|| key.into())
    }

    /// The text under `inner` of each item of the list `key`. An item may also be that text alone.
    fn items(&mut self, key: &str, inner: &str) -> Vec<&'r Tree> {
        let item = |item: &'r Tree| {
            let named = Some(item.get(inner).unwrap_or(item)).filter(|named| named.as_str().is_some());
            if named.is_none() {
                self.reader.error(
                    item.span,
                    format!("each of `{key}` needs `{inner}`"),
                    format!("write `- {inner}: …`"),
                );
            }
            named
        };
        self.file.get(key).map_or(&[][..], Tree::one_or_many).iter().filter_map(item).collect()
    }

    /// The file writes them from the root, and a Document from its own folder.
    fn paths(&mut self, key: &str) -> Vec<Tree> {
        let written = self.items(key, "path").into_iter();
        written.map(|path| Tree::of(path.span, self.root.seen_from_file(path.as_str().unwrap_or_default()))).collect()
    }

    /// The value of a key that is one of `choices`, of which the first is the default.
    fn choice(&mut self, parent: &Tree, key: &str, choices: &[&'static str]) -> Option<&'static str> {
        let Some(written) = self.text(parent, key) else { return choices.first().copied() };
        let found = choices.iter().copied().find(|choice| written.trim().eq_ignore_ascii_case(choice));
        if found.is_none() {
            self.reader.error(
                parent.get(key)?.span,
                format!("`{key}` cannot be `{written}`"),
                suggest(&written, "choices", choices),
            );
        }
        found
    }

    fn writes_code(&mut self) -> bool {
        self.choice(self.file, "tool_call_type", &["tool_call", "code_act"]) == Some("code_act")
    }

    fn sandbox(&mut self, document: &mut Mapping) -> Option<()> {
        let written = self.file.get("execution_env")?;
        if !written.is_map() {
            self.reader.error(
                written.span,
                "`execution_env` must be a mapping",
                "write `execution_env: {type: local}`",
            );
        }
        self.reader.warn_of_unknown_keys(written, "`execution_env`", &["type", "image", "workdir"]);
        if self.choice(written, "type", &["local", "docker"])? == "local" {
            return None;
        }
        let Some(image) = self.text(written, "image") else {
            self.reader.error(written.span, "`type: docker` needs `image`", "add `image: python:3.12`, or another");
            return None;
        };
        document.set("sandbox", object! {"docker": literal(&image)});
        // It names the host's folder, but is often written as the one inside the container.
        let folder = self.text(written, "workdir").filter(|folder| folder.trim_end_matches('/') != "/workspace")?;
        document.set("workspace", literal(&folder));
        Some(())
    }
}

/// None for no items.
fn listed(items: Vec<Tree>) -> Option<Tree> {
    Some(Tree { span: items.first()?.span, shape: Shape::List(items) })
}
