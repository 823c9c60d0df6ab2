//! The body of a request. It shares its texts with the conversation, which is copied only into the bytes sent.

use serde::de::IgnoredAny;
use wf_dsl::{Text, Value, object};

use super::dialect::{Dialect, Format};
use super::names::Names;
use crate::model::reply::ECHO;
use crate::model::request::Request;

pub(super) fn of(request: &Request, model: &str, provider: &str, names: &Names, dialect: Dialect) -> Value {
    let streams = dialect.streams(request);
    let messages: Value = request.messages.items().iter().map(|each| message(each, provider, names)).collect();
    let tools: Value = request.tools.items().iter().map(|each| tool(each, names)).collect();
    let ours = [
        ("model", Some(model.into())),
        ("messages", Some(messages)),
        ("tools", Some(tools).filter(Value::is_true)),
        ("response_format", response_format(&request.schema, dialect.format)),
        ("stream_options", (streams && !dialect.refuses_stream_options).then(|| object! {"include_usage": true})),
    ];
    let ours = ours.into_iter().filter_map(|(key, value)| Some((Text::from(key), value?)));
    let theirs = request.fields.fields().iter().map(|(key, value)| match &**key {
        "max_tokens" if dialect.wants_max_completion_tokens => ("max_completion_tokens".into(), value.clone()),
        _ => (key.clone(), value.clone()),
    });
    Value::object(ours.chain(theirs).chain([("stream".into(), streams.into())]))
}

fn response_format(schema: &Value, format: Format) -> Option<Value> {
    match format {
        _ if schema.is_null() => None,
        // `strict` would refuse every schema with an optional field.
        Format::JsonSchema => {
            Some(object! {"type": "json_schema", "json_schema": object! {"name": "reply", "schema": schema}})
        }
        Format::JsonObject => Some(object! {"type": "json_object"}),
        Format::None => None,
    }
}

fn tool(tool: &Value, names: &Names) -> Value {
    let (name, description) = (tool.field("name").to_text(), tool.field("description"));
    let legal = names.legal(&name);
    // The prompt knows a tool by its own name.
    let description = if legal == name { description.to_text() } else { format!("`{name}`: {description}").into() };
    let parameters = match tool.field("parameters") {
        given if given.is_true() => given.clone(),
        _ => object! {"type": "object", "properties": object! {}},
    };
    let function = object! {"name": legal, "description": description, "parameters": parameters};
    object! {"type": "function", "function": function}
}

fn message(message: &Value, provider: &str, names: &Names) -> Value {
    if [ECHO, "tool_calls", "name"].iter().all(|key| message.get(key).is_none()) {
        return message.clone();
    }
    let echo = message.get(ECHO).filter(|echo| echo.field("provider").as_str() == Some(provider));
    let echo = echo.unwrap_or(&Value::Null);
    let fields = message.fields().iter().filter_map(|(key, value)| {
        let value = match &**key {
            ECHO => return None,
            "tool_calls" if !value.is_true() => return None,
            "tool_calls" => {
                let echoes = echo.field("calls").items().iter().chain(std::iter::repeat(&Value::Null));
                value.items().iter().zip(echoes).map(|(call, echo)| tool_call(call, echo, names)).collect()
            }
            "name" if message.field("role").as_str() == Some("tool") => names.legal(&value.to_text()).into(),
            _ => value.clone(),
        };
        Some((key.clone(), value))
    });
    Value::object(fields.chain(echo.field("fields").fields().iter().cloned()))
}

fn tool_call(call: &Value, echo: &Value, names: &Names) -> Value {
    let function = call.field("function");
    let mut arguments = function.field("arguments").to_text();
    // Servers that parse past arguments refuse the whole conversation for one broken call.
    if arguments.trim().is_empty() {
        arguments = "{}".into();
    } else if !is_json_object(&arguments) {
        arguments = object! {"invalid_json": arguments}.to_text();
    }
    let function = object! {"name": names.legal(&function.field("name").to_text()), "arguments": arguments};
    Value::object(call.with("function", function).fields().iter().chain(echo.fields()).cloned())
}

pub(super) fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}
