//! `wf test` on files that a person wrote, and on the bundled examples.

mod recording;

use std::path::{Path, PathBuf};

use crate::support::{Done, Project};

fn test(workflow: &str, test: &str) -> Done {
    Project::of(workflow).file("w.test.yaml", test).wf(&["test"])
}

#[track_caller]
fn prints(done: &Done, texts: &[&str]) {
    for text in texts {
        assert!(done.stdout.contains(text), "no {text:?} in:\n{}", done.stdout);
    }
}

const REVIEW: &str = "
inputs: {query: string}
nodes:
  draft: {llm: 'Answer {{ input.query }}', timeout: 1m, next: review}
  review:
    llm: {prompt: 'Score {{ draft.text }}', schema: '{score: int}'}
    next: [exit if review.data.score > 7, draft]
outputs: {reply: '{{ draft.text }}', score: '{{ review.data.score }}'}";

#[test]
fn a_failure_shows_a_diff_and_the_summary_lists_untaken_routes() {
    let case = "
input: {query: why}
given: {draft: Because., review: {json: {score: 9}}}
expect: {output: {score: 9, reply: So.}, path: [draft], asked: {draft: how}}";
    let done = test(REVIEW, case).exits(1);
    prints(&done, &["      score: 9\n    - reply: So.\n    + reply: Because.", "+ - review", "content: Answer why"]);
    assert!(done.stdout.ends_with("  w.yaml: review → draft\nroutes: 2 of 3 taken\ntests: 0 passed, 1 failed\n"));
}

#[test]
fn missing_unused_and_unfit_results_are_named() {
    let cases = "input: {query: why}
cases:
  - given: {}
  - given: {draft: [One., Two.], review: {json: {score: 9}}}
  - given: {draft: {status: 200}}
  - given: {draft: One., review: {timeout: true}}";
    let faults = [
        "`draft` (model) has no result left",
        "`draft` never asked for the result on line 4: \"Two.\"",
        "`draft` (model) cannot take its next result, on line 5",
        "`review` cannot take the result on line 6: it has no `timeout`",
        "tests: 0 passed, 4 failed",
    ];
    prints(&test(REVIEW, cases).exits(1), &faults);
    let asking = "nodes: {a: {ask: {prompt: Go?, options: [yes, no]}}}";
    prints(&test(asking, "given: {a: maybe}").exits(1), &["is not one of the options"]);
    prints(&test(asking, "name: no answer").exits(1), &["`waiting`, not `succeeded`: `a` (question Go?)"]);
}

#[test]
fn all_faults_of_a_test_file_have_a_place_and_a_mend() {
    let case = "input: {qeury: why}\ngiven:\n  darft: x\n  review: {score: 9}\n  draft[0]: x\nexpect: {outptu: 1, status: faild}";
    let done = test(REVIEW, case).exits(2).says("w.test.yaml:3:3").says("put data under `json:`").says("has no items");
    ["query", "draft", "output", "failed"]
        .iter()
        .fold(done, |done, name| done.says(&format!("did you mean `{name}`?")));
    let nested = "nodes: {all: {batch: {over: [1], nodes: {say: {llm: hi}}}}}";
    test(nested, "given: {say: x}").exits(2).says("`all/say`");
    for empty in ["", "cases: []", "cases:", "[1]", "given: [", "workflow: gone.yaml"] {
        test(nested, empty).exits(2).says("help:");
    }
    test("nodes: {a: {next: b}}", "name: x").exits(2).says("w.yaml:1");
}

#[test]
fn paths_may_be_folders_tests_or_workflows() {
    let project = Project::of("nodes: {a: {text: hi}}");
    project.wf(&["test"]).exits(2).says("there is no test");
    let project = project
        .file("w.md", "a prompt")
        .file("w.test.yaml", "\u{feff}expect:\r\n  output: {text: hi}\r\n")
        .file("more.test.yml", "workflow: w.yaml")
        .file("deep/x.test.yaml", "workflow: ../w.yaml");
    for (paths, count) in [(&["."][..], 3), (&["w.yaml"], 2), (&["deep", "deep/x.test.yaml"], 1)] {
        prints(&project.wf(&[&["test"], paths].concat()).exits(0), &[&format!("tests: {count} passed")]);
    }
    project.wf(&["test", "gone"]).exits(2).says("no file or folder");
    assert!(!project.home().exists());
}

#[test]
fn time_is_virtual_and_deadlines_hold() {
    let nap = |limits: &str, timeout: &str| {
        format!("{limits}\nnodes: {{all: {{loop: {{times: 3, nodes: {{nap: {{wait: 1h}}}}}}, timeout: {timeout}}}}}")
    };
    test(&nap("", "4h"), "expect: {path: [all]}").exits(0);
    test(&nap("", "150m"), "expect: {error: timed out}").exits(0);
    test(&nap("limits: {time: 2h}", "4h"), "expect: {error: limit on time}").exits(0);
}

#[test]
fn no_effect_is_performed_and_secrets_are_handles() {
    let workflow = "
nodes:
  save: {tool: {name: write_file, with: {path: '{{ env.NAME }}', content: '{{ secret.TOKEN }}'}}, next: tell}
  tell: {emit: '{{ save.data.bytes }} of {{ secret.TOKEN }}'}";
    let cases = "env: {NAME: out.txt}
cases:
  - given: {save: {result: {text: done, data: {bytes: 3}}}}
    expect: {emitted: ['3 of ***'], asked: {save: {arguments: {path: out.txt, content: '***'}}}}
  - {secrets: [], expect: {error: TOKEN}}";
    let project = Project::of(workflow).file("w.test.yaml", cases);
    project.wf(&["test"]).exits(0);
    assert_eq!(project.read("out.txt"), None);
}

#[test]
fn keys_reach_items_and_callees_though_names_repeat() {
    let case = "
given:
  a[1]/a: second
  a/a: [first, third]
expect: {output_has: {results: [{text: first}, {text: second}, {text: third}]}}";
    let project = Project::of("nodes: {a: {each: {over: [1, 2, 3]}, workflow: {file: inner.yaml}}}");
    project.file("inner.yaml", "nodes: {a: {llm: hi}}").file("w.test.yaml", case).wf(&["test"]).exits(0);
}

fn is_workflow(path: &Path) -> bool {
    let is_yaml = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
    is_yaml && !path.file_stem().unwrap().to_string_lossy().ends_with(".test")
}

#[test]
fn every_example_is_free_of_warnings_and_has_a_test_that_passes() {
    let (project, root) = (Project::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let under = |folder| ignore::Walk::new(root.join(folder)).flatten().map(ignore::DirEntry::into_path);
    let examples: Vec<PathBuf> = under("workflows").filter(|path| is_workflow(path)).collect();
    // The other files of a project are parts of its main one, and are checked with it.
    let projects = std::fs::read_dir(root.join("projects")).into_iter().flatten().map(|entry| entry.unwrap().path());
    let table = std::fs::read_to_string(root.join("workflows/README.md")).unwrap();
    assert!(examples.len() >= 7);
    assert!(examples.iter().all(|path| table.contains(path.file_name().unwrap().to_str().unwrap())));
    for path in examples.into_iter().chain(projects.filter(|path| path.is_dir())) {
        project.wf(&["validate", path.to_str().unwrap()]).exits(0).says("no faults");
        project.wf(&["test", path.to_str().unwrap()]).exits(0);
    }
    let all = project.wf(&["test", root.join("workflows").to_str().unwrap()]).exits(0);
    assert!(!all.stdout.contains("no test took"), "{}", all.stdout);
}

#[test]
fn a_given_error_status_is_accepted_as_a_real_one_is() {
    let workflow = "nodes: {a: {http: {url: 'https://shop.example', accept_errors: true}}}";
    test(workflow, "given: {a: {status: 503}}\nexpect: {output_has: {status: 503}}").exits(0);
}

#[test]
fn an_odd_line_in_a_gitignore_above_the_folder_stops_nothing() {
    let project = Project::new().file(".git/HEAD", "").file(".gitignore", "[z-a]\n{{name\nold/\n");
    project.write("flows/w.yaml", "nodes: {a: {text: hi}}");
    project.write("flows/w.test.yaml", "expect: {output: {text: hi}}");
    project.write("flows/old/gone.test.yaml", "expect: {}");
    prints(&project.sh("test flows").exits(0), &["1 passed, 0 failed"]);
}

#[test]
fn a_file_to_record_into_is_refused_when_nothing_is_recorded() {
    let project = Project::of("nodes: {a: {text: x}}").file("w.test.yaml", "cases: [{expect: {status: succeeded}}]");
    project.sh("test w.yaml").exits(0);
    project.sh("test w.yaml --out new.test.yaml").exits(2).says("--out");
    project.sh("test --out new.test.yaml").exits(2).says("--record");
}
