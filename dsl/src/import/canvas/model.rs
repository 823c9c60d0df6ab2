//! A canvas as nodes and edges, whichever envelope and spelling it came in.

use super::written::{self, Loose as _};
use crate::document::Tree;
use crate::source::Span;
use crate::types::Type;
use crate::value::Text;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Coze,
    Agt,
}

pub(in crate::import) struct Canvas {
    pub(super) span: Span,
    pub(super) dialect: Dialect,
    pub(super) name: Text,
    pub(super) description: Text,
    pub(super) id: Text,
    /// A sidecar's declarations.
    pub(super) inputs: Tree,
    pub(super) graph: Graph,
}

pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) edges: Vec<Edge>,
}

pub(super) struct Edge {
    pub(super) span: Span,
    pub(super) from: Text,
    pub(super) to: Text,
    pub(super) port: Text,
}

pub(super) struct Node {
    /// Of its id.
    pub(super) span: Span,
    pub(super) id: Text,
    pub(super) title: Text,
    /// In the Document.
    pub(super) name: Text,
    pub(super) kind: Kind,
    pub(super) written_type: Text,
    pub(super) tool_name: Text,
    pub(super) inputs: Tree,
    /// As declared. In batch mode they wrap those of one call.
    declared: Tree,
    /// Whether it runs once for each item of a list.
    pub(super) repeats: bool,
    pub(super) body: Graph,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Start,
    End,
    Llm,
    Plugin,
    Code,
    Selector,
    Call,
    Output,
    Text,
    Question,
    Break,
    SetVariable,
    Loop,
    Intent,
    Batch,
    Continue,
    Input,
    Comment,
    Aggregate,
    Assign,
    Http,
    Stringify,
    Parse,
    /// It needs a service of Coze's, which this names.
    Cloud(&'static str),
    Unknown,
}

/// Each kind with its numbers and its names in exports and in XML. The first word names a node that has no title.
const KINDS: [(Kind, &str); 29] = [
    (Kind::Start, "start 1"),
    (Kind::End, "end 2"),
    (Kind::Llm, "llm 3"),
    (Kind::Plugin, "plugin 4"),
    (Kind::Code, "code 5"),
    (Kind::Selector, "selector condition 8"),
    (Kind::Call, "subworkflow subflow 9"),
    (Kind::Output, "output 13"),
    (Kind::Text, "text 15"),
    (Kind::Question, "question 18"),
    (Kind::Break, "break 19"),
    (Kind::SetVariable, "set_variable setvar 20"),
    (Kind::Loop, "loop 21"),
    (Kind::Intent, "intent 22"),
    (Kind::Batch, "batch 28"),
    (Kind::Continue, "continue yield 29"),
    (Kind::Input, "input 30"),
    (Kind::Comment, "comment 31"),
    (Kind::Aggregate, "aggregator variable_merge 32"),
    (Kind::Assign, "assigner assign_variable 40"),
    (Kind::Http, "http 45"),
    (Kind::Stringify, "to_json tojson 58"),
    (Kind::Parse, "from_json fromjson 59"),
    (Kind::Cloud("database"), "database 12 42 43 44 46"),
    (Kind::Cloud("knowledge"), "knowledge 6 27 60"),
    (Kind::Cloud("conversation"), "conversation 38 39 51 52 53 54"),
    (Kind::Cloud("message"), "message 37 55 56 57"),
    (Kind::Cloud("media"), "media image_generate 14 16 17 23 65"),
    (Kind::Cloud("memory, scene or trigger"), "variable 11 24 25 26 34 35 36"),
];

/// The outputs that say how a node ended, and are no part of its result.
pub(super) const STATUS_OUTPUTS: [&str; 2] = ["errorBody", "isSuccess"];
pub(super) const GATHERED_OUTPUTS: [&str; 3] = ["all_outputs", "filtered_outputs", "nth_output"];

impl Kind {
    pub(super) fn of(written: &str) -> Kind {
        KINDS
            .iter()
            .find(|(_, words)| words.split(' ').any(|word| word == written))
            .map_or(Kind::Unknown, |(kind, _)| *kind)
    }

    /// Whether its work is done outside the engine, and so takes time and may go otherwise when tried again.
    pub(super) fn calls_out(self) -> bool {
        matches!(self, Kind::Llm | Kind::Intent | Kind::Code | Kind::Http | Kind::Plugin | Kind::Call)
    }

    pub(super) fn word(self) -> &'static str {
        KINDS.iter().find(|(kind, _)| *kind == self).and_then(|(_, words)| words.split(' ').next()).unwrap_or("node")
    }
}

impl Graph {
    pub(super) fn of(owner: &Tree, key: &str, dialect: Dialect) -> Graph {
        let edge = |edge: &Tree| Edge {
            span: edge.span,
            from: edge.either("sourceNodeID", "source_node").text(),
            to: edge.either("targetNodeID", "target_node").text(),
            port: edge.either("sourcePortID", "source_port").text(),
        };
        Graph {
            nodes: owner.either(key, "nodes").items().iter().map(|node| Node::of(node, dialect)).collect(),
            edges: owner.at("edges").items().iter().map(edge).collect(),
        }
    }

    /// Every node, those of bodies too.
    pub(super) fn all(&self) -> Vec<&Node> {
        self.nodes.iter().flat_map(|node| [node].into_iter().chain(node.body.all())).collect()
    }

    /// Hands out names in the order of [`Graph::all`].
    pub(super) fn name_nodes(&mut self, names: &mut impl Iterator<Item = Text>) {
        for node in &mut self.nodes {
            node.name = names.next().unwrap_or_default();
            node.body.name_nodes(names);
        }
    }
}

/// What becomes of a node's failure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnError {
    Fails,
    GivesDefault,
    Branches,
}

impl Node {
    fn of(tree: &Tree, dialect: Dialect) -> Node {
        let (written_type, inputs) = (tree.at("type").text(), tree.either("data.inputs", "parameters"));
        let kind = Kind::of(&written_type);
        let repeats = match dialect {
            Dialect::Coze => inputs.at("batch.batchEnable").flag(),
            Dialect::Agt => inputs.at("batch.enabled").flag(),
        };
        Node {
            span: tree.get("id").unwrap_or(tree).span,
            id: tree.at("id").text(),
            title: tree.either("data.nodeMeta.title", "title").text(),
            name: Text::default(),
            kind,
            written_type,
            tool_name: tree.at("data.toolName").text(),
            inputs: inputs.clone(),
            declared: tree.either("data.outputs", "parameters.node_outputs").clone(),
            repeats: repeats
                && !matches!(kind, Kind::Start | Kind::End | Kind::Loop | Kind::Batch | Kind::Selector | Kind::Intent),
            body: Graph::of(tree, "blocks", dialect),
        }
    }

    /// What a diagnostic calls it.
    pub(super) fn label(&self) -> String {
        let title = if self.title.trim().is_empty() { self.kind.word() } else { self.title.trim() };
        format!("`{}` ({})", crate::shorten(title, 60), self.id)
    }

    pub(super) fn parameter_list(&self) -> &Tree {
        self.inputs.either("inputParameters", "node_inputs")
    }

    pub(super) fn parameters(&self) -> Vec<(Text, &Tree)> {
        self.parameter_list().named()
    }

    pub(super) fn declaration(&self, name: &str) -> &Tree {
        self.declared.setting(name)
    }

    /// The declarations of what one run of it gives.
    pub(super) fn outputs(&self) -> Vec<(Text, &Tree)> {
        let mut outputs = self.declared.named();
        if self.repeats {
            let is_wrapper = |name: &str| name == "outputList" || GATHERED_OUTPUTS.contains(&name);
            outputs.retain(|(name, _)| !is_wrapper(name));
            if outputs.iter().all(|(name, _)| STATUS_OUTPUTS.contains(&&**name)) {
                let list = Some(self.declaration("outputList")).filter(|list| !list.is_null());
                return written::fields(written::item(list.unwrap_or(self.declaration("all_outputs"))));
            }
        }
        outputs
    }

    /// Its outputs, without those that say how it ended.
    pub(super) fn results(&self) -> Vec<(Text, &Tree)> {
        let mut outputs = self.outputs();
        if self.on_error() != OnError::Fails || self.kind == Kind::Llm {
            outputs.retain(|(name, _)| !STATUS_OUTPUTS.contains(&&**name));
        }
        outputs
    }

    /// The fields of a model's reply; none if the reply is plain text.
    pub(super) fn reply_fields(&self, dialect: Dialect) -> Vec<(Text, &Tree)> {
        let mut fields = self.results();
        fields.retain(|(name, _)| **name != *reasoning_output(dialect));
        let is_text = |(name, field): &(Text, &Tree)| match (dialect, written::type_of(field)) {
            (Dialect::Coze, declared) => declared.is_text(),
            (Dialect::Agt, declared) => &**name == "output" && matches!(declared, Type::String | Type::Any),
        };
        if matches!(fields.as_slice(), [only] if is_text(only)) { Vec::new() } else { fields }
    }

    pub(super) fn on_error(&self) -> OnError {
        let setting = self.inputs.at("settingOnError");
        match setting.at("processType").number().as_u64() {
            Some(2) => OnError::GivesDefault,
            Some(3) => OnError::Branches,
            None if setting.at("switch").flag() && !setting.at("dataOnErr").text().is_empty() => OnError::GivesDefault,
            _ => OnError::Fails,
        }
    }

    /// A count or a time among its error settings, unless that is 0.
    pub(super) fn error_setting(&self, key: &str) -> Option<u64> {
        self.inputs.at("settingOnError").at(key).number().as_u64().filter(|count| *count > 0)
    }

    pub(super) fn is_error_port(&self, port: &str) -> bool {
        matches!(port, "branch_error" | "error") || port.strip_suffix("_error") == Some(&self.id)
    }

    pub(super) fn has_options(&self) -> bool {
        self.kind == Kind::Question && &*self.inputs.at("answer_type").text() == "option"
    }

    pub(super) fn has_dynamic_options(&self) -> bool {
        &*self.inputs.at("option_type").text() == "dynamic"
    }

    /// The ports among which it chooses, with the one for "none of them" last. Empty if it does not choose.
    pub(super) fn ports(&self) -> Vec<String> {
        let count = |key| self.inputs.at(key).items().len();
        let branches =
            |count: usize| (0..count).map(|at| format!("branch_{at}")).chain(["default".to_owned()]).collect();
        match self.kind {
            Kind::Selector => {
                let port = |at| if at == 0 { "true".to_owned() } else { format!("true_{at}") };
                (0..count("branches")).map(port).chain(["false".to_owned()]).collect()
            }
            Kind::Intent => branches(count("intents")),
            _ if self.has_options() => branches(if self.has_dynamic_options() { 1 } else { count("options") }),
            _ => Vec::new(),
        }
    }

    pub(super) fn answers_in_text(&self) -> bool {
        &*self.inputs.at("terminatePlan").text() == "useAnswerContent"
    }
}

pub(super) fn reasoning_output(dialect: Dialect) -> &'static str {
    if dialect == Dialect::Agt { "reasoning" } else { "reasoning_content" }
}
