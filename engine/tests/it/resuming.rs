//! Going on after each kind of halt, from inside each kind of scope.

use fastrand::Rng;
use wf_dsl::{Value, object};
use wf_engine::scheduler::Surroundings;
use wf_engine::{FailureKind, Request};

use crate::kit::{self, json, seeds};
use crate::sim::Sim;

/// Runs of `first` and then `node`, alone, in a batch, in a loop and in a callee; each with the start of its addresses.
fn everywhere(node: &str, result: Option<&str>) -> Vec<(Sim, &'static str)> {
    let graph = |key: &str| {
        let result = result.map(|result| format!(", {key}: {result}")).unwrap_or_default();
        format!("nodes: {{first: {{work: 1, next: a}}, a: {node}}}{result}")
    };
    let (alone, body) = (graph("outputs"), graph("collect"));
    let texts = [
        (format!("{{{alone}}}"), ""),
        (format!("nodes: {{o: {{batch: {{over: [1], {body}}}, timeout: 1h}}}}"), "o#1[0]/"),
        (format!("nodes: {{o: {{loop: {{times: 1, {body}}}, timeout: 1h}}}}"), "o#1[0]/"),
        (format!("nodes: {{o: {{workflow: sub.yaml, timeout: 1h}}}}\n---\n{{{alone}}}"), "o#1/"),
    ];
    let begin = |(text, inside): (String, &'static str)| {
        let mut sim = Sim::new(&text);
        sim.give(&format!("{inside}first#1"), 1);
        (sim, inside)
    };
    texts.into_iter().map(begin).collect()
}

/// Resumes a day later with `env.LATE` set. Only `effects` more are needed, and the time-out around it starts anew.
fn ends_after(mut sim: Sim, kind: FailureKind, effects: usize) {
    assert_eq!(sim.error().kind, kind, "{}", sim.error().message);
    sim.now_ms += 86_400_000;
    let limits = wf_dsl::Limits { visits: Some(200), ..Default::default() };
    sim.resume_with(Surroundings { env: vec![("LATE".into(), "set".into())], limits, ..Default::default() });
    for timer in sim.open().iter().filter(|address| address.ends_with("timeout")) {
        assert!(sim.due(timer) > sim.now_ms, "`{timer}` is due at once");
    }
    assert_eq!(sim.echo(), effects);
    assert!(!sim.output().is_null());
}

#[test]
fn a_failed_or_timed_out_effect_is_all_that_is_done_again() {
    for (mut sim, inside) in everywhere("{work: 2}", None) {
        sim.refuse(&format!("{inside}a#1"));
        ends_after(sim, FailureKind::Tool, 1);
    }
    for (mut sim, inside) in everywhere("{work: 2, timeout: 1s}", None) {
        sim.fire(&format!("{inside}a#1::timeout"));
        ends_after(sim, FailureKind::Timeout, 1);
    }
}

#[test]
fn an_expression_that_failed_is_evaluated_again() {
    for (sim, _) in everywhere("{work: '{{ env.LATE }}'}", None) {
        ends_after(sim, FailureKind::Value, 1);
    }
    for (mut sim, _) in everywhere("{work: 2, next: [exit if env.LATE is defined]}", None) {
        sim.echo();
        ends_after(sim, FailureKind::Route, 0);
    }
    for (sim, _) in everywhere("{}", Some("{late: '{{ env.LATE }}'}")) {
        ends_after(sim, FailureKind::Value, 0);
    }
    for (sim, _) in everywhere("{loop: {while: 'env.LATE | length > index', nodes: {b: {work: 1}}}}", None) {
        ends_after(sim, FailureKind::Value, 3);
    }
}

#[test]
fn a_limit_is_passed_with_a_higher_one() {
    for (mut sim, _) in everywhere("{work: 2, next: [a if visits.a < 102, exit]}", None) {
        sim.echo();
        ends_after(sim, FailureKind::Limit, 2);
    }
}

#[test]
fn a_kind_that_failed_with_requests_open_starts_afresh() {
    for (mut sim, inside) in everywhere("{fan: [x, y]}", None) {
        sim.give(&format!("{inside}a#1"), "bad");
        ends_after(sim, FailureKind::Tool, 2);
    }
}

#[test]
fn a_start_that_failed_halfway_does_not_ask_twice() {
    let mut sim = Sim::new(
        "nodes: {a: {fan: [strict, 1], next: [b if false, exit]}, b: {workflow: {file: sub.yaml, with: {n: 1}}}}\n---\ninputs: {n: int}\nnodes: {c: {}}",
    );
    sim.resume();
    assert_eq!((sim.error().kind, sim.open().len()), (FailureKind::Value, 1));
}

#[test]
fn a_result_that_came_during_the_halt_is_kept() {
    let mut sim = Sim::new("nodes: {a: {work: 1, each: [1, 2]}}");
    sim.refuse("a#1[0]/a#1");
    sim.give("a#1[1]/a#1", "kept");
    sim.resume();
    assert_eq!((sim.echo(), sim.output().field("results")), (1, &json(r#"[1, "kept"]"#)));
}

#[test]
fn a_persons_deadline_stands_but_one_around_a_back_off_starts_anew() {
    let mut sim = Sim::new("nodes: {a: {ask: ok?, timeout: 5s}}");
    sim.now_ms = 9000;
    sim.resume();
    assert_eq!(sim.due("a#1::timeout"), 5000);

    let mut sim = Sim::new("nodes: {o: {loop: {times: 1, nodes: {a: {work: 1, retry: 1, timeout: 1s}}}, timeout: 5s}}");
    sim.refuse("o#1[0]/a#1");
    sim.now_ms = 9000;
    sim.resume();
    assert_eq!((sim.open().len(), sim.due("o#1::timeout")), (2, 14_000));
}

#[test]
fn a_body_whose_results_are_too_large_is_not_run_again() {
    let piece = Value::from("x".repeat(1 << 20));
    let part: Value = std::iter::repeat_n(piece.clone(), Value::MAX_WEIGHT * 2 / 3 / piece.weight()).collect();
    let (saves, keeps) =
        ("nodes: {a: {save: 1}}", "vars: {v: 0}, nodes: {a: {save: 1, next: b}, b: {assign: {v: '{{ a }}'}}}");
    for kind in [format!("batch: {{over: [1, 2], {saves}}}"), format!("loop: {{times: 1, {keeps}}}")] {
        let mut sim = Sim::large(&format!("allow: [types]\nnodes: {{o: {{{kind}}}}}"), object! {});
        sim.open().iter().for_each(|address| sim.give(address, part.clone()));
        assert_eq!(sim.error().kind, FailureKind::Value);
        sim.resume();
        assert_eq!((sim.open(), sim.error().kind), (vec![], FailureKind::Value));
    }
}

const TANGLE: &str = "nodes:
  go: {next: all & round & calls}
  all:
    batch: {over: [1, 2, 3], concurrency: 2, keep_going: true, nodes: {call: {workflow: sub.yaml, timeout: 9s}}}
    timeout: 20s
    retry: 1
    next: end
  round:
    loop: {times: 2, nodes: {both: {next: x & y}, x: {ask: 1, timeout: 3s}, y: {workflow: sub.yaml, retry: 1}}}
    timeout: 30s
    next: end
  calls: {fan: [a, 1, 1], timeout: 7s, next: end}
  end: {set: done}
---
limits: {time: 8s}
nodes:
  go: {next: a & b}
  a: {work: 1, timeout: 2s, on_error: {next: c}}
  b: {work: 1, each: [1, 2], retry: 1, next: c}
  c: {work: 1}";

/// Gives random results to what is open, has ended or was cancelled, in and out of halts.
fn storm(seed: u64, restores: bool) -> Vec<String> {
    let (mut rng, mut odds) = (Rng::with_seed(seed), Rng::with_seed(seed));
    let program = kit::workflow(TANGLE, kit::registry()).program;
    let mut sim = Sim::of(program, object! {}, move || restores && odds.u8(..24) == 0);
    for _ in 0..5000 {
        let (open, is_halted) = (sim.open(), sim.scheduler.ending().map(|ending| ending.is_err()));
        match (is_halted, rng.u8(..20)) {
            (Some(false), _) => {
                assert_eq!(sim.output(), "done".into());
                return sim.commands;
            }
            (Some(true), 0..6) | (_, 0) => sim.resume(),
            (_, 1) => {
                let any = rng.choice(&sim.commands).unwrap()[1..].to_owned();
                sim.give(&any, "late");
            }
            (Some(true), _) if open.is_empty() => sim.resume(),
            (_, roll) => {
                let address = rng.choice(open).unwrap_or_else(|| panic!("seed {seed} hangs"));
                match sim.request(&address) {
                    Request::Timer { .. } if roll < 4 || address.ends_with("backoff") => sim.fire(&address),
                    Request::Timer { .. } => {}
                    _ if roll < 5 => sim.refuse(&address),
                    _ => sim.give(&address, if roll == 5 { "bad" } else { "good" }),
                }
            }
        }
    }
    panic!("seed {seed} does not end: {:?}", sim.open())
}

#[test]
fn no_storm_of_failures_late_results_and_resumes_breaks_a_run() {
    for seed in seeds(40) {
        assert_eq!(storm(seed, true), storm(seed, false), "seed {seed}");
    }
}
