//! Retries, time-outs, `on_error`, and what a failure cancels.

use wf_dsl::{Value, object};
use wf_engine::{Failure, FailureKind, Program};

use crate::kit::{self, json};
use crate::sim::Sim;

#[test]
fn the_wait_between_attempts_doubles_up_to_a_minute() {
    let mut sim = Sim::new("nodes: {a: {work: 1, retry: {times: 4, backoff: 20s}}}");
    sim.refuse("a#1");
    for (attempt, wait) in (1..).zip([20_000, 40_000, 60_000, 60_000]) {
        let timer = format!("a#1~{attempt}::backoff");
        assert_eq!((sim.open(), sim.due(&timer) - sim.now_ms), (vec![timer.clone()], wait));
        sim.fire(&timer);
        sim.refuse(&format!("a#1~{attempt}"));
    }
    assert_eq!((sim.error().node, sim.error().kind), (Some("a".into()), FailureKind::Tool));
    assert_eq!(sim.scheduler.path(), ["a".into()]);
}

#[test]
fn a_retry_honours_retry_after_and_each_visit_has_its_own() {
    let mut sim = Sim::new("nodes: {a: {work: 1, retry: 1, next: [a if visits.a < 2, exit]}}");
    sim.deliver("a#1", Err(Failure { retry_after_ms: Some(90_000), ..Failure::new(FailureKind::Http, "busy") }));
    assert_eq!(sim.due("a#1~1::backoff"), 90_000);
    sim.fire("a#1~1::backoff");
    sim.give("a#1~1", "first");
    sim.refuse("a#2");
    assert_eq!(sim.due("a#2~1::backoff"), 91_000);
}

#[test]
fn each_attempt_has_the_whole_time_out_and_a_late_result_is_ignored() {
    let mut sim = Sim::new("nodes: {a: {work: 1, timeout: 5s, retry: 1}}");
    sim.fire("a#1::timeout");
    assert_eq!(sim.commands, ["+a#1", "+a#1::timeout", "-a#1", "+a#1~1::backoff"]);
    sim.fire("a#1~1::backoff");
    sim.give("a#1", "late");
    assert_eq!(sim.due("a#1~1::timeout"), 11_000);
    sim.give("a#1~1", "in time");
    assert_eq!(sim.output(), "in time".into());
}

#[test]
fn with_each_the_retry_and_time_out_are_an_items() {
    let mut sim = Sim::new("nodes: {a: {work: 1, each: {over: [1, 2], concurrency: 1}, timeout: 5s, retry: 1}}");
    assert_eq!(sim.open(), ["a#1[0]/a#1", "a#1[0]/a#1::timeout"]);
    sim.now_ms = 4000;
    sim.give("a#1[0]/a#1", "x");
    assert_eq!(sim.due("a#1[1]/a#1::timeout"), 9000);
    sim.fire("a#1[1]/a#1::timeout");
    sim.fire("a#1[1]/a#1~1::backoff");
    sim.give("a#1[1]/a#1~1", "y");
    assert_eq!(sim.output().field("results"), &json(r#"["x", "y"]"#));
}

#[test]
fn on_error_gives_its_output_after_the_last_retry() {
    let mut sim =
        Sim::new("nodes: {a: {work: 1, retry: 1, on_error: {output: {n: 0}}, next: b}, b: {set: '{{ a.n }}'}}");
    sim.refuse("a#1");
    sim.fire("a#1~1::backoff");
    sim.refuse("a#1~1");
    assert_eq!(sim.output(), json("0"));
}

#[test]
fn an_error_route_is_taken_in_place_of_next() {
    let mut sim = Sim::new(
        "nodes: {a: {ask: ok?, timeout: 1s, on_error: {next: c}, next: b}, b: {set: b}, c: {set: '{{ a.error.kind }}'}}",
    );
    sim.fire("a#1::timeout");
    assert_eq!((sim.output(), sim.scheduler.path()), ("timeout".into(), vec!["a".into(), "c".into()]));
}

#[test]
fn neither_retry_nor_on_error_catches_a_guard_or_a_limit() {
    let handlers = "retry: 2, on_error: {output: {}}";
    for next in ["exit if a.missing > 1", "exit if a.n > 1"] {
        let mut sim = Sim::new(&format!("nodes: {{a: {{work: 1, {handlers}, next: [{next}]}}}}"));
        sim.give("a#1", object! {"n": 0});
        assert_eq!(sim.error().kind, FailureKind::Route);
    }
    let spin = "nodes: {b: {work: 1, next: [b if visits.b < 9, exit]}}";
    for kind in [format!("loop: {{times: 1, {spin}}}"), format!("batch: {{over: [1], keep_going: true, {spin}}}")] {
        let mut sim = Sim::new(&format!("limits: {{visits: 3}}\nnodes: {{a: {{{kind}, {handlers}}}}}"));
        assert_eq!((sim.echo(), sim.error().kind), (3, FailureKind::Limit));
    }
}

#[test]
fn a_failure_that_is_handled_outside_cancels_all_inside_and_nothing_else() {
    let mut sim = Sim::new(
        "nodes:
  go: {next: call & beside}
  call: {workflow: sub.yaml, on_error: {output: caught}, next: end}
  beside: {work: 1, next: end}
  end: {set: ['{{ call }}', '{{ beside }}']}
---
limits: {time: 1h}
nodes:
  go: {next: a & b}
  a: {work: 1}
  b: {work: 1, each: [1, 2], timeout: 1s}",
    );
    let inside: Vec<String> = sim.open().into_iter().filter(|address| address.starts_with("call")).collect();
    sim.refuse("call#1/a#1");
    assert_eq!(sim.open(), ["beside#1"]);
    for address in inside.iter().filter(|address| *address != "call#1/a#1") {
        assert!(sim.commands.contains(&format!("-{address}")), "{address}");
        sim.give(address, "late");
    }
    sim.give("beside#1", "done");
    assert_eq!(sim.output(), json(r#"["caught", "done"]"#));
}

#[test]
fn an_unhandled_failure_starts_nothing_more_and_names_its_place() {
    let mut sim = Sim::new(
        "nodes:
  go: {next: all & b}
  all: {batch: {over: [1, 2], nodes: {inner: {work: 1}}}}
  b: {work: 1, next: c}
  c: {work: 1}",
    );
    sim.refuse("all#1[1]/inner#1");
    sim.give("b#1", Value::Null);
    assert_eq!((sim.error().node, &*sim.error().message), (Some("all".into()), "item 1, `inner`: no"));
    assert!(!sim.commands.contains(&"+c#1".to_owned()));
}

#[test]
fn a_kind_is_told_of_its_callees_failure() {
    let mut sim = Sim::new(
        "nodes: {a: {fan: [x, 1], next: [b if false, exit]}, b: {workflow: sub.yaml}}\n---\nnodes: {f: {fail: oh}}",
    );
    sim.echo();
    assert_eq!(sim.output(), json(r#"["x", "`f`: oh"]"#));
}

#[test]
fn a_call_whose_workflow_is_lost_fails_and_is_not_passed_over() {
    let plan = kit::compile("nodes: {call: {workflow: gone.yaml, next: last}, last: {set: done}}").plan;
    let sim = Sim::of(Program { plan: plan.into(), registry: kit::registry().into() }, object! {}, || false);
    assert_eq!((sim.error().node, sim.error().kind), (Some("call".into()), FailureKind::Settings));
}
