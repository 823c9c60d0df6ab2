//! The sandbox on Linux. Landlock confines files, and seccomp closes the network.
//! Where the system allows a mount namespace, files of keys are covered there, and Landlock need not go around them.

mod calls;
mod child;
mod files;
#[cfg(test)]
mod tests;

use std::process::Command;

use self::child::{Confinement, Mounts};
use super::layout::Layout;
use super::{Error, Policy};

pub(super) fn command(program: &str, policy: &Policy, layout: &mut Layout) -> Result<Command, Error> {
    confined(program, policy, layout, child::can_mount())
}

fn confined(program: &str, policy: &Policy, layout: &mut Layout, can_mount: bool) -> Result<Command, Error> {
    let confinement = Confinement {
        tag: layout.tag,
        mounts: can_mount.then(|| Mounts::new(layout, policy.writes)).transpose()?,
        ruleset: files::ruleset(layout, policy.writes, can_mount)?,
        filters: calls::filters(policy.network, files::confines_unix_sockets())
            .map_err(|error| Error::Unavailable(format!("seccomp cannot be used: {error}")))?,
    };
    let mut command = Command::new(program);
    confinement.apply_to(&mut command);
    Ok(command)
}
