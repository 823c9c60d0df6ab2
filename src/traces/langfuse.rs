//! Langfuse's ingestion API, and OpenTelemetry's protocol for a server of version 4, which refuses that API.

use std::io::Read as _;
use std::sync::Arc;
use std::time::Duration;

use prost::Message as _;
use reqwest::StatusCode;
use reqwest::header::CONTENT_TYPE;
use wf_dsl::{Value, object};
use wf_engine::{Traced, VERSION};

use super::collector::{self, Collector};
use super::gen_ai::{plain_message, reply_message};
use super::otlp;
use super::outbox::{Destination, Undelivered};
use super::redact::redacted;
use super::spans::{Ending, Span, Subject};
use crate::Settings;

const CLOUD: &str = "https://cloud.langfuse.com";
const LONGEST_TEXT: usize = 100_000;
/// Langfuse takes 1 MB in an event, and 3.5 MB in a request.
const VALUE_BYTES: usize = 400_000;
const REQUEST_BYTES: usize = 3_000_000;

#[derive(Clone, PartialEq)]
pub(super) struct Langfuse {
    base_url: String,
    public_key: String,
    secret_key: String,
}

pub(super) struct Connection {
    collector: Collector,
    speaks_otlp: bool,
}

pub(super) enum Record {
    Trace { run: Arc<Traced>, at: u64, input: Value },
    Span(Box<Span>),
}

impl Langfuse {
    pub(super) fn of(settings: &Settings) -> Option<Langfuse> {
        let var = |name| settings.var(name).map(|value| value.trim().to_owned());
        let (public_key, secret_key) = var("LANGFUSE_PUBLIC_KEY").zip(var("LANGFUSE_SECRET_KEY"))?;
        let host = var("LANGFUSE_BASE_URL").or_else(|| var("LANGFUSE_HOST"));
        let base_url = host.as_deref().unwrap_or(CLOUD).trim_end_matches('/').to_owned();
        let is_off = var("LANGFUSE_TRACING_ENABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("false"));
        (!is_off).then_some(Langfuse { base_url, public_key, secret_key })
    }

    fn post(&self, collector: &Collector, events: &[String]) -> Result<(), Undelivered> {
        let body = format!(r#"{{"batch":[{}]}}"#, events.join(","));
        let response = collector.post(|request| {
            let request = request.basic_auth(&self.public_key, Some(&self.secret_key));
            request.header(CONTENT_TYPE, "application/json").body(body.clone())
        })?;
        // A faulty event gets no status of failure, only an entry here.
        let answer = std::io::read_to_string(response.take(REQUEST_BYTES as u64)).unwrap_or_default();
        match Value::parse_json(&answer).unwrap_or_default().field("errors").items().len() {
            0 => Ok(()),
            refused if refused < events.len() => Err(Undelivered::Refused),
            _ => Err(Undelivered::Status(StatusCode::BAD_REQUEST)),
        }
    }

    fn at(&self, route: &str) -> Result<Collector, Undelivered> {
        Collector::at(&format!("{}/api/public/{route}", self.base_url), collector::TIMEOUT)
            .map(Collector::without_login)
    }

    fn ingest(&self, collector: &Collector, batch: &[Record]) -> Result<(), Undelivered> {
        let (mut request, mut bytes) = (Vec::new(), 0);
        for event in batch.iter().flat_map(events).map(|event| event.to_json()) {
            if bytes + event.len() > REQUEST_BYTES && !request.is_empty() {
                self.post(collector, &std::mem::take(&mut request))?;
                bytes = 0;
            }
            bytes += event.len();
            request.push(event);
        }
        self.post(collector, &request)
    }

    /// There a trace is only its spans.
    fn export(&self, collector: &Collector, batch: &[Record]) -> Result<(), Undelivered> {
        let spans = batch.iter().filter_map(|record| match record {
            Record::Span(span) => Some(otlp::with_attributes(span, &[attributes(span)])),
            Record::Trace { .. } => None,
        });
        let body = otlp::export(&object! {"service.name": "wf"}, spans.collect()).encode_to_vec();
        let posted = collector.post(|request| {
            let request = request.basic_auth(&self.public_key, Some(&self.secret_key));
            let request = request.header("x-langfuse-ingestion-version", "4");
            request.header(CONTENT_TYPE, "application/x-protobuf").body(body.clone())
        });
        posted.map(drop)
    }
}

impl Destination for Langfuse {
    type Record = Record;
    type Connection = Connection;

    const LEAVES_AT: (usize, Duration) = (20, Duration::from_secs(3));

    fn name(&self) -> String {
        collector::named("Langfuse", &self.base_url)
    }

    fn weight(record: &Record) -> usize {
        match record {
            Record::Trace { input, .. } => input.weight(),
            Record::Span(span) => span.weight(),
        }
    }

    fn connect(&self) -> Result<Connection, Undelivered> {
        Ok(Connection { collector: self.at("ingestion")?, speaks_otlp: false })
    }

    fn deliver(&self, connection: &mut Connection, batch: &[Record]) -> Result<(), Undelivered> {
        if connection.speaks_otlp {
            return self.export(&connection.collector, batch);
        }
        match self.ingest(&connection.collector, batch) {
            Err(Undelivered::Status(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::GONE)) => {
                let collector = self.at("otel/v1/traces")?;
                self.export(&collector, batch)?;
                *connection = Connection { collector, speaks_otlp: true };
                Ok(())
            }
            ingested => ingested,
        }
    }
}

/// The span's observation, under the names that Langfuse reads from OpenTelemetry.
fn attributes(span: &Span) -> Value {
    let observation = observations(span).into_iter().next().unwrap_or_default();
    let body = observation.field("body");
    object! {
        "langfuse.trace.name": span.run.workflow.clone(),
        "langfuse.trace.metadata.run": span.run.id.as_str(),
        "langfuse.observation.type": match span.of {
            Subject::Model(_) => "generation",
            Subject::Tool(_) => "tool",
            _ => "span",
        },
        "langfuse.observation.input": body.field("input"),
        "langfuse.observation.output": body.field("output"),
        "langfuse.observation.level": body.field("level"),
        "langfuse.observation.status_message": body.field("statusMessage"),
        "langfuse.observation.metadata.address": span.address.clone(),
        "langfuse.observation.metadata.status": span.ending.name(),
        "langfuse.observation.model.name": body.field("model"),
        "langfuse.observation.model.parameters": body.field("modelParameters"),
        "langfuse.observation.usage_details": body.field("usageDetails"),
        "langfuse.observation.cost_details": body.field("costDetails"),
    }
}

fn events(record: &Record) -> Vec<Value> {
    match record {
        Record::Span(span) => observations(span),
        Record::Trace { run, at, input } => {
            let trace = object! {
                "id": run.trace_id.as_str(),
                "name": run.workflow.clone(),
                "timestamp": time(*at),
                "input": shown(run, input),
                "metadata": object! {"run": run.id.as_str(), "wf": VERSION},
            };
            vec![enveloped("trace-create", *at, &trace)]
        }
    }
}

/// The span itself, and then an event for each step, tool call, tool result and final answer.
fn observations(span: &Span) -> Vec<Value> {
    let run = &*span.run;
    let (input, output) = match &span.of {
        Subject::Model(_) => {
            let reply = (!span.output.is_null()).then(|| reply_message(&span.output));
            (span.input.items().iter().map(plain_message).collect(), reply.unwrap_or_default())
        }
        Subject::Tool(_) => (span.input.clone(), span.output.field("text").clone()),
        _ => (span.input.clone(), span.output.clone()),
    };
    let last_message = input.items().last().map(|message| shown(run, message)).unwrap_or_default();
    let (input, output) = (shown(run, &input), shown(run, &output));
    let error = if let Ending::Failed(failure) = &span.ending {
        Some(shown(run, &failure.message.as_str().into()))
    } else {
        None
    };
    let whole = object! {
        "id": hex(span.id),
        "traceId": run.trace_id.as_str(),
        "parentObservationId": span.parent.map(hex),
        "name": span.name(),
        "startTime": time(span.start),
        "endTime": time(span.end),
        "input": &input,
        "output": &output,
        "level": error.as_ref().map(|_| "ERROR"),
        "statusMessage": error.clone(),
        "metadata": object! {"address": span.address.clone(), "status": span.ending.name()},
    };
    let event = |name: &str, at: u64, input: &Value, output: &Value| {
        let body = object! {
            "id": hex(fastrand::u64(..)),
            "traceId": run.trace_id.as_str(),
            "parentObservationId": hex(span.id),
            "name": name,
            "startTime": time(at),
            "input": input,
            "output": output,
        };
        enveloped("event-create", at, &body)
    };
    let as_span = || enveloped("span-create", span.end, &whole);
    match (&span.of, &span.ending) {
        (Subject::Model(model), _) => {
            let generation = (whole.with("model", model.id.clone()).with("modelParameters", &model.options))
                .with("usageDetails", object! {"input": span.usage.input_tokens, "output": span.usage.output_tokens})
                .with("costDetails", span.usage.cost.map(|cost| object! {"total": cost}));
            vec![enveloped("generation-create", span.end, &generation), event("step", span.end, &last_message, &output)]
        }
        (Subject::Tool(name), _) => vec![
            as_span(),
            event("tool_call", span.start, &object! {"name": name.clone(), "arguments": input}, &Value::Null),
            event("tool_result", span.end, &object! {"name": name.clone()}, &error.unwrap_or(output)),
        ],
        (Subject::Run, Ending::Succeeded) => vec![as_span(), event("final_answer", span.end, &Value::Null, &output)],
        _ => vec![as_span()],
    }
}

fn enveloped(kind: &str, at: u64, body: &Value) -> Value {
    let body = Value::object(body.fields().iter().filter(|(_, value)| !value.is_null()).cloned());
    object! {"id": format!("{:032x}", fastrand::u128(..)), "type": kind, "timestamp": time(at), "body": body}
}

/// Of a value that is too large for an event, the end of its JSON is kept: a conversation's news is there.
fn shown(run: &Traced, value: &Value) -> Value {
    let value = redacted(run, value, LONGEST_TEXT);
    let json = value.to_json();
    match json.len().checked_sub(VALUE_BYTES) {
        Some(excess) => format!("…{}", &json[json.floor_char_boundary(excess)..]).into(),
        None => value,
    }
}

fn hex(id: u64) -> String {
    format!("{id:016x}")
}

fn time(at: u64) -> String {
    let at = i64::try_from(at).ok().and_then(|at| jiff::Timestamp::from_millisecond(at).ok());
    format!("{:.3}", at.unwrap_or_default())
}
