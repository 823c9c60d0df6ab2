//! The language's types: what inputs take, what nodes give, and what the checker infers.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::value::{Text, Value};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Type {
    /// Anything; also what the checker knows of a value that it cannot see into.
    #[default]
    Any,
    String,
    Int,
    Number,
    Bool,
    /// A path or a URL.
    File,
    List(Arc<Type>),
    Object(Arc<Fields>),
    OneOf(Arc<[Text]>),
    /// May be null or, as a field, left out.
    Optional(Arc<Type>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fields {
    pub known: IndexMap<Text, Type>,
    /// Whether an expression may read fields besides these.
    pub open: bool,
}

/// Where and how a value departs from a type.
#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    /// Such as `.rows[2].name`; empty for the value itself.
    pub path: String,
    pub wanted: Type,
    /// The start of the value, or none if it is missing.
    pub found: Option<String>,
}

impl Mismatch {
    /// A sentence about the value called `name`.
    pub fn about(&self, name: &str) -> String {
        let Mismatch { path, wanted, found } = self;
        match found {
            Some(found) => format!("`{name}{path}` must be {wanted}, but it is {found}"),
            None => format!("`{name}{path}` ({wanted}) is missing"),
        }
    }

    fn inside(self, step: String) -> Mismatch {
        Mismatch { path: step + &self.path, ..self }
    }
}

impl Type {
    pub fn list(item: Type) -> Type {
        Type::List(Arc::new(item))
    }

    /// An object with these fields and no others.
    pub fn object<K: Into<Text>>(fields: impl IntoIterator<Item = (K, Type)>) -> Type {
        let known = fields.into_iter().map(|(name, field)| (name.into(), field)).collect();
        Type::Object(Arc::new(Fields { known, open: false }))
    }

    /// An object whose fields are not known.
    pub fn mapping() -> Type {
        Type::Object(Arc::new(Fields { known: IndexMap::new(), open: true }))
    }

    pub fn one_of<K: Into<Text>>(options: impl IntoIterator<Item = K>) -> Type {
        Type::OneOf(options.into_iter().map(Into::into).collect())
    }

    #[must_use]
    pub fn optional(self) -> Type {
        if self.is_optional() { self } else { Type::Optional(Arc::new(self)) }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Type::Optional(_))
    }

    /// This type without its `?`.
    pub fn required(&self) -> &Type {
        if let Type::Optional(inner) = self { inner } else { self }
    }

    pub fn fields(&self) -> Option<&Fields> {
        if let Type::Object(fields) = self.required() { Some(fields) } else { None }
    }

    pub fn field(&self, name: &str) -> Option<&Type> {
        self.fields()?.known.get(name)
    }

    pub fn is_text(&self) -> bool {
        matches!(self.required(), Type::String | Type::File | Type::OneOf(_))
    }

    pub fn is_number(&self) -> bool {
        matches!(self.required(), Type::Int | Type::Number)
    }

    pub fn is_any(&self) -> bool {
        matches!(self.required(), Type::Any)
    }

    pub fn of(value: &Value) -> Type {
        match value {
            Value::Null => Type::Any,
            Value::Bool(_) => Type::Bool,
            Value::Number(number) if number.is_f64() => Type::Number,
            Value::Number(_) => Type::Int,
            Value::Text(_) => Type::String,
            Value::List(list) => Type::list(Type::common(list.iter().map(Type::of))),
            Value::Object(object) => {
                Type::object(object.entries().iter().map(|(key, value)| (key.clone(), Type::of(value))))
            }
        }
    }

    /// The one type that all of these have, or else `any`.
    pub fn common(types: impl IntoIterator<Item = Type>) -> Type {
        let either = |one: Type, other: Type| match (one, other) {
            (one, other) if one == other => one,
            (one, other) if one.is_number() && other.is_number() => Type::Number,
            (one, other) if one.is_text() && other.is_text() => Type::String,
            _ => Type::Any,
        };
        types.into_iter().reduce(either).unwrap_or_default()
    }

    /// Whether some value of this type could be one of `wanted`. Only a sure mismatch is false.
    pub fn may_fit(&self, wanted: &Type) -> bool {
        match (self.required(), wanted.required()) {
            (Type::Any, _) | (_, Type::Any) | (Type::Bool, Type::Bool) => true,
            (Type::OneOf(given), Type::OneOf(options)) => given.iter().any(|text| options.contains(text)),
            (Type::List(given), Type::List(wanted)) => given.may_fit(wanted),
            (Type::Object(given), Type::Object(wanted)) => wanted.known.iter().all(|(name, wanted)| {
                given.known.get(name).map_or(given.open || wanted.is_optional(), |given| given.may_fit(wanted))
            }),
            (given, wanted) => given.is_text() && wanted.is_text() || given.is_number() && wanted.is_number(),
        }
    }

    /// The first place where `value` departs from this type. Fields that the type does not name may be there.
    pub fn check(&self, value: &Value) -> Result<(), Mismatch> {
        let fits = match (self.required(), value) {
            (_, Value::Null) if self.is_optional() => true,
            (Type::Any, _) | (Type::String | Type::File, Value::Text(_)) => true,
            (Type::Bool, Value::Bool(_)) | (Type::Number, Value::Number(_)) => true,
            (Type::Int, Value::Number(number)) => !number.is_f64(),
            (Type::OneOf(options), Value::Text(text)) => options.contains(text),
            (Type::List(item), Value::List(_)) if item.is_any() => true,
            (Type::List(item), Value::List(list)) => {
                let check = |(at, value)| item.check(value).map_err(|fault| fault.inside(format!("[{at}]")));
                return list.iter().enumerate().try_for_each(check);
            }
            (Type::Object(fields), Value::Object(object)) => {
                return fields.known.iter().try_for_each(|(name, wanted)| {
                    let checked = match object.get(name) {
                        Some(value) => wanted.check(value),
                        None if wanted.is_optional() => Ok(()),
                        None => Err(Mismatch { path: String::new(), wanted: wanted.clone(), found: None }),
                    };
                    checked.map_err(|fault| fault.inside(format!(".{name}")))
                });
            }
            _ => false,
        };
        if fits {
            Ok(())
        } else {
            Err(Mismatch { path: String::new(), wanted: self.clone(), found: Some(value.preview()) })
        }
    }

    /// Reads what a person typed as a value of this type: text stays as it is, and all else is JSON.
    /// What cannot be read so stays text, for [`Type::check`] to refuse.
    pub fn read(&self, typed: &str) -> Value {
        if self.is_text() {
            return typed.into();
        }
        let trimmed = typed.trim();
        let read = match (self.required(), trimmed.to_ascii_lowercase().as_str()) {
            (_, "") if self.is_optional() => Some(Value::Null),
            (Type::Bool, "true" | "yes" | "y" | "1") => Some(true.into()),
            (Type::Bool, "false" | "no" | "n" | "0") => Some(false.into()),
            (Type::Int | Type::Number, _) => trimmed.parse::<i64>().ok().map(Value::from),
            _ => None,
        };
        read.or_else(|| Value::parse_json(trimmed).ok()).unwrap_or_else(|| typed.into())
    }
}

/// As the grammar spells it.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Any => out.write_str("any"),
            Type::String => out.write_str("string"),
            Type::Int => out.write_str("int"),
            Type::Number => out.write_str("number"),
            Type::Bool => out.write_str("bool"),
            Type::File => out.write_str("file"),
            Type::List(item) => write!(out, "list<{item}>"),
            Type::Object(fields) if fields.open && fields.known.is_empty() => out.write_str("object"),
            Type::Object(fields) => {
                let fields: Vec<String> = fields.known.iter().map(|(name, field)| format!("{name}: {field}")).collect();
                write!(out, "{{{}}}", fields.join(", "))
            }
            Type::OneOf(options) => {
                let options: Vec<String> = options.iter().map(|text| Value::from(text.clone()).to_json()).collect();
                out.write_str(&options.join(" | "))
            }
            Type::Optional(inner) => write!(out, "{inner}?"),
        }
    }
}
