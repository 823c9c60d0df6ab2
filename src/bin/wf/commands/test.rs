//! `test`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use console::style;
use rayon::prelude::*;
use wf::Caller;
use wf::dsl::suggest::counted;
use wf::testing::{self, Case, Coverage, Verdict, indented, run_file};

use crate::error::{Error, Exit};
use crate::place;
use crate::terminal::{self, words};

pub(super) async fn record(run: &str, out: Option<PathBuf>) -> Result<Exit, Error> {
    let store = place::store()?;
    let row = store.find(run).await?;
    let written = testing::record(&row, &store.records(&row).await?, out, Caller::Command)?;
    let shown = written.strip_prefix(testing::real(&place::current_folder()?)).unwrap_or(&written);
    terminal::print(&format!("recorded the run `{}` in {}", row.id, shown.display()))?;
    Ok(Exit::Succeeded)
}

pub(super) fn test(paths: &[PathBuf]) -> Result<Exit, Error> {
    let files = testing::tests(paths)?;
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
