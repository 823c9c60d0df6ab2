//! What a run has done before, as far as that decides whether a request is performed: results that can be reused,
//! and writes that must not be repeated in silence.

use std::collections::{HashMap, HashSet, VecDeque};

use wf_dsl::{Plan, Text, Value};

use crate::failure::{Failure, FailureKind};
use crate::request::{Nature, OnFailure, Request};
use crate::scheduler::{Pending, without_attempts};
use crate::store::{Entry, Record};

#[derive(Debug, Default)]
pub(crate) struct Past {
    /// The results of former lives and parents, by the digest of their request.
    reusable: HashMap<Text, Alike>,
    /// Their writes that nothing has reused: how many have each digest, and the digest at each address.
    writes: HashMap<Text, usize>,
    writes_at: HashMap<String, Text>,
    /// The addresses of this life's writes that began, and of which it is not known how they ended.
    unsettled: HashSet<Text>,
    /// This life has written afresh, so what former ones read may be out of date.
    has_written: bool,
    node_names: HashSet<Text>,
}

/// The results of one and the same request.
#[derive(Debug, Default)]
struct Alike {
    /// By address, less its attempts.
    results: HashMap<String, Result<Value, Failure>>,
    /// Their addresses in order, by the name of the node that asked.
    by_node: Vec<(String, VecDeque<String>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// It was started, and no result is known.
    Unsettled,
    /// A former life or a parent made this write, and its result cannot be reused.
    MadeBefore,
}

/// The name of the innermost node of an address.
fn node_of(address: &str) -> &str {
    address.rsplit('/').next().and_then(|last| last.split('#').next()).unwrap_or_default()
}

impl Past {
    /// From the records before the last start, for a life that runs `plan`.
    pub(crate) fn new(former: &[Record], plan: &Plan) -> Past {
        let mut past = Past::default();
        for Record { entry, value, .. } in former {
            match entry {
                Entry::Began { address, digest } => {
                    drop(past.writes_at.insert(without_attempts(address), digest.clone()))
                }
                Entry::Result { address, digest: Some(digest), error, reused, .. } => {
                    let address = without_attempts(address);
                    match error {
                        Some(error)
                            if error.uncertain || matches!(error.kind, FailureKind::InDoubt | FailureKind::Timeout) =>
                        {
                            continue;
                        }
                        // It is known not to have happened.
                        Some(_) if past.writes_at.get(&address) == Some(digest) => {
                            drop(past.writes_at.remove(&address))
                        }
                        _ => {}
                    }
                    if !reused {
                        let result = error.as_ref().map_or_else(|| Ok(value.clone()), |error| Err((**error).clone()));
                        past.reusable.entry(digest.clone()).or_default().add(address, result);
                    }
                }
                _ => {}
            }
        }
        past.writes_at.values().for_each(|digest| *past.writes.entry(digest.clone()).or_default() += 1);
        if !past.reusable.is_empty() {
            past.node_names = plan.graphs.iter().flat_map(|graph| &graph.nodes).map(|node| node.name.clone()).collect();
        }
        past
    }

    pub(crate) fn has_former_life(&self) -> bool {
        !self.reusable.is_empty() || !self.writes.is_empty()
    }

    /// A recorded result of the same request, which is then used up. That of the same address is preferred.
    pub(crate) fn reuse(&mut self, pending: &Pending, digest: &str) -> Option<Result<Value, Failure>> {
        let nature = if let Request::Effect(effect) = &pending.request { effect.nature } else { Nature::Computes };
        if nature == Nature::Reads && self.has_written {
            return None;
        }
        let alike = self.reusable.get_mut(digest)?;
        let (address, node) = (without_attempts(&pending.address), node_of(&pending.address));
        // A node that is still there will come for its own; one that is gone has been renamed.
        let is_ours = |name: &str| name == node || !self.node_names.contains(name);
        let result = alike.results.remove(&address).or_else(|| {
            let mut ours = alike.by_node.iter_mut().filter(|(name, _)| is_ours(name));
            ours.find_map(|(_, addresses)| {
                std::iter::from_fn(|| addresses.pop_front()).find_map(|address| alike.results.remove(&address))
            })
        })?;
        // What failed is tried again, unless it was a tool's answer to an agent, on which the rest of its talk was built.
        if result.is_err() && pending.on_failure != OnFailure::Tell {
            return None;
        }
        if let Some(count) = self.writes.get_mut(digest).filter(|_| result.is_ok()) {
            *count = count.saturating_sub(1);
        }
        Some(result)
    }

    pub(crate) fn began(&mut self, address: &Text) {
        self.has_written = true;
        self.unsettled.insert(address.clone());
    }

    pub(crate) fn ended(&mut self, address: &str, error: Option<&Failure>) {
        if !self.unsettled.is_empty() && error.is_none_or(|error| !error.uncertain) {
            self.unsettled.remove(address);
        }
    }

    /// Why this write may not simply be started.
    pub(crate) fn doubt(&self, pending: &Pending, digest: &str) -> Option<Doubt> {
        if self.unsettled.contains(&pending.address) {
            return Some(Doubt::Unsettled);
        }
        let is_unused = |digest: &str| self.writes.get(digest).is_some_and(|count| *count > 0);
        // An agent's other call at the same address is another write altogether; a node's is the same one, edited.
        let is_edited = || {
            pending.on_failure != OnFailure::Tell
                && self.writes_at.get(&without_attempts(&pending.address)).is_some_and(|digest| is_unused(digest))
        };
        (!self.writes.is_empty() && (is_unused(digest) || is_edited())).then_some(Doubt::MadeBefore)
    }
}

impl Alike {
    fn add(&mut self, address: String, result: Result<Value, Failure>) {
        let node = node_of(&address);
        let at = self.by_node.iter().position(|(name, _)| name == node).unwrap_or_else(|| {
            self.by_node.push((node.to_owned(), VecDeque::new()));
            self.by_node.len() - 1
        });
        self.by_node[at].1.push_back(address.clone());
        self.results.insert(address, result);
    }
}
