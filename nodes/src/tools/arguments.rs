//! A tool's parameters, and a call's arguments.
//! Models that call tools in plain text give numbers and booleans as text, so those are taken too.

use wf_dsl::catalogue::ToolSignature;
use wf_dsl::{Text, Type, Value, object, schema};
use wf_engine::{Failure, FailureKind};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadArgument(String);

impl From<BadArgument> for Failure {
    fn from(error: BadArgument) -> Failure {
        Failure::new(FailureKind::Tool, error.0)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a>(pub(crate) &'a Value);

impl Arguments<'_> {
    /// Text that may be empty. Any other value counts as a template would show it.
    pub(crate) fn content(self, name: &str) -> Result<Text, BadArgument> {
        match self.0.field(name) {
            Value::Null => Err(BadArgument(format!("`{name}` is missing; give it as text"))),
            value => Ok(value.to_text()),
        }
    }

    /// Empty text counts as left out: some models fill in every argument.
    pub(crate) fn optional(self, name: &str) -> Result<Option<Text>, BadArgument> {
        match self.0.field(name) {
            value @ (Value::List(_) | Value::Object(_)) => Err(wrong(name, "text", value)),
            value => Ok(Some(value.to_text()).filter(|text| !text.is_empty())),
        }
    }

    pub(crate) fn required(self, name: &str) -> Result<Text, BadArgument> {
        self.optional(name)?.ok_or_else(|| BadArgument(format!("`{name}` is missing or empty; give it as text")))
    }

    pub(crate) fn path(self) -> Result<Text, BadArgument> {
        self.required("path")
    }

    /// A number from 1. Zero counts as left out.
    pub(crate) fn count(self, name: &str) -> Result<Option<usize>, BadArgument> {
        let value = self.read(name, Type::Int);
        match value.as_f64() {
            None if value.is_null() => Ok(None),
            Some(count) if count >= 0.0 && count.fract() == 0.0 => Ok(Some(count as usize).filter(|count| *count > 0)),
            _ => Err(wrong(name, "a whole number from 1", &value)),
        }
    }

    /// A number from 0, which must be there.
    pub(crate) fn index(self, name: &str) -> Result<usize, BadArgument> {
        let value = self.read(name, Type::Int);
        let index = value.as_f64().filter(|index| *index >= 0.0 && index.fract() == 0.0);
        index.map(|index| index as usize).ok_or_else(|| wrong(name, "a whole number from 0", &value))
    }

    pub(crate) fn flag(self, name: &str) -> Result<bool, BadArgument> {
        match self.read(name, Type::Bool) {
            Value::Null => Ok(false),
            Value::Bool(flag) => Ok(flag),
            value => Err(wrong(name, "true or false", &value)),
        }
    }

    /// A list of texts, or one alone.
    pub(crate) fn texts(self, name: &str) -> Result<Vec<Text>, BadArgument> {
        let value = self.read(name, Type::list(Type::String));
        let Some(items) = value.as_list() else { return Ok(self.optional(name)?.into_iter().collect()) };
        let text = |item: &Value| match item {
            Value::Text(_) | Value::Number(_) => Ok(item.to_text()),
            _ => Err(wrong(name, "a list of texts", &value)),
        };
        items.iter().map(text).collect()
    }

    fn read(self, name: &str, wanted: Type) -> Value {
        match self.0.field(name) {
            Value::Text(text) => wanted.optional().read(text),
            value => value.clone(),
        }
    }
}

fn wrong(name: &str, wanted: &str, found: &Value) -> BadArgument {
    BadArgument(format!("`{name}` must be {wanted}, but it is {}", found.preview()))
}

/// `parameters` are (name, type, description), and one whose type is optional may be left out.
pub(crate) fn signature(name: &str, description: &str, parameters: &[(&str, Type, &str)]) -> ToolSignature {
    const SPELLINGS: &[(&str, &str)] =
        &[("file_path", "path"), ("filepath", "path"), ("filename", "path"), ("directory", "path")];
    let described = |(name, wanted, description): &(&str, Type, &str)| {
        (name.to_string(), schema::of_type(wanted.required()).with("description", *description))
    };
    let required = parameters.iter().filter(|(_, wanted, _)| !wanted.is_optional()).map(|(name, ..)| *name);
    let parameters = object! {
        "type": "object",
        "properties": Value::object(parameters.iter().map(described)),
        "required": required.collect::<Value>(),
    };
    ToolSignature { spellings: SPELLINGS, ..ToolSignature::new(name, description, parameters) }
}
