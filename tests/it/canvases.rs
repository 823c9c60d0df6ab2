//! Coze's canvases and Agt's XML. Each that runs is also converted, and must then give the same.

mod corners;
mod keys;
mod types;

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use crate::support::{Done, Project, Response, Server};

fn literal(kind: &str, content: impl Into<Value>) -> Value {
    json!({"type": kind, "value": {"type": "literal", "content": content.into()}})
}

/// `path` is `ID.name`, or `app.name` for a global.
fn reference(kind: &str, path: &str) -> Value {
    let content = match path.split_once('.').unwrap() {
        ("app", name) => json!({"source": "global_variable_app", "path": [name]}),
        (id, name) => json!({"source": "block-output", "blockID": id, "name": name}),
    };
    json!({"type": kind, "value": {"type": "ref", "content": content}})
}

fn named(values: &[(&str, Value)]) -> Value {
    values.iter().map(|(name, value)| json!({"name": name, "input": value})).collect()
}

fn node(id: &str, kind: u8, inputs: Value, outputs: Value) -> Value {
    json!({"id": id, "type": kind.to_string(), "data": {"nodeMeta": {"title": format!("Step {id}")}, "inputs": inputs, "outputs": outputs}})
}

fn start(outputs: Value) -> Value {
    node("1", 1, Value::Null, outputs)
}

fn end(values: &[(&str, Value)]) -> Value {
    node("9", 2, json!({"inputParameters": named(values)}), Value::Null)
}

fn text(id: &str, template: &str, values: &[(&str, Value)]) -> Value {
    let inputs = json!({"inputParameters": named(values), "concatParams": named(&[("concatResult", literal("string", template))])});
    node(id, 15, inputs, Value::Null)
}

/// Each edge is `FROM>TO` or `FROM:PORT>TO`.
fn edges(written: &str) -> Value {
    let edge = |edge: &str| {
        let (from, to) = edge.split_once('>').unwrap();
        let (from, port) = from.split_once(':').unwrap_or((from, ""));
        json!({"sourceNodeID": from, "targetNodeID": to, "sourcePortID": port})
    };
    written.split(' ').map(edge).collect()
}

fn canvas(nodes: &[Value], written: &str) -> String {
    serde_json::to_string_pretty(&json!({"nodes": nodes, "edges": edges(written)})).unwrap()
}

fn run(project: &Project, file: &str, input: &Value) -> Done {
    project.wf(&["run", file, "--json", "--input-json", &input.to_string()])
}

#[track_caller]
fn output(project: &Project, file: &str, input: Value) -> Value {
    project.write("converted.yaml", project.wf(&["convert", file]).exits(0).stdout);
    project.wf(&["validate", file, "converted.yaml"]).exits(0).says("no faults");
    let [first, second] = [file, "converted.yaml"].map(|file| run(project, file, &input).exits(0).json());
    assert_eq!((&first["output"], &first["path"]), (&second["output"], &second["path"]));
    first["output"].clone()
}

fn hello() -> String {
    let greet = text("2", "{% Hi {{who}} 😀 {{nobody}}", &[("who", reference("string", "1.name"))]);
    canvas(
        &[start(json!([{"name": "name", "type": "string"}])), greet, end(&[("said", reference("string", "2.output"))])],
        "1>2 2>9",
    )
}

fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn every_envelope_gives_the_same() {
    let entry = |kind: u8, name: &str, length: usize, children: u16| {
        [
            &[kind][..],
            &(name.len() as u16).to_le_bytes(),
            &(length as u32).to_le_bytes(),
            &children.to_le_bytes(),
            name.as_bytes(),
        ]
        .concat()
    };
    let bare = hello();
    let packed =
        [entry(1, "", 0, 1), entry(1, "workflow", 0, 1), entry(2, "a-draft.json", bare.len(), 0), bare.clone().into()]
            .concat();
    let export = "
nodes:
  - {id: 1, type: start, parameters: {node_outputs: {name: {type: string, value: null}}}}
  - id: 2
    type: text
    parameters:
      node_inputs: [{name: who, input: {value: {ref_node: 1, path: name}}}]
      concatParams: [{name: concatResult, input: {type: string, value: '{% Hi {{who}} 😀 {{nobody}}'}}]
  - {id: 9, type: end, parameters: {node_inputs: [{name: said, input: {value: {ref_node: 2, path: output}}}]}}
edges: [{source_node: 1, target_node: 2}, {source_node: 2, target_node: 9}]";
    let project = Project::new()
        .file("bare.json", bare.replace('😀', "\\ud83d\\ude00").replace("  ", "\t"))
        .file("pasted.txt", format!("{{\"type\": \"coze-workflow-clipboard-data\", \"json\": {bare}}}"))
        .file("studio.yml", format!("nodes: [{{id: 1, type: 1}}]\nedges: []\nschema: {}", bare.replace('\n', " ")))
        .file("packed.zip", zipped(&[("a.zip", &packed)]))
        .file(
            "new.zip",
            zipped(&[("a/MANIFEST.yml", b"main: {name: a}"), ("a/workflow/a-draft.yaml", export.as_bytes())]),
        )
        .file(
            "mac.zip",
            zipped(&[("workflow/._a.yaml", b"\0\x05\x16\x07\xff"), ("workflow/a.yaml", export.as_bytes())]),
        )
        .file("unzipped/MANIFEST.yml", "main: {name: a}")
        .file("unzipped/workflow/0-callee-draft.json", canvas(&[start(Value::Null), end(&[])], "1>9"))
        .file("unzipped/workflow/a-draft.yaml", export);
    for file in ["bare.json", "pasted.txt", "studio.yml", "packed.zip", "new.zip", "mac.zip", "unzipped"] {
        assert_eq!(output(&project, file, json!({"name": 7})), json!({"said": "{% Hi 7 😀 {{nobody}}"}), "{file}");
    }
}

#[test]
fn a_damaged_or_huge_file_is_refused() {
    let attributes: String = (0..257).map(|at| format!(" a{at}=''")).collect();
    let cases: [(Vec<u8>, &str); 8] = [
        (zipped(&[("workflow/a.json", &vec![b' '; 33 << 20])]), "more than the limit of 32 MB"),
        (zipped(&[("a.zip", &[1, 0, 0, 0, 0, 0, 0, 9, 0])]), "is damaged"),
        (zipped(&[("notes.txt", b"hello")]), "no canvas under `workflow/`"),
        (b"PK\x03\x04 cut short".to_vec(), "cannot read `w`"),
        (b"<workflow><node id='1'></workflow>".to_vec(), "not valid XML"),
        (b"<workflow><node></workflow>".to_vec(), "expected `</node>`"),
        (format!("<workflow{attributes}/>").into(), "limit of 256 attributes"),
        ("<a>".repeat(100_000).into(), "nests more than"),
    ];
    for (bytes, message) in cases {
        Project::new().file("w", bytes).wf(&["validate", "w"]).exits(2).says(message);
    }
}

#[test]
fn faults_name_the_node_and_point_into_the_member() {
    let selector = node("3", 8, json!({"branches": [{"condition": {"conditions": []}}]}), Value::Null);
    let nodes = [
        start(Value::Null),
        node("2", 43, Value::Null, Value::Null),
        selector,
        end(&[("a", reference("string", "77.x"))]),
    ];
    let project = Project::new()
        .file("w.zip", zipped(&[("workflow/w-draft.json", canvas(&nodes, "1>2 2>3 3:true>9").as_bytes())]));
    project
        .wf(&["validate", "w.zip"])
        .exits(2)
        .says("in `Step 2` (2): it is a database node")
        .says("`Step 3` (3) has no edge from `false`")
        .says("in `Step 9` (9): it reads `77`")
        .says("w.zip/workflow/w-draft.json:15:13");
}

#[test]
fn keys_reach_the_server_and_nothing_else() {
    let server = Server::new(|request| Response::json(200, &json!([request.path, request.headers, request.body])));
    let inputs = json!({
        "apiInfo": {"method": "POST", "url": format!("{}/a?key=hush%2Burl&n=1", server.url())},
        "headers": named(&[("X-Api-Key", literal("string", "hush-header"))]),
        "auth": {"authOpen": true, "authType": "BEARER_AUTH", "authData": {"bearerTokenData": named(&[("token", literal("string", "hush-bearer"))])}},
        "body": {"bodyType": "JSON", "bodyData": {"json": r#"{"api_key": "hush-body", "q": "{{block_output_1.q}}"}"#}},
    });
    let nodes = [
        start(json!([{"name": "q", "type": "string"}])),
        node("2", 45, inputs, Value::Null),
        end(&[("echo", reference("string", "2.body"))]),
    ];
    let project = Project::new().file("w.json", canvas(&nodes, "1>2 2>9"));
    project.write("converted.yaml", project.wf(&["convert", "w.json"]).exits(0).says("the keys stay in").stdout);
    let mut shown = project.read("converted.yaml").unwrap();
    for file in ["w.json", "converted.yaml"] {
        let done = run(&project, file, &json!({"q": "a \"b\"\n"})).exits(0);
        shown += &(done.stdout + &done.stderr);
        let request = server.received().pop().unwrap();
        assert_eq!(request.path, "/a?key=hush%2Burl&n=1");
        assert_eq!(
            (&*request.headers["authorization"], &*request.headers["x-api-key"]),
            ("Bearer hush-bearer", "hush-header")
        );
        assert_eq!(request.json(), json!({"api_key": "hush-body", "q": "a \"b\"\n"}));
    }
    project.write("w.json", json!({"nodes": nodes, "edges": edges("1>2")}).to_string());
    shown += &project.wf(&["validate", "w.json"]).exits(2).stderr;
    for file in ignore::Walk::new(project.home()).flatten().filter(|entry| entry.path().is_file()) {
        shown += &String::from_utf8_lossy(&std::fs::read(file.path()).unwrap());
    }
    assert!(!shown.contains("hush"));
}

#[test]
fn a_file_is_fetched_and_sent_again_if_no_answer_comes() {
    let file = || Response::Whole { status: 200, content_type: "text/plain", body: "the file".into() };
    let server = Server::scripted([file(), Response::HangUp, file(), Response::json(201, &json!({}))]);
    let inputs = json!({
        "apiInfo": {"method": "PUT", "url": format!("{}/up", server.url())},
        "body": {"bodyType": "BINARY", "bodyData": {"binary": {"fileURL": literal("string", format!("{}/a.txt", server.url()))}}},
        "setting": {"retryTimes": 1},
    });
    let nodes = [
        start(Value::Null),
        node("2", 45, inputs, Value::Null),
        end(&[("status", reference("string", "2.statusCode"))]),
    ];
    let done = run(&Project::new().file("w.json", canvas(&nodes, "1>2 2>9")), "w.json", &json!({})).exits(0);
    assert_eq!(done.json()["output"], json!({"status": "201"}));
    let sent = server.received().pop().unwrap();
    assert_eq!((&*sent.body, &*sent.headers["content-type"]), ("the file", "application/octet-stream"));
}

#[test]
fn a_global_is_shared_with_a_callee_that_is_found_by_its_id() {
    let assign =
        json!({"inputParameters": [{"left": reference("string", "app.who"), "input": literal("string", "Ann")}]});
    let callee = canvas(&[start(Value::Null), node("2", 40, assign, Value::Null), end(&[])], "1>2 2>9");
    let call = node("2", 9, json!({"workflowId": "7000000000000000123"}), Value::Null);
    let project = Project::new()
        .file("other.yml", format!("workflowid: 7000000000000000123\nschema: {}", callee.replace('\n', " ")))
        .file(
            "w.json",
            canvas(&[start(Value::Null), call, end(&[("who", reference("string", "app.who"))])], "1>2 2>9"),
        );
    assert_eq!(output(&project, "w.json", json!({})), json!({"who": "Ann"}));
}

#[test]
fn in_batch_mode_each_call_has_its_own_default_and_reads_the_loop_around_it() {
    let server = Server::new(|request| match request.said().last().unwrap().as_str() {
        "0 a" => Response::reply(r#"{"n": "4"}"#),
        "0 b" => Response::reply("no JSON"),
        _ => Response::json(400, &json!({"error": {"message": "no"}})),
    });
    let fields = json!([{"name": "n", "type": "integer"}, {"name": "isSuccess", "type": "boolean"}]);
    let inputs = json!({
        "batch": {"batchEnable": true, "inputLists": named(&[("word", literal("list", r#"["a", "b", "c"]"#))])},
        "inputParameters": named(&[("word", reference("string", "3.word")), ("round", reference("integer", "2.index"))]),
        "llmParam": named(&[("prompt", literal("string", "{{round}} {{word}}"))]),
        "settingOnError": {"processType": 2, "dataOnErr": r#"{"n": "-1"}"#},
    });
    let mut repeat = node(
        "2",
        21,
        json!({"loopType": "count", "loopCount": literal("integer", "1")}),
        named(&[("all", reference("list", "3.outputList"))]),
    );
    repeat["blocks"] = json!([node(
        "3",
        3,
        inputs,
        json!([{"name": "outputList", "type": "list", "schema": {"type": "object", "schema": fields}}])
    )]);
    repeat["edges"] = edges("2>3 3>2");
    let project = Project::new()
        .with(&server)
        .file("w.json", canvas(&[start(Value::Null), repeat, end(&[("all", reference("list", "2.all"))])], "1>2 2>9"));
    let all = json!([[{"n": 4, "isSuccess": true}, {"n": null, "isSuccess": true}, {"n": -1, "isSuccess": false}]]);
    assert_eq!(output(&project, "w.json", json!({})), json!({"all": all}));
}

#[test]
fn a_retry_goes_to_the_backup_model_and_refused_images_are_left_out() {
    let refusal = |why| Response::json(400, &json!({"error": {"message": why}}));
    let server = Server::scripted([refusal("no"), refusal("images are not supported"), Response::reply("A cat")]);
    let mut photo = literal("string", "https://pictures.example/cat.png");
    photo["assistType"] = 2.into();
    let inputs = json!({
        "inputParameters": named(&[("photo", photo)]),
        "llmParam": named(&[("prompt", literal("string", "What is {{photo}}?")), ("modleName", literal("string", "Unheard of"))]),
        "settingOnError": {"retryTimes": 1, "ext": {"backupLLmParam": r#"{"modelName": "spare"}"#}},
    });
    let nodes = [
        start(Value::Null),
        node("2", 3, inputs, json!([{"name": "seen", "type": "string"}])),
        end(&[("seen", reference("string", "2.seen"))]),
    ];
    let project = Project::new()
        .with(&server)
        .file("w.json", canvas(&nodes, "1>2 2>9"))
        .file("wf.toml", "[models.spare]\nmodel = 'second'");
    let done = run(&project, "w.json", &json!({})).exits(0).says("defines no model `Unheard of`");
    assert_eq!(done.json()["output"], json!({"seen": "A cat"}));
    let sent: Vec<Value> = server.received().iter().map(|request| request.json()).collect();
    assert_eq!([&sent[0]["model"], &sent[1]["model"]], ["scripted", "second"]);
    assert_eq!(sent[1]["messages"][0]["content"][1]["image_url"]["url"], "https://pictures.example/cat.png");
    assert_eq!(sent[2]["messages"][0]["content"], "What is https://pictures.example/cat.png?");
}

#[test]
fn an_answer_picks_an_option_and_a_model_helps_only_if_it_must() {
    let server = Server::scripted([Response::reply("1"), Response::reply("-1")]);
    let inputs = json!({"answer_type": "option", "option_type": "dynamic", "dynamic_option": reference("list", "1.cities"), "question": "Where?"});
    let outputs = [("id", reference("string", "2.optionId")), ("city", reference("string", "2.optionContent"))];
    let nodes = [start(json!([{"name": "cities", "type": "list"}])), node("2", 18, inputs, Value::Null), end(&outputs)];
    let project = Project::new().with(&server).file("w.json", canvas(&nodes, "1>2 2:branch_0>9 2:default>9"));
    for (answer, id, city) in [("Oslo", "A", "Oslo"), ("the warm one", "B", "Rome"), ("Mars", "other", "Mars")] {
        let waiting = run(&project, "w.json", &json!({"cities": ["Oslo", "Rome"]})).exits(3).json();
        assert_eq!(waiting["waiting"][0]["prompt"], "Where?\n- Oslo\n- Rome");
        let done = project.wf(&["answer", "--json", waiting["run"].as_str().unwrap(), answer]).exits(0).json();
        assert_eq!((&done["output"], &done["path"]), (&json!({"id": id, "city": city}), &json!(["1", "2", "9"])));
    }
}

#[test]
fn parsed_json_of_the_wrong_shape_takes_the_error_branch() {
    let inputs = json!({"inputParameters": named(&[("input", reference("string", "1.text"))]), "settingOnError": {"processType": 3}});
    let parse = node("2", 59, inputs, json!([{"name": "output", "type": "list", "schema": {"type": "integer"}}]));
    let outputs = [
        ("list", reference("list", "2.output")),
        ("ok", reference("boolean", "2.isSuccess")),
        ("why", reference("string", "2.errorBody.errorMessage")),
    ];
    let nodes = [start(json!([{"name": "text", "type": "string"}])), parse, end(&outputs)];
    let project = Project::new().file("w.json", canvas(&nodes, "1>2 2:default>9 2:branch_error>9"));
    assert_eq!(
        output(&project, "w.json", json!({"text": r#"["1", "x"]"#})),
        json!({"list": [1], "ok": true, "why": ""})
    );
    let why = r#""{}" is not a JSON list"#;
    assert_eq!(output(&project, "w.json", json!({"text": "{}"})), json!({"list": null, "ok": false, "why": why}));
}

#[test]
fn in_agt_the_first_end_gives_the_output_and_none_gives_nothing() {
    let xml = r#"<workflow>
      <node id="s" type="start"><out name="n"/></node>
      <node id="pick" type="selector"><branch op="13" left="s.n" right="9"/></node>
      <node id="wait" type="question"/>
      <node id="late" type="end"><out name="by">late</out></node>
      <node id="early" type="end"><out name="by">a &amp; b</out></node>
      <edge from="s" to="pick"/><edge from="pick" to="wait" port="true"/><edge from="pick" to="early" port="true"/>
      <edge from="wait" to="late"/>
    </workflow>"#;
    let project = Project::new().file("w.xml", xml);
    assert_eq!(output(&project, "w.xml", json!({"n": "10"})), json!({"by": "a & b"}));
    assert_eq!(output(&project, "w.xml", json!({"n": 2})), json!({}));
}

#[test]
fn agt_gathers_all_filtered_and_nth() {
    let server = Server::new(|request| match request.said()[0].as_str() {
        "b" => Response::json(400, &json!({"error": {"message": "no"}})),
        word => Response::reply(&word.to_uppercase()),
    });
    let xml = r#"<workflow>
      <node id="s" type="start"><out name="rows" type="list"/></node>
      <node id="each" type="llm"><in name="w" ref="loop-item.word"/><param name="prompt">${ w }</param>
        <batch enabled="true" nth="5"><input ref="s.rows"/><filter><cond op="2" left="__batch_output__.output" right="D"/></filter></batch>
      </node>
      <node id="walk" type="loop"><in name="rows" ref="s.rows.word"/><out name="all_outputs"/><out name="last" ref="t.output"/>
        <blocks>
          <node id="stop" type="selector"><branch><cond op="1" left="loop-index" right="2" right_type="integer"/></branch></node>
          <node id="b" type="break"/>
          <node id="t" type="text"><in name="w" ref="loop-item"/><result>{{w}}!</result></node>
          <node id="c" type="continue"><in name="result" ref="t.output"/></node>
        </blocks>
        <edges><edge source="stop" target="b" sourcePort="true"/><edge source="stop" target="t" sourcePort="false"/><edge source="t" target="c"/></edges>
      </node>
      <node id="e" type="end">
        <out name="kept" ref="each.filtered_outputs.output"/><out name="nth" ref="each.nth_output"/>
        <out name="failed" ref="each.all_outputs.1._error.is_empty"/><out name="all" ref="walk.all_outputs"/><out name="last" ref="walk.last"/>
      </node>
      <edge from="s" to="each"/><edge from="each" to="e"/><edge from="walk" to="e"/>
    </workflow>"#;
    let rows: Value = ["a", "b", "c", "d"].iter().map(|word| json!({"word": word})).collect();
    assert_eq!(
        output(&Project::new().with(&server).file("w.xml", xml), "w.xml", json!({"rows": rows})),
        json!({"kept": ["A", "C"], "nth": {"output": "C"}, "failed": false, "all": ["a!", "b!"], "last": "b!"})
    );
}

#[test]
fn a_canvas_is_converted_before_its_sub_workflow_is_there() {
    let call = json!({"workflowId": "77", "inputParameters": named(&[("name", literal("string", "Ann"))])});
    let nodes = [start(Value::Null), node("2", 9, call, Value::Null), end(&[("said", reference("string", "2.said"))])];
    let project = Project::new().file("w.json", canvas(&nodes, "1>2 2>9"));
    project.sh("run w.json").exits(2).says("the workflow `77` is not beside this file").says("1 error");
    project.write("converted.yaml", project.sh("convert w.json").exits(0).says("warning: in `Step 2` (2)").stdout);
    project.write("77.json", hello());
    assert_eq!(
        run(&project, "converted.yaml", &json!({})).exits(0).json()["output"]["said"],
        "{% Hi Ann 😀 {{nobody}}"
    );
}

#[test]
fn a_loop_with_one_output_is_converted_to_its_plain_results() {
    let inputs = json!({"loopType": "count", "loopCount": literal("integer", "2")});
    let mut repeat = node("2", 21, inputs, named(&[("all", reference("list", "3.output"))]));
    (repeat["blocks"], repeat["edges"]) = (json!([text("3", "hi", &[])]), edges("2>3 3>2"));
    let nodes = [start(Value::Null), repeat, end(&[("all", reference("list", "2.all"))])];
    let project = Project::new().file("w.json", canvas(&nodes, "1>2 2>9"));
    assert_eq!(output(&project, "w.json", json!({})), json!({"all": ["hi", "hi"]}));
    let printed = project.read("converted.yaml").unwrap();
    assert!(
        printed.contains("collect: '{{ step_3.text }}'") && printed.contains("all: '{{ step_2.results }}'"),
        "{printed}"
    );
}
