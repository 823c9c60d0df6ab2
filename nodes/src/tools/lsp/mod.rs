//! Definitions, references and symbols, from a language server in the node's sandbox.

mod answers;
mod choice;
mod frames;
mod question;
mod server;

use std::sync::Arc;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use tokio::sync::Mutex;
use wf_dsl::catalogue::{Form, Keys, ToolSignature};
use wf_dsl::{Type, duration};
use wf_engine::{BoxFuture, Call, Failure, FailureKind};

use self::answers::Answer;
use self::question::{Ask, Question};
use self::server::Server;
use super::{Tool, ToolOutput, ToolRequest, files, signature};
use crate::sandbox::Policy;
use crate::settings::Settings;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const IDLE_LIFE: Duration = Duration::from_secs(300);

/// A server with the time of its last use. Calls take turns at it.
type Slot = Mutex<Option<(Server, Instant)>>;
/// By sandbox, command and `ignore`.
type Pool = DashMap<(Policy, Vec<String>, String), Arc<Slot>>;

struct Lsp {
    ask: Ask,
    pool: Arc<Pool>,
    settings: Arc<Settings>,
}

pub(crate) fn tools(settings: &Arc<Settings>) -> [Arc<dyn Tool>; 3] {
    let pool = Arc::<Pool>::default();
    [Ask::Definition, Ask::References, Ask::Symbols]
        .map(|ask| Arc::new(Lsp { ask, pool: pool.clone(), settings: settings.clone() }) as _)
}

impl Tool for Lsp {
    fn signature(&self) -> ToolSignature {
        let place = [
            ("path", Type::String, "The source file, as a path from the workspace."),
            ("line", Type::Int, "The line that has the name, counted from 0."),
            ("character", Type::Int, "A character of the name on that line, counted from 0."),
        ];
        let (name, what, parameters) = match self.ask {
            Ask::Definition => ("lsp_find_definition", "Find where a name is defined", &place[..]),
            Ask::References => ("lsp_find_references", "Find all uses of a name", &place[..]),
            Ask::Symbols => ("lsp_get_document_symbols", "List the symbols of a source file", &place[..1]),
        };
        let description = format!("{what}, with a language server. Results give `line:character`, counted from 0.");
        let options = Keys::default()
            .optional("servers", Form::Mapping(Box::new(Form::Options)))
            .optional("timeout", Form::Duration)
            .optional("ignore", Form::Literal(Type::list(Type::String)));
        ToolSignature { options, ..signature(name, &description, parameters) }
    }

    fn runs_programs(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>> {
        Box::pin(async move {
            let ask = self.ask;
            let question = files::in_workspace(&request, call, move |job| Question::of(ask, job)).await?;
            let policy = Policy::of_tool(&request.sandbox, &request.workspace, false, &call.setting, &self.settings);
            let key = (policy.clone(), question.command.clone(), request.options.field("ignore").to_json());
            let slot = self.pool.entry(key).or_default().clone();
            let mut turn = slot.lock().await;
            // It is out of the pool meanwhile, so a server that hangs, or whose call is cancelled, is ended.
            let pooled = turn.take().map(|(server, _)| server);
            let timeout = request.timeout(DEFAULT_TIMEOUT);
            let asked = tokio::time::timeout(timeout, put(&question, pooled, &policy, &request, call)).await;
            let (server, answer) = asked.map_err(|_| {
                let (program, time) = (question.command.join(" "), duration::show(timeout));
                Failure::new(FailureKind::Timeout, format!("`{program}` gave no answer in {time}, and was stopped"))
            })??;
            *turn = Some((server, Instant::now()));
            tokio::spawn(end_if_idle(Arc::downgrade(&slot)));
            drop(turn);
            files::in_workspace(&request, call, move |job| Ok(answer.output(job))).await
        })
    }
}

/// Asks the pooled server; or a new one, if that is out of date or fails.
async fn put(
    question: &Question,
    pooled: Option<Server>,
    policy: &Policy,
    request: &ToolRequest,
    call: &Call,
) -> Result<(Server, Answer), Failure> {
    if let Some(mut server) = pooled.filter(Server::is_sound) {
        if let Some(changed) = question.changed_since(&server.stamps) {
            let changed = files::in_workspace(request, call, move |job| Ok(question::read(job, changed))).await?;
            if let Ok(answer) = server.ask(question, &changed).await {
                return Ok((server, answer));
            }
        }
        server.dismiss();
    }
    let mut server = Server::start(policy, question).await?;
    match server.ask(question, &[]).await {
        Ok(answer) => Ok((server, answer)),
        Err(error) => Err(server.failure(question, error).await),
    }
}

async fn end_if_idle(slot: std::sync::Weak<Slot>) {
    tokio::time::sleep(IDLE_LIFE).await;
    if let Some(slot) = slot.upgrade()
        && let Some((server, _)) = slot.lock().await.take_if(|(_, used)| used.elapsed() >= IDLE_LIFE)
    {
        server.dismiss();
    }
}
