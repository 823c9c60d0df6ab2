//! A Temporal server on a free port of the loopback interface, and workers for it.

use std::io::{BufRead as _, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Done, PATIENCE, Project};

/// Dropping it kills it.
pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Nothing listens on it. A connection stays open from it, so the system gives it to no other test that asks for any port.
pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::mem::forget((TcpStream::connect(address).unwrap(), listener.accept().unwrap()));
    address.port()
}

#[track_caller]
pub fn until<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(began.elapsed() < 2 * PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub struct Cluster {
    pub server: Option<Process>,
    port: u16,
    folder: TempDir,
    pub settings: Vec<String>,
}

impl Cluster {
    pub fn new() -> Cluster {
        Cluster::with(&[])
    }

    /// With these settings of the server's.
    pub fn with(settings: &[&str]) -> Cluster {
        // Without the second, a run that is deleted stays for a minute.
        let always =
            ["frontend.enableServerVersionCheck=false", "history.transferProcessorEnsureCloseBeforeDelete=false"];
        let all = always.iter().chain(settings);
        let settings = all.flat_map(|setting| ["--dynamic-config-value", setting]).map(str::to_owned).collect();
        let mut cluster = Cluster { server: None, port: free_port(), folder: tempfile::tempdir().unwrap(), settings };
        cluster.start();
        cluster
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn values(&self) -> PathBuf {
        self.folder.path().join("values")
    }

    pub fn start(&mut self) {
        let mut command = self.command();
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--db-filename", "temporal.db"]);
        // A killed process loses nothing that it has written, synced or not.
        command.args(["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]);
        command
            .args(["--port", &self.port.to_string()])
            .args(&self.settings)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut server = Process(command.spawn().expect("`temporal` is not on PATH; source .ci/needs/temporal.sh"));
        until("the server", || {
            // Another program may have taken one of the ports that it chose for its own parts.
            if server.0.try_wait().unwrap().is_some() {
                server = Process(command.spawn().unwrap());
            }
            TcpStream::connect(self.address()).ok()?;
            (self.cli(&["workflow", "count"]).status == 0).then_some(())
        });
        self.server = Some(server);
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    /// As when the run's retention has passed.
    pub fn forget(&self, run: &str) {
        self.cli(&["workflow", "delete", "-w", run]).exits(0);
        until("the run to be gone", || (self.cli(&["workflow", "describe", "-w", run]).status != 0).then_some(()));
    }

    /// Starts it again with no runs.
    pub fn wipe(&mut self) {
        self.kill();
        for file in ["temporal.db", "temporal.db-wal", "temporal.db-shm"] {
            let _ = std::fs::remove_file(self.folder.path().join(file));
        }
        self.start();
    }

    fn command(&self) -> Command {
        let mut command = Command::new("temporal");
        command.current_dir(&self.folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.folder.path()).env("TEMPORAL_VERSION_CHECK_DISABLED", "1").stdin(Stdio::null());
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Done {
        self.command().args(arguments).args(["--address", &self.address()]).output().unwrap().into()
    }

    /// The latest history of the run, with its payloads decoded.
    pub fn history(&self, run: &str) -> String {
        let history = self.cli(&["workflow", "show", "-w", run, "-o", "jsonl"]).exits(0).stdout;
        let mut parts = history.split(r#""data":""#);
        let first = parts.next().unwrap().to_owned();
        parts.map(|part| part.split_once('"').unwrap()).fold(first, |decoded, (data, rest)| {
            decoded + &String::from_utf8_lossy(&BASE64_STANDARD.decode(data).unwrap()) + rest
        })
    }

    /// With `WF_KEEP_HISTORIES` set, writes the run's history as one that later versions must replay.
    pub fn keep_history(&self, run: &str, name: &str) {
        if std::env::var_os("WF_KEEP_HISTORIES").is_some() {
            let options = wf::temporal::options(&self.address(), Default::default(), self.folder.path());
            let client = wf::temporal::Temporal::new(options).unwrap();
            let history = tokio::runtime::Runtime::new().unwrap().block_on(client.history(run)).unwrap();
            std::fs::write(format!("tests/temporal/histories/{name}.json"), history).unwrap();
        }
    }

    /// How many executions are so, once the server's list has `at_least` that many.
    pub fn count(&self, query: &str, at_least: u64) -> u64 {
        until(query, || {
            let counted = self.cli(&["workflow", "count", "-q", query, "-o", "json"]).exits(0).json();
            counted["count"].as_str().map(|count| count.parse().unwrap()).filter(|count| *count >= at_least)
        })
    }
}

impl Project {
    /// With the cluster's address in the environment, and its folder for large values.
    pub fn on(self, cluster: &Cluster) -> Project {
        self.env("WF_TEMPORAL", &cluster.address()).env("WF_TEMPORAL_VALUES", cluster.values().to_str().unwrap())
    }

    /// The runs that it starts take a worker for gone after a few seconds.
    pub fn impatient(self) -> Project {
        let settings = self.read("wf.toml").unwrap_or_default();
        self.file("wf.toml", settings + "\n[temporal]\nheartbeat = '6s'")
    }

    pub fn worker(&self) -> Process {
        self.worker_with(&[])
    }

    pub fn worker_with(&self, flags: &[&str]) -> Process {
        let mut worker = Process(self.command(&[&["worker"], flags].concat()).spawn().unwrap());
        let said = BufReader::new(worker.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        assert!(said.contains("serves the queue"), "{said}");
        worker
    }

    /// What `wf show` says of the run, once its status is this.
    #[track_caller]
    pub fn once(&self, run: &str, status: &str) -> Value {
        until(status, || {
            let shown = self.wf(&["show", run, "--json"]);
            (shown.status == 0).then(|| shown.json()).filter(|shown| shown["status"] == status)
        })
    }
}
