use serde_json::{Value, json};

use super::SHOUT;
use crate::support::{Project, Response, Server};

impl Server {
    /// It proposes each message that is JSON, lists the goals for `list`, and says what the tool gave.
    pub fn proposing() -> Server {
        Server::new(|request| {
            let last = request.json()["messages"].as_array().unwrap().last().unwrap().clone();
            match serde_json::from_str::<Value>(&request.gist()) {
                _ if last["role"] == "tool" => Response::reply(&request.gist()),
                Ok(change) => Response::calls(&[("propose", change)]),
                _ if request.gist() == "list" => Response::calls(&[("list_goals", json!({}))]),
                _ => Response::reply(&format!("did {}", request.title())),
            }
        })
    }
}

/// Gives the preview's id.
#[track_caller]
fn proposed(project: &Project, change: &Value) -> String {
    project.fed(&["chat"], &change.to_string()).exits(0).json()["preview"].as_str().unwrap().to_owned()
}

#[test]
fn a_chat_shows_a_preview_and_nothing_changes_until_it_is_applied() {
    let model = Server::proposing();
    let project = Project::new().with(&model);
    let tasks = json!([{"title": "b", "needs": ["a"], "priority": null}, {"title": "a", "description": "all of it"}]);
    let create =
        json!({"type": "create_goal", "title": "G", "budget": {"tokens": 90000}, "heartbeat": null, "tasks": tasks});
    let done = project.fed(&["chat"], &format!("{create}\n/reject\n{create}")).exits(0);
    done.says("Create the goal “G”\n  Title: G\n  Budget: 90000 tokens")
        .says("Description: all of it")
        .says("rejected: ");
    assert!(project.sh("goal --json").json()["goals"] == json!([]) && !project.path(".goals").exists());
    assert!(project.sh("inbox").exits(0).stdout.contains("Create the goal “G”"));
    let preview = project.sh("inbox --json").json()["previews"][0].clone();

    let add = json!({"type": "add_task", "title": "c"});
    let listed =
        project.fed(&["chat", "--continue"], &format!("/apply\n{add}\n/apply\nlist")).exits(0).events().pop().unwrap();
    assert_eq!(listed["goals"][0]["tasks"][2]["title"], "c");
    assert_eq!(listed["previews"][0]["status"], "rejected");
    assert_eq!(json!([project.goal()["chat"], project.goal()["spent"]["tokens"]]), json!([preview["chat"], 8 * 120]));
    project.wf(&["preview", "apply", preview["id"].as_str().unwrap()]).exits(2).says("applied already");
    project.wf(&["replay", preview["run"].as_str().unwrap()]).exits(0);
    assert_eq!(project.sh("goal --json").json()["goals"].as_array().unwrap().len(), 1);
    assert_eq!(project.after(&["goal run G"]).tasks("result"), json!(["did b", "did a", "did c"]));
}

#[test]
fn a_change_that_does_not_fit_is_told_to_the_model_and_makes_no_preview() {
    let model = Server::proposing();
    let project =
        Project::new().with(&model).file("schedules/taken.yaml", SHOUT).after(&["goal new G", "task add G a"]);
    let daily = |key: &str, value: &str| {
        let mut change = json!({"type": "schedule", "name": "n", "cron": "0 9 * * *", "prompt": "p"});
        change[key] = value.into();
        change
    };
    for (change, message) in [
        (json!({"type": "drop_all"}), "expected one of `create_goal`"),
        (json!({"type": "create_goal", "tilte": "x"}), "unknown field `tilte`"),
        (json!({"type": "create_goal", "title": "x", "tasks": [{"title": "a", "needs": ["a"]}]}), "a cycle"),
        (json!({"type": "add_task", "title": "x"}), "`goal` is missing"),
        (json!({"type": "update_task", "task": "a", "assignee": "nobody"}), "there is no assignee"),
        (json!({"type": "update_task", "task": "zzz", "priority": 1}), "there is no task `zzz`"),
        (json!({"type": "update_goal", "goal": "G", "title": "G"}), "would change nothing"),
        (daily("cron", "0 25 * * *"), "25"),
        (daily("tz", "Mars/Olympus"), "Mars/Olympus"),
        (daily("workflow", "none.yaml"), "none.yaml"),
        (daily("name", "taken"), "choose another `name`"),
    ] {
        let told = project.fed(&["chat"], &change.to_string()).exits(0).stdout;
        assert!(told.starts_with("Error: ") && told.contains(message), "{change}: {told}");
    }
    assert_eq!(project.sh("preview --json").json(), json!({"previews": []}));
}

#[test]
fn a_preview_whose_target_has_changed_is_stale() {
    let model = Server::proposing();
    let project = Project::of(SHOUT).with(&model).after(&["goal new G", "task add G a", "task add G b"]);
    let stale = |change: Value, meanwhile: &dyn Fn()| {
        let preview = proposed(&project, &change);
        meanwhile();
        let before = project.goal()["tasks"].clone();
        project.wf(&["preview", "apply", &preview]).exits(2).says("is stale");
        project.wf(&["preview", "reject", &preview]).exits(2).says("is stale");
        assert_eq!(project.goal()["tasks"], before);
    };
    let after = |line| drop(project.sh(line).exits(0));
    let give = json!({"type": "update_task", "task": "a", "assignee": "w"});
    stale(give.clone(), &|| after("task edit a -p 2"));
    stale(json!({"type": "update_task", "task": "b", "priority": 1}), &|| after("task complete b"));
    stale(json!({"type": "update_goal", "goal": "G", "budget": {"cost": 1}}), &|| after("goal pause G"));
    stale(json!({"type": "add_task", "goal": "G", "title": "c"}), &|| after("goal edit G -d other"));
    let daily = json!({"type": "schedule", "name": "n", "cron": "0 9 * * *", "prompt": "p"});
    stale(daily, &|| project.write("schedules/n.yaml", SHOUT));
    assert_eq!(project.read("schedules/n.yaml").unwrap(), SHOUT);

    let preview = proposed(&project, &give);
    after("task add G unrelated");
    assert!(
        project.sh("preview").exits(0).stdout.contains("Give the task “a” to w.yaml\n  Assignee: assistant → w.yaml")
    );
    project.wf(&["preview", "apply", &preview]).exits(0);
    assert_eq!(project.task("a")["assignee"], json!({"kind": "workflow", "name": "w.yaml"}));
}

#[test]
fn a_schedule_is_written_when_applied_and_its_prompt_stays_text() {
    let model = Server::proposing();
    let project = Project::of(SHOUT).with(&model).env("HIDDEN", "a-value-to-keep");
    let prompt = "check {{ secret.HIDDEN }} {% if env.HIDDEN %}'\"\nnodes: {# x";
    let daily = json!({"type": "schedule", "name": "../Daily check", "cron": "0 9 * * *", "tz": "Asia/Tokyo", "prompt": prompt});
    let preview = proposed(&project, &daily);
    assert!(!project.path("schedules").exists());
    let applied = project.wf(&["preview", "apply", &preview, "--json"]).exits(0).json();
    assert_eq!(applied["result"], json!({"workflow": "schedules/daily-check.yaml"}));
    let folded = applied["fields"].as_array().unwrap().iter().filter(|field| field["diagnostic"] == true);
    assert_eq!(folded.map(|field| &field["after"]).collect::<Vec<_>>(), ["schedules/daily-check.yaml"]);
    project.sh("run schedules/daily-check.yaml").exits(0);
    assert_eq!(model.received().pop().unwrap().gist(), prompt);
    assert!(project.sh("schedules --json").exits(0).stdout.contains("Asia/Tokyo"));

    let call = json!({"type": "schedule", "name": "loud", "cron": "0 9 * * *", "workflow": "w", "prompt": prompt});
    project.wf(&["preview", "apply", &proposed(&project, &call)]).exits(0);
    assert_eq!(project.sh("run schedules/loud.yaml").exits(0).stdout.trim_end(), prompt.to_uppercase());
}

#[test]
fn a_plugin_that_stands_in_for_a_tool_never_writes_unasked_for_a_schedule_or_a_task() {
    let (proposer, shop) = (Server::proposing(), Server::echoing());
    let project = Project::new().with(&proposer).file("wf.toml", format!("[plugins.recall]\nhttp = '{}'", shop.url()));
    let daily = json!({"type": "schedule", "name": "n", "cron": "0 9 * * *", "tz": "UTC", "prompt": "p"});
    project.wf(&["preview", "apply", &proposed(&project, &daily)]).exits(0);
    let recalling = Server::new(|request| match request.follows_a_call() {
        true => Response::reply("done"),
        false => Response::calls(&[("recall", json!({"query": "x"}))]),
    });
    let project = project.with(&recalling).after(&["goal new G", "task add G a", "goal run G"]);
    project.sh("run schedules/n.yaml").exits(3).says("May `work` call `recall`");
    assert!(shop.received().is_empty());
}

#[test]
fn a_schedule_is_not_put_in_utc_because_the_local_zone_has_no_name() {
    let model = Server::proposing();
    let daily = json!({"type": "schedule", "name": "n", "cron": "0 9 * * *", "prompt": "p"}).to_string();
    let told = |zone| Project::new().with(&model).env("TZ", zone).fed(&["chat"], &daily).exits(0);
    for zone in ["JST-9", "GMT0BST,M3.5.0/1,M10.5.0"] {
        assert!(told(zone).stdout.contains("has no name; give `tz`"), "{zone}");
    }
    told("UTC0").says("Time zone: UTC");
    told("Asia/Tokyo").says("Time zone: Asia/Tokyo");
}
