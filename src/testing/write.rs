//! Adds a case to a test file, and leaves what the file has as it is.

use std::io::{ErrorKind, Write as _};
use std::path::{Component, Path, PathBuf};

use wf_dsl::Value;
use wf_dsl::files::beside;

use super::case::Reader;
use super::trial::{self, Verdict};
use super::{find, indented};
use crate::{Caller, Error};

pub(super) struct Target {
    pub(super) path: PathBuf,
    /// What the file has now; none if there is no such file.
    old: Option<String>,
    /// What comes before the new case.
    head: String,
    /// The mend when this file will not do.
    elsewhere: &'static str,
}

impl Target {
    pub(super) fn new(out: Option<PathBuf>, workflow: &Path, caller: Caller) -> Result<Target, Error> {
        let elsewhere = caller.either("choose another file with `--out FILE`", "choose another file with `path`");
        let path = out.unwrap_or_else(|| workflow.with_extension("test.yaml"));
        let refusal = |why: String| Error::Usage(format!("`{}` {why}; {elsewhere}", path.display()));
        if find::test_name(&path).is_none() {
            return Err(refusal("does not end in `.test.yaml`, so `wf test` would not find it".to_owned()));
        }
        if !workflow.exists() {
            return Err(Error::Usage(format!("the run's workflow is no longer at `{}`", workflow.display())));
        }
        let is_it = |tested: Option<PathBuf>| tested.is_some_and(|tested| find::real(&tested) == find::real(workflow));
        let old = match std::fs::read_to_string(&path) {
            Ok(old) => Some(old),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(refusal(format!("cannot be read: {error}"))),
        };
        let head = match &old {
            Some(old) if !is_it(Reader::of(&path, unmarked(old)).workflow_path()) => {
                return Err(refusal("is not a test of the run's workflow".to_owned()));
            }
            Some(old) if old.ends_with('\n') => old.clone(),
            Some(old) => format!("{old}\n"),
            None if is_it(find::namesake(&path)) => "cases:\n".to_owned(),
            None => format!("workflow: {}\ncases:\n", Value::from(way(&path, workflow)).to_json()),
        };
        Ok(Target { path, old, head, elsewhere })
    }

    /// The file's text with the case added, and how the case fares as it is read from that.
    pub(super) fn with(&self, case: &Value) -> Result<(String, Verdict), String> {
        let file = self.path.display();
        let before = Reader::of(&self.path, unmarked(&self.head)).tree.to_value();
        let cases = before.field("cases").items();
        if cases.iter().any(|old| old.field("name") == case.field("name")) {
            return Err(format!("`{file}` has it already"));
        }
        let wanted = before.with("cases", cases.iter().chain([case]).collect::<Value>());
        let listed = unmarked(&self.head).lines().skip_while(|line| !line.starts_with("cases:"));
        let dash = listed.filter_map(|line| line.split_once('-')).find(|(before, _)| before.trim().is_empty());
        let indentation = dash.map_or("  ", |(indentation, _)| indentation);
        let line_break = if self.head.contains("\r\n") { "\r\n" } else { "\n" };
        // serde_yaml leaves a few texts bare that YAML 1.2 reads as something else. JSON quotes them all.
        let as_json = serde_json::to_string_pretty(case).map(|json| format!("-\n{}", indented(&json, "  ")));
        let spellings = [serde_yaml::to_string(&[case]).ok(), as_json.ok()].into_iter().flatten();
        let mut texts =
            spellings.map(|added| self.head.clone() + &indented(&added, indentation).replace('\n', line_break));
        let read = |text: String| {
            let reader = Reader::of(&self.path, unmarked(&text));
            (reader.tree.to_value() == wanted).then_some((text, reader))
        };
        let Some((text, reader)) = texts.find_map(read) else {
            return Err(match self.old {
                Some(_) => format!("`{file}` does not end in a list of `cases` to add to; {}", self.elsewhere),
                None => "its data nests too deep for a test file".to_owned(),
            });
        };
        let suite = reader
            .suite()
            .map_err(|faults| format!("`{file}` would be invalid\n{}", console::strip_ansi_codes(faults.trim_end())))?;
        let added = suite.cases.last().ok_or("it makes no case")?;
        Ok((text, trial::run(&suite.workflow, added)))
    }

    /// Only appends, so that nothing that was there can be lost.
    pub(super) fn save(&self, text: &str) -> Result<(), Error> {
        let added = text.strip_prefix(self.old.as_deref().unwrap_or_default()).unwrap_or_default();
        let write = || {
            self.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            let mut file = std::fs::OpenOptions::new().append(true).create_new(self.old.is_none()).open(&self.path)?;
            file.write_all(added.as_bytes())
        };
        write().map_err(|reason| Error::Io { doing: "write the test", reason })
    }
}

fn unmarked(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// `to`, as the file `from` names it.
fn way(from: &Path, to: &Path) -> String {
    let from = beside(&std::path::absolute(from).unwrap_or_else(|_| from.to_owned()), ".");
    let shared = from.components().zip(to.components()).take_while(|(one, other)| one == other).count();
    let parts = from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared));
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}
