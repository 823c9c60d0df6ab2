//! Tools, which an agent or a `tool` node calls.

mod arguments;
pub(crate) mod basic;
pub mod documents;
pub mod files;
mod kaggle;
mod lsp;
pub mod memory;
pub(crate) mod retrieval;
mod shell;
mod toolbox;
pub(crate) mod web;
pub(crate) mod workflows;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use wf_dsl::Value;
use wf_dsl::catalogue::ToolSignature;
use wf_engine::{BoxFuture, Call, Failure};

use self::arguments::{Arguments, signature};
use crate::settings::Settings;
pub(crate) use toolbox::Toolbox;

/// A workflow's outputs as a tool's text: one output as it is, and several as JSON.
pub fn text_of(outputs: &Value) -> wf_dsl::Text {
    match outputs.fields() {
        [(_, only)] => only.to_text(),
        _ => outputs.to_text(),
    }
}

/// Han, kana and Hangul, whose words are searched by their characters. A change calls for a new version of the index.
fn is_cjk(letter: char) -> bool {
    matches!(letter,
        '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{323af}')
}

/// The tools that start programs.
pub(crate) fn for_programs(settings: &Arc<Settings>) -> impl Iterator<Item = Arc<dyn Tool>> + use<> {
    let shell: Arc<dyn Tool> = Arc::new(shell::Shell(settings.clone()));
    [shell].into_iter().chain(lsp::tools(settings)).chain(kaggle::tools(settings))
}

pub trait Tool: Send + Sync {
    fn signature(&self) -> ToolSignature;

    /// A failure's message is what the model reads, so it says what to do otherwise.
    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>>;

    /// Whether it starts programs, and so is given the node's `sandbox`.
    fn runs_programs(&self) -> bool {
        false
    }

    /// For a tool that writes: whether a call with these arguments changes nothing all the same.
    fn only_reads(&self, _arguments: &Value) -> bool {
        false
    }

    /// Whether a call with these arguments publishes, deletes or pays. In a chat it then always waits for a person.
    fn always_asks(&self, _arguments: &Value) -> bool {
        false
    }

    /// For a write whose result a fork reuses: a sentence, if the world no longer shows that write.
    fn staleness(&self, _request: &ToolRequest) -> Option<String> {
        None
    }
}

#[derive(Debug, Clone)]
pub struct ToolRequest {
    /// An object, with other spellings put right. It comes from a model, and may be anything else besides.
    pub arguments: Value,
    /// What the workflow set beside the tool's name: an object that fits the signature's `options`.
    pub options: Value,
    /// The folder that the tool works in. It may not exist yet.
    pub workspace: PathBuf,
    /// For a tool that runs programs: the node's `sandbox`, which is a mapping, `false`, or null for the default.
    pub sandbox: Value,
}

impl ToolRequest {
    /// The option `timeout`.
    fn timeout(&self, default: Duration) -> Duration {
        self.options.field("timeout").as_u64().map_or(default, Duration::from_millis)
    }
}

#[derive(Debug, Clone)]
pub struct ToolOutput {
    /// What a model reads.
    pub text: String,
    /// The same for a workflow to read, or null.
    pub data: Value,
}
