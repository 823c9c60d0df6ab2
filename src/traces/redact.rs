//! What is taken out of a value before it goes into a trace.

use wf_dsl::keys::may_name_a_secret;
use wf_dsl::{Value, shorten};
use wf_engine::{MASK, Traced};

/// With stars for the run's secrets and for fields that are named as secrets are, and with no text over `longest`.
/// Texts are cut last, since half a secret would not be recognised.
pub(super) fn redacted(run: &Traced, value: &Value, longest: usize) -> Value {
    by_name(&run.hide(value)).map_texts(&mut |text| (text.len() > longest).then(|| shorten(text, longest)))
}

fn by_name(value: &Value) -> Value {
    match value {
        Value::List(_) => value.items().iter().map(by_name).collect(),
        Value::Object(_) => {
            Value::object((value.fields().iter()).map(|(name, field)| {
                (name.clone(), if may_name_a_secret(name) { MASK.into() } else { by_name(field) })
            }))
        }
        // A tool call's arguments and a response's body are JSON in a text.
        Value::Text(text) if text.trim_start().starts_with(['{', '[']) => {
            let Ok(inner) = Value::parse_json(text) else { return value.clone() };
            Some(by_name(&inner))
                .filter(|masked| *masked != inner)
                .map_or_else(|| value.clone(), |masked| masked.to_json().into())
        }
        _ => value.clone(),
    }
}
