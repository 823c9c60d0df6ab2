//! One running language server. It ends when this is dropped.

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_lsp::lsp_types::notification::{DidChangeTextDocument, DidOpenTextDocument, Exit, Initialized};
use async_lsp::lsp_types::request::{DocumentSymbolRequest, GotoDefinition, Initialize, References, Request, Shutdown};
use async_lsp::lsp_types::{InitializedParams, Url};
use async_lsp::router::Router;
use async_lsp::{AnyNotification, Error, ErrorCode, MainLoop, ResponseError, ServerSocket};
use serde_json::{Value as Json, from_value, json};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use wf_engine::{Failure, FailureKind};

use super::answers::Answer;
use super::question::{Ask, Question, Source, Stamps};
use super::{choice, frames};
use crate::sandbox::{Pipes, Policy, Process, keep_end_of, last_words};

/// How long a new server gets to show that it has looked at a file. Some never do.
const FIRST_SIGN: Duration = Duration::from_secs(5);
const TIME_TO_LEAVE: Duration = Duration::from_secs(10);
const PIPE_BYTES: usize = 64 << 10;
const ENDED: &str = "it has ended";
const PAUSE: Duration = Duration::from_millis(200);
const LAST_WORDS_BYTES: usize = 1000;

pub(super) struct Server {
    socket: ServerSocket,
    /// Its task owns it, so that it ends as soon as it fails.
    process: Weak<Process>,
    /// Gives why it ended.
    task: JoinHandle<String>,
    activity: watch::Receiver<Activity>,
    is_new: bool,
    /// The version and text of each file that it was given.
    open: HashMap<PathBuf, (i32, String)>,
    pub(super) stamps: Stamps,
}

/// A server that is still reading the project gives answers that are empty or partial.
#[derive(Default)]
struct Activity {
    has_looked: bool,
    work: HashSet<String>,
}

impl Activity {
    fn hear(&mut self, AnyNotification { method, params, .. }: AnyNotification) {
        let (work, is_done) = match method.as_str() {
            "textDocument/publishDiagnostics" => return self.has_looked = true,
            "$/progress" => (params["token"].to_string(), params["value"]["kind"] == "end"),
            // rust-analyzer's own, which spans the gaps between its stages.
            "experimental/serverStatus" => {
                self.has_looked = true;
                (method, params["quiescent"] == true)
            }
            _ => return,
        };
        if is_done {
            self.work.remove(&work)
        } else {
            self.work.insert(work)
        };
    }
}

impl Server {
    pub(super) async fn start(policy: &Policy, question: &Question) -> Result<Server, Failure> {
        let mut words = question.command.iter().cloned();
        let program = words.next().unwrap_or_default();
        let (process, Pipes { mut stdin, stdout, stderr }) = Process::start(policy, &program, words.collect()).await?;
        let (teller, activity) = watch::channel(Activity::default());
        let (main_loop, socket) = MainLoop::new_client(|socket| {
            // The loop panics if no socket is left, so it holds one.
            let mut router = Router::<_>::new(socket);
            router.unhandled_notification(move |_, notification| {
                teller.send_modify(|activity| activity.hear(notification));
                ControlFlow::Continue(())
            });
            router.unhandled_request(|_, request| {
                if request.method.starts_with("$/") {
                    return std::future::ready(Err(ResponseError::new(ErrorCode::METHOD_NOT_FOUND, request.method)));
                }
                let settings = request.params["items"].as_array().map(|asked| vec![Json::Null; asked.len()]);
                std::future::ready(Ok(settings.map_or(Json::Null, Json::from)))
            });
            router
        });
        let owned = Arc::new(process);
        let process = Arc::downgrade(&owned);
        let serve = async move {
            // The loop stops reading while a write waits, and so may a server. With a queue between, no write waits.
            let (mut queued, queue) = tokio::io::duplex(usize::MAX);
            let (checked, messages) = tokio::io::duplex(PIPE_BYTES);
            let why = tokio::select! {
                excess = frames::excess(stdout, checked) => excess,
                _ = tokio::io::copy(&mut queued, &mut stdin) => ENDED.to_owned(),
                ended = main_loop.run_buffered(messages.compat(), queue.compat_write()) => match ended {
                    Ok(()) | Err(Error::Eof | Error::Io(_)) => ENDED.to_owned(),
                    Err(error) => error.to_string(),
                },
                excess = owned.excess() => excess.to_string(),
            };
            drop(owned);
            why
        };
        let stderr = keep_end_of(stderr);
        let task = tokio::spawn(async { serve.await + &last_words(stderr).await });
        Ok(Server { socket, process, task, activity, is_new: true, open: HashMap::new(), stamps: Stamps::new() })
    }

    pub(super) fn is_sound(&self) -> bool {
        self.process.upgrade().is_some_and(|process| process.is_current())
    }

    /// `changed` are the files that are not as they were at the last question.
    pub(super) async fn ask(&mut self, question: &Question, changed: &[Source]) -> Result<Answer, Error> {
        if self.open.is_empty() {
            self.initialize(&question.root).await?;
        }
        for source in changed.iter().chain(&question.loose).chain([&question.source]) {
            self.show(&question.root, source)?;
        }
        self.stamps.clone_from(&question.stamps);
        let about = json!({
            "textDocument": {"uri": uri(&question.root.join(&question.source.place))?},
            "position": question.position,
            "context": {"includeDeclaration": true},
        });
        if question.ask != Ask::Symbols {
            if std::mem::take(&mut self.is_new) {
                let _ = tokio::time::timeout(FIRST_SIGN, self.activity.wait_for(|activity| activity.has_looked)).await;
            }
            self.activity.wait_for(|activity| activity.work.is_empty()).await.map_err(|_| Error::ServiceStopped)?;
        }
        Ok(match question.ask {
            Ask::Definition => Answer::of_definition(self.request::<GotoDefinition>(&about).await?),
            Ask::References => Answer::Places(self.request::<References>(&about).await?.unwrap_or_default()),
            Ask::Symbols => Answer::of_symbols(self.request::<DocumentSymbolRequest>(&about).await?, &question.source),
        })
    }

    async fn initialize(&self, root: &Path) -> Result<(), Error> {
        let root = uri(root)?;
        let capabilities = json!({
            "textDocument": {"documentSymbol": {"hierarchicalDocumentSymbolSupport": true}, "publishDiagnostics": {}},
            "window": {"workDoneProgress": true},
            "experimental": {"serverStatusNotification": true},
        });
        let folders = json!([{"uri": root, "name": "workspace"}]);
        self.request::<Initialize>(
            &json!({"rootUri": root, "workspaceFolders": folders, "capabilities": capabilities}),
        )
        .await?;
        self.socket.notify::<Initialized>(InitializedParams {})
    }

    /// A server is given a changed file whole, as it may not watch the disk.
    fn show(&mut self, root: &Path, Source { place, text }: &Source) -> Result<(), Error> {
        let version = match self.open.get(place) {
            Some((_, shown)) if shown == text => return Ok(()),
            Some((version, _)) => version + 1,
            None => 1,
        };
        self.open.insert(place.clone(), (version, text.clone()));
        let uri = uri(&root.join(place))?;
        if version == 1 {
            let document = json!({"uri": uri, "version": version, "languageId": choice::language(place), "text": text});
            return self.socket.notify::<DidOpenTextDocument>(from_value(json!({"textDocument": document}))?);
        }
        let change = json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]});
        self.socket.notify::<DidChangeTextDocument>(from_value(change)?)
    }

    async fn request<R: Request>(&self, parameters: &Json) -> Result<R::Result, Error> {
        loop {
            match self.socket.request::<R>(from_value(parameters.clone())?).await {
                Err(Error::Response(error)) if error.code == ErrorCode::CONTENT_MODIFIED => {}
                answered => return answered,
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Asks it to end, so that it can tidy up. Nobody waits for that.
    pub(super) fn dismiss(mut self) {
        tokio::spawn(tokio::time::timeout(TIME_TO_LEAVE, async move {
            if self.socket.request::<Shutdown>(()).await.is_ok() && self.socket.notify::<Exit>(()).is_ok() {
                let _ = (&mut self.task).await;
            }
        }));
    }

    pub(super) async fn failure(mut self, question: &Question, error: Error) -> Failure {
        let why = match error {
            Error::ServiceStopped => (&mut self.task).await.unwrap_or_else(|_| error.to_string()),
            error => wf_dsl::shorten(&error.to_string(), LAST_WORDS_BYTES),
        };
        Failure::new(FailureKind::Tool, format!("`{}` gave no answer: {why}", question.command.join(" ")))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn uri(path: &Path) -> io::Result<Url> {
    Url::from_file_path(path).map_err(|()| io::Error::other(format!("`{}` has no URL", path.display())))
}
