//! Runs the examples in the README and the manual.
//!
//! A block whose first line is a comment that names a file is written to that file, and validated if it is a workflow.
//! In a `console` block, each line after `$ ` is run by the shell, and must print what follows it, where `…` is anything.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::Project;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let manual = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    manual
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"))
        .chain([Path::new(ROOT).join("README.md")])
        .collect()
}

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

fn matches(pattern: &str, text: &str) -> bool {
    match pattern.split_once('…') {
        None => pattern == text,
        Some((start, rest)) => text
            .strip_prefix(start)
            .is_some_and(|text| (0..=text.len()).any(|at| text.get(at..).is_some_and(|text| matches(rest, text)))),
    }
}

fn shell(project: &Project, line: &str) -> (String, String) {
    let wf = project.command(&[]);
    let folder = Path::new(wf.get_program()).parent().unwrap().display();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", line])
        .current_dir(project.path(""))
        .env_clear()
        .envs(wf.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = shell.env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap())).output().unwrap();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn every_example_validates_and_prints_what_its_page_says() {
    let mut checked = 0;
    for path in pages() {
        let (page, project) = (fs::read_to_string(&path).unwrap(), Project::new());
        for entry in ["workflows", "projects"]
            .iter()
            .flat_map(|folder| ignore::Walk::new(Path::new(ROOT).join(folder)))
            .flatten()
        {
            if let Ok(bytes) = fs::read(entry.path()) {
                project.write(entry.path().strip_prefix(ROOT).unwrap().to_str().unwrap(), bytes);
            }
        }
        let named = |(_, text): (_, &'_ str)| {
            let name =
                text.lines().next()?.strip_prefix("# ").filter(|name| name.contains('.') && !name.contains(' '))?;
            Some((name.to_owned(), text.to_owned()))
        };
        let files: Vec<(String, String)> =
            blocks(&page).filter(|(language, _)| *language != "sh").filter_map(named).collect();
        files.iter().for_each(|(name, text)| project.write(name, format!("{text}\n")));
        let is_workflow =
            |(name, text): &&(String, String)| name.ends_with("workflow.yaml") || text.contains("\nnodes:");
        for (name, _) in files.iter().filter(is_workflow) {
            let done = project.wf(&["validate", name]);
            assert_eq!(
                done.status == 0 && !done.stderr.contains("warning:"),
                !name.starts_with("broken"),
                "{}: {}",
                path.display(),
                done.stderr
            );
            checked += 1;
        }
        for (_, session) in blocks(&page).filter(|(language, _)| *language == "console") {
            for exchange in format!("\n{session}").split("\n$ ").skip(1) {
                let (line, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
                let (stdout, stderr) = shell(&project, line);
                assert!(
                    matches(expected.trim_end(), stdout.trim_end()),
                    "{}: `{line}` printed:\n{stdout}{stderr}",
                    path.display()
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 20, "only {checked} examples were found");
}

#[test]
fn every_link_leads_to_a_file() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let prose: String = page.split('`').step_by(2).collect();
        for target in prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
            .filter(|target| !target.contains("://"))
        {
            assert!(path.parent().unwrap().join(target).exists(), "{} links to {target}", path.display());
        }
    }
}
