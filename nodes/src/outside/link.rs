//! A running program and the connection to it. However it breaks, its output ends, and so each request fails.

use std::sync::mpsc;
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    PromptResponse, ReadTextFileRequest, RequestPermissionRequest, RequestPermissionResponse, SessionNotification,
    SessionUpdate, WriteTextFileRequest,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, ByteStreams, Client, Error, on_receive_notification, on_receive_request};
use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader, DuplexStream};
use tokio::process::ChildStdout;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::compat::{TokioAsyncReadCompatExt as _, TokioAsyncWriteCompatExt as _};
use wf_dsl::shorten;
use wf_engine::Setting;

use super::files::Files;
use crate::sandbox::{self, MAX_OUTPUT_BYTES, Pipes, Process, Tail, keep_end_of, last_words, status_number};

/// How long a program gets to end its turn, and then as long again to save its session and leave.
pub(super) const GRACE: Duration = Duration::from_secs(2);
/// Some programs print a banner, or a log, among their messages.
const MOST_STRAY_LINES: usize = 100;

/// In the order in which the program said them.
pub(super) enum Heard {
    Update(Box<SessionUpdate>),
    Permission(Box<RequestPermissionRequest>, Responder<RequestPermissionResponse>),
    End(Result<PromptResponse, Error>),
}

#[derive(Default)]
struct Trouble {
    /// Why its output has ended.
    end: Option<String>,
    first_stray_line: Option<String>,
}

pub(super) struct Link {
    pub(super) agent: ConnectionTo<Agent>,
    pub(super) heard: UnboundedReceiver<Heard>,
    /// The connection stays open, for a moment, while a turn holds one of its receivers.
    pub(super) turns: watch::Sender<()>,
    pub(super) hear: UnboundedSender<Heard>,
    trouble: watch::Receiver<Trouble>,
    stderr: watch::Receiver<Tail>,
    _keeper: Keeper,
}

/// Dropping it ends the program.
struct Keeper {
    closing: watch::Sender<bool>,
    closed: std::sync::Mutex<mpsc::Receiver<()>>,
}

impl Drop for Keeper {
    /// It waits, since `wf` may be about to exit, and would then kill a program that has not heard of the cancel.
    fn drop(&mut self) {
        self.closing.send_replace(true);
        if Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread) {
            let _ = tokio::task::block_in_place(|| self.closed.get_mut().map(|closed| closed.recv_timeout(GRACE * 3)));
        }
    }
}

fn ends(trouble: &watch::Sender<Trouble>, why: String) {
    trouble.send_modify(|trouble| _ = trouble.end.get_or_insert(why));
}

fn exit_of(ended: Result<std::process::ExitStatus, sandbox::Error>) -> String {
    ended.map_or_else(|error| error.to_string(), |status| format!("it ended with status {}", status_number(status)))
}

impl Link {
    /// None if the connection broke before it could be used.
    pub(super) async fn to(mut process: Process, pipes: Pipes, files: Files) -> Option<Link> {
        let (Pipes { stdin, stdout, stderr }, (reader, writer)) = (pipes, tokio::io::duplex(1 << 16));
        let ((hear, heard), (give, agent)) = (unbounded_channel(), oneshot::channel());
        let ((troubled, trouble), turns) = (watch::channel(Trouble::default()), watch::Sender::new(()));
        let ((closing, mut is_closing), (done, closed)) = (watch::channel(false), mpsc::channel::<()>());
        let passing = tokio::spawn(pass_messages(stdout, writer, troubled.clone()));
        let (updates, permissions, read, written) = (hear.clone(), hear.clone(), files.clone(), files);
        let (mut is_leaving, open_turns) = (is_closing.clone(), turns.clone());
        let connection = Client
            .v1()
            .on_receive_notification(
                async move |said: SessionNotification, _| {
                    let _ = updates.send(Heard::Update(said.update.into()));
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |asked: RequestPermissionRequest, responder, _| {
                    let _ = permissions.send(Heard::Permission(asked.into(), responder));
                    Ok(())
                },
                on_receive_request!(),
            )
            .on_receive_request(
                async move |asked: ReadTextFileRequest, responder, _| {
                    responder.respond_with_result(read.read(asked).await)
                },
                on_receive_request!(),
            )
            .on_receive_request(
                async move |asked: WriteTextFileRequest, responder, _| {
                    responder.respond_with_result(written.write(asked).await)
                },
                on_receive_request!(),
            )
            .connect_with(
                ByteStreams::new(stdin.compat_write(), reader.compat()),
                async move |agent: ConnectionTo<Agent>| {
                    let _ = give.send(agent);
                    let _ = is_leaving.changed().await;
                    open_turns.closed().await;
                    Ok(())
                },
            );
        tokio::spawn(async move {
            let dying = async {
                ends(&troubled, exit_of(process.wait().await));
                // What it said last is still to be read; but a child that escaped could hold its output open.
                sleep(GRACE).await;
            };
            let overstaying = async {
                let _ = is_closing.changed().await;
                sleep(GRACE).await;
            };
            tokio::select! {
                _ = connection => {}
                () = dying => {}
                () = overstaying => {}
            }
            if let Ok(ended) = timeout(GRACE, process.wait()).await {
                ends(&troubled, exit_of(ended));
            }
            passing.abort();
            drop((process, done));
        });
        let _keeper = Keeper { closing, closed: closed.into() };
        Some(Link { agent: agent.await.ok()?, heard, turns, hear, trouble, stderr: keep_end_of(stderr), _keeper })
    }

    /// Why a request found the connection closed.
    pub(super) async fn end(&self) -> String {
        let mut trouble = self.trouble.clone();
        let known = timeout(GRACE, trouble.wait_for(|trouble| trouble.end.is_some())).await;
        known
            .ok()
            .and_then(|trouble| trouble.ok()?.end.clone())
            .unwrap_or_else(|| "it closed the connection".to_owned())
    }

    /// To follow a message about what went wrong.
    pub(super) async fn last_words(&self, setting: &Setting) -> String {
        // Masked first, since a cut could leave the start of a key that no longer looks like one.
        let stray = self.trouble.borrow().first_stray_line.as_ref().map(|line| setting.secrets.mask_text(line));
        let stray =
            stray.map(|line| format!("; it said `{}`, which is not the Agent Client Protocol", shorten(&line, 200)));
        stray.unwrap_or_default() + &last_words(self.stderr.clone()).await
    }
}

/// Passes on the lines that are messages, as the client would answer any other with an error and wait for ever.
async fn pass_messages(stdout: ChildStdout, mut client: DuplexStream, trouble: watch::Sender<Trouble>) {
    let (mut stdout, mut stray_lines) = (BufReader::new(stdout), 0);
    loop {
        let mut line = Vec::new();
        match (&mut stdout).take(MAX_OUTPUT_BYTES as u64).read_until(b'\n', &mut line).await {
            Ok(0) | Err(_) => return,
            Ok(MAX_OUTPUT_BYTES) => {
                return ends(&trouble, format!("it sent a line of over {} MiB", MAX_OUTPUT_BYTES >> 20));
            }
            Ok(_) => {}
        }
        if serde_json::from_slice::<serde_json::Value>(&line).is_ok_and(|message| message.get("jsonrpc").is_some()) {
            stray_lines = 0;
            if client.write_all(&line).await.is_err() {
                return;
            }
        } else if !line.trim_ascii().is_empty() {
            let text = || String::from_utf8_lossy(line.trim_ascii()).into_owned();
            trouble.send_modify(|trouble| _ = trouble.first_stray_line.get_or_insert_with(text));
            stray_lines += 1;
            if stray_lines > MOST_STRAY_LINES {
                return ends(&trouble, "it prints no messages, so check its `command` and `args`".to_owned());
            }
        }
    }
}
