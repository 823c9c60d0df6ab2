//! `shell`: a command line, run in the node's sandbox.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use wf_dsl::catalogue::{Form, Keys, ToolSignature};
use wf_dsl::{Type, Value, object};
use wf_engine::{BoxFuture, Call, Failure};

use super::files::error::{Error, Fault, at};
use super::files::workspace::Purpose;
use super::files::{self, Job};
use super::{Tool, ToolOutput, ToolRequest, signature};
use crate::sandbox::{Invocation, Policy, Ran};
use crate::settings::Settings;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_CUT: usize = 8000;

pub(crate) struct Shell(pub(crate) Arc<Settings>);

impl Tool for Shell {
    fn signature(&self) -> ToolSignature {
        let docker = Keys::default().required("image", Form::Text).optional("gpus", Form::Text).shorthand("image");
        let sandbox = Keys::default()
            .optional("docker", docker.into())
            .optional("network", Form::Value(Type::Bool))
            .optional("memory", Form::Value(Type::Int));
        ToolSignature {
            spellings: &[("script", "command")],
            options: Keys::default()
                .optional("timeout", Form::Duration)
                .optional("run_with", Form::Options)
                .optional("cut_at", Form::Literal(Type::Int))
                .optional("cut_lines", Form::Literal(Type::Int))
                .optional("save_as", Form::Text)
                .optional("sandbox", sandbox.into())
                .optional("keep_container", Form::Literal(Type::Bool)),
            writes: true,
            ..signature(
                "shell",
                "Run a shell command or script in the workspace, and get its output. Each call is a new shell with no input.",
                &[
                    ("command", Type::String, "The command line, or several lines."),
                    ("cwd", Type::String.optional(), "The folder to run it in. Default: the workspace."),
                ],
            )
        }
    }

    fn runs_programs(&self) -> bool {
        true
    }

    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>> {
        Box::pin(async move {
            let options = &request.options;
            let (command, folder) = files::in_workspace(&request, call, command_and_folder).await?;
            let mut words: Vec<String> = options.field("run_with").items().iter().map(Value::to_string).collect();
            if words.is_empty() {
                words = vec!["sh".to_owned(), "-c".to_owned()];
            }
            words.push(command);
            let own = options.field("sandbox").fields().iter();
            let sandbox = own.fold(request.sandbox.clone(), |sandbox, (key, value)| sandbox.with(key, value));
            let policy = Policy::of_tool(&sandbox, &request.workspace, true, &call.setting, &self.0).with_alias();
            let invocation =
                Invocation { policy: &policy, folder: &folder, words, timeout: request.timeout(DEFAULT_TIMEOUT) };
            let Ran { output, status } = match options.field("keep_container").is_true() {
                true => invocation.run_in(&call.for_visit()).await?,
                false => invocation.run().await?,
            };
            let (output, file) = files::in_workspace(&request, call, move |job| Ok(shortened(job, &output))).await?;
            let gap = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
            match status {
                Ok(status) => Ok(ToolOutput {
                    text: if status == 0 { output } else { format!("{output}{gap}[exit status {status}]") },
                    data: object! {"status": status, "file": file.map_or(Value::Null, Value::from)},
                }),
                Err(stop) => {
                    let mut failure = Failure::from(stop);
                    if !output.is_empty() {
                        failure.message += &format!("; its output so far:\n{output}");
                    }
                    Err(failure)
                }
            }
        })
    }
}

fn command_and_folder(job: &Job) -> Result<(String, PathBuf), Error> {
    let command = job.arguments.required("command")?.to_string();
    let Some(cwd) = job.arguments.optional("cwd")? else { return Ok((command, PathBuf::new())) };
    at(&cwd, || {
        let place = job.workspace.locate(&*cwd, Purpose::Read)?;
        let is_folder = place.as_os_str().is_empty() || job.workspace.metadata(&place)?.is_dir();
        if is_folder { Ok((command, place)) } else { Err(Fault::NoFolder) }
    })
}

/// The end of the output, and the file that has all of it.
fn shortened(job: &Job, output: &str) -> (String, Option<String>) {
    let output = job.secrets.mask_text(output);
    let limit = |name| job.options.field(name).as_usize();
    let kept = end_of(&output, limit("cut_at").unwrap_or(DEFAULT_CUT), limit("cut_lines").unwrap_or(usize::MAX));
    let is_cut = kept.len() < output.len();
    let name = match job.options.get("save_as") {
        Some(name) => name.to_string(),
        None if is_cut => format!("shell-output-{:.8}.txt", blake3::hash(output.as_bytes()).to_hex().as_str()),
        None => return (output, None),
    };
    let saved = at(&name, || files::save(&job.workspace, &name, output.as_bytes()));
    let text = match (&saved, output.chars().count()) {
        _ if !is_cut => kept.to_owned(),
        (Ok(()), length) => format!("[cut: this is the end of {length} characters; all are in `{name}`]\n{kept}"),
        (Err(why), length) => format!("[cut: this is the end of {length} characters, not saved as {why}]\n{kept}"),
    };
    (text, saved.is_ok().then_some(name))
}

fn end_of(text: &str, characters: usize, lines: usize) -> &str {
    let by_characters = text.char_indices().rev().take(characters).last().map_or(text.len(), |(start, _)| start);
    let by_lines = text.len() - text.split_inclusive('\n').rev().take(lines).map(str::len).sum::<usize>();
    &text[by_characters.max(by_lines)..]
}

#[cfg(test)]
mod tests {
    use super::end_of;

    #[test]
    fn the_end_is_within_both_limits() {
        assert_eq!(end_of("a\nb\nc\n", 100, 2), "b\nc\n");
        assert_eq!(end_of("一\n二三", 1, 2), "三");
        assert_eq!(end_of("ab", 2, 1), "ab");
        assert_eq!([end_of("ab", 0, 1), end_of("", 5, 5)], ["", ""]);
    }
}
