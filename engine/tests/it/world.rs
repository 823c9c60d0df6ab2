//! The real store and driver, over an effect that keeps a log.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use wf_dsl::{Value, object};
use wf_engine::store::{Record, Store};
use wf_engine::{
    BoxFuture, Call, Control, Effect, Environment, Failure, FailureKind, Fork, Host, Launch, Observer, Overrides,
    Registry, Report, Run, Usage, Workflow,
};

use crate::kit;

/// A request is a text, and so is its result. One that starts with `broken` fails, with `flaky` fails once,
/// with `lost` ends in doubt, and with `hang` never ends. `count` gives how many came before it.
/// One that ends with `paid` uses ten tokens at once.
#[derive(Default)]
pub(crate) struct Log {
    /// Each request, with its idempotency key.
    pub(crate) performed: Vec<(String, String)>,
    pub(crate) has_failed: HashSet<String>,
    /// Failures for the next requests, whatever those are.
    pub(crate) mishaps: Vec<Option<Failure>>,
}

struct Logged(Arc<Mutex<Log>>);

impl Effect for Logged {
    fn perform<'a>(&'a self, request: &'a Value, call: &'a Call) -> BoxFuture<'a, Result<Value, Failure>> {
        let (text, mut log) = (request.to_string(), self.0.lock().unwrap());
        let failure = Failure::new(FailureKind::Tool, &text);
        let mishap = if log.mishaps.is_empty() { None } else { log.mishaps.remove(0) };
        let result = match (mishap, text.split(' ').next().unwrap()) {
            (Some(mishap), _) => Err(mishap),
            (_, "broken") => Err(failure),
            (_, "flaky") if log.has_failed.insert(text.clone()) => Err(failure),
            (_, "lost") => Err(Failure { uncertain: true, ..failure }),
            (_, "count") => Ok(log.performed.len().into()),
            _ => Ok(request.clone()),
        };
        if text.ends_with("paid") {
            call.spend(Usage::new(10, 0, None));
        }
        log.performed.push((text.clone(), call.idempotency_key.clone()));
        Box::pin(async move {
            // So that effects end in another order than they began.
            for _ in 0..text.bytes().map(usize::from).sum::<usize>() % 4 {
                tokio::task::yield_now().await;
            }
            if text.starts_with("hang") { std::future::pending().await } else { result }
        })
    }
}

pub(crate) struct Bare;

impl Environment for Bare {
    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn keys(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(crate) struct World {
    pub(crate) store: Store,
    pub(crate) log: Arc<Mutex<Log>>,
    pub(crate) observer: Option<Observer>,
}

impl World {
    pub(crate) fn at(home: &Path) -> World {
        World { store: Store::open(home).unwrap(), log: Arc::default(), observer: None }
    }

    pub(crate) fn registry(&self) -> Registry {
        let mut registry = kit::registry();
        registry.add_effect("world", Logged(self.log.clone()));
        registry
    }

    fn workflow(&self, text: &str) -> Workflow {
        kit::workflow(text, self.registry())
    }

    /// The requests that were performed, from this position on.
    pub(crate) fn performed(&self, from: usize) -> Vec<String> {
        self.log.lock().unwrap().performed[from..].iter().map(|(request, _)| request.clone()).collect()
    }

    async fn drive(&self, run: Run, redo: bool, answers: Vec<Control>) -> Report {
        let mut host = Host::default();
        (host.redo, host.observer) = (redo, self.observer.clone());
        answers.into_iter().for_each(|answer| host.controls().send(answer));
        run.drive(host).await.unwrap()
    }

    /// Its id is `run`.
    pub(crate) async fn start(&self, text: &str) -> Report {
        let launch = Launch { id: Some("run".into()), input: object! {}, ..Launch::default() };
        self.drive(Run::start(self.workflow(text), launch, &Bare, Some(&self.store)).await.unwrap(), false, vec![])
            .await
    }

    pub(crate) async fn resume(&self, id: &str, redo: bool, answers: Vec<Control>) -> Report {
        let row = self.store.find(id).await.unwrap();
        let run = Run::resume(&self.store, &row, self.registry().into(), None, Overrides::default(), &Bare).await;
        self.drive(run.unwrap(), redo, answers).await
    }

    pub(crate) async fn fork(&self, id: &str, text: &str, at: Option<&str>) -> Report {
        let (workflow, at) = (self.workflow(text), at.map(str::to_owned));
        let fork = Fork { id: None, workflow, at, input: Value::Null, overrides: Overrides::default() };
        let run = Run::fork(&self.store, &self.store.find(id).await.unwrap(), fork, &Bare).await;
        self.drive(run.unwrap(), false, vec![]).await
    }

    pub(crate) async fn records(&self) -> Vec<Record> {
        self.store.records(&self.store.find("run").await.unwrap()).await.unwrap()
    }
}
