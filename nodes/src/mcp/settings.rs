//! Reads `[mcp.NAME]` in `wf.toml`.

use wf_dsl::{Entry, Shape, Tree};

use crate::plugins::settings::is_url;
use crate::settings::{Flaw, only_keys, table, text};

pub(crate) struct ServerSettings {
    pub(super) reach: Reach,
    /// Those that a workflow may call by their bare names.
    pub(crate) tools: Vec<String>,
}

/// Each text may hold `{{ secret.NAME }}` and `{{ env.NAME }}`.
pub(super) enum Reach {
    Program { command: String, args: Vec<String>, env: Vec<(String, String)> },
    Http { url: String, headers: Vec<(String, String)> },
}

impl ServerSettings {
    pub(crate) fn read(Entry { key_span, value: tree, .. }: &Entry) -> Result<ServerSettings, Flaw> {
        only_keys(tree, &["command", "args", "env", "url", "headers", "tools"])?;
        let (reach, unfit) = match (text(tree, "command")?, text(tree, "url")?) {
            (Some(command), None) => (
                Reach::Program { command, args: texts(tree, "args")?, env: pairs(tree, "env")? },
                ["headers"].as_slice(),
            ),
            (None, Some(url)) if is_url(&url) => {
                (Reach::Http { url, headers: pairs(tree, "headers")? }, ["args", "env"].as_slice())
            }
            (None, Some(_)) => {
                return Err(Flaw::at(*key_span, "this server's `url` must start with `https://` or `http://`"));
            }
            _ => return Err(Flaw::at(*key_span, "an MCP server needs either `command` or `url`, under `[mcp.NAME]`")),
        };
        if let Some(entry) = unfit.iter().find_map(|key| tree.entry(key)) {
            return Err(Flaw::at(entry.key_span, "`args` and `env` go with `command`, and `headers` with `url`"));
        }
        Ok(ServerSettings { reach, tools: texts(tree, "tools")? })
    }
}

fn scalar(tree: &Tree, key: &str) -> Result<String, Flaw> {
    tree.as_scalar().map(ToString::to_string).ok_or_else(|| Flaw::at(tree.span, format!("`{key}` holds only texts")))
}

fn texts(parent: &Tree, key: &str) -> Result<Vec<String>, Flaw> {
    match parent.get(key) {
        None => Ok(Vec::new()),
        Some(Tree { shape: Shape::List(items), .. }) => items.iter().map(|item| scalar(item, key)).collect(),
        Some(other) => Err(Flaw::at(other.span, format!("`{key}` must be a list, such as `[\"a\", \"b\"]`"))),
    }
}

fn pairs(parent: &Tree, key: &str) -> Result<Vec<(String, String)>, Flaw> {
    let entries = table(parent, key)?.map(Tree::entries).unwrap_or_default();
    entries.iter().map(|entry| Ok((entry.key.to_string(), scalar(&entry.value, key)?))).collect()
}
