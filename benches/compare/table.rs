//! `wf batch` over a large CSV, to a CSV.

use std::fs::{self, File};
use std::io::{BufRead as _, BufReader, BufWriter, Write as _};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::measure::scratch;
use crate::workloads;

/// The seconds that it takes, and its peak memory in MB where the system tells that.
pub(crate) fn time(rows: usize) -> (f64, Option<f64>) {
    let folder = scratch();
    fs::write(folder.path().join("w.yaml"), workloads::file("batch", rows)).unwrap();
    let mut table = BufWriter::new(File::create(folder.path().join("rows.csv")).unwrap());
    writeln!(table, "id,n").unwrap();
    (0..rows).for_each(|n| writeln!(table, "T-{n:07},{n}").unwrap());
    table.flush().unwrap();
    let began = Instant::now();
    let mut wf = Command::new(env!("CARGO_BIN_EXE_wf"))
        .args(["batch", "w.yaml", "--items", "rows.csv", "--out", "out.csv", "--quiet"])
        .current_dir(&folder)
        .env("WF_HOME", folder.path().join("home"))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut peak = None;
    while wf.try_wait().unwrap().is_none() {
        peak = peak_of(wf.id()).or(peak);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(wf.wait().unwrap().success());
    let took = began.elapsed().as_secs_f64();
    let results =
        BufReader::new(File::open(folder.path().join("out.csv")).unwrap()).lines().skip(1).map(Result::unwrap);
    assert!(results.eq((0..rows).map(|n| format!(r#"{n},"T-{n:07}",{n},"succeeded",{},"""#, n * 2))));
    (took, peak)
}

/// The most that the process has held so far.
fn peak_of(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}
