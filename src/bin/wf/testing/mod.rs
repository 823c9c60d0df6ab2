//! `wf test`: runs workflows on given results, with no effect, store or clock.

mod case;
mod coverage;
mod expect;
mod find;
mod given;
mod key;
mod record;
mod script;
mod transcript;
mod trial;
mod write;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use console::style;
use rayon::prelude::*;
use wf::dsl::suggest::counted;

use crate::error::{Error, Exit};
use crate::terminal::{self, words};
use case::{Case, Reader, Suite};
use coverage::Coverage;
pub(crate) use record::record;
use trial::Verdict;

pub(crate) fn test(paths: &[PathBuf]) -> Result<Exit, Error> {
    let files = find::tests(paths)?;
    let all: Vec<_> = files.par_iter().map(|file| run_file(file)).collect();
    let (mut passed, mut failed, mut invalid) = (0, 0, 0);
    let (mut coverage, mut shown) = (Coverage::default(), HashSet::new());
    for (file, outcome) in files.iter().zip(all) {
        let (suite, verdicts) = match outcome {
            Ok(outcome) => outcome,
            Err(diagnostics) => {
                invalid += 1;
                // A workflow that several files test has its faults once.
                if shown.insert(diagnostics.clone()) {
                    terminal::note(diagnostics.strip_suffix('\n').unwrap_or(&diagnostics));
                }
                terminal::print(&format!("{} {}: not run", style("✗").red(), file.display()))?;
                continue;
            }
        };
        for (case, verdict) in suite.cases.iter().zip(&verdicts) {
            *(if verdict.faults.is_empty() { &mut passed } else { &mut failed }) += 1;
            terminal::print(&report(file, case, verdict))?;
        }
        coverage.add(&suite.workflow.program.plan, &verdicts.into_iter().flat_map(|verdict| verdict.routes).collect());
    }
    let not_run = if invalid == 0 { String::new() } else { format!("not run: {}\n", counted(invalid, "invalid file")) };
    terminal::print(&format!("\n{}\n{not_run}tests: {passed} passed, {failed} failed", coverage.summary()))?;
    Ok(match (invalid, failed) {
        (0, 0) => Exit::Succeeded,
        (0, _) => Exit::Failed,
        _ => Exit::Invalid,
    })
}

fn run_file(file: &Path) -> Result<(Suite, Vec<Verdict>), String> {
    let suite = Reader::open(file)?.suite()?;
    let verdicts = suite.cases.par_iter().map(|case| trial::run(&suite.workflow, case)).collect();
    Ok((suite, verdicts))
}

fn report(file: &Path, case: &Case, verdict: &Verdict) -> String {
    let name = if case.name.is_empty() { String::new() } else { format!(": {}", words::harmless(&case.name)) };
    if verdict.faults.is_empty() {
        return format!("{} {}{name}", style("✓").green(), file.display());
    }
    format!(
        "{} {}:{}{name}\n{}",
        style("✗").red(),
        file.display(),
        case.line,
        indented(&verdict.faults.join("\n"), "    ")
    )
}

fn indented(text: &str, indentation: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".to_owned() } else { format!("{indentation}{line}\n") }).collect()
}
