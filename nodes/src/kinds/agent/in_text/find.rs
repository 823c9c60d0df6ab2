//! Finds a tool call in a reply's text. The first form that names a tool which the agent has wins.

use std::sync::LazyLock;

use regex::Regex;
use wf_dsl::{Text, Value, schema};

use super::{blocks, sloppy};

const NAME_KEYS: [&str; 4] = ["name", "tool", "tool_name", "action"];
const ARGUMENT_KEYS: [&str; 6] = ["arguments", "args", "parameters", "input", "tool_input", "action_input"];
/// Of each form. A try may read all the rest of the text, so there are few of them.
const MOST_TRIES: usize = 32;

/// A tool's name, and its arguments as JSON.
type Found = (Text, Text);

/// What may stand before a tag's name: an XML namespace, or the mark that DeepSeek leaks.
const PREFIX: &str = r"(?:[\w.-]+:|[｜|]+DSML[｜|]+)?";

fn pattern(text: &str) -> Option<Regex> {
    Regex::new(&text.replace("PREFIX", PREFIX)).ok()
}

static WRAPPER: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(r"<PREFIXtool_call>\s*"));
static INVOKE: LazyLock<Option<Regex>> =
    LazyLock::new(|| pattern(r#"(?s)<PREFIXinvoke\s+name\s*=\s*["']([^"']+)["'][^>]*?(?:/>|>(.*?)</PREFIXinvoke>)"#));
static PARAMETER: LazyLock<Option<Regex>> =
    LazyLock::new(|| pattern(r#"(?s)<PREFIXparameter\s+name\s*=\s*["']([^"']+)["'][^>]*>(.*?)</PREFIXparameter>"#));
static ACTION: LazyLock<Option<Regex>> =
    LazyLock::new(|| pattern(r"(?s)Action\**:[\s*`]*([\w.-]+).*?Action Input\**:[^{]*"));
static FUNCTION: LazyLock<Option<Regex>> = LazyLock::new(|| pattern(r"([A-Za-z0-9_-]+)\(\s*\{"));

pub(super) fn call(text: &str, tools: &[Value]) -> Option<Found> {
    let named = |name: &str| tools.iter().find(|tool| tool.field("name").as_str() == Some(name));
    let tool =
        |name: &str| named(name).or_else(|| named(name.strip_prefix("mcp__").filter(|rest| rest.contains("__"))?));
    let as_json =
        |text: &str| in_object(&sloppy::leading(&text[text.find('{')?..])?.0).filter(|(name, _)| tool(name).is_some());
    let object_after =
        |name: &str, at: usize| Some((tool(name).map(|_| name.into())?, sloppy::leading(text.get(at..)?)?.0.to_text()));
    let matches = |form: &'static Option<Regex>| form.iter().flat_map(|form| form.captures_iter(text));
    as_json(text)
        .or_else(|| blocks(text).take(MOST_TRIES).find_map(|(_, body)| as_json(&body)))
        .or_else(|| matches(&WRAPPER).take(MOST_TRIES).find_map(|found| as_json(&text[found.get_match().end()..])))
        .or_else(|| {
            matches(&INVOKE).take(MOST_TRIES).find_map(|found| {
                let parameters = found.get(2).map_or("", |inside| inside.as_str());
                Some((found[1].into(), typed(parameters, tool(&found[1])?).to_text()))
            })
        })
        .or_else(|| {
            matches(&ACTION).take(MOST_TRIES).find_map(|found| object_after(&found[1], found.get_match().end()))
        })
        .or_else(|| {
            let called = matches(&FUNCTION).filter(|found| tool(&found[1]).is_some());
            called.take(MOST_TRIES).find_map(|found| object_after(&found[1], found.get_match().end() - 1))
        })
}

fn in_object(object: &Value) -> Option<Found> {
    let function = object.field("function");
    let named = NAME_KEYS.into_iter().find_map(|key| Some((key, object.get(key)?.as_str()?)));
    let (name_key, name) = named.or_else(|| Some(("function", function.get("name")?.as_str()?)))?;
    let arguments = match ARGUMENT_KEYS.iter().find_map(|key| object.get(key)).or(function.get("arguments")) {
        Some(Value::Null) => "{}".into(),
        Some(Value::Text(inner)) if inner.trim_start().starts_with('{') => {
            sloppy::leading(inner.trim_start()).map_or_else(|| inner.clone(), |(arguments, _)| arguments.to_text())
        }
        Some(given) => given.to_text(),
        None => Value::object(object.fields().iter().filter(|(key, _)| &**key != name_key).cloned()).to_text(),
    };
    Some((name.into(), arguments))
}

/// The `parameter` elements, each read as the tool's schema says.
fn typed(elements: &str, tool: &Value) -> Value {
    let parameters = PARAMETER.iter().flat_map(|form| form.captures_iter(elements));
    Value::object(parameters.map(|found| {
        let (name, written) = (&found[1], found[2].trim());
        let takes = tool.field("parameters").field("properties").get(name).map(schema::to_type);
        (Text::from(name), takes.map_or_else(|| written.into(), |takes| takes.read(written)))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Option<String> {
        let tools =
            r#"[{"name": "look", "parameters": {"properties": {"n": {"type": "integer"}, "id": {"type": "string"}}}}]"#;
        call(text, Value::parse_json(tools).unwrap().items()).map(|(name, arguments)| format!("{name} {arguments}"))
    }

    #[test]
    fn every_form_gives_the_same_call() {
        let forms = [
            r#"Let's see. {"name": "look", "arguments": {"n": 2, "id": "7"}} Done."#,
            "Given {\"name\": \"plum\"}:\n```json\n{\"tool\": \"look\", \"n\": 2, \"id\": \"7\"}\n```",
            "{'action': 'look', 'action_input': {'n': 2, 'id': '7',},}",
            r#"{x} <x:tool_call> {"function": {"name": "look", "arguments": "{\"n\": 2, \"id\": \"7\"}"}}</x:tool_call>"#,
            "<invoke name=\"look\">\n<parameter name=\"n\"> 2 </parameter><parameter name=\"id\">7</parameter></invoke>",
            r#"<｜｜DSML｜｜invoke name="look"><｜｜DSML｜｜parameter name="n" string="false">2</｜｜DSML｜｜parameter><｜｜DSML｜｜parameter name="id">7</｜｜DSML｜｜parameter></｜｜DSML｜｜invoke>"#,
            "Thought: hm.\nAction: look\nAction Input: {\"n\": 2, \"id\": \"7\"}",
            r#"我来调用look({"n": 2, "id": "7"})"#,
        ];
        for form in forms {
            assert_eq!(found(form).as_deref(), Some(r#"look {"n":2,"id":"7"}"#), "{form}");
        }
    }

    #[test]
    fn tags_that_are_never_closed_are_not_searched_without_end() {
        // Each search reads to the end for the first tag's close, and then gives the second tag.
        let after = |pairs| r#"<invoke name="a"><invoke name="b"/>"#.repeat(pairs) + r#"<invoke name="look"/>"#;
        assert_eq!(found(&after(MOST_TRIES - 1)).as_deref(), Some("look {}"));
        assert_eq!(found(&after(MOST_TRIES)), None);
    }

    #[test]
    fn text_that_names_no_tool_holds_no_call() {
        for text in [r#"{"name": "quince", "arguments": {}}"#, "overlook({\"n\": 1})", "look(", "Action: look", "{{{{"]
        {
            assert_eq!(found(text), None, "{text}");
        }
    }
}
