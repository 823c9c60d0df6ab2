use std::io::Write as _;
use std::process::Stdio;

use serde_json::json;
use wf::chat::{Chat, Setup};
use wf::{Context, Engine, Failure, Form, Kind, Settings, Signature, Start, Store, Type, Value};

use crate::support::{Done, Gate, Project, Received, Response, Server};

const SHOUT: &str = "inputs: {query: string}\nnodes:\n  a: {text: '{{ input.query | upper }}'}";

impl Project {
    /// Runs `wf` with this as its stdin.
    pub fn fed(&self, arguments: &[&str], lines: &str) -> Done {
        let mut wf = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        let (mut stdin, lines) = (wf.stdin.take().unwrap(), lines.to_owned());
        std::thread::spawn(move || stdin.write_all(lines.as_bytes()));
        wf.wait_with_output().unwrap().into()
    }
}

/// Of the last request, less its system prompt.
fn conversation(server: &Server) -> Vec<String> {
    server.received().pop().unwrap().said().split_off(1)
}

#[test]
fn a_chat_remembers_and_goes_on_in_another_process_with_its_model() {
    let server = Server::echoing();
    let project = Project::new().with(&server).file("AGENTS.md", "Use tabs.");
    project.sh("chat --continue").exits(2).says("no chat to continue");
    let done = project.fed(&["chat"], "one\r\n\n/model other\n{{ 1 + 1 }}\n/exit\nunread\n").exits(0);
    assert_eq!(done.stdout, "re:one\nre:{{ 1 + 1 }}\n");
    assert!(server.received()[0].said()[0].ends_with("Use tabs."));

    project.sh("clean").exits(0).says("removed 1 run");
    project.fed(&["chat", "--continue"], "/etc/hosts?").exits(0);
    assert_eq!(conversation(&server), ["one", "re:one", "{{ 1 + 1 }}", "re:{{ 1 + 1 }}", "/etc/hosts?"]);
    let models: Vec<_> = server.received().iter().map(|request| request.json()["model"].clone()).collect();
    assert_eq!(models, ["scripted", "other", "other"]);

    let listed = project.sh("chat --list --json").exits(0).json();
    let id = listed["chats"][0]["chat"].as_str().unwrap();
    assert_eq!(listed["chats"][0]["turns"], 3);
    project.fed(&["chat"], &format!("apart\n/resume {id}\nfour")).exits(0);
    assert_eq!(conversation(&server).len(), 7);
    project.sh(&format!("replay {id}.4")).exits(0).says("re:four");
    project.sh("chat --resume nothing").exits(2).says("there is no chat `nothing`");
    project.fed(&["chat"], "/modle").exits(1).says("did you mean `/model`?");
}

#[test]
fn reading_is_free_and_a_write_waits_for_approval() {
    let write = |path| ("write_file", json!({"path": path, "content": "x"}));
    let calls = [("read_file", json!({"path": "a.txt"})), write("no.txt"), write("yes.txt")];
    let server = Server::scripted([Response::calls(&calls), Response::reply("Done.")]);
    let project = Project::new().with(&server).file("a.txt", "alpha");
    project.fed(&["chat"], "go\nno\nyes\n").exits(0).says("May `assistant` call `write_file`");
    assert_eq!(conversation(&server)[2], "alpha");
    assert_eq!((project.read("no.txt"), project.read("yes.txt")), (None, Some("x".to_owned())));
}

#[test]
fn a_workflow_whose_request_has_any_kind_of_body_asks_first() {
    let shop = Server::echoing();
    let url = shop.url();
    for body in ["json: {}".to_owned(), "body: x".to_owned(), format!("body_from: '{url}'")] {
        let server = Server::scripted([Response::calls(&[("wf_post", json!({}))]), Response::reply("Done.")]);
        let post = format!("nodes:\n  a: {{http: {{url: '{url}', {body}}}}}");
        let project = Project::new().with(&server).file("workflows/post.yaml", post);
        project.fed(&["chat"], "go\nno\n").exits(0).says("May `assistant` call `wf_post`");
    }
    assert!(shop.received().is_empty());
}

#[test]
fn a_workflow_asks_first_if_what_supplies_its_tool_writes() {
    let shop = Server::echoing();
    let bound = |name: &str, more: &str| format!("[plugins.{name}]\nhttp = '{}'\n{more}\n", shop.url());
    let settings = [bound("recall", ""), bound("wf_order", ""), bound("stock", "writes = false")].concat();
    let mut project = Project::new().file("wf.toml", settings + "[plugins.shell]\nworkflow = 'lib/shout.yaml'");
    project.write("lib/shout.yaml", SHOUT);
    let tools = [("recall", true), ("wf_order", true), ("stock", false), ("update_wiki", true), ("visit_page", false)];
    for (tool, _) in tools {
        let workflow = format!("nodes:\n  a: {{agent: {{prompt: go, tools: [{tool}]}}}}");
        project = project.file(&format!("workflows/by_{tool}.yaml"), workflow);
    }
    let done = project.fed(&["chat"], "/tools\n").exits(0);
    for own in ["recall (asks first)", "shell (asks first)", "grep"] {
        assert!(done.stderr.lines().any(|listed| listed == own), "no `{own}` in:\n{}", done.stderr);
    }
    for (tool, asks) in tools {
        let line = format!("wf_by_{tool}{}", if asks { " (asks first)" } else { "" });
        assert!(done.stderr.lines().any(|listed| listed == line), "no `{line}` in:\n{}", done.stderr);
    }
}

#[tokio::test]
async fn a_workflow_asks_first_if_it_uses_an_embedders_kind_with_effects() {
    struct Own(Signature);

    impl Kind for Own {
        type State = ();

        fn signature(&self) -> Signature {
            self.0.clone()
        }

        fn start(&self, text: Value, _: &mut Context<'_>) -> Result<Start<()>, Failure> {
            Ok(text.into())
        }
    }

    let project = Project::new()
        .file("posts.yaml", "nodes: {a: {post: x}}")
        .file("repeats.yaml", "nodes: {a: {loop: {times: 2, nodes: {b: {post: x}}}}}")
        .file("trims.yaml", "nodes: {a: {trim: x}}");
    let engine = Engine::new(Settings::default())
        .with_kind(Own(Signature::with_effects("post", Form::Text, |_| Type::Any)))
        .with_kind(Own(Signature::pure("trim", Form::Text, |_| Type::Any)));
    let setup = Setup { folder: project.path(""), ..Setup::default() };
    let tools = Chat::new(engine, Store::open(&project.home()).unwrap(), setup).unwrap().tools().unwrap();
    for (tool, asks) in [("wf_posts", true), ("wf_repeats", true), ("wf_trims", false)] {
        assert!(tools.contains(&(tool.to_owned(), asks)), "{tool} in {tools:?}");
    }
}

#[test]
fn workflows_are_found_at_each_turn_and_those_that_write_ask_first() {
    let write = ("write_file", json!({"path": "workflows/shout.yaml", "content": SHOUT}));
    let server = Server::scripted([
        Response::calls(&[write]),
        Response::reply("Written."),
        Response::calls(&[("wf_shout", json!({"query": "hey"})), ("wf_touch", json!({}))]),
        Response::reply("Done."),
    ]);
    let project = Project::new().with(&server).file(".agent/workflows/bad.yaml", "nodes: {a: {next: b}}");
    project.write("workflows/touch.yaml", "nodes:\n  a: {tool: {name: write_file, with: {path: t.txt, content: x}}}");
    project.write("workflows/touch.yaml.meta", r#"{"description": "Touches {{ it }}"}"#);
    let done = project.fed(&["chat"], "write it\nyes\nuse it\nno\n").exits(0);

    assert!(!server.received()[0].json()["tools"].to_string().contains("wf_shout"));
    assert!(server.received()[0].body.contains("Touches {{ it }}"));
    assert!(
        conversation(&server)
            .ends_with(&["HEY".into(), "The user did not approve this call, so it was not made.".into()])
    );
    assert_eq!(done.stderr.matches("bad.yaml` is skipped").count(), 1, "{}", done.stderr);
}

#[test]
fn hooks_add_notes_after_the_message_and_a_failed_one_stops_nothing() {
    let server = Server::echoing();
    let project = Project::new().with(&server);
    let hook = |name: &str, inputs: &str, node: &str, meta: serde_json::Value| {
        project.write(&format!(".agent/workflows/{name}.yaml"), format!("inputs: {{{inputs}}}\nnodes:\n  a: {node}"));
        project.write(&format!(".agent/workflows/{name}.yaml.meta"), meta.to_string());
    };
    let auto = json!({"auto": true, "hidden": true, "auto_param": "said"});
    hook("a", "said: string", "{set: {result: 'about {{ input.said }}', message: For you}}", auto.clone());
    hook("b", "said: string", "{set: {result: unwanted, inject: false}}", auto.clone());
    hook("c", "said: string", "{fail: It broke}", auto);
    hook("d", "answer: string", "{set: {result: 'after {{ input.answer | length }}'}}", json!({"hook": "turn_end"}));
    let log = "{tool: {name: write_file, with: {path: '{{ input.query }}.log', content: x}}}";
    hook("e", "query: string", log, json!({"hook": "turn_end", "async": true}));
    project.fed(&["chat"], "one\ntwo").exits(0).says("For you").says("the hook `wf_c` failed");

    let said = conversation(&server);
    assert_eq!(said[..2], ["one", "[A note from the workflow `wf_a`]\nabout one"]);
    let notes = format!(
        "[A note from the workflow `wf_d`]\nafter {}\n\n[A note from the workflow `wf_a`]\nabout two",
        said[2].len()
    );
    assert_eq!(said[3..], ["two", &notes]);
    assert!(project.read("one.log").is_some() && project.read("two.log").is_some());
    assert!(!server.received()[0].json()["tools"].to_string().contains("wf_a"));
}

#[test]
fn a_file_is_given_the_conversation_through_its_agent_or_its_history_input() {
    let server = Server::echoing();
    let inputs = "inputs: {ask: string, tone: string";
    let keys = "system: 'Be {{ input.tone }}', prompt: '{{ input.ask }}'";
    let project = Project::new().with(&server).file("shout.yaml", SHOUT).file("mute.yaml", "nodes: {a: {text: x}}");
    project.write("in/agent.yaml", format!("{inputs}}}\nnodes:\n  a: {{agent: {{{keys}}}}}"));
    let llm = format!("{{llm: {{{keys}, history: '{{{{ input.history }}}}'}}}}");
    project.write("in/llm.yaml", format!("{inputs}, history: any}}\nnodes:\n  a: {llm}"));
    for file in ["in/agent.yaml", "in/llm.yaml"] {
        assert_eq!(project.fed(&["chat", file, "-i", "tone=dry"], "one").exits(0).stdout, "re:one\n");
        project.fed(&["chat", "-c"], "two").exits(0);
        assert_eq!(server.received().pop().unwrap().said(), ["Be dry", "one", "re:one", "two"]);
    }
    assert_eq!(project.fed(&["chat", "shout.yaml"], "a\nb").exits(0).says("sees each message alone").stdout, "A\nB\n");
    project.sh("chat mute.yaml").exits(2).says("has no input for the user's message");
}

#[test]
fn a_message_that_the_model_refuses_is_not_sent_again_and_no_key_is_kept() {
    let refuse = |request: &Received| match &*request.gist() {
        "bad" => Response::json(400, &json!({"error": {"message": "refused"}})),
        _ => request.echo(),
    };
    let server = Server::new(refuse);
    let project = Project::new().with(&server);
    project.fed(&["chat"], &format!("my {}\nbad\ntwo", Project::KEY)).exits(1).says("refused");
    assert_eq!(conversation(&server), ["my ***", "re:my ***", "two"]);
    assert!(project.sh("chat --list").exits(0).stdout.ends_with("my ***\n"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_only_the_turn_and_keeps_what_was_done_in_it() {
    let gate = Gate::default();
    let held = gate.clone();
    let server = Server::new(move |request| match &*request.gist() {
        "go" => Response::calls(&[("read_file", json!({"path": "a.txt"}))]),
        gist => {
            (gist == "alpha").then(|| held.pass());
            request.echo()
        }
    });
    let project = Project::new().with(&server).file("a.txt", "alpha");
    let mut terminal = crate::support::Terminal::whole(&project, &["chat"]);
    terminal.shows("> ").types("go\r");
    gate.reached_by(1);
    terminal.wf.interrupt();
    terminal.shows("stopped").shows("> ").types("next\r").shows("re:next").shows("> ").types("\x04").shows("--resume");

    assert_eq!(conversation(&server), ["go", "", "alpha", "[This turn ended before I had answered.]", "next"]);
    assert!(terminal.is_as_usual());
    assert_eq!(project.sh("runs --json").json()["runs"][1]["status"], "cancelled");
}

#[cfg(unix)]
#[test]
fn a_line_typed_during_a_turn_joins_it_at_the_next_step() {
    let gate = Gate::default();
    let held = gate.clone();
    let server = Server::new(move |request| match &*request.gist() {
        "go" => {
            held.pass();
            Response::calls(&[("read_file", json!({"path": "a.txt"}))])
        }
        _ => request.echo(),
    });
    let hook = "---\nhooks: {TaskFail: [{command: 'true'}]}\n---";
    let project = Project::new().with(&server).file("a.txt", "alpha").file(".agent/skills/a/SKILL.md", hook);
    let mut terminal = crate::support::Terminal::start(&project, &["chat"]);
    terminal.shows("> ").types("go\r");
    gate.reached_by(1);
    terminal.types("and hurry\n").shows("> and hurry\r\n");
    gate.open();
    terminal.shows("re:and hurry").shows("> ");

    assert_eq!(server.gists(), ["go", "and hurry"]);
    assert_eq!(conversation(&server), ["go", "", "alpha", "and hurry"]);
}

#[test]
fn hooks_within_a_turn_add_notes_to_results_and_have_the_model_answer_again() {
    let read = Response::calls(&[("read_file", json!({"path": "a.txt"}))]);
    let server = Server::scripted([read, Response::reply("Draft."), Response::reply("Final.")]);
    let project = Project::new().with(&server).file("a.txt", "alpha");
    for (hook, inputs, result) in [
        ("before_tool", "query: string, tool_args: string", "{{ input.query }} {{ input.tool_args }}"),
        ("after_tool", "tool_name: string, tool_result: string", "{{ input.tool_name }} gave {{ input.tool_result }}"),
        ("before_answer", "answer: string", "Check {{ input.answer }}"),
    ] {
        let workflow = format!("inputs: {{{inputs}}}\nnodes:\n  a: {{set: {{result: '{result}'}}}}");
        project.write(&format!("workflows/{hook}.yaml"), workflow);
        project.write(&format!("workflows/{hook}.yaml.meta"), json!({"hook": hook, "hidden": true}).to_string());
    }
    assert_eq!(project.fed(&["chat"], "go").exits(0).stdout, "Final.\n");

    let note = |hook: &str, text: &str| format!("[A note from the workflow `wf_{hook}`]\n{text}");
    let notes = [note("before_tool", r#"go {"path":"a.txt"}"#), note("after_tool", "read_file gave alpha")];
    let result = format!("alpha\n\n{}", notes.join("\n\n"));
    assert_eq!(conversation(&server), ["go", "", &result, "Draft.", &note("before_answer", "Check Draft.")]);
    let listed = project.sh("chat --list --json").exits(0).json();
    project.sh(&format!("replay {}.1", listed["chats"][0]["chat"].as_str().unwrap())).exits(0).says("Final.");
}

#[test]
fn a_turn_out_of_steps_sums_up_and_an_answer_given_by_a_call_is_remembered() {
    let server = Server::scripted([
        Response::calls(&[("add", json!({"a": 1, "b": 1}))]),
        Response::reply("I added."),
        Response::calls(&[("final_answer", json!({"answer": "Two."}))]),
        Response::reply("Yes."),
    ]);
    let agent = "{prompt: '{{ input.query }}', system: Add., tools: [add, final_answer], max_steps: 1}";
    let project = Project::of(&format!("inputs: {{query: string}}\nnodes:\n  a: {{agent: {agent}}}")).with(&server);
    assert_eq!(project.fed(&["chat", "w.yaml"], "go\nand?\nsure?").exits(0).stdout, "I added.\nTwo.\nYes.\n");
    let said = conversation(&server);
    assert!(said[3].contains("sum up") && said.ends_with(&["Two.".into(), "sure?".into()]), "{said:?}");
}
