//! The functions of `web_research` and `rag` that have other names in the workflow language, and the `rag` settings.

use super::Importer;
use crate::document::Tree;
use crate::import::mapping::Mapping;
use crate::source::Span;

const RAG_FUNCTION: &str = "search_with_rag";
const RENAMED: [(&str, &str); 2] = [("search", "web_search"), (RAG_FUNCTION, "search_documents")];
/// Each with its least value. They are options of the same names.
const COUNTS: [(&str, i64); 4] = [("chunk_size", 1), ("chunk_overlap", 0), ("top_k", 1), ("top_n", 1)];
/// The last two have no effect: the index is kept in the cache, and is never stale.
const OTHER_KEYS: [&str; 5] = ["documents_dirs", "embedding", "required_exts", "use_storage", "storage_dir"];
const DEFAULT_ENDINGS: [&str; 2] = [".txt", ".csv"];

/// The built-in tool that does what a function does.
fn tool_of(function: &str) -> &str {
    RENAMED.iter().find(|(theirs, _)| *theirs == function).map_or(function, |(_, ours)| ours)
}

impl Importer<'_, '_> {
    /// The entry of `tools` for such a function of the agent in `file`.
    pub(super) fn research_tool(&mut self, named: &Tree, file: &Tree) -> Option<Tree> {
        let (function, span) = (named.as_str()?, named.span);
        let mut tool = Mapping::new(span);
        tool.set("name", Some(tool_of(function)).filter(|ours| *ours != function)?);
        tool.set("as", function);
        if function == RAG_FUNCTION {
            self.rag_options(file, &mut tool, span);
        }
        Some(tool.tree())
    }

    fn rag_options(&mut self, file: &Tree, tool: &mut Mapping, span: Span) {
        let nothing = Tree::default();
        let rag = self.mapping(file, "rag", "documents_dirs: {path_list: [docs]}").unwrap_or(&nothing);
        self.reader.warn_of_unknown_keys(rag, "`rag`", &[&OTHER_KEYS[..], &COUNTS.map(|(key, _)| key)].concat());
        let folders = self.mapping(rag, "documents_dirs", "path_list: [docs]").unwrap_or(&nothing);
        self.reader.warn_of_unknown_keys(folders, "`documents_dirs`", &["path_list"]);
        tool.put("folders", self.texts(folders, "path_list"));
        tool.put("endings", Tree::list(span, DEFAULT_ENDINGS.map(|ending| Tree::of(span, ending))));
        tool.put("endings", self.texts(rag, "required_exts"));
        for (key, least) in COUNTS {
            tool.put(key, self.whole(rag, key, least, 0));
        }
        // It names a model to download and run, which no endpoint need serve.
        if let Some(name) = self.text(rag, "embedding") {
            let mut model = Mapping::new(name.span);
            model.put("prefer", name);
            tool.put("embedding", model.tree());
        }
    }
}
