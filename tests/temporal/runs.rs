//! Runs behave as they do on one machine, from any machine.

use serde_json::{Value, json};

use crate::cluster::{Cluster, until};
use crate::support::{Project, Received, Response, Server};

pub const DRAFT: &str = "
inputs: {query: string}
nodes:
  draft: {llm: {prompt: '{{ input.query }}'}, next: say}
  say: {emit: 'drafted {{ draft.text }}', next: check}
  check: {ask: {prompt: Send?, options: ['yes', 'no']}, next: send}
  send: {http: {method: POST, url: '{{ env.SERVER }}/send'}}
outputs: {draft: '{{ draft.text }}', answer: '{{ check.answer }}'}";

/// Less what differs from one run to the next.
fn timeless(value: &Value) -> Value {
    let is_kept =
        |(key, _): &(&String, &Value)| !["at", "time_ms", "took_ms", "started", "headers"].contains(&key.as_str());
    match value {
        Value::Object(fields) => {
            fields.iter().filter(is_kept).map(|(key, field)| (key.clone(), timeless(field))).collect()
        }
        Value::Array(items) => items.iter().map(timeless).collect(),
        other => other.clone(),
    }
}

#[test]
#[ignore = "needs a Temporal server"]
fn each_command_prints_what_it_does_on_one_machine() {
    let (cluster, server) = (Cluster::new(), Server::echoing());
    let (here, there) = (Project::of(DRAFT).with(&server), Project::of(DRAFT).with(&server).on(&cluster));
    let _worker = there.worker();
    for (line, status) in [
        ("run w.yaml --query hi --id r --events", 3),
        ("run w.yaml --query hi --id r", 2),
        ("inbox --json", 0),
        ("answer r maybe --json", 2),
        ("resume r --json", 3),
        ("answer r yes --json", 0),
        ("answer r yes --json", 2),
        ("show r --json", 0),
        ("replay r --events", 0),
        ("fork r --id f --at draft --json", 3),
        ("cancel f", 0),
        ("show f --json", 0),
        ("resume f", 2),
        ("cancel r", 2),
        ("run w.yaml --query hi --id poor --limit tokens=1 --json", 1),
        ("resume poor --limit tokens=100000 --json", 3),
        ("show nothing", 2),
    ] {
        let [local, remote] = [&here, &there].map(|project| timeless(&project.sh(line).exits(status).events().into()));
        assert_eq!(remote, local, "{line}");
    }
    assert_eq!(server.gists().iter().filter(|gist| *gist == "/send").count(), 2);
    cluster.keep_history("r", "run");
    let history = cluster.history("r");
    assert!(history.contains("wf.effect") && history.contains("EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED"), "{history}");
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_run_outlives_its_command_and_is_listed_answered_and_cancelled_from_another_machine() {
    let (cluster, (server, gate)) = (Cluster::new(), Server::holding("hi"));
    let first = Project::of(DRAFT).with(&server).on(&cluster);
    let other = Project::new().file("wf.toml", format!("[temporal]\naddress = '{}'", cluster.address()));
    let worker = first.worker();
    let mut started = ["r", "c"].map(|id| first.start(&["run", "w.yaml", "--query", "hi", "--id", id]));
    gate.reached_by(2);
    started.iter_mut().for_each(|command| command.kill());
    until("the list", || (other.listed("r")["status"] == "running").then_some(()));
    other.sh("cancel c").exits(0);
    gate.open();
    assert_eq!(other.once("r", "waiting")["waiting"][0]["prompt"], "Send?");
    assert_eq!(other.sh("answer r no --json").exits(0).json()["output"], json!({"draft": "re:hi", "answer": "no"}));
    drop(worker);
    assert_eq!(first.once("r", "succeeded")["path"], json!(["draft", "say", "check", "send"]));
    first.once("c", "cancelled");
    assert_eq!(server.gists(), ["hi", "hi", "/send"]);
    Project::of(DRAFT).on(&cluster).sh("run w.yaml --query hi --id r").exits(2).says("already");
}

#[test]
#[ignore = "needs a Temporal server"]
fn timers_fire_with_no_command_running_and_ctrl_c_stops_a_run_for_later() {
    let (cluster, (server, gate)) = (Cluster::new(), Server::holding("hi"));
    let timed = "nodes:
      nap: {wait: 1s, next: check}
      check: {ask: {prompt: Well?}, timeout: 2s, on_error: {output: {answer: late}}}";
    let project = Project::of(DRAFT).file("timed.yaml", timed).with(&server).on(&cluster);
    let _worker = project.worker();
    project.start(&["run", "timed.yaml", "--id", "t", "--events"]).prints(&["run_started"]).kill();
    let mut run = project.start(&["run", "w.yaml", "--query", "hi", "--id", "r"]);
    gate.reached_by(1);
    run.interrupt().end().exits(130);
    gate.open();
    project.sh("resume r").exits(3);
    assert_eq!(project.once("t", "succeeded")["output"], json!({"answer": "late"}));
    let history = cluster.history("t");
    assert!(history.contains("EVENT_TYPE_TIMER_FIRED") && !history.contains("wf.effect"), "{history}");
    cluster.cli(&["workflow", "cancel", "-w", "r"]).exits(0);
    project.once("r", "cancelled");
}

#[test]
#[ignore = "needs a Temporal server"]
fn state_is_the_same_on_each_machine_and_outlives_the_runs_that_left_it() {
    let cluster = Cluster::new();
    let workflow = "state: {n: 0, seen: ''}\noutputs: {n: '{{ state.n }}'}
nodes: {add: {assign: {n: '{{ state.n + 1 }}', seen: '{{ \"x\" * 100000 }}'}}}";
    let (first, other) = (Project::of(workflow).on(&cluster), Project::new().on(&cluster));
    let _worker = first.worker();
    let file = first.path("w.yaml").display().to_string();
    let count = |machine: &Project, line: &str| machine.sh(&format!("{line} --json")).exits(0).json();
    assert_eq!(count(&first, "run w.yaml --id r")["output"]["n"], 1);
    cluster.forget("r");
    assert_eq!(count(&other, &format!("run {file}"))["output"]["n"], 2);
    assert_eq!(count(&first, "state w.yaml")["state"]["n"], 2);
    other.sh(&format!("state {file} --reset")).exits(0);
    assert_eq!(count(&first, "run w.yaml")["output"]["n"], 1);
    assert_eq!(count(&other, &format!("run {file}"))["output"]["n"], 2);
    std::fs::rename(first.path("w.yaml"), first.path("moved.yaml")).unwrap();
    assert_eq!(count(&first, "run moved.yaml")["output"]["n"], 3);
    std::fs::remove_dir_all(cluster.values()).unwrap();
    first.sh("run moved.yaml").exits(1).says("moved.yaml --reset");
    first.sh("state moved.yaml --reset").exits(0);
    assert_eq!(count(&first, "run moved.yaml")["output"]["n"], 1);
}

#[test]
#[ignore = "needs a Temporal server"]
fn the_inbox_of_another_machine_has_long_questions_and_those_of_rows() {
    let cluster = Cluster::new();
    let workflow = "inputs: {n: int}\nnodes: {check: {ask: {prompt: '{{ \"x\" * input.n }}'}}}";
    let (first, other) = (Project::of(workflow).file("rows.csv", "n\n5\n").on(&cluster), Project::new().on(&cluster));
    let _worker = first.worker();
    first.sh("run w.yaml -i n=20000").exits(3);
    first.sh("batch w.yaml --items rows.csv").exits(3);
    until("both questions", || {
        let inbox = other.sh("inbox --json").exits(0).json();
        let length = |asked: &Value| asked["prompt"].as_str().unwrap().len();
        let mut lengths: Vec<_> = inbox["waiting"].as_array().unwrap().iter().map(length).collect();
        lengths.sort();
        (lengths == [5, 20_000]).then_some(())
    });
}

#[test]
#[ignore = "needs a Temporal server"]
fn an_agent_is_interrupted_and_told_from_another_machine() {
    let (cluster, (server, gate)) = (Cluster::new(), Server::holding("go"));
    let agent = "nodes: {a: {agent: {prompt: go, tools: [read_file]}}}\noutputs: {text: '{{ a.text }}'}";
    let (first, other) = (Project::of(agent).with(&server).on(&cluster), Project::new().on(&cluster));
    let _worker = first.worker();
    let mut run = first.start(&["run", "w.yaml", "--id", "r"]);
    gate.reached_by(1);
    other.sh("tell r hurry").exits(0);
    other.sh("interrupt r").exits(0);
    assert_eq!(run.end().exits(0).stdout, "re:hurry\n");
    gate.open();
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_secret_that_only_the_worker_has_is_sent_and_is_in_no_history() {
    const SECRET: &str = "only-on-the-worker-7731";
    let echo = |request: &Received| Response::json(200, &json!({"saw": request.headers["authorization"]}));
    let (cluster, server) = (Cluster::new(), Server::new(echo));
    let workflow = "
nodes:
  call: {http: {url: '{{ env.SERVER }}/', headers: {authorization: '{{ secret.SHOP }}'}}, next: ask}
  ask: {llm: {prompt: hello}, on_error: {output: {text: none}}}
outputs: {saw: '{{ call.json.saw }}', other: '{{ secret.UNSET is defined }}'}";
    let project = Project::of(workflow).on(&cluster);
    let elsewhere = Project::new().file(".env", format!("SHOP={SECRET}")).with(&server).on(&cluster);
    let _worker = elsewhere.worker();
    let done = project.sh("run w.yaml --id r --json").exits(0);
    assert_eq!(done.json()["output"], json!({"saw": "***", "other": false}));
    let sent: Vec<String> = server.received().iter().map(|request| request.headers["authorization"].clone()).collect();
    assert!(sent[0] == SECRET && sent[1].contains(Project::KEY), "{sent:?}");
    let history = cluster.history("r");
    assert!(history.contains(":SHOP:") && history.contains("***"), "the payloads must be readable: {history}");
    assert!(!history.contains(SECRET) && !history.contains(Project::KEY));
    assert_eq!(project.sh("show r --json").exits(0).json()["output"]["saw"], "***");
}

#[test]
#[ignore = "needs a Temporal server"]
fn the_effects_on_a_workspace_stay_on_one_worker() {
    let cluster = Cluster::new();
    let workflow = "
nodes:
  all:
    tool: {name: write_file, with: {path: '{{ item }}.txt', content: x}}
    each: '{{ range(12) }}'
    next: check
  check: {ask: {prompt: More?}, next: read}
  read: {tool: {name: read_file, with: {path: '{{ item }}.txt'}}, each: '{{ range(12) }}'}";
    let machines = [(); 3].map(|()| Project::new().on(&cluster));
    let project = Project::of(workflow).on(&cluster);
    let mut run = project.start(&["run", "w.yaml", "--id", "r"]);
    // No worker has the folder that the run was started in.
    cluster.count("WorkflowId = 'r'", 1);
    std::fs::remove_dir_all(project.path("")).unwrap();
    let workers = machines.each_ref().map(Project::worker);
    run.end().exits(3);
    drop(workers);
    let _workers = machines.each_ref().map(Project::worker);
    machines[0].sh("answer r yes").exits(0);
    let mut counts = machines.each_ref().map(|machine| std::fs::read_dir(machine.path("")).unwrap().count());
    counts.sort();
    assert_eq!(counts, [0, 0, 12]);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_run_is_cancelled_while_it_lets_a_write_end() {
    let (cluster, (server, gate)) = (Cluster::new(), Server::holding("/pay"));
    let project = Project::of("nodes: {pay: {http: {method: POST, url: '{{ env.SERVER }}/pay'}}}");
    let project = project.with(&server).on(&cluster);
    let _worker = project.worker();
    let mut run = project.start(&["run", "w.yaml", "--id", "r"]);
    gate.reached_by(1);
    run.interrupt();
    until("the stop", || cluster.history("r").contains("EVENT_TYPE_TIMER_STARTED").then_some(()));
    Project::new().on(&cluster).sh("cancel r").exits(0);
    run.end().exits(130);
    project.once("r", "cancelled");
    gate.open();
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_run_that_has_stopped_since_it_was_read_is_cancelled() {
    let cluster = Cluster::new();
    let project = Project::of("nodes: {check: {ask: Well?, next: bad}, bad: {fail: no good}}").on(&cluster);
    let (_worker, other) = (project.worker(), Project::new().on(&cluster));
    project.sh("run w.yaml --id r").exits(3);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let options = wf::temporal::options(&cluster.address(), Default::default(), &other.home());
    let store = wf::temporal::mirror(options, &other.home()).unwrap();
    let row = runtime.block_on(store.find("r")).unwrap();
    project.sh("answer r yes").exits(1);
    assert!(runtime.block_on(wf::stored::cancel(&store, row)).unwrap());
    project.once("r", "cancelled");
}
