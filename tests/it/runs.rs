use serde_json::{Value, json};

use crate::support::{Project, Server};

const WORKFLOW: &str = "inputs: {query: string}\nnodes:\n  \
                        draft: {llm: {prompt: '{{ input.query }}'}, next: [never if draft.text == '', send]}\n  \
                        send: {http: {method: POST, url: '{{ env.SERVER }}/send'}}\n  never: {text: x}\n\
                        outputs: {text: '{{ draft.text }}'}";

fn ran() -> (Project, Server, Vec<Value>) {
    let server = Server::echoing();
    let project = Project::of(WORKFLOW).with(&server).priced();
    let events = project.sh("run w.yaml --id first --query hello --events").exits(0).events();
    (project, server, events)
}

#[test]
fn runs_and_show_give_inputs_outputs_time_tokens_and_cost() {
    let (project, ..) = ran();
    let listing = project.sh("runs").exits(0).stdout;
    assert!(["first", "succeeded", "120", "0.1400"].iter().all(|cell| listing.contains(cell)), "{listing}");
    let page = project.sh("show fir").exits(0).stdout;
    for text in ["✓ draft", "\"prompt\":\"hello\"", "re:hello", "100 tokens in, 20 out · cost 0.1400", "→ send", "POST"]
    {
        assert!(page.contains(text), "no {text} in:\n{page}");
    }
    let draft = project.sh("show first --json").json()["timeline"][0].take();
    assert_eq!((&draft["input"]["prompt"], &draft["output"]["text"]), (&json!("hello"), &json!("re:hello")));
    assert!(draft["time_ms"].is_u64() && draft["usage"]["cost"].is_f64(), "{draft}");
    project.sh("show frist").exits(2).says("did you mean `first`");
}

#[test]
fn a_replay_tells_the_same_events_and_calls_nothing() {
    let (project, server, live) = ran();
    let told = |events: Vec<Value>| -> Vec<Value> {
        let kept = events.into_iter().filter(|event| event["event"] != "text");
        kept.map(|event| json!([event["event"], event["address"], event["output"], event["result"]])).collect()
    };
    assert_eq!((&live[0]["event"], &live.last().unwrap()["event"]), (&json!("run_started"), &json!("run_stopped")));
    std::fs::remove_file(project.path("w.yaml")).unwrap();
    assert_eq!(told(project.sh("replay first --events").exits(0).events()), told(live));
    assert_eq!(project.sh("replay first").exits(0).stdout, "re:hello\n");
    assert_eq!(server.received().len(), 2);
}

#[test]
fn a_runs_graph_heeds_the_file_that_is_named() {
    let (project, ..) = ran();
    let drawn = project.sh("graph --run first").exits(0).stdout;
    project.write("copy/w.yaml", WORKFLOW);
    for line in ["graph w.yaml --run first", "graph copy/w.yaml --run first"] {
        let done = project.sh(line).exits(0);
        assert_eq!((&done.stdout, &*done.stderr), (&drawn, ""));
    }
    for file in ["w.yaml", "other.yaml"] {
        project.write(file, "nodes: {a: {text: x}}");
    }
    assert_eq!(project.sh("graph ./w.yaml --run first").exits(0).says("has changed since").stdout, drawn);
    project.sh("graph other.yaml --run first").exits(2).says("is of `w.yaml`, not of `other.yaml`");
    project.sh("graph none.yaml --run first").exits(2).says("not of `none.yaml`");
}

#[test]
fn a_runs_graph_marks_only_what_ran() {
    let (project, ..) = ran();
    let dot = project.sh("graph --run first").exits(0).stdout;
    let fill = |node: &str| {
        let line = dot.lines().find(|line| line.contains(&format!("label=\"{node}"))).unwrap();
        line.split_once("fillcolor").unwrap().1.to_owned()
    };
    assert_eq!(fill("draft"), fill("send"));
    assert_ne!(fill("draft"), fill("never"));
}

#[test]
fn clean_keeps_what_can_go_on_unless_told() {
    let (server, gate) = Server::holding("slow");
    let project = Project::of("nodes:\n  a: {text: x}").file("ask.yaml", "nodes:\n  a: {ask: Sure?}");
    let project = project.file("fail.yaml", "nodes:\n  a: {fail: no}").with(&server);
    project.write("slow.yaml", "nodes:\n  a: {llm: {prompt: slow}}");
    for (file, id) in [("w", "done"), ("ask", "waits"), ("ask", "given-up"), ("fail", "failed")] {
        project.sh(&format!("run {file}.yaml --id {id}"));
    }
    let mut live = project.start(&["run", "slow.yaml", "--id", "live"]);
    gate.reached_by(1);
    project.sh("cancel given-up").exits(0);
    project.sh("cancel done").exits(2).says("nothing to cancel");
    let left_after = |line: &str, exit| {
        project.sh(line).exits(exit);
        let runs = project.sh("runs --json").json()["runs"].take();
        runs.as_array().unwrap().iter().map(|run| run["run"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    for (line, exit) in
        [("clean --all --dry-run", 0), ("clean --older-than 1d", 0), ("clean wai", 2), ("clean live", 2)]
    {
        assert_eq!(left_after(line, exit), "live failed given-up waits done", "{line}");
    }
    assert_eq!(left_after("clean", 0), "live failed waits");
    assert_eq!(left_after("clean failed", 0), "live waits");
    assert_eq!(left_after("clean --all", 0), "live");
    gate.open();
    live.end().exits(0);
}
