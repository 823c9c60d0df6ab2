//! A parser can panic, overflow its stack, loop or fill the memory. So it runs in a process of its own.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use rustix::process::{Resource, Rlimit, setrlimit};

use super::{Error, Format, unreadable};

const FLAG: &str = "--read-document-from-stdin";
const MAX_SECONDS: u64 = 60;
const MAX_MEMORY_BYTES: u64 = 2 << 30;

static ANSWERS_TO_FLAG: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`, so that each PDF or Office file is parsed by a copy of the program, with limits on its
/// time and memory. In that copy it does not return.
///
/// A program that does not call it parses them on a thread, where a hostile file can end the whole process.
pub fn read_documents_apart() {
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        return ANSWERS_TO_FLAG.store(true, Ordering::Relaxed);
    }
    std::process::exit(serve(arguments.next().unwrap_or_default().as_encoded_bytes()).is_err().into())
}

fn serve(order: &[u8]) -> io::Result<()> {
    for (resource, most) in [(Resource::Core, 0), (Resource::Cpu, MAX_SECONDS), (Resource::As, MAX_MEMORY_BYTES)] {
        // It fails where the limit is lower already.
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    let (format, enough): (Format, usize) = serde_json::from_slice(order)?;
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    io::stdout().write_all(&serde_json::to_vec(&format.read(&bytes, enough))?)?;
    io::stdout().flush()
}

pub(super) fn read(format: Format, bytes: Vec<u8>, enough: usize) -> Result<String, Error> {
    let answer = if ANSWERS_TO_FLAG.load(Ordering::Relaxed) {
        in_process(format, &bytes, enough)
    } else {
        on_thread(format, bytes, enough)
    };
    answer.map_err(unreadable)?.unwrap_or(Err(Error::Overwhelming))
}

/// None if the parser gave no answer.
type Answer = Option<Result<String, Error>>;

fn in_process(format: Format, bytes: &[u8], enough: usize) -> io::Result<Answer> {
    // The program's own path leads nowhere once an upgrade has replaced the file, and this link still does.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let mut command = Command::new(program);
    command.arg(FLAG).arg(serde_json::to_string(&(format, enough))?);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    // If it has died, that shows below.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(bytes));
    Ok(serde_json::from_slice(&child.wait_with_output()?.stdout).ok())
}

fn on_thread(format: Format, bytes: Vec<u8>, enough: usize) -> io::Result<Answer> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(format.read(&bytes, enough)))?;
    Ok(receiver.recv_timeout(Duration::from_secs(MAX_SECONDS)).ok())
}
