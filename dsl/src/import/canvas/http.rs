//! The HTTP node.

use super::Translator;
use super::code::{Code, Presence, quoted};
use super::model::Node;
use super::steps::duration;
use super::templates::{Names, Piece, joined, spelled};
use super::written::{self, Loose as _, Written};
use crate::document::Tree;
use crate::import::mapping::Mapping;
use crate::types::Type;
use crate::value::Text;

const AGT_TIMEOUT_SECONDS: u64 = 15;

type Pairs = Vec<(Text, Code)>;

impl Translator<'_, '_, '_> {
    pub(super) fn http(&mut self, node: &Node, parameters: &[(Text, Code)], out: &mut Mapping) {
        let (inputs, mut request) = (&node.inputs, Mapping::new(node.span));
        let names = if self.is_agt() { Names::Parameters(parameters) } else { Names::Sources };
        let method = inputs.at("apiInfo.method").text();
        request.set("method", if method.is_empty() { "GET".into() } else { method });
        request.set("url", spelled(&self.pieces(inputs.at("apiInfo.url"), names)).trim());
        let (mut query, mut headers) =
            (self.pairs(inputs.at("params"), names), self.pairs(inputs.at("headers"), names));
        let computed = self.authenticate(inputs.at("auth"), &mut query, &mut headers);
        let mut body = Mapping::new(node.span);
        if let Some(media_type) = self.body(inputs.at("body"), names, &mut body)
            && headers.iter().all(|(name, _)| !name.eq_ignore_ascii_case("content-type"))
        {
            headers.push(("Content-Type".into(), Code::of(media_type)));
        }
        for (key, pairs) in [("query", query), ("headers", headers)] {
            match computed.as_ref().filter(|(place, ..)| *place == key) {
                Some((_, name, value)) => request.set(key, with_computed_name(&pairs, name, value)),
                None if pairs.is_empty() => {}
                None => request.set(key, Code::object(&pairs).argument()),
            }
        }
        request.append(&body);
        let setting = |key| inputs.at("setting").at(key).number().as_u64().filter(|number| *number > 0);
        let seconds = setting("timeout").or(self.is_agt().then_some(AGT_TIMEOUT_SECONDS));
        let (millis, resends) = (seconds.map(|seconds| seconds.saturating_mul(1000)), setting("retryTimes"));
        if let Some(times) = resends {
            request.set("resend", times);
            request.put("resend_after", millis.map(|millis| Tree::of(node.span, duration(millis))));
        }
        if self.is_agt() {
            request.set("accept_errors", true);
        }
        out.put("http", request.tree());
        let of_all_sends = millis.map(|millis| millis.saturating_mul(resends.unwrap_or(0).saturating_add(1)));
        if let Some(millis) = of_all_sends.into_iter().chain(node.error_setting("timeoutMs")).min() {
            out.set("timeout", duration(millis));
        }
    }

    fn pairs(&mut self, parameters: &Tree, names: Names<'_>) -> Pairs {
        let named = parameters.named().into_iter().filter(|(name, _)| !name.trim().is_empty());
        named.map(|(name, value)| (name.trim().into(), self.as_text(value, names))).collect()
    }

    /// A value as text. In Agt, a literal is itself a template.
    fn as_text(&mut self, value: &Tree, names: Names<'_>) -> Code {
        match value.written() {
            Written::Literal(_) if self.is_agt() => joined(self.pieces(value, names)),
            _ => {
                let value = self.filled(value);
                self.shown(value, None)
            }
        }
    }

    /// Adds the credentials. If their name is not known before the run, gives their place, name and value instead.
    fn authenticate(
        &mut self,
        auth: &Tree,
        query: &mut Pairs,
        headers: &mut Pairs,
    ) -> Option<(&'static str, Code, Code)> {
        if !auth.at("authOpen").flag() {
            return None;
        }
        if &*auth.at("authType").text() == "BEARER_AUTH" {
            let token = self.as_text(auth.at("authData.bearerTokenData").items().first()?, Names::Sources);
            headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
            headers
                .push(("Authorization".into(), joined(vec![Piece::Text("Bearer ".to_owned()), Piece::Shown(token)])));
            return None;
        }
        let custom = auth.at("authData.customData");
        let [name, value] = ["Key", "Value"].map(|key| self.filled(custom.at("data").setting(key)));
        let (place, pairs) =
            if &*custom.at("addTo").text() == "query" { ("query", query) } else { ("headers", headers) };
        let Some(known) = &name.constant else { return Some((place, name, value)) };
        pairs.push((known.to_text(), value));
        None
    }

    /// Writes the body, and gives its media type where that is not the default.
    fn body(&mut self, body: &Tree, names: Names<'_>, request: &mut Mapping) -> Option<&'static str> {
        let data = body.at("bodyData");
        match &*body.at("bodyType").text() {
            "JSON" => {
                request.set("body", spelled(&escaped_in_strings(self.pieces(data.at("json"), names))));
                return Some("application/json");
            }
            "RAW_TEXT" => request.set("body", self.template(data.at("rawText"), names)),
            "FORM_URLENCODED" => {
                request.set("form", Code::object(&self.pairs(data.at("formURLEncoded"), names)).argument())
            }
            "FORM_DATA" => {
                let is_file = |field: &&Tree| written::type_of(field.input()) == Type::File;
                let (files, texts): (Vec<&Tree>, Vec<&Tree>) =
                    data.at("formData.data").items().iter().partition(is_file);
                for (key, fields) in [("multipart", texts), ("attach", files)] {
                    let pairs = self.pairs(&Tree::list(data.span, fields.into_iter().cloned()), names);
                    if key == "multipart" || !pairs.is_empty() {
                        request.set(key, Code::object(&pairs).argument());
                    }
                }
            }
            "BINARY" => request.set("body_from", self.as_text(data.at("binary.fileURL"), names).argument()),
            _ => {}
        }
        None
    }
}

/// The pieces of JSON text, with each value that lands between quotes escaped for that.
fn escaped_in_strings(mut pieces: Vec<Piece>) -> Vec<Piece> {
    let (mut is_inside, mut is_escaped) = (false, false);
    for piece in &mut pieces {
        match piece {
            Piece::Text(text) => text.chars().for_each(|letter| {
                is_inside ^= letter == '"' && !is_escaped;
                is_escaped = letter == '\\' && !is_escaped;
            }),
            Piece::Shown(value) if is_inside && !value.is.is_number() => {
                *value = value.filter("escape_json", Type::String, Presence::Sure)
            }
            Piece::Shown(_) => {}
        }
    }
    pieces
}

/// One expression for a mapping, as only there can a key be computed.
fn with_computed_name(pairs: &Pairs, name: &Code, value: &Code) -> String {
    let known: String =
        pairs.iter().map(|(name, value)| format!("{}: {}, ", quoted(name), value.present().source())).collect();
    format!("{{{{ {{{known}{}: {}}} }}}}", name.present().operand(), value.present().source())
}
