//! The sandbox as a container. The workspace has the same path inside as outside.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{getgid, getuid};
use serde_json::Value as Json;
use tokio::sync::OnceCell;

use super::Policy;
use super::environment::has_login;
use super::layout::Layout;
use super::usage::MAX_PROCESSES;
use crate::tools::documents::decoded;
use crate::tools::files::workspace::ALIAS;

const PROXIES: [&str; 4] = ["all_proxy", "ftp_proxy", "http_proxy", "https_proxy"];

/// Whether the engine runs without root. If it gives no answer, `docker run` will say why.
pub(super) async fn is_rootless() -> bool {
    static ANSWER: OnceCell<bool> = OnceCell::const_new();
    let ask = || async {
        let mut command = tokio::process::Command::new("docker");
        command.args(["info", "--format", "{{json .}}"]).stdin(Stdio::null()).kill_on_drop(true);
        let ran = command.output().await.ok().filter(|ran| ran.status.success()).ok_or(())?;
        let info: Json = serde_json::from_slice(&ran.stdout).map_err(drop)?;
        // Docker's client gives the first, and Podman under its name the second.
        let options = info["SecurityOptions"].as_array();
        let is_listed = options.is_some_and(|options| options.contains(&"name=rootless".into()));
        Ok::<_, ()>(is_listed || info["host"]["security"]["rootless"] == true)
    };
    ANSWER.get_or_try_init(ask).await == Ok(&true)
}

/// `docker run`, up to the program and the image. It has no `--rm`, with which podman loses the status.
pub(super) fn command(policy: &Policy, layout: &Layout, name: &str, gpus: Option<&str>, is_rootless: bool) -> Command {
    let mut command = Command::new("docker");
    command.args(["run", "--interactive", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]);
    command.args(["--tmpfs=/tmp:exec,mode=1777", "--env=HOME=/tmp", "--log-driver=none"]);
    command.arg(format!("--name={name}"));
    if is_rootless {
        // There the container's root is this user, and no other id owns the workspace. Only Podman has `keep-id`.
        command.args(["--user=0:0", "--userns=host"]);
    } else {
        command.arg(format!("--user={}:{}", getuid().as_raw(), getgid().as_raw()));
    }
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
    let in_settings = proxies_with_login().unwrap_or_default();
    let is_withheld = |name: &String| {
        !policy.network
            || std::env::var_os(name).is_some_and(|proxy| has_login(&proxy))
            || in_settings.iter().any(|key| key.eq_ignore_ascii_case(&name.replace('_', "")))
    };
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

/// The keys in Docker's settings, such as `httpProxy`, that hold a login for any daemon.
fn proxies_with_login() -> Option<Vec<String>> {
    let named = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let file = File::open(named.or_else(|| Some(dirs::home_dir()?.join(".docker")))?.join("config.json")).ok()?;
    let settings: Json = serde_json::from_reader(BufReader::new(decoded(file))).ok()?;
    let proxies = settings["proxies"].as_object()?.values().filter_map(Json::as_object).flatten();
    let with_login = proxies.filter(|(_, proxy)| proxy.as_str().is_some_and(|proxy| has_login(proxy.as_ref())));
    Some(with_login.map(|(key, _)| key.clone()).collect())
}

/// `--mount` is a line of CSV.
fn field(name: &str, path: &Path) -> String {
    format!("\"{name}={}\"", path.to_string_lossy().replace('"', "\"\""))
}
