//! The workflow file that a proposed schedule becomes.

use std::io::ErrorKind;
use std::path::Path;

use serde::Deserialize;
use wf_dsl::Bundle;
use wf_dsl::files::Unsaved;

use super::changes::Field;
use super::roster::input_for;
use super::{Assignee, AssigneeKind, Error, Goals, Named, briefs};
use crate::whole_file::{Writing, write_whole};
use crate::{Value, chat, object};

const FOLDER: &str = "schedules";
/// The label of the field that says where it is written. Stored previews have it, so it never changes.
pub(super) const PATH_LABEL: &str = "File";
const LONGEST_NAME: usize = 60;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Schedule {
    name: String,
    cron: String,
    tz: Option<String>,
    prompt: Option<String>,
    workflow: Option<String>,
}

/// A file that compiles, and has yet to be written.
pub(super) struct Draft {
    pub(super) path: String,
    pub(super) text: String,
    pub(super) title: String,
    pub(super) fields: Vec<Field>,
    /// A hash of the workflow that it calls.
    pub(super) callee: String,
}

impl Goals {
    pub(super) fn draft(&self, Schedule { name, cron, tz, prompt, workflow }: &Schedule) -> Result<Draft, Error> {
        let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        let stem = words.collect::<Vec<_>>().join("-").to_lowercase();
        if stem.is_empty() || stem.chars().count() > LONGEST_NAME {
            return Err(Error::Unfit(format!("`name` must have from 1 to {LONGEST_NAME} letters or digits")));
        }
        let path = format!("{FOLDER}/{stem}.yaml");
        let (file, engine) = (self.root.join(&path), self.engine(Path::new(&path))?);
        let (tz, prompt) = (tz.clone().map_or_else(local_zone, Ok)?, prompt.as_deref().unwrap_or_default().trim());
        let mut fields = vec![Field::new("When", cron), Field::new("Time zone", &tz)];
        let mut callee = String::new();
        let node = match workflow {
            None if prompt.is_empty() => return Err(Error::Unfit("give a `prompt` or a `workflow`".to_owned())),
            None => object! {"agent": briefs::assistant(&engine, chat::approvals_of_assistant(&engine, &file))},
            Some(named) => {
                let wanted = Named::Exact(Assignee { kind: AssigneeKind::Workflow, name: Some(named.clone()) });
                let called = self.scan(std::slice::from_ref(named))?.find(&wanted)?.to_string();
                let workflow = engine.load(self.root.join(&called))?;
                let with = input_for(&workflow, "{{ input.query }}").map_err(Error::Unfit)?;
                let is_needed = workflow.program.plan.main().inputs.bind(&Value::Null).is_err();
                if prompt.is_empty() && is_needed {
                    return Err(Error::Unfit(format!("`{called}` needs an input; give it as `prompt`")));
                }
                if !prompt.is_empty() && !with.is_true() {
                    return Err(Error::Unfit(format!("`{called}` has no input for a `prompt`; leave that out")));
                }
                callee = blake3::hash(workflow.bundle.to_value().to_json().as_bytes()).to_string();
                fields.push(Field::new("Workflow", &called));
                let call = object! {"file": format!("../{called}")};
                object! {"workflow": if prompt.is_empty() { call } else { call.with("with", with) }}
            }
        };
        fields.extend((!prompt.is_empty()).then(|| Field::new("Prompt", prompt)));
        fields.push(Field::new(PATH_LABEL, &path));
        // An input's default is data, so what the model wrote never becomes a template.
        let mut document = object! {
            "name": stem.as_str(),
            "schedule": object! {"cron": cron.as_str(), "tz": tz},
            "inputs": object! {"query": object! {"type": "string", "default": prompt}},
            "nodes": object! {"work": node},
        };
        if workflow.is_none() {
            document = document.with("outputs", object! {"text": "{{ work.text }}"});
        }
        let mut bundle = Bundle::default();
        bundle.documents.insert(path.clone(), document);
        let text = bundle.to_yaml().map_err(|error| Error::Unfit(error.to_string()))?;
        let compiled = engine.compile(&file, &Unsaved(&file, &text));
        if let Some(fault) = compiled.diagnostics.iter().find(|fault| fault.is_error()) {
            return Err(Error::Unfit(format!("{}; {}", fault.message, fault.help)));
        }
        // The very same text is what a crash between the write and the commit leaves.
        if file.symlink_metadata().is_ok() && std::fs::read(&file).ok().as_deref() != Some(text.as_bytes()) {
            return Err(Error::Unfit(format!("there is a file `{path}` already; choose another `name`")));
        }
        Ok(Draft { title: format!("Schedule “{}”", name.trim()), path, text, fields, callee })
    }

    pub(super) fn write(&self, Draft { path, text, .. }: &Draft) -> Result<(), Error> {
        let file = self.root.join(path);
        match write_whole(&file, text, Writing::New) {
            Err(error)
                if error.kind() == ErrorKind::AlreadyExists
                    && std::fs::read(&file).is_ok_and(|there| there == text.as_bytes()) =>
            {
                Ok(())
            }
            written => written.map_err(|reason| Error::Unwritten { path: path.clone(), reason }),
        }
    }
}

/// A zone has no name if `TZ` holds a rule, or `/etc/localtime` is a copy and no link.
fn local_zone() -> Result<String, Error> {
    let (zone, now) = (jiff::tz::TimeZone::system(), jiff::Timestamp::now());
    let is_utc = zone.to_offset(now).is_zero() && zone.following(now).next().is_none();
    let name = zone.iana_name().or(is_utc.then_some("UTC")).map(str::to_owned);
    name.ok_or_else(|| {
        Error::Unfit("this machine's time zone has no name; give `tz`, such as `Europe/Paris`".to_owned())
    })
}
