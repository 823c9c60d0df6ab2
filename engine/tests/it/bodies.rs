//! Loops and batches.

use wf_engine::FailureKind;

use crate::kit::json;
use crate::sim::Sim;

#[test]
fn a_loop_starts_its_body_afresh_and_keeps_its_own_vars() {
    let mut sim = Sim::new(
        "vars: {sum: 100, last: 0}
nodes:
  base: {set: 10, next: all}
  all:
    loop:
      over: [1, 2, 3]
      vars: {sum: 0}
      nodes:
        pick: {next: [odd if item % 2 == 1, add]}
        odd: {work: odd, next: add}
        add: {assign: {sum: '{{ vars.sum + item * base }}', last: '{{ vars.sum }}'}}
      collect: ['{{ index }}', '{{ odd | default(0) }}', '{{ visits.add }}']
outputs: {all: '{{ all }}', sum: '{{ vars.sum }}', last: '{{ vars.last }}'}",
    );
    sim.echo();
    let all = r#"{"results": [[0, "odd", 1], [1, 0, 1], [2, "odd", 1]], "vars": {"sum": 60}}"#;
    assert_eq!(sim.output(), json(&format!(r#"{{"all": {all}, "sum": 100, "last": 30}}"#)));
}

#[test]
fn break_waits_for_the_items_other_paths_and_still_collects() {
    let mut sim = Sim::new(
        "nodes:
  all:
    loop:
      times: 5
      nodes:
        go: {next: check & slow}
        check: {next: [break if index == 1, exit]}
        slow: {work: '{{ item }}'}
      collect: '{{ slow }}'",
    );
    sim.give("all#1[0]/slow#1", "a");
    sim.give("all#1[1]/slow#1", "b");
    assert_eq!(sim.output().field("results"), &json(r#"["a", "b"]"#));
}

#[test]
fn a_body_with_no_items_never_runs() {
    for kind in ["loop: {times: 0", "loop: {over: []", "loop: {while: 'false'", "batch: {over: []"] {
        let sim = Sim::new(&format!("nodes: {{all: {{{kind}, nodes: {{a: {{fail: ran}}}}}}, timeout: 1s}}}}"));
        assert_eq!(sim.output().field("results"), &json("[]"), "{kind}");
    }
}

#[test]
fn an_inner_body_reads_the_outer_item_and_breaks_only_itself() {
    let sim = Sim::new(
        "nodes:
  rows:
    loop:
      over: [a, b]
      as: row
      nodes: {cells: {loop: {times: 9, nodes: {cell: {set: '{{ row }}{{ item }}', next: [break if item == 1, exit]}}}}}
      collect: '{{ cells.results }}'",
    );
    assert_eq!(sim.output().field("results"), &json(r#"[["a0", "a1"], ["b0", "b1"]]"#));
}

#[test]
fn a_batch_keeps_to_its_concurrency_and_to_the_order_of_its_input() {
    let mut sim = Sim::new("nodes: {a: {work: 1, each: {over: [1, 2, 3], concurrency: 2}}}");
    assert_eq!(sim.open(), ["a#1[0]/a#1", "a#1[1]/a#1"]);
    sim.give("a#1[1]/a#1", "y");
    assert_eq!(sim.open(), ["a#1[0]/a#1", "a#1[2]/a#1"]);
    sim.give("a#1[2]/a#1", "z");
    sim.give("a#1[0]/a#1", "x");
    assert_eq!(sim.output().field("results"), &json(r#"["x", "y", "z"]"#));
    assert_eq!(Sim::new("nodes: {a: {work: 1, each: '{{ range(20) | list }}'}}").open().len(), 8);
}

#[test]
fn keep_going_where_and_nth_work_together() {
    for (nth, expected) in [(1, "7"), (2, "null")] {
        let each = format!("{{over: [1, 2, 3, 4, 5], keep_going: true, where: result > 4, nth: {nth}}}");
        let mut sim = Sim::new(&format!("nodes: {{a: {{work: 1, each: {each}}}}}"));
        sim.refuse("a#1[3]/a#1");
        sim.give("a#1[4]/a#1", 7);
        sim.refuse("a#1[0]/a#1");
        sim.give("a#1[1]/a#1", 2);
        sim.give("a#1[2]/a#1", 9);
        let errors = r#"[{"index": 0, "message": "no"}, {"index": 3, "message": "no"}]"#;
        let rest = format!(r#""errors": {errors}, "filtered": [9, 7], "nth": {expected}"#);
        assert_eq!(sim.output(), json(&format!(r#"{{"results": [null, 2, 9, null, 7], {rest}}}"#)));
    }
}

#[test]
fn one_failed_item_fails_the_batch() {
    let mut sim = Sim::new("nodes: {a: {work: 1, each: [1, 2]}}");
    sim.refuse("a#1[1]/a#1");
    assert_eq!((sim.error().kind, &*sim.error().message), (FailureKind::Tool, "item 1: no"));
}

#[test]
fn an_item_that_fails_before_its_siblings_start_takes_them_with_it() {
    let mut sim = Sim::new(
        "nodes:
  all:
    batch:
      over: [0, 1, 0, 1]
      concurrency: 1
      keep_going: true
      nodes: {go: {next: [bad & good if item == 0, good]}, bad: {fail: oh}, good: {work: fine}}",
    );
    assert_eq!(sim.echo(), 2);
    assert_eq!(sim.output().field("results"), &json(r#"[null, "fine", null, "fine"]"#));
}

#[test]
fn a_failed_items_message_is_whole_and_names_its_place_inside_the_item() {
    let batch = |body: &str| format!("batch: {{over: [1], keep_going: true, {body}}}");
    for (kind, message) in [
        ("fail: ':( no', each: {over: [1], keep_going: true}".to_owned(), ":( no"),
        (batch("nodes: {a: {fail: oh, each: [1]}}"), "`a`, item 0: oh"),
        (batch("nodes: {a: {loop: {while: 'env.A | length > 1', nodes: {b: {}}}}}"), "`a`: item 0: "),
        (batch("nodes: {a: {}}, collect: '{{ env.A }}'"), "in `collect`, "),
    ] {
        let output = Sim::new(&format!("nodes: {{all: {{{kind}}}}}")).output();
        let told = output.field("errors").items()[0].field("message").to_text();
        assert!(told.starts_with(message), "{told}");
    }
}
