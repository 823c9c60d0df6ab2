//! A family of tools that is an MCP server, as an entry of the Document's `mcp`.

use super::Importer;
use super::agent::Config;
use super::values::{template, truth, variable};
use crate::document::{Entry, Tree};
use crate::files::beside;
use crate::import::keys::refer_to_server_keys;
use crate::import::mapping::Mapping;
use crate::value::Text;

const KEYS: [&str; 11] =
    ["mcp", "command", "args", "env", "url", "headers", "type", "transport", "timeout", "include", "exclude"];
const DEFAULT_TIMEOUT_SECONDS: i64 = 120;

pub(super) fn is_one(family: &Tree) -> bool {
    family.get("mcp").and_then(truth) != Some(false) && family.get("command").or(family.get("url")).is_some()
}

impl Importer<'_, '_> {
    /// The entry of the agent's `tools` that offers the server's.
    pub(super) fn server(&mut self, config: &Config, Entry { key, key_span, value: family }: &Entry) -> Option<Tree> {
        self.reader.warn_of_unknown_keys(family, &format!("`{key}`"), &KEYS);
        let transport = family.get("transport").or(family.get("type")).and_then(Tree::as_str).unwrap_or_default();
        if family.get("command").is_none() && ["sse", "websocket"].contains(&&*transport.to_lowercase()) {
            let help = "the agent runs without its tools; give the server's URL for streamable HTTP, and no `type`";
            self.omit(*key_span, format!("the MCP server `{key}` speaks `{transport}`, which is not supported"), help);
            return None;
        }
        let file = self.reader.files.absolute(&config.path);
        let mut settings = Mapping::new(*key_span);
        if family.get("command").is_some() {
            settings.put("command", self.text(family, "command"));
            let args = self.names(family, "args").into_iter().map(|(_, arg)| Tree::of(arg.span, template(arg)));
            settings.put("args", family.get("args").map(|written| Tree::list(written.span, args)));
            settings.put("env", self.mapping(family, "env", "NAME: value").map(|env| values(env, true)));
            settings.set("cwd", &*beside(&file, ".").to_string_lossy());
        } else {
            settings.put("url", self.text(family, "url"));
            settings
                .put("headers", self.mapping(family, "headers", "Name: value").map(|headers| values(headers, false)));
        }
        settings.set("timeout", DEFAULT_TIMEOUT_SECONDS);
        settings.put("timeout", self.number(family, "timeout").filter(|timeout| timeout.as_str().is_none()));
        let mut settings = settings.tree();
        refer_to_server_keys(&mut settings, &file, &[&config.at[..], &["tools".into(), key.clone()]].concat());

        let mut tool = Mapping::new(*key_span);
        tool.set("name", format!("{}__*", self.server_name(key, settings)));
        for option in ["include", "exclude"] {
            let names: Vec<Tree> =
                self.names(family, option).into_iter().map(|(name, at)| Tree::of(at.span, name)).collect();
            tool.put(option, (!names.is_empty()).then(|| Tree::list(*key_span, names)));
        }
        // In this format a tool that lacks its key or program does not stop a run.
        tool.set("optional", true);
        Some(tool.tree())
    }

    /// Agents that say the same under one key share a server. One that says otherwise gets a name of its own.
    fn server_name(&mut self, key: &Text, settings: Tree) -> Text {
        let numbered = (2..).map(|number| Text::from(format!("{key}_{number}")));
        let is_free = |name: &Text| self.servers.get(name).is_none_or(|known| known.to_value() == settings.to_value());
        let name = std::iter::once(key.clone()).chain(numbered).find(is_free).unwrap_or_default();
        self.servers.entry(name.clone()).or_insert(settings);
        name
    }
}

fn values(written: &Tree, is_env: bool) -> Tree {
    let entry = |entry: &Entry| {
        let is_empty = entry.value.to_value().to_text().is_empty();
        let value = match variable(&entry.value) {
            None if is_env && is_empty => template(&Tree::of(entry.value.span, format!("<{}>", entry.key))),
            _ => template(&entry.value),
        };
        Entry { value: Tree::of(entry.value.span, value), ..entry.clone() }
    };
    Tree::map(written.span, written.entries().iter().map(entry))
}
