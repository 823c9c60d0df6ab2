//! Finds the keys and tokens that are written in a node.

use std::sync::LazyLock;

use regex::Regex;

use super::model::{Kind, Node};
use super::written::{self, Loose as _};
use crate::document::Tree;
use crate::source::Span;

pub(super) struct Key {
    /// Tells it from the node's other keys.
    pub(super) label: String,
    /// Of the text that holds it.
    pub(super) span: Span,
    /// What stands just before it in that text.
    pub(super) before: String,
    pub(super) written: String,
    is_encoded: bool,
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

fn plain(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

fn names_a_key(name: &str) -> bool {
    let endings = [
        "apikey",
        "apitoken",
        "accesstoken",
        "authtoken",
        "secret",
        "secretkey",
        "accesskey",
        "appkey",
        "password",
        "authorization",
    ];
    endings.iter().any(|ending| plain(name).ends_with(ending))
}

fn names_a_key_in_query(name: &str) -> bool {
    names_a_key(name) || matches!(plain(name).as_str(), "key" | "token")
}

fn names_a_key_in_header(name: &str) -> bool {
    let name = plain(name);
    names_a_key(&name)
        || ["key", "token", "auth", "cookie"].iter().any(|ending| name.ends_with(ending)) && name != "idempotencykey"
}

pub(super) fn written_in(node: &Node) -> Vec<Key> {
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
    keys
}

fn among(parameters: &Tree, group: &str, is_key: fn(&str) -> bool, keys: &mut Vec<Key>) {
    // A secret is text, so a flag such as `is_secret` cannot be one.
    let is_text = |parameter: &Tree| {
        let declared = written::type_of(parameter.input());
        declared.is_text() || declared.is_any()
    };
    for (name, parameter) in parameters.named().into_iter().filter(|(name, value)| is_key(name) && is_text(value)) {
        let text = parameter.text();
        let scheme = ["Bearer ", "Basic ", "Token "].into_iter().find(|scheme| text.trim_start().starts_with(scheme));
        let written = text.trim_start().trim_start_matches(scheme.unwrap_or_default()).trim().to_owned();
        keys.push(Key {
            label: format!("{group}.{name}"),
            span: parameter.content().span,
            before: String::new(),
            written,
            is_encoded: false,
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
        });
    }
}
