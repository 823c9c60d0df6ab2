//! The language as a JSON Schema, for editors. It completes and hints; `compile` has the last word on what is valid.

use std::path::Path;

use super::bodies::{BATCH_KEYS, BODY_KEYS, LOOP_KEYS};
use super::node::OWN_KINDS;
use super::{EXIT_TOOL, Frame, Lowering, NODE_KEYS, TRANSITION_TOOL, WORKFLOW_KEYS, models, sandbox, triggers};
use crate::catalogue::{Catalogue, Form, Keys};
use crate::files::Files;
use crate::plan::Workflow;
use crate::reader::Reader;
use crate::source::Span;
use crate::types::Type;
use crate::value::{Text, Value};
use crate::{check, object};

const MEANINGS: [(&str, &str); 54] = [
    ("llm", "Asks a model once"),
    ("agent", "A model that calls tools until it is done"),
    ("intent", "Has a model sort a text into one of some intents"),
    ("code", "Runs a Python or JavaScript function in a sandbox"),
    ("text", "Fills in a template, or splits a text"),
    ("json", "Parses or writes JSON"),
    ("set", "Gives the fields that are written"),
    ("merge", "Gives, for each field, the first value that is there"),
    ("assign", "Changes variables"),
    ("http", "Makes an HTTP request"),
    ("tool", "Calls a built-in, MCP or plugin tool"),
    ("workflow", "Runs another workflow"),
    ("loop", "Runs a body for one item after another"),
    ("batch", "Runs a body for many items at once"),
    ("shell", "Runs a program in a sandbox"),
    ("ask", "Waits for a person's answer"),
    ("wait", "Waits for some time"),
    ("emit", "Shows a text to the user at once"),
    ("fail", "Fails with a message"),
    (
        "next",
        "Where to go: `a`, `a & b` for both at once, or a list of `a if CONDITION`, of which the first that holds",
    ),
    ("timeout", "How long each attempt may take, such as 30s"),
    ("retry", "How many further attempts to make"),
    ("on_error", "What to do in place of failing"),
    ("idempotent", "Whether its write may be repeated unasked"),
    ("sandbox", "What code and programs may reach"),
    ("each", "Runs the node for each item of a list"),
    ("id", "What reports show in place of its name"),
    ("position", "Where the editor draws it"),
    ("hidden", "Leaves it out of the run's path"),
    ("help", "Advice to show when it fails"),
    ("convert", "The type that its output is converted to"),
    ("ends", "Ends its graph when it finishes"),
    ("name", "By default the file's stem"),
    ("inputs", "Each input's type, or {type, default, description}"),
    ("vars", "Variables, with their first values"),
    ("state", "Variables that a run inherits from the last that succeeded, with their first values"),
    ("schedule", "When `wf serve` starts it: a cron line, or {cron, tz, overlap, catch_up, input}"),
    ("webhook", "Lets a signed POST to /hooks/NAME start it"),
    ("on_failure", "The workflow to run, with the error, before a run fails"),
    ("start", "The first node; by default the first that is written"),
    ("nodes", "The steps, by name"),
    ("outputs", "What a run gives; by default the last node's output"),
    ("limits", "The most that a run may use"),
    ("workspace", "The folder that tools and programs work in"),
    ("models", "Models by name"),
    ("allow", "The checks to turn off"),
    ("over", "The list of items"),
    ("times", "How often to run the body"),
    ("while", "The condition, tested before each item"),
    ("collect", "What each item gives"),
    ("as", "A second name for `item`"),
    ("concurrency", "How many items run at once"),
    ("keep_going", "Whether to go on when an item fails"),
    ("where", "The condition on `result` that `filtered` holds to"),
];

/// With the script kinds and the plugins that a workflow at `path` can use, and with `models` for a model's name.
pub fn language_schema(path: &Path, files: &dyn Files, catalogue: &Catalogue, models: &[&str]) -> Value {
    let mut reader = Reader::new(files, catalogue);
    let mut lowering = Lowering::new(&mut reader);
    lowering.plan.workflows.push(Workflow { path: path.to_owned(), ..Workflow::default() });
    lowering.frames.push(Frame::default());
    let tools = lowering.described_tools();
    let writer = Writer {
        tools: tools.iter().map(|tool| tool.field("name")).collect(),
        models: models.iter().copied().collect(),
    };
    let built_in = catalogue.kinds.iter().filter(|kind| !kind.is_internal);
    let built_in = built_in.map(|kind| (kind.name, writer.form(&kind.takes)));
    let built_in = built_in.chain(OWN_KINDS.map(|name| (name, writer.key(name))));
    let mut kinds: Vec<(Text, Value, bool)> =
        built_in.map(|(name, schema)| (name.into(), described(name, schema), false)).collect();
    for (name, description, takes) in lowering.described_kinds() {
        if kinds.iter().all(|(known, ..)| *known != name) && !NODE_KEYS.contains(&&*name) {
            kinds.push((name, writer.arguments(&takes).with("description", description), true));
        }
    }
    let of_kinds = kinds.iter().map(|(name, schema, _)| (name.clone(), schema.clone()));
    let node = writer.known(NODE_KEYS);
    let properties = Value::object(of_kinds.chain(node.field("properties").fields().iter().cloned()));
    let palette = kinds.iter().map(|(name, schema, is_scripted)| {
        object! {"name": name.clone(), "description": schema.field("description").to_text(), "scripted": *is_scripted}
    });
    writer
        .known(WORKFLOW_KEYS)
        .with("$schema", "http://json-schema.org/draft-07/schema#")
        .with("title", "A workflow of wf")
        .with("required", texts(&["nodes"]))
        .with("definitions", object! {"node": node.with("properties", properties)})
        .with("x-kinds", palette.collect::<Value>())
        .with("x-tools", tools)
        .with("x-models", &writer.models)
}

impl Lowering<'_, '_> {
    fn described_tools(&mut self) -> Vec<Value> {
        let names: indexmap::IndexSet<String> = self.tool_names().into_iter().collect();
        let describe = |name: String| {
            let tool = object! {"name": name.as_str(), "description": "", "parameters": Value::Null, "writes": true};
            Some(match (self.plugin(&name, Span::default()).ok()?, self.reader.catalogue.tool(&name)) {
                (Some(plugin), _) => ["description", "parameters", "writes"]
                    .into_iter()
                    .filter_map(|key| Some((key, plugin.field.1.constant_field(key)?)))
                    .fold(tool.with("built_in", false), |tool, (key, value)| tool.with(key, value)),
                (None, Some(signature)) => tool
                    .with("description", signature.description.as_str())
                    .with("parameters", &signature.parameters)
                    .with("writes", signature.writes)
                    .with("built_in", true),
                (None, None) => tool.with("built_in", true),
            })
        };
        names.into_iter().filter_map(describe).collect()
    }
}

struct Writer {
    tools: Value,
    models: Value,
}

fn texts(texts: &[&str]) -> Value {
    texts.iter().copied().collect()
}

/// A key with nothing after it counts as absent, so null fits anywhere.
fn shaped(form: &str, types: &[&str]) -> Value {
    let schema = object! {"x-form": form};
    if types.is_empty() { schema } else { schema.with("type", texts(&[types, &["null"]].concat())) }
}

fn described(name: &str, schema: Value) -> Value {
    match MEANINGS.iter().find(|(known, _)| *known == name) {
        Some((_, meaning)) => schema.with("description", *meaning),
        None => schema,
    }
}

/// Only its outer shape, as a template may stand at any leaf.
fn typed(form: &str, wanted: &Type) -> Value {
    let own: &[&str] = match wanted.required() {
        Type::String | Type::File => &["number", "boolean"],
        Type::Int => &["integer"],
        Type::Number => &["number"],
        Type::Bool => &["boolean"],
        Type::List(_) => &["array"],
        Type::Object(_) => &["object"],
        Type::Any | Type::OneOf(_) | Type::Optional(_) => &[],
    };
    let takes_text = wanted.is_text() || form == "value" && !own.is_empty();
    let schema = shaped(form, &[own, if takes_text { &["string"] } else { &[] }].concat());
    let schema = schema.with("x-type", wanted.to_string());
    let Type::OneOf(options) = wanted.required() else { return schema };
    let listed = object! {"enum": options.iter().cloned().collect::<Value>()};
    schema.with("anyOf", vec![listed, object! {"type": texts(&["string", "null"]), "pattern": "\\{"}])
}

fn one_or_many(schema: Value, item: Value) -> Value {
    let alone = object! {"if": object! {"type": "array"}, "else": &item};
    schema.with("items", item).with("allOf", vec![alone])
}

/// Another workflow, and what it is given.
fn callee(with: Form) -> Form {
    let named =
        Keys::default().optional("file", Form::Literal(Type::String)).optional("name", Form::Literal(Type::String));
    named.optional("with", with).exactly_one(&["file", "name"]).shorthand("file").into()
}

impl Writer {
    fn form(&self, form: &Form) -> Value {
        let scalar = ["string", "number", "boolean"];
        let in_file = |schema: Value| schema.with("properties", object! {"file": object! {"type": "string"}});
        let code = |language| in_file(shaped("code", &["string", "object"])).with("x-language", language);
        let name_among = |names: &Value| object! {"type": "string", "examples": names};
        match form {
            Form::Value(wanted) => typed("value", wanted),
            Form::Literal(wanted) => typed("literal", wanted),
            Form::Text => shaped("text", &scalar),
            Form::Prompt => in_file(shaped("prompt", &[])),
            Form::Code(_) => code("javascript"),
            Form::Python => code("python"),
            Form::Url => shaped("url", &["string"]),
            Form::Schema => shaped("schema", &["string", "object"]),
            Form::Options => shaped("options", &["array", "string"]),
            Form::Duration => shaped("duration", &["string", "number"]),
            Form::Model => self.keys(&models::settings_keys()).with("x-form", "model").with("examples", &self.models),
            Form::Tools => {
                let of_agents = [TRANSITION_TOOL, EXIT_TOOL].map(Value::from);
                let names = name_among(&self.tools.items().iter().cloned().chain(of_agents).collect());
                let tool =
                    names.with("type", texts(&["string", "object"])).with("properties", object! {"name": &names});
                one_or_many(shaped("tools", &[]), tool)
            }
            Form::Team(keys) => one_or_many(shaped("team", &[]), self.keys(&super::team::member_keys(keys))),
            Form::Skills => shaped("skills", &[]),
            Form::ToolCall => shaped("tool_call", &["object", "string"])
                .with("properties", object! {"name": name_among(&self.tools), "with": typed("value", &Type::mapping())})
                .with("additionalProperties", false),
            Form::Keys(keys) => self.keys(keys),
            Form::List(item) => one_or_many(shaped("list", &[]), self.form(item)),
            Form::Mapping(value) => shaped("mapping", &["object"]).with("additionalProperties", self.form(value)),
        }
    }

    fn keys(&self, Keys { keys, shorthand, exclusive, .. }: &Keys) -> Value {
        let schema = match shorthand {
            Some(key) => shaped("keys", &[]).with("x-shorthand", *key),
            None => shaped("keys", &["object"]),
        };
        schema
            .with("properties", Value::object(keys.iter().map(|key| (key.name, self.form(&key.form)))))
            .with("required", keys.iter().filter(|key| key.required).map(|key| key.name).collect::<Value>())
            .with("additionalProperties", false)
            .with("x-exclusive", exclusive.iter().map(|group| texts(group)).collect::<Value>())
    }

    /// Those of a script kind.
    fn arguments(&self, takes: &Type) -> Value {
        let fields = || takes.fields().into_iter().flat_map(|fields| &fields.known);
        let required = fields().filter(|(_, field)| !field.is_optional()).map(|(name, _)| name.clone());
        self.keys(&Keys::default())
            .with("properties", Value::object(fields().map(|(name, field)| (name.clone(), typed("value", field)))))
            .with("required", required.collect::<Value>())
            .with("additionalProperties", takes.fields().is_none_or(|fields| fields.open))
    }

    /// A mapping of keys that belong to the language itself.
    fn known(&self, keys: impl IntoIterator<Item = &'static str>) -> Value {
        let properties = keys.into_iter().map(|key| (key, described(key, self.key(key))));
        self.keys(&Keys::default()).with("properties", Value::object(properties))
    }

    fn key(&self, key: &str) -> Value {
        let (any, text) = (Form::Value(Type::Any), Form::Literal(Type::String));
        let in_short = |schema: Value, key: &str| {
            Value::object(schema.fields().iter().filter(|(name, _)| &**name != "type").cloned())
                .with("x-shorthand", key)
        };
        let form = match key {
            "nodes" => {
                return shaped("nodes", &["object"])
                    .with("additionalProperties", object! {"$ref": "#/definitions/node"});
            }
            "next" => return shaped("routes", &["string", "array"]).with("items", object! {"type": "string"}),
            "while" | "where" => return shaped("expression", &["string", "boolean"]),
            "on_error" => return self.known(["next", "output"]),
            "loop" => {
                let loops = self.known(LOOP_KEYS.into_iter().chain(BODY_KEYS));
                return loops.with("x-exclusive", vec![texts(&["over", "times", "while"])]);
            }
            "batch" => return self.known(BATCH_KEYS.into_iter().chain(BODY_KEYS)).with("required", texts(&["over"])),
            "each" => return in_short(self.known(BATCH_KEYS.into_iter().chain(["as"])), "over"),
            "sandbox" => {
                let sandbox = self.keys(&sandbox::keys(Form::Value(Type::Any)));
                return sandbox.with("type", texts(&["object", "boolean", "null"]));
            }
            "inputs" => {
                let types = texts(&["string", "int", "number", "bool", "any", "file", "list<string>"]);
                let written = shaped("schema", &[]).with("examples", types);
                // Any other key is a field of a type that is written without its quotes.
                let keys = object! {"type": &written, "default": object! {}, "description": object! {}};
                return shaped("mapping", &["object"]).with("additionalProperties", written.with("properties", keys));
            }
            "name" | "description" | "start" | "id" | "help" | "as" => text,
            "idempotent" | "hidden" | "ends" | "keep_going" | "lenient" => Form::Literal(Type::Bool),
            "times" | "concurrency" | "nth" => Form::Value(Type::Int),
            "over" => Form::Value(Type::list(Type::Any)),
            "timeout" => Form::Duration,
            "convert" => Form::Schema,
            "workspace" => Form::Text,
            "vars" | "state" | "outputs" | "assign" => Form::Mapping(any.into()),
            "merge" => Form::Mapping(Form::List(any.into()).into()),
            "models" => Form::Mapping(Form::Model.into()),
            "allow" => Form::List(Form::Literal(Type::one_of(check::NAMES)).into()),
            "retry" => Keys::default()
                .required("times", Form::Literal(Type::Int))
                .optional("backoff", Form::Duration)
                .shorthand("times")
                .into(),
            "workflow" => callee(Form::Value(Type::mapping())),
            "schedule" => Keys::default()
                .required("cron", text.clone())
                .optional("tz", text)
                .optional("overlap", Form::Literal(triggers::one_of(triggers::OVERLAPS)))
                .optional("catch_up", Form::Literal(triggers::one_of(triggers::CATCH_UPS)))
                .optional("input", Form::Mapping(any.into()))
                .shorthand("cron")
                .into(),
            "webhook" => Keys::default()
                .required("secret", text.clone())
                .optional("name", text.clone())
                .optional("scheme", Form::Literal(triggers::one_of(triggers::SCHEMES)))
                .optional("header", text.clone())
                .optional("if", text)
                .optional("input", Form::Mapping(any.into()))
                .shorthand("secret")
                .into(),
            "on_failure" => callee(Form::Literal(Type::mapping())),
            "limits" => Keys::default()
                .optional("visits", Form::Literal(Type::Int))
                .optional("tokens", Form::Literal(Type::Int))
                .optional("cost", Form::Literal(Type::Number))
                .optional("time", Form::Duration)
                .into(),
            "collect" | "output" => any,
            _ => Form::Literal(Type::Any),
        };
        self.form(&form)
    }
}
