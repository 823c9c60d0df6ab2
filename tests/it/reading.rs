//! Files as people write and save them.

use serde_json::{Value, json};

use crate::diagnostics::compile;
use crate::support::Project;

const CLEAN: &str = "nodes:\n  a:\n    set:\n      city: Zürich\n      note: |\n        one\n        two\n";

fn output(name: &str, file: impl AsRef<[u8]>) -> Value {
    Project::new().file(name, file).wf(&["run", name, "--json", "--no-journal"]).exits(0).json()["output"].clone()
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let wanted = json!({"city": "Zürich", "note": "one\ntwo\n"});
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    assert_eq!(output("w.yaml", utf16), wanted);
    for saved in [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        format!("%YAML 1.2\n---\n{CLEAN}...\n"),
        format!("# about\n---\n{CLEAN}---\n"),
        CLEAN.replace(':', " :"),
        CLEAN.replace("city: ", "city:\t"),
        CLEAN.replace("Zürich", "Zürich  # where  "),
        serde_json::to_string_pretty(&json!({"nodes": {"a": {"set": wanted}}})).unwrap().replace("  ", "\t"),
    ] {
        assert_eq!(output("w.yaml", &saved), wanted, "{saved}");
    }
    assert_eq!(output("w.json", r#"{"nodes":{"a":{"set":{"s":"\ud83d\ude42\/"}}}}"#), json!({"s": "🙂/"}));
}

#[test]
fn scalars_follow_yaml_1_2_and_lose_no_digits() {
    let file = "nodes: {a: {set: {v: [no, on, 010, 0x10, 1e3, 1_000, 12:30, 2024-01-02, ~, 123456789012345678901234, C#, !!str 1]}}}";
    let wanted = json!([
        "no",
        "on",
        "010",
        16,
        1000.0,
        "1_000",
        "12:30",
        "2024-01-02",
        null,
        "123456789012345678901234",
        "C#",
        "1"
    ]);
    assert_eq!(output("w.yaml", file)["v"], wanted);
    assert_eq!(output("w.yaml", "nodes: {a: {text: 1.10}}"), json!({"text": "1.10"}));
}

#[test]
fn a_merge_key_brings_only_what_the_mapping_lacks() {
    let file = "vars: {x: &x {a: 1, b: 1}, y: &y {b: 2, c: 2}}\nnodes: {n: {set: {<<: [*x, *y], a: 0}}}";
    assert_eq!(output("w.yaml", file), json!({"a": 0, "b": 1, "c": 2}));
}

#[test]
fn text_that_yaml_would_cut_short_is_refused() {
    for (node, says) in [
        ("\n    text: Close issue #12", "starts a comment"),
        ("{set: {greeting: Hello, world}}", "a comma ends the value"),
        ("\n    text: !urgent news", "as a tag"),
    ] {
        Project::of(&format!("nodes:\n  a: {node}")).wf(&["run", "w.yaml"]).exits(2).says(says);
    }
}

#[test]
fn what_is_no_workflow_says_why() {
    let project = Project::of("").file("docs/notes.md", "").file("latin.yaml", b"name: a\nnodes: Z\xfcrich");
    project.wf(&["run", "w.yaml"]).exits(2).says("is empty");
    project.wf(&["run", "docs"]).exits(2).says("`docs` is a folder").says("`workflow.yaml`");
    project.wf(&["run", "latin.yaml"]).exits(2).says("line 2 is not UTF-8");
    project.wf(&["run", "w.yml"]).exits(2).says("did you mean `w.yaml`?");
    project.file("docs/workflow.yaml", CLEAN).wf(&["run", "docs"]).exits(0);
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels: String =
        (1..30).map(|at| format!("  v{at}: &v{at} [{}]\n", format!("*v{}, ", at - 1).repeat(9))).collect();
    let said = compile(&format!("vars:\n  v0: &v0 x\n{levels}")).render_diagnostics(false);
    assert!(said.contains("stand for more than 1000000 values"), "{said}");
}

#[test]
fn each_of_thousands_of_faults_is_reported_at_its_place() {
    let nodes: String =
        (0..3000).map(|at| format!("n{at}: {{text: '{{{{ gone{at} }}}}', next: n{}}}, ", at + 1)).collect();
    let source = format!("nodes: {{{nodes}n3000: {{}}}}");
    let compiled = compile(&source);
    assert_eq!(compiled.diagnostics.len(), 3000);
    let last = compiled.diagnostics[2999].render(&compiled.sources, false);
    assert!(
        last.contains(&format!("w.yaml:1:{}", source.find("gone2999").unwrap() + 1)) && last.len() < 1000,
        "{last}"
    );
}

/// What `w.yaml` gives once it has waited for an answer, and so has been compiled again from the store.
fn output_after_waiting(project: &Project) -> Value {
    let waiting = project.wf(&["run", "w.yaml", "--json"]).json();
    project.wf(&["answer", waiting["run"].as_str().unwrap(), "yes", "--json"]).exits(0).json()["output"].clone()
}

#[test]
fn a_stored_run_still_calls_an_unzipped_export() {
    let project = Project::of("nodes: {wait: {ask: Go?, next: call}, call: {workflow: export}}")
        .file("export/MANIFEST.yml", "main: {name: b}")
        .file("export/workflow/b-draft.yaml", "nodes: {a: {workflow: a-draft.yaml, next: b}, b: {text: main}}")
        .file("export/workflow/a-draft.yaml", "nodes: {a: {text: inner}}");
    assert_eq!(output_after_waiting(&project), json!({"text": "main"}));
}

#[test]
fn a_name_finds_a_project_in_a_folder_of_workflows() {
    let calls = "nodes:
  wait: {ask: Go?, next: a}
  a: {workflow: {name: sum}, next: b}
  b: {workflow: {name: Titled}, next: c}
  c: {workflow: {name: both}}
outputs: {all: '{{ a.text }} {{ b.text }} {{ c.text }}'}";
    let project = Project::of(calls)
        .file("workflows/sum/workflow.yaml", "nodes: {a: {text: one}}")
        .file(".agent/workflows/other/workflow.yaml", "name: Titled\nnodes: {a: {text: two}}")
        .file("workflows/both/workflow.yaml", "nodes: {a: {text: folder}}")
        .file(".agent/workflows/both.yaml", "nodes: {a: {text: file}}");
    assert_eq!(output_after_waiting(&project), json!({"all": "one two file"}));
    project.write("w.yaml", "nodes: {a: {workflow: {name: sun}}}");
    project.wf(&["validate", "w.yaml"]).says("did you mean `sum`?");
}

#[test]
fn a_name_in_advice_cannot_steer_the_terminal() {
    let shown = compile(r#"nodes: {a: {text: x}, "\e[2Jb": {text: y}}"#).render_diagnostics(false);
    assert!(shown.contains("add `next: ␛[2Jb`") && !shown.contains('\x1b'), "{shown:?}");
}

#[test]
fn a_tag_is_obeyed_or_refused_and_never_passed_over() {
    let tagged = r#"nodes: {a: {set: {all: [!!int "3", !!bool 'true', !!str 4, !<tag:yaml.org,2002:str> 5]}}}"#;
    assert_eq!(output("w.yaml", tagged), json!({"all": [3, true, "4", "5"]}));
    for value in ["!include [a.yaml]", "!env {name: A}"] {
        let shown = compile(&format!("nodes: {{a: {{set: {{x: {value}}}}}}}")).render_diagnostics(false);
        assert!(shown.contains("as a tag, and wf has none"), "{shown}");
    }
}

#[test]
fn a_key_repeated_by_an_alias_and_a_character_that_does_not_show_are_named() {
    for (fields, wanted) in [("&k a: 1, *k : 2", "duplicate key `a`"), ("a: \"x\u{7f}\"", "remove this character")] {
        let shown = compile(&format!("nodes: {{a: {{set: {{{fields}}}}}}}")).render_diagnostics(false);
        assert!(shown.contains(wanted), "{shown}");
    }
}

#[test]
fn a_valid_json_schema_is_taken_with_all_that_it_allows() {
    let b = "type: object, properties: {b: {type: integer}}";
    for (schema, read) in [
        ("{type: object, minProperties: 1, maxProperties: 3, propertyNames: {maxLength: 3}}".to_owned(), ".a"),
        ("{type: number, multipleOf: 5}".to_owned(), " + 1"),
        (format!("{{{b}, required: [a]}}"), ".a"),
        (format!("{{{b}, $ref: '#/$defs/more', $defs: {{more: {{properties: {{a: {{}}}}}}}}}}"), ".a"),
        ("{type: array, prefixItems: [{type: object}], items: {type: integer}}".to_owned(), "[0].a"),
    ] {
        let file =
            format!("nodes:\n  a: {{llm: {{prompt: x, schema: {schema}}}}}\noutputs: {{it: '{{{{ a.data{read} }}}}'}}");
        assert_eq!(compile(&file).render_diagnostics(false), "");
    }
}

#[test]
fn json_may_hold_characters_and_long_keys_that_yaml_may_not() {
    let odd = "a\u{7f}\u{80}\u{85}\u{9f}\u{ffff}_\"\n安";
    for fields in [json!({odd: [odd, 1, null, "2"]}), json!({"k".repeat(5000): 1})] {
        let file = json!({"nodes": {"a": {"set": {"v": fields}}}});
        for saved in [format!("{file}"), format!("{file:#}")] {
            assert_eq!(output("w.json", saved)["v"], fields);
        }
    }
}

#[test]
fn a_converted_key_may_start_with_a_wide_space() {
    let fields = json!({"\u{3000}名": 1, "\u{a0}a": 2});
    let project = Project::of(&json!({"nodes": {"a": {"set": {"v": fields}}}}).to_string());
    assert_eq!(output("w.yaml", &project.wf(&["convert", "w.yaml"]).exits(0).stdout)["v"], fields);
}
