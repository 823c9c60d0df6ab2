//! What an `agent` takes and gives.

use wf_dsl::catalogue::{Form, Keys, Signature};
use wf_dsl::suggest::{listed, suggest};
use wf_dsl::{Diagnostic, Entry, Tree, Type, skills};

use super::in_text::Calling;
use super::own_tools::{DELEGATE, TRANSFER};
use super::{notes, prompting, team};

/// All that an agent with a `backend` takes. The program has a model, tools and a loop of its own.
const OF_BACKEND: [&str; 8] = ["backend", "writes", "prompt", "system", "schema", "history", "memory", "workspace"];
/// The keys of `out_of_steps`.
const WAYS_OUT: [&str; 3] = ["fail", "text", "ask"];

pub(super) fn signature(backends: &[String]) -> Signature {
    let gives = |given: &Type| {
        let transferred = given.field("team").map(|_| ("transferred_to", Type::String.optional()));
        prompting::gives(given, [("messages", Type::list(Type::mapping()))].into_iter().chain(transferred))
    };
    Signature { can_choose: true, check, ..Signature::with_effects("agent", keys(backends).into(), gives) }
}

fn keys(backends: &[String]) -> Keys {
    let out_of_steps = WAYS_OUT.into_iter().fold(Keys::default(), |keys, name| keys.optional(name, Form::Text));
    let out_of_steps = out_of_steps.exactly_one(&WAYS_OUT);
    let moments = notes::MOMENTS.into_iter().fold(Keys::default(), |keys, name| keys.optional(name, Form::Tools));
    let condense = ["at", "keep", "message_at"]
        .into_iter()
        .fold(Keys::default(), |keys, name| keys.optional(name, Form::Value(Type::Int)));
    let budget = ["steps", "tool_calls", "tokens"]
        .into_iter()
        .fold(Keys::default(), |keys, name| keys.optional(name, Form::Value(Type::Int)))
        .optional("cost", Form::Value(Type::Number))
        .optional("time", Form::Duration);
    let member = Keys::default()
        .optional("history", Form::Literal(Type::one_of(team::HISTORIES)))
        .optional("budget", budget.clone().into());
    let hook = Keys::default()
        .required("on", Form::Literal(Type::one_of(skills::EVENTS)))
        .optional("tool", Form::Literal(Type::String))
        .required("run", Form::Literal(Type::String));
    prompting::keys()
        .optional("tools", Form::Tools)
        .optional("approve", Form::Literal(Type::list(Type::String)))
        .optional("calls", Form::Literal(Type::one_of(Calling::NAMES)))
        .optional("in_order", Form::Literal(Type::Bool))
        .optional("team", Form::Team(member))
        .optional("max_depth", Form::Value(Type::Int))
        .optional("child_budget", budget.into())
        .optional("skills", Form::Skills)
        .optional("skill_index", Form::Literal(Type::Bool))
        .optional("hooks", Form::List(Form::Keys(hook).into()))
        .optional("notes", moments.into())
        .optional("workspace", Form::Text)
        .optional("memory", Form::Literal(Type::one_of(["fresh", "kept", "board"])))
        .optional("max_steps", Form::Value(Type::Int))
        .optional("out_of_steps", out_of_steps.into())
        .optional("tool_timeout", Form::Duration)
        .optional("tool_separator", Form::Literal(Type::String))
        .optional("converse", Form::Literal(Type::Bool))
        .optional("window", Form::Value(Type::Int))
        .optional("cut_results", Form::Value(Type::Int))
        .optional("rules", Form::Literal(Type::Bool))
        .optional("condense", condense.into())
        .optional("backend", Form::Literal(Type::one_of(backends.iter().map(String::as_str))))
        .optional("writes", Form::Literal(Type::Bool))
}

fn backend_faults(arguments: &Tree) -> Vec<Diagnostic> {
    let all = keys(&[]).keys;
    let is_unfit = |entry: &&Entry| !OF_BACKEND.contains(&&*entry.key) && all.iter().any(|key| *key.name == *entry.key);
    let fault = |Entry { key, key_span, .. }: &Entry| {
        let help = format!("remove it; such an agent takes {}", listed(OF_BACKEND, "and"));
        Diagnostic::error(*key_span, format!("`{key}` has no effect on an agent with a `backend`"), help)
    };
    arguments.entries().iter().filter(is_unfit).map(fault).collect()
}

fn check(arguments: &Tree) -> Vec<Diagnostic> {
    if arguments.get("backend").is_some() {
        return backend_faults(arguments);
    }
    let listed = |key| arguments.get(key).map_or(&[][..], Tree::one_or_many);
    let mut faults = approval_faults(arguments);
    if let Some(writes) = arguments.entry("writes") {
        let help = "remove it; this agent's `tools` say what it can change";
        faults.push(Diagnostic::error(writes.key_span, "`writes` goes with `backend`", help));
    }
    let is_delegation = |tool: &&Tree| matches!(tool.get("name").unwrap_or(tool).as_str(), Some(DELEGATE | TRANSFER));
    if let Some(tool) = listed("tools").iter().find(is_delegation).filter(|_| listed("team").is_empty()) {
        faults.push(Diagnostic::warning(tool.span, "this agent has no `team` to hand work to", "add `team: [NAME]`"));
    }
    if let Some(unused) = listed("tools").first().or(listed("team").first()).filter(|_| writes_code(arguments)) {
        faults.push(Diagnostic::error(
            unused.span,
            "an agent with `calls: code` can call nothing else",
            "remove one or the other",
        ));
    }
    let noting = arguments.get("notes").map(Tree::entries).unwrap_or_default();
    for tool in noting.iter().flat_map(|moment| moment.value.one_or_many()) {
        if tool.get("name").unwrap_or(tool).as_str().is_some_and(|name| !name.starts_with("wf_")) {
            faults.push(Diagnostic::error(tool.span, "only a workflow can give notes", "write `wf_NAME`"));
        }
    }
    faults
}

fn writes_code(arguments: &Tree) -> bool {
    arguments.get("calls").and_then(Tree::as_str) == Some("code")
}

/// A slip in `approve` would let a tool run unasked.
fn approval_faults(arguments: &Tree) -> Vec<Diagnostic> {
    let listed = |key| arguments.get(key).map_or(&[][..], Tree::one_or_many);
    // The agent checks as it starts, when the members' names are known.
    if listed("team").iter().any(|member| member.get("file").is_some()) {
        return Vec::new();
    }
    let names =
        listed("tools").iter().chain(listed("team")).flat_map(|tool| [tool.get("name").or(Some(tool)), tool.get("as")]);
    let tools: Vec<&str> =
        names.filter_map(|name| name?.as_str()).chain(writes_code(arguments).then_some("code")).collect();
    let unknown = |approved: &Tree| {
        let name = approved.as_str().filter(|name| !tools.iter().any(|tool| crate::mcp::covers(tool, name)))?;
        Some(Diagnostic::error(
            approved.span,
            format!("`approve` names `{name}`, which is not among this agent's `tools`"),
            suggest(name, "tools", &tools),
        ))
    };
    listed("approve").iter().filter_map(unknown).collect()
}
