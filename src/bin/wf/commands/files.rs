//! `validate`, `graph` and `convert`: the commands that read a file and run nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use wf::dsl::draw::{self, Trace};
use wf::dsl::files::Disk;
use wf::dsl::keys::evident_keys;
use wf::dsl::suggest::{counted, listed};
use wf::dsl::{Compiled, Located, Plan, Severity};
use wf::nodes::settings::SettingsError;

use crate::args::GraphFormat;
use crate::error::{Error, Exit};
use crate::{place, terminal};

pub(super) fn validate(files: &[PathBuf], json: bool) -> Result<Exit, Error> {
    #[derive(serde::Serialize)]
    struct Found<'a> {
        diagnostics: Vec<Located<'a>>,
    }

    // `wf validate *.yaml` brings the tests along, and those are for `wf test` to check.
    let is_workflow = |file: &&PathBuf| {
        files.len() == 1 || !file.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(".test"))
    };
    let files: Vec<&PathBuf> = files.iter().filter(is_workflow).collect();
    let compile = |file: &&PathBuf| Ok(place::engine_here(file)?.compile(file, &Disk));
    // Collected straight into a `Result`, any one of several errors could come out.
    let all: Vec<Result<Compiled, Error>> = files.par_iter().map(compile).collect();
    let mut all = match all.into_iter().collect::<Result<Vec<_>, _>>() {
        Err(Error::Library(wf::Error::Settings(broken))) if json => {
            let (path, line, message) = match broken {
                SettingsError::Invalid { path, line, message } => (path, Some(line), message),
                SettingsError::Unreadable { path, reason } => (path, None, format!("cannot read it: {reason}")),
            };
            let (file, help) = (Some(path.display().to_string()), "mend it; no workflow is checked until then");
            let column = line.map(|_| 1);
            let found = Located { file, line, column, severity: Severity::Error, message: &message, help };
            terminal::print_json(&Found { diagnostics: vec![found] })?;
            return Ok(Exit::Invalid);
        }
        all => all?,
    };
    // A file that several of them call has its faults once.
    let mut seen = std::collections::HashSet::new();
    for Compiled { diagnostics, sources, .. } in &mut all {
        diagnostics.retain(|diagnostic| {
            let Located { file, line, column, message, .. } = diagnostic.locate(sources);
            seen.insert((file, line, column, message.to_owned()))
        });
    }
    let errors: usize = all.iter().map(place::error_count).sum();
    if json {
        let mut diagnostics = Vec::new();
        for (compiled, file) in all.iter().zip(&files) {
            let located = compiled.diagnostics.iter().map(|diagnostic| diagnostic.locate(&compiled.sources));
            diagnostics.extend(
                located.map(|found| Located { file: found.file.or_else(|| Some(file.display().to_string())), ..found }),
            );
        }
        terminal::print_json(&Found { diagnostics })?;
    } else {
        all.iter().for_each(terminal::diagnostics);
        let found = match (errors, seen.len() - errors) {
            (0, 0) => "no faults".to_owned(),
            (errors, warnings) => format!("{}, {}", counted(errors, "error"), counted(warnings, "warning")),
        };
        terminal::note(&format!("checked {}: {found}", counted(files.len(), "file")));
    }
    Ok(if errors == 0 { Exit::Succeeded } else { Exit::Invalid })
}

pub(super) fn graph(file: &Path, format: GraphFormat) -> Result<Exit, Error> {
    print_graph(&place::workflow_to_show(file)?.program.plan, None, format)
}

pub(super) fn print_graph(plan: &Plan, trace: Option<&Trace>, format: GraphFormat) -> Result<Exit, Error> {
    terminal::print(&match format {
        GraphFormat::Dot => draw::dot(plan, trace),
        GraphFormat::Mermaid => draw::mermaid(plan, trace),
    })?;
    Ok(Exit::Succeeded)
}

pub(super) fn convert(file: &Path) -> Result<Exit, Error> {
    let wf::Workflow { program, mut bundle } = place::workflow_to_show(file)?;
    bundle.drop_needless_allowances(program.registry.catalogue());
    let yaml = bundle.to_yaml().map_err(|error| Error::io("write YAML")(std::io::Error::other(error)))?;
    if let Some(key) = evident_keys(&yaml).next() {
        let (file, start) = (file.display(), key.chars().take(5).collect::<String>());
        let mend = "write `{{ secret.NAME }}` in its place, and set it in `.env`";
        return Err(Error::Usage(format!(
            "`{file}` holds a key that starts with `{start}`, and would be printed; {mend}"
        )));
    }
    let others: Vec<&String> = bundle.documents.keys().skip(1).chain(bundle.prompts.keys()).collect();
    if !others.is_empty() {
        let (entry, others) = (bundle.entry().display(), listed(others, "and"));
        terminal::note(&format!("save this beside `{entry}`: it finds {others} from there"));
    }
    let (of_secrets, of_settings): (Vec<_>, Vec<_>) = (program.plan.key_places.iter())
        .partition(|(_, at)| program.plan.written_keys.iter().any(|(_, _, of_secret)| of_secret == at));
    let in_settings = "give each model an `api_key_env`, and each server `{{ secret.NAME }}`, in place of `{file, at}`";
    for (places, mend) in [(of_secrets, "remove `secrets` and set its names in `.env`"), (of_settings, in_settings)] {
        let files: BTreeSet<String> = places.iter().map(|(file, _)| file.display().to_string()).collect();
        if !files.is_empty() {
            terminal::warning(&format!("the keys stay in {}; to do without that, {mend}", listed(files, "and")));
        }
    }
    terminal::print(&yaml)?;
    Ok(Exit::Succeeded)
}
