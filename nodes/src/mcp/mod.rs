//! The client of MCP servers. Each has one connection, made at its first use and again when it has died or hangs.

mod connection;
mod ending;
mod http;
mod listing;
pub(crate) mod settings;
mod sources;
mod variables;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures_util::future::try_join_all;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode};
use tokio::sync::Mutex;
use wf_dsl::{Plan, Value, duration};
use wf_engine::{BoxFuture, Call, Effect, Failure, FailureKind, Setting};

use self::connection::{Connection, without_urls};
pub use self::ending::end_mcp_sessions;
use self::http::Undelivered;
pub(crate) use self::listing::{completed, covers, listing, meant};
use self::settings::Reach;
use self::sources::{Declared, Sources};
pub(crate) use self::variables::render;
use crate::plugins;
use crate::settings::Settings;
use crate::tools::ToolOutput;

/// In place of a server's name or a tool's.
const ALL: &str = "*";
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_FAILURE: usize = 10_000;
const FLOODED: &str = "its reply is over 16 MB";

type Slot = Arc<Mutex<Option<Arc<Connection>>>>;

#[derive(Clone)]
pub(crate) struct Servers {
    settings: Arc<Settings>,
    /// By name, settings and folder, since two files may mean different servers by one name.
    connections: Arc<DashMap<(String, Reach, PathBuf), Slot>>,
}

impl Declared {
    fn timeout(&self) -> Option<Duration> {
        self.settings.as_ref().ok()?.timeout
    }
}

impl Servers {
    pub(crate) fn new(settings: Arc<Settings>) -> Servers {
        Servers { settings, connections: Arc::default() }
    }

    /// `plugin` is `{mcp, from}`.
    pub(crate) async fn call(
        &self,
        plugin: &Value,
        tool: &str,
        arguments: &Value,
        call: &Call,
    ) -> Result<ToolOutput, Failure> {
        let server = Sources::read(plugin.field("from"), &self.settings, false).named(&plugin.field("mcp").to_text());
        let connection = self.connection(&server, &call.setting).await?;
        let parameters =
            CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.decode().map_err(Failure::bug)?);
        let result = match connection.hear(connection.client.call_tool(parameters), server.timeout()).await {
            Ok(result) => Value::encode(&result).map_err(Failure::bug)?.within_limits()?,
            Err(error) => return Err(broken(&server.name, &connection, error, &call.setting).await),
        };
        let parts: Vec<String> = result.field("content").items().iter().map(as_text).collect();
        let text = parts.join("\n");
        if result.field("isError").is_true() {
            return Err(refusal(&text, &call.setting));
        }
        Ok(match result.get("structuredContent") {
            Some(data) => ToolOutput { text: if text.is_empty() { data.to_json() } else { text }, data: data.clone() },
            None if result.field("content").items().iter().all(|part| part.get("text").is_some()) => {
                plugins::output(text.into())
            }
            None => ToolOutput { text, data: result.field("content").clone() },
        })
    }

    /// The tools of a server that the settings declare.
    pub(crate) async fn tools_of(&self, name: &str, call: &Call) -> Result<Value, Failure> {
        self.tools(&Sources::read(&Value::Null, &self.settings, false).named(name), call).await
    }

    async fn tools(&self, server: &Declared, call: &Call) -> Result<Value, Failure> {
        let connection = self.connection(server, &call.setting).await?;
        match connection.hear(connection.client.list_all_tools(), server.timeout().or(Some(LISTING_TIMEOUT))).await {
            Ok(tools) => Value::encode(&tools).map_err(Failure::bug),
            // It has only prompts or resources.
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => Ok(Value::Null),
            Err(error) => {
                Err(Failure { uncertain: false, ..broken(&server.name, &connection, error, &call.setting).await })
            }
        }
    }

    async fn connection(&self, server: &Declared, setting: &Setting) -> Result<Arc<Connection>, Failure> {
        let name = &server.name;
        let unusable = |kind, why: String| Failure::new(kind, format!("cannot use the MCP server `{name}`: {why}"));
        // Also when the connection is there, since each run masks for itself.
        let reach = server.settings.clone().and_then(|written| written.filled(&self.settings, &setting.secrets));
        let reach = reach.map_err(|why| unusable(FailureKind::Settings, why))?;
        let cwd = if let Reach::Program { cwd, .. } = &reach { cwd.as_str() } else { "" };
        let folder = setting.folder.join(&server.folder).join(cwd);
        let slot = self.connections.entry((name.clone(), reach.clone(), folder.clone())).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(connection) = slot.as_ref()
            && connection.is_alive().await
        {
            return Ok(connection.clone());
        }
        *slot = None;
        let opened = Connection::open(reach, &folder, server.timeout()).await;
        Ok(slot.insert(opened.map_err(|why| unusable(FailureKind::Tool, why))?.into()).clone())
    }

    /// Starts each of `needed`, which are `{mcp, from}`.
    async fn start(&self, needed: &[Value], setting: &Setting) -> Result<(), Failure> {
        let mut servers = Vec::new();
        for server in needed {
            let sources = Sources::read(server.field("from"), &self.settings, false);
            match (&*server.field("mcp").to_text(), sources.faults.first()) {
                (ALL, Some(fault)) => return Err(Failure::new(FailureKind::Settings, fault.clone())),
                (ALL, None) => servers.extend(sources.servers),
                (name, _) => servers.push(sources.named(name)),
            }
        }
        let started = try_join_all(servers.iter().map(|server| self.connection(server, setting))).await;
        started.map(drop).map_err(|failure| Failure { message: setting.secrets.mask_text(&failure.message), ..failure })
    }
}

/// Masked first, since a cut could leave the start of a key that no longer looks like one.
fn refusal(text: &str, setting: &Setting) -> Failure {
    let mut text = setting.secrets.mask_text(text);
    if let Some((end, _)) = text.char_indices().nth(LONGEST_FAILURE) {
        text.replace_range(end.., "…");
    }
    Failure::new(FailureKind::Tool, text)
}

async fn broken(server: &str, connection: &Connection, error: ServiceError, setting: &Setting) -> Failure {
    if let ServiceError::McpError(error) = error {
        return refusal(&format!("the MCP server `{server}` answered: {}", error.message), setting);
    }
    let (mut uncertain, mut retry_after_ms) = (true, None);
    let why = match error {
        ServiceError::TransportSend(error) => {
            let undelivered = Undelivered::from(error);
            (uncertain, retry_after_ms) = (undelivered.uncertain, undelivered.retry_after.map(duration::millis));
            undelivered.why
        }
        ServiceError::TransportClosed if connection.was_flooded() => FLOODED.to_owned(),
        ServiceError::Timeout { timeout } => format!("it timed out after {}", duration::show(timeout)),
        ServiceError::ResponseTooLarge { max_line_length } => format!("its reply is over {} MB", max_line_length >> 20),
        ServiceError::UnexpectedResponse => "its reply is malformed".to_owned(),
        other => other.to_string(),
    };
    let (why, printed) = (without_urls(&why), connection.last_words().await);
    let message = format!("the MCP server `{server}` gave no result: {why}{printed}");
    Failure { uncertain, retry_after_ms, ..refusal(&message, setting) }
}

/// A part of a result, for a model. An image or a sound is only named.
fn as_text(part: &Value) -> String {
    let content = part.get("resource").unwrap_or(part);
    match (content.get("text"), content.get("uri").or(content.get("mimeType"))) {
        (Some(text), _) => text.to_string(),
        (None, what) => format!("[{}: {}]", part.field("type"), what.cloned().unwrap_or_default()),
    }
}

impl Effect for Servers {
    fn perform<'a>(&'a self, request: &'a Value, call: &'a Call) -> BoxFuture<'a, Result<Value, Failure>> {
        Box::pin(self.list(request, call))
    }

    fn probe(&self, plan: &Plan, setting: &Arc<Setting>) -> Option<BoxFuture<'static, Result<(), Failure>>> {
        if plan.servers.is_empty() {
            return None;
        }
        let (servers, needed, setting) = (self.clone(), plan.servers.clone(), setting.clone());
        Some(Box::pin(async move { servers.start(&needed, &setting).await }))
    }

    fn summary(&self, _: &Value, _: &Setting) -> String {
        "list tools".to_owned()
    }
}
