//! The effect behind the `shell` node: one program, run to its end.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWriteExt};
use wf_dsl::{Value, object, shorten};
use wf_engine::{BoxFuture, Call, Context, Effect, EffectRequest, Failure, FailureKind, Nature, Setting};

use super::process::read_printed;
use super::{Error, Pipes, Policy, Process, status_number};
use crate::SHELL_EFFECT;
use crate::settings::Settings;

const DEFAULT_TIMEOUT_MS: u64 = 600_000;
/// The status with which `docker run` reports a fault of its own.
const DOCKER_FAILED: i64 = 125;

/// Takes `{run, stdin, workspace, sandbox, writes, alias, shown}`, and gives `{status, stdout, stderr}`.
pub(crate) struct Shell(pub(crate) Arc<Settings>);

/// The request to run a program for the node of `context`. `run` is a list of texts.
pub(crate) fn request(run: &Value, stdin: &Value, context: &Context<'_>) -> Result<EffectRequest, Failure> {
    let arguments = object! {
        "run": run,
        "stdin": stdin,
        "workspace": context.workspace,
        "sandbox": context.sandbox()?,
        "writes": true,
    };
    let timeout_ms = context.node.timeout_ms.is_none().then_some(DEFAULT_TIMEOUT_MS);
    Ok(EffectRequest { timeout_ms, ..EffectRequest::new(SHELL_EFFECT, arguments, Nature::Writes) })
}

impl Effect for Shell {
    fn perform<'a>(&'a self, request: &'a Value, call: &'a Call) -> BoxFuture<'a, Result<Value, Failure>> {
        Box::pin(async move {
            let mut words = request.field("run").items().iter().map(|word| word.to_text().to_string());
            let empty = || Failure::new(FailureKind::Value, "`run` is empty; give a program, and then its arguments");
            let program = words.next().ok_or_else(empty)?;
            let policy = Policy::of(request, &call.setting, &self.0);
            let policy = if request.field("alias").is_true() { policy.with_alias() } else { policy };
            Ok(run(&policy, &program, words.collect(), &request.field("stdin").to_text()).await?)
        })
    }

    fn summary(&self, request: &Value, _: &Setting) -> String {
        if let Some(shown) = request.get("shown") {
            return shown.to_string();
        }
        let words: Vec<_> = request.field("run").items().iter().map(Value::to_text).collect();
        shorten(&words.join(" "), 120)
    }

    fn assumed_result(&self, reply: Value) -> Value {
        object! {"status": 0, "stdout": reply.to_text(), "stderr": ""}
    }
}

async fn run(policy: &Policy, program: &str, arguments: Vec<String>, input: &str) -> Result<Value, Error> {
    let (mut process, Pipes { mut stdin, stdout, stderr }) = Process::start(policy, program, arguments).await?;
    let feed = async move {
        // A program need not read its input.
        let _ = stdin.write_all(input.as_bytes()).await;
        Ok(())
    };
    let (status, stdout, stderr, ()) = tokio::try_join!(process.wait(), printed(stdout), printed(stderr), feed)?;
    let status = status_number(status);
    if policy.is_docker() && status == DOCKER_FAILED {
        return Err(Error::Docker(shorten(stderr.trim(), 1000)));
    }
    Ok(object! {"status": status, "stdout": stdout, "stderr": stderr})
}

async fn printed(stream: impl AsyncRead + Unpin) -> Result<String, Error> {
    let mut bytes = Vec::new();
    read_printed(stream, &mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
