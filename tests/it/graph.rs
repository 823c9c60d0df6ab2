//! `wf graph`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::Project;

/// A fork, a join, a cycle, an error route, a body and `each`.
const WORKFLOW: &str = r#"
name: reply
nodes:
  begin: {next: order & policy}
  order: {http: {url: "https://shop.example/orders"}, on_error: {next: sorry}, next: draft}
  policy: {tool: {name: read_file, with: {path: policy.md}}, next: draft}
  sorry: {fail: No order}
  draft: {llm: Write, next: review}
  review:
    llm: {prompt: Score, schema: {score: int}}
    next: [polish if review.data.score >= 8, draft]
  polish:
    loop:
      times: 3
      nodes:
        trim: {text: x, next: [break if index > 1, note]}
        note: {emit: y}
    next: send
  send: {emit: "{{ item }}", each: [a, b]}
outputs: {ok: true}
"#;

const AWKWARD: [&str; 5] = ["a \"b\" \\N \\", "<b>x</b> &amp; {y|z}", "end", "图 #1; `c` 100%", "-> ]; //"];
const AWKWARD_GUARD: &str = r#"run.id != "<\"a\">|&lt;\\""#;

fn awkward() -> Project {
    let node = |(at, id): (usize, &&str)| {
        let next = if at + 1 < AWKWARD.len() { format!("n{}", at + 1) } else { "exit".to_owned() };
        (format!("n{at}"), json!({"id": id, "next": [format!("exit if {AWKWARD_GUARD}"), next]}))
    };
    let nodes: serde_json::Map<String, Value> = AWKWARD.iter().enumerate().map(node).collect();
    Project::of(&json!({"name": "a \"graph\" \\", "nodes": nodes}).to_string())
}

#[test]
fn dot() {
    insta::assert_snapshot!(Project::of(WORKFLOW).wf(&["graph", "w.yaml"]).exits(0).stdout);
}

#[test]
fn mermaid() {
    insta::assert_snapshot!(Project::of(WORKFLOW).wf(&["graph", "w.yaml", "--format", "mermaid"]).exits(0).stdout);
}

#[test]
fn mermaid_keeps_awkward_names_as_text() {
    insta::assert_snapshot!(awkward().wf(&["graph", "w.yaml", "--format", "mermaid"]).exits(0).stdout);
}

#[test]
fn mermaid_finds_no_list_link_or_emphasis_in_a_label() {
    for (id, drawn) in [
        ("1. Plan", "1#46; Plan"),
        ("- a", "#45; a"),
        ("https://www.a.example", "https#58;//www#46;a.example"),
        ("__init__ a[0](b)", "#95;#95;init__ a[0]#40;b)"),
        ("1.5 a__b.c (d) - e", "1.5 a__b.c (d) - e"),
    ] {
        let project = Project::of(&json!({"nodes": {"a": {"id": id}}}).to_string());
        let picture = project.wf(&["graph", "w.yaml", "--format", "mermaid"]).exits(0).stdout;
        assert!(picture.contains(&format!("\"{drawn}\"")), "{picture}");
    }
}

#[test]
#[ignore = "needs graphviz"]
fn graphviz_draws_awkward_names_and_guards_as_they_are_written() {
    let project = awkward();
    project.write("w.dot", project.wf(&["graph", "w.yaml"]).exits(0).stdout);
    let drawn = Command::new("dot").arg("-Tjson").arg(project.path("w.dot")).output().unwrap();
    assert!(drawn.status.success(), "{}", String::from_utf8_lossy(&drawn.stderr));

    let drawn: Value = serde_json::from_slice(&drawn.stdout).unwrap();
    let parts = ["objects", "edges"].into_iter().flat_map(|key| drawn[key].as_array().unwrap());
    let steps = parts.filter_map(|part| part["_ldraw_"].as_array()).flatten();
    let texts: Vec<&str> = steps.filter_map(|step| Some(step["text"].as_str()?.trim())).collect();
    for written in AWKWARD.iter().chain([&AWKWARD_GUARD]) {
        assert!(texts.contains(written), "no {written} in {texts:?}");
    }
}
