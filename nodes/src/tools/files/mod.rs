//! The file tools. They work inside one folder, the workspace, and keep away from credentials.

mod collection;
mod disk;
mod document;
mod edit;
pub(crate) mod error;
mod globs;
mod grep;
mod list;
mod outline;
mod page;
mod read;
pub(crate) mod rules;
mod skill;
mod symbols;
#[cfg(test)]
mod tests;
pub(crate) mod unzip;
mod walk;
mod wiki;
pub(crate) mod workspace;
mod write;

use std::sync::Arc;

use wf_dsl::catalogue::{Form, ToolSignature};
use wf_dsl::{Type, Value};
use wf_engine::{BoxFuture, Call, Failure, Secrets};

pub(crate) use self::collection::Collection;
use self::error::Error;
pub(crate) use self::list::sources;
pub(crate) use self::outline::source;
pub(crate) use self::read::first_bytes;
use self::walk::Caller;
use self::workspace::Workspace;
pub(crate) use self::write::{load, save};
use super::{Arguments, Tool, ToolOutput, ToolRequest};

const DELETING: [&str; 2] = ["delete_file_or_dir", "wiki_delete"];

pub fn tools() -> Vec<Arc<dyn Tool>> {
    let all = [read::READ, write::WRITE, edit::EDIT, write::CREATE, list::LIST, write::DELETE, grep::GREP, list::GLOB];
    let more = [outline::OUTLINE, outline::REPO_MAP, document::READ_DOCUMENT];
    all.into_iter().chain(more).map(|tool| Arc::new(tool) as Arc<dyn Tool>).collect()
}

/// The tools for the wiki and the skills under `.agent/`, whose paths are not the workspace's.
pub(crate) fn note_tools() -> impl Iterator<Item = Arc<dyn Tool>> {
    [skill::SAVE].into_iter().chain(wiki::TOOLS).map(|tool| Arc::new(tool) as Arc<dyn Tool>)
}

#[derive(Clone, Copy)]
struct FileTool {
    signature: fn() -> ToolSignature,
    /// Blocks.
    run: fn(&Job) -> Result<ToolOutput, Error>,
    /// Only a tool that writes has one.
    still_shows: Option<StillShows>,
}

/// Whether the disk shows what a call with these arguments did.
type StillShows = fn(&Workspace, Arguments) -> Result<bool, Error>;

/// One call of a file tool.
pub(crate) struct Job<'a> {
    pub(crate) workspace: Workspace,
    pub(crate) arguments: Arguments<'a>,
    pub(crate) options: &'a Value,
    /// Text is masked before it is cut, since half a secret would not be recognised later.
    pub(crate) secrets: &'a Secrets,
    caller: Caller,
}

/// Does `work`, which blocks, in the request's workspace.
pub(crate) async fn in_workspace<T: Send + 'static>(
    request: &ToolRequest,
    call: &Call,
    work: impl FnOnce(&Job) -> Result<T, Error> + Send + 'static,
) -> Result<T, Failure> {
    let (request, setting, waiting) = (request.clone(), call.setting.clone(), Arc::new(()));
    let caller = Caller(Arc::downgrade(&waiting));
    let work = move || {
        let (workspace, arguments) =
            (Workspace::new(&request.workspace, &request.options)?, Arguments(&request.arguments));
        work(&Job { workspace, arguments, options: &request.options, secrets: &setting.secrets, caller })
    };
    let done = tokio::task::spawn_blocking(work).await.map_err(Failure::bug)?;
    Ok(done?)
}

impl Tool for FileTool {
    fn signature(&self) -> ToolSignature {
        let signature = (self.signature)();
        let options = signature.options.optional("ignore", Form::Literal(Type::list(Type::String)));
        ToolSignature { options, writes: self.still_shows.is_some(), ..signature }
    }

    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>> {
        Box::pin(async move { in_workspace(&request, call, self.run).await })
    }

    fn always_asks(&self, _: &Value) -> bool {
        DELETING.contains(&(self.signature)().name.as_str())
    }

    fn staleness(&self, request: &ToolRequest) -> Option<String> {
        let (still_shows, arguments) = (self.still_shows?, Arguments(&request.arguments));
        let (tool, path) = ((self.signature)().name, arguments.path().ok()?);
        let holds = Workspace::new(&request.workspace, &request.options)
            .and_then(|workspace| still_shows(&workspace, arguments));
        (!holds.unwrap_or(false)).then(|| format!("`{path}` on disk no longer matches what `{tool}` did to it"))
    }
}
