use serde_json::json;

use crate::support::{Project, Response, Server};

const TYPED: &str = "inputs: {topic: string, count: {type: int, default: 1}}\nnodes:\n  \
                     a: {set: {topic: '{{ input.topic }}', count: '{{ input.count }}'}}";
const ASKS_A_MODEL: &str = "nodes:\n  a: {llm: {prompt: hi}}\noutputs: {text: '{{ a.text }}'}";

#[test]
fn inputs_are_read_by_their_types_from_each_flag() {
    let project = Project::of(TYPED).file("in.json", "\u{feff}{\"topic\": \"a\", \"count\": 2}");
    assert_eq!(project.sh("run w.yaml --query 007 -i count=3").exits(0).json(), json!({"topic": "007", "count": 3}));
    assert_eq!(project.sh("run w.yaml --input-json @in.json").exits(0).json(), json!({"topic": "a", "count": 2}));
}

#[test]
fn bad_input_is_named_and_nothing_runs() {
    let project = Project::of(TYPED).file("bad.yaml", "nodes:\n  a: {text: x, next: nowhere}");
    for (line, named) in [
        ("run w.yaml", "`topic`"),
        ("run w.yaml --query a -i count=many", "count"),
        ("run w.yaml -i topc=a", "did you mean `topic`"),
        ("run w.yaml -i topic", "has no value"),
        ("run w.yaml --input-json [1]", "must hold an object"),
        ("run w.yaml --input-json @none.json", "none.json"),
        ("run w.yaml --query a --id ../x", "cannot be a run's id"),
        ("run w.yaml --query a --limit money=2", "money"),
        ("run none.yaml", "none.yaml"),
        ("run bad.yaml", "nowhere"),
        ("resume none", "there is no run `none`"),
    ] {
        assert_eq!(project.sh(line).exits(2).says(named).stdout, "", "{line}");
    }
    assert_eq!(project.sh("runs --json").json(), json!({"runs": []}));
}

#[test]
fn a_providers_error_fails_the_run_in_its_own_words() {
    let server = Server::new(|_| Response::json(401, &json!({"error": {"message": "that key has expired"}})));
    let project = Project::of(ASKS_A_MODEL).with(&server);
    assert_eq!(project.sh("run w.yaml").exits(1).says("that key has expired").says("OPENAI_API_KEY").stdout, "");
    let report = project.sh("run w.yaml --json").exits(1).json();
    assert_eq!((&report["status"], &report["error"]["node"]), (&json!("failed"), &json!("a")));
}

#[test]
fn with_nothing_set_up_it_says_what_to_set() {
    Project::of(ASKS_A_MODEL).sh("run w.yaml").exits(1).says("OPENAI_API_KEY").says("WF_MODEL");
}

#[test]
fn piped_stdout_holds_only_the_result_and_nothing_is_coloured() {
    let (pieces, stream) = std::sync::mpsc::channel();
    ["Hel", "lo"].into_iter().for_each(|piece| pieces.send(piece.to_owned()).unwrap());
    drop(pieces);
    let server = Server::scripted([Response::Pieces(stream), Response::reply("Hello")]);
    let project = Project::of(ASKS_A_MODEL).with(&server).priced();
    let done = project.sh("run w.yaml").exits(0).says("Hello").says("100 tokens in, 20 out · cost 0.1400");
    assert_eq!(done.stdout, "Hello\n");
    assert!(!done.stderr.contains('\u{1b}'));
    assert_eq!(project.sh("run w.yaml --quiet").exits(0).stderr, "");
}

#[test]
fn no_journal_makes_no_store() {
    let project = Project::of(TYPED);
    project.sh("run w.yaml --query a --no-journal").exits(0);
    assert!(!project.home().exists());
}

#[test]
fn a_whole_number_with_a_point_is_an_int() {
    let project = Project::of("inputs: {n: int, rows: 'list<{n: int}>'}\nnodes: {a: {text: '{{ input }}'}}");
    let run =
        |n: &str| project.wf(&["run", "w.yaml", "--input-json", &format!(r#"{{"n": 12.0, "rows": [{{"n": {n}}}]}}"#)]);
    assert_eq!(run("3.0").exits(0).stdout, "{\"n\":12,\"rows\":[{\"n\":3}]}\n");
    run("3.5").exits(2).says("`rows[0].n`");
    run("1e17").exits(2);
}

#[cfg(not(feature = "temporal"))]
#[test]
fn a_build_without_temporal_says_how_to_get_it_and_runs_nothing() {
    let project = Project::of("nodes: {a: {text: a}}");
    for line in ["run w.yaml", "runs", "show r", "answer r yes", "cancel r", "serve --port 0", "worker"] {
        project.sh(&format!("{line} --temporal cluster.test:7233")).exits(2).says("`--features temporal`");
    }
    project.write("wf.toml", "[temporal]\naddress = 'cluster.test:7233'");
    project.sh("run w.yaml").exits(2).says("`--features temporal`");
    project.write("wf.toml", "[temporal]\nadress = 'cluster.test:7233'");
    project.sh("run w.yaml").exits(2).says("wf.toml:2: unknown key `adress`");
}

#[cfg(unix)]
#[test]
fn a_signal_ends_a_run_whose_result_nobody_reads() {
    use rustix::process::{Pid, Signal, kill_process};
    use std::io::Read as _;

    let project = Project::of("nodes:\n  a: {text: \"{{ 'x' * 2000000 }}\"}");
    let mut wf = project.command(&["run", "w.yaml", "--id", "r"]).spawn().unwrap();
    wf.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    kill_process(Pid::from_child(&wf), Signal::TERM).unwrap();
    assert_eq!(wf.wait().unwrap().code(), Some(130));
    assert_eq!(project.listed("r")["status"], "succeeded");
}
