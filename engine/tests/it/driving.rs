//! The driver, and the store as it shares that with others.

use wf_dsl::object;
use wf_engine::{Launch, Replayed, Run, StartError};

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
