use serde_json::json;

use crate::support::{Project, Server};

const CHAIN: &str = "nodes:\n  a: {llm: {prompt: one}, next: b}\n  b: {llm: {prompt: two}, next: c & d}\n  \
                     c: {llm: {prompt: 'use {{ b.text }}'}}\n  d: {llm: {prompt: four}}\noutputs: {text: '{{ c.text }}'}";
const SENDS: &str = "nodes:\n  a: {llm: {prompt: one}, next: send}\n  \
                     send: {http: {method: POST, url: '{{ env.SERVER }}/send', json: {text: '{{ a.text }}'}}}";

fn ran(workflow: &str) -> (Project, Server) {
    let server = Server::echoing();
    let project = Project::of(workflow).with(&server);
    project.sh("run w.yaml --id r").exits(0);
    (project, server)
}

#[test]
fn an_edited_prompt_pays_only_for_the_calls_that_changed() {
    let (project, server) = ran(CHAIN);
    project.write("edited.yaml", CHAIN.replace("two", "TWO"));
    let report = project.sh("fork r --file edited.yaml --id f --json").exits(0).json();
    assert_eq!(server.gists()[4..], ["TWO", "use re:TWO"]);
    assert_eq!((&report["output"]["text"], &report["usage"]["input_tokens"]), (&json!("re:use re:TWO"), &json!(200)));
    assert_eq!(project.sh("replay r").stdout, "re:use re:two\n");

    project.sh("clean r").exits(0);
    assert_eq!(project.sh("fork f").exits(0).stdout, "re:use re:TWO\n");
    assert_eq!(server.received().len(), 6);
}

#[test]
fn at_calls_afresh_from_a_node_on_but_not_beside_it() {
    let (project, server) = ran(CHAIN);
    project.sh("fork r --at c").exits(0);
    assert_eq!(server.gists()[4..], ["use re:two"]);
    project.sh("fork r --at b").exits(0);
    assert_eq!((server.gists()[5].as_str(), server.received().len()), ("two", 8));
    project.sh("fork r --at z").exits(2).says("never started a node `z`");
}

#[test]
fn another_model_reuses_no_reply() {
    let (project, server) = ran(CHAIN);
    project.sh("fork r --model other").exits(0);
    assert_eq!(server.received().len(), 8);
}

#[test]
fn it_asks_before_it_repeats_a_write() {
    let (project, server) = ran(SENDS);
    project.write("edited.yaml", SENDS.replace("one", "ONE"));
    project.sh("fork r").exits(0);
    project.sh("fork r --at send").exits(3).says("would repeat a write");
    project.sh("fork r --file edited.yaml --id f").exits(3).says("would repeat a write");
    project.sh("resume f").exits(3);
    assert_eq!(server.gists(), ["one", "/send", "ONE"]);
    project.sh("answer f redo").exits(0);
    project.sh("fork r --at send --redo").exits(0);
    assert_eq!(server.gists()[3..], ["/send", "/send"]);
}

#[test]
fn it_says_when_a_reused_write_no_longer_matches_the_disk() {
    let (project, _server) = ran("nodes:\n  save: {tool: {name: write_file, with: {path: out.txt, content: mine}}}");
    assert!(!project.sh("fork r").exits(0).stderr.contains("warning"));
    project.write("out.txt", "theirs");
    project.sh("fork r").exits(0).says("reused and not made again").says("out.txt");
    assert_eq!(project.read("out.txt").unwrap(), "theirs");
}
