//! `wf serve`, as its clients see it.

mod confinement;
mod editing;
// The library has no test program of its own.
#[path = "../../src/server/faults.rs"]
mod faults;
mod goals;
mod guards;
mod hooks;
mod keys;
mod openai;
mod peers;
mod previews;
mod restarts;
mod runs;
mod talking;
mod ticks;

use std::io::{BufRead as _, BufReader, Lines};
use std::process::{Child, Command};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::support::{Done, PATIENCE, Project};

const TOKEN: &str = "a-token-for-tests-0123";
const GREET: &str =
    "description: Greets.\ninputs: {query: string}\nnodes:\n  greet: {text: 'Hello, {{ input.query }}!'}\n";
const ASK: &str = "nodes:
  first: {text: one, next: check}
  check: {ask: {prompt: Go on?, options: ['yes', 'no']}, next: last}
  last: {text: 'said {{ check.answer }}'}";

/// A server on a free port of the loopback interface. Dropping it kills it.
struct Served {
    child: Option<Child>,
    url: String,
    token: String,
    client: Client,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    body: Value,
}

impl Reply {
    #[track_caller]
    fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    fn refuses(self, status: u16, words: &str) -> Value {
        let error = self.is(status)["error"].clone();
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
        error
    }
}

fn sent(request: RequestBuilder) -> Reply {
    let response = request.send().unwrap();
    let (status, text) = (response.status().as_u16(), response.text().unwrap());
    Reply { status, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
}

impl Served {
    fn new(project: &Project) -> Served {
        Served::with(project, &[])
    }

    fn with(project: &Project, flags: &[&str]) -> Served {
        Served::by(&mut project.command(&[&["serve", "--port", "0"], flags].concat()))
    }

    fn by(command: &mut Command) -> Served {
        let mut child = command.env("WF_TOKEN", TOKEN).spawn().unwrap();
        let link = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Served::at(child, &link)
    }

    fn at(child: Child, link: &str) -> Served {
        let (url, token) = link.split_once("/#token=").unwrap();
        assert!(url.starts_with("http://127.0.0.1:"), "{link}");
        let client = Client::builder().no_proxy().timeout(PATIENCE).build().unwrap();
        Served { child: Some(child), url: url.to_owned(), token: token.to_owned(), client }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    fn get(&self, path: &str) -> Reply {
        sent(self.request(Method::GET, path))
    }

    fn post(&self, path: &str, body: Value) -> Reply {
        sent(self.request(Method::POST, path).json(&body))
    }

    fn put(&self, path: &str, body: Value) -> Reply {
        sent(self.request(Method::PUT, path).json(&body))
    }

    /// Starts `w.yaml` as the run `r`.
    fn start(&self, input: Value) -> Events {
        assert_eq!(
            self.post("/api/runs", json!({"workflow": "w", "id": "r", "input": input})).is(200),
            json!({"run": "r"})
        );
        self.follow("r", 0)
    }

    fn follow(&self, run: &str, last: u64) -> Events {
        Events::of(self.request(Method::GET, &format!("/api/runs/{run}/events")).header("last-event-id", last))
    }

    /// The last event of a run that ends.
    fn end_of(&self, run: &str) -> Value {
        self.follow(run, 0).last().unwrap()
    }

    fn interrupt(mut self) -> Done {
        let child = self.child.take().unwrap();
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT).unwrap();
        child.wait_with_output().unwrap().into()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = (child.kill(), child.wait());
        }
    }
}

/// The data of each, with any id under `#`.
struct Events(Lines<BufReader<Response>>);

impl Events {
    fn of(request: RequestBuilder) -> Events {
        Events(BufReader::new(request.send().unwrap().error_for_status().unwrap()).lines())
    }

    /// All up to the first of this kind, which is the last.
    #[track_caller]
    fn until(&mut self, kind: &str) -> Vec<Value> {
        let mut events = Vec::new();
        for event in self {
            events.push(event);
            if events.last().unwrap()["event"] == kind {
                return events;
            }
        }
        panic!("no `{kind}` in {events:?}");
    }

    #[track_caller]
    fn first(&mut self, kind: &str) -> Value {
        self.until(kind).pop().unwrap()
    }
}

impl Iterator for Events {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let mut id = None;
        loop {
            match self.0.next()?.ok()?.split_once(": ") {
                Some(("id", number)) => id = number.parse::<u64>().ok(),
                Some(("data", data)) => {
                    let mut event = serde_json::from_str(data).unwrap_or(json!(data));
                    id.into_iter().for_each(|id| event["#"] = id.into());
                    return Some(event);
                }
                _ => {}
            }
        }
    }
}

/// Less their times, as a run's start is recorded a moment before it is told.
fn durable(events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut events: Vec<Value> = events.into_iter().filter(|event| event.get("#").is_some()).collect();
    events.iter_mut().for_each(|event| event["at"] = Value::Null);
    events
}

fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn a_loop_warns_of_a_fault_once_while_it_lasts() {
    let mut warned = String::new();
    let mut faults = faults::Faults::new(|fault: &str| warned += fault);
    for round in ["a", "a", "ab", "b", "", "b"] {
        faults.note(round.chars().map(String::from));
    }
    assert_eq!(warned, "abb");
}
