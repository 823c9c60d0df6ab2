//! Python, in warm workers inside the sandbox. `worker.py` is the other side, and describes what they say.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::runtime::{Handle, Id};
use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;
use wf_dsl::{Value, object};
use wf_engine::{Failure, FailureKind};

use super::{MAX_RESULT_BYTES, failed, parse_result, result_too_large};
use crate::sandbox::{Error, MAX_OUTPUT_BYTES, Pipes, Policy, Process, Tail};

const WORKER: &str = include_str!("worker.py");
const PYTHON: &str = "python3";
/// After this a worker is replaced, so that its sandbox hides any files of keys that have appeared.
const LIFETIME: Duration = Duration::from_secs(30);
const PIECE_BYTES: usize = 8192;

/// What calls must have in common to use the same workers.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Needs {
    policy: Policy,
    writes: bool,
    /// Loading it doubles the cost of each fork, so only code that mentions it pays.
    asyncio: bool,
    /// A worker's pipes belong to one runtime.
    runtime: Id,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Worker>,
    turns: Arc<Turns>,
}

#[derive(Default)]
struct Turns {
    /// Held while a worker starts. It has the interpreter's own path, once that is known: going there through a
    /// version manager's shim takes longer than starting it.
    starting: Mutex<Option<String>>,
    freed: Notify,
}

#[derive(Default)]
pub(super) struct Workers(Arc<DashMap<Needs, Pool>>);

impl Workers {
    pub(super) async fn call(&self, policy: Policy, request: &Value) -> Result<Value, Failure> {
        let source = request.field("source");
        let asyncio = source.to_text().contains("async");
        let needs =
            Needs { policy, writes: request.field("writes").is_true(), asyncio, runtime: Handle::current().id() };
        let turns = self.0.entry(needs.clone()).or_default().turns.clone();
        let mut worker = self.worker(&needs, &turns).await?;
        let line = object! {
            "source": source,
            "modules": request.field("modules"),
            "function": request.field("function"),
            "with": request.field("with"),
        };
        let (reply, is_clean) = worker.exchange(line.to_json() + "\n").await?;
        let advice = if reply.starts_with('!') { needs.policy.advice(&reply) } else { "" };
        if is_clean && worker.expires > Instant::now() {
            self.0.entry(needs).or_default().idle.push(worker);
            turns.freed.notify_one();
        }
        match reply.strip_prefix('=') {
            Some(json) => parse_result(json),
            None => Err(failed(reply.strip_prefix('!').unwrap_or(&reply).to_owned() + advice)),
        }
    }

    /// Workers start one at a time, and a call that waits takes any that is freed meanwhile. Starting one costs
    /// as much as hundreds of quick calls, so those are better off sharing a few.
    async fn worker(&self, needs: &Needs, turns: &Turns) -> Result<Worker, Failure> {
        loop {
            if let Some(worker) = self.idle(needs) {
                return Ok(worker);
            }
            tokio::select! {
                biased;
                () = turns.freed.notified() => {}
                mut interpreter = turns.starting.lock() => return self.start(needs, &mut interpreter).await,
            }
        }
    }

    fn idle(&self, needs: &Needs) -> Option<Worker> {
        std::iter::from_fn(|| self.0.get_mut(needs)?.idle.pop()).find(|worker| worker.process.is_current())
    }

    async fn start(&self, needs: &Needs, interpreter: &mut Option<String>) -> Result<Worker, Failure> {
        let started = Worker::start(needs, interpreter.as_deref().unwrap_or(PYTHON)).await;
        let pools = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            let Some(pools) = pools.upgrade() else { return };
            pools.retain(|_, pool| {
                pool.idle.retain(|worker| worker.expires > Instant::now());
                !pool.idle.is_empty()
            });
        });
        let (worker, path) = started?;
        interpreter.get_or_insert(path);
        Ok(worker)
    }
}

struct Worker {
    process: Process,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    printed: ChildStderr,
    expires: Instant,
}

impl Worker {
    /// Also gives the path of its interpreter.
    async fn start(needs: &Needs, program: &str) -> Result<(Worker, String), Failure> {
        let flags = [needs.asyncio.then_some("asyncio"), needs.writes.then_some("writes")].into_iter().flatten();
        let arguments = ["-X", "utf8", "-c", WORKER].into_iter().chain(flags).map(str::to_owned).collect();
        let (process, Pipes { stdin, stdout, stderr }) = Process::start(&needs.policy, program, arguments).await?;
        let (mut replies, mut printed, mut path) = (BufReader::new(stdout), stderr, String::new());
        let mut tail = Tail::default();
        tokio::select! {
            error = drain(&mut printed, &mut tail) => return Err(error.into()),
            read = replies.read_line(&mut path) => read.map_err(Error::from)?,
        };
        if path.is_empty() {
            drop(process);
            let mut rest = Vec::new();
            printed.take(MAX_OUTPUT_BYTES as u64).read_to_end(&mut rest).await.map_err(Error::from)?;
            tail.push(&rest);
            return Err(Failure::new(FailureKind::Settings, format!("`{program}` did not start{}", tail.last_words())));
        }
        let worker = Worker { process, requests: stdin, replies, printed, expires: Instant::now() + LIFETIME };
        Ok((worker, path.trim_end().to_owned()))
    }

    /// Gives the reply, and whether the worker can be used again.
    async fn exchange(&mut self, request: String) -> Result<(String, bool), Failure> {
        let (mut reply, mut ending, mut tail) = (Vec::new(), String::new(), Tail::default());
        let talk = async {
            self.requests.write_all(request.as_bytes()).await?;
            (&mut self.replies).take(MAX_RESULT_BYTES as u64 + 2).read_until(0, &mut reply).await?;
            (&mut self.replies).take(32).read_line(&mut ending).await
        };
        tokio::select! {
            // What a call printed is read before its reply, and so is not left for the next.
            biased;
            error = self.process.excess() => return Err(error.into()),
            error = drain(&mut self.printed, &mut tail) => return Err(error.into()),
            talked = talk => talked.map_err(|error| failed(format!("Python ended before the call: {error}")))?,
        };
        if reply.pop_if(|last| *last == 0).is_none() && reply.len() > MAX_RESULT_BYTES {
            return Err(result_too_large());
        }
        match ending.trim_end().split_once(' ') {
            Some(("0", is_clean)) if !reply.is_empty() => {
                Ok((String::from_utf8_lossy(&reply).into_owned(), is_clean == "1"))
            }
            Some((status, _)) => {
                Err(failed(format!("Python ended with status {status} and no result{}", tail.last_words())))
            }
            None => Err(failed(format!("Python ended with no result{}", tail.last_words()))),
        }
    }
}

/// Reads what is printed, and keeps the end of it. It ends only if that is too much.
async fn drain(printed: &mut ChildStderr, tail: &mut Tail) -> Error {
    let (mut total, mut piece) = (0, vec![0; PIECE_BYTES]);
    while total <= MAX_OUTPUT_BYTES {
        match printed.read(&mut piece).await {
            Ok(0) => std::future::pending().await,
            Ok(count) => {
                tail.push(&piece[..count]);
                total += count;
            }
            Err(error) => return error.into(),
        }
    }
    Error::Output(MAX_OUTPUT_BYTES >> 20)
}
