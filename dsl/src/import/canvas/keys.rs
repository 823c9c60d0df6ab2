//! Finds the keys and tokens that are written in a node, and puts secrets in their place.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::Translator;
use super::code::{Code, Presence};
use super::model::{Canvas, Kind, Node};
use super::templates::{Piece, joined};
use super::written::{self, Loose as _, Written};
use crate::document::Tree;
use crate::import::sweep::{MOST_KEYS, keys_under};
use crate::keys::{
    SCHEMES, evident_keys, is_key_under, looks_like_a_key, names_a_key, names_a_key_in_header, names_a_key_in_query,
};
use crate::source::Span;
use crate::types::Type;
use crate::value::{Text, Value};

#[derive(Clone)]
pub(super) struct Key {
    /// Tells it from the node's other keys.
    pub(super) label: String,
    /// Of the text that holds it.
    pub(super) span: Span,
    /// What stands just before it in that text.
    pub(super) before: String,
    pub(super) written: String,
    is_encoded: bool,
    /// Its shape gives it away, so it is a key wherever it stands in the node.
    is_evident: bool,
}

impl Key {
    pub(super) fn value(&self) -> String {
        match self.is_encoded {
            true => percent_encoding::percent_decode_str(&self.written).decode_utf8_lossy().into_owned(),
            false => self.written.clone(),
        }
    }
}

type Pattern = LazyLock<Option<Regex>>;

static IN_QUERY: Pattern = LazyLock::new(|| Regex::new(r"(?<before>[?&](?<name>[\w-]+)=)(?<key>[^&#\s]+)").ok());
static IN_JSON: Pattern = LazyLock::new(|| Regex::new(r#"(?<before>"(?<name>[\w-]+)"\s*:\s*")(?<key>[^"\\]+)""#).ok());
static AS_LOGIN: Pattern =
    LazyLock::new(|| Regex::new(r"(?<before>^\s*https?://(?<name>[^/:@\s]*):)(?<key>[^/@\s]+)@").ok());

pub(super) fn written_in(canvas: &Canvas, node: &Node) -> Vec<Key> {
    let mut keys = Vec::new();
    let at = |path| node.inputs.at(path);
    if matches!(node.kind, Kind::Plugin | Kind::Code | Kind::Http | Kind::Call) {
        among(node.parameter_list(), "inputs", names_a_key, &mut keys);
    }
    let offered = [at("fcParam.workflowFCParam.workflowList"), at("fcParam.pluginFCParam.pluginList")];
    for (position, tool) in offered.into_iter().flat_map(|tools| tools.items()).enumerate() {
        let parameters = tool.at("fc_setting.request_params").named().into_iter();
        let parameters = parameters.filter(|(_, parameter)| super::callees::parameter_type(parameter).is_any());
        let defaults = parameters.map(|(name, parameter)| (name, parameter.at("local_default").clone()));
        among(&super::named(tool.span, defaults), &format!("tool{position}"), names_a_key, &mut keys);
    }
    if node.kind == Kind::Http {
        among(at("auth.authData.bearerTokenData"), "bearer", |_| true, &mut keys);
        among(at("auth.authData.customData.data"), "auth", |name| name == "Value", &mut keys);
        among(at("headers"), "headers", names_a_key_in_header, &mut keys);
        among(at("params"), "params", names_a_key_in_query, &mut keys);
        among(at("body.bodyData.formURLEncoded"), "form", names_a_key, &mut keys);
        among(at("body.bodyData.formData.data"), "multipart", names_a_key, &mut keys);
        within(at("apiInfo.url"), "url", &IN_QUERY, names_a_key_in_query, &mut keys);
        within(at("apiInfo.url"), "login", &AS_LOGIN, |_| true, &mut keys);
        within(at("body.bodyData.json"), "json", &IN_JSON, names_a_key, &mut keys);
        within(at("body.bodyData.rawText"), "text", &IN_JSON, names_a_key, &mut keys);
    }
    keys.retain(|key| !key.written.is_empty() && !key.written.contains("{{") && !key.written.contains("${"));
    by_shape(&node.inputs, "inputs", &mut keys);
    for condition in at("branches").items().iter().flat_map(|branch| branch.at("condition.conditions").one_or_many()) {
        let right = condition.at("right");
        if let Written::Output(_, path) = condition.at("left").written()
            && is_key_under(path.rsplit('.').next().unwrap_or_default(), &right.text())
        {
            let label = format!("compared.{}", keys.iter().filter(|key| key.label.starts_with("compared")).count());
            keys.push(evident(label, right.content().span, &right.text()));
        }
    }
    if node.kind == Kind::Start {
        for (name, input) in super::declared_inputs(canvas) {
            let default = written::default_of(input);
            if names_a_key_in_query(&name) && looks_like_a_key(&default.text()) {
                keys.push(evident(format!("{name}.default"), default.span, &default.text()));
            }
            by_shape(default, &name, &mut keys);
        }
    }
    keys
}

fn evident(label: String, span: Span, key: &str) -> Key {
    Key { label, span, before: String::new(), written: key.to_owned(), is_encoded: false, is_evident: true }
}

/// Adds those of a node's keys that are too long to stand anywhere by chance, and so are keys in every node.
pub(super) fn share(id: &Text, keys: &[Key], shared: &mut IndexMap<String, (Text, Key)>) {
    let is_whole = |key: &&Key| looks_like_a_key(&key.written) && key.value() == key.written;
    for key in keys.iter().filter(is_whole).take(MOST_KEYS.saturating_sub(shared.len())) {
        let anywhere = || (id.clone(), evident(key.label.clone(), key.span, &key.written));
        shared.entry(key.written.clone()).or_insert_with(anywhere);
    }
}

/// Each is labelled by the nearest name above it, so that an edit elsewhere does not give its label to another key.
fn by_shape(tree: &Tree, name: &str, keys: &mut Vec<Key>) {
    let found = keys_under(name, tree.as_str().unwrap_or_default());
    for key in found.into_iter().take(MOST_KEYS.saturating_sub(keys.len())) {
        let stem = format!("{name}.key");
        let label = match keys.iter().filter(|key| key.label.starts_with(&stem)).count() {
            0 => stem,
            earlier => format!("{stem}.{earlier}"),
        };
        keys.push(evident(label, tree.span, key));
    }
    for entry in tree.entries() {
        let is_wrapper = matches!(&*entry.key, "input" | "value" | "content");
        by_shape(&entry.value, if is_wrapper { name } else { &entry.key }, keys);
    }
    for item in tree.items() {
        by_shape(item, item.at("name").as_str().unwrap_or(name), keys);
    }
}

fn among(parameters: &Tree, group: &str, is_key: fn(&str) -> bool, keys: &mut Vec<Key>) {
    // A secret is text, so a flag such as `is_secret` cannot be one.
    let is_text = |parameter: &Tree| {
        let declared = written::type_of(parameter.input());
        declared.is_text() || declared.is_any()
    };
    for (name, parameter) in parameters.named().into_iter().filter(|(name, value)| is_key(name) && is_text(value)) {
        let text = parameter.text();
        let scheme = SCHEMES.into_iter().find(|scheme| text.trim_start().starts_with(scheme));
        let written = text.trim_start().trim_start_matches(scheme.unwrap_or_default()).trim().to_owned();
        keys.push(Key {
            label: format!("{group}.{name}"),
            span: parameter.content().span,
            before: String::new(),
            written,
            is_encoded: false,
            is_evident: false,
        });
    }
}

fn within(text: &Tree, group: &str, pattern: &Pattern, is_key: fn(&str) -> bool, keys: &mut Vec<Key>) {
    let whole = text.text();
    let found = pattern.iter().flat_map(|pattern| pattern.captures_iter(&whole)).filter(|found| is_key(&found["name"]));
    for (at, found) in found.enumerate() {
        keys.push(Key {
            label: format!("{group}.{}{}", &found["name"], if at == 0 { String::new() } else { format!(".{at}") }),
            span: text.content().span,
            before: found["before"].to_owned(),
            written: found["key"].to_owned(),
            is_encoded: matches!(group, "url" | "login"),
            is_evident: false,
        });
    }
}

impl Translator<'_, '_, '_> {
    /// Text from the scalar at `span`, with a secret in place of each key that is written there.
    pub(super) fn around_keys(&mut self, text: &str, span: Span) -> Vec<Piece> {
        let (mut pieces, mut rest) = (Vec::new(), text);
        let id = self.node.map(|node| node.id.clone()).unwrap_or_default();
        let place = |rest: &str, key: &Key| rest.find(&format!("{}{}", key.before, key.written));
        let own = self.keys.get(&id).into_iter().flatten().map(|key| (&id, key));
        let known = own.chain(self.shared_keys.values().map(|(id, key)| (id, key)));
        let here = known.filter(|(_, key)| (key.span == span || key.is_evident) && place(text, key).is_some());
        let keys: Vec<(Text, Key)> = here.map(|(id, key)| (id.clone(), key.clone())).collect();
        while let Some((at, id, key)) = keys
            .iter()
            .filter_map(|(id, key)| Some((place(rest, key)? + key.before.len(), id, key)))
            .min_by_key(|(at, _, key)| (*at, usize::MAX - key.written.len()))
        {
            let (before, after) = rest.split_at(at);
            pieces.extend((!before.is_empty()).then(|| Piece::Text(before.to_owned())));
            let secret = format!("secret.{}", self.secret(id, &key.label));
            pieces.push(Piece::Shown(Code::path(secret, Type::String, Presence::Sure)));
            rest = &after[key.written.len()..];
        }
        pieces.extend((!rest.is_empty()).then(|| Piece::Text(rest.to_owned())));
        pieces
    }

    pub(super) fn holds_a_key(&self, written: &Tree) -> bool {
        let text = written.to_value().to_json();
        self.shared_keys.keys().any(|key| text.contains(key))
    }

    /// The value of the literal at `span`. If it holds a key, it is an expression that does not, and no constant.
    pub(super) fn without_keys(&mut self, value: &Value, span: Span) -> Code {
        let (parts, code): (Vec<Code>, Code) = match value {
            Value::List(items) => {
                let items: Vec<Code> = items.iter().map(|item| self.without_keys(item, span)).collect();
                (items.clone(), Code::list(&items))
            }
            Value::Object(_) => {
                let field = |(name, field): &(Text, Value)| (name.clone(), self.without_keys(field, span));
                let fields: Vec<_> = value.fields().iter().map(field).collect();
                (fields.iter().map(|(_, field)| field.clone()).collect(), Code::object(&fields))
            }
            _ => {
                let text = joined(self.around_keys(&value.to_text(), span));
                (vec![text.clone()], text)
            }
        };
        if parts.iter().all(|part| part.constant.is_some()) { Code::of(value) } else { code }
    }

    /// Code with a word in place of each key, and the secret that each word stands for.
    pub(super) fn code_without_keys(&mut self, code: &Tree) -> (String, Value) {
        let (mut source, mut keys) = (String::new(), Vec::new());
        for piece in self.around_keys(&code.text(), code.content().span) {
            match piece {
                Piece::Text(text) => source += &text,
                Piece::Shown(secret) => {
                    let word = format!("__{}__", secret.source().trim_start_matches("secret."));
                    source += &word;
                    keys.push((word, secret.argument()));
                }
            }
        }
        (source, Value::object(keys))
    }

    /// The name of the secret that stands for a key of the node with this id.
    fn secret(&mut self, id: &Text, label: &str) -> String {
        let stem = label.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_").to_ascii_uppercase();
        let stem = stem.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
        let name = format!("{stem}_{}", self.secrets.len() + 1);
        self.secrets.entry((id.clone(), label.into())).or_insert(name).clone()
    }
}

/// For a title or another text that becomes a name.
pub(super) fn starred(text: &str) -> String {
    evident_keys(text).fold(text.to_owned(), |shown, key| shown.replace(key, "***"))
}
