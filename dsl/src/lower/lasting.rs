//! What outlasts the nodes of a run: `state` and `on_failure`.

use std::path::Path;

use super::{Frame, Lowering};
use crate::document::{Entry, Tree};
use crate::expr::Binding;
use crate::files::is_named_as_workflow;
use crate::flow::Flow;
use crate::object;
use crate::plan::{Action, Graph, Node};
use crate::suggest::suggest;
use crate::triggers::Handler;
use crate::types::Type;
use crate::value::{Text, Value};

/// A variable of `state` is one of its graph's, with this before its name.
pub(crate) const STATE: &str = "state.";

impl Lowering<'_, '_> {
    /// Adds the variables of `state` after `vars`, and gives their own names.
    pub(super) fn state(&mut self, tree: &Tree, vars: &mut Vec<(Text, Binding)>) -> Vec<Text> {
        let entries = self.mapping(tree, "state", "state: {cursor: 0}");
        let others: std::collections::HashSet<Text> = vars.iter().map(|(name, _)| name.clone()).collect();
        for Entry { key, key_span, value } in entries {
            if others.contains(key) || self.current.shared.contains(key) {
                let message = format!("`{key}` is a variable already, so `assign` could mean either");
                self.error(*key_span, message, "rename one of them");
            }
            vars.push((format!("{STATE}{key}").into(), self.value(value)));
        }
        entries.iter().map(|entry| entry.key.clone()).collect()
    }

    /// The name of the variable that `assign` means by `name`.
    pub(super) fn assigned_name(&self, name: &Text) -> Text {
        let has = |name: &str| self.frames.iter().any(|frame| frame.vars.contains_key(name));
        Some(format!("{STATE}{name}")).filter(|kept| !has(name) && has(kept)).map_or_else(|| name.clone(), Text::from)
    }

    /// Once all workflows are lowered, their inputs are known: see [`Lowering::check_handler`].
    pub(super) fn on_failure(&mut self, tree: &Tree, nodes: &Tree) -> Option<Handler> {
        let is_file = tree.as_str().is_some_and(|named| named.contains('/') || is_named_as_workflow(Path::new(named)));
        let tree = &tree.in_full(if is_file { "file" } else { "name" });
        self.reject_unknown_keys(tree, "`on_failure`", ["file", "name", "with"].into_iter());
        if let Some(namesake) = nodes.entry(Handler::NODE) {
            self.error(
                namesake.key_span,
                "`on_failure` has a meaning already, and cannot name a node",
                "choose another name",
            );
        }
        let with = tree.get("with").map(|with| self.literal(with, "with", &Type::mapping())).unwrap_or_default();
        if let Some(written) = tree.get("with").filter(|_| with.to_json().contains("{{")) {
            let help =
                "the handler can read `env` and `secret` itself, and is given `error`, `run`, `workflow` and `input`";
            self.error(written.span, "the `with` of `on_failure` is never a template", help);
        }
        let (workflow, span) = self.callee(tree, "on_failure")?;
        if workflow == self.current.workflow {
            self.error(span, "`on_failure` names this very workflow", "name another, which tells someone");
            return None;
        }
        self.frames.push(Frame::default());
        let action = Action::Call { workflow, with: self.value(&Tree::of(span, "{{ previous }}")) };
        self.frames.pop();
        let nodes = vec![Node { name: Handler::NODE.into(), span, action, ..Node::default() }];
        self.plan.graphs.push(Graph { flow: Flow::new(&nodes, 0), nodes, ..Graph::default() });
        Some(Handler { graph: self.plan.graphs.len() - 1, workflow, with })
    }

    pub(super) fn check_handler(&mut self) {
        let Some(handler) = &self.plan.on_failure else { return };
        let Some(span) = self.plan.graphs[handler.graph].nodes.first().map(|node| node.span) else { return };
        let callee = &self.plan.workflows[handler.workflow];
        let (name, inputs, with) = (callee.name.clone(), callee.inputs.clone(), handler.with.clone());
        let error = object! {"node": "", "kind": "", "message": ""};
        let given = handler.input(&inputs, "", "", &error, &Value::Null);
        for (unknown, _) in with.fields().iter().filter(|(key, _)| inputs.get(key).is_none()) {
            let message = format!("the workflow `{name}` has no input `{unknown}`");
            self.error(span, message, suggest(unknown, "inputs", inputs.names()));
        }
        let help = "a handler is given `error` ({node, kind, message}), `message`, `run`, `workflow` and `input`; \
                    give any other under `with`";
        for input in &inputs.0 {
            let is_the_runs = &*input.name == "input" && with.get("input").is_none();
            match given.get(&input.name) {
                Some(_) if is_the_runs && self.plan.main().inputs.as_type().may_fit(&input.takes) => {}
                Some(_) if is_the_runs => {
                    self.error(span, format!("the input `input` of `{name}` must be `any`, or an object"), help)
                }
                Some(value) => self.check_input(input, value.clone(), span, help),
                None if input.is_required() => {
                    self.error(span, format!("a failure cannot fill the input `{}` of `{name}`", input.name), help)
                }
                None => {}
            }
        }
    }
}
