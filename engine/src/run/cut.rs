//! Where `fork --at` cuts a run.

use std::collections::HashSet;

use wf_dsl::Text;

use super::StartError;
use crate::event::{Event, What};
use crate::replay::Replayed;

/// Finds, in a replay, the results that `fork --at` leaves behind.
#[derive(Default)]
pub(super) struct Cut<'a> {
    node: Option<&'a str>,
    /// The address of the top-level visit in which the node first started.
    first: Option<String>,
    /// The addresses of the requests made since.
    later: Vec<Text>,
    started: Vec<Text>,
}

impl<'a> Cut<'a> {
    pub(super) fn at(node: Option<&'a str>) -> Cut<'a> {
        Cut { node, ..Cut::default() }
    }

    pub(super) fn observe(&mut self, event: Event) {
        match event.what {
            What::NodeStarted { visit, .. } if self.first.is_none() && Some(&*visit.node) == self.node => {
                self.first = Some(visit.address.to_string())
            }
            What::NodeStarted { visit, .. } if self.first.is_none() && !self.started.contains(&visit.node) => {
                self.started.push(visit.node)
            }
            What::EffectStarted { effect } if self.first.is_some() => self.later.push(effect.address),
            _ => {}
        }
    }

    /// Those of the later requests that are in the node or after it, and not in a branch beside it.
    pub(super) fn afresh(self, parent: &Replayed) -> Result<HashSet<Text>, StartError> {
        let Some(node) = self.node else { return Ok(HashSet::new()) };
        let Some(first) = &self.first else {
            let help = wf_dsl::suggest::suggest(node, "nodes that it started", &self.started);
            return Err(StartError::NoSuchNode {
                run: parent.beginning.given.run.clone(),
                node: node.to_owned(),
                help,
            });
        };
        let graph = parent.scheduler.program().plan.main_graph();
        let top_name = |address: &str| address.split('#').next().unwrap_or_default().to_owned();
        let cut = graph.nodes.iter().position(|node| *node.name == top_name(first)).unwrap_or(graph.start);
        let follows = |at: &usize| *at == cut || graph.flow.reaches(cut, *at);
        let following: HashSet<&str> =
            (0..graph.nodes.len()).filter(follows).map(|at| &*graph.nodes[at].name).collect();
        Ok(self.later.into_iter().filter(|address| following.contains(top_name(address).as_str())).collect())
    }
}
