//! The driver, and the store as it shares that with others.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt as _;
use wf_dsl::{Value, object};
use wf_engine::store::{Store, StoreError};
use wf_engine::{BoxFuture, Call, Effect, Failure, Host, Launch, Replayed, Run, StartError, What};

use crate::kit;
use crate::world::{Bare, World};

#[cfg(unix)]
#[tokio::test]
async fn a_folder_that_cannot_be_recorded_is_refused() {
    let folder: std::ffi::OsString = std::os::unix::ffi::OsStringExt::from_vec(b"caf\xe9".into());
    let launch = Launch { folder: folder.into(), input: object! {}, ..Launch::default() };
    let started = Run::start(kit::workflow("nodes: {a: {save: x}}", kit::registry()), launch, &Bare, None).await;
    assert!(matches!(started, Err(StartError::BadFolder(_))));
}

#[tokio::test]
async fn what_a_call_used_before_it_was_cut_off_stays_counted() {
    let home = tempfile::tempdir().unwrap();
    let world = World::at(home.path());
    let report = world.start("nodes: {go: {next: a & b}, a: {work: hang paid}, b: {work: broken}}").await;
    assert_eq!(report.usage.tokens(), 10);
    let (row, records) = (world.store.find("run").await.unwrap(), world.records().await);
    assert_eq!(
        Replayed::new("run", &records, world.registry().into(), None).unwrap().report_of(&row).usage,
        report.usage
    );
    assert_eq!(world.resume("run", false, vec![]).await.usage.tokens(), 20);
}

#[tokio::test]
async fn a_run_that_is_taken_up_as_its_last_driver_leaves_is_still_driven() {
    let home = tempfile::tempdir().unwrap();
    let mut world = World::at(home.path());
    let (store, registry, taken) = (world.store.clone(), Arc::new(world.registry()), Arc::new(Mutex::new(None)));
    let kept = taken.clone();
    world.observer = Some(Arc::new(move |event| {
        if let What::RunStopped { .. } = event.what {
            let resume = async {
                let row = store.find("run").await.unwrap();
                Run::resume(&store, &row, registry.clone(), None, Default::default(), &Bare).await.unwrap()
            };
            *kept.lock().unwrap() = tokio::task::unconstrained(resume).now_or_never();
        }
    }));
    world.start("nodes: {a: {ask: ok?}}").await;
    assert!(world.store.find("run").await.unwrap().is_driven);
    drop(taken.lock().unwrap().take().unwrap());
    assert!(!world.store.find("run").await.unwrap().is_driven);
}

/// Reads the store while another thread holds it, for so long that the driver comes for its mail.
struct Queues(Store);

impl Effect for Queues {
    fn perform<'a>(&'a self, _: &'a Value, _: &'a Call) -> BoxFuture<'a, Result<Value, Failure>> {
        let (store, (held, is_held)) = (self.0.clone(), std::sync::mpsc::channel());
        std::thread::spawn(move || {
            let hold = store.read_goals(|_| {
                held.send(()).unwrap();
                std::thread::sleep(Duration::from_millis(500));
                Ok::<_, StoreError>(())
            });
            hold.now_or_never().unwrap().unwrap();
        });
        is_held.recv().unwrap();
        Box::pin(async { Ok(self.0.runs().await.unwrap().len().into()) })
    }
}

#[tokio::test]
async fn an_effect_that_waits_for_the_store_does_not_lock_its_own_run_out() {
    let home = tempfile::tempdir().unwrap();
    let (store, mut registry) = (Store::open(home.path()).unwrap(), kit::registry());
    registry.add_effect("world", Queues(store.clone()));
    let launch = Launch { input: object! {}, ..Launch::default() };
    let run = Run::start(kit::workflow("nodes: {a: {work: x}}", registry), launch, &Bare, Some(&store)).await.unwrap();
    let report = tokio::time::timeout(Duration::from_secs(30), run.drive(Host::default())).await.expect("it hangs");
    assert_eq!(report.unwrap().output, kit::json("1"));
}
