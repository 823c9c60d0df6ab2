//! The keys that name Python, none of which is run. Two well-known hooks are done in the workflow language.

use std::path::Path;

use super::Importer;
use super::values::template;
use crate::document::Tree;
use crate::import::literal::literal;
use crate::source::Span;

const TIMES: [(&str, &str); 3] = [
    ("<current_date>", "{{ run.started[:10] }}"),
    ("<current_time>", "{{ run.started[11:19] }}"),
    ("<current_datetime>", "{{ run.started }}"),
];

pub(super) struct Hooks {
    /// `input_callback`
    pub(super) converses: bool,
    /// `time_handler`
    tells_time: bool,
}

impl Hooks {
    pub(super) fn prompt(&self, tree: &Tree) -> Tree {
        let has_time = |text: &&str| self.tells_time && TIMES.iter().any(|(mark, _)| text.contains(mark));
        let Some(text) = tree.as_str().filter(has_time) else { return Tree::of(tree.span, template(tree)) };
        let piece = |piece: &str| {
            let filled = |(mark, time): &(&str, &str)| Some(literal(piece.strip_suffix(mark)?) + time);
            TIMES.iter().find_map(filled).unwrap_or_else(|| literal(piece))
        };
        Tree::of(tree.span, text.split_inclusive('>').map(piece).collect::<String>())
    }
}

fn is_module(written: &str, module: &str) -> bool {
    Path::new(written).file_stem().is_some_and(|stem| stem == module)
}

impl Importer<'_, '_> {
    pub(super) fn hooks(&mut self, file: &Tree) -> Hooks {
        self.refuse_code_file(file);
        let mut find = |key, module, noun| {
            let mut names = self.names(file, key);
            let is_named = names.extract_if(.., |(name, _)| is_module(name, module)).count() > 0;
            for (name, tree) in names {
                let message = format!("the {noun} `{name}` is Python, and is not run");
                self.omit(tree.span, message, "the agent runs without it; remove it to silence this");
            }
            is_named
        };
        Hooks {
            converses: find("callbacks", "input_callback", "callback"),
            tells_time: find("handler", "time_handler", "handler"),
        }
    }

    pub(super) fn refuse_code_file(&mut self, parent: &Tree) {
        if let Some(file) = self.scalar(parent, "code_file") {
            self.refuse_python(file.span, &format!("`code_file` replaces the agent with `{}`", file.to_value()));
        }
    }

    pub(super) fn refuse_python(&mut self, span: Span, what: &str) {
        let help = "remove it, run `wf convert`, and write this step as a `code` node in the result";
        self.reader.error(span, format!("{what}, and `wf` imports no Python"), help);
    }
}
