//! The kinds that `.agent/nodes/` adds.

use serde_json::json;

use crate::support::Project;

const MANIFEST: &str =
    "description: Repeats a word.\ntakes: {word: string, times: {type: int, default: 2}}\ngives: {line: string}";
const PYTHON: &str = "def main(args):\n    return {'line': args.params['word'] * args.params['times']}";

fn with_kind(workflow: &str) -> Project {
    Project::of(workflow).file(".agent/nodes/repeat.yaml", MANIFEST).file(".agent/nodes/repeat.py", PYTHON)
}

#[test]
fn a_kind_is_found_in_a_folder_above_and_outlives_its_files() {
    let workflow = "nodes:\n  wait: {ask: Go?, next: a}\n  a: {each: [x, y], repeat: {word: '{{ item }}'}, next: b}\n  \
                    b: {size: {of: '{{ a.results[1].line }}'}}";
    let project = with_kind("")
        .file("flows/deep/w.yaml", workflow)
        .file("flows/.agent/nodes/size.yaml", "takes: '{of: string}'")
        .file("flows/.agent/nodes/size.js", "function main({params}) { return {size: params.of.length} }");
    project.command(&["run", "w.yaml", "--id", "r"]).current_dir(project.path("flows/deep")).output().unwrap();
    for folder in [".agent", "flows/.agent"] {
        std::fs::remove_dir_all(project.path(folder)).unwrap();
    }
    assert_eq!(project.wf(&["answer", "r", "yes", "--json"]).exits(0).json()["output"], json!({"size": 2}));
    project.wf(&["replay", "r"]).exits(0);
}

#[test]
fn a_kind_is_checked_like_a_built_in() {
    for (node, fault) in [
        ("{repaet: {word: x}}", "did you mean `repeat`?"),
        ("{repeat: {wrod: x}}", "did you mean `word`?"),
        ("{repeat: {}}", "add it: `repeat: {word: …}`"),
        ("{repeat: {word: x, times: many}}", "`times`"),
        ("{repeat: x}", "`repeat` must be a mapping"),
        ("{repeat: {word: x}, text: y}", "has two kinds"),
        ("{repeat: {word: x}, next: b}\n  b: {text: '{{ a.lines }}'}", "did you mean `line`?"),
    ] {
        with_kind(&format!("nodes:\n  a: {node}")).wf(&["validate", "w.yaml"]).exits(2).says(fault);
    }
    let project =
        with_kind("nodes: {a: {repeat: {word: x}}}").file(".agent/nodes/repeat.py", "def main(args): return {}");
    project.wf(&["run", "w.yaml"]).exits(1).says("\"line\" is a required property");
}

#[test]
fn a_broken_manifest_is_reported_at_its_place_if_it_is_used() {
    for (manifest, fault) in [
        ("takes: {}\ngivs: {}", "did you mean `gives`?"),
        ("writes: false\ntakes: {a: strng}", "`strng`"),
        ("takes: {}\ngives: int", "`gives` must name the fields"),
        ("takes: {}\ntakes: {}", "takes"),
    ] {
        let project = with_kind("nodes: {a: {repeat: {word: x}}}");
        let project = project.file(".agent/nodes/odd.yaml", manifest).file(".agent/nodes/odd.py", PYTHON);
        project.wf(&["validate", "w.yaml"]).exits(0);
        project.write("w.yaml", "nodes: {a: {odd: {}}}");
        project.wf(&["validate", "w.yaml"]).exits(2).says(".agent/nodes/odd.yaml:2").says(fault);
    }
    let project = Project::of("nodes: {a: {odd: }}").file(".agent/nodes/odd.yaml", "description: Odd.");
    project.wf(&["validate", "w.yaml"]).exits(2).says("has no script beside it");
}
