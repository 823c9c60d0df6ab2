//! Respells Agt's XML as the canvas that it stands for.

use super::element::Element;
use super::model::Kind;
use crate::document::Tree;
use crate::import::mapping::Mapping;
use crate::object;
use crate::value::Value;

pub(super) fn canvas(root: &Element) -> Tree {
    let mut canvas = attributes(root);
    canvas.put("nodes", each(root, "node", node));
    canvas.put("edges", each(root, "edge", edge));
    canvas.tree()
}

fn attributes(element: &Element) -> Mapping {
    let mut mapping = Mapping::new(element.span);
    element.attributes.iter().for_each(|(name, value)| mapping.set(name, value.as_str()));
    mapping
}

fn each(parent: &Element, name: &str, respell: impl Fn(&Element) -> Tree) -> Tree {
    Tree::list(parent.span, parent.all(name).map(respell))
}

fn wrapped(key: &str, inner: Tree) -> Tree {
    let mut mapping = Mapping::new(inner.span);
    mapping.put(key, inner);
    mapping.tree()
}

fn edge(edge: &Element) -> Tree {
    let either = |one, other| edge.get(one).or(edge.get(other));
    let ends = object! {
        "sourceNodeID": either("from", "source"),
        "targetNodeID": either("to", "target"),
        "sourcePortID": either("port", "sourcePort"),
    };
    Tree::of(edge.span, ends)
}

fn node(element: &Element) -> Tree {
    let written = element.get("type").unwrap_or_default();
    let kind = Kind::of(written);
    let mut data = Mapping::new(element.span);
    data.set("nodeMeta", object! {"title": element.get("title")});
    data.set("toolName", element.get("toolName"));
    data.put("inputs", inputs(element, kind));
    data.put("outputs", each(element, "out", declaration));
    let mut node = attributes(element);
    node.put("data", data.tree());
    node.put("blocks", element.child("blocks").map(|blocks| each(blocks, "node", self::node)));
    node.put("edges", element.child("edges").map(|edges| each(edges, "edge", edge)));
    node.tree()
}

fn inputs(node: &Element, kind: Kind) -> Tree {
    let span = node.span;
    let text = |name| node.child(name).map(|child| Tree::of(child.span, child.text()));
    let mut inputs = Mapping::new(span);
    inputs.put("inputParameters", each(node, "in", parameter));
    inputs.put("batch", node.child("batch").map(batch));
    let model = node.all("model").map(|model| Tree::of(model.span, object! {"name": "model", "input": model.text()}));
    inputs.put("llmParam", Tree::list(span, model.chain(node.all("param").map(parameter))));
    match kind {
        Kind::End => {
            let parameters = node.children.iter().filter(|child| child.name == "in" || child.name == "out");
            inputs.put("inputParameters", Tree::list(span, parameters.map(parameter)));
        }
        Kind::Code => {
            inputs.put("code", text("code"));
            inputs.set("language", node.child("code").and_then(|code| code.get("language")));
        }
        Kind::Selector => {
            inputs.put("branches", each(node, "branch", |branch| wrapped("condition", conditions(branch))))
        }
        Kind::Loop | Kind::Batch => {
            for setting in node.all("param") {
                inputs.put(setting.get("name").unwrap_or_default(), Tree::of(setting.span, value(setting)));
            }
            inputs.put("variableParameters", each(node, "var", parameter));
        }
        Kind::SetVariable => {
            let sides = |set: &Element| Tree::of(set.span, object! {"left": left(set), "right": right(set)});
            inputs.put("inputParameters", each(node, "in", sides));
        }
        Kind::Assign => {
            let sides = |set: &Element| {
                let global = format!("global:{}", set.get("path").or(set.get("name")).unwrap_or_default());
                Tree::of(set.span, object! {"left": reference(&global, None), "input": value(set)})
            };
            inputs.put("inputParameters", each(node, "in", sides));
        }
        Kind::Intent => {
            let intent =
                |one: &Element| Tree::of(one.span, object! {"name": one.get("name"), "description": one.text()});
            inputs.put("intents", each(node, "intent", intent));
        }
        Kind::Text => {
            inputs.set("method", node.get("method"));
            inputs.put("concatParams", text("result").map(|result| wrapped("concatResult", result)));
        }
        Kind::Http => {
            let mut request = Mapping::new(span);
            request.put("method", text("method"));
            request.put("url", text("url"));
            inputs.put("apiInfo", request.tree());
            let header = |header: &Element| {
                let value = header.get("value").unwrap_or(header.text());
                Tree::of(header.span, object! {"name": header.get("name"), "input": value})
            };
            inputs.put("headers", each(node, "header", header));
            inputs.put("body", node.child("body").filter(|body| !body.text().is_empty()).map(body));
        }
        Kind::Call => inputs.set("workflowId", node.get("workflowId")),
        Kind::Aggregate => {
            let group = |group: &Element| {
                let mut respelt = attributes(group);
                respelt.put("variables", each(group, "var", |var| Tree::of(var.span, value(var))));
                respelt.tree()
            };
            inputs.put("mergeGroups", each(node, "group", group));
        }
        Kind::Output => inputs.put("content", text("content")),
        _ => {}
    }
    inputs.tree()
}

fn body(body: &Element) -> Tree {
    let respelt = match body.get("type").unwrap_or("JSON").to_uppercase().as_str() {
        "JSON" => object! {"bodyType": "JSON", "bodyData": object! {"json": body.text()}},
        "EMPTY" => object! {},
        _ => object! {"bodyType": "RAW_TEXT", "bodyData": object! {"rawText": body.text()}},
    };
    Tree::of(body.span, respelt)
}

fn batch(batch: &Element) -> Tree {
    let mut respelt = attributes(batch);
    respelt.put("input", batch.child("input").map(|input| Tree::of(input.span, value(input))));
    respelt.put("filter", batch.child("filter").map(conditions));
    respelt.tree()
}

fn conditions(branch: &Element) -> Tree {
    let condition =
        |one: &Element| Tree::of(one.span, object! {"operator": one.get("op"), "left": left(one), "right": right(one)});
    let mut respelt = attributes(branch);
    let itself = branch.get("op").is_some() && branch.child("cond").is_none();
    respelt.put("conditions", if itself { condition(branch) } else { each(branch, "cond", condition) });
    respelt.tree()
}

fn left(element: &Element) -> Value {
    match element.child("left") {
        Some(left) => value(left),
        None => reference(element.get("left").unwrap_or_default().trim_start_matches("ref:"), element.get("left_type")),
    }
}

fn right(element: &Element) -> Value {
    let (written, declared) = (element.get("right").unwrap_or_default(), element.get("right_type"));
    match (element.child("right"), written.strip_prefix("ref:")) {
        (Some(right), _) => value(right),
        (None, Some(path)) => reference(path, declared),
        (None, None) => literal(written.strip_prefix("literal:").unwrap_or(written), declared),
    }
}

fn parameter(element: &Element) -> Tree {
    Tree::of(element.span, object! {"name": element.get("name"), "input": value(element)})
}

fn value(element: &Element) -> Value {
    match element.get("ref").filter(|path| !path.is_empty()) {
        Some(path) => reference(path, element.get("type")),
        None => literal(element.get("literal").unwrap_or(element.text()), element.get("type")),
    }
}

fn literal(text: &str, declared: Option<&str>) -> Value {
    object! {"type": declared.unwrap_or("string"), "value": object! {"type": "literal", "content": text}}
}

fn reference(written: &str, declared: Option<&str>) -> Value {
    let (first, path) = written.split_once('.').unwrap_or((written, ""));
    let content = match written.strip_prefix("global:") {
        Some(name) => object! {"source": "global_variable_app", "path": name.split('.').collect::<Value>()},
        None if matches!(first, "loop-item" | "loop-index") => object! {"source": first, "name": path},
        None => object! {"source": "block-output", "blockID": first, "name": path},
    };
    object! {"type": declared, "value": object! {"type": "ref", "content": content}}
}

fn declaration(out: &Element) -> Tree {
    let mut declared = attributes(out);
    declared.set("defaultValue", out.get("default").unwrap_or(out.text()));
    if out.get("ref").is_some_and(|path| !path.is_empty()) {
        declared.set("input", value(out));
    }
    let fields = out.child("field").map(|_| each(out, "field", declaration));
    match (out.get("type"), fields) {
        (Some("list" | "array"), Some(fields)) => {
            let mut item = Mapping::new(out.span);
            item.set("type", "object");
            item.put("schema", fields);
            declared.put("schema", item.tree());
        }
        (Some("list" | "array"), None) => declared.set("schema", object! {"type": out.get("itemType")}),
        (_, fields) => declared.put("schema", fields),
    }
    declared.tree()
}
