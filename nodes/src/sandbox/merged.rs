//! A command whose two streams are read as one, as on a terminal: in a sandbox of its own, or in a kept container.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::ChildStdin;
use wf_dsl::shorten;

use super::policy::Mode;
use super::process::read_printed;
use super::{Error, Pipes, Policy, Process, status_number};

const SH: &str = "/bin/sh";
/// Its first, empty line tells a command that failed from a container that never started.
const MERGE: &str = r#"echo; exec 2>&1 </dev/null; cd "./$1" || exit; shift; exec "$@""#;
const STAY: &str = "echo; read never";
const COMPLAINT_BYTES: u64 = 64 << 10;

pub(crate) struct Invocation<'a> {
    pub(crate) policy: &'a Policy,
    /// From the workspace.
    pub(crate) folder: &'a Path,
    pub(crate) words: Vec<String>,
    pub(crate) timeout: Duration,
}

pub(crate) struct Ran {
    /// Also of a command that was stopped.
    pub(crate) output: String,
    pub(crate) status: Result<i64, Error>,
}

impl Invocation<'_> {
    pub(crate) async fn run(&self) -> Result<Ran, Error> {
        self.finish(Process::start(self.policy, SH, self.arguments().collect()).await?).await
    }

    /// If the sandbox is a container, it is the one among `containers`.
    pub(crate) async fn run_in(&self, containers: &Containers) -> Result<Ran, Error> {
        if !self.policy.is_docker() {
            return self.run().await;
        }
        let started = tokio::time::timeout(self.timeout, containers.get(self.policy)).await;
        let container = started.unwrap_or(Err(Error::Time(self.timeout)))?;
        let mut lease = Lease { containers, policy: self.policy, container, is_sound: false };
        let exec = ["exec", lease.container.process.name(), SH].map(str::to_owned).into_iter().chain(self.arguments());
        let client = Policy { mode: Mode::Off, env: Default::default(), ..self.policy.clone() };
        let ran = self.finish(Process::start(&client, "docker", exec.collect()).await?).await?;
        lease.is_sound = ran.status.is_ok();
        Ok(ran)
    }

    fn arguments(&self) -> impl Iterator<Item = String> {
        ["-c", MERGE, "sh", &self.folder.to_string_lossy()].map(str::to_owned).into_iter().chain(self.words.clone())
    }

    async fn finish(&self, (mut process, Pipes { stdin, stdout, stderr }): (Process, Pipes)) -> Result<Ran, Error> {
        drop(stdin);
        let mut printed = Vec::new();
        let all = async { tokio::try_join!(process.wait(), read_printed(stdout, &mut printed), complaint(stderr)) };
        let ended = tokio::time::timeout(self.timeout, all).await.unwrap_or(Err(Error::Time(self.timeout)));
        let output = String::from_utf8_lossy(printed.get(1..).unwrap_or_default()).into_owned();
        match ended {
            Ok((_, (), complaint)) if printed.is_empty() && self.policy.is_docker() => Err(Error::Docker(complaint)),
            ended => Ok(Ran { output, status: ended.map(|(status, ..)| status_number(status)) }),
        }
    }
}

/// What `docker` itself has to say.
async fn complaint(mut stderr: impl AsyncRead + Unpin) -> Result<String, Error> {
    let mut bytes = Vec::new();
    (&mut stderr).take(COMPLAINT_BYTES).read_to_end(&mut bytes).await?;
    tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
    Ok(shorten(String::from_utf8_lossy(&bytes).trim(), 1000))
}

/// Containers that wait for commands. They are removed when this is dropped.
#[derive(Default)]
pub(crate) struct Containers {
    running: Mutex<HashMap<Policy, Arc<Container>>>,
    starting: tokio::sync::Mutex<()>,
}

struct Container {
    process: Process,
    /// It stays until this closes.
    _stdin: ChildStdin,
}

impl Containers {
    fn running(&self) -> std::sync::MutexGuard<'_, HashMap<Policy, Arc<Container>>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn get(&self, policy: &Policy) -> Result<Arc<Container>, Error> {
        let _turn = self.starting.lock().await;
        if let Some(container) = self.running().get(policy).filter(|container| container.process.is_current()) {
            return Ok(container.clone());
        }
        let (process, Pipes { stdin, mut stdout, stderr }) =
            Process::start(policy, SH, vec!["-c".to_owned(), STAY.to_owned()]).await?;
        let complaint = tokio::spawn(complaint(stderr));
        if stdout.read_u8().await.is_err() {
            return Err(Error::Docker(complaint.await.map_err(std::io::Error::other)??));
        }
        let container = Arc::new(Container { process, _stdin: stdin });
        self.running().insert(policy.clone(), container.clone());
        Ok(container)
    }
}

/// Ending `docker exec` does not end its command. So a container is given up unless the command ended by itself.
struct Lease<'a> {
    containers: &'a Containers,
    policy: &'a Policy,
    container: Arc<Container>,
    is_sound: bool,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut running = self.containers.running();
        if !self.is_sound && running.get(self.policy).is_some_and(|kept| Arc::ptr_eq(kept, &self.container)) {
            running.remove(self.policy);
        }
    }
}
