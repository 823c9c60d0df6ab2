//! Nulls, skipped nodes, hidden parameters and limits.

use serde_json::{Value, json};

use super::{canvas, edges, end, literal, named, node, output, reference, run, start, text};
use crate::support::{Project, Response, Server};

fn of_items(kind: &str, mut list: Value) -> Value {
    list["schema"] = json!({"type": kind});
    list
}

#[test]
fn a_canvas_is_shown_without_its_plugins_but_not_run() {
    let plugin = node("2", 4, json!({"apiParam": named(&[("apiName", literal("string", "draw"))])}), Value::Null);
    let project = Project::new().file("w.json", canvas(&[start(Value::Null), plugin, end(&[])], "1>2 2>9"));
    for command in ["graph", "convert"] {
        let done = project.wf(&[command, "w.json"]).exits(0).says("warning: the plugin `draw` is not supplied");
        project.write("shown.yaml", done.stdout);
    }
    for file in ["w.json", "shown.yaml"] {
        project.wf(&["run", file]).exits(2).says("error: the plugin `draw` is not supplied");
    }
    Project::of("nodes: {a: {tool: read_fil}}").wf(&["convert", "w.yaml"]).exits(2).says("unknown tool");
}

#[test]
fn a_placeholder_has_no_spaces_and_shows_nothing_of_a_skipped_node() {
    let never = node("2", 8, json!({"branches": [{"condition": {"logic": 1, "conditions": []}}]}), Value::Null);
    let declared = json!([{"name": "n", "type": "integer"}, {"name": "l", "type": "list"}]);
    let skipped = node("3", 5, json!({"language": 5, "code": "function main() {}"}), declared);
    let values =
        [("n", reference("integer", "3.n")), ("l", reference("list", "3.l")), ("z", reference("integer", "1.z"))];
    let nodes = [
        start(json!([{"name": "z", "type": "integer"}])),
        never,
        skipped,
        text("4", "[{{n}}] [{{l[0]}}] [{{z}}] {{ z }}", &values),
        end(&[("said", reference("string", "4.output"))]),
    ];
    let project = Project::new().file("w.json", canvas(&nodes, "1>2 2:true>3 2:false>4 3>4 4>9"));
    assert_eq!(output(&project, "w.json", json!({})), json!({"said": "[] [] [0] {{ z }}"}));
}

#[test]
fn null_items_and_null_parameters_are_taken() {
    let inputs = json!([{"name": "q", "type": "string", "required": true}, {"name": "is_secret", "type": "boolean"}]);
    let back = [("q", reference("string", "1.q")), ("flag", reference("boolean", "1.is_secret"))];
    let given = named(&[("q", reference("string", "1.q")), ("is_secret", literal("boolean", true))]);
    let outputs = [
        ("numbers", reference("list", "1.numbers")),
        ("rows", reference("list", "1.rows")),
        ("written", of_items("integer", literal("list", "[2, null]"))),
        ("callee", reference("object", "2.")),
    ];
    let nodes = [
        start(json!([
            {"name": "q", "type": "string"},
            of_items("integer", json!({"name": "numbers", "type": "list"})),
            of_items("object", json!({"name": "rows", "type": "list"})),
        ])),
        node("2", 9, json!({"workflowId": "sub", "inputParameters": given}), Value::Null),
        end(&outputs),
    ];
    let project = Project::new()
        .file("sub.json", canvas(&[start(inputs), end(&back)], "1>9"))
        .file("w.json", canvas(&nodes, "1>2 2>9"));
    assert_eq!(
        output(&project, "w.json", json!({"numbers": [1, null], "rows": [null, {}]})),
        json!({"numbers": [1, 0], "rows": [null, {}], "written": [2, 0], "callee": {"q": "", "flag": true}})
    );
}

#[test]
fn disabled_parameters_of_tools_are_kept_from_the_model() {
    let server = Server::new(|request| match request.said().len() {
        1 => Response::calls(&[("wf_sub", json!({"fixed": 1})), ("look", json!({"fixed": 1}))]),
        _ => Response::reply(&request.said()[2..].join(" ")),
    });
    let settings = json!({
        "request_params": [
            {"name": "fixed", "type": 2, "local_disable": true, "local_default": "7"},
            {"name": "api_key", "local_disable": true, "local_default": "hush-0123"},
        ],
        "response_params": [{"name": "unshown", "local_disable": true}],
    });
    let offered = json!({
        "workflowFCParam": {"workflowList": [{"workflow_id": "sub", "fc_setting": settings}]},
        "pluginFCParam": {"pluginList": [{"api_name": "look", "fc_setting": settings}]},
    });
    let inputs = json!({"llmParam": named(&[("prompt", literal("string", "Go"))]), "fcParam": offered});
    let nodes =
        [start(Value::Null), node("2", 3, inputs, Value::Null), end(&[("said", reference("string", "2.output"))])];
    let callee = [
        start(json!([{"name": "fixed", "type": "integer", "required": true}])),
        end(&[("n", reference("integer", "1.fixed")), ("unshown", literal("string", "x"))]),
    ];
    let project = Project::new()
        .with(&server)
        .file("w.json", canvas(&nodes, "1>2 2>9"))
        .file("sub.json", canvas(&callee, "1>9"))
        .file("tools/t.py", "def look(fixed, api_key):\n    return {'n': fixed + len(api_key), 'unshown': 1}\n");
    assert_eq!(output(&project, "w.json", json!({})), json!({"said": r#"{"n":7} {"n":16}"#}));
    let offer = server.received()[0].body.clone() + &project.read("converted.yaml").unwrap().replace("fixed", "");
    assert!(!offer.contains("fixed") && !offer.contains("hush"), "{offer}");
}

#[test]
fn an_infinite_loop_may_poll_for_long() {
    let condition = json!({"operator": 1, "left": reference("integer", "2.index"), "right": literal("integer", 120)});
    let mut repeat = node("2", 21, json!({"loopType": "infinite"}), Value::Null);
    repeat["blocks"] = json!([
        node("3", 5, json!({"language": 5, "code": "function main() { return {} }"}), Value::Null),
        node("4", 8, json!({"branches": [{"condition": {"conditions": [condition]}}]}), Value::Null),
        node("5", 19, Value::Null, Value::Null),
    ]);
    repeat["edges"] = edges("2>3 3>4 4:true>5 4:false>2");
    let project = Project::new().file("w.json", canvas(&[start(Value::Null), repeat, end(&[])], "1>2 2>9"));
    assert_eq!(output(&project, "w.json", json!({})), json!({}));
}

#[test]
fn a_request_that_times_out_is_sent_again() {
    let (_never_sends, silence) = std::sync::mpsc::channel();
    let server = Server::scripted([Response::Pieces(silence), Response::json(200, &json!(1))]);
    let inputs = json!({"apiInfo": {"url": server.url()}, "setting": {"timeout": 1, "retryTimes": 30}});
    let nodes =
        [start(Value::Null), node("2", 45, inputs, Value::Null), end(&[("body", reference("string", "2.body"))])];
    let done = run(&Project::new().file("w.json", canvas(&nodes, "1>2 2>9")), "w.json", &json!({})).exits(0);
    assert_eq!(done.json()["output"], json!({"body": "1"}));
}

#[test]
fn a_required_output_that_does_not_fit_is_no_failure() {
    let declared = json!([{"name": "l", "type": "list", "required": true}, {"name": "isSuccess", "type": "boolean"}]);
    let code = |id, body: &str| {
        let recovery = json!({"processType": 2, "dataOnErr": r#"{"l": [1]}"#});
        let inputs =
            json!({"language": 5, "code": format!("function main() {{ {body} }}"), "settingOnError": recovery});
        node(id, 5, inputs, declared.clone())
    };
    let outputs = [("unfit", reference("object", "2.")), ("failed", reference("object", "3."))];
    let nodes = [start(Value::Null), code("2", "return {l: 'words'}"), code("3", "throw 1"), end(&outputs)];
    assert_eq!(
        output(&Project::new().file("w.json", canvas(&nodes, "1>2 2>3 3>9")), "w.json", json!({})),
        json!({"unfit": {"l": [], "isSuccess": true}, "failed": {"l": [1], "isSuccess": false}})
    );
}

#[test]
fn agt_aggregates_an_empty_literal_but_not_an_empty_reference() {
    let xml = r#"<workflow>
      <node id="s" type="start"><out name="v" type="string"/></node>
      <node id="a" type="aggregator">
        <group name="g"><var ref="s.v"/><var literal="z"/></group><group name="h"><var literal=""/><var literal="z"/></group>
      </node>
      <node id="e" type="end"><out name="all" ref="a"/></node>
      <edge from="s" to="a"/><edge from="a" to="e"/>
    </workflow>"#;
    assert_eq!(
        output(&Project::new().file("w.xml", xml), "w.xml", json!({"v": ""})),
        json!({"all": {"g": "z", "h": ""}})
    );
}

#[test]
fn a_loop_has_its_own_retries_and_default() {
    let server = Server::new(|_| Response::json(400, &json!({"error": {"message": "no"}})));
    let on_error = json!({"processType": 2, "retryTimes": 1, "dataOnErr": r#"{"all": ["none"]}"#});
    let inputs = json!({"loopType": "count", "loopCount": literal("integer", "1"), "settingOnError": on_error});
    let mut repeat = node("2", 21, inputs, named(&[("all", reference("list", "3.output"))]));
    let prompt = json!({"llmParam": named(&[("prompt", literal("string", "hi"))])});
    repeat["blocks"] = json!([node("3", 3, prompt, json!([{"name": "output", "type": "string"}]))]);
    repeat["edges"] = edges("2>3 3>2");
    let file = canvas(&[start(json!([])), repeat, end(&[("all", reference("list", "2.all"))])], "1>2 2>9");
    let project = Project::new().file("a.json", file).with(&server);

    assert_eq!(output(&project, "a.json", json!({})), json!({"all": ["none"]}));
    // Two attempts, by the file and by its conversion.
    assert_eq!(server.received().len(), 4);
}

#[test]
fn an_agt_input_passes_untouched_though_it_is_declared_as_text() {
    let file = r#"<workflow>
        <node id="1" type="start"><out name="v" type="string"/></node>
        <node id="2" type="end"><out name="v" ref="1.v"/><out name="n" ref="1.v.n"/></node>
        <edge from="1" to="2"/>
    </workflow>"#;
    let project = Project::new().file("a.xml", file);

    assert_eq!(output(&project, "a.xml", json!({"v": {"n": 5}})), json!({"v": {"n": 5}, "n": 5}));
    assert_eq!(project.wf(&["run", "a.xml", "-i", "v=12", "--json"]).exits(0).json()["output"]["v"], "12");
}
