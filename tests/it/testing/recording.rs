//! `wf test --record`.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;

use crate::support::{Project, Response, Server};

fn run(project: &Project, status: i32) {
    project.wf(&["run", "w.yaml", "--id", "r"]).exits(status);
}

/// Records the run `r`, sees its test pass with no settings or store, and gives the file.
#[track_caller]
fn recorded(project: &Project) -> String {
    project.wf(&["test", "--record", "r"]).exits(0);
    let offline = project.command(&["test"]).env_clear().output().unwrap();
    assert!(offline.status.success(), "{offline:?}");
    project.read("w.test.yaml").unwrap()
}

#[test]
fn a_recording_reads_as_if_written_by_hand() {
    let server = Server::scripted([Response::reply("Two\nlines."), Response::reply("{\"score\": 9}")]);
    let workflow = "
inputs: {query: {type: string, default: why}}
nodes:
  draft: {llm: '{{ input.query }}', next: review}
  review: {llm: {prompt: Score it, schema: '{score: int}'}}
outputs: {score: '{{ review.data.score }}'}";
    let project = Project::of(workflow).with(&server);
    run(&project, 0);
    let expected = "cases:
  - name: run r
    input:
      query: why
    given:
    - draft: |-
        Two
        lines.
    - review:
        json:
          score: 9
    expect:
      status: succeeded
      path:
      - draft
      - review
      output:
        score: 9
";
    assert_eq!(recorded(&project), expected);
}

#[test]
fn branches_batches_retries_time_outs_and_timers_are_recorded() {
    let tries = AtomicUsize::new(0);
    let server = Server::new(move |request| {
        match request.path.as_str() {
            "/1" if tries.fetch_add(1, Ordering::SeqCst) == 0 => return Response::json(503, &json!("busy")),
            "/2" => return Response::json(404, &json!("gone")),
            "/slow" => std::thread::sleep(Duration::from_secs(30)),
            _ => {}
        }
        Response::json(200, &json!({"path": request.path}))
    });
    let workflow = "
nodes:
  begin: {next: slow & all & nap}
  slow: {http: '{{ env.SERVER }}/slow', timeout: 300ms, on_error: {next: late}}
  late: {emit: late, next: end}
  all:
    each: {over: [0, 1, 2], keep_going: true}
    http: '{{ env.SERVER }}/{{ item }}'
    retry: {times: 1, backoff: 10ms}
    next: end
  nap: {wait: 1ms, next: woke}
  woke: {emit: woke, next: end}
  end: {set: {all: '{{ all }}', id: '{{ run.id }} {{ run.started }}'}}";
    let project = Project::of(workflow).with(&server);
    run(&project, 0);
    let file = recorded(&project);
    assert!(["all[1]:", "timeout: true", "waited: true", "started:"].iter().all(|part| file.contains(part)), "{file}");
}

#[test]
fn an_agent_is_recorded_while_it_waits_and_once_it_has_ended() {
    let calls = [
        ("write_file", json!({"path": "b.txt", "content": "beta"})),
        ("read_file", json!({"path": "a.txt"})),
        ("read_file", json!({"path": "gone.txt"})),
        ("wf_helper", json!({})),
    ];
    let server = Server::scripted([Response::calls(&calls), Response::reply("Helped."), Response::reply("Done.")]);
    let workflow =
        "nodes: {a: {agent: {prompt: Go, tools: [read_file, write_file, wf_helper], approve: [write_file]}}}";
    let project =
        Project::of(workflow).file("helper.yaml", "nodes: {say: {llm: Help}}").file("a.txt", "alpha").with(&server);
    run(&project, 3);
    project.wf(&["test", "--record", "r", "--out", "tests/waits.test.yaml"]).exits(0);
    assert!(project.read("tests/waits.test.yaml").unwrap().starts_with("workflow: \"../w.yaml\"\n"));
    project.wf(&["answer", "r", "yes"]).exits(0);
    let file = recorded(&project);
    assert!(["a(1): alpha", "a(3)/say: Helped.", "answer: "].iter().all(|part| file.contains(part)), "{file}");
}

#[test]
fn a_run_is_recorded_when_it_has_failed_and_when_it_was_resumed() {
    let tries = AtomicUsize::new(0);
    let server = Server::new(move |request| {
        if request.method == "POST" {
            std::thread::sleep(Duration::from_millis(300));
            return Response::json(200, &json!("saved"));
        }
        Response::json(if tries.fetch_add(1, Ordering::SeqCst) < 2 { 500 } else { 200 }, &json!("x"))
    });
    let workflow = "
nodes:
  begin: {next: save & call}
  save: {http: {url: '{{ env.SERVER }}/save', method: POST}}
  call: {workflow: {file: inner.yaml}}
outputs: {got: '{{ call.json }} {{ save.json }}'}";
    let project =
        Project::of(workflow).file("inner.yaml", "nodes: {get: {http: '{{ env.SERVER }}/get'}}").with(&server);
    run(&project, 1);
    project.wf(&["test", "--record", "r", "--out", "failed.test.yaml"]).exits(0);
    project.wf(&["resume", "r"]).exits(1);
    project.wf(&["resume", "r"]).exits(0);
    assert!(recorded(&project).contains("resumes: 2"));
}

#[test]
fn runs_that_met_a_limit_are_recorded_or_refused() {
    let server = Server::new(|request| {
        std::thread::sleep(Duration::from_secs(if request.path == "/slow" { 30 } else { 0 }));
        Response::reply("Hi.")
    });
    let project = Project::of("nodes: {a: {http: '{{ env.SERVER }}/slow'}}").with(&server);
    project.wf(&["run", "w.yaml", "--id", "r", "--limit", "time=200ms"]).exits(1);
    assert!(recorded(&project).contains("limit on time"));

    let project = Project::of("nodes: {a: {llm: Hi, next: b}, b: {llm: Hi}}").with(&server);
    project.wf(&["run", "w.yaml", "--id", "r", "--limit", "tokens=110"]).exits(1);
    project.wf(&["test", "--record", "r"]).exits(2).says("counts no tokens");
    project.wf(&["resume", "r", "--limit", "tokens=100000"]).exits(0);
    assert!(!recorded(&project).contains("resumes"));
}

#[test]
fn no_secret_is_recorded() {
    const TOKEN: &str = "tok-very-secret";
    let server = Server::new(|request| Response::json(200, &json!({"echo": request.headers["x-token"]})));
    let workflow = "
inputs: {query: string}
nodes: {a: {http: {url: '{{ env.SERVER }}/', headers: {x-token: '{{ secret.TOKEN }}'}}}}
outputs: {all: '{{ input.query }} {{ a.json.echo }} {{ secret.TOKEN }}'}";
    let project = Project::of(workflow).with(&server).env("TOKEN", TOKEN);
    project.wf(&["run", "w.yaml", "--id", "r", "--query", &format!("{TOKEN} {}", Project::KEY)]).exits(0);
    let file = recorded(&project);
    assert!(file.contains("*** *** *** ***") && !file.contains(TOKEN) && !file.contains(Project::KEY), "{file}");
}

#[test]
fn text_stays_text_however_it_is_spelt() {
    let texts = [
        "1e3",
        "0o7",
        "0x1F",
        "1.",
        ".5",
        "+1",
        "007",
        "null",
        "~",
        "",
        "no",
        " a\n\n b \n\n",
        "a\r\nb",
        "\u{85}\u{2028}\u{7}",
    ];
    for value in [json!(texts), json!({"<<": {"a": 1}, "1.0": u64::MAX, "null": 1e300})] {
        let project = Project::of("inputs: {v: any}\nnodes: {a: {set: {v: '{{ input.v }}'}}}");
        project.wf(&["run", "w.yaml", "--id", "r", "--input-json", &json!({"v": value}).to_string()]).exits(0);
        recorded(&project);
    }
}

#[test]
fn a_case_is_added_to_a_file_or_the_file_is_left_alone() {
    let project = Project::of("nodes: {a: {text: hi}}");
    run(&project, 0);
    let refused = |old: &str, why: &str| {
        project.write("w.test.yaml", old);
        project.wf(&["test", "--record", "r"]).exits(2).says(why);
        assert_eq!(project.read("w.test.yaml").unwrap(), old);
    };
    refused("expect: {path: [a]}\n", "--out");
    refused("cases:\n- name: run r\n", "has it already");
    for old in ["# mine\ncases:\n- name: first # kept", "\u{feff}cases:\r\n    - name: first\r\n"] {
        project.write("w.test.yaml", old);
        let file = recorded(&project);
        assert!(file.starts_with(old) && file.contains("- name: run r"), "{file}");
    }
    project.wf(&["test", "--record", "r", "--out", "w.yaml"]).exits(2).says(".test.yaml");
    project.write("w.yaml", "nodes: {a: {text: changed}}");
    refused("cases:\n- name: first\n", "+ text: changed");
}
