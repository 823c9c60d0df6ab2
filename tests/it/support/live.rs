//! Catching a run in the act: a `wf` that is still going, and a gate at which a server holds it.

use std::io::{self, BufRead as _, BufReader, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Done, Project, Received, Response, Server};

/// How long a test waits for a signal before it fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Holds those that come to it until it is opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<(usize, bool)>, Condvar)>);

impl Gate {
    pub fn pass(&self) {
        let (state, changed) = &*self.0;
        let mut state = state.lock().unwrap();
        state.0 += 1;
        changed.notify_all();
        drop(changed.wait_while(state, |(_, is_open)| !*is_open));
    }

    #[track_caller]
    pub fn reached_by(&self, count: usize) {
        let (state, changed) = &*self.0;
        let waited = changed.wait_timeout_while(state.lock().unwrap(), PATIENCE, |(came, _)| *came < count).unwrap().1;
        assert!(!waited.timed_out(), "fewer than {count} came to the gate");
    }

    pub fn open(&self) {
        self.0.0.lock().unwrap().1 = true;
        self.0.1.notify_all();
    }
}

impl Received {
    /// The last message to a model, or else the path.
    pub fn gist(&self) -> String {
        if self.path.starts_with("/v1/") { self.said().pop().unwrap() } else { self.path.clone() }
    }

    /// A model says `re:` and the last message, and any other path gives itself.
    pub fn echo(&self) -> Response {
        if self.path.starts_with("/v1/") {
            Response::reply(&format!("re:{}", self.gist()))
        } else {
            Response::json(200, &json!({"path": self.path}))
        }
    }
}

impl Server {
    pub fn echoing() -> Server {
        Server::new(Received::echo)
    }

    /// It echoes, but holds each request with this gist at the gate.
    pub fn holding(gist: &'static str) -> (Server, Gate) {
        let gate = Gate::default();
        let held = gate.clone();
        let handler = move |request: &Received| {
            if request.gist() == gist {
                held.pass();
            }
            request.echo()
        };
        (Server::new(handler), gate)
    }

    pub fn gists(&self) -> Vec<String> {
        self.received().iter().map(Received::gist).collect()
    }
}

pub(super) fn stream(connection: &mut impl Write, pieces: Receiver<String>) -> io::Result<()> {
    connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")?;
    for piece in pieces {
        write!(connection, "data: {}\n\n", json!({"choices": [{"delta": {"content": piece}}]}))?;
    }
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 20});
    let last = json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage});
    write!(connection, "data: {last}\n\ndata: [DONE]\n\n")
}

/// A `wf` that has been started. Dropping it kills it.
pub struct Live {
    child: Option<Child>,
    lines: Receiver<String>,
    stdout: String,
}

impl Project {
    pub fn start(&self, arguments: &[&str]) -> Live {
        Live::of(&mut self.command(arguments))
    }

    /// A line of words, split at its spaces.
    pub fn sh(&self, line: &str) -> Done {
        self.wf(&line.split(' ').collect::<Vec<_>>())
    }

    /// With `wf.toml` pricing the default model so that a reply of the server's costs 0.14.
    pub fn priced(self) -> Project {
        self.file("wf.toml", "[models.scripted]\nprice = { input = 1000, output = 2000 }")
    }

    /// The run's entry in `wf runs`.
    pub fn listed(&self, run: &str) -> Value {
        let runs = self.sh("runs --json").exits(0).json();
        runs["runs"].as_array().unwrap().iter().find(|listed| listed["run"] == run).cloned().unwrap_or_default()
    }
}

impl Live {
    pub(super) fn of(command: &mut Command) -> Live {
        let mut child = command.spawn().unwrap();
        let (sender, lines) = channel();
        if let Some(stdout) = child.stdout.take() {
            let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
            std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        }
        Live { child: Some(child), lines, stdout: String::new() }
    }

    /// Waits for a line of stdout that has all these texts.
    #[track_caller]
    pub fn prints(&mut self, texts: &[&str]) -> &mut Live {
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else { panic!("no {texts:?} in:\n{}", self.stdout) };
            self.stdout += &format!("{line}\n");
            if texts.iter().all(|text| line.contains(text)) {
                return self;
            }
        }
    }

    /// What Ctrl-C sends.
    #[cfg(unix)]
    pub fn interrupt(&mut self) -> &mut Live {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), Signal::INT).unwrap();
        self
    }

    pub fn kill(&mut self) {
        self.child.as_mut().unwrap().kill().unwrap();
        self.end().exits(-1);
    }

    pub fn end(&mut self) -> Done {
        let done = Done::from(self.child.take().unwrap().wait_with_output().unwrap());
        let rest: String = self.lines.iter().map(|line| line + "\n").collect();
        Done { stdout: std::mem::take(&mut self.stdout) + &rest, ..done }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = (child.kill(), child.wait());
        }
    }
}

impl Done {
    /// Each line of stdout, as JSON.
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
