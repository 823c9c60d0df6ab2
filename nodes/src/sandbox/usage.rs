//! The caps on memory and processes. They are watched, since resource limits count one process or a whole user.

use std::time::Duration;

use rustix::process::Pid;

use super::Error;

pub(super) const MAX_PROCESSES: usize = 256;
const INTERVAL: Duration = Duration::from_millis(100);

/// Ends when the group passes a cap. With no `memory_mib` there are no caps.
pub(super) async fn excess(group: Pid, memory_mib: Option<u64>) -> Error {
    let Some(memory_mib) = memory_mib else { return std::future::pending().await };
    loop {
        tokio::time::sleep(INTERVAL).await;
        let sizes = tokio::task::spawn_blocking(move || resident_kib(group)).await.unwrap_or_default();
        if sizes.len() > MAX_PROCESSES {
            return Error::Processes(MAX_PROCESSES);
        }
        if sizes.iter().sum::<u64>() / 1024 > memory_mib {
            return Error::Memory(memory_mib);
        }
    }
}

/// Of each process in the group.
#[cfg(target_os = "linux")]
fn resident_kib(group: Pid) -> Vec<u64> {
    let resident = |entry: std::fs::DirEntry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let is_member = fields.nth(2)?.parse() == Ok(group.as_raw_nonzero());
        let pages: u64 = fields.nth(18).filter(|_| is_member)?.parse().ok()?;
        Some(pages * (rustix::param::page_size() as u64 / 1024))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(resident).collect()
}

#[cfg(not(target_os = "linux"))]
fn resident_kib(group: Pid) -> Vec<u64> {
    let group = group.as_raw_nonzero().to_string();
    let listed = std::process::Command::new("/bin/ps").args(["-o", "rss=", "-g", &group]).output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listed).split_whitespace().filter_map(|size| size.parse().ok()).collect()
}
