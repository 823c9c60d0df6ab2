//! Keeping inside Temporal's limits.

use std::net::TcpStream;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::cluster::{Cluster, Process, free_port, until};
use crate::support::{Project, Received, Response, Server};

/// The value is a result, then a request, then the output.
pub const RELAY: &str = "
nodes:
  get: {http: {url: '{{ env.SERVER }}/get'}, next: put}
  put: {http: {method: POST, url: '{{ env.SERVER }}/put', body: '{{ get.text }}'}}
outputs: {text: '{{ get.text }}'}";

/// A server that gives a text of this many bytes, and that text.
pub fn giving(bytes: usize) -> (Server, String) {
    let mut rng = fastrand::Rng::with_seed(1);
    let text: String = (0..bytes).map(|_| rng.alphanumeric()).collect();
    let body = text.clone();
    let handler = move |request: &Received| match request.path.as_str() {
        "/get" => Response::Whole { status: 200, content_type: "text/plain", body: body.clone() },
        _ => request.echo(),
    };
    (Server::new(handler), text)
}

pub fn assert_relays(project: &Project, cluster: &Cluster, server: &Server, text: &str) {
    assert!(project.sh("run w.yaml --id r").exits(0).stdout.trim_end() == text);
    assert_eq!(server.gists(), ["/get", "/put"]);
    assert!(server.received()[1].body == text);
    assert!(cluster.history("r").len() < 100_000);
}

pub fn cycle(effects: usize) -> String {
    format!(
        "limits: {{visits: {effects}}}\nvars: {{sum: 0}}\nnodes:
  call: {{http: {{method: POST, url: '{{{{ env.SERVER }}}}/{{{{ visits.add }}}}'}}, next: add}}
  add: {{assign: {{sum: '{{{{ vars.sum + (call.json.path[1:] | int) }}}}'}}, next: ['call if visits.add < {effects}', exit]}}
outputs: {{sum: '{{{{ vars.sum }}}}'}}"
    )
}

pub fn assert_cycles(project: &Project, server: &Server, effects: usize) {
    assert_eq!(
        project.sh("run w.yaml --id r -q --json").exits(0).json()["output"],
        json!({"sum": effects * (effects - 1) / 2})
    );
    assert!(server.gists().into_iter().eq((0..effects).map(|count| format!("/{count}"))));
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_run_continues_as_new_and_makes_each_write_once() {
    let (cluster, server) = (Cluster::with(&["limit.historyCount.suggestContinueAsNew=40"]), Server::echoing());
    let project = Project::of(&cycle(30)).with(&server).on(&cluster);
    let _worker = project.worker();
    assert_cycles(&project, &server, 30);
    cluster.count("WorkflowId = 'r' AND ExecutionStatus = 'ContinuedAsNew'", 3);
    let wide = "nodes: {all: {llm: {prompt: '{{ item ~ \"x\" * 50000 }}'}, each: {over: '{{ range(100) }}', concurrency: 100}}}
outputs: {count: '{{ all.results | length }}'}";
    project.write("wide.yaml", wide);
    assert_eq!(project.sh("run wide.yaml -q --json").exits(0).json()["output"]["count"], 100);
    assert_eq!(server.received().len(), 130);
}

#[test]
#[ignore = "needs a Temporal server, and Python with moto"]
fn a_large_value_goes_through_s3_and_one_that_cannot_be_stored_is_not_fetched_without_end() {
    let (cluster, (server, text), port) = (Cluster::new(), giving(3 << 20), free_port());
    let mut s3 = Command::new(std::env::var("WF_TEMPORAL_PYTHON").unwrap());
    s3.args(["-m", "moto.server", "-H", "127.0.0.1", "-p", &port.to_string()]).env("AWS_EC2_METADATA_DISABLED", "true");
    let _s3 = Process(s3.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    until("S3", || TcpStream::connect(("127.0.0.1", port)).ok());
    let endpoint = format!("http://127.0.0.1:{port}");
    let keys =
        format!("AWS_ENDPOINT={endpoint}\nAWS_ALLOW_HTTP=true\nAWS_ACCESS_KEY_ID=test\nAWS_SECRET_ACCESS_KEY=test");
    let project =
        Project::of(RELAY).with(&server).on(&cluster).env("WF_TEMPORAL_VALUES", "s3://values/wf").file(".env", keys);
    let _worker = project.worker();

    let (unstored, _) = giving(3 << 20);
    let failed = project.command(&["run", "w.yaml"]).env("SERVER", unstored.url()).output().unwrap();
    crate::support::Done::from(failed).exits(1).says("cannot put a large value into `s3://values/wf`");
    assert_eq!(unstored.gists(), ["/get"; 3]);

    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    client.put(format!("{endpoint}/values")).send().unwrap().error_for_status().unwrap();
    assert_relays(&project, &cluster, &server, &text);
    assert!(client.get(format!("{endpoint}/values")).send().unwrap().text().unwrap().contains("<Key>wf/"));
    Project::new().on(&cluster).sh("show r").exits(1).says("give every worker and every command the same `values`");
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_long_loop_of_pure_nodes_is_cut_into_several_tasks() {
    let cluster = Cluster::new();
    let workflow = "vars: {n: 0}\noutputs: {n: '{{ vars.n }}'}
nodes: {add: {assign: {n: '{{ vars.n + 1 }}'}, next: ['add if vars.n < 80000', exit]}}";
    let project = Project::of(workflow).on(&cluster);
    let _worker = project.worker();
    assert_eq!(project.sh("run w.yaml --id r -q --json").exits(0).json()["output"]["n"], 80_000);
    assert!(cluster.history("r").contains("EVENT_TYPE_TIMER_FIRED"));
}
