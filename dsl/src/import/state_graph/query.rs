//! The one input, and `prompt.query`, which stands in for it.

use super::agent::Agent;
use crate::object;
use crate::value::{Text, Value};

const GIVEN: &str = "{{ input.query }}";

pub(super) enum Query {
    Required,
    Defaulted(Text),
    /// The stand-in is a template, or differs among the first agents, so each prompt falls back by itself.
    FallsBack(Text),
}

fn stand_in(agent: &Agent) -> Option<Text> {
    agent.query.as_ref().map(|query| query.to_value().to_text())
}

impl Query {
    /// `first` are the agents with which the run starts.
    pub(super) fn of<'a>(first: impl Iterator<Item = &'a Agent>) -> Query {
        let stand_ins: Vec<Text> = first.filter_map(stand_in).collect();
        match stand_ins.first() {
            None => Query::Required,
            Some(text) if !text.contains("{{") && stand_ins.iter().all(|other| other == text) => {
                Query::Defaulted(text.clone())
            }
            Some(template) => Query::FallsBack(template.clone()),
        }
    }

    pub(super) fn input(&self) -> Value {
        match self {
            Query::Required => "string".into(),
            Query::Defaulted(text) => object! {"type": "string", "default": text.clone()},
            Query::FallsBack(_) => "string?".into(),
        }
    }

    /// The template of the query. `first` is the agent that gets it, if the run starts with that.
    pub(super) fn prompt(&self, first: Option<&Agent>) -> String {
        let Query::FallsBack(shared) = self else { return GIVEN.to_owned() };
        let stand_in = first.and_then(stand_in).unwrap_or_else(|| shared.clone());
        format!("{{% if input.query %}}{GIVEN}{{% else %}}{stand_in}{{% endif %}}")
    }
}
