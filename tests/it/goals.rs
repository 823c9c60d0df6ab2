//! Goals and tasks at the terminal, with no server.

mod budgets;
mod heartbeats;
mod next;
mod previews;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Gate, PATIENCE, Project, Received, Response, Server};

pub const SHOUT: &str = "inputs: {query: string}\nnodes: {a: {text: '{{ input.query | upper }}'}}";

impl Received {
    /// The first line of the first thing that the user said, which for a task is its title.
    pub fn title(&self) -> String {
        let messages = self.json()["messages"].as_array().unwrap().clone();
        let first = messages.iter().find(|message| message["role"] == "user").unwrap();
        first["content"].as_str().unwrap().lines().next().unwrap().to_owned()
    }

    pub fn follows_a_call(&self) -> bool {
        self.json()["messages"].as_array().unwrap().iter().any(|message| message["role"] == "tool")
    }
}

impl Server {
    pub fn working() -> Server {
        Server::new(|request| Response::reply(&format!("did {}", request.title())))
    }

    pub fn titles(&self) -> Vec<String> {
        self.received().iter().map(Received::title).collect()
    }
}

impl Project {
    /// Runs each line, which must succeed.
    #[track_caller]
    pub fn after(self, lines: &[&str]) -> Project {
        lines.iter().for_each(|line| drop(self.sh(line).exits(0)));
        self
    }

    #[track_caller]
    pub fn goal(&self) -> Value {
        self.sh("goal show G --json").exits(0).json()
    }

    #[track_caller]
    pub fn task(&self, task: &str) -> Value {
        self.wf(&["task", "show", task, "--json"]).exits(0).json()
    }

    /// A field of each task of the goal `G`.
    #[track_caller]
    pub fn tasks(&self, key: &str) -> Value {
        self.goal()["tasks"].as_array().unwrap().iter().map(|task| task[key].clone()).collect()
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let since = Instant::now();
    while !holds() {
        assert!(since.elapsed() < PATIENCE, "it never came to hold");
        std::thread::sleep(Duration::from_millis(30));
    }
}

#[test]
fn tasks_run_by_priority_and_dependencies_and_are_given_results() {
    let model = Server::working();
    let project = Project::new().with(&model).after(&[
        "goal new G -d launch-it --at-once 1",
        "task add G low -p -1",
        "task add G first",
        "task add G last -p 9 --needs low -d {{secret.OPENAI_API_KEY}}",
        "task add G urgent -p 5",
        "task message last hurry",
    ]);
    project.sh("goal run G").exits(0).says("done      urgent did urgent");
    assert_eq!(model.titles(), ["urgent", "first", "low", "last"]);
    let prompt = "last\n\n{{secret.OPENAI_API_KEY}}\n\nThe result of `low`:\ndid low\n\nThe person adds:\nhurry\n\n\
                  This task is part of the goal: G\nlaunch-it";
    assert_eq!(model.received()[3].gist(), prompt);
    assert_eq!(project.goal()["counts"], json!({"to_confirm": 0, "in_progress": 0, "scheduled": 0, "done": 4}));
    project.sh("goal run G").exits(0);
    assert_eq!(model.received().len(), 4);
    project.sh(&format!("replay {}", project.task("last")["run"].as_str().unwrap())).exits(0).says("did last");
    assert!(project.sh("goal").exits(0).stdout.contains("4/4"));
}

#[test]
fn a_workflow_works_in_the_goals_folder_and_a_failed_task_can_be_mended() {
    let saver = "inputs: {text: string}\nnodes: {a: {tool: {name: write_file, with: {path: out.txt, content: '{{ input.text }}'}}}}";
    let project = Project::new().file("lib/save.yaml", saver).file("gone.yaml", SHOUT).after(&[
        "goal new G",
        "task add G keep -a lib/save.yaml",
        "task add G lost -a gone",
        "task add G after -a gone.yaml --needs lost",
    ]);
    std::fs::remove_file(project.path("gone.yaml")).unwrap();
    project.sh("goal run G").exits(1).says("gone.yaml");
    assert_eq!(project.tasks("status"), json!(["done", "failed", "queued"]));
    let file = project.sh("goal files G").exits(0).stdout;
    assert_eq!(project.read(file.trim()).unwrap(), "keep");
    project.write("gone.yaml", SHOUT);
    let project = project.after(&["task retry lost", "goal run G"]);
    assert_eq!(project.task("after")["result"], "AFTER\n\nTHE RESULT OF `LOST`:\nLOST");
}

#[test]
fn a_failed_task_follows_its_run_when_that_is_resumed() {
    let refusal = Response::json(400, &json!({"error": {"message": "not today"}}));
    let model = Server::scripted([refusal, Response::reply("now")]);
    let project = Project::new().with(&model).after(&["goal new G", "task add G a"]);
    project.sh("goal run G").exits(1).says("not today");
    project.sh("goal run G").exits(1);
    let run = project.task("a")["run"].as_str().unwrap().to_owned();
    let project = project.after(&[&format!("resume {run}"), "clean"]);
    assert_eq!((project.tasks("status"), project.tasks("result")), (json!(["done"]), json!(["now"])));
}

#[test]
fn a_cycle_or_an_unknown_name_is_refused_and_changes_nothing() {
    let two = "inputs: {a: string, b: string}\nnodes: {a: {text: x}}";
    let project = Project::new().file("shout.yaml", SHOUT).file("two.yaml", two).file("../out.yaml", SHOUT);
    let project =
        project.after(&["goal new G", "task add G draft", "task add G b --needs draft", "task add G c --needs b"]);
    let before = project.goal();
    for (line, message) in [
        ("task edit draft -p 3 --needs c", "a cycle: `draft` needs `c` needs `b` needs `draft`"),
        ("task edit b --needs b", "a cycle: `b` needs `b`"),
        ("task add G d --needs darft", "there is no task `darft` here; did you mean `draft`?"),
        ("task add G d -a shout.yml", "did you mean `shout.yaml`?"),
        ("task add G d -a ../out.yaml", "there is no assignee"),
        ("task reassign b two", "`two.yaml` cannot take a task"),
        ("task add H d", "there is no goal `H`"),
        ("task retry b", "there is nothing to retry"),
        ("task interrupt b", "there is no step to interrupt"),
        ("task defer b 2001-01-01", "has passed"),
        ("goal edit G --title new --heartbeat soon", "is no `heartbeat`"),
        ("goal edit G --budget time=1h", "a budget has `cost`, `tokens` or both"),
        ("goal edit G --at-once 0", "must be above 0"),
    ] {
        project.sh(line).exits(2).says(message);
    }
    assert_eq!(project.goal(), before);
}

#[test]
fn a_task_is_deferred_in_the_zone_that_its_time_names() {
    let project = Project::new().env("TZ", "JST-9").after(&["goal new G", "task add G a"]);
    for time in ["2099-01-31T09:00[America/New_York]", "2099-01-31T14:00Z", "2099-01-31T23:00"] {
        project.wf(&["task", "defer", "a", time]).exits(0);
        let due = "2099-01-31T14:00Z".parse::<jiff::Timestamp>().unwrap().as_millisecond();
        assert_eq!(project.task("a")["not_before"], due, "{time}");
    }
    project.sh("task defer a 2099-01-31T09:00[Mars/Olympus]").exits(2).says("write a duration");
}

#[test]
fn a_person_completes_blocks_defers_cancels_and_pauses() {
    let project = Project::new().file("s.yaml", SHOUT).after(&[
        "goal new G",
        "task add G a -a s",
        "task add G b -a s --needs a",
        "task add G c -a s",
        "task add G d -a s --needs c",
        "task add G e -a s",
        "task complete a mine",
        "task cancel c",
        "task block e later",
        "goal pause G",
    ]);
    project.sh("goal run G").exits(3);
    assert_eq!(project.tasks("status"), json!(["done", "queued", "cancelled", "blocked", "blocked"]));
    project.sh("task block a why").exits(2).says("is done");
    let project = project.after(&["goal resume G", "task retry d", "task defer e 1s"]);
    let due = project.task("e")["not_before"].as_u64();
    project.sh("goal run G").exits(0);
    assert_eq!(project.tasks("result"), json!(["mine", "B\n\nTHE RESULT OF `A`:\nMINE", null, "D", "E"]));
    assert!(project.listed(project.task("e")["run"].as_str().unwrap())["started"].as_u64() >= due);
    project.after(&["goal met G"]).sh("task add G f").exits(2).says("is met");
}

#[test]
fn the_assistant_writes_freely_only_files_of_its_goal() {
    let write = |path| ("write_file", json!({"path": path, "content": "x"}));
    let model = Server::scripted([
        Response::calls(&[write("in.txt"), write("../../out.txt")]),
        Response::calls(&[("shell", json!({"command": "echo hi"}))]),
        Response::reply("over"),
    ]);
    let project = Project::new().with(&model).after(&["goal new G", "task add G a"]);
    project.sh("goal run G").exits(3).says("wf inbox");
    assert_eq!(project.sh("goal files G --json").json()["files"][0]["path"], "in.txt");
    assert_eq!((project.read("out.txt"), project.tasks("status")), (None, json!(["waiting"])));
    let asked = project.sh("inbox --json").json()["waiting"][0].clone();
    assert!(asked["prompt"].as_str().unwrap().contains("call `shell`"));
    project.wf(&["answer", asked["run"].as_str().unwrap(), "no"]).exits(0);
    assert_eq!(project.tasks("result"), json!(["over"]));
}

/// It holds each first request, and then has a tool called.
fn holding_the_first_step() -> (Server, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let model = Server::new(move |request| {
        if request.said().len() > 2 || request.gist().contains("instead") {
            return request.echo();
        }
        held.pass();
        Response::calls(&[("list_files", json!({}))])
    });
    (model, gate)
}

#[test]
fn a_message_joins_at_the_next_step_and_cuts_nothing() {
    let (model, gate) = holding_the_first_step();
    let project = Project::new().with(&model).after(&["goal new G", "task add G a"]);
    let mut running = project.start(&["goal", "run", "G"]);
    gate.reached_by(1);
    project.wf(&["task", "message", "a", &format!("use {}", Project::KEY)]).exits(0);
    let store = rusqlite::Connection::open(project.home().join("runs.db")).unwrap();
    eventually(|| !store.prepare("SELECT 1 FROM mail").unwrap().exists([]).unwrap());
    gate.open();
    running.end().exits(0);
    let second = model.received().pop().unwrap();
    assert!(model.received().len() == 2 && second.follows_a_call());
    assert!(second.gist().contains("use ") && !project.goal().to_string().contains(Project::KEY), "{}", second.gist());
}

#[test]
fn an_interrupt_cuts_the_step_and_the_next_message_goes_on() {
    let (model, gate) = holding_the_first_step();
    let project = Project::new().with(&model).after(&["goal new G", "task add G a"]);
    let mut running = project.start(&["goal", "run", "G"]);
    gate.reached_by(1);
    project.sh("task interrupt a").exits(0);
    running.end().exits(3);
    let project = project.after(&["task message a instead", "goal run G"]);
    assert!(project.task("a")["result"].as_str().unwrap().contains("instead"));
    assert!(!model.received()[1].follows_a_call());
    gate.open();
}

#[test]
fn a_task_that_is_taken_from_its_assignee_has_its_run_cancelled() {
    let (model, gate) = holding_the_first_step();
    let project = Project::new().with(&model).file("s.yaml", SHOUT).after(&["goal new G", "task add G a"]);
    let mut running = project.start(&["goal", "run", "G"]);
    gate.reached_by(1);
    running.interrupt().end().exits(130);
    let mut running = project.start(&["goal", "run", "G"]);
    gate.reached_by(2);
    let first = project.task("a")["run"].as_str().unwrap().to_owned();
    project.sh("task reassign a s.yaml").exits(0);
    running.end().exits(0);
    assert_eq!((project.tasks("result"), project.tasks("attempts")), (json!(["A"]), json!([2])));
    assert_eq!(project.listed(&first)["status"], "cancelled");
    gate.open();
}

#[test]
fn a_question_whose_deadline_has_passed_holds_no_task_up() {
    let project = Project::of("nodes: {a: {ask: Go on?, timeout: 1s}}").after(&["goal new G", "task add G a -a w"]);
    eventually(|| {
        drop(project.sh("goal run G"));
        project.tasks("status") == json!(["failed"])
    });
    assert_eq!(project.tasks("attempts"), json!([1]));
}

#[test]
fn a_tasks_workflow_asks_before_it_deletes_and_may_work_in_the_project() {
    let tidy = "workspace: .\nnodes: {a: {tool: {name: delete_file_or_dir, with: {path: old.txt}}}}";
    let project = Project::of(tidy).file("old.txt", "x").after(&["goal new G", "task add G a -a w"]);
    project.sh("goal run G").exits(3).says("call `delete_file_or_dir`");
    assert!(project.read("old.txt").is_some());
    project.wf(&["answer", project.task("a")["run"].as_str().unwrap(), "yes"]).exits(0);
    assert_eq!((project.read("old.txt"), project.tasks("status")), (None, json!(["done"])));
}
