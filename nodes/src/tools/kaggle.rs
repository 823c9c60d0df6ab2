//! Kaggle competitions, through the `kaggle` program. It gets the network and the token, and is sandboxed otherwise.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use wf_dsl::catalogue::{Form, Keys, ToolSignature};
use wf_dsl::{Type, Value, shorten};
use wf_engine::{BoxFuture, Call, Failure, FailureKind};

use super::files::error::{Error, at};
use super::files::workspace::{Purpose, shown};
use super::files::{self, Job, unzip};
use super::{Tool, ToolOutput, ToolRequest, signature};
use crate::sandbox::{Invocation, Policy};
use crate::settings::Settings;

const TOKEN: &str = "KAGGLE_API_TOKEN";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
/// A shell's status for a program that is not there.
const NOT_FOUND: i64 = 127;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Download,
    Submit,
    Scores,
}

struct Kaggle(Action, Arc<Settings>);

pub(crate) fn tools(settings: &Arc<Settings>) -> [Arc<dyn Tool>; 3] {
    [Action::Download, Action::Submit, Action::Scores].map(|action| Arc::new(Kaggle(action, settings.clone())) as _)
}

impl Tool for Kaggle {
    fn signature(&self) -> ToolSignature {
        let competition = ("competition", Type::String, "The competition's name in its URL, such as `titanic`.");
        let signature = match self.0 {
            Action::Download => signature(
                "download_dataset",
                "Download the data of a Kaggle competition, and unzip it.",
                &[competition, ("path", Type::String, "The folder to put it in, as a path from the workspace.")],
            ),
            Action::Submit => ToolSignature {
                spellings: &[("path", "file_path"), ("message", "submit_message")],
                ..signature(
                    "submit_csv",
                    "Submit predictions to a Kaggle competition.",
                    &[
                        competition,
                        ("file_path", Type::String, "A file in the workspace named `submission.*`."),
                        ("submit_message", Type::String, "A few words on this submission."),
                    ],
                )
            },
            Action::Scores => signature(
                "get_scores",
                "List your submissions to a Kaggle competition, with their scores.",
                &[competition],
            ),
        };
        let options = Keys::default().optional("timeout", Form::Duration);
        ToolSignature { options, writes: self.0 != Action::Scores, ..signature }
    }

    fn always_asks(&self, _: &Value) -> bool {
        self.0 == Action::Submit
    }

    fn runs_programs(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>> {
        Box::pin(async move {
            let Kaggle(action, settings) = self;
            let lacks = |what: &str| Failure::new(FailureKind::Settings, what);
            let token = settings.var(TOKEN);
            let token =
                token.ok_or_else(|| lacks("`KAGGLE_API_TOKEN` is not set; set it in the environment or in `.env`"))?;
            call.setting.secrets.hide(&token);
            let action = *action;
            let words = files::in_workspace(&request, call, move |job| command(action, job)).await?;
            let writes = action != Action::Scores;
            let policy = Policy::of_tool(&request.sandbox, &request.workspace, writes, &call.setting, settings);
            let (policy, timeout) = (policy.for_client(TOKEN, token), request.timeout(DEFAULT_TIMEOUT));
            let ran = Invocation { policy: &policy, folder: Path::new(""), words, timeout }.run().await?;
            let mut text = call.setting.secrets.mask_text(ran.output.trim());
            match ran.status? {
                0 => {}
                NOT_FOUND => {
                    return Err(lacks("the program `kaggle` is not on `PATH`; install it with `pipx install kaggle`"));
                }
                status => {
                    let message = format!("`kaggle` failed with status {status}: {}", shorten(&text, 4000));
                    return Err(Failure::new(FailureKind::Tool, message));
                }
            }
            if action == Action::Download {
                text = format!("{text}\n{}", files::in_workspace(&request, call, unpack).await?).trim().to_owned();
            }
            Ok(ToolOutput { text, data: Value::Null })
        })
    }
}

fn competition(job: &Job) -> Result<String, Error> {
    let name = job.arguments.required("competition")?.trim().to_owned();
    let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
    let help = "is not the name of a competition; give the last part of its URL, such as `titanic`";
    if is_name { Ok(name) } else { Err(Error::Argument(format!("`{}` {help}", shorten(&name, 200)))) }
}

/// Paths start with `./`, and the message is joined to its flag, so that none is taken for an option.
fn command(action: Action, job: &Job) -> Result<Vec<String>, Error> {
    let competition = competition(job)?;
    let words = |verb: &str, more: &[&str]| {
        ["kaggle", "competitions", verb, "-c", &competition].iter().chain(more).map(|word| (*word).to_owned()).collect()
    };
    Ok(match action {
        Action::Scores => words("submissions", &[]),
        Action::Download => {
            let path = job.arguments.path()?;
            let place = at(&path, || job.workspace.locate(&*path, Purpose::Write))?;
            at(&path, || job.workspace.make_folder(&place))?;
            words("download", &["-p", &format!("./{}", shown(&place)), "-q"])
        }
        Action::Submit => {
            let (path, message) = (job.arguments.required("file_path")?, job.arguments.content("submit_message")?);
            let place = at(&path, || job.workspace.locate(&*path, Purpose::Read))?;
            if !place.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"submission.") {
                let help = "must be named `submission.*`, such as `submission.csv`; rename it";
                return Err(Error::Argument(format!("`{}` {help}", shorten(&path, 200))));
            }
            at(&path, || job.workspace.file(&place))?;
            words("submit", &["-f", &format!("./{}", shown(&place)), &format!("--message={message}"), "-q"])
        }
    })
}

fn unpack(job: &Job) -> Result<String, Error> {
    let (path, name) = (job.arguments.path()?, competition(job)? + ".zip");
    let folder = at(&path, || job.workspace.locate(&*path, Purpose::Write))?;
    let archive = folder.join(name);
    if job.workspace.metadata(&archive).is_err() {
        return Ok(format!("the data is in `{}`; there was no zip archive to unpack", shown(&folder)));
    }
    at(&shown(&archive), || unzip::unzip(job, &archive, &folder))
}
