//! What a program may do, as its request says.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wf_dsl::Value;
use wf_engine::Setting;

use crate::settings::Settings;

const DEFAULT_MEMORY_MIB: u64 = 2048;
/// A variable with one of these in its name is masked in results, as a `secret` is.
const SECRET_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"];
/// All of the environment that an unconfined program gets unasked.
const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER WF_HOME \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy SSL_CERT_DIR SSL_CERT_FILE";

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Policy {
    pub(super) mode: Mode,
    /// The folder that the run was started in.
    pub(super) folder: PathBuf,
    pub(super) workspace: PathBuf,
    pub(super) writes: bool,
    pub(super) read: Vec<PathBuf>,
    /// Where a program keeps its login and its history, which it may read and write.
    pub(super) own: Vec<PathBuf>,
    /// The `bin` of a program that is not on `PATH`.
    pub(super) bin: Option<PathBuf>,
    pub(super) network: bool,
    pub(super) env: BTreeMap<String, String>,
    pub(super) memory_mib: u64,
    /// Whether a container has the workspace at `/workspace` too.
    pub(super) has_alias: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    /// The operating system's own sandbox.
    Native,
    Docker {
        image: String,
        gpus: Option<String>,
    },
    Off,
    /// No sandbox, but no environment other than `env` either.
    Unconfined,
}

impl Policy {
    /// From the `sandbox`, `workspace` and `writes` of a request.
    pub(crate) fn of(request: &Value, setting: &Setting, settings: &Settings) -> Policy {
        let workspace = setting.folder.join(&*request.field("workspace").to_text());
        Policy::of_tool(request.field("sandbox"), &workspace, request.field("writes").is_true(), setting, settings)
    }

    pub(crate) fn of_tool(
        sandbox: &Value,
        workspace: &Path,
        writes: bool,
        setting: &Setting,
        settings: &Settings,
    ) -> Policy {
        let text = |value: &Value| value.to_text().to_string();
        let mode = match sandbox.get("docker") {
            Some(docker) => Mode::Docker { image: text(docker.field("image")), gpus: docker.get("gpus").map(text) },
            None if sandbox.as_bool() == Some(false) => Mode::Off,
            None => Mode::Native,
        };
        let place = |path: String| match (Path::new(&path).strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => setting.folder.join(&path),
        };
        let inherited = |name: String| {
            let value = settings.var(&name)?;
            if SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word)) {
                setting.secrets.hide(&value);
            }
            Some((name, value))
        };
        let named = sandbox.field("env").items().iter().map(text).filter_map(inherited);
        let given = sandbox.field("env").fields().iter().map(|(name, value)| (name.to_string(), text(value)));
        Policy {
            mode,
            folder: setting.folder.clone(),
            workspace: workspace.to_owned(),
            writes,
            read: sandbox.field("read").items().iter().map(text).map(place).collect(),
            own: Vec::new(),
            bin: None,
            network: sandbox.field("network").is_true(),
            env: named.chain(given).collect(),
            memory_mib: sandbox.field("memory").as_u64().unwrap_or(DEFAULT_MEMORY_MIB),
            has_alias: false,
        }
    }

    pub(crate) fn with_alias(self) -> Policy {
        Policy { has_alias: true, ..self }
    }

    /// For the client of a service: it is installed on this machine, and needs the network and its key.
    pub(crate) fn for_client(mut self, variable: &str, key: String) -> Policy {
        self.env.insert(variable.to_owned(), key);
        Policy { mode: if self.is_docker() { Mode::Native } else { self.mode }, network: true, ..self }
    }

    /// For an outside agent, which is installed on this machine as `program` and `scripts`, and needs the network.
    /// Even with no sandbox it inherits no secrets.
    pub(crate) fn for_agent(
        mut self,
        program: &Path,
        scripts: Vec<PathBuf>,
        own: Vec<PathBuf>,
        env: impl IntoIterator<Item = (String, String)>,
    ) -> Policy {
        self.env.extend(env);
        if self.mode == Mode::Off {
            return Policy::unconfined(&self.workspace, self.env);
        }
        self.read.extend(scripts.into_iter().chain([program.to_owned()]));
        let bin = program.parent().filter(|folder| folder.ends_with("bin")).map(Path::to_owned);
        Policy { mode: Mode::Native, network: true, own, bin, ..self }
    }

    /// For a program that the user's settings name, which is trusted as they are.
    pub(crate) fn unconfined(folder: &Path, env: BTreeMap<String, String>) -> Policy {
        let inherited = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        Policy {
            mode: Mode::Unconfined,
            folder: folder.to_owned(),
            workspace: folder.to_owned(),
            writes: true,
            read: Vec::new(),
            own: Vec::new(),
            bin: None,
            network: true,
            env: INHERITED.split(' ').filter_map(inherited).chain(env).collect(),
            memory_mib: DEFAULT_MEMORY_MIB,
            has_alias: false,
        }
    }

    /// To follow the message of a Python exception that this sandbox may have caused.
    pub(crate) fn advice(&self, raised: &str) -> &'static str {
        let says = |any: &[&str]| any.iter().any(|words| raised.contains(words));
        // The refusal of a file names its path after a colon, and that of a socket names nothing.
        let of_file = says(&["Read-only file system", "Permission denied: ", "Operation not permitted: "]);
        let of_network = says(&["Permission denied", "name resolution", "Name or service not known", "unreachable"]);
        match self.mode {
            Mode::Off | Mode::Unconfined => "",
            _ if of_file && self.writes => {
                "; the sandbox hides keys, writes only in the workspace, and reads elsewhere with `sandbox: {read: […]}`"
            }
            _ if of_file => {
                "; the sandbox hides keys, writes in the workspace only with `writes: true`, \
                 and reads elsewhere with `sandbox: {read: […]}`"
            }
            _ if of_network && says(&["[Errno "]) && !self.network => {
                "; the sandbox has no network without `sandbox: {network: true}`"
            }
            _ => "",
        }
    }

    pub(crate) fn is_docker(&self) -> bool {
        matches!(self.mode, Mode::Docker { .. })
    }
}
