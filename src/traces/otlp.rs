//! OpenTelemetry's protocol over HTTP.
//!
//! The SDK's exporter reads only the process's environment and not `.env`, and its batcher drops a burst of spans.

use std::io::Read as _;
use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{self as wire, ResourceSpans, ScopeSpans};
use percent_encoding::percent_decode_str;
use prost::Message as _;
use reqwest::header::CONTENT_TYPE;
use wf_dsl::{Value, object};
use wf_engine::{Failure, FailureKind, Traced, VERSION};

use super::collector::{self, Collector};
use super::gen_ai::{in_parts, plain_message, reply_message};
use super::outbox::{Destination, Undelivered};
use super::redact::redacted;
use super::spans::{Ending, Span, Subject};
use crate::Settings;

const LOCAL_COLLECTOR: &str = "http://localhost:4318";
const LONGEST_TEXT: usize = 100_000;
const ANSWER_BYTES: u64 = 64 << 10;
/// The ends of the names of attributes that are doubles also when they are whole. A store may fix a type by the first that it sees.
const DOUBLES: [&str; 5] = [".temperature", ".top_p", ".top_k", "_penalty", ".cost"];

#[derive(Clone, PartialEq)]
pub(super) struct Otlp {
    url: String,
    protocol: String,
    headers: Vec<(String, String)>,
    timeout: Duration,
    resource: Value,
    /// The share of runs that are traced.
    ratio: f64,
    shows_content: bool,
}

impl Otlp {
    pub(super) fn of(settings: &Settings) -> Option<Otlp> {
        let var = |name: &str| settings.var(name).map(|value| value.trim().to_owned());
        let word = |name| var(name).unwrap_or_default().to_ascii_lowercase();
        let exporter = |name| {
            var(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| var(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let is_chosen = var("OTEL_TRACES_EXPORTER")
            .map(|names| names.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")));
        let url = var("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(|| {
            let base = var("OTEL_EXPORTER_OTLP_ENDPOINT").or_else(|| is_chosen.map(|_| LOCAL_COLLECTOR.to_owned()))?;
            Some(format!("{}/v1/traces", base.trim_end_matches('/')))
        })?;
        if is_chosen == Some(false) || word("OTEL_SDK_DISABLED") == "true" {
            return None;
        }
        let ours = [("service.name", "wf"), ("telemetry.sdk.language", "rust")]
            .map(|(name, value)| (name.into(), value.into()));
        let named = var("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name));
        let resource = ours.into_iter().chain(pairs(var("OTEL_RESOURCE_ATTRIBUTES"))).chain(named);
        let content = word("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        Some(Otlp {
            url,
            protocol: exporter("PROTOCOL").unwrap_or_default().to_ascii_lowercase(),
            headers: pairs(exporter("HEADERS")),
            timeout: (exporter("TIMEOUT").and_then(|millis| millis.parse::<u32>().ok()).filter(|millis| *millis > 0))
                .map_or(collector::TIMEOUT, |millis| Duration::from_millis(millis.into())),
            resource: Value::object(resource.map(|(name, value)| (name, value.into()))),
            ratio: match word("OTEL_TRACES_SAMPLER").trim_start_matches("parentbased_") {
                "always_off" => 0.0,
                "traceidratio" => word("OTEL_TRACES_SAMPLER_ARG").parse().unwrap_or(1.0),
                _ => 1.0,
            },
            shows_content: matches!(content.as_str(), "true" | "span_only" | "span_and_event"),
        })
    }

    /// It goes by the trace's id, so a resumed run is treated as before.
    pub(super) fn samples(&self, run: &Traced) -> bool {
        f64::from(trace_id(run) as u32) < self.ratio * (f64::from(u32::MAX) + 1.0)
    }

    /// What may leave of a span. Unless the user has opted in, that is no value, nor a message that may quote one.
    pub(super) fn shown(&self, span: Span) -> Span {
        use FailureKind::{Limit, Settings, Steps, Timeout};
        if self.shows_content {
            return span;
        }
        let ending = match span.ending {
            Ending::Failed(Failure { kind, .. }) if !matches!(kind, Limit | Settings | Steps | Timeout) => {
                Ending::Failed(Failure::new(kind, ""))
            }
            other => other,
        };
        Span { input: Value::Null, output: Value::Null, ending, ..span }
    }
}

/// `name=value,…`, percent-encoded.
fn pairs(written: Option<String>) -> Vec<(String, String)> {
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pairs = written.iter().flat_map(|written| written.split(',')).filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (decoded(name), decoded(value))).collect()
}

fn trace_id(run: &Traced) -> u128 {
    u128::from_str_radix(&run.trace_id, 16).unwrap_or(1)
}

impl Destination for Otlp {
    type Record = Span;
    type Connection = Collector;

    const LEAVES_AT: (usize, Duration) = (512, Duration::from_secs(1));

    fn name(&self) -> String {
        collector::named("the OpenTelemetry collector", &self.url)
    }

    fn weight(span: &Span) -> usize {
        span.weight()
    }

    fn connect(&self) -> Result<Collector, Undelivered> {
        if !matches!(self.protocol.as_str(), "" | "http/protobuf" | "http/json") {
            return Err(Undelivered::Setting(
                "set `OTEL_EXPORTER_OTLP_PROTOCOL` to `http/protobuf` or `http/json`, and use the collector's HTTP port, often 4318",
            ));
        }
        let collector = Collector::at(&self.url, self.timeout)?;
        let has_key = self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
        Ok(if has_key { collector.without_login() } else { collector })
    }

    fn deliver(&self, collector: &mut Collector, batch: &[Span]) -> Result<(), Undelivered> {
        let export = export(&self.resource, batch.iter().map(encoded).collect());
        let (kind, body) = match self.protocol.as_str() {
            "http/json" => ("application/json", serde_json::to_vec(&export)?),
            _ => ("application/x-protobuf", export.encode_to_vec()),
        };
        let posted = collector.post(|request| {
            let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
            request.header(CONTENT_TYPE, kind).body(body.clone())
        });
        let mut answer = Vec::new();
        // A collector that has taken them all may say nothing.
        let _ = posted?.take(ANSWER_BYTES).read_to_end(&mut answer);
        let rejected = match self.protocol.as_str() {
            "http/json" => Value::parse_json(&String::from_utf8_lossy(&answer))
                .ok()
                .and_then(|answer| answer.field("partialSuccess").field("rejectedSpans").to_text().parse().ok()),
            _ => ExportTraceServiceResponse::decode(&*answer)
                .ok()
                .and_then(|answer| Some(answer.partial_success?.rejected_spans)),
        };
        if rejected > Some(0) { Err(Undelivered::Refused) } else { Ok(()) }
    }
}

pub(super) fn export(resource: &Value, spans: Vec<wire::Span>) -> ExportTraceServiceRequest {
    let scope = InstrumentationScope { name: "wf".into(), version: VERSION.into(), ..Default::default() };
    let spans = ScopeSpans { scope: Some(scope), spans, ..Default::default() };
    let resource = Some(Resource { attributes: attributes(resource).collect(), ..Default::default() });
    ExportTraceServiceRequest {
        resource_spans: vec![ResourceSpans { resource, scope_spans: vec![spans], ..Default::default() }],
    }
}

fn encoded(span: &Span) -> wire::Span {
    let failure = if let Ending::Failed(failure) = &span.ending { Some(failure.to_value()) } else { None };
    let failure = failure.map(|failure| redacted(&span.run, &failure, LONGEST_TEXT));
    let ours = object! {
        "wf.run.id": span.run.id.as_str(),
        "wf.address": (!span.address.is_empty()).then(|| span.address.clone()),
        "wf.status": span.ending.name(),
        "wf.cost": span.usage.cost,
        "error.type": failure.as_ref().map(|failure| failure.field("kind")),
    };
    wire::Span {
        status: failure.map(|failure| wire::Status {
            message: failure.field("message").to_string(),
            code: StatusCode::Error.into(),
        }),
        ..with_attributes(span, &[particulars(span), content(span), ours])
    }
}

pub(super) fn with_attributes(span: &Span, groups: &[Value]) -> wire::Span {
    let [start_time_unix_nano, end_time_unix_nano] = [span.start, span.end].map(|at| at.saturating_mul(1_000_000));
    wire::Span {
        trace_id: trace_id(&span.run).to_be_bytes().into(),
        span_id: span.id.to_be_bytes().into(),
        parent_span_id: span.parent.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
        name: span.name(),
        kind: if matches!(span.of, Subject::Model(_)) { SpanKind::Client } else { SpanKind::Internal }.into(),
        start_time_unix_nano,
        end_time_unix_nano,
        attributes: groups.iter().flat_map(attributes).collect(),
        ..Default::default()
    }
}

fn particulars(span: &Span) -> Value {
    match &span.of {
        // Not under `gen_ai.usage`, where a dashboard would add the totals to those of the calls.
        Subject::Run => object! {
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.workflow.name": span.run.workflow.clone(),
            "wf.input_tokens": span.usage.input_tokens,
            "wf.output_tokens": span.usage.output_tokens,
        },
        Subject::Node { name, kind } => {
            let is_agent = *kind == Some("agent");
            object! {
                "wf.node.name": name.clone(),
                "wf.node.kind": *kind,
                "gen_ai.operation.name": is_agent.then_some("invoke_agent"),
                "gen_ai.agent.name": is_agent.then(|| name.clone()),
            }
        }
        Subject::Model(model) => {
            let server = model.server.as_ref();
            let call = object! {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": model.provider(),
                "gen_ai.request.model": model.id.clone(),
                "gen_ai.usage.input_tokens": span.usage.input_tokens,
                "gen_ai.usage.output_tokens": span.usage.output_tokens,
                "server.address": server.and_then(|url| url.host_str()),
                "server.port": server.and_then(|url| url.port_or_known_default()).map(u64::from),
            };
            let options = model.options.fields().iter();
            options.fold(call, |call, (name, value)| call.with(&format!("gen_ai.request.{name}"), value))
        }
        Subject::Tool(name) => object! {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name.clone(),
            "gen_ai.tool.type": "function",
        },
        Subject::Effect(name) => object! {"wf.effect": name.clone()},
    }
}

fn content(span: &Span) -> Value {
    let shown = |value: &Value| redacted(&span.run, value, LONGEST_TEXT);
    match &span.of {
        Subject::Model(_) => {
            let asked = |messages: &[Value]| messages.iter().map(|message| in_parts(&plain_message(message))).collect();
            let reason = if span.output.field("calls").items().is_empty() { "stop" } else { "tool_call" };
            let replied = || vec![in_parts(&reply_message(&span.output)).with("finish_reason", reason)];
            shown(&object! {
                "gen_ai.input.messages": span.input.as_list().map::<Value, _>(asked),
                "gen_ai.output.messages": (!span.output.is_null()).then(replied),
            })
        }
        Subject::Tool(_) => shown(
            &object! {"gen_ai.tool.call.arguments": &span.input, "gen_ai.tool.call.result": span.output.field("text")},
        ),
        _ => shown(&object! {"wf.input": &span.input, "wf.output": &span.output}),
    }
}

/// The fields that are not null. A list or an object goes as its JSON.
fn attributes(object: &Value) -> impl Iterator<Item = KeyValue> {
    object.fields().iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| {
        let value = match (value.as_i64(), value.as_f64()) {
            (Some(whole), _) if !DOUBLES.iter().any(|end| name.ends_with(end)) => any_value::Value::IntValue(whole),
            (_, Some(number)) => any_value::Value::DoubleValue(number),
            _ => any_value::Value::StringValue(value.to_string()),
        };
        KeyValue { key: name.to_string(), value: Some(AnyValue { value: Some(value) }), ..Default::default() }
    })
}
