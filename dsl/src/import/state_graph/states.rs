//! Reads `workflow.yaml`: its states, and which dialect it is in.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use super::agent::{Config, Role};
use super::{Importer, links};
use crate::document::{Entry, Tree};
use crate::files::beside;
use crate::import::mapping::Mapping;
use crate::lower::TRANSITION_TOOL;
use crate::source::Span;
use crate::suggest::{nearest, suggest};
use crate::value::Text;

const SETTINGS: [&str; 3] = ["type", "start_task", "end_task"];
pub(super) const STATE_KEYS: [&str; 4] = ["next", "agent_config", "description", "agent"];
const DIALECTS: [(&str, Dialect); 3] =
    [("GraphWorkflow", Dialect::Graph), ("ChainWorkflow", Dialect::Chain), ("DagWorkflow", Dialect::Dag)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Graph,
    Chain,
    Dag,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) name: Text,
    pub(super) span: Span,
    pub(super) description: Option<Tree>,
    pub(super) next: Vec<Link>,
    pub(super) config: Option<Rc<Config>>,
    /// It names an agent or a next state in a way that has been reported, so what it lacks is no further fault.
    pub(super) has_broken_agent: bool,
    pub(super) has_broken_next: bool,
    /// The positions of the diagnostics that came of finding its agent.
    pub(super) agent_faults: std::ops::Range<usize>,
}

pub(super) struct Link {
    pub(super) to: usize,
    pub(super) span: Span,
}

impl Importer<'_, '_> {
    pub(super) fn states(&mut self, path: &Path, file: &Tree) -> Option<(Dialect, Vec<State>)> {
        let (entries, strays): (Vec<&Entry>, Vec<&Entry>) = file
            .entries()
            .iter()
            .filter(|entry| !SETTINGS.contains(&&*entry.key))
            .partition(|entry| entry.value.is_map() || entry.value.is_null());
        for Entry { key, key_span, .. } in strays {
            let help = match nearest(key, SETTINGS) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "a state is a mapping, with `next` and `agent_config` indented under its name".to_owned(),
            };
            self.reader.warn(*key_span, format!("`{key}` is neither a state nor a setting, and is ignored"), help);
        }
        if entries.is_empty() {
            self.reader.error(
                file.span,
                "there are no states here",
                "add one, such as `work: {agent_config: work.yaml}`",
            );
            return None;
        }
        let positions = entries.iter().enumerate().map(|(at, entry)| (&*entry.key, at)).collect();
        let state = |entry: &&Entry| {
            let mut state = self.state(path, entry);
            self.link(&mut state, &entry.value, &entries, &positions);
            state
        };
        let states: Vec<State> = entries.iter().map(state).collect();
        Some((self.dialect(file, &states)?, states))
    }

    fn state(&mut self, path: &Path, Entry { key: name, key_span, value: tree }: &Entry) -> State {
        self.reader.warn_of_unknown_keys(tree, &format!("the state `{name}`"), &STATE_KEYS);
        let faults_from = self.reader.diagnostics.len();
        let mut is_python = false;
        if let Some(agent) = tree.get("agent") {
            self.reader.warn_of_unknown_keys(agent, "`agent`", &["name", "kwargs"]);
            if let Some(arguments) = agent.get("kwargs") {
                self.reader.warn_of_unknown_keys(arguments, "`kwargs`", &["tag", "code_file"]);
                self.refuse_code_file(arguments);
                is_python =
                    arguments.get("code_file").and_then(Tree::as_str).is_some_and(|file| !file.trim().is_empty());
            }
        }
        let written = tree.get("agent_config").filter(|written| written.as_str() != Some(""));
        let config = written.and_then(|written| self.config(path, name, written));
        State {
            agent_faults: faults_from..self.reader.diagnostics.len(),
            name: name.clone(),
            span: *key_span,
            description: self.plain_text(tree, "description"),
            has_broken_agent: is_python || written.is_some() && config.is_none(),
            config,
            ..State::default()
        }
    }

    fn link(&mut self, state: &mut State, tree: &Tree, all: &[&Entry], positions: &HashMap<&str, usize>) {
        let mut seen = HashSet::new();
        state.has_broken_next =
            tree.get("next").is_some_and(|next| next.one_or_many().iter().any(|name| name.as_scalar().is_none()));
        for (name, written) in self.names(tree, "next").into_iter().filter(|(name, _)| !name.is_empty()) {
            match positions.get(&*name) {
                Some(&to) => state.next.extend(seen.insert(to).then_some(Link { to, span: written.span })),
                None => {
                    state.has_broken_next = true;
                    let help = match &*name {
                        "exit" => "declare it: add `exit: {description: The work is done.}`".to_owned(),
                        _ => suggest(&name, "states", all.iter().map(|entry| &entry.key)),
                    };
                    self.reader.error(written.span, format!("unknown state `{name}`"), help);
                }
            }
        }
    }

    fn config(&mut self, path: &Path, state: &Text, written: &Tree) -> Option<Rc<Config>> {
        if written.is_map() {
            let at = vec![state.clone(), "agent_config".into()];
            return Some(Rc::new(Config { tree: written.clone(), path: path.to_owned(), at }));
        }
        let Some(relative) = written.as_str().filter(|relative| !relative.trim().is_empty()) else {
            self.misfit(written, "agent_config", "a path or a mapping", format!("write `agent_config: {state}.yaml`"));
            return None;
        };
        let path = beside(path, relative.trim());
        if let Some(known) = self.configs.get(&path) {
            return known.clone();
        }
        let tree = self.reader.yaml(&path, written.span);
        if let Some(tree) = tree.as_ref().filter(|tree| !tree.is_map()) {
            let found = if tree.is_null() { "is empty" } else { "is not a mapping" };
            let help = "an agent file has keys such as `llm`, `prompt` and `tools`";
            self.reader.error(written.span, format!("the agent file `{}` {found}", path.display()), help);
        }
        let config = tree.filter(Tree::is_map).map(|tree| Rc::new(Config { tree, path: path.clone(), at: Vec::new() }));
        self.configs.insert(path, config.clone());
        config
    }

    fn dialect(&mut self, file: &Tree, states: &[State]) -> Option<Dialect> {
        let ends = ["start_task", "end_task"].map(|key| file.entry(key).filter(|entry| !entry.value.is_null()));
        let Some(written) = self.scalar(file, "type") else {
            let transitions = |config: &Rc<Config>| {
                config.tree.get("tools").is_some_and(|tools| tools.entry(TRANSITION_TOOL).is_some())
            };
            let is_graph = ends.iter().any(Option::is_some)
                || states.iter().any(|state| state.next.len() > 1 || state.config.as_ref().is_some_and(transitions))
                || links::closing_link(states).is_some();
            return Some(if is_graph { Dialect::Graph } else { Dialect::Chain });
        };
        let name = written.to_value().to_text();
        let Some((_, dialect)) = DIALECTS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())) else {
            let help = suggest(&name, "types", DIALECTS.map(|(known, _)| known));
            self.reader.error(written.span, format!("unknown type of workflow `{name}`"), help);
            return None;
        };
        for Entry { key, key_span, .. } in ends.into_iter().flatten().filter(|_| dialect != Dialect::Graph) {
            let help = "remove it, or write `type: GraphWorkflow`";
            self.reader.warn(*key_span, format!("`{key}` is ignored outside a graph"), help);
        }
        Some(dialect)
    }

    pub(super) fn require_agent(&mut self, state: &State) {
        if state.config.is_none() && !state.has_broken_agent {
            let help = format!("add `agent_config: {}.yaml`, and write that file", state.name);
            self.reader.error(state.span, format!("`{}` has no agent", state.name), help);
        }
    }

    /// The node of a state. Its agent runs if it is given a role.
    pub(super) fn node(&mut self, name: &Text, state: &State, role: Option<Role<'_>>, next: Option<Tree>) -> Entry {
        let mut node = Mapping::new(state.span);
        node.put("id", (*name != state.name).then(|| Tree::of(state.span, state.name.clone())));
        node.put("description", state.description.clone());
        if let Some((config, role)) = state.config.as_ref().zip(role) {
            let agent = self.agent(config);
            node.put("agent", self.arguments(&agent, &role));
            node.put("help", agent.help.clone());
        }
        node.put("next", next);
        Entry::new(name.clone(), node.tree())
    }
}
