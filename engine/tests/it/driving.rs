//! The driver, and the store as it shares that with others.

use wf_dsl::object;
use wf_engine::{Launch, Run, StartError};

use crate::kit;
use crate::world::Bare;

#[cfg(unix)]
#[tokio::test]
async fn a_folder_that_cannot_be_recorded_is_refused() {
    let folder: std::ffi::OsString = std::os::unix::ffi::OsStringExt::from_vec(b"caf\xe9".into());
    let launch = Launch { folder: folder.into(), input: object! {}, ..Launch::default() };
    let started = Run::start(kit::workflow("nodes: {a: {save: x}}", kit::registry()), launch, &Bare, None).await;
    assert!(matches!(started, Err(StartError::BadFolder(_))));
}
