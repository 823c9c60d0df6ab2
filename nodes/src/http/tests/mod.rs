//! Every request here goes to a loopback server that the test starts.

mod answers;
mod requests;
mod trust;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use hyper_util::client::proxy::matcher::Matcher;
use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use wf_engine::FailureKind;

use super::*;

/// Gives its replies in order, one to each request. An empty one hangs up, and past the last it stays silent.
struct Server {
    port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
}

#[derive(Debug, Clone)]
struct Seen {
    head: String,
    body: String,
}

impl Seen {
    fn line(&self) -> &str {
        self.head.split(" HTTP/").next().unwrap()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}

fn ok() -> Vec<u8> {
    reply(200, &[], "ok")
}

fn redirect(status: u16, to: &str) -> Vec<u8> {
    reply(status, &[&format!("Location: {to}")], "")
}

impl Server {
    async fn start(replies: impl Into<Vec<Vec<u8>>>) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Server { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let (replies, seen) = (Arc::new(replies.into()), server.seen.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(BufReader::new(stream), replies.clone(), seen.clone()));
            }
        });
        server
    }

    fn at(&self, host: &str, path: &str) -> String {
        format!("http://{host}:{}{path}", self.port)
    }

    /// A trusted URL, as the compiler gives it.
    fn url(&self, path: &str) -> Json {
        json!({"text": self.at("127.0.0.1", path), "trusted": true})
    }

    fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

async fn serve(
    mut stream: BufReader<TcpStream>,
    replies: Arc<Vec<Vec<u8>>>,
    all: Arc<Mutex<Vec<Seen>>>,
) -> io::Result<()> {
    loop {
        let mut seen = Seen { head: String::new(), body: String::new() };
        while !seen.head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut seen.head).await? == 0 {
                return Ok(());
            }
        }
        let length = seen.header("content-length").map_or(0, |length| length.parse().unwrap());
        (&mut stream).take(length).read_to_string(&mut seen.body).await?;
        let reply = {
            let mut all = all.lock().unwrap();
            all.push(seen);
            replies.get(all.len() - 1)
        };
        let Some(reply) = reply else { return std::future::pending().await };
        stream.write_all(reply).await?;
        if reply.is_empty() || String::from_utf8_lossy(reply).contains("Connection: close") {
            return Ok(());
        }
    }
}

struct Caller {
    http: Http,
    call: Call,
}

impl Caller {
    fn new() -> Caller {
        Caller::with(|_| {})
    }

    /// It knows no proxy of this machine, and every name but `unknown.test` is loopback to its guard.
    fn with(change: impl FnOnce(&mut Network)) -> Caller {
        let mut network = Network::system();
        network.proxies = Matcher::builder().build_lossy();
        network.guard.look_up = |host| {
            let found = (host != "unknown.test").then(|| vec![SocketAddr::from(([127, 0, 0, 1], 0))]);
            Box::pin(async { found.ok_or(io::ErrorKind::NotFound.into()) })
        };
        change(&mut network);
        Caller { http: Http { network: network.into() }, call: Call::alone(".") }
    }

    fn hiding(self, secret: &str) -> Caller {
        self.call.setting.secrets.hide(secret);
        self
    }

    /// The node's output, masked as the driver does it.
    async fn send(&self, arguments: Json) -> Result<Json, Failure> {
        let result = self.http.perform(&Value::encode(&arguments).unwrap(), &self.call).await?;
        Ok(output(&self.call.setting.secrets.mask(&result)).decode().unwrap())
    }

    async fn fails(&self, arguments: Json, words: &str) -> Failure {
        let failure = self.send(arguments).await.expect_err(words);
        assert!(failure.message.contains(words), "{failure}");
        failure
    }
}
