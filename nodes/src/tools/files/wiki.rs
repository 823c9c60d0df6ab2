//! The wiki's tools: the file tools, with `.agent/wiki` of the workspace as all that they reach.

use std::path::Path;

use wf_dsl::{Type, Value, object, shorten};

use super::error::{Error, Fault, at};
use super::page::{Page, offset_parameter};
use super::walk::{Caller, Entry, Walk};
use super::workspace::{Purpose, Workspace, shown};
use super::{FileTool, Job, grep, read, write};
use crate::tools::{Arguments, ToolOutput, signature};

const FOLDER: &str = ".agent/wiki";
const MATCHES: usize = 30;
const LISTED: usize = 500;
const PAGE: (&str, Type, &str) =
    ("path", Type::String, "The page, as a path from the top of the wiki, such as `design/api.md`.");

pub(super) const TOOLS: [FileTool; 6] = [
    FileTool {
        signature: || {
            let line = ("offset", Type::Int.optional(), "The first line to read, to go on after a cut.");
            signature("wiki_read", "Read a page of the project's wiki.", &[PAGE, line])
        },
        run: |job| on_page(job, Purpose::Read, read::READ.run),
        still_shows: None,
    },
    FileTool {
        signature: || {
            let folder = ("path", Type::String.optional(), "The folder. Default: the top of the wiki.");
            signature("wiki_list", "List one folder of the project's wiki.", &[folder, offset_parameter()])
        },
        run: |job| inside(job, Purpose::Read, |wiki| list(wiki, false)),
        still_shows: None,
    },
    FileTool {
        signature: || {
            signature("wiki_tree", "List every page and folder of the project's wiki.", &[offset_parameter()])
        },
        run: |job| inside(job, Purpose::Read, |wiki| list(wiki, true)),
        still_shows: None,
    },
    FileTool {
        signature: || {
            signature(
                "wiki_search",
                "Find the lines of the project's wiki that hold a text, in any letter case. Gives `page:line:text` for each.",
                &[
                    ("query", Type::String, "The text to look for."),
                    ("regex", Type::Bool.optional(), "Whether `query` is a regular expression. Default: false."),
                    ("max_results", Type::Int.optional(), "Default: 30."),
                ],
            )
        },
        run: |job| inside(job, Purpose::Read, search),
        still_shows: None,
    },
    FileTool {
        signature: || {
            let content = ("content", Type::String, "The whole page, in Markdown.");
            signature("wiki_write", "Write a page of the project's wiki, replacing it if it exists.", &[PAGE, content])
        },
        run: |job| on_page(job, Purpose::Write, write::WRITE.run),
        still_shows: Some(|workspace, arguments| page_shows(workspace, arguments, write::WRITE)),
    },
    FileTool {
        signature: || signature("wiki_delete", "Delete a page of the project's wiki. This cannot be undone.", &[PAGE]),
        run: |job| on_page(job, Purpose::Delete, write::DELETE.run),
        still_shows: Some(|workspace, arguments| page_shows(workspace, arguments, write::DELETE)),
    },
];

impl<'a> Job<'a> {
    /// The same call in another folder, or with other arguments.
    pub(super) fn redirected(&self, workspace: Workspace, arguments: &'a Value) -> Job<'a> {
        let caller = Caller(self.caller.0.clone());
        Job { workspace, arguments: Arguments(arguments), options: self.options, secrets: self.secrets, caller }
    }
}

/// Does `work` in the wiki. Secrets are masked, since pages are for models to read and for repositories to keep.
fn inside(
    job: &Job,
    purpose: Purpose,
    work: impl FnOnce(&Job) -> Result<ToolOutput, Error>,
) -> Result<ToolOutput, Error> {
    let wiki = at(FOLDER, || job.workspace.narrowed(FOLDER, purpose))?;
    work(&job.redirected(wiki, &job.secrets.mask(job.arguments.0))).map_err(|error| match error {
        Error::At { path, fault: Fault::Outside } => Error::Argument(format!(
            "`{}` is outside the wiki; give a path inside it, such as `design/api.md`",
            shorten(&path, 200)
        )),
        Error::At { path, fault: Fault::Missing } => {
            Error::Argument(format!("the wiki has no `{}`; `wiki_tree` lists what it has", shorten(&path, 200)))
        }
        other => other,
    })
}

fn on_page(job: &Job, purpose: Purpose, run: fn(&Job) -> Result<ToolOutput, Error>) -> Result<ToolOutput, Error> {
    inside(job, purpose, |wiki| {
        let arguments = with_page(&wiki.workspace, wiki.arguments)?;
        run(&wiki.redirected(at(FOLDER, || job.workspace.narrowed(FOLDER, purpose))?, &arguments))
    })
}

fn page_shows(workspace: &Workspace, arguments: Arguments, tool: FileTool) -> Result<bool, Error> {
    let wiki = at(FOLDER, || workspace.narrowed(FOLDER, Purpose::Read))?;
    let arguments = with_page(&wiki, arguments)?;
    tool.still_shows.map_or(Ok(true), |still_shows| still_shows(&wiki, Arguments(&arguments)))
}

/// A model that has seen the wiki through the file tools may give a path from the workspace.
fn from_top(path: &str) -> &str {
    Path::new(path).strip_prefix(FOLDER).ok().and_then(Path::to_str).unwrap_or(path)
}

/// The arguments, with `path` that of a page: `.md` may be left out, and a folder is refused.
fn with_page(wiki: &Workspace, arguments: Arguments) -> Result<Value, Error> {
    let given = arguments.path()?;
    let path = from_top(&given);
    let is_folder = |path: &str| Some(wiki.metadata(&wiki.locate(path, Purpose::Read).ok()?).ok()?.is_dir());
    // The `.2` of `release-1.2` is no ending.
    let ending = Path::new(path).extension().and_then(|ending| ending.to_str());
    let is_whole =
        ending.is_some_and(|ending| ending.starts_with(char::is_alphabetic)) || is_folder(path) == Some(false);
    let page = if is_whole { path.to_owned() } else { format!("{path}.md") };
    at(&given, || {
        let names_no_file = wiki.locate(path, Purpose::Read)?.file_name().is_none() || path.ends_with(['/', '.']);
        if names_no_file || is_folder(&page) == Some(true) { Err(Fault::Folder) } else { Ok(()) }
    })?;
    Ok(arguments.0.with("path", page))
}

fn list(wiki: &Job, is_whole: bool) -> Result<ToolOutput, Error> {
    let path = wiki.arguments.optional("path")?.unwrap_or_else(|| ".".into());
    let is_shown =
        |wiki: &Workspace, place: &Path| !place.ends_with(".git") && wiki.allows(place, Purpose::Read).is_ok();
    let start = at(&path, || wiki.workspace.locate(from_top(&path), Purpose::Read))?;
    let walk = at(&path, || Walk::new(wiki, &start, is_shown))?;
    let is_near = |entry: &Entry| is_whole || entry.place == start || entry.place.parent() == Some(&start);
    let mut entries: Vec<Entry> =
        walk.take_while(is_near).filter(|entry| entry.kind.is_dir() || entry.file(&wiki.workspace).is_some()).collect();
    entries.sort_by(|one, other| one.place.cmp(&other.place));
    let paths = entries.iter().map(|entry| shown(&entry.place) + if entry.kind.is_dir() { "/" } else { "" });
    let page = Page::of(paths, wiki.arguments)?;
    let data = object! {"paths": page.results.iter().cloned().collect::<Value>()};
    Ok(page.output(page.results.iter().take(LISTED).cloned().collect(), "no pages", data))
}

fn search(wiki: &Job) -> Result<ToolOutput, Error> {
    let (query, most) = (wiki.arguments.required("query")?, wiki.arguments.count("max_results")?.unwrap_or(MATCHES));
    let pattern = if wiki.arguments.flag("regex")? { query.to_string() } else { regex::escape(&query) };
    let pattern = grep::pattern("query", &format!("(?i){pattern}"))?;
    let same = at(FOLDER, || wiki.workspace.narrowed(".", Purpose::Read))?;
    let found = grep::grep(&wiki.redirected(same, &Value::Null), pattern)?;
    let all = found.data.field("matches").items();
    let line = |found: &Value| format!("{}:{}:{}", found.field("path"), found.field("line"), found.field("text"));
    let mut lines: Vec<String> = all.iter().take(most).map(line).collect();
    lines.extend(all.is_empty().then(|| "no matches".to_owned()));
    lines
        .extend((all.len() > most).then(|| "[cut: there are more; raise `max_results`, or narrow `query`]".to_owned()));
    let is_complete = found.data.field("complete").is_true() && all.len() <= most;
    let data = object! {"matches": all.iter().take(most).cloned().collect::<Value>(), "complete": is_complete};
    Ok(ToolOutput { text: lines.join("\n"), data })
}
