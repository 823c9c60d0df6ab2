//! A connection to one MCP server, over the pipes of a program or over streamable HTTP.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::watch;
use wf_engine::Secrets;

use super::settings::Reach;
use crate::plugins::settings::key_in;
use crate::sandbox::{Policy, Process};
use crate::settings::Settings;

/// Long enough for `npx` or `uvx` to fetch a server.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const STDERR_BYTES: usize = 8192;
const STDERR_LINES: usize = 5;
/// All of the environment that a server gets unasked.
const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy SSL_CERT_DIR SSL_CERT_FILE";

type Client = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    pub(super) client: Client,
    /// With the end of what it has printed to stderr. It is killed when this is dropped.
    program: Option<(Process, watch::Receiver<Vec<u8>>)>,
}

impl Reach {
    /// With values in place of `{{ … }}`. From then on the run masks the keys among them.
    pub(super) fn filled(&self, settings: &Settings, secrets: &Secrets) -> Result<Reach, String> {
        let fill = |name: &str, written: &str| {
            key_in(name, written).into_iter().for_each(|key| secrets.hide(key));
            let mut pieces = written.split("{{");
            let mut filled = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let read = piece.split_once("}}").and_then(|(read, after)| Some((read.trim().split_once('.')?, after)));
                let Some(((root @ ("secret" | "env"), variable), after)) = read else {
                    return Err("its settings can only hold `{{ secret.NAME }}` and `{{ env.NAME }}`".to_owned());
                };
                let value = settings.var(variable);
                let value =
                    value.ok_or_else(|| format!("`{variable}` is not set; set it in the environment or `.env`"))?;
                if root == "secret" {
                    secrets.hide(&value);
                }
                filled.extend([&value, after]);
            }
            Ok(filled)
        };
        let pairs = |pairs: &[(String, String)]| {
            pairs.iter().map(|(name, value)| Ok((name.clone(), fill(name, value)?))).collect::<Result<Vec<_>, String>>()
        };
        Ok(match self {
            Reach::Program { command, args, env } => Reach::Program {
                command: fill("", command)?,
                args: args.iter().map(|argument| fill("", argument)).collect::<Result<_, _>>()?,
                env: pairs(env)?,
            },
            Reach::Http { url, headers } => Reach::Http { url: fill("", url)?, headers: pairs(headers)? },
        })
    }
}

impl Connection {
    /// A program is started in `folder`.
    pub(super) async fn open(reach: Reach, folder: &Path) -> Result<Connection, String> {
        match reach {
            Reach::Program { command, args, env } => {
                let inherited =
                    INHERITED.split(' ').filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
                let policy = Policy::unconfined(folder, inherited.chain(env).collect::<BTreeMap<_, _>>());
                let (process, pipes) =
                    Process::start(&policy, &command, args).await.map_err(|error| error.to_string())?;
                let stderr = keep_end_of(pipes.stderr);
                match greet((pipes.stdout, pipes.stdin)).await {
                    Ok(client) => Ok(Connection { client, program: Some((process, stderr)) }),
                    Err(why) => Err(why + &last_words(stderr).await),
                }
            }
            Reach::Http { url, headers } => {
                let header = |(name, value): &(String, String)| {
                    name.parse().ok().zip(value.parse().ok()).ok_or_else(|| format!("the header `{name}` is not valid"))
                };
                let headers = headers.iter().map(header).collect::<Result<HashMap<_, _>, _>>()?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
                // A URL may hold a key, and the client's errors quote it.
                let client = greet(StreamableHttpClientTransport::from_config(config)).await;
                Ok(Connection { client: client.map_err(|why| without_urls(&why))?, program: None })
            }
        }
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.client.is_closed() && !self.client.peer().is_transport_closed()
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
) -> Result<Client, String> {
    let client = ClientConfig::new(ClientCapabilities::default(), Implementation::new("wf", env!("CARGO_PKG_VERSION")));
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    match tokio::time::timeout(START_TIMEOUT, client.serve_with_lifecycle(transport, lifecycle)).await {
        // The client's own message spells out the transport's Rust type.
        Ok(Err(ClientInitializeError::TransportError { error, .. })) => {
            Err(format!("it cannot be reached: {}", error.error))
        }
        Ok(greeted) => greeted.map_err(|error| error.to_string()),
        Err(_) => Err(format!("it gave no answer in {} seconds", START_TIMEOUT.as_secs())),
    }
}

/// Reads all of it, since a server stalls when nobody does.
fn keep_end_of(mut stderr: ChildStderr) -> watch::Receiver<Vec<u8>> {
    let (sender, receiver) = watch::channel(Vec::new());
    tokio::spawn(async move {
        let mut piece = Vec::with_capacity(STDERR_BYTES);
        while stderr.read_buf(&mut piece).await.is_ok_and(|length| length > 0) {
            sender.send_modify(|kept| {
                kept.append(&mut piece);
                // Whole lines go, so that no key is cut into a part that would not be masked.
                if let Some(excess) = kept.len().checked_sub(STDERR_BYTES) {
                    let line_end = kept.iter().skip(excess).position(|byte| *byte == b'\n');
                    kept.drain(..line_end.map_or(kept.len(), |end| excess + end));
                }
            });
        }
    });
    receiver
}

async fn last_words(mut stderr: watch::Receiver<Vec<u8>>) -> String {
    let ended = async { while stderr.changed().await.is_ok() {} };
    // One that still runs has printed all that matters by then.
    let _ = tokio::time::timeout(Duration::from_millis(500), ended).await;
    let printed = String::from_utf8_lossy(&stderr.borrow()).into_owned();
    let mut lines: Vec<&str> = printed.trim().lines().rev().take(STDERR_LINES).collect();
    lines.reverse();
    if lines.is_empty() { String::new() } else { format!("; it last printed:\n{}", lines.join("\n")) }
}
