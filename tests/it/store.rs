use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::PathBuf;
use std::process::Command;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde_json::json;
use wf::engine::store::FORMAT_VERSION;

use crate::support::{Done, Project, Response, Server};

const ASKS: &str = "nodes:\n  q: {ask: Sure?}";

fn database(project: &Project) -> Connection {
    Connection::open(project.home().join("runs.db")).unwrap()
}

/// All in the store's folder, and that itself.
fn paths(project: &Project) -> Vec<PathBuf> {
    ignore::WalkBuilder::new(project.home()).standard_filters(false).build().map(|at| at.unwrap().into_path()).collect()
}

#[test]
fn many_runs_make_and_share_one_store_at_once() {
    let server = Server::echoing();
    let workflow = "nodes:\n  a: {http: {method: POST, url: '{{ env.SERVER }}/a'}, each: '{{ range(5) | list }}'}";
    let project = Project::of(workflow).with(&server);
    let all: Vec<_> = (0..16).map(|_| project.start(&["run", "w.yaml"])).collect();
    all.into_iter().for_each(|mut live| drop(live.end().exits(0)));
    assert_eq!(project.sh("runs --json").json()["runs"].as_array().unwrap().len(), 16);
    assert_eq!(server.received().len(), 80);
}

#[test]
fn an_agent_that_adds_a_kilobyte_a_step_for_500_steps_stores_at_most_3_mb() {
    let step = std::sync::atomic::AtomicU64::new(0);
    let server = Server::new(move |_| match step.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
        500 => Response::reply("Done."),
        step => Response::calls(&[("read_file", json!({"path": format!("{step}.txt")}))]),
    });
    let workflow = "limits: {visits: 1000}\nnodes:\n  a: {agent: {prompt: Go, tools: [read_file], max_steps: 501, window: 1000000}}";
    let project = Project::of(workflow).with(&server);
    let mut random = fastrand::Rng::with_seed(1);
    for step in 0..500 {
        project.write(&format!("{step}.txt"), (0..1024).map(|_| random.alphanumeric()).collect::<String>());
    }
    project.sh("run w.yaml --quiet").exits(0);
    assert!(server.received()[500].body.len() > 500 * 1024);
    let size = |project| paths(project).iter().map(|path| path.metadata().unwrap().len()).sum::<u64>();
    assert!(size(&project) <= 3_000_000, "{} bytes", size(&project));
    project.sh("clean").exits(0);
    let empty = Project::new().after(&["runs"]);
    assert!(size(&project) <= size(&empty), "{} bytes after `clean`, and {} when new", size(&project), size(&empty));
}

#[test]
fn it_is_readable_by_its_owner_alone() {
    let (server, gate) = Server::holding("slow");
    let project = Project::of("nodes:\n  a: {llm: {prompt: slow}}").with(&server);
    let _live = project.start(&["run", "w.yaml"]);
    gate.reached_by(1);
    assert!(project.home().join("runs.db-wal").exists());
    for path in paths(&project) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn a_newer_store_is_refused_and_left_as_it_is() {
    for leaves_a_log in [false, true] {
        let project = Project::of(ASKS);
        project.sh("run w.yaml --id r").exits(3);
        fs::remove_dir_all(project.home().join("owners")).unwrap();
        let newer = database(&project);
        newer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leaves_a_log).unwrap();
        newer.pragma_update(None, "user_version", FORMAT_VERSION + 1).unwrap();
        drop(newer);
        // Any reader rebuilds SQLite's index of the log, which holds no data.
        let contents = || -> BTreeMap<_, _> {
            let kept = paths(&project).into_iter().filter(|path| !path.ends_with("runs.db-shm"));
            kept.map(|path| (path.clone(), fs::read(path).ok())).collect()
        };
        let before = contents();
        for line in ["run w.yaml", "runs", "resume r", "clean --all"] {
            project.sh(line).exits(2).says(&format!("has format {}", FORMAT_VERSION + 1)).says("upgrade wf");
        }
        assert!(contents() == before, "the store was changed");
    }
}

#[test]
fn a_full_disk_stops_the_run_clearly_and_loses_nothing() {
    let server = Server::new(|request| Response::json(200, &json!({"page": request.path.repeat(10_000)})));
    let workflow = "nodes:\n  a:\n    http: {method: POST, url: '{{ env.SERVER }}/{{ item }}'}\n    \
                    each: {over: '{{ range(40) | list }}', concurrency: 1}\noutputs: {n: '{{ a.results | length }}'}";
    let project = Project::of(workflow).file("ask.yaml", ASKS).with(&server);
    project.sh("run ask.yaml --id other").exits(3);
    let wf = project.command(&[]);
    let mut limited = Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 500; exec \"$0\" run w.yaml --id r"]).arg(wf.get_program());
    limited
        .current_dir(project.path(""))
        .env_clear()
        .envs(wf.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Done::from(limited.output().unwrap()).exits(1).says("free some space").says("wf resume r");

    assert!((1..40).contains(&server.received().len()));
    assert_eq!(project.sh("answer other yes").exits(0).stdout, "yes\n");
    assert_eq!(project.sh("resume r --redo").exits(0).json(), json!({"n": 40}));
    assert!(server.received().len() <= 41);
}

#[test]
fn a_locked_store_is_named_and_can_still_be_read() {
    let project = Project::of(ASKS);
    project.sh("run w.yaml --id r").exits(3);
    let other = database(&project);
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    project.sh("show r").exits(0);
    project.sh("answer r yes").exits(1).says("locked by another program");
    drop(other);
    project.sh("answer r yes").exits(0);
}

#[test]
fn a_damaged_journal_harms_no_other_run() {
    for damage in [
        "UPDATE entries SET value = replace(value, 'Sure', 'Sore') WHERE key = 1 << 32",
        "DELETE FROM entries WHERE key = (1 << 32) + 1",
    ] {
        let project = Project::of(ASKS);
        project.sh("run w.yaml --id bad").exits(3);
        project.sh("run w.yaml --id good").exits(3);
        database(&project).execute_batch(damage).unwrap();
        for line in ["show bad", "resume bad", "answer bad yes", "fork bad"] {
            project.sh(line).exits(1).says("the run `bad` is damaged");
        }
        project.sh("answer good yes").exits(0);
        project.sh("clean bad").exits(0).says("removed 1 run");
    }
}

#[cfg(unix)]
#[test]
fn a_home_that_looks_like_a_uri_is_a_folder() {
    let project = Project::of("nodes:\n  a: {text: x}").file("home/other", "").env("WF_HOME", "file:home");
    project.sh("run w.yaml").exits(0);
    assert!(project.path("file:home/runs.db").metadata().unwrap().len() > 0);
    assert!(!project.path("home/runs.db").exists());
}

#[test]
fn what_is_no_store_is_named_and_kept() {
    let project = Project::of(ASKS);
    fs::write(project.home(), "a file").unwrap();
    project.sh("run w.yaml").exits(1).says("set WF_HOME");
    fs::remove_file(project.home()).and_then(|()| fs::create_dir(project.home())).unwrap();
    let (file, junk) = (project.home().join("runs.db"), "not a database\n".repeat(500));
    fs::write(&file, &junk).unwrap();
    project.sh("run w.yaml").exits(1).says("is damaged").says("runs.db");
    assert_eq!(fs::read_to_string(file).unwrap(), junk);
}

#[tokio::test]
async fn a_process_that_was_refused_a_run_does_not_keep_it() {
    let project = Project::of("nodes:\n  a: {text: x}");
    project.sh("run w.yaml --id r").exits(0);
    let (store, engine) = (wf::Store::open(&project.home()).unwrap(), wf::Engine::new(wf::Settings::default()));
    let (row, registry) = (store.find("r").await.unwrap(), engine.registry().clone());
    assert!(
        wf::engine::Run::resume(&store, &row, registry, None, Default::default(), engine.settings()).await.is_err()
    );
    project.sh("clean --dry-run").exits(0).says("would remove 1 run");
    assert!(wf::engine::Run::cancel(&store, &row).await.is_err());
    project.sh("clean r").exits(0).says("removed 1 run");
}
