//! A connection to one MCP server, over the pipes of a program or over streamable HTTP.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::{ClientCapabilities, ClientConfig, ClientRequest, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RoleClient, RunningService, serve_client_with_lifecycle_and_ct,
};
use rmcp::transport::IntoTransport;
use tokio::sync::watch;

use super::ending::ENDING;
use super::http::{Http, Undelivered};
use super::settings::Reach;
use crate::sandbox::{Policy, Process, Tail, keep_end_of, last_words};

/// Long enough for `npx` or `uvx` to fetch a server.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const PING_TIMEOUT: Duration = Duration::from_secs(3);

type Client = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    pub(super) client: Client,
    /// With the end of what it has printed to stderr. It is killed when this is dropped.
    program: Option<(Process, watch::Receiver<Tail>)>,
    http: Option<Http>,
    /// A request has gone unanswered, so the server may hang.
    is_in_doubt: AtomicBool,
}

struct Unopened {
    why: String,
    /// Another way of opening may do better.
    was_refused: bool,
}

impl From<String> for Unopened {
    fn from(why: String) -> Unopened {
        Unopened { why, was_refused: false }
    }
}

/// Raises the flag when it is dropped, as it is when a request is given up.
struct Doubt<'a>(Option<&'a AtomicBool>);

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
    }
}

impl Connection {
    /// A program is started in `folder`.
    pub(super) async fn open(reach: Reach, folder: &Path, timeout: Option<Duration>) -> Result<Connection, String> {
        let timeout = timeout.unwrap_or(START_TIMEOUT);
        // The older opening comes first: many older servers meet the newer one with silence, nonsense or a crash.
        match Connection::open_by(ClientLifecycleMode::Initialize, &reach, folder, timeout).await {
            Err(Unopened { why, was_refused: true }) => {
                let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                Connection::open_by(newer, &reach, folder, timeout).await.map_err(|_| why)
            }
            opened => opened.map_err(|unopened| unopened.why),
        }
    }

    async fn open_by(
        opening: ClientLifecycleMode,
        reach: &Reach,
        folder: &Path,
        timeout: Duration,
    ) -> Result<Connection, Unopened> {
        let (client, program, http) = match reach {
            Reach::Program { command, args, env, .. } => {
                if !folder.is_dir() {
                    return Err(format!("there is no folder `{}` to start it in", folder.display()).into());
                }
                let policy = Policy::unconfined(folder, env.iter().cloned().collect());
                let (process, pipes) =
                    Process::start(&policy, command, args.clone()).await.map_err(|error| error.to_string())?;
                let stderr = keep_end_of(pipes.stderr);
                match greet((pipes.stdout, pipes.stdin), opening, timeout).await {
                    Ok(client) => (client, Some((process, stderr)), None),
                    Err(unopened) => {
                        return Err(Unopened { why: unopened.why + &last_words(stderr).await, ..unopened });
                    }
                }
            }
            Reach::Http { url, headers } => {
                let (http, transport) = Http::to(url, headers)?;
                let client = greet(transport, opening, timeout).await;
                // A URL may hold a key, and the client's errors quote it.
                (
                    client.map_err(|unopened| Unopened { why: without_urls(&unopened.why), ..unopened })?,
                    None,
                    Some(http),
                )
            }
        };
        Ok(Connection { client, program, http, is_in_doubt: false.into() })
    }

    /// Awaits a request of `client`.
    pub(super) async fn hear<T>(
        &self,
        request: impl Future<Output = Result<T, ServiceError>>,
        timeout: Option<Duration>,
    ) -> Result<T, ServiceError> {
        let mut doubt = Doubt(Some(&self.is_in_doubt));
        let reply = match timeout {
            Some(timeout) => {
                tokio::time::timeout(timeout, request).await.unwrap_or(Err(ServiceError::Timeout { timeout }))
            }
            None => request.await,
        };
        if matches!(reply, Ok(_) | Err(ServiceError::McpError(_))) {
            doubt.0 = None;
        }
        reply
    }

    pub(super) async fn is_alive(&self) -> bool {
        if self.client.is_closed() || self.client.peer().is_transport_closed() {
            return false;
        }
        if !self.is_in_doubt.swap(false, Ordering::Relaxed) {
            return true;
        }
        // A refusal is a sign of life too.
        let ping = self.client.send_request(ClientRequest::PingRequest(Default::default()));
        matches!(self.hear(ping, Some(PING_TIMEOUT)).await, Ok(_) | Err(ServiceError::McpError(_)))
    }

    pub(super) fn was_flooded(&self) -> bool {
        self.http.as_ref().is_some_and(Http::was_flooded)
    }

    /// To follow a message about a connection that broke.
    pub(super) async fn last_words(&self) -> String {
        match &self.program {
            Some((_, stderr)) => last_words(stderr.clone()).await,
            None => String::new(),
        }
    }
}

/// `text` with each URL cut down to its origin.
pub(super) fn without_urls(text: &str) -> String {
    let word = |word: &str| match word.find("http").and_then(|at| url::Url::parse(word.get(at..)?).ok()) {
        Some(url) if url.has_host() => url.origin().ascii_serialization(),
        _ => word.to_owned(),
    };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

async fn greet<E: std::error::Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    opening: ClientLifecycleMode,
    timeout: Duration,
) -> Result<Client, Unopened> {
    let client = ClientConfig::new(ClientCapabilities::default(), Implementation::new("wf", env!("CARGO_PKG_VERSION")))
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
    let greeting = serve_client_with_lifecycle_and_ct(client, transport, opening, ENDING.child_token());
    let greeted = tokio::time::timeout(timeout, greeting).await;
    greeted.map_err(|_| format!("it gave no answer in {}", wf_dsl::duration::show(timeout)))?.map_err(|error| {
        match error {
            ClientInitializeError::ConnectionClosed(_) => "it closed the connection".to_owned().into(),
            ClientInitializeError::TransportError { error, .. } => {
                Unopened { why: format!("it cannot be reached: {}", Undelivered::from(error).why), was_refused: true }
            }
            other => Unopened { why: other.to_string(), was_refused: true },
        }
    })
}
