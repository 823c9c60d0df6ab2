//! Cuts random runs' journals at every point, and resumes them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use wf_engine::store::{Entry, Record};
use wf_engine::{Control, Report, Request, Status, What};

use crate::kit::seeds;
use crate::world::World;

/// Writes workflows in which no two visits make the same request.
struct Author {
    rng: Rng,
    names: usize,
}

impl Author {
    /// `nodes`, and their outputs under `key`. `place` is a template that tells the items and calls around them apart.
    fn graph(&mut self, key: &str, place: &str, depth: usize) -> String {
        let count = if depth == 0 { 4 } else { self.rng.usize(1..=2) };
        let names: Vec<String> = (self.names..self.names + count).map(|number| format!("n{number}")).collect();
        self.names += count;
        let forks = count == 4 && self.rng.bool();
        let mut nodes = Vec::new();
        for (at, name) in names.iter().enumerate() {
            let next = match at {
                0 if forks => format!("{} & {}", names[1], names[2]),
                1 if forks => names[3].clone(),
                _ => names.get(at + 1).map_or("exit".to_owned(), String::clone),
            };
            let label = format!("{name} {place} {{{{ visits.{name} }}}}");
            let (body_place, alias) = (format!("{label} {{{{ i{name} }}}}"), format!("over: [1, 2], as: i{name}"));
            let kind = match self.rng.u8(..[14, 11, 8][depth]) {
                0 => format!("work: 'work {label}', timeout: 1h"),
                1 | 2 => format!("save: 'save {label}'"),
                3 => format!("work: 'flaky {label}', retry: {{times: 1, backoff: 1ms}}"),
                4 => format!("save: 'broken {label}', on_error: {{next: {next}}}"),
                5 => format!("look: 'hang {label}', timeout: 2ms, on_error: {{output: late}}"),
                6 => format!("ask: 'ask {label}'"),
                7 => format!("save: 'save {body_place}', each: {{{alias}}}"),
                8 | 11 => format!("loop: {{{alias}, {}}}", self.graph("collect", &body_place, depth + 1)),
                9 | 12 => format!("batch: {{{alias}, {}}}", self.graph("collect", &body_place, depth + 1)),
                _ => format!("workflow: {{file: sub.yaml, with: {{place: '{label}'}}}}"),
            };
            let again = if self.rng.u8(..8) == 0 { format!("{name} if visits.{name} < 2, ") } else { String::new() };
            nodes.push(format!("{name}: {{{kind}, next: [{again}{next}]}}"));
        }
        let outputs: Vec<String> = names.iter().map(|name| format!("{name}: '{{{{ {name} }}}}'")).collect();
        format!("nodes: {{{}}}, {key}: {{{}}}", nodes.join(", "), outputs.join(", "))
    }

    fn workflow(seed: u64) -> String {
        let mut author = Author { rng: Rng::with_seed(seed), names: 0 };
        let (main, sub) = (author.graph("outputs", "", 0), author.graph("outputs", "{{ input.place }}", 2));
        format!("{{{main}}}\n---\n{{inputs: {{place: string}}, {sub}}}")
    }
}

/// Answers each question with its own words, and has each write in doubt done again.
async fn see_through(world: &World, mut report: Report) -> Report {
    while report.status == Status::Waiting {
        let questions = report.waiting.iter().filter(|waiting| !waiting.in_doubt);
        let answers =
            questions.map(|open| Control::Answer { to: open.id.clone(), text: open.question.prompt.to_string() });
        report = world.resume("run", true, answers.collect()).await;
    }
    report
}

/// A copy of the store as a crash after `kept` records would have left it.
fn cut(home: &Path, kept: usize) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    std::fs::copy(home.join("runs.db"), copy.path().join("runs.db")).unwrap();
    let script = format!(
        "PRAGMA synchronous = OFF; DELETE FROM entries WHERE key & 0xffffffff >= {kept};
         UPDATE runs SET owner = NULL, standing = json_set(standing, '$.status', 'running', '$.waiting', json('[]'))"
    );
    rusqlite::Connection::open(copy.path().join("runs.db")).unwrap().execute_batch(&script).unwrap();
    copy
}

#[tokio::test]
async fn a_run_cut_at_any_point_ends_the_same_and_repeats_no_finished_effect() {
    let (mut cuts, mut doubts) = (0, 0);
    for seed in seeds(6) {
        let (text, home) = (Author::workflow(seed), tempfile::tempdir().unwrap());
        let mut world = World::at(home.path());
        let requests = Arc::new(Mutex::new(BTreeMap::new()));
        let noted = requests.clone();
        world.observer = Some(Arc::new(move |event| {
            if let What::EffectStarted { effect } = event.what
                && let Request::Effect(request) = effect.request
            {
                noted.lock().unwrap().insert(effect.address, request.arguments.to_string());
            }
        }));
        let whole = see_through(&world, world.start(&text).await).await;
        assert_eq!(whole.status, Status::Succeeded, "seed {seed}: {:?}\n{text}", whole.error);
        let (records, performed) = (world.records().await, world.log.lock().unwrap().performed.clone());
        let requests = requests.lock().unwrap().clone();
        drop(world);

        for kept in 2..records.len() {
            let context = format!("seed {seed}, cut at {kept}\n{text}");
            let copy = cut(home.path(), kept);
            let world = World::at(copy.path());
            let (mut expected, mut in_doubt) = (performed.clone(), BTreeSet::new());
            for Record { entry, .. } in &records[..kept] {
                match entry {
                    Entry::Began { address, .. } => drop(in_doubt.insert(address.clone())),
                    Entry::Result { address, .. } if requests.contains_key(address) => {
                        in_doubt.remove(address);
                        expected
                            .remove(expected.iter().position(|(request, _)| *request == requests[address]).unwrap());
                        world.log.lock().unwrap().has_failed.insert(requests[address].clone());
                    }
                    _ => {}
                }
            }
            let report = world.resume("run", false, vec![]).await;
            let held = report.waiting.iter().filter(|waiting| waiting.in_doubt).map(|waiting| waiting.address.clone());
            assert_eq!(held.collect::<BTreeSet<_>>(), in_doubt, "{context}");
            assert!(in_doubt.iter().all(|address| !world.performed(0).contains(&requests[address])), "{context}");

            let report = see_through(&world, report).await;
            assert_eq!((report.status, &report.output), (Status::Succeeded, &whole.output), "{context}");
            // What never ends has no result, so how often it began is a matter of timing.
            let settled = |mut log: Vec<(String, String)>| {
                log.retain(|(request, _)| !request.starts_with("hang"));
                log.sort();
                log
            };
            assert_eq!(settled(world.log.lock().unwrap().performed.clone()), settled(expected), "{context}");
            (cuts, doubts) = (cuts + 1, doubts + in_doubt.len());
        }
    }
    assert!(cuts >= 100 && doubts >= 20, "{cuts}, {doubts}");
}

#[tokio::test]
async fn a_write_that_was_given_up_is_still_in_doubt_at_the_next_resume() {
    let home = tempfile::tempdir().unwrap();
    let world = World::at(home.path());
    assert_eq!(world.start("nodes: {a: {save: lost}}").await.status, Status::Failed);
    let to = world.resume("run", false, vec![]).await.waiting.remove(0).id;
    assert_eq!(
        world.resume("run", false, vec![Control::Answer { to, text: "fail".into() }]).await.status,
        Status::Failed
    );
    assert_eq!(world.resume("run", false, vec![]).await.status, Status::Waiting);
    assert_eq!(world.performed(0), ["lost"]);
}
