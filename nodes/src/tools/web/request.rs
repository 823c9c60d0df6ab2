//! `http_request`.

use std::sync::Arc;

use url::Url;
use wf_dsl::catalogue::{Form, Keys, ToolSignature};
use wf_dsl::{Text, Type, Value, object};
use wf_engine::{BoxFuture, Call, Failure};

use super::{Web, failure, hosts_form, listed_hosts};
use crate::http::{self, Hosts};
use crate::tools::{Arguments, Tool, ToolOutput, ToolRequest, signature};

pub(super) struct HttpRequest(pub(super) Arc<Web>);

impl Tool for HttpRequest {
    fn signature(&self) -> ToolSignature {
        let parameters = [
            ("url", Type::String, "The whole URL, from `https://`."),
            ("method", Type::String.optional(), "Default: GET, or POST if there is a body."),
            ("query", Type::mapping().optional(), "Names and values to add to the URL."),
            ("headers", Type::mapping().optional(), "Names and values."),
            ("body", Type::Any.optional(), "Text, or an object or a list to send as JSON."),
        ];
        ToolSignature {
            spellings: &[("json", "body"), ("data", "body"), ("params", "query")],
            options: Keys::default().optional("hosts", hosts_form()).optional("headers", Form::Value(Type::mapping())),
            writes: true,
            ..signature(
                "http_request",
                "Send an HTTP request to an allowed host. Gives the status and body.",
                &parameters,
            )
        }
    }

    fn only_reads(&self, arguments: &Value) -> bool {
        !http::writes(&method_and_body(arguments))
    }

    fn always_asks(&self, arguments: &Value) -> bool {
        arguments.field("method").to_text().trim().eq_ignore_ascii_case("delete")
    }

    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>> {
        Box::pin(async move {
            let hosts = listed_hosts(&request.options).unwrap_or_else(|| Hosts::parse([]))?;
            let url = Arguments(&request.arguments).required("url")?;
            let may_get_keys = Url::parse(&url).is_ok_and(|url| hosts.may_get_keys(&url));
            let own = if may_get_keys { request.options.field("headers").fields() } else { &[] };
            let arguments = method_and_body(&request.arguments);
            let headers = headers(&mapping(&request.arguments, "headers"), own, arguments.field("body"))?;
            let arguments =
                arguments.with("url", url).with("query", mapping(&request.arguments, "query")).with("headers", headers);
            let answer = self.0.http.send(&arguments, hosts, call).await?;
            let text = format!("HTTP {}\n\n{}", answer.field("status"), answer.field("text"));
            Ok(ToolOutput { text, data: http::output(&answer) })
        })
    }
}

/// As an `http` node takes them. Some models fill in every argument, so what is empty counts as left out.
fn method_and_body(arguments: &Value) -> Value {
    let given = |name| arguments.get(name).filter(|value| !value.is_null() && value.as_str() != Some(""));
    let method = object! {"method": given("method")};
    let is_meant = |body: &&Value| body.is_true() || http::writes(&method);
    given("body").filter(is_meant).map_or_else(|| method.clone(), |body| method.with("body", body))
}

fn mapping(arguments: &Value, name: &str) -> Value {
    let given = arguments.field(name);
    given.as_str().map_or_else(|| given.clone(), |text| Type::mapping().optional().read(text))
}

/// The workflow's `own` headers replace those that are `given`.
fn headers(given: &Value, own: &[(Text, Value)], body: &Value) -> Result<Value, Failure> {
    if !given.is_null() && given.as_object().is_none() {
        return Err(failure(format!("`headers` must be an object, but it is {}", given.preview())));
    }
    if given.fields().iter().any(|(name, _)| name.eq_ignore_ascii_case("host")) {
        return Err(failure("the header `Host` cannot be set, as it would name another site; leave it out"));
    }
    let is_json = |text: &&str| text.trim_start().starts_with(['{', '[']) && Value::parse_json(text).is_ok();
    let media_type = body.as_str().filter(is_json).map(|_| ("content-type".to_owned(), "application/json".into()));
    let lowered = given.fields().iter().chain(own).map(|(name, value)| (name.to_ascii_lowercase(), value.clone()));
    Ok(Value::object(media_type.into_iter().chain(lowered)))
}
