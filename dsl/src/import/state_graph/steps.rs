//! Chains, DAGs and an agent alone: each agent runs once, and ends at its first reply without a tool call.

use std::path::Path;
use std::rc::Rc;

use super::agent::{Config, Role};
use super::query::Query;
use super::states::{Link, State};
use super::{Importer, Translation, links};
use crate::document::{Entry, Tree};
use crate::import::literal::literal;
use crate::import::names::node_names;
use crate::object;
use crate::value::Text;

/// Some providers refuse a conversation that ends with the assistant's turn.
const HAND_OVER: &str = "Now do your own part, working from the conversation so far.";

impl Importer<'_, '_> {
    pub(super) fn lone_agent(&mut self, path: &Path, file: &Tree) -> Option<Translation> {
        let config = Some(Rc::new(Config { tree: file.clone(), path: path.to_owned(), at: Vec::new() }));
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        self.dag(vec![State { name, span: file.span, config, ..State::default() }])
    }

    pub(super) fn chain(&mut self, states: Vec<State>) -> Option<Translation> {
        let forks = || states.iter().filter_map(|state| Some((state, state.next.get(1)?)));
        for (state, second) in forks() {
            let help = "to run them all, write `type: DagWorkflow`; to let the agent choose, `type: GraphWorkflow`";
            self.reader.error(second.span, format!("`{}` has several `next`, but this is a chain", state.name), help);
        }
        if !self.check_links(&states, "a chain") || forks().next().is_some() {
            return None;
        }
        let start = links::parents(&states).iter().position(Vec::is_empty)?;
        let order: Vec<usize> = std::iter::successors(Some(start), |at| Some(states[*at].next.first()?.to)).collect();
        let is_reached = links::reached(states.len(), start, |at| states[at].next.iter().map(|link| link.to));
        for (state, _) in states.iter().zip(is_reached).filter(|(_, is_reached)| !is_reached) {
            self.warn_unreachable(state, &states[start]);
        }

        // A chain is a DAG of the steps that run, once each has its agent.
        let mut states = states;
        let mut steps: Vec<State> = Vec::new();
        for at in order {
            let mut step = std::mem::take(&mut states[at]);
            step.next.iter_mut().for_each(|link| link.to = steps.len() + 1);
            if let Some(previous) = steps.last().filter(|_| step.config.is_none()) {
                step.config = previous.config.clone();
                step.has_broken_agent |= step.config.is_none();
                if &*step.name == "exit" && !step.has_broken_agent {
                    let message = format!("this is a chain, so `exit` runs the agent of `{}` again", previous.name);
                    let help =
                        "for a graph that ends here, add `state_transition: {mcp: false}` to each agent's `tools`";
                    self.reader.warn(step.span, message, help);
                }
            }
            steps.push(step);
        }
        self.dag(steps)
    }

    pub(super) fn dag(&mut self, states: Vec<State>) -> Option<Translation> {
        states.iter().for_each(|state| self.require_agent(state));
        if !self.check_links(&states, "a DAG") {
            return None;
        }
        let parents = links::parents(&states);
        let roots: Vec<usize> = (0..states.len()).filter(|at| parents[*at].is_empty()).collect();
        let mut names = node_names(states.iter().map(|state| &*state.name).chain(["begin"]));
        let fork = names.pop()?;
        let agents: Vec<_> =
            states.iter().map(|state| state.config.as_ref().map(|config| self.agent(config))).collect();
        let query = Query::of(roots.iter().filter_map(|at| agents[*at].as_deref()));
        let result = |at: usize| format!("{{{{ {}.text }}}}", names[at]);

        let node = |(at, state): (usize, &State)| {
            let (prompt, inherits) = match parents[at].as_slice() {
                [] => (vec![query.prompt(agents[at].as_deref())], None),
                [parent] => (vec![HAND_OVER.to_owned()], Some(&*names[*parent])),
                several => {
                    let under_name = |at: &usize| format!("## {}\n\n{}", literal(&states[*at].name), result(*at));
                    ([query.prompt(None)].into_iter().chain(several.iter().map(under_name)).collect(), None)
                }
            };
            let role = Role { state: &state.name, prompt, inherits, in_graph: false, transitions: false };
            let route = |link: &Link| Tree::of(link.span, all_of(&names, state.next.iter().map(|link| link.to)));
            self.node(&names[at], state, Some(role), state.next.first().map(route))
        };
        let mut nodes: Vec<Entry> = states.iter().enumerate().map(node).collect();
        let (&first, others) = roots.split_first()?;
        let span = states[first].span;
        if !others.is_empty() {
            let node = object! {"hidden": true, "next": all_of(&names, roots.iter().copied())};
            nodes.insert(0, Entry::new(fork, Tree::of(span, node)));
        }
        let start = (others.is_empty() && first != 0).then(|| Tree::of(span, names[first].clone()));
        let results: Vec<String> = (0..states.len()).filter(|at| states[*at].next.is_empty()).map(result).collect();
        Some(Translation { query, start, nodes, output: results.join("\n\n"), allow: Vec::new() })
    }

    /// Whether every `next` is known and none leads back. If not, the agents are still read, for their faults.
    fn check_links(&mut self, states: &[State], dialect: &str) -> bool {
        let cycle = links::closing_link(states);
        if let Some((state, link)) = cycle {
            let message =
                format!("`{}` leads back to `{}`, but {dialect} has no cycles", state.name, states[link.to].name);
            self.reader.error(link.span, message, "remove this `next`, or write `type: GraphWorkflow`");
        }
        let is_sound = cycle.is_none() && states.iter().all(|state| !state.has_broken_next);
        if !is_sound {
            states.iter().filter_map(|state| state.config.as_ref()).for_each(|config| drop(self.agent(config)));
        }
        is_sound
    }
}

/// The route that starts all of these.
fn all_of(names: &[Text], targets: impl Iterator<Item = usize>) -> String {
    targets.map(|at| &*names[at]).collect::<Vec<_>>().join(" & ")
}
