//! One session with an outside agent: opening it, and its turns.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    CancelNotification, ClientCapabilities, ContentBlock, ContentChunk, FileSystemCapabilities, Implementation,
    InitializeRequest, LoadSessionRequest, NewSessionRequest, PermissionOption, PermissionOptionKind, PromptRequest,
    PromptResponse, RequestPermissionOutcome, RequestPermissionResponse, ResumeSessionRequest,
    SelectedPermissionOutcome, SessionId, SessionUpdate, SetSessionConfigOptionRequest, SetSessionModeRequest,
    TextContent, ToolCallUpdate,
};
use agent_client_protocol::{Error, ErrorCode, JsonRpcRequest, is_connection_terminated, is_incoming_transport_closed};
use serde::Serialize;
use tokio::time::timeout;
use wf_dsl::keys::keys_in;
use wf_dsl::{Text, Value, duration, object};
use wf_engine::{Call, Failure, FailureKind, Progress, Usage};

use super::files::Files;
use super::link::{GRACE, Heard, Link};
use super::modes::Modes;
use super::settings::{Backend, how_to_log_in};
use super::{Opening, Outside, ToolCall};
use crate::mcp::render;
use crate::sandbox::{MAX_OUTPUT_BYTES, Policy, Process};

const SILENCE_AT_START: Duration = Duration::from_secs(60);
const SILENCE_IN_A_TURN: Duration = Duration::from_secs(15 * 60);

pub(super) struct Session {
    name: String,
    id: SessionId,
    silence: Option<Duration>,
    is_in_turn: bool,
    calls: HashMap<Text, ToolCall>,
    permission: Option<(Vec<PermissionOption>, Responder<RequestPermissionResponse>)>,
    /// The totals that the program last gave, and as much of them as has been booked.
    cost: Option<f64>,
    booked: Usage,
    link: Link,
}

fn plain(value: &impl Serialize) -> Value {
    Value::encode(value).unwrap_or_default()
}

fn failure(name: &str, kind: FailureKind, why: impl std::fmt::Display) -> Failure {
    Failure::new(kind, format!("the agent `{name}` cannot go on: {why}"))
}

/// Starts the program in the sandbox, and gives the workspace with its links worked out.
async fn start(
    backend: &Backend,
    opening: &Opening,
    outside: &Outside,
    call: &Call,
) -> Result<(Link, PathBuf), String> {
    let (settings, setting) = (&outside.settings, &call.setting);
    let fill = |name: &str, written: &str| {
        let filled = render(written, settings, &setting.secrets)?;
        keys_in(name, &filled).into_iter().for_each(|key| setting.secrets.hide(key));
        Ok::<_, String>(filled)
    };
    let (mut args, mut scripts, mut env) = (Vec::<String>::new(), Vec::new(), Vec::new());
    for written in &backend.settings.args {
        let argument = fill(args.last().map_or("", String::as_str), written)?;
        // The program starts in the workspace, but a script is written as it is seen from wf.toml.
        let script = Some(backend.folder.join(&argument))
            .filter(|path| argument.contains(['.', '/']) && path.is_absolute() && path.is_file());
        args.push(script.as_ref().map_or(argument, |path| path.to_string_lossy().into_owned()));
        scripts.extend(script);
    }
    for (name, written) in &backend.settings.env {
        env.push((name.clone(), fill(name, written)?));
    }
    let workspace = setting.folder.join(&*opening.workspace.to_text());
    let policy = Policy::of_tool(&opening.sandbox, &workspace, opening.writes, setting, settings);
    let policy = policy.for_agent(&backend.program, scripts, backend.own_folders(), env);
    let started = Process::start(&policy, &backend.program.to_string_lossy(), args).await;
    let (process, pipes) = started.map_err(|error| error.to_string())?;
    let workspace = workspace.canonicalize().unwrap_or(workspace);
    let (toolbox, setting) = (outside.toolbox.clone(), setting.clone());
    let files = Files { workspace: workspace.clone(), writes: opening.writes, toolbox, setting };
    Ok((Link::to(process, pipes, files).await.ok_or("it closed the connection")?, workspace))
}

impl Session {
    pub(super) async fn open(
        name: &str,
        opening: Opening,
        outside: &Outside,
        call: &Call,
    ) -> Result<(Session, Value), Failure> {
        let unusable = |why| failure(name, FailureKind::Settings, why);
        let backend = Backend::find(name, &outside.settings).map_err(unusable)?;
        let (link, workspace) = start(&backend, &opening, outside, call).await.map_err(unusable)?;
        let mut session = Session {
            name: backend.name,
            id: SessionId::new(opening.session.clone().unwrap_or_default()),
            silence: backend.settings.timeout,
            is_in_turn: false,
            calls: HashMap::new(),
            permission: None,
            cost: None,
            booked: Usage::default(),
            link,
        };
        let files = FileSystemCapabilities::new().read_text_file(true).write_text_file(opening.writes);
        let greeting = InitializeRequest::new(ProtocolVersion::V1)
            .client_capabilities(ClientCapabilities::new().fs(files))
            .client_info(Implementation::new("wf", env!("CARGO_PKG_VERSION")));
        let greeted = session.ask(greeting, call).await?;
        if greeted.protocol_version != ProtocolVersion::V1 {
            let version = plain(&greeted.protocol_version);
            return Err(unusable(format!(
                "it speaks version {version} of the Agent Client Protocol, and `wf` version 1"
            )));
        }
        let (can, id) = (greeted.agent_capabilities, session.id.clone());
        let restored = match opening.session {
            Some(_) if can.session_capabilities.resume.is_some() => session
                .ask(ResumeSessionRequest::new(id, &workspace), call)
                .await
                .map(|it| Modes::of(it.modes, it.config_options))
                .ok(),
            Some(_) if can.load_session => session
                .ask(LoadSessionRequest::new(id, &workspace), call)
                .await
                .map(|it| Modes::of(it.modes, it.config_options))
                .ok(),
            _ => None,
        };
        let (is_restored, modes) = match restored {
            Some(modes) => (true, modes),
            None => {
                let new = session.ask(NewSessionRequest::new(&workspace), call).await?;
                session.id = new.session_id;
                (false, Modes::of(new.modes, new.config_options))
            }
        };
        session.make_it_ask(modes, opening.writes, call).await?;
        // A session that is loaded is told again from its start.
        while session.link.heard.try_recv().is_ok() {}
        let opened = object! {"session": plain(&session.id), "restored": is_restored};
        Ok((session, opened))
    }

    async fn make_it_ask(&mut self, modes: Modes, writes: bool, call: &Call) -> Result<(), Failure> {
        let id = self.id.clone();
        match (modes.wanted(writes), modes.option) {
            (None, _) => Ok(()),
            (Some(mode), None) => self.ask(SetSessionModeRequest::new(id, mode), call).await.map(drop),
            (Some(mode), Some(option)) => {
                self.ask(SetSessionConfigOptionRequest::new(id, option, mode), call).await.map(drop)
            }
        }
    }

    async fn ask<R: JsonRpcRequest>(&mut self, request: R, call: &Call) -> Result<R::Response, Failure> {
        let allowed = self.silence.unwrap_or(SILENCE_AT_START);
        match timeout(allowed, self.link.agent.send_request(request).block_task()).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) => Err(self.refused(error, call).await),
            Err(_) => Err(self.silent(allowed, call).await),
        }
    }

    async fn broken(&mut self, kind: FailureKind, why: String, call: &Call) -> Failure {
        failure(&self.name, kind, why + &self.link.last_words(&call.setting).await)
    }

    async fn silent(&mut self, allowed: Duration, call: &Call) -> Failure {
        let (allowed, name) = (duration::show(allowed), &self.name);
        let why =
            format!("it said nothing for {allowed}, which `timeout` under `[agents.{name}]` in wf.toml can raise");
        self.broken(FailureKind::Timeout, why, call).await
    }

    async fn refused(&mut self, error: Error, call: &Call) -> Failure {
        let (kind, why) = if is_incoming_transport_closed(&error) || is_connection_terminated(&error) {
            (FailureKind::Model, self.link.end().await)
        } else if error.code == ErrorCode::AUTH_REQUIRED {
            (FailureKind::Settings, format!("it is not logged in; {}", how_to_log_in(&self.name)))
        } else {
            let data = error.data.as_ref().map(|data| format!(" ({})", plain(data))).unwrap_or_default();
            (FailureKind::Model, format!("it gave the error `{}`{data}", error.message))
        };
        self.broken(kind, why, call).await
    }

    pub(super) fn say(&mut self, text: &str) -> Value {
        let prompt = PromptRequest::new(self.id.clone(), vec![ContentBlock::Text(TextContent::new(text))]);
        let (sent, hear, turn) =
            (self.link.agent.send_request(prompt), self.link.hear.clone(), self.link.turns.subscribe());
        tokio::spawn(async move {
            let _ = hear.send(Heard::End(sent.block_task().await));
            drop(turn);
        });
        self.is_in_turn = true;
        self.calls.clear();
        object! {}
    }

    /// None if no turn is under way.
    pub(super) async fn listen(&mut self, during: Option<ToolCall>, call: &Call) -> Result<Option<Value>, Failure> {
        if !self.is_in_turn {
            return Ok(None);
        }
        let (mut text, allowed) = (String::new(), self.silence.unwrap_or(SILENCE_IN_A_TURN));
        let (what, which) = loop {
            let running = during.as_ref().and_then(|during| self.calls.get(&during.id));
            if let Some(ended) = running.filter(|it| matches!(it.status.as_str(), Some("completed" | "failed"))) {
                break ("tool", plain(ended));
            }
            let Ok(Some(heard)) = timeout(allowed, self.link.heard.recv()).await else {
                return Err(self.silent(allowed, call).await);
            };
            match heard {
                Heard::Update(update) => {
                    if let Some(begun) = self.take(*update, &mut text, call) {
                        break ("call", plain(&begun));
                    }
                }
                Heard::Permission(asked, responder) => {
                    self.permission = Some((asked.options, responder));
                    break ("permission", plain(&self.note(asked.tool_call)));
                }
                Heard::End(Ok(ended)) => {
                    self.end_turn(&ended, call);
                    break ("stop", plain(&ended.stop_reason));
                }
                Heard::End(Err(error)) => return Err(self.refused(error, call).await),
            }
            if text.len() > MAX_OUTPUT_BYTES {
                let why = format!("its reply is over {} MiB", MAX_OUTPUT_BYTES >> 20);
                return Err(self.broken(FailureKind::Model, why, call).await);
            }
        };
        call.flush();
        Ok(Some(object! {"text": text}.with(what, which)))
    }

    /// Gives the tool call that begins with this update, if one does.
    fn take(&mut self, update: SessionUpdate, text: &mut String, call: &Call) -> Option<ToolCall> {
        match update {
            SessionUpdate::AgentMessageChunk(ContentChunk { content: ContentBlock::Text(piece), .. }) => {
                text.push_str(&piece.text);
                call.report(Progress::Text(piece.text));
            }
            SessionUpdate::AgentThoughtChunk(ContentChunk { content: ContentBlock::Text(piece), .. }) => {
                call.report(Progress::Reasoning(piece.text));
            }
            SessionUpdate::ToolCall(begun) => return Some(self.note(begun.into())),
            SessionUpdate::ToolCallUpdate(update) => drop(self.note(update)),
            SessionUpdate::UsageUpdate(usage) => {
                let dollars = usage.cost.filter(|cost| cost.currency == "USD" && cost.amount >= 0.0);
                self.cost = dollars.map(|cost| cost.amount).or(self.cost);
            }
            _ => {}
        }
        None
    }

    /// The call as all that has been said of it leaves it.
    fn note(&mut self, ToolCallUpdate { tool_call_id, fields, .. }: ToolCallUpdate) -> ToolCall {
        let id = plain(&tool_call_id).to_text();
        let new = || ToolCall { id: id.clone(), title: "a tool".into(), ..ToolCall::default() };
        let known = self.calls.entry(id.clone()).or_insert_with(new);
        fields.title.into_iter().for_each(|title| known.title = title.into());
        fields.kind.iter().for_each(|kind| known.kind = plain(kind));
        fields.raw_input.iter().for_each(|input| known.input = plain(input));
        fields.status.iter().for_each(|status| known.status = plain(status));
        known.clone()
    }

    /// The protocol gives totals for the session. A total that has fallen was for the turn alone.
    fn end_turn(&mut self, ended: &PromptResponse, call: &Call) {
        self.is_in_turn = false;
        let (before, tokens) = (self.booked, ended.usage.as_ref());
        let (input, output) =
            tokens.map_or((before.input_tokens, before.output_tokens), |it| (it.input_tokens, it.output_tokens));
        let more = |now: u64, before| now.checked_sub(before).unwrap_or(now);
        let used = Usage::new(more(input, before.input_tokens), more(output, before.output_tokens), None);
        let cost = self.cost.map(|cost| (cost - before.cost.unwrap_or(0.0)).max(0.0));
        call.spend(if cost.is_some() { Usage { cost, unpriced_tokens: 0, ..used } } else { used });
        self.booked = Usage { cost: self.cost, ..Usage::new(input, output, None) };
    }

    /// None if nothing is asked. One answer is for one call, so an option for all later ones is a last resort.
    pub(super) fn allow(&mut self, is_allowed: bool) -> Option<Value> {
        use PermissionOptionKind::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};
        let (options, responder) = self.permission.take()?;
        let kinds = if is_allowed { [AllowOnce, AllowAlways] } else { [RejectOnce, RejectAlways] };
        let chosen = kinds.iter().find_map(|kind| options.iter().find(|option| option.kind == *kind));
        let outcome = chosen.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
        });
        responder.respond(RequestPermissionResponse::new(outcome)).ok().map(|()| object! {})
    }

    fn send_cancel(&mut self) {
        if self.is_in_turn {
            let _ = self.link.agent.send_notification(CancelNotification::new(self.id.clone()));
        }
        self.permission.take().into_iter().for_each(|(_, responder)| withdraw(responder));
    }

    /// None if the program does not end its turn, and so must be ended itself.
    pub(super) async fn cancel(&mut self, call: &Call) -> Option<Value> {
        self.send_cancel();
        let ending = async {
            while self.is_in_turn {
                match self.link.heard.recv().await? {
                    Heard::Update(_) => {}
                    Heard::Permission(_, responder) => withdraw(responder),
                    Heard::End(ended) => self.end_turn(&ended.ok()?, call),
                }
            }
            Some(object! {})
        };
        timeout(GRACE * 3, ending).await.ok()?
    }
}

fn withdraw(responder: Responder<RequestPermissionResponse>) {
    // It fails only if there is nobody left to hear it.
    let _ = responder.respond(RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled));
}

impl Drop for Session {
    fn drop(&mut self) {
        self.send_cancel();
    }
}
