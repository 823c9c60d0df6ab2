//! The limits on visits, on depth, and of a callee.

use wf_dsl::object;
use wf_engine::FailureKind;

use crate::kit::json;
use crate::sim::Sim;

#[test]
fn a_node_with_an_effect_starts_a_hundred_times_until_the_limit_is_raised() {
    let mut sim = Sim::large("nodes: {a: {work: 1, next: [a if visits.a < 150, exit]}}", object! {});
    assert_eq!((sim.echo(), sim.error().kind), (100, FailureKind::Limit));
    assert!(sim.error().message.contains("visits"));
    sim.resume();
    assert_eq!(sim.error().kind, FailureKind::Limit);
    sim.resume_with_visits(150);
    assert_eq!((sim.echo(), sim.output()), (50, json("1")));
}

#[test]
fn any_other_node_starts_a_million_times() {
    let sim = Sim::large("allow: [no_way_out]\nnodes: {a: {next: a}}", object! {});
    assert_eq!(sim.error().kind, FailureKind::Limit);
    assert!(sim.error().message.contains("1000000"), "{}", sim.error().message);
}

#[test]
fn only_the_items_of_a_while_loop_count_as_one_pass() {
    let run = |how: &str| {
        let mut sim =
            Sim::large(&format!("nodes: {{all: {{loop: {{{how}, nodes: {{a: {{work: 1}}}}}}}}}}"), object! {});
        (sim.echo(), sim.scheduler.ending().unwrap().is_ok())
    };
    assert_eq!(run("times: 120"), (120, true));
    assert_eq!(run("while: index < 120"), (100, false));
    assert_eq!(run("while: index < 100"), (100, true));
}

#[test]
fn calls_nest_sixty_four_deep() {
    let text = "inputs: {n: int}
nodes:
  go: {next: [exit if input.n == 0, down]}
  down: {workflow: {file: main.yaml, with: {n: '{{ input.n - 1 }}'}}, on_error: {output: caught}}";
    assert_eq!(Sim::large(text, object! {"n": 64}).output(), object! {});
    assert_eq!(Sim::large(text, object! {"n": 65}).error().kind, FailureKind::Limit);
}

#[test]
fn the_limit_on_depth_stops_a_kind_that_is_told_of_failures_too() {
    assert_eq!(Sim::large("nodes: {a: {fan: [0]}}", object! {}).error().kind, FailureKind::Limit);
}

#[test]
fn a_callee_has_its_own_limits() {
    let text = "limits: {tokens: 900}
nodes: {call: {workflow: sub.yaml, on_error: {output: caught}}}
---
limits: {visits: 2, time: 10s, tokens: 50}
nodes: {a: {work: 1, next: [a if visits.a < 3, exit]}}";
    let mut sim = Sim::new(text);
    let budgets = sim.scheduler.budgets_of(sim.scheduler.pending(sim.id("call#1/a#1")).unwrap());
    assert_eq!(budgets.iter().map(|(_, limits)| limits.tokens).collect::<Vec<_>>(), [Some(900), Some(50)]);
    let timer = sim.open().remove(0);
    sim.fire(&timer);
    assert_eq!((sim.now_ms, sim.error().kind), (10_000, FailureKind::Limit));
    sim.resume();
    assert_eq!(sim.due(&timer), 20_000);
    assert_eq!((sim.echo(), sim.error().kind), (2, FailureKind::Limit));
    sim.resume_with_visits(3);
    assert_eq!((sim.echo(), sim.output()), (1, json("1")));
}
