mod faults;

use serde_json::{Value, json};

use crate::support::{Done, Project, Response, Server};

const MOVES: &str = "tools: {state_transition: {mcp: false}}";

fn to(state: &str, message: &str) -> Response {
    Response::calls(&[("state_transition", json!({"state": state, "message": message}))])
}

fn run(project: &Project) -> Done {
    project.wf(&["run", "w.yaml", "--query", "Q", "--json"])
}

/// Answers with its system prompt in capitals.
fn echoing() -> Server {
    Server::new(|request| Response::reply(&request.said()[0].to_uppercase()))
}

fn tool_names(request: &Value) -> Vec<&str> {
    request["tools"].as_array().unwrap().iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

#[test]
fn states_keep_names_that_no_node_could_have() {
    let names = ["code-review", "my state", "input", "exit", "nodes", "llm", "{{ x }}", "1", "name"];
    let state = |pair: &[&str]| format!("'{}': {{agent_config: a.yaml, next: '{}'}}\n", pair[0], pair[1]);
    let server = Server::scripted(names[1..].iter().map(|name| to(name, &format!("for {name}"))));
    let project = Project::of(&(names.windows(2).map(state).collect::<String>() + "name:")).file("a.yaml", MOVES);
    let report = run(&project.with(&server)).exits(0).json();

    assert_eq!(report["path"], json!(names));
    assert_eq!(report["output"], json!({"output": "for name"}));
    assert_eq!(server.received()[3].said(), ["You are a helpful assistant.", "Q", "for exit"]);
}

#[test]
fn a_prompt_stays_literal_also_when_converted() {
    let system =
        "{{ 1 + 1 }} {% raw %}{%- endraw %} {# no #} {{{a}}} '\\n' {{- b -}} <tag> <current_date> ".repeat(8) + "\n{";
    let server = echoing();
    let project =
        Project::of(&json!({"prompt": {"system": system, "query": "{{ q }} {% endif %}"}}).to_string()).with(&server);
    project.write("converted.yaml", project.wf(&["convert", "w.yaml"]).exits(0).stdout);
    project.wf(&["run", "w.yaml"]).exits(0);
    project.wf(&["run", "converted.yaml"]).exits(0);

    let said: Vec<_> = server.received().iter().map(|request| request.said()).collect();
    assert_eq!(said, [[system.as_str(), "{{ q }} {% endif %}"]; 2]);
}

#[test]
fn a_folder_with_an_agent_file_runs_with_its_own_query_unless_given_one() {
    let server = echoing();
    let project = Project::new().file("bot/agent.yaml", "prompt: {system: hi, query: stock}").with(&server);
    assert_eq!(project.wf(&["run", "bot"]).exits(0).stdout, "HI\n");
    project.wf(&["run", "bot", "--query", "mine"]).exits(0);

    let requests = server.received();
    assert_eq!([&requests[0].said()[1], &requests[1].said()[1]], ["stock", "mine"]);
    assert_eq!(requests[0].json()["stream"], false);
}

#[test]
fn variables_fill_text_numbers_and_keys() {
    let server = echoing();
    let agent = "
llm: {service: dashscope, model: <NAME>, dashscope_base_url: <SERVER>, dashscope_api_key: <MINE>}
generation_config:
  temperature: <HEAT>
  max_tokens: <LENGTH>
  stream: <STREAM>
  top_k: 5
  user: me
  extra_body: {think: off, word: 'off', pass: <PASS_KEY_ID>}
prompt: {query: <ASK>}
max_chat_round: <LENGTH>";
    let variables = [
        ("NAME", "big"),
        ("MINE", "sk-mine-0123456789"),
        ("HEAT", "0.5"),
        ("LENGTH", "70"),
        ("STREAM", "False"),
        ("ASK", "why"),
        ("PASS_KEY_ID", "pass-0123456789"),
    ];
    let project =
        variables.iter().fold(Project::of(agent).with(&server), |project, (name, value)| project.env(name, value));
    project.wf(&["run", "w.yaml"]).exits(0);

    let request = &server.received()[0];
    let mut body = request.json();
    body.as_object_mut().unwrap().remove("messages");
    let sent = json!({"model": "big", "temperature": 0.5, "max_tokens": 70, "stream": false, "user": "me",
                      "think": false, "word": "off", "pass": "pass-0123456789"});
    assert_eq!(body, sent);
    assert_eq!(request.said()[1], "why");
    assert_eq!(request.headers["authorization"], "Bearer sk-mine-0123456789");
    assert!(project.wf(&["convert", "w.yaml"]).stdout.contains("secret.PASS_KEY_ID"));
}

#[test]
fn keys_written_in_files_are_sent_but_never_stored_or_shown() {
    let server = echoing();
    let agent = |key| format!("{{llm: {{service: openai, model: m, openai_api_key: sk-written-{key}, odd: 1}}}}");
    let project =
        Project::of(&format!("a: {{agent_config: {}, next: b}}\nb: {{agent_config: sub/b.yaml}}", agent(111)))
            .file("sub/b.yaml", agent(222))
            .with(&server);
    let outputs = [run(&project).exits(0).says("`odd`"), project.wf(&["convert", "w.yaml"]).exits(0)];

    let keys: Vec<_> = server.received().iter().map(|request| request.headers["authorization"].clone()).collect();
    assert_eq!(keys, ["Bearer sk-written-111", "Bearer sk-written-222"]);
    assert!(!format!("{outputs:?}").contains("sk-written"));
    let stored = std::fs::read_dir(project.home()).unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    let stored: String = stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    assert!(stored.contains("helpful assistant") && !stored.contains("sk-written"));
}

#[test]
fn the_time_handler_fills_in_the_start_of_the_run() {
    let server = echoing();
    let agent =
        "handler: time_handler\nprompt: {system: '{<current_date>T<current_time>Z}', query: <current_datetime>}";
    Project::of(agent).with(&server).wf(&["run", "w.yaml"]).exits(0);

    let said = server.received()[0].said();
    said[1].parse::<jiff::Timestamp>().unwrap();
    assert_eq!(said[0], format!("{{{}}}", said[1]));
}

#[test]
fn a_dag_starts_all_roots_and_joins_its_last_results_in_file_order() {
    let step = |name: &str, next| format!("{name}: {{agent_config: {{prompt: {{system: {name}}}}}, next: [{next}]}}\n");
    let steps = [step("z", ""), step("begin", "z, y-1"), step("run", "z"), step("y-1", "")].concat();
    let server = echoing();
    let done = run(&Project::of(&format!("type: dagworkflow\n{steps}")).with(&server)).exits(0);

    assert_eq!(done.json()["output"]["output"], "Z\n\nY-1");
    assert_eq!(done.json()["path"].as_array().unwrap().len(), 4);
    assert!(!done.stderr.contains("warning"), "{}", done.stderr);
    let said = |name| server.received().iter().map(|request| request.said()).find(|said| said[0] == name).unwrap();
    assert_eq!(said("z"), ["z", "Q", "## begin\n\nBEGIN", "## run\n\nRUN"]);
    assert_eq!(said("y-1")[..3], ["y-1", "Q", "BEGIN"]);
}

#[test]
fn a_chain_goes_on_when_rounds_run_out_and_ends_at_exit_task() {
    let server = Server::scripted([
        Response::calls(&[("file_system---grep", json!({"pattern": "x"}))]),
        Response::calls(&[("finish---exit_task", json!({"message": "Enough."}))]),
    ]);
    let agent = "max_chat_round: 0\ntools:\n  finish: {mcp: no}\n  file_system: {mcp: false, include: [grep, glob], exclude: glob}";
    let project = Project::of("a: {agent_config: a.yaml, next: b}\nb:").file("a.yaml", agent).with(&server);

    assert_eq!(run(&project).exits(0).json()["output"]["output"], "Enough.");
    assert_eq!(tool_names(&server.received()[0].json()), ["exit_task", "grep"]);
    assert!(server.received()[1].body.contains("`a` has used up its `max_chat_round`"));
}

#[test]
fn exit_task_ends_a_graph_and_an_excluded_state_is_not_offered() {
    let server = Server::scripted([Response::calls(&[("exit_task", json!({"message": "Early."}))])]);
    let project = Project::of("a: {agent_config: a.yaml, next: [a, exit]}\nexit:")
        .file("a.yaml", "tools: {state_transition: {mcp: false, exclude: [a]}, finish: {mcp: false}}");
    let report = run(&project.with(&server)).exits(0).json();

    assert_eq!((&report["output"]["output"], &report["path"]), (&json!("Early."), &json!(["a"])));
    let request = server.received()[0].json();
    assert_eq!(request["tools"][0]["function"]["parameters"]["properties"]["state"]["enum"], json!(["exit"]));
}

#[test]
fn a_graph_runs_with_states_that_lead_nowhere_or_that_nothing_leads_to() {
    let states = "
a: {agent_config: a.yaml, next: [exit, trap, stop]}
exit:
trap: {agent_config: a.yaml, next: trap}
stop:
lost: {agent_config: a.yaml, next: [lost, a]}";
    let server = Server::scripted([to("stop", "Stopped.")]);
    let done = run(&Project::of(states).file("a.yaml", MOVES).with(&server)).exits(0).says("`lost` never runs");
    assert_eq!(done.json()["output"]["output"], "Stopped.");
}

#[test]
fn the_input_callback_asks_after_a_plain_reply_in_a_graph_too() {
    let server = Server::scripted([Response::reply("Which colour?"), Response::reply("Sure?"), to("exit", "Teal.")]);
    let project = Project::of("a: {agent_config: a.yaml, next: exit}\nexit:")
        .file("a.yaml", format!("{MOVES}\ncallbacks: [input_callback]"))
        .with(&server);
    let id = run(&project).json()["run"].as_str().unwrap().to_owned();
    project.wf(&["answer", &id, "teal"]);

    assert_eq!(project.wf(&["answer", &id, ""]).exits(0).stdout, "Teal.\n");
    let said = server.received()[2].said();
    assert_eq!(said[2..5], ["Which colour?", "teal", "Sure?"]);
    assert!(said[5].contains("state_transition"));
}

#[test]
fn statememory_condenses_by_the_settings_of_its_entry() {
    let server = Server::scripted([to("a", &"long ".repeat(200)), Response::reply("In short."), to("exit", "Done.")]);
    let memory = "memory: [{name: statememory, condense_limit: 200, last_n_messages: 1}]";
    let project =
        Project::of("a: {agent_config: a.yaml, next: [a, exit]}\nexit:").file("a.yaml", format!("{MOVES}\n{memory}"));
    run(&project.with(&server)).exits(0);

    let last = &server.received()[2].body;
    assert!(last.contains("In short.") && !last.contains("long long"), "{last}");
}

#[test]
fn a_reply_is_continued_and_a_failure_shows_the_help() {
    let cut = || Response::json(200, &json!({"choices": [{"message": {"content": "ab"}, "finish_reason": "length"}]}));
    let server = Server::scripted([cut(), cut(), Response::reply("c")]);
    let project = Project::of("prompt: {query: Q}\nhelp: Try the other door.").with(&server);

    assert_eq!(project.wf(&["run", "w.yaml"]).exits(0).stdout, "ababc\n");
    project.wf(&["run", "w.yaml"]).exits(1).says("Try the other door.");
}

#[test]
fn the_research_code_refine_project_is_clean_and_runs_through_its_loops() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/projects/research-code-refine");
    let server = Server::scripted([
        Response::calls(&[("write_file", json!({"path": "SPEC.md", "content": "Greet."}))]),
        to("code", "See the spec."),
        Response::calls(&[("write_file", json!({"path": "hi.py", "content": "print('ho')"}))]),
        to("refine", "Written."),
        to("code", "Wrong word."),
        Response::calls(&[("edit_file", json!({"path": "hi.py", "old_string": "ho", "new_string": "hi"}))]),
        to("refine", "Mended."),
        to("exit", "It greets."),
    ]);
    let project = Project::new().with(&server);
    project.wf(&["validate", folder]).exits(0).says("no faults");

    assert_eq!(project.wf(&["run", folder, "--query", "A greeter"]).exits(0).stdout, "It greets.\n");
    assert_eq!(project.read("output/hi.py").unwrap(), "print('hi')");
}
