//! `save_skill`, and the rule that keeps every file tool from changing what a skill's hooks run.

use std::path::Path;

use wf_dsl::{Type, Value, object, shorten, skills};

use super::error::{Error, Fault, at};
use super::workspace::{Purpose, Workspace, shown};
use super::{FileTool, Job, disk, write};
use crate::tools::{Arguments, ToolOutput, signature};

const KEYS: [&str; 3] = ["name", "description", "when_to_use"];

pub(super) const SAVE: FileTool = FileTool {
    signature: || {
        signature(
            "save_skill",
            "Save a way of doing a task as a skill, for later runs to load. It replaces a skill of the same name.",
            &[
                ("name", Type::String, "Letters, digits, `-` and `_`, such as `release-notes`."),
                ("description", Type::String, "What the skill does, in a sentence."),
                ("when_to_use", Type::String, "The situations that call for it."),
                ("sop", Type::String, "The steps to follow, in Markdown."),
            ],
        )
    },
    run: save,
    still_shows: Some(is_saved),
};

fn path_of(arguments: Arguments) -> Result<String, Error> {
    let name = arguments.required("name")?;
    if name.chars().count() > 64 || !name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter)) {
        let name = shorten(&name, 80);
        return Err(Error::Argument(format!(
            "`{name}` cannot be a skill's name; use up to 64 letters, digits, `-` and `_`"
        )));
    }
    Ok(format!(".agent/skills/{name}/SKILL.md"))
}

fn save(job: &Job) -> Result<ToolOutput, Error> {
    let masked = job.secrets.mask(job.arguments.0);
    let arguments = Arguments(&masked);
    let (path, sop) = (path_of(arguments)?, arguments.required("sop")?);
    let mut front = String::new();
    for key in KEYS {
        // Quoted and on one line, so that no text can add a key, such as a hook.
        let text = arguments.content(key)?;
        let words =
            text.split(|letter: char| letter.is_whitespace() || letter.is_control()).filter(|word| !word.is_empty());
        front += &format!("{key}: {}\n", Value::from(words.collect::<Vec<_>>().join(" ")).to_json());
    }
    at(&path, || {
        let place = job.workspace.locate(&path, Purpose::Write)?;
        let _held = disk::lock(&place);
        let old = match write::load(&job.workspace, &place) {
            Err(Fault::Missing) => Vec::new(),
            old => old?,
        };
        let kept = other_keys(&encoding_rs::UTF_8.decode(&old).0);
        write::store(&job.workspace, &place, format!("---\n{front}{kept}---\n\n{}\n", sop.trim()).as_bytes())?;
        Ok(ToolOutput {
            text: format!("saved the skill in `{}`", shown(&place)),
            data: object! {"path": shown(&place)},
        })
    })
}

/// The lines of a skill's front matter that a person has added, such as `version` and `hooks`.
fn other_keys(skill: &str) -> String {
    let mut lines = skill.lines();
    if lines.next().map(str::trim_end) != Some("---") {
        return String::new();
    }
    let (mut kept, mut is_kept) = (String::new(), true);
    for line in lines {
        if line.trim_end() == "---" {
            return kept;
        }
        if let Some((key, _)) = line.split_once(':').filter(|_| !line.starts_with([' ', '\t', '-', '#'])) {
            is_kept = !KEYS.contains(&key.trim_matches([' ', '"', '\'']));
        }
        kept.extend([line, "\n"].into_iter().filter(|_| is_kept));
    }
    String::new()
}

fn is_saved(workspace: &Workspace, arguments: Arguments) -> Result<bool, Error> {
    let (path, sop) = (path_of(arguments)?, arguments.required("sop")?);
    let saved = at(&path, || write::load(workspace, &workspace.locate(&path, Purpose::Read)?))?;
    Ok(saved.trim_ascii_end().ends_with(sop.trim().as_bytes()))
}

/// Hooks run unasked, so whoever could write one could run anything. Any `.md` file counts, as a skill may link to it.
pub(super) fn check_hooks(workspace: &Workspace, place: &Path, content: &[u8]) -> Result<(), Fault> {
    let hooks_in = |bytes: &[u8]| skills::hooks_in(&encoding_rs::UTF_8.decode(bytes).0);
    let hooks_at = |place: &Path| {
        let bytes = workspace.locate(place, Purpose::Read).and_then(|place| write::load(workspace, &place));
        bytes.map(|bytes| hooks_in(&bytes)).unwrap_or_default()
    };
    let name = place.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_changed = if name.ends_with(".md") {
        let hooks = hooks_in(content);
        let old = if hooks.is_empty() { Vec::new() } else { hooks_at(place) };
        hooks.iter().any(|hook| !old.contains(hook))
    } else {
        let mut hooks = place.ancestors().skip(1).flat_map(|folder| hooks_at(&folder.join(skills::FILE)));
        hooks.any(|hook| hook.field("run").to_text().to_lowercase().contains(&name))
    };
    if is_changed { Err(Fault::Hooks) } else { Ok(()) }
}
