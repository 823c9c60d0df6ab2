//! Batches, whose rows are child workflows.

use serde_json::{Value, json};

use crate::cluster::{Cluster, until};
use crate::support::{Project, Server};

pub const ASK_MODEL: &str =
    "inputs: {n: int}\nnodes:\n  ask: {llm: {prompt: '{{ input.n }}'}}\noutputs: {text: '{{ ask.text }}'}";

pub fn table(rows: usize) -> String {
    (0..rows).fold("n\n".to_owned(), |table, row| table + &format!("{row}\n"))
}

#[track_caller]
pub fn assert_whole_and_in_order(lines: &[Value], rows: usize) {
    assert_eq!(lines.len(), rows);
    for (index, line) in lines.iter().enumerate() {
        assert_eq!(
            (&line["index"], &line["output"]),
            (&json!(index), &json!({"text": format!("re:{index}")})),
            "{line}"
        );
    }
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_batch_prints_what_it_does_on_one_machine_and_is_answered_from_another() {
    let (cluster, server) = (Cluster::new(), Server::echoing());
    let workflow = "
inputs: {n: int}
nodes:
  ask: {llm: {prompt: '{{ input.n }}'}, next: [check if input.n % 3 == 1, bad if input.n == 2, exit]}
  check: {ask: {prompt: 'Keep {{ ask.text }}?'}}
  bad: {fail: no good}
outputs: {text: '{{ ask.text }}', kept: '{{ check.answer | default(0) }}'}";
    let project = || Project::of(workflow).file("rows.csv", "n,note\n0,a\n1,b\n2,c\nx,d\n4,e\n5,f\n").with(&server);
    let (here, there, other) = (project(), project().on(&cluster), Project::new().on(&cluster));
    let _worker = there.worker();
    for (line, status, remote) in [
        ("batch w.yaml --items rows.csv --id b --concurrency 3", 1, &there),
        ("replay b", 1, &other),
        ("answer b first", 1, &other),
        ("answer b second", 1, &there),
        ("resume b", 1, &other),
        ("cancel b", 0, &there),
        ("replay b", 130, &other),
    ] {
        assert_eq!(remote.sh(line).exits(status).stdout, here.sh(line).exits(status).stdout, "{line}");
    }
    assert_eq!(other.sh("show b:4 --json").exits(0).json()["output"], json!({"text": "re:4", "kept": "second"}));
    assert_eq!(server.received().len(), 2 * 5);
    cluster.count("WorkflowType = 'wf.row' AND ParentWorkflowId = 'b'", 5);
}

#[test]
#[ignore = "needs a Temporal server"]
fn the_rows_of_a_batch_keep_within_a_limit_that_they_share() {
    let (cluster, server) = (Cluster::new(), Server::echoing());
    let project = Project::of(ASK_MODEL).file("rows.csv", table(12)).with(&server).priced().on(&cluster);
    let _workers = [project.worker(), project.worker()];
    project.sh("batch w.yaml --items rows.csv --id b --concurrency 4 --limit cost=1").exits(1).says("limit on cost");
    let (calls, cost) = (server.received().len(), project.listed("b")["usage"]["cost"].as_f64().unwrap());
    assert!(calls == 7 && (cost - 0.14 * calls as f64).abs() < 1e-9, "{calls} calls cost {cost}");
    assert_whole_and_in_order(&project.sh("resume b --limit cost=100").exits(0).events(), 12);
    assert_eq!(server.received().len(), 12);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_batch_stops_at_ctrl_c_and_goes_on_without_its_command() {
    let (cluster, (server, gate)) = (Cluster::new(), Server::holding("3"));
    let project = Project::of(ASK_MODEL).file("rows.csv", table(8)).with(&server).on(&cluster);
    let _worker = project.worker();
    let mut batch = project.start(&["batch", "w.yaml", "--items", "rows.csv", "--id", "b", "--concurrency", "1"]);
    gate.reached_by(1);
    batch.interrupt().end().exits(130);
    let mut resumed = project.start(&["resume", "b"]);
    gate.reached_by(2);
    resumed.kill();
    gate.open();
    project.once("b", "succeeded");
    cluster.keep_history("b", "batch");
    assert_whole_and_in_order(&project.sh("replay b").exits(0).events(), 8);
    assert_eq!(server.gists(), ["0", "1", "2", "3", "3", "4", "5", "6", "7"]);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_row_times_out_with_no_command_running() {
    let cluster = Cluster::new();
    let workflow = "inputs: {n: int}\noutputs: {text: '{{ check.answer }}'}
nodes: {check: {ask: {prompt: Well?}, timeout: 2s, on_error: {output: {answer: late}}}}";
    let project = Project::of(workflow).file("rows.csv", table(3)).on(&cluster);
    let mut batch = project.start(&["batch", "w.yaml", "--items", "rows.csv", "--id", "b"]);
    cluster.count("WorkflowId = 'b'", 1);
    batch.kill();
    let _worker = project.worker();
    cluster.count("WorkflowId = 'b' AND ExecutionStatus = 'Completed'", 1);
    let lines = project.sh("replay b").exits(0).events();
    assert_eq!(lines.iter().filter(|line| line["output"]["text"] == "late").count(), 3);
}

#[test]
#[ignore = "needs a Temporal server"]
fn rows_that_the_server_has_forgotten_keep_their_outputs_and_repeat_no_write() {
    let (cluster, server) = (Cluster::new(), Server::echoing());
    let workflow = "
inputs: {n: int}
nodes:
  pay: {http: {method: POST, url: '{{ env.SERVER }}/{{ input.n }}'}, next: [check if input.n == 1, exit]}
  check: {ask: {prompt: Well?}}
outputs: {text: 're:{{ input.n }}'}";
    let project = Project::of(workflow).file("rows.csv", table(2)).with(&server).on(&cluster);
    let _worker = project.worker();
    project.sh("batch w.yaml --items rows.csv --id b --concurrency 1").exits(3);
    ["b:0", "b:1"].into_iter().for_each(|row| cluster.forget(row));
    let other = Project::new().on(&cluster);
    other.sh("answer b yes").exits(0);
    assert_whole_and_in_order(&other.sh("replay b").exits(0).events(), 2);
    other.sh("replay b:0").exits(2).says("the cluster has forgotten that row's journal");
    assert_eq!(server.gists(), ["/0", "/1"]);
}

#[test]
#[ignore = "needs a Temporal server"]
fn an_answer_is_kept_for_a_row_that_is_busy_with_another() {
    let (cluster, (server, gate)) = (Cluster::new(), Server::holding("/send"));
    let workflow = "
inputs: {n: int}
nodes:
  begin: {next: a & b}
  a: {ask: {prompt: A?}, next: send}
  send: {http: {method: POST, url: '{{ env.SERVER }}/send'}}
  b: {ask: {prompt: B?}}
outputs: {text: '{{ a.answer }} {{ b.answer }}'}";
    let project = Project::of(workflow).file("rows.csv", table(1)).with(&server).on(&cluster);
    let (_worker, other) = (project.worker(), Project::new().on(&cluster));
    project.sh("batch w.yaml --items rows.csv --id b").exits(3);
    other.once("b", "waiting");
    let mut first = project.start(&["answer", "b", "one", "--to", "a"]);
    gate.reached_by(1);
    let mut second = other.start(&["answer", "b", "two", "--to", "b"]);
    until("the second answer", || cluster.history("b").contains(r#""text":"two""#).then_some(()));
    gate.open();
    for answer in [&mut first, &mut second] {
        assert_eq!(answer.end().exits(0).json()["output"]["text"], "one two");
    }
    assert_eq!(server.gists(), ["/send"]);
}
