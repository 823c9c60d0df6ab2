//! Stands before async-lsp, which allocates whatever length a message claims, and reads a header to any length.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

const MAX_MESSAGE_MB: u64 = 64;
const MAX_HEADER_BYTES: u64 = 4096;

/// Passes messages on. It ends only at one that is too large, and says so.
pub(super) async fn excess(from: impl AsyncRead + Unpin, to: impl AsyncWrite + Unpin) -> String {
    match pass(from, to).await {
        Ok(Some(excess)) => excess,
        // `to` is closed now, which its reader finds after the last messages.
        Ok(None) | Err(_) => std::future::pending().await,
    }
}

async fn pass(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<Option<String>> {
    let (mut from, mut length) = (BufReader::new(from), 0);
    loop {
        let mut header = String::new();
        match (&mut from).take(MAX_HEADER_BYTES).read_line(&mut header).await? as u64 {
            0 => return Ok(None),
            MAX_HEADER_BYTES => return Ok(Some(format!("it sent a header of {MAX_HEADER_BYTES} bytes or more"))),
            _ => {}
        }
        if let Some(claimed) = header.to_ascii_lowercase().strip_prefix("content-length:") {
            // What is no number is left for async-lsp to refuse.
            length = claimed.trim().parse().unwrap_or(0);
        }
        if length > MAX_MESSAGE_MB << 20 {
            return Ok(Some(format!("it sent a message of more than {MAX_MESSAGE_MB} MB")));
        }
        to.write_all(header.as_bytes()).await?;
        if header == "\r\n" {
            tokio::io::copy_buf(&mut (&mut from).take(std::mem::take(&mut length)), &mut to).await?;
        }
    }
}
