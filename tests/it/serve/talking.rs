use reqwest::Method;
use serde_json::json;

use super::{Events, GREET, Served, durable, each, sent};
use crate::support::{Project, Response, Server};

#[test]
fn a_chat_remembers_its_turns_across_a_restart() {
    let model = Server::echoing();
    let project = Project::new().with(&model);
    let served = Served::new(&project);
    let turn = served.post("/api/chats", json!({"message": "one"})).is(200);
    let (chat, run) = (turn["chat"].as_str().unwrap(), turn["run"].as_str().unwrap());
    assert_eq!(durable(served.follow(run, 0)), durable(served.follow(run, 0)));
    drop(served);
    let served = Served::new(&project);
    let turn = served.post(&format!("/api/chats/{chat}/turns"), json!({"message": "two"})).is(200);
    served.end_of(turn["run"].as_str().unwrap());
    assert_eq!(model.received()[1].said()[1..], ["one", "re:one", "two"]);
    assert_eq!(each(&served.get(&format!("/api/chats/{chat}")).is(200)["turns"], "reply"), json!(["re:one", "re:two"]));
    assert_eq!(each(&served.get("/api/chats").is(200)["chats"], "title"), json!(["one"]));
    assert_eq!(served.get("/api/runs").is(200)["runs"], json!([]));
}

#[test]
fn a_chat_waits_for_the_approval_of_a_write_and_then_runs_its_hooks() {
    let write = Response::calls(&[("write_file", json!({"path": "note.txt", "content": "x"}))]);
    let model = Server::scripted([write, Response::reply("written")]);
    let (log, gate) = Server::holding("note it: written");
    let hook = "inputs: {query: string, answer: string}
nodes: {a: {llm: {prompt: '{{ input.query }}: {{ input.answer }}', model: {model: m, base_url: 'URL/v1'}}}}";
    let project = Project::new()
        .with(&model)
        .file("log.yaml", hook.replace("URL", &log.url()))
        .file("log.yaml.meta", json!({"hook": "turn_end", "async": true, "hidden": true}).to_string());
    let served = Served::new(&project);
    let run = served.post("/api/chats", json!({"message": "note it"})).is(200)["run"].as_str().unwrap().to_owned();
    assert_eq!(served.follow(&run, 0).first("run_stopped")["status"], "waiting");
    assert_eq!(project.read("note.txt"), None);
    served.post(&format!("/api/runs/{run}/answer"), json!({"answer": "yes"})).is(200);
    assert_eq!(served.end_of(&run)["output"]["text"], "written");
    assert_eq!(project.read("note.txt").unwrap(), "x");
    gate.reached_by(1);
    gate.open();
    assert_eq!(log.gists(), ["note it: written"]);
}

#[test]
fn mcp_is_served_behind_the_token_and_offers_nothing_from_outside() {
    let project = Project::of(GREET).file("../out.yaml", GREET);
    std::os::unix::fs::symlink("../out.yaml", project.path("link.yaml")).unwrap();
    let served = Served::new(&project);
    let post =
        |body| served.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream").json(&body);
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let opened = post(json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})).send().unwrap();
    let in_session = |body| post(body).header("mcp-session-id", &opened.headers()["mcp-session-id"]);
    in_session(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).send().unwrap();
    let mut events = Events::of(in_session(json!({"jsonrpc": "2.0", "id": 3, "method": "tools/list"})));
    let listed = events.find(|event| event["id"] == 3).unwrap().to_string();
    assert!(listed.contains("wf_w") && !listed.contains("wf_link"), "{listed}");
    let call = json!({"name": "wf_w", "arguments": {"query": "Ada"}});
    let mut events = Events::of(in_session(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call})));
    assert!(events.any(|event| event.to_string().contains("Hello, Ada!")));
    let ping = json!({"jsonrpc": "2.0", "id": 4, "method": "ping"});
    let status = |ping: String| in_session(json!({})).body(ping).send().unwrap().status();
    assert_eq!(status(ping.to_string() + &" ".repeat(5 << 20)), 200);
    sent(served.request(Method::DELETE, "/mcp").header("mcp-session-id", &opened.headers()["mcp-session-id"])).is(202);
    assert_eq!(status(ping.to_string()), 404);
}
