//! One node: its kind, and the keys that all kinds have.

use super::Lowering;
use crate::check::Position;
use crate::document::{Entry, Tree};
use crate::duration;
use crate::expr::Binding;
use crate::object;
use crate::plan::{Action, Assignment, Merge, Node, Recovery, Retry};
use crate::suggest::listed;

pub(crate) const COMMON_KEYS: [&str; 14] = [
    "description",
    "next",
    "timeout",
    "retry",
    "on_error",
    "idempotent",
    "sandbox",
    "each",
    "id",
    "position",
    "hidden",
    "help",
    "convert",
    "ends",
];
/// The kinds that shape the graph or its variables, and so belong to the language and not to the catalogue.
pub(super) const OWN_KINDS: [&str; 5] = ["assign", "merge", "loop", "batch", "workflow"];
const DEFAULT_BACKOFF_MS: u64 = 1000;

impl Lowering<'_, '_> {
    pub(super) fn node(&mut self, at: usize, entry: &Entry) -> Node {
        let Entry { key: name, key_span, value: tree } = entry;
        self.mapping(tree, name, format_args!("{name}: {{text: …, next: …}}"));
        let kind = self.kind_entry(entry);
        self.frame().uses.position = Position::Node(at);
        let mut node = match tree.get("each") {
            Some(each) => self.each(entry, kind, each),
            None => self.worker(entry, kind),
        };
        (node.span, node.extent) = (*key_span, tree.span);
        node.description = self.plain_text(tree, "description").unwrap_or(node.description);
        node.hidden = self.flag(tree, "hidden");
        node.ends = self.flag(tree, "ends");
        if let Some(next) = tree.get("next").filter(|_| node.ends) {
            self.error(next.span, "a node with `ends` has no `next`", "remove one of them");
        }
        node.routes = tree.get("next").map(|next| self.routes(at, next, &mut node)).unwrap_or_default();
        if node.routes.is_empty() {
            node.chooses = false;
        }
        node.may_end &= node.chooses;
        node.recovery = tree.get("on_error").map(|recovery| self.recovery(at, recovery).into());
        node
    }

    /// The part of a node that does its work, which `each` repeats for every item.
    pub(super) fn worker(&mut self, Entry { key: name, key_span, value: tree }: &Entry, kind: Option<&Entry>) -> Node {
        let mut node = Node {
            name: name.clone(),
            span: *key_span,
            id: self.plain_text(tree, "id"),
            help: self.plain_text(tree, "help"),
            retry: tree.get("retry").map(|retry| self.retry(retry)).unwrap_or_default(),
            timeout_ms: tree.get("timeout").and_then(|timeout| self.millis(timeout)),
            idempotent: self.flag(tree, "idempotent"),
            sandbox: self.sandbox(tree).map(Box::new),
            convert: tree.get("convert").map(|wanted| self.written_type(wanted)),
            ..Node::default()
        };
        let Some(kind @ Entry { key, value: arguments, .. }) = kind else { return node };
        let needed = self.plan.servers.len();
        node.action = match &**key {
            "assign" => Action::Assign(self.assignments(arguments)),
            "merge" => Action::Merge(self.merge(arguments).into()),
            "loop" => Action::Loop(self.repeat(arguments).into()),
            "batch" => Action::Batch(self.batch(arguments).into()),
            "workflow" => self.call(arguments),
            _ => self.of_catalogue(kind, &mut node),
        };
        if tree.get("on_error").is_some() {
            // The workflow says what to do without them.
            self.plan.servers.truncate(needed);
        }
        node
    }

    fn kind_entry<'t>(&mut self, Entry { key: name, value: tree, .. }: &'t Entry) -> Option<&'t Entry> {
        let built_in = self.reader.catalogue.kinds.iter().map(|kind| kind.name).chain(OWN_KINDS);
        let is_built_in = |key: &str| built_in.clone().chain(COMMON_KEYS).any(|known| known == key);
        let needs_more = !tree.entries().iter().all(|entry| is_built_in(&entry.key));
        let scripted = if needs_more { self.script_kinds() } else { Default::default() };
        let scripted = scripted.iter().map(|(kind, _)| &**kind).filter(|kind| !is_built_in(kind));
        let kinds = built_in.clone().map(|kind| -> &str { kind }).chain(scripted);
        let mut written = tree.entries().iter().filter(|entry| kinds.clone().any(|kind| *kind == *entry.key));
        let first = written.next();
        for (first, second) in first.into_iter().cycle().zip(written) {
            let message = format!("`{name}` has two kinds, {}", listed([&first.key, &second.key], "and"));
            self.error(second.key_span, message, "a node does one thing: split it in two, joined by `next`");
        }
        let known = kinds.chain(COMMON_KEYS);
        if tree.entries().iter().all(|entry| known.clone().any(|key| *key == *entry.key)) {
            return first;
        }
        let is_argument = |entry: &&Entry| {
            let takes =
                first.and_then(|first| self.reader.catalogue.kinds.iter().find(|kind| *kind.name == *first.key));
            takes.is_some_and(|kind| kind.takes.has_key(&entry.key)) && !known.clone().any(|key| *key == *entry.key)
        };
        let (misplaced, others): (Vec<&Entry>, Vec<&Entry>) = tree.entries().iter().partition(is_argument);
        for (kind, entry) in first.into_iter().cycle().zip(misplaced) {
            let help = format!("it belongs to `{}`: move it inside that", kind.key);
            self.error(entry.key_span, format!("unknown key `{}` in the node `{name}`", entry.key), help);
        }
        self.reject_unknown_keys(
            &Tree::map(tree.span, others.into_iter().cloned()),
            &format!("the node `{name}`"),
            known,
        );
        first
    }

    fn of_catalogue(&mut self, entry: &Entry, node: &mut Node) -> Action {
        let (name, arguments) = (&*entry.key, &entry.value);
        let catalogue = self.reader.catalogue;
        let Some((kind, signature)) = catalogue.kinds.iter().enumerate().find(|(_, kind)| kind.name == name) else {
            return self.of_script(entry, node);
        };
        self.reader.diagnostics.extend((signature.check)(arguments));
        // A program that is a node's `backend` has a model of its own.
        if signature.takes.has_key("model") && arguments.get("model").or(arguments.get("backend")).is_none() {
            self.note_model(&crate::Value::Null);
        }
        node.has_effects = signature.has_effects;
        if signature.can_choose {
            node.chooses = super::tools::lists(arguments, super::TRANSITION_TOOL);
            node.may_end = super::tools::lists(arguments, super::EXIT_TOOL);
        }
        Action::Kind { kind, name: signature.name, arguments: self.form(arguments, name, &signature.takes) }
    }

    fn assignments(&mut self, tree: &Tree) -> Vec<Assignment> {
        let entries = self.mapping(tree, "assign", "assign: {count: \"{{ vars.count + 1 }}\"}");
        let assignment = |entry: &Entry| {
            let value = self.value(&entry.value);
            let place = if self.is_shared(&entry.key) { None } else { Some(self.assigned_var(entry)?) };
            Some(Assignment { name: entry.key.clone(), place, value })
        };
        entries.iter().filter_map(assignment).collect()
    }

    fn merge(&mut self, tree: &Tree) -> Merge {
        let reads_before: Vec<usize> = self.frames.iter().map(|frame| frame.uses.reads.len()).collect();
        let entries = self.mapping(tree, "merge", "merge: {answer: [\"{{ a.text }}\", \"{{ b.text }}\"]}");
        let field = |entry: &Entry| {
            (entry.key.clone(), entry.value.one_or_many().iter().map(|tree| self.value(tree)).collect())
        };
        let fields = entries.iter().map(field).collect();
        for (frame, before) in self.frames.iter_mut().zip(reads_before) {
            frame.uses.reads[before..].iter_mut().for_each(|read| read.is_tested = true);
        }
        Merge { fields, of_this_pass: Vec::new() }
    }

    fn call(&mut self, tree: &Tree) -> Action {
        let shorthand = tree.as_str().map(|_| tree.in_full("file"));
        let tree = shorthand.as_ref().unwrap_or(tree);
        self.reject_unknown_keys(tree, "`workflow`", ["file", "name", "with"].into_iter());
        let callee = self.callee(tree, "workflow");
        let with = tree.get("with").map_or_else(|| Binding::constant(tree.span, object! {}), |with| self.fields(with));
        match callee {
            Some((workflow, _)) => Action::Call { workflow, with },
            None => Action::LostCall,
        }
    }

    fn retry(&mut self, tree: &Tree) -> Retry {
        self.reject_unknown_keys(tree, "`retry`", ["times", "backoff"].into_iter());
        let written = if tree.is_map() { tree.get("times") } else { Some(tree) };
        let times = written.and_then(|times| u32::try_from(times.as_scalar()?.as_u64()?).ok()).unwrap_or_else(|| {
            let help = "write `retry: 2`, or `retry: {times: 2, backoff: 1s}`";
            self.error(written.unwrap_or(tree).span, "`retry` needs the number of further attempts", help);
            0
        });
        Retry {
            times,
            backoff_ms: tree.get("backoff").and_then(|backoff| self.millis(backoff)).unwrap_or(DEFAULT_BACKOFF_MS),
        }
    }

    pub(super) fn millis(&mut self, tree: &Tree) -> Option<u64> {
        let parsed = tree.as_scalar().and_then(duration::parse).map(duration::millis);
        if parsed.is_none() {
            self.error(tree.span, format!("{} is not a duration", tree.describe()), duration::HELP);
        }
        parsed
    }

    fn recovery(&mut self, at: usize, tree: &Tree) -> Recovery {
        self.reject_unknown_keys(tree, "`on_error`", ["output", "next"].into_iter());
        if tree.entries().is_empty() {
            let help = "write `on_error: {next: handler}` or `on_error: {output: {…}}`";
            self.error(tree.span, "`on_error` needs `next` or `output`", help);
        }
        self.frame().uses.position = Position::After(at);
        let output = tree.get("output").map(|output| self.value(output));
        let routes = tree.get("next").map(|next| self.routes(at, next, &mut Node::default())).unwrap_or_default();
        Recovery { output, routes }
    }
}
