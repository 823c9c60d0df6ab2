//! The tools that an agent is offered, as a model is told of them.

use wf_dsl::catalogue::{Keys, ToolSignature};
use wf_dsl::{EXIT_TOOL, Plan, TRANSITION_TOOL, Type, Value, object, schema};
use wf_engine::Choice;

use crate::tools::Toolbox;

pub(super) const HUMAN_TOOL: &str = "query_human";

/// The tools that the agent loop answers itself.
pub(crate) fn own_tools() -> [ToolSignature; 3] {
    let tool = |name: &str, description: &str, parameters: Type| ToolSignature {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: schema::of_type(&parameters),
        spellings: &[],
        options: Keys::default(),
        writes: false,
    };
    [
        tool(
            TRANSITION_TOOL,
            "Hands the work on to another state.",
            Type::object([("state", Type::String), ("message", Type::String)]),
        ),
        tool(
            EXIT_TOOL,
            "Ends your task. `message` is its result.",
            Type::object([("message", Type::String.optional())]),
        ),
        tool(HUMAN_TOOL, "Asks the user a question, and gives the answer.", Type::object([("prompt", Type::String)])),
    ]
}

/// `listed` is what MCP servers have said of their tools.
pub(super) fn offered(toolbox: &Toolbox, arguments: &Value, listed: &Value, choices: &[Choice], plan: &Plan) -> Value {
    let own = own_tools();
    let describe = |tool: &Value| {
        let name = tool.field("name").as_str().filter(|name| *name != TRANSITION_TOOL)?;
        if let Some(callee) = tool.field("workflow").as_usize().and_then(|at| plan.workflows.get(at)) {
            let mut inputs = callee.inputs.clone();
            inputs.0.retain(|input| tool.field("options").field("with").get(&input.name).is_none());
            return Some(
                object! {"name": name, "description": callee.description.clone(), "parameters": inputs.json_schema()},
            );
        }
        if let Some(plugin) = tool.get("plugin") {
            let said = |key| {
                [plugin, listed.field(name)].map(|source| source.field(key)).into_iter().find(|said| said.is_true())
            };
            let parameters = said("parameters").cloned().unwrap_or_else(|| schema::of_type(&Type::mapping()));
            let parameters = without(parameters, tool.field("options").field("with"));
            let description = said("description").map(Value::to_text).unwrap_or_default();
            return Some(object! {"name": name, "description": description, "parameters": parameters});
        }
        let signature = toolbox.signature(name).or_else(|| own.iter().find(|own| own.name == name))?;
        Some(object! {"name": name, "description": signature.description.as_str(), "parameters": &signature.parameters})
    };
    let transition = (!choices.is_empty()).then(|| transition(choices));
    transition.into_iter().chain(arguments.field("tools").items().iter().filter_map(describe)).collect()
}

/// A schema of parameters, less those that `fixed` gives.
fn without(parameters: Value, fixed: &Value) -> Value {
    if !fixed.is_true() {
        return parameters;
    }
    let properties = parameters.field("properties").fields().iter().filter(|(name, _)| fixed.get(name).is_none());
    let required = parameters.field("required").items().iter().filter(|name| fixed.get(&name.to_text()).is_none());
    let (properties, required) = (Value::object(properties.cloned()), required.cloned().collect::<Value>());
    parameters.with("properties", properties).with("required", required)
}

fn transition(choices: &[Choice]) -> Value {
    let line = |choice: &Choice| match choice.description.as_str() {
        "" => format!("\n- {}", choice.name),
        description => format!("\n- {}: {description}", choice.name),
    };
    let states: String = choices.iter().map(line).collect();
    let description = format!(
        "Ends your turn, and hands the work on to another state. `message` is all that it will see of your work. The states:{states}"
    );
    let parameters = Type::object([
        ("state", Type::one_of(choices.iter().map(|choice| choice.name.as_str()))),
        ("message", Type::String),
    ]);
    object! {"name": TRANSITION_TOOL, "description": description, "parameters": schema::of_type(&parameters).with("additionalProperties", false)}
}
