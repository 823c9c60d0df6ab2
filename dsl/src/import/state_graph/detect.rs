//! Tells the two kinds of file in this format from all others. A state may have any name, so it goes by what keys hold.

use super::states::STATE_KEYS;
use crate::document::{Entry, Tree};
use crate::import::native;
use crate::suggest::nearest;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::import) enum File {
    Workflow,
    Agent,
}

pub(in crate::import) fn recognise(file: &Tree) -> Option<File> {
    let values = || file.entries().iter().map(|entry| &entry.value);
    let is_node = |entry: &Entry| entry.value.is_map() && !STATE_KEYS.contains(&&*entry.key);
    if file.get("nodes").is_some_and(|nodes| nodes.entries().iter().any(is_node)) {
        None
    } else if values().any(names_an_agent) {
        Some(File::Workflow)
    } else if native::has_nodes(file) {
        None
    } else if is_agent(file) {
        Some(File::Agent)
    } else {
        let has_ends = ["start_task", "end_task"].iter().any(|key| file.get(key).is_some());
        let has_type = ["graphworkflow", "chainworkflow", "dagworkflow"].contains(&&*written_type(file));
        (has_ends || has_type || values().any(is_bare_state)).then_some(File::Workflow)
    }
}

fn names_an_agent(state: &Tree) -> bool {
    state.entry("agent_config").is_some()
        || nearest("agent_config", state.entries().iter().map(|entry| &entry.key)).is_some()
            && state.get("next").is_some()
        || state.get("agent").is_some_and(|agent| agent.get("kwargs").is_some())
}

fn is_bare_state(state: &Tree) -> bool {
    state.get("next").is_some() && state.entries().iter().all(|entry| matches!(&*entry.key, "next" | "description"))
}

fn is_agent(file: &Tree) -> bool {
    let has = |key, inner| file.get(key).is_some_and(|value| value.entry(inner).is_some());
    has("llm", "service")
        || has("llm", "model") && !has("llm", "prompt")
        || has("prompt", "system")
        || has("prompt", "query")
        || ["generation_config", "max_chat_round", "code_file"].iter().any(|key| file.entry(key).is_some())
        || ["llmagent", "state_llmagent", "codeagent"].contains(&&*written_type(file))
        || file.get("tools").is_some_and(|tools| tools.entries().iter().any(|tool| tool.value.get("mcp").is_some()))
}

fn written_type(file: &Tree) -> String {
    file.get("type").and_then(Tree::as_str).unwrap_or_default().trim().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Span;

    #[test]
    fn a_file_is_told_by_what_its_keys_hold() {
        let files = [
            (
                "nodes: {agent_config: a.yaml, next: llm}\nllm: {next: name}\nname: {description: x}",
                Some(File::Workflow),
            ),
            ("nodes: {agent_config: {prompt: {system: x}}}", Some(File::Workflow)),
            ("a: {agent-config: a.yaml, next: b}", Some(File::Workflow)),
            ("a: {next: b}\nb:", Some(File::Workflow)),
            ("type: dagWorkflow", Some(File::Workflow)),
            ("llm: {service: openai}\nnotes: mine", Some(File::Agent)),
            ("prompt: {system: x}", Some(File::Agent)),
            ("nodes: {agent: {agent: x}, next: {text: y}}", None),
            ("inputs: {agent_config: string}\nnodes: {a: {text: x}}", None),
            ("node: {a: {text: x}}\nstart_task: a", None),
            ("nodes:\na: {next: b}", None),
            ("a: {llm: x, next: b}", None),
            ("llm: {model: m, prompt: x}", None),
        ];
        for (text, expected) in files {
            let tree = crate::yaml::parse(text, Span::default(), &mut Vec::new()).unwrap();
            assert_eq!(recognise(&tree), expected, "{text}");
        }
    }
}
