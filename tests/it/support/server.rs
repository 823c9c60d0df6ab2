use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// Answers each request with what its handler gives, on a thread for each connection.
pub struct Server {
    port: u16,
    received: Arc<Mutex<Vec<Received>>>,
}

#[derive(Debug, Clone)]
pub struct Received {
    pub method: String,
    /// With its query.
    pub path: String,
    /// By their names in lower case. The values of a repeated one are joined.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// The body as it came, for one that is no text.
    pub bytes: Vec<u8>,
}

pub enum Response {
    Whole {
        status: u16,
        content_type: &'static str,
        body: String,
    },
    /// Drops the connection with no answer.
    HangUp,
    /// Writes these bytes, head and all, until the client leaves; then drops the connection.
    Raw(Box<dyn Read + Send>),
    /// A model's reply that streams each piece as it comes, and ends when the sender is dropped.
    Pieces(std::sync::mpsc::Receiver<String>),
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Of a request to a model: the content of each message.
    pub fn said(&self) -> Vec<String> {
        let messages = self.json()["messages"].as_array().unwrap().clone();
        messages.iter().map(|message| message["content"].as_str().unwrap_or_default().to_owned()).collect()
    }
}

impl Response {
    pub fn json(status: u16, body: &Value) -> Response {
        Response::Whole { status, content_type: "application/json", body: body.to_string() }
    }

    /// A model's reply, which costs 100 tokens in and 20 out.
    pub fn reply(text: &str) -> Response {
        Response::message(&json!({"role": "assistant", "content": text}))
    }

    /// A model's reply that calls these tools with these arguments.
    pub fn calls(calls: &[(&str, Value)]) -> Response {
        let call = |(name, arguments): &(&str, Value)| json!({"type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
        Response::message(&json!({"role": "assistant", "tool_calls": calls.iter().map(call).collect::<Vec<_>>()}))
    }

    fn message(message: &Value) -> Response {
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 20});
        Response::json(200, &json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}))
    }
}

impl Server {
    pub fn new(handler: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server { port: listener.local_addr().unwrap().port(), received: Arc::default() };
        let (handler, received) = (Arc::new(handler), server.received.clone());
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let (handler, received) = (handler.clone(), received.clone());
                std::thread::spawn(move || serve(connection, &*handler, &received));
            }
        });
        server
    }

    /// Gives these responses in turn, and refuses any request after them.
    pub fn scripted(responses: impl IntoIterator<Item = Response>) -> Server {
        let responses = Mutex::new(responses.into_iter().collect::<Vec<_>>().into_iter());
        let spent = || Response::json(400, &json!({"error": {"message": "the script has no more replies"}}));
        Server::new(move |_| responses.lock().unwrap().next().unwrap_or_else(spent))
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

/// Gives none when the client has gone.
fn serve(mut connection: TcpStream, handler: &dyn Fn(&Received) -> Response, log: &Mutex<Vec<Received>>) -> Option<()> {
    connection.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(connection.try_clone().ok()?);
    loop {
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut first = head.first()?.split(' ').map(str::to_owned);
        let header = |line: &String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let mut headers = HashMap::<String, String>::new();
        for (name, value) in head.iter().skip(1).filter_map(header) {
            headers.entry(name).and_modify(|earlier| *earlier += &format!(", {value}")).or_insert(value);
        }
        let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
        reader.read_exact(&mut body).ok()?;
        let request = Received {
            method: first.next()?,
            path: first.next()?,
            headers,
            body: String::from_utf8_lossy(&body).into_owned(),
            bytes: body,
        };
        log.lock().unwrap().push(request.clone());
        let response = handler(&request);
        if let Response::Pieces(pieces) = response {
            return super::live::stream(&mut connection, pieces).ok();
        }
        if let Response::Raw(mut bytes) = response {
            return std::io::copy(&mut bytes, &mut connection).ok().map(drop);
        }
        let Response::Whole { status, content_type, body } = response else { return None };
        let response = format!(
            "HTTP/1.1 {status} Scripted\r\ncontent-type: {content_type}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        connection.write_all(response.as_bytes()).ok()?;
    }
}
