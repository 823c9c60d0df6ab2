//! What a fork reuses of its parent, and what it will not repeat unasked.

use wf_engine::{Failure, FailureKind, Report, Status};

use crate::kit::json;
use crate::world::World;

/// The fork's report, and what it performed. The parent's first requests meet `mishaps`.
async fn fork_after(
    mishaps: Vec<Option<Failure>>,
    parent: &str,
    edited: &str,
    at: Option<&str>,
) -> (Report, Vec<String>) {
    let home = tempfile::tempdir().unwrap();
    let world = World::at(home.path());
    world.log.lock().unwrap().mishaps = mishaps;
    world.start(parent).await;
    let before = world.performed(0).len();
    (world.fork("run", edited, at).await, world.performed(before))
}

async fn fork(parent: &str, edited: &str, at: Option<&str>) -> (Report, Vec<String>) {
    fork_after(Vec::new(), parent, edited, at).await
}

fn refused() -> Failure {
    Failure::new(FailureKind::Http, "refused")
}

fn is_held((report, performed): &(Report, Vec<String>)) -> bool {
    report.status == Status::Waiting && report.waiting[0].in_doubt && performed.is_empty()
}

#[tokio::test]
async fn identical_requests_in_a_loop_keep_their_own_results_under_any_name() {
    let text = |name: &str, times: u8| {
        format!("nodes: {{o: {{loop: {{times: {times}, nodes: {{{name}: {{save: count}}}}}}}}}}")
    };
    for name in ["a", "renamed"] {
        let (report, performed) = fork(&text("a", 3), &text(name, 4), None).await;
        assert_eq!((report.output.field("results"), performed.len()), (&json("[0, 1, 2, 3]"), 1));
    }
}

#[tokio::test]
async fn a_new_node_does_not_take_the_result_of_one_that_is_still_there() {
    let edited = "nodes: {new: {work: count, next: a}, a: {work: count}}\noutputs: {new: '{{ new }}', a: '{{ a }}'}";
    assert_eq!(fork("nodes: {a: {work: count}}", edited, None).await.0.output, json(r#"{"new": 1, "a": 0}"#));
}

#[tokio::test]
async fn at_calls_afresh_from_that_node_on_but_not_beside_it() {
    let text = "nodes: {a: {work: a, next: b & c}, b: {work: b, next: d}, c: {work: c, next: d}, d: {work: d}}";
    assert_eq!(fork(text, text, None).await.1, [""; 0]);
    assert_eq!(fork(text, text, Some("b")).await.1, ["b", "d"]);
}

#[tokio::test]
async fn a_read_after_a_fresh_write_is_made_again() {
    let text = |kind: &str| {
        format!(
            "nodes: {{a: {{look: a, next: b}}, b: {{{kind}: b, next: c}}, c: {{look: c, next: d}}, d: {{work: d}}}}"
        )
    };
    assert_eq!(fork(&text("set"), &text("save"), None).await.1, ["b", "c"]);
}

#[tokio::test]
async fn a_write_that_would_be_repeated_waits() {
    let text = "nodes: {a: {save: x}}";
    assert!(is_held(&fork(text, text, Some("a")).await));
    assert!(is_held(&fork(text, "nodes: {a: {save: edited}}", None).await));
    assert!(is_held(&fork("nodes: {a: {save: lost}}", "nodes: {a: {save: lost}}", None).await));
    assert_eq!(fork(text, "nodes: {a: {save: x, idempotent: true}}", Some("a")).await.1, ["x"]);
    assert_eq!(fork_after(vec![Some(refused())], text, text, None).await.1, ["x"]);
}

#[tokio::test]
async fn a_later_attempt_that_failed_does_not_undo_an_earlier_one() {
    let lost = Failure { uncertain: true, ..refused() };
    let parent = "nodes: {a: {save: x, retry: {times: 1, backoff: 1ms}}}";
    assert!(is_held(&fork_after(vec![Some(lost), Some(refused())], parent, "nodes: {a: {save: x}}", None).await));

    let text =
        "nodes: {o: {loop: {times: 1, nodes: {a: {save: x, next: b}, b: {work: y}}}, retry: {times: 1, backoff: 1ms}}}";
    assert_eq!(fork_after(vec![None, Some(refused()), Some(refused())], text, text, None).await.1, ["y"]);
}

#[tokio::test]
async fn a_fork_of_a_fork_reuses_both_and_a_resumed_one_uses_no_result_twice() {
    let home = tempfile::tempdir().unwrap();
    let world = World::at(home.path());
    let text = |name: &str, rest: &str| {
        format!("nodes: {{o: {{loop: {{times: 2, nodes: {{{name}: {{save: x, on_error: {{output: 0}}}}}}}}{rest}}}")
    };
    world.log.lock().unwrap().mishaps = vec![Some(refused())];
    world.start(&text("a", "}")).await;
    let longer = text("b", ", next: p}, p: {work: flaky, next: c}, c: {save: x}");
    let child = world.fork("run", &longer, None).await;
    assert_eq!(world.resume(&child.run, false, vec![]).await.status, Status::Succeeded);
    assert_eq!(world.performed(2), ["x", "flaky", "flaky", "x"]);
    assert_eq!(world.fork(&child.run, &longer, None).await.status, Status::Succeeded);
    assert_eq!(world.performed(6), [""; 0]);
}
