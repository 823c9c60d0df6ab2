use serde_json::json;

use crate::support::{Project, Server};

/// Twenty callees at once, each with a call that takes 120 tokens and costs 0.14.
fn crowd(server: &Server) -> Project {
    let workflow = "nodes:\n  all:\n    workflow: {file: one.yaml}\n    on_error: {output: {results: []}}\n    \
                    each: {over: '{{ range(20) | list }}', concurrency: 20, keep_going: true}";
    Project::of(workflow).file("one.yaml", "nodes:\n  a: {llm: {prompt: hi}}").with(server).priced()
}

#[test]
fn children_share_a_limit_and_a_higher_one_lets_the_run_go_on() {
    for (name, low, high) in [("tokens", "1000", "1000000"), ("cost", "1.2", "1000")] {
        let server = Server::echoing();
        let project = crowd(&server);
        let stopped = project.sh(&format!("run w.yaml --id r --json --limit {name}={low}")).exits(1);
        let stopped = stopped.says(&format!("limit on {name}")).says(&format!("wf resume r --limit {name}="));
        assert_eq!((server.received().len(), &stopped.json()["usage"]["input_tokens"]), (8, &json!(800)));
        project.sh("resume r").exits(1);
        assert_eq!(server.received().len(), 8);
        project.sh(&format!("resume r --limit {name}={high}")).exits(0);
        assert_eq!(server.received().len(), 20);
    }
}

#[test]
fn a_limit_with_room_does_not_hold_calls_back() {
    let (server, gate) = Server::holding("hi");
    let project = crowd(&server);
    let mut live = project.start(&["run", "w.yaml", "--limit", "tokens=1000000"]);
    gate.reached_by(20);
    gate.open();
    live.end().exits(0);
}

#[test]
fn the_limit_on_time_stops_children_that_hang() {
    let (server, gate) = Server::holding("hi");
    let project = crowd(&server);
    project.sh("run w.yaml --id r --limit time=300ms").exits(1).says("limit on time");
    gate.open();
    project.sh("resume r").exits(1).says("limit on time");
    project.sh("resume r --limit time=10m").exits(0);
}

#[test]
fn a_callees_own_limit_holds_too() {
    let server = Server::echoing();
    let callee = "limits: {tokens: 300}\nnodes:\n  a: {llm: {prompt: hi}, each: '{{ range(9) | list }}'}";
    let project = Project::of("nodes:\n  a: {workflow: {file: one.yaml}}").file("one.yaml", callee).with(&server);
    project.sh("run w.yaml").exits(1).says("limit on tokens");
    assert_eq!(server.received().len(), 2);
}

const WRITES_FIRST: &str = "nodes:\n  q: {ask: Sure?, next: send}\n  \
                            send: {http: {method: POST, url: '{{ env.SERVER }}/send'}, next: a}\n  a: {llm: {prompt: hi}}";

#[test]
fn a_cost_limit_with_an_unpriced_model_runs_nothing_by_any_command() {
    let server = Server::echoing();
    let project = Project::of(WRITES_FIRST).with(&server);
    project.sh("run w.yaml --id r").exits(3);
    for line in ["run w.yaml", "resume r", "resume r --file w.yaml", "answer r yes", "fork r"] {
        project.sh(&format!("{line} --limit cost=1")).exits(2).says("`scripted` has no price");
    }
    assert_eq!(server.received().len(), 0);
    project.sh("answer r yes").exits(0);
}

#[test]
fn prices_are_checked_for_the_model_that_the_run_was_given() {
    let server = Server::echoing();
    let project = Project::of(&format!("limits: {{cost: 5}}\n{WRITES_FIRST}")).with(&server);
    project.write("wf.toml", "[models.cheap]\nprice = { input = 1, output = 1 }");
    project.sh("run w.yaml --id r --model cheap").exits(3);
    project.sh("answer r yes").exits(0);
    project.sh("fork r").exits(0);
}

#[test]
fn a_run_that_a_limit_stops_is_told_which_to_raise() {
    let project = Project::of("nodes:\n  a: {text: x, next: [a if visits.a < 9, exit]}");
    project.write("slow.yaml", "limits: {time: 50ms}\nnodes:\n  a: {wait: 20s}");
    project.write("calls.yaml", "nodes:\n  b: {workflow: {file: slow.yaml}}");
    for (line, name) in [("w.yaml --limit visits=2", "visits"), ("slow.yaml", "time"), ("calls.yaml", "time")] {
        project.sh(&format!("run {line}")).exits(1).says(&format!("--limit {name}=…"));
    }
}
