//! Traces, as collectors on loopback decode them, and the log file.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message as _;
use serde_json::{Value, json};

use crate::support::{Gate, Project, Received, Response, Server};

const CLERK: &str = "
name: clerk
inputs: {query: string}
nodes:
  count:
    agent: {prompt: '{{ input.query }} Use {{ secret.DOOR }}.', tools: [add], temperature: 0.5}
    next: say
  say: {text: '{{ count.text }}'}
";
const DOOR: &str = "door-code-4711";
const RUN: &str = "run w.yaml --query shelves --id one";

/// An agent that makes one tool call, with an argument that is named as a secret is, and then answers.
fn clerk() -> Project {
    let call = Response::calls(&[("add", json!({"password": "hunter2", "a": 5, "b": 7}))]);
    Project::of(CLERK).with(&Server::scripted([call, Response::reply("Twelve jars.")])).env("DOOR", DOOR)
}

fn collector() -> Server {
    Server::new(|_| Response::json(200, &json!({})))
}

fn langfuse(project: Project, url: &str) -> Project {
    project
        .env("LANGFUSE_PUBLIC_KEY", "pk-lf-test")
        .env("LANGFUSE_SECRET_KEY", "sk-lf-test-777")
        .env("LANGFUSE_HOST", url)
}

fn decoded(request: &Received) -> ExportTraceServiceRequest {
    match request.headers["content-type"].as_str() {
        "application/json" => serde_json::from_str(&request.body).unwrap(),
        _ => ExportTraceServiceRequest::decode(&*request.bytes).unwrap(),
    }
}

fn spans(collector: &Server) -> Vec<Span> {
    let resources = collector.received().into_iter().flat_map(|request| decoded(&request).resource_spans);
    resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
}

/// Each span as the names from its root down to it, in the order in which they ended.
fn tree(spans: &[Span]) -> Vec<String> {
    let path = |span| {
        let parent = |span: &&Span| spans.iter().find(|other| other.span_id == span.parent_span_id);
        let mut names: Vec<&str> = std::iter::successors(Some(span), parent).map(|span| &*span.name).collect();
        names.reverse();
        names.join(" > ")
    };
    spans.iter().map(path).collect()
}

fn attribute(attributes: &[KeyValue], name: &str) -> Value {
    match attributes.iter().find(|pair| pair.key == name).and_then(|pair| pair.value.clone()?.value) {
        Some(any_value::Value::StringValue(text)) => json!(text),
        Some(any_value::Value::IntValue(number)) => json!(number),
        Some(any_value::Value::DoubleValue(number)) => json!(number),
        _ => Value::Null,
    }
}

fn all_sent(collector: &Server) -> String {
    collector.received().into_iter().map(|request| request.body).collect()
}

#[track_caller]
fn shows_no_secret(text: &str) {
    for secret in [DOOR, Project::KEY, "hunter2", "wfsecret", "sk-lf-test-777"] {
        assert!(!text.contains(secret), "{secret} in {text}");
    }
}

#[test]
fn a_run_its_nodes_and_its_effects_are_spans_with_no_text_in_them() {
    let collector = collector();
    let settings = format!(
        "OTEL_EXPORTER_OTLP_ENDPOINT={}/\nOTEL_EXPORTER_OTLP_HEADERS=x-team=a%20b\nOTEL_SERVICE_NAME=shop",
        collector.url()
    );
    let done = clerk().file(".env", settings).sh(RUN).exits(0);
    assert!(!done.stderr.contains("warning"), "{}", done.stderr);

    let spans = spans(&collector);
    let (run, agent) = ("invoke_workflow clerk", "invoke_workflow clerk > invoke_agent count");
    let (chat, tool) = (format!("{agent} > chat scripted"), format!("{agent} > execute_tool add"));
    assert_eq!(tree(&spans), [&chat, &tool, &chat, agent, &format!("{run} > say"), run]);
    let root = &spans[5];
    for span in &spans {
        assert_eq!(span.trace_id, root.trace_id);
        let times =
            [root.start_time_unix_nano, span.start_time_unix_nano, span.end_time_unix_nano, root.end_time_unix_nano];
        assert!(times.is_sorted());
    }
    let of_call =
        ["provider.name", "request.model", "request.temperature", "usage.input_tokens", "usage.output_tokens"]
            .map(|name| attribute(&spans[0].attributes, &format!("gen_ai.{name}")));
    assert_eq!(json!(of_call), json!(["openai", "scripted", 0.5, 100, 20]));

    let request = &collector.received()[0];
    assert_eq!((&*request.path, &*request.headers["x-team"]), ("/v1/traces", "a b"));
    assert_eq!(
        attribute(&decoded(request).resource_spans[0].resource.as_ref().unwrap().attributes, "service.name"),
        "shop"
    );
    let sent = all_sent(&collector);
    assert!(!sent.contains("shelves") && !sent.contains("Twelve"));
    shows_no_secret(&sent);
}

#[test]
fn text_is_sent_on_request_and_secrets_never() {
    let collector = collector();
    let project = clerk()
        .env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &format!("{}/own", collector.url()))
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        .env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true");
    project.sh(RUN).exits(0);
    assert_eq!(collector.received()[0].path, "/own");
    let last_call = &spans(&collector)[2].attributes;
    let messages = |name| serde_json::from_str::<Value>(attribute(last_call, name).as_str().unwrap()).unwrap();
    let asked = messages("gen_ai.input.messages");
    let parts: Vec<&Value> =
        asked.as_array().unwrap().iter().rev().take(3).map(|message| &message["parts"][0]).collect();
    assert_eq!(parts[2], &json!({"type": "text", "content": "shelves Use ***."}));
    assert_eq!(parts[1]["arguments"], json!({"password": "***", "a": 5, "b": 7}));
    assert_eq!((&parts[0]["type"], &parts[0]["response"]), (&json!("tool_call_response"), &json!("12")));
    assert_eq!(messages("gen_ai.output.messages")[0]["parts"][0]["content"], "Twelve jars.");
    shows_no_secret(&all_sent(&collector));
}

#[test]
fn a_failure_marks_its_spans_and_ends_those_beside_it() {
    let collector = collector();
    let workflow = "
nodes:
  fork: {next: nap & each}
  nap: {wait: 1h}
  each:
    batch:
      over: [1]
      nodes:
        try: {tool: {name: divide, with: {a: 1, b: 0}}, retry: {times: 1, backoff: 1ms}, on_error: {next: stop}}
        stop: {fail: private words}
";
    Project::of(workflow).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url()).sh("run w.yaml").exits(1);
    let spans = spans(&collector);
    let standing = |(path, span): (String, &Span)| format!("{path}: {}", attribute(&span.attributes, "wf.status"));
    let standings: Vec<String> = tree(&spans).into_iter().zip(&spans).map(standing).collect();
    let count = |end: &str| standings.iter().filter(|standing| standing.ends_with(end)).count();
    let ends = [
        "w > each > try: \"failed\"",
        "w > each > stop: \"failed\"",
        "w > each: \"failed\"",
        "w > nap > timer: \"cancelled\"",
        " w: \"failed\"",
    ];
    assert_eq!(ends.map(count), [2, 1, 1, 1, 1], "{standings:#?}");
    let run = spans.last().unwrap();
    assert_eq!((run.status.as_ref().unwrap().code, attribute(&run.attributes, "error.type")), (2, json!("fail")));
    assert!(!all_sent(&collector).contains("private words"));
}

#[test]
fn a_resumed_run_keeps_its_trace_and_each_row_of_a_batch_has_its_own() {
    let collector = collector();
    let project = Project::of("nodes: {check: {ask: {prompt: Sure}}}")
        .file("row.yaml", "{inputs: {n: int}, nodes: {a: {text: x}}}")
        .file("rows.csv", "n\n1\n2\n")
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url());
    project.sh("run w.yaml --id one").exits(3);
    project.sh("answer one yes").exits(0);
    project.sh("replay one").exits(0);
    project.sh("batch row.yaml --items rows.csv").exits(0);
    let spans = spans(&collector);
    assert_eq!(tree(&spans).iter().filter(|path| *path == "invoke_workflow w > check > question").count(), 2);
    let roots: Vec<_> = spans.iter().filter(|span| span.parent_span_id.is_empty()).map(|span| &span.trace_id).collect();
    assert!(roots.len() == 4 && roots[0] == roots[1] && roots[1] != roots[2] && roots[2] != roots[3]);
}

#[test]
fn a_healthy_collector_gets_all_of_a_burst() {
    let collector = collector();
    let project = Project::of("nodes: {spin: {loop: {times: 10000, nodes: {a: {text: x}}}}}");
    project.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url()).sh("run w.yaml").exits(0);
    assert_eq!(spans(&collector).len(), 10_002);
}

#[test]
fn the_usual_variables_switch_it_off() {
    let collector = collector();
    for (name, value) in
        [("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_TRACES_SAMPLER", "always_off")]
    {
        let project = Project::of("nodes: {a: {text: x}}").env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url());
        let half_set = project.env("LANGFUSE_HOST", &collector.url()).env("LANGFUSE_PUBLIC_KEY", "pk-lf-test");
        half_set.env(name, value).sh("run w.yaml").exits(0);
    }
    assert!(collector.received().is_empty());
}

#[test]
fn a_collector_that_hangs_or_refuses_costs_only_a_warning() {
    let gate = Gate::default();
    let held = gate.clone();
    let hung = Server::new(move |_| {
        held.pass();
        Response::HangUp
    });
    let refusing = Server::new(|request| Response::json(401, &json!(request.headers)));
    let hanging_up = Server::new(|_| Response::HangUp);
    for (server, why) in [(&hung, "it is too slow"), (&refusing, "it answered 401"), (&hanging_up, "connection")] {
        let project = langfuse(clerk(), &server.url()).env("OTEL_EXPORTER_OTLP_ENDPOINT", &server.url());
        let done =
            project.sh(RUN).exits(0).says("not have reached Langfuse at").says("OpenTelemetry collector at").says(why);
        assert_eq!(done.stdout, "Twelve jars.\n");
        shows_no_secret(&done.stderr);
    }
    gate.open();
}

#[test]
fn langfuse_gets_a_trace_with_generations_and_events() {
    let collector = Server::new(|_| Response::json(207, &json!({"successes": [], "errors": []})));
    langfuse(clerk().priced(), &collector.url()).sh(RUN).exits(0);
    let requests = collector.received();
    assert_eq!(requests[0].path, "/api/public/ingestion");
    assert_eq!(requests[0].headers["authorization"], "Basic cGstbGYtdGVzdDpzay1sZi10ZXN0LTc3Nw==");
    let events: Vec<Value> =
        requests.iter().flat_map(|request| request.json()["batch"].as_array().unwrap().clone()).collect();
    let bodies = |kind: &str| -> Vec<&Value> {
        events.iter().filter(|event| event["type"] == kind).map(|event| &event["body"]).collect()
    };
    let [trace] = bodies("trace-create")[..] else { panic!("{events:#?}") };
    assert_eq!((&trace["name"], &trace["input"]), (&json!("clerk"), &json!({"query": "shelves"})));
    assert!(events[1..].iter().all(|event| event["body"]["traceId"] == trace["id"] && event["timestamp"].is_string()));
    let names: Vec<&Value> = bodies("event-create").iter().map(|event| &event["name"]).collect();
    assert_eq!(json!(names), json!(["step", "tool_call", "tool_result", "step", "final_answer"]));
    let last = bodies("generation-create")[1];
    assert_eq!(
        json!([last["model"], last["usageDetails"], last["costDetails"], last["output"]["content"]]),
        json!(["scripted", {"input": 100, "output": 20}, {"total": 0.14}, "Twelve jars."])
    );
    shows_no_secret(&all_sent(&collector));
}

#[test]
fn the_log_has_a_redacted_line_for_each_event() {
    let project = clerk().file("logs/run.jsonl", "");
    project.sh(&format!("run w.yaml --id one --log logs/run.jsonl --query {}", "长".repeat(600))).exits(0);
    let log = project.read("logs/run.jsonl").unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["run"] == "one"));
    assert_eq!(lines[0]["input"]["query"], "长".repeat(500) + "…");
    assert_eq!(
        lines.iter().find(|line| line["effect"] == "tool").unwrap()["request"],
        json!({"password": "***", "a": 5, "b": 7})
    );
    assert_eq!(lines.last().unwrap()["status"], "succeeded");
    shows_no_secret(&log);
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt as _;
        assert_eq!(project.path("logs/run.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn the_log_is_added_to_and_masks_fields_by_name() {
    let project = Project::of("nodes: {a: {set: {deep: [{OpenAI_API_Key: abc, max_tokens: 5}]}}}")
        .file(".env", "WF_LOG_FILE=new/wf.log");
    for _ in 0..2 {
        project.sh("run w.yaml").exits(0);
    }
    let log = project.read("new/wf.log").unwrap();
    assert_eq!(log.matches("run_started").count(), 2);
    assert!(log.contains(r#"{"OpenAI_API_Key":"***","max_tokens":5}"#) && !log.contains("\"abc\""));
    project.sh("run w.yaml --log new").exits(2).says("cannot write the log `new`");
}

#[test]
fn a_call_is_traced_under_the_fallback_that_answered() {
    let (down, up, collector) = (Server::new(|_| Response::json(404, &json!({}))), Server::echoing(), collector());
    let settings = format!(
        "[models.main]\nbase_url = '{}'\nfallback = 'spare'\n[models.spare]\nmodel = 'small-1'\nbase_url = '{}/v1'",
        down.url(),
        up.url()
    );
    let project = Project::of("nodes: {a: {llm: {prompt: Hi, model: main}}}").file("wf.toml", settings);
    project.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url()).sh("run w.yaml").exits(0);
    let call = &spans(&collector)[0];
    assert_eq!(call.name, "chat small-1");
    assert!(up.url().ends_with(&format!(":{}", attribute(&call.attributes, "server.port"))));
}

#[test]
fn a_langfuse_that_refuses_the_ingestion_api_gets_spans() {
    for status in [207, 404] {
        let collector = Server::new(move |request| match request.path.as_str() {
            "/api/public/ingestion" => Response::json(status, &json!({"errors": request.json()["batch"]})),
            _ => Response::json(200, &json!({})),
        });
        let unused = Server::scripted([]);
        let project = langfuse(clerk().priced(), &unused.url()).env("LANGFUSE_BASE_URL", &collector.url());
        assert!(!project.sh(RUN).exits(0).stderr.contains("not have reached"));
        let requests = collector.received().split_off(1);
        for request in &requests {
            let version = &request.headers["x-langfuse-ingestion-version"];
            assert_eq!([&request.path, version], ["/api/public/otel/v1/traces", "4"]);
            assert!(request.headers["authorization"].starts_with("Basic "));
            shows_no_secret(&String::from_utf8_lossy(&request.bytes));
        }
        let resources = requests.iter().flat_map(|request| decoded(request).resource_spans);
        let spans: Vec<Span> =
            resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect();
        let of = |span: &Span, name: &str| attribute(&span.attributes, &format!("langfuse.observation.{name}"));
        assert!(spans.iter().all(|span| attribute(&span.attributes, "langfuse.trace.name") == "clerk"));
        let last = spans.iter().rfind(|span| of(span, "type") == "generation").unwrap();
        assert_eq!([of(last, "model.name"), of(last, "usage_details")], ["scripted", r#"{"input":100,"output":20}"#]);
        let root = spans.iter().find(|span| span.parent_span_id.is_empty()).unwrap();
        assert_eq!(of(root, "input"), r#"{"query":"shelves"}"#);
    }
}

#[test]
fn spans_that_a_collector_rejects_inside_a_200_are_told_of() {
    let answers =
        [("http/json", r#"{"partialSuccess": {"rejectedSpans": "2"}}"#), ("http/protobuf", "\n\u{2}\u{8}\u{2}")];
    for (protocol, body) in answers {
        let collector =
            Server::new(move |_| Response::Whole { status: 200, content_type: "text/plain", body: body.into() });
        let project = clerk().env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url());
        project.env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol).sh(RUN).exits(0).says("it refused some of them");
    }
}

#[test]
fn a_busy_collector_is_given_the_time_that_it_asks_for_and_one_that_hangs_up_another_try() {
    let (gate, (sender, times)) = (Gate::default(), std::sync::mpsc::channel());
    let busy = "HTTP/1.1 429 Busy\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
    let answers = std::sync::Mutex::new(vec![Response::HangUp, Response::Raw(Box::new(busy.as_bytes()))]);
    let collector = Server::new(move |_| {
        sender.send(std::time::Instant::now()).unwrap();
        answers.lock().unwrap().pop().unwrap_or_else(|| Response::json(200, &json!({})))
    });
    let held = gate.clone();
    let model = Server::new(move |_| {
        held.pass();
        Response::reply("Hi")
    });
    let project = Project::of("nodes: {a: {text: x, next: b}, b: {llm: Go}}").with(&model);
    let project = project.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url());
    let mut live = project.start(&["run", "w.yaml"]);
    let [first, second, _] = [(); 3].map(|()| times.recv_timeout(crate::support::PATIENCE).unwrap());
    gate.open();
    live.end().exits(0);
    assert!(second - first >= std::time::Duration::from_secs(1));
    assert_eq!(collector.received()[0].bytes, collector.received()[2].bytes);
}

#[test]
fn a_whole_temperature_is_a_double() {
    let (collector, project) =
        (collector(), Project::of("nodes: {a: {llm: {prompt: Go, temperature: 1, max_tokens: 9}}}"));
    project.with(&Server::echoing()).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url()).sh("run w.yaml").exits(0);
    let options = ["temperature", "max_tokens"]
        .map(|name| attribute(&spans(&collector)[0].attributes, &format!("gen_ai.request.{name}")));
    assert_eq!(options, [json!(1.0), json!(9)]);
}

#[test]
fn a_collectors_key_replaces_a_login_in_its_url() {
    let (otlp, fuse) = (collector(), collector());
    let with_login = |server: &Server| server.url().replace("//", "//ann:word@");
    let project = langfuse(clerk(), &with_login(&fuse)).env("OTEL_EXPORTER_OTLP_ENDPOINT", &with_login(&otlp));
    project.env("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20k").sh(RUN).exits(0);
    assert_eq!(otlp.received()[0].headers["authorization"], "Bearer k");
    assert_eq!(fuse.received()[0].headers["authorization"], "Basic cGstbGYtdGVzdDpzay1sZi10ZXN0LTc3Nw==");
}
