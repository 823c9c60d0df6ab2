use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::Server;

/// A working folder and a store, with none of the real environment's settings.
pub struct Project {
    root: TempDir,
    env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Done {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub const KEY: &str = "sk-test-0123456789";

    pub fn new() -> Project {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("work")).unwrap();
        Project { root, env: Vec::new() }
    }

    /// With the workflow `w.yaml`.
    pub fn of(workflow: &str) -> Project {
        Project::new().file("w.yaml", workflow)
    }

    pub fn file(self, name: &str, text: impl AsRef<[u8]>) -> Project {
        self.write(name, text);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Project {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The server is the default model's endpoint, and `env.SERVER` is its address.
    pub fn with(self, server: &Server) -> Project {
        let url = server.url();
        self.env("OPENAI_BASE_URL", &format!("{url}/v1"))
            .env("OPENAI_API_KEY", Project::KEY)
            .env("WF_MODEL", "scripted")
            .env("SERVER", &url)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    /// `wf` with these arguments, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wf"));
        command.args(arguments).current_dir(self.path("")).env_clear().env("WF_HOME", self.home());
        command.envs(["PATH", "HOME", "PYENV_ROOT"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(self.env.iter().cloned()).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn wf(&self, arguments: &[&str]) -> Done {
        self.command(arguments).output().unwrap().into()
    }
}

impl From<Output> for Done {
    fn from(output: Output) -> Done {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked at"), "{stderr}");
        Done { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Done {
    #[track_caller]
    pub fn exits(self, status: i32) -> Done {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Done {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
