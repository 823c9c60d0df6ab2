//! The sandbox as a container. The workspace has the same path inside as outside.

use std::path::Path;
use std::process::Command;

use rustix::process::{getgid, getuid};

use super::Policy;
use super::environment::has_login;
use super::layout::Layout;
use super::usage::MAX_PROCESSES;
use crate::tools::files::workspace::ALIAS;

const PROXIES: [&str; 4] = ["all_proxy", "ftp_proxy", "http_proxy", "https_proxy"];

/// `docker run`, up to the program and the image. It has no `--rm`, with which podman loses the status.
pub(super) fn command(policy: &Policy, layout: &Layout, name: &str, gpus: Option<&str>) -> Command {
    let mut command = Command::new("docker");
    command.args(["run", "--interactive", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]);
    command.args(["--tmpfs=/tmp:exec,mode=1777", "--env=HOME=/tmp", "--log-driver=none"]);
    command.arg(format!("--name={name}")).arg(format!("--user={}:{}", getuid().as_raw(), getgid().as_raw()));
    // Docker counts threads too.
    command.arg(format!("--pids-limit={}", MAX_PROCESSES * 4)).arg(format!("--memory={}m", policy.memory_mib));
    let has_alias = policy.has_alias && !layout.granted().any(|path| path.starts_with(ALIAS));
    let alias = has_alias.then_some(Path::new(ALIAS));
    command.arg("--workdir").arg(alias.unwrap_or(&layout.workspace));
    command.args((!policy.network).then_some("--network=none")).args(gpus.map(|gpus| format!("--gpus={gpus}")));
    let bind = |source: &Path, target: &Path, writes: bool| {
        let access = if writes { "" } else { ",readonly" };
        format!("--mount=type=bind,{},{}{access}", field("source", source), field("target", target))
    };
    command.arg(bind(&layout.workspace, &layout.workspace, policy.writes));
    let outside = layout.read.iter().filter(|path| !path.starts_with(&layout.workspace));
    command.args(outside.map(|path| bind(path, path, false)));
    let blank = |path: &Path| if path.is_dir() { &layout.temp } else { Path::new("/dev/null") };
    command.args(layout.hidden.iter().map(|path| bind(blank(path), path, false)));
    if let Some(alias) = alias {
        command.arg(bind(&layout.workspace, alias, policy.writes));
        let cover =
            |path: &Path| Some(bind(blank(path), &alias.join(path.strip_prefix(&layout.workspace).ok()?), false));
        command.args(layout.hidden.iter().filter_map(|path| cover(path)));
    }
    // Podman passes on the proxies of its environment unasked, and Docker those of its settings.
    let proxies = PROXIES.into_iter().flat_map(|name| [name.to_owned(), name.to_uppercase()]);
    let is_withheld = |name: &String| !policy.network || std::env::var_os(name).is_some_and(|proxy| has_login(&proxy));
    let withheld = proxies.filter(|name| is_withheld(name) && !policy.env.contains_key(name));
    command.args(withheld.map(|name| format!("--env={name}=")));
    for (name, value) in &policy.env {
        // Any user can see a command's arguments, so a value goes by the environment unless it would steer `docker`.
        if ["PATH", "HOME"].contains(&name.as_str()) || ["DOCKER_", "LD_"].iter().any(|start| name.starts_with(start)) {
            command.arg(format!("--env={name}={value}"));
        } else {
            command.arg(format!("--env={name}")).env(name, value);
        }
    }
    command
}

/// `--mount` is a line of CSV.
fn field(name: &str, path: &Path) -> String {
    format!("\"{name}={}\"", path.to_string_lossy().replace('"', "\"\""))
}
