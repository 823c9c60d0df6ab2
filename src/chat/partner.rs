//! Whom the user talks to: the built-in assistant, a file with one agent, or any other workflow.

use std::path::{Path, PathBuf};

use wf_dsl::catalogue::ToolSignature;
use wf_dsl::files::{Disk, beside};
use wf_dsl::{Input, InputError, Inputs, Text, Value, main_file, object};

use super::{Error, Setup, compose, risk};
use crate::goals::{self, Goal};
use crate::shelf::{Shelf, Shelved};
use crate::{Engine, Store};

/// The assistant has those of them that this program has.
const TOOLS: [&str; 20] = [
    "read_file",
    "list_files",
    "grep",
    "glob",
    "read_document",
    "search_documents",
    "write_file",
    "edit_file",
    "shell",
    "web_search",
    "read_page",
    "remember",
    "recall",
    "forget",
    "wiki_tree",
    "wiki_list",
    "wiki_read",
    "wiki_search",
    "wiki_write",
    "wiki_delete",
];
const SYSTEM: &str = "You are an assistant who talks with a user at their computer. Your tools work in the user's \
                      folder. Use them when the answer depends on what is there, and otherwise just answer. Be brief.";
const MOST_STEPS: usize = 50;
pub(super) const SUM_UP: &str =
    "[This turn has no steps left. Call no tool: sum up what you have done and found, and what is left to do.]";

/// The inputs and the outputs that an agent's file is given.
pub(super) const HISTORY: &str = "chat_history";
pub(super) const NOTES: &str = "chat_notes";
pub(super) const MESSAGES: &str = "chat_messages";
pub(super) const REPLY: &str = "chat_reply";

pub(super) struct Partner {
    pub(super) path: PathBuf,
    document: Value,
    inputs: Inputs,
    /// The input that takes the user's message.
    pub(super) query: Text,
    /// The name of its only agent, which is then given the conversation and the folder's workflows.
    agent: Option<Text>,
}

impl Partner {
    pub(super) fn of(engine: &Engine, setup: &Setup) -> Result<Partner, Error> {
        let Some(file) = &setup.file else { return Ok(Partner::assistant(engine, setup)) };
        let path = main_file(&Disk, &beside(&setup.folder.join("_"), file));
        let workflow = engine.load(&path)?;
        let inputs = workflow.program.plan.main().inputs.clone();
        let is_open = |input: &&Input| &*input.name == "query" || setup.inputs.get(&input.name).is_none();
        let open = Inputs(inputs.0.iter().filter(is_open).filter(|input| &*input.name != "history").cloned().collect());
        let query = open.for_query().or(inputs.for_query()).filter(|input| input.takes.check(&"".into()).is_ok());
        let query = query.ok_or_else(|| Error::NoQuery(file.clone()))?.name.clone();
        let document = workflow.bundle.documents.first().map(|(_, document)| document.clone()).unwrap_or_default();
        let mut agents = document.field("nodes").fields().iter().filter(|(_, node)| node.get("agent").is_some());
        let agent = agents.next().filter(|(_, node)| {
            agents.next().is_none() && node.get("each").is_none() && node.field("agent").get("history").is_none()
        });
        Ok(Partner { agent: agent.map(|(name, _)| name.clone()), path, document, inputs, query })
    }

    fn assistant(engine: &Engine, setup: &Setup) -> Partner {
        let path = setup.folder.join("<assistant>");
        let mut agent = object! {
            "system": SYSTEM,
            "prompt": "{{ input.query }}",
            "tools": tool_names(engine),
            "approve": approvals_of_assistant(engine, &path),
            "rules": true,
            "max_steps": MOST_STEPS,
        };
        if setup.folder.join(".agent/skills").is_dir() {
            agent = agent.with("skills", ".agent/skills");
        }
        Partner {
            path,
            document: assistant_document(agent),
            inputs: Inputs::default(),
            query: "query".into(),
            agent: Some("assistant".into()),
        }
    }

    /// The built-in assistant, able to see goals and to propose changes.
    pub(super) fn proposing(self, store: &Store, goal: Option<&Goal>) -> Partner {
        let (more, guide) = goals::for_chat(store, goal);
        let agent = self.document.field("nodes").field("assistant").field("agent");
        let tools: Value = agent.field("tools").items().iter().chain(&more).collect();
        let agent = agent.with("tools", tools).with("system", format!("{SYSTEM}{guide}"));
        Partner { document: self.document.with("nodes", object! {"assistant": object! {"agent": agent}}), ..self }
    }

    pub(super) fn is_agent(&self) -> bool {
        self.agent.is_some()
    }

    /// Whether it has an input for the conversation so far, and no agent that is given that.
    pub(super) fn takes_history(&self) -> bool {
        !self.is_agent() && self.inputs.get("history").is_some()
    }

    pub(super) fn warning(&self) -> Option<String> {
        let file = self.path.file_name()?.display();
        (!self.is_agent() && !self.takes_history()).then(|| {
            format!(
                "`{file}` sees each message alone; for earlier ones, give it an input `history`, or just one `agent`"
            )
        })
    }

    /// Finds what is wrong with the inputs before any message is typed.
    pub(super) fn check_inputs(&self, given: &Value) -> Result<(), InputError> {
        let is_given_by_chat = |name: &str| *name == *self.query || self.takes_history() && name == "history";
        let others = Inputs(self.inputs.0.iter().filter(|input| !is_given_by_chat(&input.name)).cloned().collect());
        others
            .bind(&Value::object(given.fields().iter().filter(|(name, _)| !is_given_by_chat(name)).cloned()))
            .map(drop)
    }

    /// Its agent's keys, with the workflows on the shelf among its tools.
    fn agent(&self, shelf: &Shelf) -> Option<Value> {
        let written = self.document.field("nodes").field(self.agent.as_ref()?).field("agent");
        let agent = if written.as_object().is_some() {
            written.clone()
        } else {
            object! {"prompt": written}
        };
        let (mut tools, mut approve) = (several(agent.field("tools")), several(agent.field("approve")));
        // One that acts by writing code can call nothing, and an outside one has tools of its own.
        if agent.field("calls").as_str() == Some("code") || agent.get("backend").is_some() {
            return Some(agent);
        }
        let is_new =
            |shelved: &&Shelved| shelved.path != self.path && tools.iter().all(|tool| *name_of(tool) != *shelved.tool);
        for shelved in shelf.offered().filter(is_new).collect::<Vec<_>>() {
            tools.push(super::hooks::as_tool(shelved).with("description", shelved.description.as_str()));
            approve.extend(risk::may_write(shelved).then(|| shelved.tool.as_str().into()));
        }
        Some(agent.with("tools", tools).with("approve", approve))
    }

    pub(super) fn tools(&self, shelf: &Shelf) -> Vec<(String, bool)> {
        let agent = self.agent(shelf).unwrap_or_default();
        let tool = |tool: &Value| {
            let names = [tool.get("as").map_or_else(|| name_of(tool), Value::to_text), name_of(tool)];
            let asks = agent.field("approve").items().iter().any(|approved| names.contains(&approved.to_text()));
            (names[0].to_string(), asks)
        };
        agent.field("tools").items().iter().map(tool).collect()
    }

    /// The Document with its agent taking the conversation and giving it back; none if it has no such agent.
    pub(super) fn adapted(&self, shelf: &Shelf) -> Option<Value> {
        let (name, agent, document) = (self.agent.as_ref()?, self.agent(shelf)?, &self.document);
        let mut prompt = several(agent.field("prompt"));
        prompt.push(format!("{{{{ input.{NOTES} }}}}").into());
        let agent = agent.with("prompt", prompt).with("history", format!("{{{{ input.{HISTORY} }}}}"));
        let notes = super::hooks::within(shelf, agent.field("notes"), &self.query);
        let is_own = agent.get("backend").is_none();
        let agent = if is_own && notes.is_true() { agent.with("notes", notes) } else { agent };
        let sums_up = is_own && agent.get("out_of_steps").or(agent.get("schema")).is_none();
        let agent = if sums_up { agent.with("out_of_steps", object! {"ask": SUM_UP}) } else { agent };
        let node = document
            .field("nodes")
            .field(name)
            .with("agent", if is_own { agent.with("converse", false) } else { agent });
        let outputs = [
            (REPLY, document.get("outputs").cloned().unwrap_or_else(|| "{{ previous }}".into())),
            (MESSAGES, format!("{{{{ {name}.messages | default(none) }}}}").into()),
        ];
        let stem = self.path.file_stem()?.to_string_lossy();
        let adapted = document
            .with("name", document.get("name").cloned().unwrap_or_else(|| (&*stem).into()))
            .with("inputs", document.field("inputs").with(HISTORY, "any").with(NOTES, "string"))
            .with("nodes", document.field("nodes").with(name, node));
        Some(adapted.with("outputs", Value::object(outputs)))
    }
}

pub(crate) fn tools_of_assistant(engine: &Engine) -> impl Iterator<Item = &ToolSignature> {
    TOOLS.iter().filter_map(|name| engine.registry().catalogue().tool(name))
}

fn tool_names(engine: &Engine) -> Value {
    tools_of_assistant(engine).map(|tool| tool.name.as_str()).collect()
}

fn assistant_document(agent: Value) -> Value {
    let nodes = object! {"assistant": object! {"agent": agent}};
    object! {"name": "assistant", "inputs": object! {"query": "string"}, "nodes": nodes}
}

/// Those of its tools that may write in a file at `path`, where a plugin takes the place of a tool of its name.
pub(crate) fn approvals_of_assistant(engine: &Engine, path: &Path) -> Value {
    let tools = tool_names(engine);
    let plugins = compose::plugins_of(engine, path, assistant_document(object! {"prompt": SYSTEM, "tools": &tools}));
    let declared = risk::Declared { catalogue: engine.registry().catalogue(), plugins: &plugins };
    let asks = |tool: &&Value| declared.tool_writes(tool) || plugins.field(&tool.to_text()).get("workflow").is_some();
    tools.items().iter().filter(asks).collect()
}

/// Of a key that holds a list, or its one item.
pub(super) fn several(written: &Value) -> Vec<Value> {
    written.as_list().map_or_else(|| Vec::from_iter((!written.is_null()).then(|| written.clone())), <[Value]>::to_vec)
}

pub(super) fn name_of(tool: &Value) -> Text {
    tool.get("name").unwrap_or(tool).to_text()
}
