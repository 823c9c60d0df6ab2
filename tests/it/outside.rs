//! Agents with a `backend`, against a stand-in that does as its prompt says.

mod sdk;

use std::os::unix::fs::PermissionsExt as _;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{PATIENCE, Project, Terminal};

const RUN: [&str; 4] = ["run", "w.yaml", "--id", "r"];
const WATCH: [&str; 5] = ["run", "w.yaml", "--id", "r", "--events"];
const STAND_IN: &str = "command = 'python3'\nargs = ['agent.py']";

/// Where the agent keeps its own things, outside the workspace.
fn own(project: &Project) -> PathBuf {
    project.home().with_file_name("own")
}

fn define(project: &Project, program: &str, env: &str) {
    let own = own(project);
    std::fs::create_dir_all(&own).unwrap();
    let own = own.display();
    project.write("wf.toml", format!("[agents.it]\n{program}\nfolders = ['{own}']\nenv = {{{env} OWN = '{own}'}}"));
}

fn with_program(agent: &str, program: &str, env: &str) -> Project {
    let project = Project::of(&format!(
        "nodes:\n  a: {{agent: {{backend: it, {agent}}}}}\noutputs: {{text: '{{{{ a.text }}}}'}}"
    ));
    define(&project, program, env);
    project
}

fn stand_in(agent: &str, env: &str) -> Project {
    with_program(agent, STAND_IN, env).file("agent.py", include_str!("outside/stand_in.py"))
}

/// The parameters of each such message that the stand-in got.
fn sent(project: &Project, method: &str) -> Vec<Value> {
    let log = std::fs::read_to_string(own(project).join("log")).unwrap_or_default();
    let messages = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.filter(|message| message["method"] == method).map(|message| message["params"].clone()).collect()
}

fn prompts(project: &Project) -> Vec<String> {
    sent(project, "session/prompt").iter().map(|it| it["prompt"][0]["text"].as_str().unwrap().to_owned()).collect()
}

fn text_of(project: &Project) -> String {
    project.sh("run w.yaml").exits(0).stdout.trim_end().to_owned()
}

#[track_caller]
fn assert_processes_end(project: &Project) {
    let since = Instant::now();
    for pid in std::fs::read_to_string(own(project).join("pids")).unwrap().split(' ') {
        while std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|command| !command.is_empty()) {
            assert!(since.elapsed() < PATIENCE, "the process {pid} lives on");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

#[test]
fn text_streams_tool_calls_are_events_and_a_replay_or_a_fork_starts_nothing() {
    let project = stand_in("system: Be brief., prompt: 'say:Looking tool:a.txt say:Al say:pha'", "");
    let events = project.wf(&WATCH).exits(0).events();
    let of = |event: &str, field: &str| -> Vec<Value> {
        let is_wanted = |it: &&Value| it["event"] == event && (field == "text" || it["effect"] == "outside_tool");
        events.iter().filter(is_wanted).map(|it| it[field].clone()).collect()
    };
    assert_eq!(of("text", "text"), ["Looking", "Al", "pha"]);
    assert_eq!(of("effect_started", "summary"), ["Look at a.txt"]);
    assert_eq!(of("effect_finished", "result")[0]["tool"]["status"], "completed");
    let report = events.last().unwrap();
    assert_eq!((&report["output"]["text"], &report["usage"]["input_tokens"]), (&json!("Alpha"), &json!(10)));
    assert_eq!(project.sh("replay r").exits(0).says("Look at a.txt").stdout, "Alpha\n");
    assert_eq!(project.sh("fork r").exits(0).stdout, "Alpha\n");
    assert_eq!(prompts(&project), ["Be brief.\n\nsay:Looking tool:a.txt say:Al say:pha"]);

    project.write("w.yaml", project.read("w.yaml").unwrap().replace("pha", "so"));
    assert_eq!(project.sh("fork r --file w.yaml").exits(0).stdout, "Also\n");
}

#[test]
fn it_is_read_only_until_the_node_says_otherwise() {
    let prompt = "prompt: 'write:a touch:b write:../c touch:../d'";
    for (writes, said, mode) in [(false, "[refused][refused]", "read-only"), (true, "[made][made]", "default")] {
        let project = stand_in(&format!("{prompt}, writes: {writes}"), "");
        assert_eq!(text_of(&project), format!("{said}[refused][refused]"));
        assert_eq!(["a", "b"].map(|name| project.read(name).is_some()), [writes; 2]);
        let can = &sent(&project, "initialize")[0]["clientCapabilities"];
        assert_eq!((&can["fs"]["writeTextFile"], &can["terminal"]), (&json!(writes), &json!(false)));
        assert_eq!(sent(&project, "session/set_mode")[0]["modeId"], mode);
    }
}

#[test]
fn it_gets_no_file_of_keys_and_only_its_own_secrets() {
    let prompt = "read:a.txt read:.env read:../out.txt open:a.txt open:.env open:../out.txt env:MINE env:OTHER_API_KEY";
    let project = stand_in(&format!("prompt: '{prompt}'"), "MINE = '{{ secret.ITS_KEY }}',")
        .file("a.txt", "1\n2\n3")
        .file("../out.txt", "1\n2")
        .file(".env", "\nITS_KEY=mine-0123456789")
        .env("OTHER_API_KEY", Project::KEY);
    assert_eq!(text_of(&project), "[2\n][refused][refused][1\n2\n3][refused][refused][mine][unse]");
    project.write("w.yaml", project.read("w.yaml").unwrap() + "\nsandbox: false");
    let text = text_of(&project);
    assert!(text.starts_with("[2\n][refused][refused]") && text.ends_with("[1\n2][mine][unse]"), "{text}");
}

#[test]
fn a_question_is_answered_in_place_with_the_program_still_there() {
    let project = stand_in("prompt: 'permit:a'", "");
    Terminal::start(&project, &RUN).shows("Even so it cannot change files").types("yes\n").shows("allow_once");
    assert_eq!(sent(&project, "initialize").len(), 1);
}

#[test]
fn an_answer_to_a_parked_run_reaches_a_session_that_is_loaded_or_begun_again_with_a_warning() {
    for (env, answer, said) in [("LOADS = '1',", "yes", "allow_once\n"), ("", "no", "reject_once\n")] {
        let project = stand_in("prompt: 'tool:x permit:a', writes: true", env);
        project.wf(&RUN).exits(3);
        assert!(project.sh("inbox").stdout.contains("May `it` use `Tidy up`"));
        assert_eq!(sent(&project, "session/cancel").len(), 1);
        let done = project.wf(&["answer", "r", answer]).exits(0);
        assert_eq!(done.stdout, said);
        let (again, loads) = (prompts(&project).remove(1), !env.is_empty());
        assert!(again.contains(&format!("The user says {answer}.")), "{again}");
        assert_eq!(sent(&project, "session/load").len(), usize::from(loads));
        assert_eq!([done.stderr.contains("cannot take up its session"), again.contains("- Look at x")], [!loads; 2]);
    }
}

#[test]
fn a_program_that_starts_over_at_each_stop_gets_to_its_end_with_one_answer_for_each_call() {
    let project = stand_in("prompt: 'permit:a permit:b', writes: true", "");
    project.wf(&RUN).exits(3);
    project.sh("answer r yes").exits(3);
    project.sh("answer r yes").exits(3).says("It was allowed the same call before");
    assert_eq!(project.sh("answer r no").exits(0).stdout, "reject_onceallow_once\n");
}

#[test]
fn a_turn_that_may_have_written_goes_on_only_when_a_person_says_so() {
    let project = stand_in("prompt: 'hold:gate', writes: true", "");
    project.start(&WATCH).prints(&["\"event\":\"text\"", "holding"]).kill();
    std::fs::write(own(&project).join("gate"), "").unwrap();
    project.sh("resume r").exits(3).says("may have changed things");
    project.sh("answer r no").exits(1).says("gave up the turn");
    project.sh("resume r").exits(3);
    assert_eq!(prompts(&project).len(), 1);
    project.sh("answer r yes").exits(0);
    assert!(prompts(&project)[1].contains("You were cut off"));
}

#[test]
fn a_message_waits_for_the_turn_to_end_and_begins_the_next() {
    let project = stand_in("prompt: 'hold:gate'", "");
    let mut run = project.start(&WATCH);
    run.prints(&["\"event\":\"text\"", "holding"]);
    project.sh("tell r say:more").exits(0);
    std::fs::write(own(&project).join("gate"), "").unwrap();
    assert_eq!(run.end().exits(0).events().last().unwrap()["output"]["text"], "more");
    assert_eq!((prompts(&project).len(), sent(&project, "session/cancel").len()), (2, 0));
}

#[test]
fn however_a_run_stops_the_turn_is_cancelled_and_every_process_ends() {
    for (prompt, command, status) in
        [("linger", "cancel r", 130), ("linger:deaf", "cancel r", 130), ("linger", "interrupt r", 3)]
    {
        let project = stand_in(&format!("prompt: '{prompt}'"), "LOADS = '1',");
        let mut run = project.start(&WATCH);
        run.prints(&["\"event\":\"text\"", "lingering"]);
        project.sh(command).exits(0);
        run.end().exits(status);
        assert_eq!(sent(&project, "session/cancel").len(), 1, "{prompt} {command}");
        assert_processes_end(&project);
        if status == 3 {
            assert_eq!(project.sh("tell r say:this").exits(0).stdout, "this\n");
        }
    }
    let project = stand_in("prompt: 'linger:deaf'", "");
    project.start(&WATCH).prints(&["\"event\":\"text\"", "lingering"]).kill();
    assert_processes_end(&project);
}

#[test]
fn a_broken_program_is_named_with_its_last_words_and_the_run_resumes() {
    for (fault, timeout, why) in [
        ("dead", "1m", "it ended with status 7"),
        ("garbage", "1m", "it prints no messages"),
        ("login", "1m", "it is not logged in"),
        ("hung", "100ms", "it said nothing for 100ms"),
    ] {
        let project = stand_in("prompt: 'say:fine'", "");
        define(&project, &format!("{STAND_IN}\ntimeout = '{timeout}'"), &format!("FAULT = '{fault}',"));
        let done = project.wf(&RUN).exits(1).says("the agent `it` cannot go on").says(why);
        assert!(
            fault == "hung" || done.stderr.contains("it last printed") && done.stderr.contains("A banner"),
            "{done:?}"
        );
        define(&project, STAND_IN, "");
        assert_eq!(project.sh("resume r").exits(0).stdout, "fine\n");
    }
    let project = stand_in("prompt: 'die say:fine'", "");
    project.wf(&RUN).exits(1).says("it ended with status 1").says("out of luck");
    assert_eq!(project.sh("resume r").exits(0).stdout, "fine\n");
    stand_in("prompt: 'stop:refusal'", "").wf(&RUN).exits(1).says("refused the task");
}

#[test]
fn a_schema_is_checked_and_a_limit_stops_the_next_turn() {
    let project = stand_in(r#"prompt: 'say:{"n":1}', schema: '{n: int}'"#, "");
    project.write("w.yaml", project.read("w.yaml").unwrap().replace("a.text", "a.data.n | string"));
    assert_eq!(text_of(&project), "1");
    let project = stand_in("prompt: 'say:one', schema: '{n: int}'", "");
    project.sh("run w.yaml --limit tokens=11").exits(1).says("the limit on tokens is reached");
    project.sh("run w.yaml").exits(1).says("did not fit the schema in 3 tries");
}

#[test]
fn a_chat_gives_it_the_earlier_turns() {
    let project = stand_in("prompt: '{{ input.query }}'", "");
    project.write("w.yaml", project.read("w.yaml").unwrap() + "\ninputs: {query: string}");
    project.fed(&["chat", "w.yaml"], "say:one\ntwo\n").exits(0);
    assert_eq!(prompts(&project), ["say:one", "[user]\nsay:one\n\n[assistant]\none\n\n[user]\ntwo"]);
}

#[test]
fn what_makes_no_sense_is_found_before_the_run() {
    for (node, why) in [
        ("{agent: {backend: kimmi, prompt: go}}", "did you mean `kimi`?"),
        ("{agent: {backend: kimi, prompt: go, tools: [grep]}}", "`tools` has no effect on an agent with a `backend`"),
        ("{agent: {backend: kimi, prompt: go, model: m}}", "`model` has no effect"),
        ("{agent: {prompt: go, writes: true}}", "`writes` goes with `backend`"),
        ("{agent: {backend: kimi, prompt: go}, next: [b, exit]}\n  b: {text: b}", "this route is never taken"),
    ] {
        Project::of(&format!("nodes:\n  a: {node}")).sh("validate w.yaml").exits(2).says(why);
    }
}

#[test]
fn a_preset_says_how_to_install_it_and_then_finds_its_login_and_no_more_of_the_home_folder() {
    let project = Project::of("nodes:\n  a: {agent: {backend: kimi, prompt: go}}").file("../user/diary", "dear");
    let [bin, home] = ["bin", "user"].map(|name| project.home().with_file_name(name).display().to_string());
    let project = project.env("PATH", &bin).env("HOME", &home).file("../user/.kimi-code/login", "token\n");
    project.wf(&RUN).exits(1).says("`kimi` is not on `PATH`; install it with `npm install -g @moonshot-ai/kimi-code`");
    let script = format!(
        "#!/bin/sh\nread it < ~/.kimi-code/login; read no < {home}/diary; echo \"$1 $it $no.\" > ~/.kimi-code/seen"
    );
    project.write("../bin/kimi", script);
    std::fs::set_permissions(project.path("../bin/kimi"), std::fs::Permissions::from_mode(0o755)).unwrap();
    project.sh("resume r").exits(1).says("it ended with status 0");
    assert_eq!(project.read("../user/.kimi-code/seen").unwrap(), "acp token .\n");
}

#[test]
fn as_a_tasks_assignee_it_asks_in_the_inbox_hears_messages_and_fails_clearly() {
    let project = stand_in("prompt: go", "").after(&["goal new G", "task add G permit:x -a it"]);
    project.sh("goal run G").exits(3).says("Tidy up");
    let run = project.sh("inbox --json").json()["waiting"][0]["run"].as_str().unwrap().to_owned();
    let project = project.after(&["task message permit:x say:more", &format!("answer {run} yes")]);
    assert!(project.task("permit:x")["result"].as_str().unwrap().ends_with("more"));

    define(&project, STAND_IN, "FAULT = 'dead',");
    let project = project.after(&["task add G say:hi -a it"]);
    project.sh("goal run G").exits(1).says("it ended with status 7");
    define(&project, STAND_IN, "");
    assert_eq!(project.after(&["task retry say:hi", "goal run G"]).task("say:hi")["result"], "hi");
}

#[test]
fn a_mode_that_is_offered_only_as_an_option_is_set_too() {
    let project = stand_in("prompt: 'say:Hi', writes: false", "OPTIONS = '1',");
    assert_eq!(text_of(&project), "Hi");
    let set = json!({"sessionId": "s", "configId": "its-mode", "value": "read-only"});
    assert_eq!(sent(&project, "session/set_config_option"), [set]);
}
