use serde_json::json;

use crate::support::{Project, Response, Server};

#[test]
fn results_go_back_in_the_order_of_the_calls_with_each_fault_as_a_result() {
    let calls = [
        ("read_file", json!({"file_path": "a.txt"})),
        ("raed_file", json!({"path": "a.txt"})),
        ("read_file", json!({"path": "../outside.txt"})),
        ("read_file", json!(["a.txt"])),
    ];
    let server = Server::scripted([Response::calls(&calls), Response::reply("Done.")]);
    let project =
        Project::of("nodes:\n  a: {agent: {prompt: Read it, tools: [read_file]}}\noutputs: {text: '{{ a.text }}'}");
    let done = project.file("a.txt", "alpha").with(&server).wf(&["run", "w.yaml"]).exits(0);

    assert_eq!(done.stdout, "Done.\n");
    let said = server.received()[1].said();
    assert_eq!(said[2], "alpha");
    assert_eq!(said[3], "Error: there is no tool `raed_file`; did you mean `read_file`?");
    assert!(said[4].starts_with("Error: ") && said[4].contains("workspace"), "{}", said[4]);
    assert_eq!(said[5], "Error: the arguments must be a JSON object");
}
