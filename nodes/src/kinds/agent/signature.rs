//! What an `agent` takes and gives.

use wf_dsl::catalogue::{Form, Keys, Signature};
use wf_dsl::suggest::suggest;
use wf_dsl::{Diagnostic, Tree, Type};

use super::prompting;

pub(super) fn signature() -> Signature {
    let out_of_steps =
        Keys::default().optional("fail", Form::Text).optional("text", Form::Text).exactly_one(&["fail", "text"]);
    let condense = ["at", "keep", "message_at"]
        .into_iter()
        .fold(Keys::default(), |keys, name| keys.optional(name, Form::Value(Type::Int)));
    let keys = prompting::keys()
        .optional("tools", Form::Tools)
        .optional("approve", Form::Literal(Type::list(Type::String)))
        .optional("workspace", Form::Text)
        .optional("memory", Form::Literal(Type::one_of(["fresh", "kept", "board"])))
        .optional("max_steps", Form::Value(Type::Int))
        .optional("out_of_steps", out_of_steps.into())
        .optional("tool_timeout", Form::Duration)
        .optional("tool_separator", Form::Literal(Type::String))
        .optional("converse", Form::Literal(Type::Bool))
        .optional("condense", condense.into());
    let gives = |given: &Type| prompting::gives(given, ("messages", Type::list(Type::mapping())));
    Signature { can_choose: true, check, ..Signature::with_effects("agent", keys.into(), gives) }
}

/// A slip in `approve` would let a tool run unasked.
fn check(arguments: &Tree) -> Vec<Diagnostic> {
    let listed = |key| arguments.get(key).map_or(&[][..], Tree::one_or_many);
    let tools: Vec<&str> =
        listed("tools").iter().filter_map(|tool| tool.get("name").unwrap_or(tool).as_str()).collect();
    let unknown = |approved: &Tree| {
        let name = approved.as_str().filter(|name| !tools.contains(name))?;
        Some(Diagnostic::error(
            approved.span,
            format!("`approve` names `{name}`, which is not among this agent's `tools`"),
            suggest(name, "tools", &tools),
        ))
    };
    listed("approve").iter().filter_map(unknown).collect()
}
