//! The caps on memory and processes. They are watched, since resource limits count one process or a whole user.

use std::time::Duration;

use rustix::process::Pid;

use super::Error;

pub(super) const MAX_PROCESSES: usize = 256;
const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(super) struct Caps {
    /// As in the layout.
    pub(super) tag: u64,
    pub(super) memory_mib: u64,
}

/// Ends when the processes pass a cap.
pub(super) async fn excess(group: Pid, caps: Option<Caps>) -> Error {
    let Some(Caps { tag, memory_mib }) = caps else { return std::future::pending().await };
    loop {
        tokio::time::sleep(INTERVAL).await;
        let sizes = tokio::task::spawn_blocking(move || resident_kib(group, tag)).await.unwrap_or_default();
        if sizes.len() > MAX_PROCESSES {
            return Error::Processes(MAX_PROCESSES);
        }
        if sizes.iter().sum::<u64>() / 1024 > memory_mib {
            return Error::Memory(memory_mib);
        }
    }
}

/// Of each process of the sandbox.
#[cfg(target_os = "linux")]
fn resident_kib(_: Pid, tag: u64) -> Vec<u64> {
    let tag = tag.to_string();
    let resident = |entry: std::fs::DirEntry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let read = |name| std::fs::read_to_string(format!("/proc/{pid}/{name}")).ok();
        read("limits").filter(|limits| limits.contains(&tag))?;
        let pages: u64 = read("statm")?.split(' ').nth(1)?.parse().ok()?;
        Some(pages * (rustix::param::page_size() as u64 / 1024))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(resident).collect()
}

#[cfg(not(target_os = "linux"))]
fn resident_kib(group: Pid, _: u64) -> Vec<u64> {
    let group = group.as_raw_nonzero().to_string();
    let listed = std::process::Command::new("/bin/ps").args(["-o", "rss=", "-g", &group]).output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listed).split_whitespace().filter_map(|size| size.parse().ok()).collect()
}
