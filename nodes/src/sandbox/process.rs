//! A running program and all that it starts. They end when this is dropped, or when `wf` dies.

use std::io::{PipeWriter, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

use super::layout::{Layout, Marks};
use super::policy::Mode;
use super::usage::Caps;
use super::{Error, Policy, docker, environment, native_command, usage};

/// Of each stream that a program prints to.
pub(crate) const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// Reads the program's process group, and waits. Its input ends when `wf` does, however that happens.
/// A second line says that `wf` has killed the group itself. `$1` is the private folder, `$2` a container, and `$3` a tag.
const JANITOR: &str = r#"
last=
read group && { read killed || kill -s KILL -- "-$group"; }
tagged() { grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits | cut -d/ -f3; }
while found=$(tagged "$3"); [ "$found" != "$last" ]; do kill -s KILL $found; last=$found; done
[ -z "$2" ] || docker rm --force --volumes "$2" || { sleep 2; docker rm --force --volumes "$2"; }
rm -rf -- "$1" || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }
"#;

pub(crate) struct Process {
    child: Child,
    group: Pid,
    name: String,
    /// None once the group is killed.
    janitor: Option<PipeWriter>,
    caps: Option<Caps>,
    marks: Marks,
}

pub(crate) struct Pipes {
    pub(crate) stdin: ChildStdin,
    pub(crate) stdout: ChildStdout,
    pub(crate) stderr: ChildStderr,
}

impl Process {
    pub(crate) async fn start(
        policy: &Policy,
        program: &str,
        arguments: Vec<String>,
    ) -> Result<(Process, Pipes), Error> {
        let (policy, program) = (policy.clone(), program.to_owned());
        let is_rootless = policy.is_docker() && docker::is_rootless().await;
        // The program is started apart from this, so that a call cancelled meanwhile never runs.
        let prepared = tokio::task::spawn_blocking(move || Prepared::new(&policy, program, is_rootless));
        prepared.await.map_err(io::Error::other)??.start(&arguments)
    }

    /// Waits for the program itself, and then ends what it left behind.
    pub(crate) async fn wait(&mut self) -> Result<ExitStatus, Error> {
        let excess = self.excess();
        let status = tokio::select! {
            status = self.child.wait() => status.map_err(Error::from),
            excess = excess => Err(excess),
        };
        self.kill();
        status
    }

    /// Ends only if the processes use more than they may.
    pub(crate) fn excess(&self) -> impl Future<Output = Error> + use<> {
        usage::excess(self.group, self.caps)
    }

    /// That of its container, if it has one.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Whether a sandbox built now would be the same, as far as a quick look can tell.
    pub(crate) fn is_current(&self) -> bool {
        self.marks.hold()
    }

    fn kill(&mut self) {
        if let Some(mut janitor) = self.janitor.take() {
            // Each fails only if there is nobody left to hear it.
            let _ = kill_process_group(self.group, Signal::KILL);
            let _ = writeln!(janitor);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Reads a stream to its end. What it had is in `printed` even if that is too much, or this is cancelled.
pub(super) async fn read_printed(stream: impl AsyncRead + Unpin, printed: &mut Vec<u8>) -> Result<(), Error> {
    let length = stream.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(printed).await?;
    if length > MAX_OUTPUT_BYTES { Err(Error::Output(MAX_OUTPUT_BYTES >> 20)) } else { Ok(()) }
}

/// As a shell gives it: 128 and the signal's number, for a program that a signal ended.
pub(crate) fn status_number(status: ExitStatus) -> i64 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)).into()
}

struct Prepared {
    command: Command,
    name: String,
    janitor: PipeWriter,
    caps: Option<Caps>,
    marks: Marks,
}

impl Prepared {
    fn new(policy: &Policy, program: String, is_rootless: bool) -> Result<Prepared, Error> {
        let workspace = fs::create_dir_all(&policy.workspace).and_then(|()| fs::canonicalize(&policy.workspace));
        let workspace = workspace.map_err(|source| Error::Workspace { path: policy.workspace.clone(), source })?;
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let temp = tempfile::Builder::new().prefix("wf-").rand_bytes(12).permissions(private).tempdir()?;
        let container = temp.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let tag = fastrand::u64(1 << 40..1 << 62);
        let janitor = janitor(temp.path(), if policy.is_docker() { &container } else { "" }, tag)?;
        let temp = temp.keep();
        let (mut command, marks) = match &policy.mode {
            Mode::Off => {
                let mut command = Command::new(program);
                command.env("TMPDIR", temp).envs(&policy.env);
                (command, Marks::default())
            }
            Mode::Unconfined => {
                let mut command = Command::new(program);
                command.env_clear().envs(&policy.env);
                (command, Marks::default())
            }
            Mode::Native => {
                let mut layout = Layout { tag, ..Layout::of(policy, workspace.clone(), &temp)? };
                let mut command = native_command(&program, policy, &mut layout)?;
                command.env_clear().envs(environment::variables(policy, &layout)).envs(&policy.env);
                (command, layout.marks)
            }
            Mode::Docker { image, gpus } => {
                let layout = Layout::of(policy, workspace.clone(), &temp)?;
                let mut command = docker::command(policy, &layout, &container, gpus.as_deref(), is_rootless);
                command.arg(format!("--entrypoint={program}")).arg("--").arg(image);
                (command, layout.marks)
            }
        };
        command.current_dir(workspace);
        let caps = (policy.mode == Mode::Native).then_some(Caps { tag, memory_mib: policy.memory_mib });
        Ok(Prepared { command, name: container, janitor, caps, marks })
    }

    fn start(self, arguments: &[String]) -> Result<(Process, Pipes), Error> {
        let Prepared { mut command, name, mut janitor, caps, marks } = self;
        command.args(arguments).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let program = command.get_program().to_string_lossy().into_owned();
        let spawned = tokio::process::Command::from(command).kill_on_drop(true).spawn();
        let mut child = spawned.map_err(|source| Error::Start { program, source })?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let (Some(group), Some(stdin), Some(stdout), Some(stderr)) =
            (group, child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("it has no pipes").into());
        };
        janitor.write_all(format!("{}\n", group.as_raw_nonzero()).as_bytes())?;
        Ok((Process { child, group, name, janitor: Some(janitor), caps, marks }, Pipes { stdin, stdout, stderr }))
    }
}

fn janitor(temp: &Path, container: &str, tag: u64) -> io::Result<PipeWriter> {
    let (reader, writer) = io::pipe()?;
    let mut command = tokio::process::Command::new("/bin/sh");
    command.args(["-c", JANITOR, "wf-janitor"]).arg(temp).arg(container).arg(tag.to_string()).current_dir("/");
    if container.is_empty() {
        // `PATH` may lead into the workspace, where the program could leave an `rm` of its own.
        command.env_clear().env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin");
    }
    // In a group of its own it outlives a Ctrl-C. tokio reaps it.
    command.process_group(0).stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    Ok(writer)
}
