//! Providers, fallbacks and images, as a workflow uses them.

use serde_json::{Value, json};

use crate::support::{Project, Received, Response, Server};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

fn message(content: &Value, stop_reason: &str) -> Response {
    Response::json(200, &json!({"content": content, "stop_reason": stop_reason}))
}

#[test]
fn a_state_graph_runs_on_anthropic() {
    let thinking = json!({"type": "thinking", "thinking": "Read it.", "signature": "c2ln"});
    let call = json!({"type": "tool_use", "id": "t1", "name": "read_file", "input": {"paths": ["note.txt"]}});
    let server = Server::scripted([
        message(&json!([thinking, call]), "tool_use"),
        message(&json!([{"type": "text", "text": "Done"}]), "end_turn"),
    ]);
    let agent = "llm: {service: anthropic, model: claude}\nprompt: {system: Help.}\ntools: {file_system: {mcp: false}}";
    let project = Project::new().file("agent.yaml", agent).file("note.txt", "a note");
    let project = project.env("ANTHROPIC_BASE_URL", &server.url()).env("ANTHROPIC_API_KEY", Project::KEY);
    assert_eq!(project.sh("run agent.yaml --query go").exits(0).stdout, "Done\n");
    let last = server.received().remove(1);
    assert_eq!((last.path.as_str(), last.headers["x-api-key"].as_str()), ("/v1/messages", Project::KEY));
    assert_eq!(last.json()["messages"][1]["content"], json!([thinking, call]));
    assert!(last.json()["messages"][2]["content"][0]["content"].as_str().unwrap().contains("a note"));
}

#[test]
fn a_workflows_models_fall_back_to_each_other() {
    let (down, up) = (Server::new(|_| Response::json(503, &json!({}))), Server::echoing());
    let workflow = format!(
        "models:
  main: {{base_url: '{}', api_key: main-key-12345, timeout: 30, attempts: 1, requests_per_minute: 600, fallback: spare}}
  spare: {{model: m, provider: deepseek, base_url: '{{{{ env.SPARE }}}}/v1', api_key: spare-key-12345, fallback: [main]}}
nodes:
  a: {{llm: {{prompt: hi, model: main}}}}",
        down.url()
    );
    Project::of(&workflow).env("SPARE", &up.url()).sh("run w.yaml").exits(0).says("falling back to `m`");
    assert_eq!(down.received().len(), 1);
    assert_eq!(up.received()[0].headers["authorization"], "Bearer spare-key-12345");
}

#[test]
fn wrong_model_settings_are_found_before_a_run() {
    let workflow = "models:\n  spare: m\n  m: {provider: antropic, timeout: soon, attempts: 0, fallback: [spar, {model: x}]}\n\
                    nodes:\n  a: {llm: {prompt: hi, model: m}}";
    let done = Project::of(workflow).sh("validate w.yaml").exits(2);
    let said = done.stdout + &done.stderr;
    for words in ["mean `anthropic`", "not a duration", "must be above 0", "mean `spare`", "takes the names of models"]
    {
        assert_eq!(said.matches(words).count(), 1, "{words}: {said}");
    }
}

fn looking(server: &Server) -> Project {
    let workflow =
        "workspace: desk\ninputs: {photo: file}\nnodes:\n  a: {llm: {prompt: Look., images: '{{ input.photo }}'}}";
    Project::of(workflow).with(server).file("desk/cat.jpg", PNG)
}

#[test]
fn a_file_input_is_sent_as_an_image_and_a_fork_notices_a_new_picture() {
    let server = Server::new(|_| Response::reply("A cat"));
    let project = looking(&server);
    project.sh("run w.yaml -i photo=cat.jpg --id r").exits(0);
    let image = server.received()[0].json()["messages"][0]["content"][1].clone();
    assert_eq!(
        image,
        json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgoAAAANSUhEUg=="}})
    );
    project.sh("fork r").exits(0);
    assert_eq!(server.received().len(), 1);
    project.write("desk/cat.jpg", b"GIF89a");
    project.sh("fork r").exits(0);
    assert!(server.received()[1].body.contains("data:image/gif;"));
}

#[test]
fn only_images_of_the_workspace_are_sent() {
    let server = Server::echoing();
    let huge = [PNG, &vec![0; 20 << 20]].concat();
    let project = looking(&server).file("out.png", PNG).file("desk/.env", PNG).file("desk/a.png", "text");
    project.write("desk/huge.png", huge);
    for (path, words) in [
        ("../out.png", "outside the workspace"),
        (".env", "credentials"),
        ("a.png", "not a PNG"),
        ("huge.png", "limit of 20 MB"),
        ("none.png", "does not exist"),
    ] {
        project.sh(&format!("run w.yaml -i photo={path}")).exits(1).says(words);
    }
    assert!(server.received().is_empty());
}

#[test]
fn a_lone_reply_is_capped_at_what_a_limit_leaves() {
    let wordy = |request: &Received| {
        let written = request.json()["max_tokens"].as_u64().unwrap_or(u64::MAX).min(5000);
        let choice =
            json!({"message": {"content": "…"}, "finish_reason": if written < 5000 { "length" } else { "stop" }});
        Response::json(200, &json!({"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": written}}))
    };
    for (name, low) in [("tokens", "1000"), ("cost", "2")] {
        let server = Server::new(wordy);
        let project = Project::of("nodes:\n  a: {llm: hi, on_error: {output: {text: x}}}").with(&server).priced();
        let stopped = project.sh(&format!("run w.yaml --id r --json --limit {name}={low}")).exits(1);
        let report = stopped.says(&format!("wf resume r --limit {name}=")).json();
        assert!((990..1000).contains(&report["usage"]["output_tokens"].as_u64().unwrap()), "{report}");
        project.sh(&format!("resume r --limit {name}=9000")).exits(0);
        project.sh("run w.yaml").exits(0);
        assert!(server.received()[2].json().get("max_tokens").is_none());
    }
}

#[test]
fn a_login_in_the_url_is_the_only_authorization() {
    let server = Server::echoing();
    let project = Project::of("nodes: {a: {llm: hi}}").with(&server);
    project.env("OPENAI_BASE_URL", &(server.url().replace("//", "//ann:word@") + "/v1")).sh("run w.yaml").exits(0);
    assert_eq!(server.received()[0].headers["authorization"], "Basic YW5uOndvcmQ=");
}
