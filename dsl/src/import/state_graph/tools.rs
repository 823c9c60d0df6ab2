//! `tools`: families of functions, each of which is a tool of the same name in the workflow language.

use super::Importer;
use super::programs::DOCKER_KEYS;
use super::values::{template, truth};
use crate::document::{Entry, Tree};
use crate::import::mapping::Mapping;
use crate::lower::{EXIT_TOOL, TRANSITION_TOOL};
use crate::source::Span;
use crate::suggest::suggest;
use crate::value::Text;

const FILE_SYSTEM: &str = "file_system";
const SPLIT: &str = "split_to_sub_task";
const FAMILIES: [(&str, &[&str]); 14] = [
    (TRANSITION_TOOL, &[]),
    (
        FILE_SYSTEM,
        &[
            "create_directory",
            "write_file",
            "read_file",
            "list_files",
            "delete_file_or_dir",
            "edit_file",
            "grep",
            "glob",
        ],
    ),
    ("finish", &[EXIT_TOOL]),
    ("query_human", &["query_human"]),
    ("execute_shell", &["run_shell_command"]),
    ("run_shell", &["run_shell_command"]),
    ("docker_shell", &["execute_bash", "execute_script"]),
    ("split_task", &[SPLIT]),
    ("web_research", &["search", "visit_page"]),
    ("deepresearch", &["research"]),
    ("document_inspector", &["inspect_document"]),
    ("rag", &["search_with_rag"]),
    ("rag_tool", &["search_with_rag"]),
    ("kaggle_tools", &["download_dataset", "submit_csv", "get_scores"]),
];
const ONLY_IF_INCLUDED: [&str; 3] = ["edit_file", "grep", "glob"];
/// The functions that show what a file holds, or that it is there.
const READERS: [&str; 5] = ["read_file", "list_files", "edit_file", "grep", "glob"];
const FAMILY_KEYS: [&str; 3] = ["mcp", "include", "exclude"];
const FILE_KEYS: [&str; 4] = ["ignore_files", "limit_len_files_end_with", "limit_len", "allow_read_all_files"];
const LISTING_LENGTH: i64 = 1000;

#[derive(Default)]
pub(super) struct Tools {
    /// Without the transition tool.
    pub(super) offered: Vec<Tree>,
    /// Where `state_transition` is listed, and which states it may offer.
    pub(super) transition: Option<(Span, Selection)>,
}

/// `include` and `exclude`.
pub(super) struct Selection {
    include: Vec<Text>,
    exclude: Vec<Text>,
}

impl Selection {
    pub(super) fn has(&self, name: &str) -> bool {
        let is_in = |names: &[Text]| names.iter().any(|listed| **listed == *name);
        (self.include.is_empty() || is_in(&self.include)) && !is_in(&self.exclude)
    }
}

impl Importer<'_, '_> {
    pub(super) fn tools(&mut self, config: &super::Config) -> Tools {
        let file = &config.tree;
        let mut tools = Tools::default();
        let Some(families) = self.mapping(file, "tools", "file_system: {mcp: false}") else { return tools };
        for entry in families.entries() {
            if super::servers::is_one(&entry.value) {
                tools.offered.extend(self.server(config, entry));
                continue;
            }
            let Some(functions) = self.family(entry) else { continue };
            self.mapping(families, &entry.key, "mcp: false");
            if &*entry.key == TRANSITION_TOOL {
                self.reader.warn_of_unknown_keys(&entry.value, "`state_transition`", &FAMILY_KEYS);
                tools.transition = Some((entry.key_span, self.selection(&entry.value)));
                continue;
            }
            for tool in self.functions(entry, functions, file) {
                let tool = self.research_tool(&tool, file).unwrap_or(tool);
                // Two spellings of a family may both be there.
                if tools.offered.iter().all(|earlier| earlier.to_value() != tool.to_value()) {
                    tools.offered.push(tool);
                }
            }
        }
        tools
    }

    /// The functions of a built-in family. Any other key is warned of.
    fn family(&mut self, Entry { key, key_span, value }: &Entry) -> Option<&'static [&'static str]> {
        if &**key == "plugins" {
            for plugin in value.one_or_many() {
                let name =
                    plugin.as_str().map_or_else(|| "this plugin".to_owned(), |name| format!("the plugin `{name}`"));
                let help = "the agent runs without its tools; an MCP server is the way to add your own";
                self.omit(plugin.span, format!("{name} is Python, and is not loaded"), help);
            }
            return None;
        }
        let functions = FAMILIES.iter().find(|(family, _)| **family == **key).map(|(_, functions)| *functions);
        let is_built_in = value.get("mcp").and_then(truth) == Some(false);
        match functions {
            Some(_) if is_built_in => {}
            Some(_) => {
                let message = format!("`{key}` names no MCP server, so it is taken for the built-in tools");
                self.omit(*key_span, message, "add `mcp: false` under it");
            }
            None => {
                let help = suggest(key, "families", FAMILIES.map(|(family, _)| family));
                self.omit(*key_span, format!("unknown family of tools `{key}` is ignored"), &help);
            }
        }
        functions
    }

    fn selection(&mut self, settings: &Tree) -> Selection {
        let mut names = |key| self.names(settings, key).into_iter().map(|(name, _)| name).collect();
        Selection { include: names("include"), exclude: names("exclude") }
    }

    fn functions(
        &mut self,
        Entry { key, key_span, value: settings }: &Entry,
        functions: &[&str],
        file: &Tree,
    ) -> Vec<Tree> {
        let is_files = &**key == FILE_SYSTEM;
        let own_keys = match &**key {
            FILE_SYSTEM => &FILE_KEYS[..],
            "docker_shell" => &DOCKER_KEYS,
            _ => &[],
        };
        self.reader.warn_of_unknown_keys(settings, &format!("`{key}`"), &[&FAMILY_KEYS, own_keys].concat());
        let named = [self.names(settings, "include"), self.names(settings, "exclude")].concat();
        for (name, tree) in named.iter().filter(|(name, _)| !functions.contains(&&**name)) {
            self.reader.warn(
                tree.span,
                format!("`{key}` has no function `{name}`"),
                suggest(name, "functions", functions),
            );
        }
        if let Some(all) = settings.entry("allow_read_all_files").filter(|all| truth(&all.value) != Some(false)) {
            let message = "`allow_read_all_files` is ignored: file tools stay inside the workspace";
            self.omit(all.key_span, message, "set `output_dir` to a folder that holds all that the agent needs");
        }
        let selection = self.selection(settings);
        let is_offered =
            |name: &&&str| selection.has(name) && (!selection.include.is_empty() || !ONLY_IF_INCLUDED.contains(name));
        let tool = |name: &&str| match is_files {
            true => self.file_tool(name, *key_span, settings),
            false if *name == SPLIT => Tree::of(*key_span, crate::object! {"name": "split_task", "as": SPLIT}),
            false => self.program_tool(name, *key_span, settings, file),
        };
        functions.iter().filter(is_offered).map(tool).collect()
    }

    fn file_tool(&mut self, name: &str, span: Span, settings: &Tree) -> Tree {
        let mut options = Mapping::new(span);
        if READERS.contains(&name) {
            options.put("ignore", self.texts(settings, "ignore_files"));
        }
        if name == "list_files" {
            options.set("cut_at", LISTING_LENGTH);
        } else if name == "read_file"
            && let Some(endings) = self.texts(settings, "limit_len_files_end_with")
        {
            options.put("cut_endings", endings);
            options.put("cut_at", self.whole(settings, "limit_len", 1, 0));
        }
        if options.is_empty() {
            return Tree::of(span, name);
        }
        let mut tool = Mapping::new(span);
        tool.set("name", name);
        tool.append(&options);
        tool.tree()
    }

    pub(super) fn texts(&mut self, settings: &Tree, key: &str) -> Option<Tree> {
        let texts = self.names(settings, key);
        let span = texts.first()?.1.span;
        Some(Tree::list(span, texts.iter().map(|(_, tree)| Tree::of(tree.span, template(tree)))))
    }
}
