use serde_json::json;

use crate::support::{Done, Project, Response, Server};

/// Each secret here has this in it, which no encoding changes.
const MARK: &str = "hush0123";

const WORKFLOW: &str = r#"
inputs: {query: string}
models:
  own: {model: m, base_url: "{{ env.SERVER }}/v1", api_key: sk-file-hush0123}
nodes:
  call:
    http:
      method: POST
      url: "{{ env.SERVER }}/echo/{{ secret.PLAIN }}"
      query: {key: "{{ env.X_KEY }}"}
      headers: {authorization: "Bearer {{ secret.PLAIN }}"}
      json: {said: "{{ input.query }}", key: "{{ secret.PLAIN }}"}
    next: think
  think: {llm: {model: own, prompt: "use {{ secret.PLAIN }}"}, next: tell}
  tell: {emit: "{{ secret.PLAIN }} {{ think.text }}", next: pick}
  pick: {ask: {prompt: "Is {{ env.X_KEY }} right?", options: [right, wrong]}, next: say}
  say: {ask: More?, next: refused}
  refused: {http: {url: "{{ env.SERVER }}/refuse?key={{ secret.PLAIN }}"}, on_error: {output: {}}, next: end}
  end: {fail: "{{ secret.PLAIN }} {{ say.answer }} {{ call.text }}"}
"#;

#[track_caller]
fn assert_hidden(project: &Project, all: &[Done]) {
    for Done { stdout, stderr, .. } in all {
        assert!(!stdout.contains(MARK) && !stderr.contains(MARK), "{stdout}\n{stderr}");
    }
    for entry in std::fs::read_dir(project.home()).unwrap() {
        let path = entry.unwrap().path();
        assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default()).contains(MARK), "{path:?}");
    }
}

#[test]
fn no_secret_reaches_the_store_or_any_output() {
    let server = Server::new(|request| match &request.path[..4] {
        "/v1/" => Response::reply(&format!("{request:?}")),
        start => Response::json(if start == "/ref" { 403 } else { 200 }, &json!({"got": format!("{request:?}")})),
    });
    let project = Project::of(WORKFLOW).with(&server).env("PLAIN", "a/b+hush0123=").env("WF_LOG", "trace");
    let project = project.file(".env", "X_KEY=x-hush0123\nUNNAMED_TOKEN=t-hush0123");
    let all = [
        ("run w.yaml --id r --events --query t-hush0123", 3),
        ("inbox", 0),
        ("inbox --json", 0),
        ("answer r x-hush0123", 2),
        ("answer r right", 3),
        ("answer r a/b+hush0123= --events", 1),
        ("show r --full", 0),
        ("show r --json", 0),
        ("runs --json", 0),
        ("replay r --events", 1),
        ("graph --run r", 0),
        ("fork r --events", 1),
        ("convert w.yaml", 0),
    ];
    assert_hidden(&project, &all.map(|(line, exit)| project.sh(line).exits(exit)));

    let sent = server.received();
    assert_eq!(sent[0].path, "/echo/a%2Fb%2Bhush0123%3D?key=x-hush0123");
    assert_eq!(sent[0].headers["authorization"], "Bearer a/b+hush0123=");
    assert_eq!(sent[1].headers["authorization"], "Bearer sk-file-hush0123");
    assert_eq!(sent[1].gist(), "use a/b+hush0123=");
}

#[test]
fn a_secret_in_the_input_that_is_no_longer_set_is_called_that() {
    let workflow = "
inputs: {query: string}
nodes:
  check: {ask: Send?, next: send}
  send: {http: {method: POST, url: '{{ env.SERVER }}/', json: {said: '{{ input.query }}'}}}";
    let server = Server::echoing();
    let project = Project::of(workflow).with(&server).file(".env", "UNNAMED_TOKEN=t-hush0123");
    project.sh("run w.yaml --id r --query t-hush0123").exits(3);
    project.write(".env", "");
    project.sh("answer r yes").exits(1).says("the input holds a secret that is not set");
    assert!(server.received().is_empty());
}

#[test]
fn a_key_is_masked_when_it_is_streamed_in_pieces_or_quoted_in_an_error() {
    let (pieces, stream) = std::sync::mpsc::channel();
    ["it is sk-hu", "sh0", "123, see"].into_iter().for_each(|piece| pieces.send(piece.to_owned()).unwrap());
    drop(pieces);
    let refusal = Response::json(401, &json!({"error": {"message": "bad key sk-hush0123"}}));
    let server = Server::scripted([Response::Pieces(stream), refusal]);
    let project = Project::of("nodes:\n  a: {llm: {prompt: one}, next: b}\n  b: {llm: {prompt: two}}").with(&server);
    let project = project.env("OPENAI_API_KEY", "sk-hush0123");
    assert_hidden(&project, &[project.sh("run w.yaml --events").exits(1).says("it is ***, see").says("bad key ***")]);
}

#[test]
fn a_key_written_in_the_file_is_masked_before_its_model_is_first_called() {
    let server = Server::echoing();
    let workflow = "inputs: {query: string}\n\
                    models:\n  own: {base_url: '{{ env.SERVER }}/v1', api_key: sk-file-hush0123}\nnodes:\n  \
                    read: {tool: {name: read_file, with: {path: w.yaml}}, next: q}\n  q: {ask: Sure?, next: a}\n  \
                    a: {llm: {model: own, prompt: hi}}";
    let project = Project::of(workflow).with(&server);
    let run = project.sh("run w.yaml --id r --events --query sk-file-hush0123").exits(3);
    assert_hidden(&project, &[run, project.sh("answer r sk-file-hush0123 --events").exits(0)]);
}

#[test]
fn a_secret_is_read_afresh_on_resume() {
    let server = Server::echoing();
    let workflow = "nodes:\n  a: {http: {url: '{{ env.SERVER }}/a', headers: {x-key: '{{ secret.LATE }}'}}}";
    let project = Project::of(workflow).with(&server);
    project.sh("run w.yaml --id r").exits(1).says("LATE");
    project.write(".env", "LATE=hush0123");
    assert_hidden(&project, &[project.sh("resume r").exits(0)]);
    assert_eq!(server.received()[0].headers["x-key"], MARK);
}

#[test]
fn a_variable_that_holds_a_secret_is_sent_whole_and_stored_without_it() {
    let server = Server::echoing();
    let workflow = "nodes:\n  q: {ask: 'Use {{ env.DB }}?', next: a}\n  \
                    a: {http: {url: '{{ env.SERVER }}/{{ env.DB }}', json: '{{ env.DB }}'}}";
    let project = Project::of(workflow).with(&server).env("DB_PASSWORD", MARK).env("DB", "ann:hush0123@db");
    let run = project.sh("run w.yaml --id r --events").exits(3).says("ann:***@db");
    assert_hidden(&project, &[run, project.sh("answer r yes").exits(0), project.sh("test --record r").exits(0)]);
    assert_eq!(server.received()[0].path, "/ann%3Ahush0123%40db");
    assert_eq!(server.received()[0].json(), json!("ann:hush0123@db"));
    assert!(project.read("w.test.yaml").unwrap().contains("ann:***@db"));
    project.sh("test w.test.yaml").exits(0);
}

#[test]
fn a_key_given_as_an_input_is_sent_whole_after_a_resume_and_never_stored() {
    let server = Server::new(|_| Response::json(200, &json!({})));
    let workflow = "
inputs: {query: string}
nodes:
  wait_for_me: {ask: Go on?, next: send}
  send: {http: {url: '{{ env.SERVER }}/a', headers: {authorization: 'Bearer {{ input.query }}'}}}
outputs: {sent: '{{ input.query }}'}";
    let project = Project::of(workflow).with(&server).env("GH_TOKEN", "gh-hush0123");
    let all = [
        project.wf(&["run", "w.yaml", "--id", "r", "--events", "--query", "gh-hush0123"]).exits(3),
        project.wf(&["answer", "r", "yes"]).exits(0),
        project.wf(&["show", "r", "--json"]).exits(0),
    ];

    assert_eq!(server.received()[0].headers["authorization"], "Bearer gh-hush0123");
    assert_eq!(all[1].stdout, "***\n");
    assert!(all.iter().all(|done| !done.stdout.contains("wfsecret")));
    assert_hidden(&project, &all);
}

#[test]
fn a_key_in_a_header_is_kept_out_of_the_store_after_any_scheme() {
    let server = Server::new(|_| Response::json(200, &json!({})));
    for scheme in ["bearer", "ApiKey"] {
        let header = format!("{scheme} {MARK}abcdefgh");
        let http = json!({"url": server.url(), "headers": {"Authorization": header}});
        let project = Project::of(&json!({"nodes": {"a": {"http": http}}}).to_string());
        assert_hidden(&project, &[project.wf(&["run", "w.yaml"]).exits(0)]);
        assert!(format!("{:?}", server.received().last()).contains(&header));
    }
}

#[test]
fn a_diagnostic_quotes_no_key_that_is_known_elsewhere() {
    for written in ["note: use ghp_KEY", "Authorization: ApiKey KEY", "auth: KEY"] {
        let line = written.replace("KEY", &format!("{MARK}abcdefgh"));
        let shown =
            crate::diagnostics::compile(&format!("nodes: {{a: {{txet: x, {line}}}}}")).render_diagnostics(false);
        assert!(shown.contains("txet: x") && !shown.contains(MARK), "{shown}");
    }
}
