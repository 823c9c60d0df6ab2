//! Workers that die, servers that are down, and workers of another version.

use std::io::{BufRead as _, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;

use rustix::process::Signal;
use serde_json::json;

use crate::cluster::{Cluster, Process, free_port, until};
use crate::support::{Gate, Project, Received, Server};

const PAY: &str = "
nodes:
  begin: {next: pay & think}
  pay: {http: {method: POST, url: '{{ env.SERVER }}/pay'}}
  think: {llm: {prompt: think}}
outputs: {text: '{{ think.text }}'}";

fn holding_all() -> (Server, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let handler = move |request: &Received| {
        held.pass();
        request.echo()
    };
    (Server::new(handler), gate)
}

fn sorted_gists(server: &Server) -> Vec<String> {
    let mut gists = server.gists();
    gists.sort();
    gists
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_killed_worker_leaves_its_write_in_doubt_and_its_model_call_to_another() {
    let (cluster, (server, gate)) = (Cluster::new(), holding_all());
    let project = Project::of(PAY).with(&server).on(&cluster).impatient();
    let worker = project.worker();
    let mut run = project.start(&["run", "w.yaml", "--id", "r", "--json"]);
    gate.reached_by(2);
    drop(worker);
    gate.open();
    let _worker = project.worker();
    assert_eq!(run.end().exits(3).json()["waiting"][0]["in_doubt"], true);
    project.sh("resume r").exits(3);
    assert_eq!(sorted_gists(&server), ["/pay", "think", "think"]);
    assert_eq!(project.sh("resume r --redo").exits(0).stdout, "re:think\n");
    let payments: Vec<_> = server.received().into_iter().filter(|request| request.path == "/pay").collect();
    assert!(payments.len() == 2 && payments[0].headers["idempotency-key"] == payments[1].headers["idempotency-key"]);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_terminated_run_does_not_repeat_its_write_when_it_is_resumed() {
    let (cluster, (server, gate)) = (Cluster::new(), holding_all());
    let project = Project::of(PAY).with(&server).on(&cluster);
    let _worker = project.worker();
    let mut run = project.start(&["run", "w.yaml", "--id", "r"]);
    gate.reached_by(2);
    run.kill();
    cluster.cli(&["workflow", "terminate", "-w", "r"]).exits(0);
    gate.open();
    assert_eq!(project.sh("resume r --json").exits(3).json()["waiting"][0]["in_doubt"], true);
    assert_eq!(sorted_gists(&server), ["/pay", "think", "think"]);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_restarted_server_loses_nothing() {
    let (mut cluster, (server, gate)) = (Cluster::new(), holding_all());
    let project = Project::of(PAY).with(&server).on(&cluster).file("wf.toml", "[temporal]\nheartbeat = '10m'");
    let _worker = project.worker();
    let mut run = project.start(&["run", "w.yaml"]);
    gate.reached_by(2);
    cluster.kill();
    gate.open();
    project.sh("runs").exits(1).says("cannot reach the Temporal server");
    cluster.start();
    assert_eq!(run.end().exits(0).stdout, "re:think\n");
    assert_eq!(sorted_gists(&server), ["/pay", "think"]);
}

#[test]
#[ignore = "needs a Temporal server"]
fn what_the_server_has_forgotten_does_not_go_on_unasked_from_an_old_copy() {
    let (mut cluster, (server, gate)) = (Cluster::new(), holding_all());
    let workflow = format!("inputs: {{n: string}}{PAY}");
    let project = Project::of(&workflow).file("rows.csv", "n\n1\n").with(&server).on(&cluster);
    let worker = project.worker();
    let mut run = project.start(&["run", "w.yaml", "--id", "r", "--input-json", r#"{"n": "1"}"#]);
    let mut batch = project.start(&["batch", "w.yaml", "--items", "rows.csv", "--id", "b"]);
    gate.reached_by(4);
    run.kill();
    batch.kill();
    drop(worker);
    gate.open();
    cluster.wipe();
    let _worker = project.worker();
    for id in ["r", "b"] {
        project.sh(&format!("resume {id}")).exits(1).says(&format!("wf resume {id} --redo"));
    }
    assert_eq!(server.gists().len(), 4);
    project.sh("resume r --redo").exits(0);
    project.sh("resume b --redo").exits(0);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_run_that_another_machine_took_further_is_not_resumed_from_where_this_one_saw_it_fail() {
    let (cluster, server) = (Cluster::new(), Server::echoing());
    let workflow = "nodes:
  think: {llm: {prompt: think}, next: pay}
  pay: {http: {method: POST, url: '{{ env.SERVER }}/pay'}}";
    let (project, other) =
        (Project::of(workflow).with(&server).on(&cluster), Project::new().with(&server).on(&cluster));
    let _worker = project.worker();
    project.sh("run w.yaml --id r --limit tokens=1").exits(1);
    other.sh("resume r --limit tokens=100000").exits(0);
    cluster.forget("r");
    project.sh("resume r --limit tokens=100000").exits(1).says("wf resume r --redo");
    assert_eq!(server.gists(), ["think", "/pay"]);
}

#[test]
fn an_unreachable_server_is_named() {
    let address = format!("127.0.0.1:{}", free_port());
    let project = Project::of("nodes: {a: {text: a}}").file("rows.csv", "n\n1\n");
    for line in ["run w.yaml", "runs", "show r", "answer r yes", "cancel r", "serve --port 0", "worker"] {
        let refusal = format!("cannot reach the Temporal server at `{address}`");
        project.sh(&format!("{line} --temporal {address}")).exits(1).says(&refusal);
    }
    project.sh("worker").exits(2).says("--temporal HOST:PORT");
    project.sh(&format!("run w.yaml --no-journal --temporal {address}")).exits(2).says("leave out `--temporal`");
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_worker_refuses_a_run_of_another_protocol_and_leaves_it_for_one_that_has_that() {
    let cluster = Cluster::new();
    let project = Project::new().on(&cluster);
    let _worker = project.worker();
    let summary = json!({"id": "old", "workflow": "w", "folder": "/", "file": "w.yaml", "started": 1, "updated": 1, "length": 0,
        "standing": {"status": "running", "usage": {"input_tokens": 0, "output_tokens": 0}, "time_ms": 0, "waiting": []}});
    let (input, memo) = (json!({"protocol": 0, "version": "0.0.1"}).to_string(), format!("wf={summary}"));
    let start = ["workflow", "start", "-w", "old", "--type", "wf.run", "-t", "wf", "-i", &input, "--memo", &memo];
    cluster.cli(&start).exits(0);
    until("the refusal", || cluster.history("old").contains("WORKFLOW_TASK_FAILED").then_some(()));
    project.sh("show old").exits(1).says("a worker refuses the run `old`").says("start a worker of wf 0.0.1");
    cluster.count("WorkflowId = 'old' AND ExecutionStatus = 'Running'", 1);
}

/// A change that fails this would strand the runs that are under way: raise `PROTOCOL`, and record the histories again
/// with `WF_KEEP_HISTORIES=1`.
#[tokio::test]
async fn this_version_goes_on_with_the_histories_that_earlier_ones_wrote() {
    let folder = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir("tests/temporal/histories").unwrap() {
        let history = &std::fs::read(file.unwrap().path()).unwrap();
        wf::temporal::replay(history, Arc::new(wf::temporal::Here::new(folder.path().to_owned()))).await.unwrap();
    }
}

#[test]
#[ignore = "needs a Temporal server, openssl, and Python with hpack"]
fn the_namespace_the_queue_tls_and_the_key_come_from_wf_toml() {
    let cluster = Cluster::new();
    cluster.cli(&["operator", "namespace", "create", "-n", "shop"]).exits(0);
    let project = Project::of("nodes: {a: {text: through}}").env("CLUSTER_KEY", "key-0123456789");
    let certify = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=cluster.test \
                   -addext subjectAltName=DNS:cluster.test -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl").args(certify.split_whitespace()).current_dir(project.path("")).output();
    assert!(made.unwrap().status.success());
    let mut gateway = Command::new(std::env::var("WF_TEMPORAL_PYTHON").unwrap());
    gateway.args(["-c", include_str!("gateway.py"), &cluster.address(), "key-0123456789"]);
    let mut gateway = Process(gateway.current_dir(project.path("")).stdout(Stdio::piped()).spawn().unwrap());
    let address = BufReader::new(gateway.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let settings = format!(
        "[temporal]\naddress = '{address}'\nnamespace = 'shop'\nqueue = 'orders'\nserver_name = 'cluster.test'\n\
         ca = 'cert.pem'\ncert = 'cert.pem'\nkey = 'key.pem'\n"
    );
    project.write("wf.toml", &settings);
    project.sh("runs").exits(1).says("cannot reach");
    project.write("wf.toml", settings + "api_key_env = 'CLUSTER_KEY'");
    until("the namespace", || (project.sh("runs").status == 0).then_some(()));
    project.sh("run w.yaml --namespace none").exits(1).says("none is not found");
    let _worker = project.worker();
    assert_eq!(project.sh("run w.yaml --id r").exits(0).stdout, "through\n");
    let described = cluster.cli(&["workflow", "describe", "-n", "shop", "-w", "r", "-o", "json"]).exits(0).json();
    assert_eq!(described["workflowExecutionInfo"]["taskQueue"], "orders");
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_run_whose_state_the_server_refuses_fails_and_can_be_resumed() {
    // The id of the workflow that holds a state is longer.
    let mut cluster = Cluster::with(&["limit.maxIDLength=70"]);
    let project = Project::of("state: {n: 0}\nnodes: {add: {assign: {n: 1}}}").on(&cluster);
    let worker = project.worker();
    project.sh("run w.yaml --id r").exits(1).says("`state` cannot be kept: the Temporal server");
    drop(worker);
    cluster.kill();
    cluster.settings.truncate(cluster.settings.len() - 2);
    cluster.start();
    let _worker = project.worker();
    assert_eq!(project.sh("state w.yaml --json").exits(0).json()["state"], json!(null));
    project.sh("resume r").exits(0);
    assert_eq!(project.sh("state w.yaml --json").exits(0).json()["state"]["n"], 1);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_worker_that_is_slow_to_answer_is_not_taken_for_gone() {
    let cluster = Cluster::new();
    let project = Project::of("nodes: {check: {ask: Well?}}").on(&cluster);
    let (worker, other) = (project.worker(), Project::new().on(&cluster));
    project.sh("run w.yaml --id r").exits(3);
    worker.signal(Signal::STOP);
    let mut answer = other.start(&["answer", "r", "yes"]);
    // Longer than the first query waits. A command that is slow to start only finds the worker awake.
    std::thread::sleep(std::time::Duration::from_secs(6));
    worker.signal(Signal::CONT);
    answer.end().exits(0);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_run_and_a_row_name_the_worker_that_they_wait_for() {
    let cluster = Cluster::new();
    let workflow = "
inputs: {n: {type: int, default: 0}}
nodes:
  write: {shell: [sh, -c, 'echo kept > note.txt'], next: check}
  check: {ask: Go on?, next: read}
  read: {shell: [cat, note.txt]}
outputs: {text: '{{ read.stdout }}'}";
    let project = Project::of(workflow).file("rows.csv", "n\n1\n").on(&cluster).impatient();
    let first = project.worker_with(&["--name", "first"]);
    project.sh("run w.yaml --id r").exits(3);
    project.sh("batch w.yaml --items rows.csv --id b").exits(3);
    drop(first);
    let _second = project.worker_with(&["--name", "second"]);
    let mut answers = ["r", "b"].map(|id| project.start(&["answer", id, "yes", "--events"]));
    answers.iter_mut().for_each(|answer| _ = answer.prints(&["`--name first`"]));
    let _first = project.worker_with(&["--name", "first"]);
    answers.iter_mut().for_each(|answer| _ = answer.prints(&["kept"]).end().exits(0));
}
