//! Tools of MCP servers.

use std::time::Duration;

use serde_json::json;

use super::{assert_not_stored, calling, output};
use crate::support::{Project, Response, Server};

const SETTINGS: &str = r#"
[mcp.words]
command = "python3"
args = ["server.py"]
env = { GIVEN = "{{ secret.WORDS }}" }
tools = ["shout"]

[plugins.crash]
mcp = "words"
writes = false
"#;

fn served(project: Project) -> Project {
    project.file("server.py", include_str!("server.py")).file("wf.toml", SETTINGS).env("WORDS", "words-key-12345")
}

fn started(project: &Project) -> Vec<String> {
    project.read("started").unwrap_or_default().lines().map(str::to_owned).collect()
}

#[test]
fn calls_share_a_server_which_is_started_again_when_it_has_died() {
    let project = served(Project::of(
        "nodes:
  many: {each: [a, b, c], tool: {name: shout, with: {word: '{{ item }}'}}, next: crash}
  crash: {tool: crash, on_error: {next: after}}
  after: {tool: {name: words.shout, with: {word: d}}}
outputs: {first: '{{ many.results[0].data }}', error: '{{ crash.error.message }}', last: '{{ after.data.loud }}'}",
    ));
    project.wf(&["validate", "w.yaml"]).exits(0);
    assert!(started(&project).is_empty());
    let output = output(&project);
    assert_eq!((&output["first"], &output["last"]), (&json!({"loud": "A"}), &json!("D")));
    assert!(output["error"].as_str().unwrap().ends_with("out of luck"), "{output}");
    project.wf(&["replay", "r"]).exits(0);
    assert_eq!(started(&project).len(), 2);
}

#[test]
fn a_server_gets_only_its_own_keys() {
    let project = served(calling("words.environment", "{}")).env("OPENAI_API_KEY", Project::KEY);
    assert_eq!(output(&project)["data"], json!({"GIVEN": "***", "OPENAI_API_KEY": null}));
    assert_not_stored(&project, "words-key-12345");
}

#[test]
fn failures_name_their_cause() {
    served(calling("words.other", "{}")).wf(&["run", "w.yaml"]).exits(1).says("no such word");
    let project = served(calling("shout", "{word: a}"));
    project.write("server.py", "raise SystemExit('no licence')");
    project.wf(&["run", "w.yaml"]).exits(1).says("cannot use the MCP server `words`").says("no licence");
    project.env("WORDS", "").wf(&["run", "w.yaml"]).exits(1).says("`WORDS` is not set");
}

#[test]
fn a_server_that_hangs_dies_with_wf() {
    let project = served(calling("shout", "{word: a}"));
    project.write(
        "server.py",
        "import os, time\nos.write(os.open('started', os.O_CREAT | os.O_WRONLY), b'%d' % os.getpid())\ntime.sleep(600)",
    );
    let until = |holds: &dyn Fn() -> bool| {
        assert!((0..3000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(20)), false).1));
    };
    let mut wf = project.command(&["run", "w.yaml"]).spawn().unwrap();
    until(&|| !started(&project).is_empty());
    wf.kill().unwrap();
    wf.wait().unwrap();
    until(&|| {
        let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", &started(&project)[0]]).output();
        matches!(state.unwrap().stdout.trim_ascii().first(), None | Some(b'Z'))
    });
}

#[test]
fn an_agent_is_told_what_the_server_says_of_a_tool() {
    let model = Server::scripted([Response::calls(&[("shout", json!({"word": "hi"}))]), Response::reply("done")]);
    let project = served(Project::of("nodes: {a: {agent: {prompt: Go, tools: [shout]}}}")).with(&model);
    assert_eq!(output(&project)["text"], "done");
    let [first, second] = model.received().try_into().unwrap();
    let offered = &first.json()["tools"][0]["function"];
    assert_eq!(
        (&offered["description"], &offered["parameters"]["required"]),
        (&json!("Says it loudly."), &json!(["word"]))
    );
    assert_eq!(second.said().last().unwrap(), r#"{"loud": "HI"}"#);
    project.wf(&["test", "--record", "r"]).exits(0);
    project.wf(&["test"]).exits(0);
    assert_eq!(started(&project).len(), 1);
}

#[test]
fn a_server_is_reached_over_http() {
    let server = Server::new(|request| {
        if request.method != "POST" {
            return Response::json(405, &json!({}));
        }
        let message = request.json();
        let (key, value) = match message["method"].as_str().unwrap() {
            "initialize" => {
                let about = json!({"name": "web", "version": "1"});
                ("result", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about}))
            }
            "tools/call" => ("result", json!({"content": [{"type": "text", "text": message["params"]["name"]}]})),
            _ if message["id"].is_null() => {
                return Response::Whole { status: 202, content_type: "text/plain", body: String::new() };
            }
            _ => ("error", json!({"code": -32601, "message": "unknown method"})),
        };
        Response::json(200, &json!({"jsonrpc": "2.0", "id": message["id"], key: value}))
    });
    let toml = format!(
        "[mcp.web]\nurl = '{}/mcp'\nheaders = {{Authorization = 'Bearer web-key-12345'}}\n\
         [plugins.find]\nmcp = 'web'\ntool = 'search'",
        server.url()
    );
    let project = calling("find", "{q: a}").file("wf.toml", toml);
    assert_eq!(output(&project), json!({"text": "search", "data": "search"}));
    assert!(server.received().iter().all(|request| request.headers["authorization"] == "Bearer web-key-12345"));
    assert_not_stored(&project, "web-key-12345");
}

#[test]
fn a_server_that_cannot_be_reached_is_reported_in_plain_words() {
    let server = Server::new(|_| Response::json(500, &json!({})));
    let project = calling("down.find", "{}").file("wf.toml", format!("[mcp.down]\nurl = '{}'", server.url()));
    let done = project.wf(&["run", "w.yaml"]).exits(1).says("cannot use the MCP server `down`").says("500");
    assert!(!done.stderr.contains("rmcp::"), "{}", done.stderr);
}
