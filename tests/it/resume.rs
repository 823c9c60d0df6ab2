use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{Gate, Project, Response, Server};

const RUN: &[&str] = &["run", "w.yaml", "--id", "r"];

/// A workflow of one POST, with more keys for its node.
fn paying(keys: &str) -> String {
    format!(
        "nodes:\n  pay:\n    http: {{method: POST, url: '{{{{ env.SERVER }}}}/pay'}}\n    {keys}\noutputs: {{got: '{{{{ pay.json }}}}'}}"
    )
}

fn killed_while_paying(keys: &str) -> (Project, Server) {
    let (server, gate) = Server::holding("/pay");
    let project = Project::of(&paying(keys)).with(&server);
    let mut live = project.start(RUN);
    gate.reached_by(1);
    live.kill();
    gate.open();
    (project, server)
}

fn keys(server: &Server) -> Vec<String> {
    server.received().iter().map(|request| request.headers["idempotency-key"].clone()).collect()
}

#[test]
fn a_crash_in_a_batch_item_of_a_callee_goes_on_from_anywhere_with_the_files_gone() {
    let (server, gate) = Server::holding("say b");
    let callee = "nodes:\n  each_one:\n    llm: {prompt: {file: say.md}}\n    each: {over: [a, b, c], concurrency: 1}\n\
                  outputs: {all: '{{ each_one.results | map(attribute=\"text\") | join(\" \") }}'}";
    let project = Project::of(
        "nodes:\n  call: {workflow: {file: sub/callee.yaml}, next: read}\n  \
         read: {tool: {name: read_file, with: {path: data.txt}}}\noutputs: {text: '{{ call.all }} {{ read.text }}'}",
    );
    let project = project.file("sub/callee.yaml", callee).file("sub/say.md", "say {{ item }}").with(&server);
    project.write("data.txt", "here");
    let mut live = project.start(RUN);
    gate.reached_by(1);
    live.kill();
    gate.open();
    assert_eq!(project.listed("r")["status"], "interrupted");
    assert_eq!(project.listed("r")["usage"]["input_tokens"], 100);

    fs::remove_dir_all(project.path("sub")).unwrap();
    project.write("w.yaml", "nodes: [");
    project.write("elsewhere/data.txt", "there");
    let output = project.command(&["resume", "r"]).current_dir(project.path("elsewhere")).output().unwrap();
    assert_eq!(crate::support::Done::from(output).exits(0).stdout, "re:say a re:say b re:say c here\n");
    assert_eq!(server.gists(), ["say a", "say b", "say b", "say c"]);
}

#[test]
fn ctrl_c_in_an_agents_turn_keeps_its_conversation() {
    let gate = Gate::default();
    let held = gate.clone();
    let server = Server::new(move |request| match request.gist().as_str() {
        "Go" => Response::calls(&[("read_file", json!({"path": "a.txt"}))]),
        _ => (held.pass(), request.echo()).1,
    });
    let project = Project::of("nodes:\n  a: {agent: {prompt: Go, tools: [read_file]}}\noutputs: {t: '{{ a.text }}'}");
    let project = project.file("a.txt", "old").with(&server);
    let mut live = project.start(RUN);
    gate.reached_by(1);
    live.interrupt().end().exits(130).says("wf resume r");
    gate.open();
    project.write("a.txt", "new");
    assert_eq!(project.sh("resume r").exits(0).stdout, "re:old\n");
    assert_eq!(server.gists(), ["Go", "old", "old"]);
}

#[test]
fn ctrl_c_lets_a_write_end_and_keeps_its_result() {
    let (server, gate) = Server::holding("/pay");
    let workflow = paying("next: rest\n  rest: {ask: Sure?}");
    let project = Project::of(&workflow).with(&server);
    let mut live = project.start(RUN);
    gate.reached_by(1);
    live.interrupt();
    gate.open();
    live.end();
    assert_eq!(project.sh("resume r --json").exits(3).json()["waiting"][0]["node"], "rest");
    assert_eq!(server.gists(), ["/pay"]);
}

#[test]
fn a_failure_is_tried_again_and_nothing_before_it() {
    let refusal = Response::json(400, &json!({"error": {"message": "not today"}}));
    let server = Server::scripted([Response::reply("1"), refusal, Response::reply("2")]);
    let workflow = "nodes:\n  a: {llm: {prompt: one}, next: b}\n  b: {llm: {prompt: two}}";
    let project = Project::of(workflow).with(&server);
    project.wf(RUN).exits(1);
    let report = project.sh("resume r --json").exits(0).json();
    assert_eq!((&report["path"], &report["usage"]["input_tokens"]), (&json!(["a", "b"]), &json!(200)));
    assert_eq!(project.sh("resume r --json").exits(0).json(), report);
    assert_eq!(server.gists(), ["one", "two", "two"]);
}

#[test]
fn a_mended_file_goes_on_without_repeating_a_call_or_a_write() {
    let server = Server::echoing();
    let broken = paying("next: a\n  a: {llm: {prompt: one}, next: b}\n  b: {text: '{{ pay.json.pth }}'}");
    let project = Project::of(&broken).file("fixed.yaml", broken.replace("pth", "path")).file("bad.yaml", "nodes: [");
    let project = project.with(&server);
    project.wf(RUN).exits(1).says("--file");
    project.sh("resume r --file bad.yaml").exits(2);
    let report = project.sh("resume r --file fixed.yaml --json").exits(0).json();
    assert_eq!((&report["run"], &report["usage"]["input_tokens"]), (&json!("r"), &json!(100)));
    assert_eq!(server.gists(), ["/pay", "one"]);
}

#[test]
fn a_write_in_doubt_is_named_and_waits_for_redo() {
    let (project, server) = killed_while_paying("");
    for _ in 0..2 {
        project.sh("resume r").exits(3).says(&format!("`POST {}/pay` is in doubt", server.url())).says("--redo");
    }
    assert!(project.sh("inbox").stdout.contains("in doubt"));
    project.sh("resume r --file w.yaml").exits(3);
    assert_eq!(server.gists(), ["/pay"]);
    project.sh("resume r --redo").exits(0);
    assert_eq!(keys(&server), [keys(&server)[0].as_str(); 2]);
}

#[test]
fn a_writes_timeout_is_no_deadline_for_settling_it() {
    let (project, server) = killed_while_paying("timeout: 1h");
    let report = project.sh("resume r --json").exits(3).json();
    assert_eq!((&report["waiting"][0]["node"], report["waiting"][0].get("deadline")), (&json!("pay"), None));
    project.sh("answer r done").exits(0);
    assert_eq!(server.gists(), ["/pay"]);
}

#[test]
fn an_answer_settles_a_write_in_doubt() {
    for (answer, exit, got, sent) in [
        ("redo", 0, json!({"path": "/pay"}), 2),
        ("{\"id\":7}", 0, json!({"id": 7}), 1),
        ("done", 0, json!(null), 1),
        ("fail", 1, json!(null), 1),
    ] {
        let (project, server) = killed_while_paying("");
        project.sh("resume r").exits(3);
        project.sh("answer r perhaps").exits(2);
        assert_eq!(project.wf(&["answer", "r", answer, "--json"]).exits(exit).json()["output"]["got"], got);
        project.sh("resume r").exits(if exit == 0 { 0 } else { 3 });
        assert_eq!(server.received().len(), sent, "{answer}");
    }
}

#[test]
fn only_retry_and_idempotent_repeat_a_write_unasked() {
    for key in ["retry: 1", "idempotent: true"] {
        let (project, server) = killed_while_paying(key);
        project.sh("resume r").exits(0);
        assert_eq!(keys(&server), [keys(&server)[0].as_str(); 2]);
    }
}

#[test]
fn a_post_that_was_cut_is_in_doubt_and_one_that_was_refused_is_not() {
    for (first, exit, sent) in [(Response::HangUp, 3, 1), (Response::json(422, &json!({})), 0, 2)] {
        let server = Server::scripted([first, Response::json(200, &json!({}))]);
        let project = Project::of(&paying("")).with(&server);
        project.wf(RUN).exits(1);
        project.sh("resume r").exits(exit);
        assert_eq!(server.received().len(), sent);
    }
}

#[test]
fn a_post_that_timed_out_is_in_doubt() {
    let (server, _gate) = Server::holding("/pay");
    let project = Project::of(&paying("timeout: 1s")).with(&server);
    project.wf(RUN).exits(1).says("timed out");
    project.sh("resume r").exits(3).says("in doubt");
    assert_eq!(server.gists(), ["/pay"]);
}

#[test]
fn all_else_is_finished_before_a_doubt_stops_the_run() {
    let (gate, is_first) = (Gate::default(), AtomicBool::new(true));
    let held = gate.clone();
    let server = Server::new(move |request| {
        if request.path == "/0" && is_first.swap(false, Ordering::SeqCst) {
            held.pass();
        }
        request.echo()
    });
    let workflow = "nodes:\n  send:\n    http: {method: POST, url: '{{ env.SERVER }}/{{ item }}'}\n    \
                    each: {over: [0, 1, 2], concurrency: 2}";
    let project = Project::of(workflow).with(&server);
    let mut live = project.start(&["run", "w.yaml", "--id", "r", "--events"]);
    gate.reached_by(1);
    live.prints(&["effect_finished", "[2]"]).kill();
    let waiting = project.sh("resume r --json").exits(3).json()["waiting"].take();
    assert_eq!(waiting.as_array().unwrap().len(), 1, "{waiting}");
    project.sh("resume r --redo").exits(0);
    assert_eq!(server.gists()[3..], ["/0"]);
}

#[test]
fn an_agent_is_told_of_a_write_in_doubt() {
    let write = ("write_file", json!({"path": "a.txt", "content": "x"}));
    let server = Server::scripted([Response::calls(&[write]), Response::reply("1"), Response::reply("2")]);
    let project = Project::of("nodes:\n  a: {agent: {prompt: Go, tools: [write_file]}, next: b}\n  b: {ask: Sure?}");
    let project = project.with(&server);
    project.wf(RUN).exits(3);
    // A file is written too fast to catch, so the journal is cut back to where a crash in the write leaves it.
    let cut = "DELETE FROM entries WHERE key > (SELECT key FROM entries WHERE entry LIKE '{\"began\"%')";
    assert!(rusqlite::Connection::open(project.home().join("runs.db")).unwrap().execute(cut, []).unwrap() > 0);
    fs::remove_file(project.path("a.txt")).unwrap();

    assert_eq!(project.sh("resume r --json").exits(3).json()["waiting"][0]["node"], "b");
    assert!(server.gists()[2].contains("may or may not have taken effect"), "{:?}", server.gists());
    assert_eq!(project.read("a.txt"), None);
}

#[test]
fn two_processes_never_drive_one_run() {
    let (server, gate) = Server::holding("one");
    let project = Project::of("nodes:\n  a: {llm: {prompt: one}}").with(&server);
    let mut first = project.start(RUN);
    gate.reached_by(1);
    project.sh("resume r").exits(2).says("another process is driving");
    project.wf(RUN).exits(2).says("already");
    first.kill();

    let (sender, ended) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| sender.send(project.sh("resume r").status));
        }
        let refused: Vec<_> = (0..5).map(|_| ended.recv_timeout(crate::support::PATIENCE)).collect();
        gate.open();
        assert_eq!((refused, ended.recv()), (vec![Ok(2); 5], Ok(0)));
    });
    assert_eq!(server.gists(), ["one", "one"]);
}

/// Pure nodes that go round for as long as the limit on visits lets them.
const SPIN: &str = "vars: {n: 0}\nlimits: {visits: 1000000000}\nnodes:\n  hello: {emit: spinning, next: spin}\n  \
                    spin:\n    assign: {n: '{{ vars.n + 1 }}'}\n    next: [exit if vars.n < 0, spin]";

#[test]
fn ctrl_c_and_cancel_stop_a_stretch_of_pure_nodes() {
    let project = Project::of(SPIN);
    let start = |id| project.start(&["run", "w.yaml", "--id", id, "--events"]);
    start("a").prints(&["emitted"]).interrupt().end().exits(130).says("interrupted");
    let mut live = start("b");
    live.prints(&["emitted"]);
    project.sh("cancel b").exits(0);
    live.end().exits(130).says("cancelled");
    project.sh("run w.yaml --limit time=100ms").exits(1).says("limit on time");
}

#[test]
fn a_resume_into_a_stretch_of_pure_nodes_can_be_stopped() {
    let project = Project::of(SPIN);
    project.sh("run w.yaml --id r --limit visits=10").exits(1).says("--limit visits=");
    let mut live = project.start(&["resume", "r", "--limit", "visits=1000000000", "--events"]);
    live.prints(&["run_resumed"]).interrupt().end().exits(130);
}

#[test]
fn a_run_that_was_stopped_in_a_stretch_of_pure_nodes_can_be_shown_and_resumed() {
    let project = Project::of(SPIN);
    project.sh("run w.yaml --id r --limit time=50ms").exits(1);
    assert!(project.sh("show r").exits(0).stdout.contains("limit on time"));
    project.sh("resume r --limit time=1s").exits(1).says("limit on time");
    project.sh("graph --run r").exits(0);
}

#[test]
fn a_mended_workflow_keeps_the_time_at_which_its_run_started() {
    let workflow = |last: &str| {
        format!(
            "nodes:\n  a: {{llm: 'It is {{{{ run.started }}}}', next: b}}\n  b: {{wait: 1100ms, next: c}}\n  c: {last}"
        )
    };
    let server = Server::scripted([Response::reply("once")]);
    let project =
        Project::of(&workflow("{fail: oops}")).file("fixed.yaml", workflow("{text: '{{ a.text }}'}")).with(&server);
    project.wf(&["run", "w.yaml", "--id", "r"]).exits(1);

    assert_eq!(project.wf(&["resume", "r", "--file", "fixed.yaml"]).exits(0).stdout, "once\n");
}
