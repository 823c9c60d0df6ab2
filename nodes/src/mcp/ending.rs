//! Ends the sessions of this process. rmcp sends each one's `DELETE` from a task, which an exit would cut off.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

const PATIENCE: Duration = Duration::from_secs(2);

/// The parent of each client's token.
pub(super) static ENDING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
/// Each transport over HTTP holds a receiver until it has ended its session.
pub(super) static SESSIONS: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Tells the MCP servers that their sessions are over, and waits briefly for that. A program calls it before it ends:
/// no MCP server can be used afterwards.
pub async fn end_mcp_sessions() {
    ENDING.cancel();
    let _ = tokio::time::timeout(PATIENCE, SESSIONS.closed()).await;
}
