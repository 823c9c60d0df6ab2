//! The checks that take many minutes, and the benchmark. `.ci/temporal long` runs them, and prints their figures.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::batches::{ASK_MODEL, assert_whole_and_in_order, table};
use crate::cluster::{Cluster, Process};
use crate::large::{RELAY, assert_cycles, assert_relays, cycle, giving};
use crate::support::{Project, Received, Server};

fn after_requests(server: &Server, count: usize) {
    while server.received().len() < count {
        std::thread::sleep(Duration::from_millis(500));
    }
}

/// Kills a worker after a quarter of the calls, and the server after half.
fn disturb(cluster: &mut Cluster, mut workers: Vec<Process>, server: &Server, calls: usize) -> Vec<Process> {
    after_requests(server, calls / 4);
    workers.pop();
    after_requests(server, calls / 2);
    cluster.kill();
    cluster.start();
    workers
}

/// What a process has used so far, where the system says.
fn cpu_ms(process: &Process) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.0.id())).unwrap_or_default();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
}

fn tell_costs(cluster: &Cluster, workers: &[Process], count: usize, of_what: &str) {
    let (server, workers) = (cpu_ms(cluster.server.as_ref().unwrap()), workers.iter().map(cpu_ms).sum::<f64>());
    println!(
        "CPU for each {of_what}: {:.1} ms in the server, {:.1} ms in workers",
        server / count as f64,
        workers / count as f64
    );
}

#[test]
#[ignore = "takes minutes"]
fn a_batch_of_5000_ends_whole_and_in_order_though_a_worker_is_killed_and_the_server_restarted() {
    const ROWS: usize = 5000;
    let (mut cluster, server) = (Cluster::new(), Server::echoing());
    let project = Project::of(ASK_MODEL).file("rows.csv", table(ROWS)).with(&server).on(&cluster);
    let (workers, began) = (vec![project.worker(), project.worker(), project.worker()], Instant::now());
    let mut batch =
        project.start(&["batch", "w.yaml", "--items", "rows.csv", "--id", "b", "--concurrency", "48", "-q"]);
    let _survivors = disturb(&mut cluster, workers, &server, ROWS);
    assert_whole_and_in_order(&batch.end().exits(0).events(), ROWS);
    let (calls, took) = (server.gists(), began.elapsed());
    assert_eq!(calls.iter().collect::<HashSet<_>>().len(), ROWS);
    let renewals = cluster.count("WorkflowId = 'b' AND ExecutionStatus = 'ContinuedAsNew'", 1);
    println!("{ROWS} rows in {took:.0?}; {} calls made twice; continued as new {renewals} times", calls.len() - ROWS);
}

#[test]
#[ignore = "takes minutes"]
fn a_node_of_5000_items_ends_whole_and_in_order_though_a_worker_is_killed_and_the_server_restarted() {
    const ITEMS: usize = 5000;
    let (mut cluster, server) = (Cluster::new(), Server::echoing());
    let workflow = "nodes: {all: {llm: {prompt: '{{ item }}'}, each: {over: '{{ range(5000) }}', concurrency: 48}}}
outputs: {texts: '{{ all.results | map(attribute=\"text\") | list }}'}";
    let project = Project::of(workflow).with(&server).on(&cluster);
    let (workers, began) = (vec![project.worker(), project.worker(), project.worker()], Instant::now());
    let mut run = project.start(&["run", "w.yaml", "--id", "r", "--json", "-q"]);
    let _survivors = disturb(&mut cluster, workers, &server, ITEMS);
    let expected: Vec<_> = (0..ITEMS).map(|item| format!("re:{item}")).collect();
    assert!(run.end().exits(0).json()["output"]["texts"] == serde_json::json!(expected));
    println!("{ITEMS} items in {:.0?}; {} calls made twice", began.elapsed(), server.received().len() - ITEMS);
}

#[test]
#[ignore = "takes minutes"]
fn a_cycle_of_10000_effects_makes_each_once() {
    const EFFECTS: usize = 10_000;
    let (cluster, server) = (Cluster::new(), Server::echoing());
    let project = Project::of(&cycle(EFFECTS)).with(&server).on(&cluster);
    let (workers, began) = ([project.worker()], Instant::now());
    assert_cycles(&project, &server, EFFECTS);
    let took = began.elapsed();
    tell_costs(&cluster, &workers, EFFECTS, "effect");
    let renewals = cluster.count("WorkflowId = 'r' AND ExecutionStatus = 'ContinuedAsNew'", 1);
    println!("{EFFECTS} effects in {took:.0?}, {:.0?} each; continued as new {renewals} times", took / EFFECTS as u32);
}

#[test]
#[ignore = "needs a Temporal server"]
fn a_value_of_10_mb_is_a_result_a_request_and_an_output() {
    let (cluster, (server, text)) = (Cluster::new(), giving(10_000_000));
    let project = Project::of(RELAY).with(&server).on(&cluster);
    let (_worker, began) = (project.worker(), Instant::now());
    assert_relays(&project, &cluster, &server, &text);
    println!("10 MB in {:.1?}", began.elapsed());
}

#[test]
#[ignore = "a benchmark"]
fn four_workers_do_at_least_three_times_as_much_as_one() {
    const LATENCY: Duration = Duration::from_secs(4);
    const SLOTS: usize = 4;
    const ROUNDS: usize = 12;
    let rate_with = |count: usize| {
        let slow = |request: &Received| {
            std::thread::sleep(LATENCY);
            request.echo()
        };
        let (cluster, server, rows) = (Cluster::new(), Server::new(slow), count * SLOTS * ROUNDS);
        let project = Project::of(ASK_MODEL).file("rows.csv", table(rows)).with(&server).on(&cluster);
        let workers: Vec<_> = (0..count).map(|_| project.worker_with(&["--concurrency", &SLOTS.to_string()])).collect();
        let began = Instant::now();
        assert_whole_and_in_order(
            &project.sh("batch w.yaml --items rows.csv --concurrency 32 -q").exits(0).events(),
            rows,
        );
        let rate = rows as f64 / began.elapsed().as_secs_f64();
        println!("{count} × {SLOTS} slots, a model of {LATENCY:?}: {rows} rows, {rate:.2} a second");
        tell_costs(&cluster, &workers, rows, "row");
        rate
    };
    let [one, two, four] = [1, 2, 4].map(rate_with);
    println!("two workers do {:.2} times as much as one, and four {:.2} times", two / one, four / one);
    assert!(four >= 3.0 * one);
}
