//! The nodes that hold a graph of their own: `loop`, `batch`, and any node with `each`.

use super::graph::{GraphSource, RESERVED};
use super::{Body, Frame, Lowering};
use crate::catalogue::Form;
use crate::check::Position;
use crate::document::{Entry, Tree};
use crate::expr::{Binding, Bound, Condition};
use crate::plan::{Action, Batch, Loop, Node, Repeat};
use crate::syntax;
use crate::types::Type;

pub(super) const LOOP_KEYS: [&str; 4] = ["over", "times", "while", "vars"];
pub(super) const BODY_KEYS: [&str; 4] = ["nodes", "start", "collect", "as"];
pub(super) const BATCH_KEYS: [&str; 5] = ["over", "concurrency", "keep_going", "where", "nth"];
const DEFAULT_CONCURRENCY: usize = 8;

impl Lowering<'_, '_> {
    pub(super) fn repeat(&mut self, tree: &Tree) -> Loop {
        self.mapping(tree, "loop", "loop: {over: …, nodes: …}");
        self.reject_unknown_keys(tree, "`loop`", LOOP_KEYS.into_iter().chain(BODY_KEYS));
        let how = self.one_of(tree, "loop", &["over", "times", "while"], true);
        let counted = match how.map(|entry| (&*entry.key, &entry.value)) {
            Some(("times", times)) => Repeat::Times(self.form(times, "times", &Form::Value(Type::Int))),
            _ => Repeat::Over(self.over(tree)),
        };
        let trusted = matches!(&counted, Repeat::Over(over) if over.is_trusted());
        let vars = tree.get("vars").map(|vars| self.vars(vars)).unwrap_or_default();
        let body = Some(self.body(tree, true, trusted));
        let source = GraphSource { owner: tree, result: tree.get("collect"), vars, body };
        let (body, condition) = self.graph(source, |lowering| {
            lowering.frame().uses.position = Position::Before;
            tree.get("while").and_then(|condition| lowering.condition(condition))
        });
        Loop { repeat: condition.map_or(counted, Repeat::While), body }
    }

    pub(super) fn batch(&mut self, tree: &Tree) -> Batch {
        self.mapping(tree, "batch", "batch: {over: …, nodes: …}");
        self.reject_unknown_keys(tree, "`batch`", BATCH_KEYS.into_iter().chain(BODY_KEYS));
        let over = self.over(tree);
        let source = GraphSource {
            owner: tree,
            result: tree.get("collect"),
            vars: Vec::new(),
            body: Some(self.body(tree, false, over.is_trusted())),
        };
        let (body, filter) = self.graph(source, |lowering| lowering.filter(tree));
        self.batch_of(tree, "batch", over, body, filter)
    }

    /// A batch whose body is the one node. The node's name stays the batch's, so the body brings no names.
    pub(super) fn each(&mut self, entry: &Entry, kind: Option<&Entry>, each: &Tree) -> Node {
        let tree = &each.in_full("over");
        self.reject_unknown_keys(tree, "`each`", BATCH_KEYS.into_iter().chain(["as"]));
        let over = self.over(tree);
        let body = self.body(tree, false, over.is_trusted());
        self.enter(Frame::default(), &[], Some(body));
        self.frame().uses.position = Position::Node(0);
        let worker = Node { chooses: false, may_end: false, ..self.worker(entry, kind) };
        let id = worker.id.clone();
        let (body, filter) = self.leave(vec![worker], 0, Vec::new(), None, |lowering| lowering.filter(tree));
        Node {
            name: entry.key.clone(),
            id,
            action: Action::Batch(self.batch_of(tree, "each", over, body, filter).into()),
            ..Node::default()
        }
    }

    fn batch_of(&mut self, tree: &Tree, name: &str, over: Binding, body: usize, filter: Option<Condition>) -> Batch {
        self.one_of(tree, name, &["over"], true);
        let mut number = |key| tree.get(key).map(|number| self.form(number, key, &Form::Value(Type::Int)));
        let concurrency = number("concurrency").unwrap_or_else(|| Binding::constant(tree.span, DEFAULT_CONCURRENCY));
        let nth = number("nth");
        if concurrency.as_constant().and_then(|count| count.as_i64()).is_some_and(|count| count < 1) {
            self.error(concurrency.span, "`concurrency` must be at least 1", "it is how many items run at once");
        }
        Batch {
            over,
            body,
            concurrency,
            keep_going: self.flag(tree, "keep_going"),
            filter,
            nth,
            is_each: name == "each",
        }
    }

    fn over(&mut self, tree: &Tree) -> Binding {
        match tree.get("over") {
            Some(over) => self.form(over, "over", &Form::Value(Type::list(Type::Any))),
            None => Binding { span: tree.span, bound: Bound::Invalid },
        }
    }

    fn filter(&mut self, tree: &Tree) -> Option<Condition> {
        self.frame().body.as_mut()?.has_result = true;
        self.condition(tree.get("where")?)
    }

    fn body(&mut self, tree: &Tree, is_loop: bool, trusted: bool) -> Body {
        let alias = self.plain_text(tree, "as");
        if let (Some(name), Some(written)) = (&alias, tree.get("as")) {
            let is_taken =
                RESERVED.contains(&&**name) || self.frames.iter().any(|frame| frame.nodes.contains_key(name));
            if !syntax::is_name(name) || is_taken && &**name != "item" {
                self.error(
                    written.span,
                    format!("`{name}` cannot be the item's name"),
                    "choose a plain name that no node has",
                );
            }
        }
        Body { is_loop, trusted, alias, has_result: false }
    }
}
