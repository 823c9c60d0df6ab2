//! Starts the processes that are timed.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::workloads;

/// The argument that makes this program time one workload, in place of comparing.
pub(crate) const INSIDE: &str = "inside";
const REPEATS: usize = 7;

/// In seconds, as the peers report them.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Times {
    pub(crate) build_s: f64,
    pub(crate) engine_s: f64,
    #[serde(default)]
    pub(crate) process_s: f64,
}

fn stdout(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8(output.stdout).unwrap()
}

/// A folder on the disk of the build, since the system's temporary one may be memory.
pub(crate) fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// In an empty folder, as the peers are: a sandbox searches its workspace for keys.
pub(crate) fn once(workload: &str, size: usize) -> Times {
    let (mut command, folder) = (Command::new(std::env::current_exe().unwrap()), scratch());
    serde_json::from_str(&stdout(command.args([INSIDE, workload, &size.to_string()]).current_dir(&folder))).unwrap()
}

pub(crate) fn ours(workload: &str, size: usize) -> Times {
    let total = |times: &Times| times.build_s + times.engine_s;
    (0..REPEATS).map(|_| once(workload, size)).min_by(|one, other| total(one).total_cmp(&total(other))).unwrap()
}

/// From spawn to exit of `wf run`, with the journal on and a new store.
pub(crate) fn process(workload: &str, size: usize) -> f64 {
    let run = |_| {
        let folder = scratch();
        std::fs::write(folder.path().join("w.yaml"), workloads::file(workload, size)).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_wf"));
        command
            .args(["run", "w.yaml", "--quiet", "-i", &format!("size={size}")])
            .current_dir(&folder)
            .env("WF_HOME", folder.path().join("home"));
        let began = Instant::now();
        let printed = stdout(&mut command);
        let took = began.elapsed().as_secs_f64();
        workloads::check(workload, size, &wf::Value::parse_json(&printed).unwrap());
        took
    };
    (0..REPEATS).map(run).fold(f64::MAX, f64::min)
}

pub(crate) fn peer(name: &str, workload: &str, size: usize) -> Times {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers/run");
    serde_json::from_str(&stdout(Command::new(script).args([
        name,
        workload,
        "--size",
        &size.to_string(),
        "--repeat",
        "3",
    ])))
    .unwrap()
}
