//! Kills one run again and again, and holds what its server saw against what its journal says.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt as _;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{PATIENCE, Project, Received, Response, Server};

const KILLS: usize = 200;

/// It goes on until the server says to stop. A secret is read as a request leaves, so `LIFE` tells which process sent it.
const WORKFLOW: &str = r#"
limits: {visits: 100000}
nodes:
  rounds:
    loop:
      while: vars.more
      vars: {more: true, round: 0}
      collect: "{{ all.results }}"
      nodes:
        all:
          batch:
            over: [0, 1, 2, 3]
            concurrency: 2
            collect: "{{ count.json.receipt }}"
            nodes:
              count:
                http:
                  method: POST
                  url: "{{ env.SERVER }}/count/{{ vars.round }}/{{ item }}/"
                  headers: {x-life: "{{ secret.LIFE }}"}
          next: ask
        ask:
          http: {url: "{{ env.SERVER }}/more", headers: {x-life: "{{ secret.LIFE }}"}}
          next: keep
        keep:
          assign: {more: "{{ ask.json.more }}", round: "{{ vars.round + 1 }}"}
outputs: {receipts: "{{ rounds.results }}"}
"#;

fn life_of(request: &Received) -> usize {
    request.headers["x-life"].trim_start_matches("life-").parse().unwrap()
}

fn receipt(request: &Received) -> String {
    format!("{} by {}", request.path, life_of(request))
}

struct Lives {
    project: Project,
    /// For each request, the life that sent it.
    requests: Receiver<usize>,
    count: usize,
    /// The events of all lives, each with its life.
    events: Vec<(usize, Value)>,
}

impl Lives {
    /// Runs `wf`, and kills it this long after its request of this number. Gives its exit status, unless it was killed.
    fn live(&mut self, arguments: &[&str], mut requests: usize, delay: Duration) -> Option<i32> {
        self.count += 1;
        let (log, began) = (self.project.path("events"), Instant::now());
        let mut command = self.project.command(arguments);
        command.args(["--events", "--quiet"]).env("LIFE", format!("life-{}", self.count));
        let mut child = command.stdout(File::create(&log).unwrap()).stderr(Stdio::null()).spawn().unwrap();
        while requests > 0 && child.try_wait().unwrap().is_none() && began.elapsed() < PATIENCE {
            requests -= usize::from(self.requests.recv_timeout(Duration::from_millis(2)) == Ok(self.count));
        }
        std::thread::sleep(delay);
        child.kill().unwrap();
        let status = child.wait().unwrap();
        assert!(began.elapsed() < PATIENCE && status.signal().is_none_or(|signal| signal == 9), "{status}");
        let text = String::from_utf8_lossy(&fs::read(log).unwrap()).into_owned();
        self.events.extend(text.lines().filter_map(|line| Some((self.count, serde_json::from_str(line).ok()?))));
        status.code()
    }

    /// As it was last stored.
    fn standing(&self) -> Value {
        let store = rusqlite::Connection::open(self.project.home().join("runs.db")).unwrap();
        let standing: String = store.query_row("SELECT standing FROM runs", [], |row| row.get(0)).unwrap();
        serde_json::from_str(&standing).unwrap()
    }
}

#[test]
fn two_hundred_kills_lose_no_result_and_repeat_no_post_unasked() {
    let (more, (sender, requests)) = (Arc::new(AtomicBool::new(true)), channel());
    let is_more = more.clone();
    let server = Server::new(move |request| {
        let _ = sender.send(life_of(request));
        Response::json(200, &json!({"receipt": receipt(request), "more": is_more.load(Ordering::SeqCst)}))
    });
    let mut lives = Lives { project: Project::of(WORKFLOW).with(&server), requests, count: 0, events: Vec::new() };
    let mut random = fastrand::Rng::with_seed(7);
    // By life: the writes that were named as in doubt just before it was told to repeat them.
    let mut allowed: HashMap<usize, String> = HashMap::new();
    let (mut kills, mut arguments) = (0, &["run", "w.yaml", "--id", "r"][..]);
    loop {
        more.store(kills < KILLS, Ordering::SeqCst);
        let requests = if kills < KILLS { random.usize(1..=4) } else { usize::MAX };
        let exit = lives.live(arguments, requests, Duration::from_micros(random.u64(..5000)));
        let standing = lives.standing();
        arguments = &["resume", "r"];
        match (exit, standing["status"].as_str().unwrap()) {
            // Only a kill that came between a request and the run's stop counts.
            (None, "running") => kills += 1,
            (None | Some(3), "waiting") => {
                allowed.insert(lives.count + 1, standing["waiting"].to_string());
                arguments = &["resume", "r", "--redo"];
            }
            (Some(0), "succeeded") => break,
            other => panic!("{other:?} after {kills} kills: {standing}"),
        }
    }
    assert_eq!(kills, KILLS);

    let mut posts: BTreeMap<String, Vec<Received>> = BTreeMap::new();
    for post in server.received().into_iter().filter(|request| request.method == "POST") {
        posts.entry(post.path.clone()).or_default().push(post);
    }
    let (mut keys, mut repeats) = (HashSet::new(), 0);
    for (path, sent) in &mut posts {
        sent.sort_by_key(life_of);
        assert!(keys.insert(sent[0].headers["idempotency-key"].clone()), "{path} has the key of another write");
        for pair in sent.windows(2) {
            let is_asked = allowed.get(&life_of(&pair[1])).is_some_and(|named| named.contains(path));
            assert!(is_asked && life_of(&pair[0]) < life_of(&pair[1]), "{path} was repeated unasked");
            assert_eq!(pair[0].headers["idempotency-key"], pair[1].headers["idempotency-key"]);
            repeats += 1;
        }
    }
    assert!(repeats > 0, "no kill left a write in doubt");

    let output = lives.project.sh("replay r --json --quiet").exits(0).json()["output"]["receipts"].take();
    let rounds: Vec<Vec<String>> = serde_json::from_value(output).unwrap();
    let last = |round: usize, item: usize| receipt(posts[&format!("/count/{round}/{item}/")].last().unwrap());
    let expected: Vec<Vec<String>> =
        (0..posts.len() / 4).map(|round| (0..4).map(|item| last(round, item)).collect()).collect();
    assert_eq!(rounds, expected);
    // A result that was ever shown is never asked for again.
    let mut finished = HashSet::new();
    for (life, event) in lives.events.iter().filter(|(_, event)| event["effect"] == "http") {
        assert!(!finished.contains(&event["address"]), "life {life} had lost {}", event["address"]);
        if event["event"] == "effect_finished" {
            finished.insert(event["address"].clone());
        }
    }
    assert!(finished.len() > KILLS / 2);
}
