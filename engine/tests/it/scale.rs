//! Large runs. None is timed, but work that grew with the square of their size would take minutes.

use fastrand::Rng;
use wf_dsl::{Value, object};

use crate::kit;
use crate::sim::Sim;

const WIDE: usize = 10_000;

fn all(count: usize, separator: &str, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect::<Vec<_>>().join(separator)
}

/// Runs it with what is open completed in the order of asking, in the reverse, and at random.
fn in_any_order(text: &str, effects: usize) {
    let program = kit::workflow(text, kit::registry()).program;
    let orders: [fn(&mut Vec<String>); 3] = [|_| {}, |open| open.reverse(), |open| Rng::with_seed(1).shuffle(open)];
    for order in orders {
        let mut sim = Sim::of(program.clone(), object! {}, || false);
        while sim.scheduler.ending().is_none() {
            let mut open = sim.open();
            assert!(!open.is_empty(), "the run hangs");
            order(&mut open);
            open.iter().for_each(|address| sim.give(address, 1));
        }
        assert_eq!((sim.commands.len(), sim.commands.last().unwrap().as_str()), (effects, "+join#1"));
    }
}

#[test]
fn a_wide_fork_joins_once() {
    let (fork, nodes) =
        (all(WIDE, " & ", |n| format!("n{n}")), all(WIDE, "\n", |n| format!("  n{n}: {{work: 1, next: join}}")));
    in_any_order(&format!("nodes:\n  go: {{next: {fork}}}\n{nodes}\n  join: {{work: 1}}"), WIDE + 1);
}

#[test]
fn a_join_waits_for_a_long_branch() {
    let nodes = all(WIDE, "\n", |n| format!("  n{n}: {{work: 1, next: n{}}}", n + 1));
    in_any_order(
        &format!("nodes:\n  go: {{next: join & n0}}\n{nodes}\n  n{WIDE}: {{next: join}}\n  join: {{work: 1}}"),
        WIDE + 1,
    );
}

#[test]
fn a_chain_of_joins_gathers_a_wide_fork() {
    let count = WIDE / 4;
    let nodes = all(count, "\n", |n| format!("  n{n}: {{work: 1, next: j{n}}}\n  j{n}: {{next: j{}}}", n + 1));
    let fork = all(count, " & ", |n| format!("n{n}"));
    in_any_order(
        &format!("nodes:\n  go: {{next: {fork}}}\n{nodes}\n  j{count}: {{next: join}}\n  join: {{work: 1}}"),
        count + 1,
    );
}

#[test]
fn a_batch_of_a_hundred_thousand_keeps_its_order() {
    let rows: Value = (0..100_000usize).map(Value::from).collect();
    let text = "inputs: {rows: list<int>}\nnodes: {a: {set: '{{ item }}', each: '{{ input.rows }}'}}";
    assert!(Sim::large(text, object! {"rows": rows.clone()}).output().field("results") == &rows);
}

#[test]
fn many_questions_wait_at_once() {
    let rows: Value = (0..WIDE).map(Value::from).collect();
    let text = "inputs: {rows: list<int>}\nnodes: {a: {ask: 1, each: {over: '{{ input.rows }}', concurrency: 10000}}}";
    let mut sim = Sim::large(text, object! {"rows": rows.clone()});
    sim.resume();
    sim.open().iter().enumerate().rev().for_each(|(row, address)| sim.give(address, row));
    assert!(sim.output().field("results") == &rows);
}
