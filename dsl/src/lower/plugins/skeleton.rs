//! The Python file that a user fills in to supply a plugin.

use std::path::PathBuf;

use super::find::FOLDER;
use super::python::{identifier, is_identifier};
use crate::files::beside;
use crate::types::Type;
use crate::value::{Text, Value};

/// A tool that a workflow calls and nothing supplies.
#[derive(Debug, Clone)]
pub struct MissingPlugin {
    pub name: Text,
    /// The workflow file that calls it.
    pub caller: PathBuf,
    pub description: Text,
    pub takes: Type,
    pub gives: Type,
}

impl MissingPlugin {
    /// Where its skeleton goes.
    pub fn path(&self) -> PathBuf {
        beside(&self.caller, FOLDER).join(identifier(&self.name) + ".py")
    }

    /// Of its binding in `wf.toml`.
    pub(super) fn heading(&self) -> String {
        let is_bare = self.name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        format!("[plugins.{}]", if is_bare { self.name.to_string() } else { quoted(&self.name) })
    }

    /// Takes in another call. An argument that only one of them gives is optional.
    pub(super) fn also_takes(&mut self, other: &Type) {
        let (Some(one), Some(other)) = (self.takes.fields(), other.fields()) else {
            self.takes = if self.takes.is_any() { other.clone() } else { self.takes.clone() };
            return;
        };
        let added = other.known.iter().filter(|(name, _)| !one.known.contains_key(*name));
        self.takes = Type::object(one.known.iter().chain(added).map(|(name, field)| {
            let is_shared = one.known.contains_key(name) && other.known.contains_key(name);
            (name.clone(), if is_shared { field.clone() } else { field.clone().optional() })
        }));
    }

    pub fn skeleton(&self) -> String {
        let (function, heading) = (identifier(&self.name), self.heading());
        let variable: String = function.chars().filter(|letter| letter.is_ascii()).collect();
        let variable = format!("{}_KEY", variable.trim_matches('_').to_uppercase());
        let variable = if variable == "_KEY" { "PLUGIN_KEY" } else { &variable };
        let description = if self.description.is_empty() { &self.name } else { &self.description };
        let doc = description.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
        let unwritten =
            quoted(&format!("the plugin `{}` is not written yet: fill in {FOLDER}/{function}.py", self.name));
        let (parameters, others) = self.parameters();
        format!(
            r#"# This runs in a sandbox, with no network and no keys. To give it those, put the key in .env and this in wf.toml:
#
#   {heading}
#   sandbox = {{ network = true, env = ["{variable}"] }}
#   writes = false    # only if a call changes nothing, and so may be repeated
#
# Then read the key as os.environ["{variable}"]. Do not write it here: a run keeps a copy of this file.
from __future__ import annotations


def {function}({parameters}){returns}:
    """{doc}"""
{others}    raise NotImplementedError({unwritten})
    return {result}
"#,
            returns = hint(&self.gives).map(|hint| format!(" -> {hint}")).unwrap_or_default(),
            result = example(&self.gives, 1),
        )
    }

    /// The parameter list, and comments on what that cannot show.
    fn parameters(&self) -> (String, String) {
        let Some(fields) = self.takes.fields() else { return ("**arguments".to_owned(), String::new()) };
        let (mut required, mut optional, mut notes, mut has_others) = (Vec::new(), Vec::new(), String::new(), false);
        let mut others = "others".to_owned();
        while fields.known.contains_key(others.as_str()) {
            others.push('_');
        }
        for (name, field) in &fields.known {
            let shown = field.to_string().replace(char::is_control, " ");
            if !is_identifier(name) {
                has_others = true;
                notes += &format!("    # {others}[{}] is {shown}\n", quoted(name));
                continue;
            }
            if shown.contains(['{', '|']) {
                notes += &format!("    # {name} is {shown}\n");
            }
            match (hint(field), field.is_optional()) {
                (Some(hint), true) => optional.push(format!("{name}: {hint} = None")),
                (Some(hint), false) => required.push(format!("{name}: {hint}")),
                (None, true) => optional.push(format!("{name}=None")),
                (None, false) => required.push(name.to_string()),
            }
        }
        let all: Vec<String> =
            required.into_iter().chain(optional).chain(has_others.then(|| format!("**{others}"))).collect();
        let line = all.join(", ");
        (if line.len() <= 72 { line } else { format!("\n    {},\n", all.join(",\n    ")) }, notes)
    }
}

/// JSON's strings are Python's and TOML's too.
fn quoted(text: &str) -> String {
    Value::from(text).to_json()
}

fn hint(of: &Type) -> Option<String> {
    Some(match of {
        Type::Any => return None,
        Type::String | Type::File | Type::OneOf(_) => "str".to_owned(),
        Type::Int => "int".to_owned(),
        Type::Number => "float".to_owned(),
        Type::Bool => "bool".to_owned(),
        Type::List(item) => hint(item).map_or_else(|| "list".to_owned(), |item| format!("list[{item}]")),
        Type::Object(_) => "dict".to_owned(),
        Type::Optional(inner) => hint(inner)? + " | None",
    })
}

/// A Python value of this shape.
fn example(of: &Type, level: usize) -> String {
    match of {
        Type::Any => "None".to_owned(),
        Type::String | Type::File => quoted(""),
        Type::OneOf(options) => quoted(options.first().map_or("", |first| first)),
        Type::Int => "0".to_owned(),
        Type::Number => "0.0".to_owned(),
        Type::Bool => "False".to_owned(),
        Type::List(item) if item.is_any() => "[]".to_owned(),
        Type::List(item) => format!("[{}]", example(item, level)),
        Type::Object(fields) if fields.known.is_empty() => "{}".to_owned(),
        Type::Object(fields) => {
            let margin = "    ".repeat(level);
            let line =
                |(name, field): (&Text, _)| format!("{margin}    {}: {},\n", quoted(name), example(field, level + 1));
            format!("{{\n{}{margin}}}", fields.known.iter().map(line).collect::<String>())
        }
        Type::Optional(inner) => example(inner, level),
    }
}
