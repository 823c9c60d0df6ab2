//! What a request carries, and how names and values are encoded for a query or a form.

use percent_encoding::utf8_percent_encode;
use reqwest::multipart::{Form, Part};
use wf_dsl::suggest::{listed, suggest};
use wf_dsl::{Text, URL_ESCAPED, Value};

use super::error::BadArgument;

/// The keys that give a request a body, and so make it a POST unless it has a `method`.
pub(super) const KEYS: &[&str] = &["json", "form", "multipart", "body", "body_from"];
const FILE_KEYS: [&str; 3] = ["content", "filename", "type"];

pub(super) enum Body {
    Whole { text: Text, media_type: &'static str },
    Multipart(Vec<Field>),
    Bytes(Vec<u8>),
}

pub(super) struct Field {
    name: Text,
    content: Vec<u8>,
    filename: Option<Text>,
    media_type: Option<Text>,
}

impl Body {
    pub(super) fn of(arguments: &Value) -> Result<Option<Body>, BadArgument> {
        let given: Vec<&str> = KEYS.iter().copied().filter(|key| arguments.get(key).is_some()).collect();
        let whole = |text: Text, media_type| Ok(Some(Body::Whole { text, media_type }));
        match given[..] {
            [] | ["body_from"] => Ok(None),
            ["json"] => whole(arguments.field("json").to_json().into(), "application/json"),
            ["form"] => whole(encode(&pairs(arguments, "form")?).join("&").into(), "application/x-www-form-urlencoded"),
            ["multipart"] => {
                let fields = pairs(arguments, "multipart")?.into_iter().map(|(name, value)| Field::of(name, value));
                Ok(Some(Body::Multipart(fields.collect::<Result<_, _>>()?)))
            }
            ["body"] => match arguments.field("body") {
                data @ (Value::List(_) | Value::Object(_)) => whole(data.to_text(), "application/json"),
                text => whole(text.to_text(), "text/plain; charset=utf-8"),
            },
            _ => Err(BadArgument(format!("a request has one body, but {} are given", listed(given, "and")))),
        }
    }
}

impl Field {
    pub(super) fn file(name: Text, content: Vec<u8>, filename: Text, media_type: Option<Text>) -> Field {
        let media_type = media_type.filter(|media_type| Part::text("").mime_str(media_type).is_ok());
        Field { name, content, filename: Some(filename), media_type }
    }

    fn of(name: &Text, value: &Value) -> Result<Field, BadArgument> {
        let name = name.clone();
        let Some(file) = value.as_object() else {
            return Ok(Field { name, content: value.to_string().into(), filename: None, media_type: None });
        };
        if let Some(key) = file.keys().find(|key| !FILE_KEYS.contains(&key.as_ref())) {
            let advice = suggest(key, "keys", FILE_KEYS);
            return Err(BadArgument(format!("`multipart.{name}` has the unknown key `{key}`; {advice}")));
        }
        let text = |key| value.get(key).filter(|text| !text.is_null()).map(Value::to_text);
        let content = text("content").ok_or_else(|| BadArgument(format!("`multipart.{name}.content` is missing")))?;
        let media_type = text("type");
        if media_type.as_ref().is_some_and(|media_type| Part::text("").mime_str(media_type).is_err()) {
            return Err(BadArgument(format!("`multipart.{name}.type` must be a media type, such as `text/csv`")));
        }
        Ok(Field { name, content: content.as_bytes().to_vec(), filename: text("filename"), media_type })
    }
}

pub(super) fn multipart(fields: &[Field]) -> reqwest::Result<Form> {
    // Names are then quoted as browsers do it. Few servers read the `name*=` form.
    fields.iter().try_fold(Form::new().percent_encode_noop(), |form, field| {
        let mut part = Part::bytes(field.content.clone());
        if let Some(filename) = &field.filename {
            part = part.file_name(filename.to_string());
        }
        if let Some(media_type) = &field.media_type {
            part = part.mime_str(media_type)?;
        }
        Ok(form.part(field.name.to_string(), part))
    })
}

/// The mapping under `key`, with nulls left out and the name repeated for each item of a list.
pub(super) fn pairs<'a>(arguments: &'a Value, key: &str) -> Result<Vec<(&'a Text, &'a Value)>, BadArgument> {
    let mapping = arguments.field(key);
    if !mapping.is_null() && mapping.as_object().is_none() {
        return Err(BadArgument(format!("`{key}` must be a mapping, but it is of type {}", mapping.type_name())));
    }
    let each = |(name, value): &'a (Text, Value)| value.items_or_itself().iter().map(move |item| (name, item));
    Ok(mapping.fields().iter().flat_map(each).filter(|(_, value)| !value.is_null()).collect())
}

/// Each as `name=value`.
pub(super) fn encode(pairs: &[(&Text, &Value)]) -> Vec<String> {
    let escape = |text: &str| utf8_percent_encode(text, URL_ESCAPED).to_string();
    pairs.iter().map(|(name, value)| format!("{}={}", escape(name), escape(&value.to_text()))).collect()
}
