//! Starts programs inside a sandbox, and the effect behind the `shell` node.

mod docker;
mod environment;
mod error;
mod keys;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", test))]
mod macos;
mod merged;
mod policy;
mod process;
mod shell;
mod stderr;
mod toolchains;
mod usage;

pub(crate) use self::error::Error;
pub(crate) use self::merged::{Invocation, Ran};
pub(crate) use self::policy::Policy;
pub(crate) use self::process::{MAX_OUTPUT_BYTES, Pipes, Process, status_number};
pub(crate) use self::shell::{Shell, request as shell_request};
pub(crate) use self::stderr::{Tail, keep_end_of, last_words};

#[cfg(target_os = "linux")]
use self::linux::command as native_command;
#[cfg(target_os = "macos")]
use self::macos::command as native_command;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn native_command(_: &str, _: &Policy, _: &mut layout::Layout) -> Result<std::process::Command, Error> {
    Err(Error::Unavailable("`wf` has none for this operating system".to_owned()))
}
