//! `wf test --record`: makes a case of a real run, and writes it only once it has passed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Report, Status, object};
use wf_dsl::files::under;
use wf_dsl::{Text, Value, duration};
use wf_engine::store::{Entry, Record, RunRow};
use wf_engine::{Event, FailureKind, Replayed, Secrets, What};

use super::indented;
use super::key::Key;
use super::transcript::{self, Delivery, Detail};
use super::trial::Verdict;
use super::write::Target;
use crate::{Caller, Engine, Error, stored};

/// Gives the path of the test file, which is `out` or else the one beside the workflow.
pub fn record(row: &RunRow, records: &[Record], out: Option<PathBuf>, caller: Caller) -> Result<PathBuf, Error> {
    let mut emitted = Vec::new();
    let mut observe = |event: Event| {
        if let What::Emitted { text, .. } = event.what {
            emitted.push(text);
        }
    };
    let replayed = stored::replay_records(&row.id, records, Some(&mut observe))?;
    let report = replayed.report_of(row);
    let refusal = |why: &str| Error::Usage(format!("the run `{}` cannot be recorded: {why}", row.id));
    if let Some(why) = obstacle(&replayed, &report) {
        return Err(refusal(&why));
    }

    let folder = Path::new(&replayed.beginning.folder);
    let workflow = under(folder, replayed.bundle.entry());
    let target = Target::new(out, &workflow, caller)?;
    let secrets = replayed.secrets(Engine::for_file(folder, &workflow)?.settings());
    let deliveries = transcript::deliveries(records);
    transcript::hide_cookies(&deliveries, &secrets);
    let recording = Recording { replayed: &replayed, report, emitted, deliveries, secrets, target: &target };
    let most_resumes = records.iter().filter(|record| matches!(record.entry, Entry::Resumed { .. })).count();
    let text = recording.plainest(most_resumes).map_err(|why| refusal(&why))?;
    target.save(&text)?;
    Ok(target.path)
}

/// Why no test could end as this run has.
fn obstacle(replayed: &Replayed, report: &Report) -> Option<String> {
    match report.status {
        Status::Waiting if report.waiting.iter().any(|waiting| waiting.in_doubt) => {
            Some("a write is in doubt; settle it first with `wf answer`".to_owned())
        }
        Status::Failed if replayed.scheduler.ending().is_none() && !ran_out_of_time(replayed, report) => {
            Some("a test counts no tokens or cost, and so would not stop where it did; resume it first".to_owned())
        }
        Status::Succeeded | Status::Failed | Status::Waiting => None,
        status => Some(format!("it is {status}, and a test ends as succeeded, failed or waiting")),
    }
}

/// Whether the driver stopped it for the limit on time, which leaves no result in the journal.
fn ran_out_of_time(replayed: &Replayed, report: &Report) -> bool {
    let is_limit = report.error.as_ref().is_some_and(|error| error.kind == FailureKind::Limit);
    is_limit
        && replayed.scheduler.ending().is_none()
        && replayed.scheduler.limits().time_ms.is_some_and(|limit| report.time_ms >= limit)
}

struct Recording<'a> {
    replayed: &'a Replayed,
    report: Report,
    emitted: Vec<Text>,
    deliveries: Vec<Delivery<'a>>,
    secrets: Secrets,
    target: &'a Target,
}

impl Recording<'_> {
    /// The whole test file, with the least detail that passes.
    fn plainest(&self, most_resumes: usize) -> Result<String, String> {
        // Not every resume follows a failure that a test meets: one may follow an answer, a crash or a limit.
        let mut details = Detail::ALL.to_vec();
        let (mut resumes, mut text) = (0, self.passing(&details, 0));
        while text.is_err() && resumes < most_resumes {
            resumes += 1;
            text = self.passing(&details, resumes).or(text);
        }
        let mut text = text?;
        for detail in Detail::ALL {
            let fewer: Vec<Detail> = details.iter().copied().filter(|kept| *kept != detail).collect();
            if let Ok(plainer) = self.passing(&fewer, resumes) {
                (details, text) = (fewer, plainer);
            }
        }
        Ok(text)
    }

    fn passing(&self, details: &[Detail], resumes: usize) -> Result<String, String> {
        let mut given = transcript::given(&self.deliveries, details);
        if ran_out_of_time(self.replayed, &self.report) {
            let pending = self.replayed.scheduler.all_pending().map(|(_, pending)| pending);
            let slow = pending.filter(|pending| matches!(pending.request, wf_engine::Request::Effect(_))).take(1);
            given.extend(slow.map(|slow| {
                transcript::entry(&Key::of_address(&slow.address).without_call(), object! {"timeout": true})
            }));
        }
        let (mut text, mut verdict) = self.target.with(&self.case(&given, details, resumes))?;
        if self.report.status == Status::Failed && !verdict.unused.is_empty() {
            // A run that has failed still journals what was under way.
            let used = given.iter().enumerate().filter(|(position, _)| !verdict.unused.contains(position));
            let used: Vec<Value> = used.map(|(_, result)| result.clone()).collect();
            (text, verdict) = self.target.with(&self.case(&used, details, resumes))?;
        }
        match verdict {
            Verdict { faults, .. } if faults.is_empty() => Ok(text),
            Verdict { faults, .. } => Err(format!(
                "its case fails; if the workflow has changed since, run it again\n{}",
                indented(&faults.join("\n"), "    ").trim_end()
            )),
        }
    }

    fn case(&self, given: &[Value], details: &[Detail], resumes: usize) -> Value {
        let scheduler = &self.replayed.scheduler;
        let (start, Report { run, status, output, path, error, .. }) = (scheduler.given(), &self.report);
        let texts = |texts: &[Text]| texts.iter().cloned().collect::<Value>();
        let filled = |value: Value| Some(value).filter(Value::is_true);
        let present = |fields: Vec<(&str, Option<Value>)>| {
            Value::object(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
        };
        let (known, declared) = (&start.surroundings, &scheduler.program().plan.main().state);
        let inherited = start.state.iter().flat_map(|inherited| inherited.own.fields());
        let env = Value::object(known.env.iter().map(|(name, value)| (name.clone(), value.clone().into())));
        let limits = vec![
            ("visits", known.limits.visits.map(Value::from)),
            ("time", known.limits.time_ms.map(|time| duration::show(Duration::from_millis(time)).into())),
        ];
        let started = i64::try_from(start.first_started_ms.unwrap_or(start.started_ms))
            .ok()
            .and_then(|time| jiff::Timestamp::from_millisecond(time).ok());
        let expect = vec![
            ("status", Some(status.to_string().into())),
            ("path", Some(texts(path))),
            ("output", (*status == Status::Succeeded).then(|| output.clone())),
            ("error", error.as_ref().map(|error| error.message.as_str().into())),
            ("emitted", filled(texts(&self.emitted))),
        ];
        self.secrets.mask(&present(vec![
            ("name", Some(format!("run {run}").into())),
            ("input", filled(wf_engine::Handles::new(&start.secret_tag).hide(&start.input))),
            ("state", filled(Value::object(inherited.filter(|(name, _)| declared.contains(name)).cloned()))),
            ("env", filled(wf_engine::Handles::new(&start.secret_tag).hide(&env))),
            ("secrets", (known.secrets.len() < scheduler.program().plan.secrets.len()).then(|| texts(&known.secrets))),
            ("limits", filled(present(limits))),
            (
                "run",
                details
                    .contains(&Detail::Run)
                    .then(|| object! {"id": run.as_str(), "started": started.map(|time| time.to_string())}),
            ),
            ("resumes", filled(resumes.into())),
            ("given", filled(given.iter().collect())),
            ("expect", Some(present(expect))),
        ]))
    }
}
