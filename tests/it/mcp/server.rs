//! `wf mcp`, called by a client that speaks the protocol by hand, and by another `wf`.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{Listening, WF, shop};
use crate::support::Project;

struct Client {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    id: u64,
}

impl Client {
    fn of(project: &Project, capabilities: Value) -> Client {
        let mut child = project.command(&["mcp"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut client = Client { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, id: 0 };
        let about = json!({"name": "test", "version": "1"});
        client.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": about}),
        );
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn next(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    /// Gives the next message, whatever that is.
    fn request(&mut self, method: &str, params: Value) -> Value {
        self.id += 1;
        self.send(json!({"id": self.id, "method": method, "params": params}));
        self.next()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))
    }

    fn reply(&mut self, to: &Value, result: Value) -> Value {
        self.send(json!({"id": to["id"], "result": result}));
        self.next()
    }

    /// Gives what it printed to stderr.
    fn close(mut self) -> String {
        drop(self.child.stdin.take());
        let output = self.child.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    }
}

fn text(reply: &Value) -> &str {
    reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"))
}

fn waiting(reply: &Value) -> Value {
    serde_json::from_str(text(reply).lines().last().unwrap()).unwrap()
}

#[test]
fn workflows_are_typed_tools_and_their_runs_are_kept() {
    let project = shop().file("bad.yaml", "nodes: {a: {txet: x}}");
    let mut client = Client::of(&project, json!({}));
    let tools = client.request("tools/list", json!({}))["result"]["tools"].clone();
    let names: Vec<&Value> = tools.as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["wf_double", "wf_order", "answer_run"]);
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["n"]));
    assert_eq!(tools[0]["outputSchema"]["properties"], json!({"twice": {"type": "integer"}}));
    assert_eq!(client.call("wf_double", json!({"n": 4}))["result"]["structuredContent"], json!({"twice": 8}));
    let unfit = client.call("wf_double", json!({"n": "x"}));
    assert!(unfit["result"]["isError"] == true && text(&unfit).contains("`n`"), "{unfit}");
    assert_eq!(client.call("read_file", json!({"path": "double.yaml"}))["error"]["code"], -32602);
    project.write("late.yaml", "nodes: {a: {fail: no luck}}");
    assert!(text(&client.call("wf_late", json!({}))).ends_with("failed in `a`: no luck"));
    assert_eq!(client.close().matches("bad.yaml` is skipped").count(), 1);
    assert!(project.wf(&["runs"]).stdout.contains("double"));
    project.wf(&["mcp", "bad.yaml"]).exits(2).says("txet");
}

#[test]
fn without_elicitation_a_tool_takes_the_answers() {
    let project = shop()
        .file("workflows/other.yaml", "nodes: {a: {ask: Why}}")
        .file("workflows/other.yaml.meta", r#"{"hidden": true}"#);
    project.wf(&["run", "workflows/other.yaml", "--id", "foreign"]).exits(3);
    let mut client = Client::of(&project, json!({}));
    let state = waiting(&client.call("wf_order", json!({})));
    assert_eq!(state["waiting"][0]["options"], json!(["small", "large"]));
    let mut answer = |run: &Value, answer: &str| client.call("answer_run", json!({"run": run, "answer": answer}));
    assert!(text(&answer(&json!("foreign"), "so")).contains("has no run"));
    assert!(text(&answer(&state["run"], "huge")).contains("not one of the options"));
    assert_eq!(waiting(&answer(&state["run"], "large"))["waiting"][0]["prompt"], "How many?");
    assert_eq!(text(&answer(&state["run"], r#"{"n": 2}"#)), "2 large");
    assert!(text(&answer(&state["run"], "large")).contains("waits for nothing"));
    client.close();
}

#[test]
fn questions_are_elicited_and_a_declined_one_goes_on_waiting() {
    let project = shop();
    let mut client = Client::of(&project, json!({"elicitation": {}}));
    let size = client.call("wf_order", json!({}));
    assert_eq!(size["params"]["requestedSchema"]["properties"]["answer"]["enum"], json!(["small", "large"]));
    let again = client.reply(&size, json!({"action": "accept", "content": {"answer": "huge"}}));
    assert!(again["params"]["message"].as_str().unwrap().contains("not one of the options"));
    let count = client.reply(&again, json!({"action": "accept", "content": {"answer": "small"}}));
    assert_eq!(count["params"]["requestedSchema"]["properties"]["n"]["type"], "integer");
    let state = waiting(&client.reply(&count, json!({"action": "decline"})));
    client.close();
    assert_eq!(project.wf(&["answer", state["run"].as_str().unwrap(), r#"{"n": 3}"#]).exits(0).stdout, "3 small\n");
}

#[test]
fn progress_is_told_and_a_cancelled_call_stops_its_run() {
    let project = Project::of("nodes: {a: {emit: Half way, next: b}, b: {wait: 1h}}");
    let mut client = Client::of(&project, json!({}));
    let mut notice = client.request("tools/call", json!({"name": "wf_w", "_meta": {"progressToken": "t"}}));
    while notice["params"]["message"] != "Half way" {
        notice = client.next();
    }
    assert_eq!(notice["params"]["progressToken"], "t");
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": client.id}}));
    let is_stopped = || project.wf(&["runs"]).stdout.contains("interrupted");
    assert!((0..600).any(|_| is_stopped() || (std::thread::sleep(std::time::Duration::from_millis(50)), false).1));
    client.close();
}

#[test]
fn another_wf_calls_it_over_stdio() {
    let served = shop();
    let server = json!({"command": WF, "args": ["mcp"], "cwd": served.path(""), "env": {"WF_HOME": served.home()}});
    let caller = Project::of(&format!(
        "mcp: {{shop: {server}}}\nnodes: {{a: {{tool: {{name: shop__wf_double, with: {{n: 21}}}}}}}}"
    ));
    assert_eq!(caller.wf(&["run", "w.yaml", "--json"]).exits(0).json()["output"]["data"], json!({"twice": 42}));
    assert!(served.wf(&["runs"]).stdout.contains("succeeded"));
}

#[test]
fn a_server_that_has_only_the_newer_opening_is_reached() {
    let script = r#"read -r first
        case $first in
          *'"initialize"'*) echo '{"jsonrpc": "2.0", "id": 0, "error": {"code": -32601, "message": "gone"}}'; cat >/dev/null;;
          *) { printf '%s\n' "$first"; cat; } | "$1" mcp;;
        esac"#;
    let server = json!({"command": "sh", "args": ["newer.sh", WF]});
    let workflow = format!("mcp: {{s: {server}}}\nnodes: {{a: {{tool: {{name: s__wf_double, with: {{n: 2}}}}}}}}");
    let project = shop().file("newer.sh", script).file("w.yaml", workflow);
    assert_eq!(project.wf(&["run", "w.yaml", "--json"]).exits(0).json()["output"]["data"], json!({"twice": 4}));
}

#[test]
fn over_http_the_built_in_tools_are_for_token_holders() {
    let served = shop().file("note.txt", "{{ 1 + 1 }}");
    served.wf(&["mcp", "--tools"]).exits(2).says("WF_TOKEN");
    let served = served.env("WF_TOKEN", "right-token-123");
    let listening = Listening::of(&served, &["--tools"]);
    let call = |token: &str, tool: &str, with: &str| {
        let server = json!({"url": listening.url, "headers": {"Authorization": format!("Bearer {token}")}});
        Project::of(&format!("mcp: {{s: {server}}}\nnodes: {{a: {{tool: {{name: s__{tool}, with: {with}}}}}}}"))
            .wf(&["run", "w.yaml"])
    };
    assert!(call("right-token-123", "read_file", "{path: note.txt}").exits(0).stdout.contains("{{ 1 + 1 }}"));
    let inspected = call("right-token-123", "inspect_document", "{document_path: note.txt}").exits(0);
    assert!(inspected.stdout.contains("{{ 1 + 1 }}"));
    call("right-token-123", "read_file", "{path: ../home}").exits(1).says("workspace");
    call("wrong-token-123", "read_file", "{path: note.txt}").exits(1).says("there is no tool `read_file`");
    call("wrong-token-123", "wf_double", "{n: 1}").exits(0);
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let project = shop();
    let listening = Listening::of(&project, &[]);
    let address = listening.url.trim_start_matches("http://").trim_end_matches("/mcp");
    for headers in ["host: shop.example".to_owned(), format!("host: {address}\r\norigin: https://shop.example")] {
        let mut connection = std::net::TcpStream::connect(address).unwrap();
        write!(connection, "POST /mcp HTTP/1.1\r\n{headers}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
            .unwrap();
        let mut response = String::new();
        connection.read_to_string(&mut response).unwrap();
        assert!(response.starts_with("HTTP/1.1 403"), "{response}");
    }
}

#[test]
fn a_cursor_that_was_never_given_out_is_refused() {
    let project = shop();
    let mut client = Client::of(&project, json!({}));
    assert_eq!(client.request("tools/list", json!({"cursor": "2"}))["error"]["code"], -32602);
    assert!(client.request("tools/list", json!({"cursor": ""}))["result"]["tools"].is_array());
    client.close();
}
