//! `wf serve`, and what it starts by itself.

use std::io::{BufRead as _, BufReader};

use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::cluster::{Cluster, Process, until};
use crate::runs::DRAFT;
use crate::support::{Project, Server};

struct Served {
    process: Process,
    url: String,
    client: Client,
}

impl Served {
    fn new(project: &Project) -> Served {
        let mut process = Process(project.command(&["serve", "--port", "0"]).env("WF_TOKEN", "token").spawn().unwrap());
        let link = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let client = Client::builder().no_proxy().timeout(None).build().unwrap();
        Served { process, url: format!("{}/api", link.split_once("/#").unwrap().0), client }
    }

    fn get(&self, path: &str) -> Response {
        send(self.client.get(format!("{}{path}", self.url)))
    }

    fn post(&self, path: &str, body: Value) -> Value {
        send(self.client.post(format!("{}{path}", self.url)).json(&body)).json().unwrap()
    }
}

fn send(request: RequestBuilder) -> Response {
    request.bearer_auth("token").send().unwrap().error_for_status().unwrap()
}

#[test]
#[ignore = "needs a Temporal server"]
fn the_server_starts_follows_and_answers_runs_and_they_go_on_when_it_stops() {
    let (cluster, (server, gate)) = (Cluster::new(), Server::holding("/send"));
    let project = Project::of(DRAFT).with(&server).on(&cluster);
    let _worker = project.worker();
    let mut served = Served::new(&project);
    served.post("/runs", json!({"workflow": "w", "id": "r", "input": {"query": "hi"}}));
    let events = BufReader::new(served.get("/runs/r/events")).lines().map(Result::unwrap);
    let told: String = events.take_while(|line| !line.contains("run_stopped")).collect();
    assert!(told.contains("drafted re:hi") && told.contains("Send?"), "{told}");
    served.post("/runs/r/answer", json!({"answer": "yes"}));
    gate.reached_by(1);
    served.process.signal(rustix::process::Signal::INT);
    assert!(served.process.0.wait().unwrap().success());
    gate.open();
    assert_eq!(project.once("r", "succeeded")["output"]["answer"], "yes");
    assert_eq!(server.gists(), ["hi", "/send"]);
}

#[test]
#[ignore = "needs a Temporal server"]
fn ticks_run_on_the_cluster_with_their_state_and_tell_of_a_failure() {
    let (cluster, server) = (Cluster::new(), Server::echoing());
    let workflow = "
schedule: '* * * * * *'
state: {n: 0}
on_failure: tell.yaml
nodes:
  add: {assign: {n: '{{ state.n + 1 }}'}, next: [bad if state.n == 3, exit]}
  bad: {fail: 'stuck at {{ state.n }}'}";
    let tell = "inputs: {message: string}
nodes: {post: {http: {method: POST, url: '{{ env.SERVER }}/told', body: '{{ input.message }}'}}}";
    let project = Project::of(workflow).file("tell.yaml", tell).with(&server).on(&cluster);
    let (_worker, _served) = (project.worker(), Served::new(&project));
    let told = until("the failure", || server.received().pop());
    assert!(told.body.contains("stuck at 3"), "{}", told.body);
    cluster.count("WorkflowId STARTS_WITH 'tick-'", 3);
}

#[test]
#[ignore = "needs a Temporal server"]
fn the_tasks_of_a_goal_run_on_the_cluster() {
    let cluster = Cluster::new();
    let project = Project::of("nodes: {check: {ask: Go on?, next: last}, last: {text: 'said {{ check.answer }}'}}");
    let project = project.on(&cluster);
    let (_worker, served) = (project.worker(), Served::new(&project));
    served.post("/goals", json!({"title": "G"}));
    served.post("/goals/G/tasks", json!({"title": "a", "assignee": {"kind": "workflow", "name": "w.yaml"}}));
    let once = |status: &str| {
        let task = || served.get("/goals/G").json::<Value>().unwrap()["tasks"][0].take();
        until(status, || Some(task()).filter(|task| task["status"] == status))
    };
    let run = once("waiting")["run"].as_str().unwrap().to_owned();
    Project::new().on(&cluster).sh(&format!("answer {run} yes")).exits(0);
    assert_eq!(once("done")["result"], "said yes");
}
