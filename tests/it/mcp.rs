//! MCP both ways.

mod client;
mod over_http;
mod peers;
mod server;

use std::io::{BufRead, BufReader};
use std::process::Child;

use crate::support::Project;

const WF: &str = env!("CARGO_BIN_EXE_wf");

/// Workflows to serve.
fn shop() -> Project {
    let double = "description: Doubles it.\ninputs: {n: int}\nnodes: {a: {set: {n: '{{ input.n * 2 }}'}}}\noutputs: {twice: '{{ a.n }}'}";
    let order = "nodes: {size: {ask: {prompt: 'Which size?', options: [small, large]}, next: count}, \
                 count: {ask: {prompt: 'How many?', schema: '{n: int}'}}}\n\
                 outputs: {order: '{{ count.answer.n }} {{ size.answer }}'}";
    Project::new().file("double.yaml", double).file("workflows/order.yaml", order)
}

/// `wf mcp` on a free port.
struct Listening {
    child: Child,
    url: String,
}

impl Listening {
    fn of(project: &Project, more: &[&str]) -> Listening {
        let mut child = project.command(&[&["mcp", "--port", "0"], more].concat()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let url =
            lines.find_map(|line| Some(line.split_once(" at ").filter(|_| line.starts_with("offering"))?.1.to_owned()));
        std::thread::spawn(move || lines.count());
        Listening { child, url: url.unwrap() }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
