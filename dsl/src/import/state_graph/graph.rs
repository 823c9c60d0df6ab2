//! A graph: each agent works until it chooses the next state.

use super::agent::Role;
use super::query::Query;
use super::states::State;
use super::{Importer, Translation, links};
use crate::diagnostic::Diagnostic;
use crate::document::Tree;
use crate::import::names::node_names;
use crate::suggest::suggest;

impl Importer<'_, '_> {
    pub(super) fn graph(&mut self, file: &Tree, mut states: Vec<State>) -> Option<Translation> {
        let start = self.named_state(file, "start_task", &states).unwrap_or(Some(0));
        let end = self.named_state(file, "end_task", &states).unwrap_or_else(|| self.first_without_next(&states));
        // No agent runs at the end, so upstream never opens its file. A file's faults are told once, for all who name it.
        if let Some(end) = end
            && states.iter().enumerate().all(|(at, state)| at == end || !state.has_broken_agent)
        {
            let faults = self.reader.diagnostics.get_mut(states[end].agent_faults.clone()).unwrap_or_default();
            faults.iter_mut().for_each(|fault| fault.severity = crate::diagnostic::Severity::Warning);
        }
        for (at, state) in states.iter_mut().enumerate() {
            if Some(at) == end {
                (state.next, state.config) = (Vec::new(), None);
            }
        }
        (0..states.len()).for_each(|at| self.check_transitions(&mut states, at));
        let (start, end) = start.zip(end).filter(|_| states.iter().all(|state| !state.has_broken_next))?;
        let parents = links::parents(&states);
        let allow = self.check_paths(&states, &parents, start, end)?;

        let mut names = node_names(states.iter().map(|state| &*state.name));
        if &*states[end].name == "exit" {
            names[end] = "exit".into();
        }
        let first = states[start].config.as_ref().map(|config| self.agent(config));
        let query = Query::of(first.as_deref().into_iter());
        let node = |(at, state): (usize, &State)| {
            let mut prompt = vec![query.prompt(None)];
            // With `statememory`, the message comes with the news from the board.
            let remembers = state.config.as_ref().is_some_and(|config| self.agent(config).remembers);
            if !remembers && !parents[at].is_empty() {
                prompt
                    .push(if at == start { "{{ previous.text | default('') }}" } else { "{{ previous.text }}" }.into());
            }
            let transitions = !state.next.is_empty();
            let role = Role { state: &state.name, prompt, inherits: None, in_graph: true, transitions };
            let targets = state.next.iter().map(|link| Tree::of(link.span, names[link.to].clone()));
            self.node(&names[at], state, Some(role), transitions.then(|| Tree::list(state.span, targets)))
        };
        let nodes = states.iter().enumerate().map(node).collect();
        let start = (start != 0).then(|| Tree::of(states[start].span, names[start].clone()));
        Some(Translation { query, start, nodes, output: "{{ previous.text }}".to_owned(), allow })
    }

    /// Nothing if the key is not set; else the state that it names, if there is one.
    fn named_state(&mut self, file: &Tree, key: &str, states: &[State]) -> Option<Option<usize>> {
        let written = self.scalar(file, key)?;
        let name = written.to_value().to_text();
        let found = states.iter().position(|state| state.name == name);
        if found.is_none() {
            let help = suggest(&name, "states", states.iter().map(|state| &state.name));
            self.reader.error(written.span, format!("unknown state `{name}`"), help);
        }
        Some(found)
    }

    fn first_without_next(&mut self, states: &[State]) -> Option<usize> {
        let found = states.iter().position(|state| state.next.is_empty() && !state.has_broken_next);
        if found.is_none() && states.iter().all(|state| !state.has_broken_next) {
            let help = "add `exit: {description: The work is done.}`, and name `exit` in some state's `next`";
            self.reader.error(states.last()?.span, "this graph has no end: every state has a `next`", help);
        }
        found
    }

    /// Also takes out of `next` the states that the agent's `state_transition` excludes.
    fn check_transitions(&mut self, states: &mut [State], at: usize) {
        let agent = states[at].config.as_ref().map(|config| self.agent(config));
        if states[at].next.is_empty() {
            return;
        }
        self.require_agent(&states[at]);
        let Some(agent) = agent else { return };
        if let Some((_, selection)) = &agent.tools.transition {
            let mut next = std::mem::take(&mut states[at].next);
            next.retain(|link| selection.has(&states[link.to].name));
            states[at].next = next;
        } else {
            let State { name, span, .. } = &states[at];
            let message = format!("`{name}` cannot move on: its agent lacks `state_transition`");
            let help = "add `state_transition: {mcp: false}` to the agent's `tools`; \
                        or, to run all of a state's `next`, write `type: DagWorkflow`";
            self.reader.diagnostics.push(Diagnostic::error(*span, message, help).also(agent.span, "this is its agent"));
        }
    }

    /// The checks to turn off for what has been warned of here; or nothing, if no run could get to the end.
    fn check_paths(
        &mut self,
        states: &[State],
        parents: &[Vec<usize>],
        start: usize,
        end: usize,
    ) -> Option<Vec<&'static str>> {
        let (first, last) = (&states[start], &states[end]);
        let is_reached = links::reached(states.len(), start, |at| states[at].next.iter().map(|link| link.to));
        let can_end = links::reached(states.len(), end, |at| parents[at].iter().copied());
        if start == end {
            let message = format!("`{}` is both the start and the end, so no agent would run", first.name);
            self.reader.error(first.span, message, "give it a `next`, or name the first state in `start_task`");
            return None;
        }
        if !can_end[start] {
            let message = format!("no path leads from the start, `{}`, to the end, `{}`", first.name, last.name);
            let help = format!("name `{}` in some state's `next`, or set `start_task` or `end_task`", last.name);
            self.reader.error(last.span, message, help);
            return None;
        }
        for (at, State { name, span, next, .. }) in states.iter().enumerate() {
            if !is_reached[at] {
                self.warn_unreachable(&states[at], first);
            } else if !can_end[at] {
                let outcome =
                    if next.is_empty() { "a run that comes here stops here" } else { "it is a trap for a run" };
                let message = format!("no path leads from `{name}` to the end, `{}`: {outcome}", last.name);
                self.reader.warn(*span, message, format!("add `{}` to its `next`", last.name));
            }
        }
        let checks = [("unreachable", is_reached), ("no_way_out", can_end)];
        Some(checks.into_iter().filter(|(_, holds)| holds.contains(&false)).map(|(check, _)| check).collect())
    }

    pub(super) fn warn_unreachable(&mut self, state: &State, start: &State) {
        let message = format!("`{}` never runs: no path leads to it from `{}`", state.name, start.name);
        self.reader.warn(state.span, message, "name it in another state's `next`, or remove it");
    }
}
