//! A tracing span for each node, inside that of its run, with those of its effects inside it.

use std::collections::HashMap;

use tracing::Span;
use wf_dsl::Text;

use crate::event::{Event, What, outer_of, visit_of};

#[derive(Default)]
pub(super) struct Spans(HashMap<Text, Span>);

impl Spans {
    pub(super) fn observe(&mut self, event: &Event) {
        match &event.what {
            What::NodeStarted { visit, kind, .. } if tracing::span_enabled!(tracing::Level::INFO) => {
                let parent = self.or_current(outer_of(&visit.address));
                self.0.insert(
                    visit.address.clone(),
                    tracing::info_span!(parent: &parent, "node", name = &*visit.node, kind),
                );
            }
            What::NodeFinished { visit, .. } | What::NodeFailed { visit, .. } if !self.0.is_empty() => {
                drop(self.0.remove(&visit.address))
            }
            _ => {}
        }
    }

    pub(super) fn of_effect(&self, address: &str) -> Span {
        tracing::info_span!(parent: &self.or_current(visit_of(address)), "effect", address)
    }

    fn or_current(&self, visit: &str) -> Span {
        self.0.get(visit).cloned().unwrap_or_else(Span::current)
    }
}
