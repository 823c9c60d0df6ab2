//! The client against servers of streamable HTTP that forget their sessions, are busy or break.

use std::io::Cursor;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{Gate, Project, Received, Response, Server};

const CALL: &str = "nodes: {a: {tool: s__pay}}";

fn raw(status: u16, headers: &str, body: &str) -> Response {
    let length = body.len();
    let whole = format!("HTTP/1.1 {status} X\r\n{headers}connection: close\r\ncontent-length: {length}\r\n\r\n{body}");
    Response::Raw(Box::new(Cursor::new(whole)))
}

fn paid(call: &Received) -> Response {
    let result = json!({"content": [{"type": "text", "text": "paid"}]});
    Response::json(200, &json!({"jsonrpc": "2.0", "id": call.json()["id"], "result": result}))
}

/// Numbers its sessions from 0, and leaves calls and `GET`s to `handler`.
fn server(handler: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Server {
    let sessions = AtomicUsize::new(0);
    Server::new(move |request| {
        if request.method == "GET" || request.body.contains("tools/call") {
            return handler(request);
        }
        if !request.body.contains(r#""initialize""#) {
            return raw(202, "", "");
        }
        let about = json!({"name": "s", "version": "1"});
        let result = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about});
        let session = sessions.fetch_add(1, Ordering::Relaxed);
        let headers = format!("content-type: application/json\r\nmcp-session-id: {session}\r\n");
        raw(200, &headers, &json!({"jsonrpc": "2.0", "id": request.json()["id"], "result": result}).to_string())
    })
}

fn calling(server: &Server, nodes: &str) -> Project {
    Project::of(&format!("mcp: {{s: {{url: '{}'}}}}\n{nodes}", server.url()))
}

/// The session of each call.
fn calls(server: &Server) -> Vec<String> {
    let calls = server.received().into_iter().filter(|request| request.body.contains("tools/call"));
    calls.map(|call| call.headers["mcp-session-id"].clone()).collect()
}

#[test]
fn a_call_to_an_expired_session_is_made_in_a_new_one() {
    let server = server(|call| if call.headers["mcp-session-id"] == "0" { raw(404, "", "") } else { paid(call) });
    assert_eq!(calling(&server, CALL).sh("run w.yaml --json").exits(0).json()["output"]["text"], "paid");
    assert_eq!(calls(&server), ["0", "1"]);
}

#[test]
fn a_call_whose_stream_cannot_be_resumed_is_in_doubt() {
    for status in [404, 500] {
        let server = server(move |request| match request.method.as_str() {
            "GET" => raw(status, "", ""),
            _ => raw(200, "content-type: text/event-stream\r\n", "id: 1\ndata:\n\n"),
        });
        let project = calling(&server, CALL);
        project.sh("run w.yaml --id r").exits(1).says("gave no result");
        project.sh("resume r").exits(3).says("in doubt");
        assert_eq!(calls(&server).len(), 1);
    }
}

#[test]
fn a_call_that_is_turned_away_is_not_in_doubt() {
    for (status, header, said) in
        [(429, "retry-after: 7\r\n", "HTTP 429"), (401, "www-authenticate: Bearer\r\n", "check its `headers`")]
    {
        let server = server(
            move |call| if call.headers["mcp-session-id"] == "0" { raw(status, header, "") } else { paid(call) },
        );
        let project = calling(&server, CALL);
        project.sh("run w.yaml --id r").exits(1).says(said);
        project.sh("resume r").exits(0);
    }
}

#[test]
fn as_many_calls_run_at_once_as_the_workflow_says() {
    let gate = Gate::default();
    let held = gate.clone();
    let server = server(move |call| {
        held.pass();
        paid(call)
    });
    let nodes = format!("nodes: {{a: {{tool: s__pay, each: {{over: {:?}, concurrency: 20}}}}}}", [0; 20]);
    let project = calling(&server, &nodes);
    let mut live = project.start(&["run", "w.yaml"]);
    gate.reached_by(20);
    gate.open();
    live.end().exits(0);
}

#[test]
fn a_local_server_needs_no_proxy_or_certificates_and_a_file_may_set_accept() {
    let (server, proxy) = (server(paid), Server::new(|_| Response::HangUp));
    let servers = json!({"mcpServers": {"s": {"url": server.url(), "headers": {"Accept": "application/json"}}}});
    let project = Project::of(CALL).file(".mcp.json", servers.to_string()).file("empty/none.pem", "");
    let project = project.env("SSL_CERT_FILE", "empty/none.pem").env("SSL_CERT_DIR", "empty");
    project.env("HTTP_PROXY", &proxy.url()).env("NO_PROXY", "").env("no_proxy", "").sh("run w.yaml").exits(0);
    let headers = &server.received()[0].headers;
    assert!(headers["user-agent"].starts_with("wf/") && headers["accept"].contains("text/event-stream"));
    assert!(proxy.received().is_empty());
}

#[test]
fn a_session_is_ended_however_the_run_stops() {
    for (then, status) in [("text: done", 0), ("tool: gone__pay", 1), ("ask: Go on?", 3)] {
        let (server, gone) = (server(paid), Server::new(|_| Response::HangUp));
        let servers = json!({"s": {"url": server.url()}, "gone": {"url": gone.url()}});
        let nodes = format!("nodes: {{a: {{tool: s__pay, next: b}}, b: {{{then}}}}}");
        Project::of(&format!("mcp: {servers}\n{nodes}")).sh("run w.yaml").exits(status);
        let ends = server.received().into_iter().filter(|request| request.method == "DELETE");
        assert_eq!(ends.map(|end| end.headers["mcp-session-id"].clone()).collect::<Vec<_>>(), ["0"], "{then}");
    }
}

#[test]
fn an_authorization_header_replaces_a_login_in_the_url() {
    let server = server(paid);
    let settings = json!({"url": server.url().replace("//", "//ann:word@"), "headers": {"Authorization": "Bearer k"}});
    Project::of(CALL).file(".mcp.json", json!({"mcpServers": {"s": settings}}).to_string()).sh("run w.yaml").exits(0);
    assert_eq!(server.received()[0].headers["authorization"], "Bearer k");
}
