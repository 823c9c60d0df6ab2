//! An agent file, as the arguments of an `agent` node.

use std::path::PathBuf;
use std::rc::Rc;

use super::Importer;
use super::tools::Tools;
use crate::document::Tree;
use crate::import::literal::literal;
use crate::import::mapping::Mapping;
use crate::lower::TRANSITION_TOOL;
use crate::object;
use crate::source::Span;
use crate::suggest::suggest;
use crate::value::Text;

const KEYS: [&str; 19] = [
    "llm",
    "generation_config",
    "prompt",
    "tools",
    "memory",
    "max_chat_round",
    "tool_call_timeout",
    "output_dir",
    "type",
    "help",
    "agent",
    "tag",
    "save_history",
    "callbacks",
    "handler",
    "code_file",
    "rag",
    "constraints_file_endwith",
    "constraints_file_length",
];
const STOCK_SYSTEM: &str = "You are a helpful assistant.";
const DEFAULT_ROUNDS: i64 = 20;
const DEFAULT_REQUESTS: i64 = 3;
const DEFAULT_CONDENSE_AT: i64 = 200_000;
pub(super) const DEFAULT_TOOL_TIMEOUT: &str = "{{ env.TOOL_CALL_TIMEOUT | default(300) }}";

/// An agent's settings, and where they are written.
pub(super) struct Config {
    pub(super) tree: Tree,
    pub(super) path: PathBuf,
    /// The keys that lead to them in that file.
    pub(super) at: Vec<Text>,
}

pub(super) struct Agent {
    pub(super) span: Span,
    /// `prompt.query`, as a template.
    pub(super) query: Option<Tree>,
    pub(super) help: Option<Tree>,
    pub(super) tools: Tools,
    /// Whether it has `statememory`.
    pub(super) remembers: bool,
    model: Option<Tree>,
    system: Tree,
    /// Those that are the same in any state.
    options: Mapping,
}

/// What a state adds to its agent.
pub(super) struct Role<'s> {
    pub(super) state: &'s str,
    /// Templates, for a user message each.
    pub(super) prompt: Vec<String>,
    /// The node whose conversation it takes over.
    pub(super) inherits: Option<&'s str>,
    pub(super) in_graph: bool,
    pub(super) transitions: bool,
}

impl Importer<'_, '_> {
    pub(super) fn agent(&mut self, config: &Config) -> Rc<Agent> {
        if let Some(known) = self.agents.get(&config.tree.span) {
            return known.clone();
        }
        let agent = Rc::new(self.read_agent(config));
        self.agents.insert(agent.span, agent.clone());
        agent
    }

    fn read_agent(&mut self, config: &Config) -> Agent {
        let (file, nothing) = (&config.tree, Tree::default());
        self.reader.warn_of_unknown_keys(file, "an agent", &KEYS);
        self.check_agent_type(file);
        let hooks = self.hooks(file);
        let prompt = self.mapping(file, "prompt", "system: …").unwrap_or(&nothing);
        self.reader.warn_of_unknown_keys(prompt, "`prompt`", &["system", "query"]);
        let [system, query] = ["system", "query"].map(|key| self.scalar(prompt, key).map(|text| hooks.prompt(text)));
        let llm = self.mapping(file, "llm", "service: openai, model: …").filter(|llm| !llm.entries().is_empty());
        let tools = self.tools(config);
        let condense = self.memory(file);
        let remembers = condense.is_some();

        let mut options = Mapping::new(file.span);
        options.put("workspace", self.text(file, "output_dir"));
        let timeout = self.number(file, "tool_call_timeout");
        if let Some(timeout) = timeout.as_ref().filter(|tree| tree.to_value().as_f64().is_some_and(|time| time <= 0.0))
        {
            self.misfit(timeout, "tool_call_timeout", "more than 0", "write the seconds that one call may take");
        }
        if !tools.offered.is_empty() {
            options.set("tool_timeout", DEFAULT_TOOL_TIMEOUT);
            options.put("tool_timeout", timeout);
        }
        options.put("converse", hooks.converses.then(|| Tree::of(file.span, true)));
        options.put("condense", condense);
        self.generation(file, &mut options);
        options.set("max_requests", DEFAULT_REQUESTS);
        options.put("max_requests", self.whole(llm.unwrap_or(&nothing), "max_continue_runs", 0, 0));
        options.set("max_steps", DEFAULT_ROUNDS + 1);
        options.put("max_steps", self.whole(file, "max_chat_round", 0, 1));
        Agent {
            span: file.span,
            query,
            help: self.plain_text(file, "help"),
            tools,
            remembers,
            model: llm.and_then(|llm| self.model(config, llm)),
            system: system.unwrap_or_else(|| Tree::of(file.span, STOCK_SYSTEM)),
            options,
        }
    }

    fn check_agent_type(&mut self, file: &Tree) {
        const TYPES: [&str; 2] = ["state_llmagent", "llmagent"];
        let Some(written) = self.scalar(file, "type") else { return };
        let name = written.to_value().to_text();
        match name.trim().to_lowercase().as_str() {
            known if TYPES.contains(&known) => {}
            "codeagent" => self.refuse_python(written.span, &format!("`type: {name}` is an agent written in Python")),
            _ => self.reader.error(
                written.span,
                format!("unknown type of agent `{name}`"),
                suggest(&name, "types", TYPES),
            ),
        }
    }

    /// `condense`, if the agent has `statememory`.
    fn memory(&mut self, file: &Tree) -> Option<Tree> {
        const SETTINGS: [(&str, &str); 3] =
            [("condense_limit", "at"), ("last_n_messages", "keep"), ("single_msg_limit", "message_at")];
        let mut found = None;
        for memory in file.get("memory").map_or(&[][..], Tree::one_or_many) {
            let named = memory.get("name").unwrap_or(memory);
            match named.as_str() {
                Some("statememory") => {
                    let known = [&["name", "user_id"][..], &SETTINGS.map(|(theirs, _)| theirs)].concat();
                    self.reader.warn_of_unknown_keys(memory, "`statememory`", &known);
                    let mut condense = Mapping::new(memory.span);
                    condense.set("at", DEFAULT_CONDENSE_AT);
                    SETTINGS.iter().for_each(|(theirs, ours)| condense.put(ours, self.whole(memory, theirs, 0, 0)));
                    found = Some(condense.tree());
                }
                Some(name @ ("default_memory" | "mem0" | "diversity")) => {
                    let help = "`statememory` keeps a state's conversation for the length of a run";
                    self.omit(named.span, format!("the memory `{name}` is not supported, and is skipped"), help);
                }
                Some(name) => {
                    let help = suggest(name, "memories", ["statememory"]);
                    self.omit(named.span, format!("unknown memory `{name}` is skipped"), &help);
                }
                None => self.omit(memory.span, "a memory with no `name` is skipped", "write `- name: statememory`"),
            }
        }
        found
    }

    pub(super) fn arguments(&mut self, agent: &Agent, role: &Role<'_>) -> Tree {
        let span = agent.span;
        let mut arguments = Mapping::new(span);
        arguments.put("model", agent.model.clone());
        arguments.put("system", agent.system.clone());
        arguments.put("history", role.inherits.map(|node| Tree::of(span, format!("{{{{ {node}.messages }}}}"))));
        let mut parts = role.prompt.iter().map(|part| Tree::of(span, part.as_str()));
        arguments.put("prompt", if role.prompt.len() == 1 { parts.next() } else { Some(Tree::list(span, parts)) });
        if role.in_graph && agent.remembers {
            arguments.set("memory", "board");
        }
        if let Some((listed_at, _)) = agent.tools.transition.as_ref().filter(|_| !role.in_graph) {
            let help = "only a state of a graph moves on; here the agent ends at its first reply without a tool call";
            self.omit(*listed_at, "`state_transition` is not offered outside a graph", help);
        }
        let transition = role.transitions.then(|| Tree::of(span, TRANSITION_TOOL));
        let tools: Vec<Tree> = transition.into_iter().chain(agent.tools.offered.iter().cloned()).collect();
        if !tools.is_empty() {
            arguments.put("tools", Tree::list(span, tools));
            arguments.set("tool_separator", "---");
        }
        arguments.append(&agent.options);
        let ran_out = literal(&format!("`{}` has used up its `max_chat_round`", role.state));
        let out_of_steps = match role.in_graph {
            true => object! {"fail": format!("{ran_out} without moving on")},
            false => object! {"text": format!("{ran_out}, and has not finished.")},
        };
        arguments.set("out_of_steps", out_of_steps);
        arguments.tree()
    }
}
