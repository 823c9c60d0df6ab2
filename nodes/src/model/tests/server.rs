//! A model server that gives its scripted answers in turn, and then repeats the last.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone)]
pub(super) struct Answer {
    status: u16,
    headers: String,
    body: String,
    end: End,
}

#[derive(Clone)]
enum End {
    Whole,
    Cut,
    /// Sends this text again and again.
    Never(&'static str),
}

impl Answer {
    pub(super) fn raw(status: u16, body: impl ToString) -> Answer {
        Answer { status, headers: String::new(), body: body.to_string(), end: End::Whole }
    }

    pub(super) fn error(status: u16, message: &str) -> Answer {
        Answer::raw(status, json!({"error": {"message": message}}))
    }

    pub(super) fn events(events: &[Json]) -> Answer {
        Answer::raw(200, events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
    }

    /// A stream of one piece, which reports 100 tokens in and 20 out.
    pub(super) fn delta(delta: Json, finish_reason: &str) -> Answer {
        let usage = json!({"usage": {"prompt_tokens": 100, "completion_tokens": 20}});
        let answer = Answer::events(&[json!({"choices": [{"delta": delta, "finish_reason": finish_reason}]}), usage]);
        Answer { body: answer.body + "data: [DONE]\n\n", ..answer }
    }

    pub(super) fn says(text: &str) -> Answer {
        Answer::delta(json!({"content": text}), "stop")
    }

    pub(super) fn header(self, line: &str) -> Answer {
        Answer { headers: format!("{}{line}\r\n", self.headers), ..self }
    }

    pub(super) fn cut(self) -> Answer {
        Answer { end: End::Cut, ..self }
    }

    pub(super) fn then_forever(self, text: &'static str) -> Answer {
        Answer { end: End::Never(text), ..self }
    }
}

#[derive(Clone)]
pub(super) struct Seen {
    /// The request line and the headers.
    pub(super) head: String,
    pub(super) body: Json,
    pub(super) connection: usize,
}

pub(super) struct Server {
    /// It ends in `/v1`.
    pub(super) url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub(super) async fn start(script: impl Into<Arc<[Answer]>>) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Server { url: format!("http://{}/v1", listener.local_addr().unwrap()), seen: Arc::default() };
        let (script, seen) = (script.into(), Arc::clone(&server.seen));
        tokio::spawn(async move {
            for connection in 0_usize.. {
                let (stream, _) = listener.accept().await.unwrap();
                stream.set_nodelay(true).unwrap();
                tokio::spawn(serve(BufReader::new(stream), connection, Arc::clone(&script), Arc::clone(&seen)));
            }
        });
        server
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    /// One field of each request's body.
    pub(super) fn sent(&self, field: &str) -> Json {
        self.seen().iter().map(|seen| seen.body[field].clone()).collect()
    }
}

async fn serve(
    mut stream: BufReader<TcpStream>,
    connection: usize,
    script: Arc<[Answer]>,
    seen: Arc<Mutex<Vec<Seen>>>,
) -> Option<()> {
    let chunk = |text: &str| if text.is_empty() { String::new() } else { format!("{:x}\r\n{text}\r\n", text.len()) };
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).await.ok().filter(|read| *read > 0)?;
        }
        let mut body = vec![0; head.lines().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?];
        stream.read_exact(&mut body).await.ok()?;
        let Answer { status, headers, body, end } = {
            let mut seen = seen.lock().unwrap();
            seen.push(Seen { head, body: serde_json::from_slice(&body).unwrap(), connection });
            &script[seen.len().min(script.len()) - 1]
        };
        let start = format!("HTTP/1.1 {status} X\r\ntransfer-encoding: chunked\r\n{headers}\r\n{}", chunk(body));
        let last = if matches!(end, End::Whole) { "0\r\n\r\n" } else { "" };
        stream.write_all((start + last).as_bytes()).await.ok()?;
        match end {
            End::Whole => {}
            End::Cut => return None,
            End::Never(text) => loop {
                stream.write_all(chunk(text).as_bytes()).await.ok()?;
                tokio::time::sleep(Duration::from_millis(1)).await;
            },
        }
    }
}
