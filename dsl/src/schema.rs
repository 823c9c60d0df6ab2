//! Types as JSON Schemas and back. A node's `schema` reaches it as a JSON Schema, however it was written.

use std::sync::Arc;

use crate::object;
use crate::types::{Fields, Type};
use crate::value::{Text, Value, shorten};

/// The keywords by which an object may have fields that its `properties` do not name.
const ADD_FIELDS: [&str; 6] = ["patternProperties", "allOf", "$ref", "then", "else", "dependentSchemas"];

pub fn of_type(source: &Type) -> Value {
    match source {
        Type::Any => object! {},
        Type::String | Type::File => object! {"type": "string"},
        Type::Int => object! {"type": "integer"},
        Type::Number => object! {"type": "number"},
        Type::Bool => object! {"type": "boolean"},
        Type::List(item) => object! {"type": "array", "items": of_type(item)},
        Type::OneOf(options) => object! {"type": "string", "enum": options.iter().cloned().collect::<Value>()},
        Type::Optional(inner) => object! {"anyOf": vec![of_type(inner), object! {"type": "null"}]},
        Type::Object(fields) => {
            let required = fields.known.iter().filter(|(_, field)| !field.is_optional()).map(|(name, _)| name.clone());
            object! {
                "type": "object",
                "properties": Value::object(fields.known.iter().map(|(name, field)| (name.clone(), of_type(field)))),
                "required": required.collect::<Value>(),
            }
        }
    }
}

/// What the checker can tell of a schema's values. What it cannot follow is `any`.
pub fn to_type(schema: &Value) -> Type {
    let either = |options: Vec<Value>| {
        let (nulls, others): (Vec<Value>, Vec<Value>) =
            options.into_iter().partition(|option| option.field("type").as_str() == Some("null"));
        let common = Type::common(others.iter().map(to_type));
        if nulls.is_empty() { common } else { common.optional() }
    };
    if let Some(options) = schema.get("anyOf").or(schema.get("oneOf")) {
        return either(options.items().to_vec());
    }
    if let Some(names) = schema.field("type").as_list() {
        return either(names.iter().map(|name| schema.with("type", name)).collect());
    }
    let options: Option<Vec<Text>> =
        schema.field("enum").items().iter().map(|one| one.as_str().map(Text::from)).collect();
    if let Some(options) = options.filter(|options| !options.is_empty()) {
        return Type::one_of(options);
    }
    match schema.field("type").as_str().or(schema.get("properties").map(|_| "object")) {
        Some("string") => Type::String,
        Some("integer") => Type::Int,
        Some("number") => Type::Number,
        Some("boolean") => Type::Bool,
        // Beside `prefixItems`, `items` speaks only of the rest.
        Some("array") if schema.get("prefixItems").is_some() => Type::list(Type::Any),
        Some("array") => Type::list(to_type(schema.field("items"))),
        Some("object") => {
            let required = schema.field("required").items();
            let field = |(name, field): &(Text, Value)| {
                let field = to_type(field);
                (name.clone(), if required.contains(&name.clone().into()) { field } else { field.optional() })
            };
            let properties = schema.field("properties").fields();
            let open = properties.is_empty()
                || schema.get("additionalProperties").is_some_and(|more| more.as_bool() != Some(false))
                || ADD_FIELDS.iter().any(|keyword| schema.get(keyword).is_some())
                || required.iter().any(|name| schema.field("properties").get(&name.to_text()).is_none());
            Type::Object(Arc::new(Fields { known: properties.iter().map(field).collect(), open }))
        }
        _ => Type::Any,
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum SchemaError {
    #[error("this is not a valid JSON Schema: {0}")]
    Invalid(String),
    #[error("{}", .0.join("; "))]
    Broken(Vec<String>),
}

fn validator(schema: &Value) -> Result<jsonschema::Validator, SchemaError> {
    let schema = serde_json::to_value(schema).unwrap_or_default();
    jsonschema::validator_for(&schema).map_err(|error| SchemaError::Invalid(error.to_string()))
}

pub(crate) fn check_schema(schema: &Value) -> Result<(), SchemaError> {
    validator(schema).map(drop)
}

/// Holds `value` against `schema`, and lists the first few ways in which it departs.
pub fn validate(schema: &Value, value: &Value) -> Result<(), SchemaError> {
    let (validator, value) = (validator(schema)?, serde_json::to_value(value).unwrap_or_default());
    let describe = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
        "" => shorten(&error.to_string(), 300),
        path => format!("at {path}: {}", shorten(&error.to_string(), 300)),
    };
    let faults: Vec<String> = validator.iter_errors(&value).take(5).map(describe).collect();
    if faults.is_empty() { Ok(()) } else { Err(SchemaError::Broken(faults)) }
}
