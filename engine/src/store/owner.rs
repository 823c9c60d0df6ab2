//! Which process drives a run. Each holds a lock on a file of its own, which the system frees however the process ends.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::schema::{make_private_folder, private_file};
use crate::random_hex;

pub(super) struct Owners {
    folder: PathBuf,
    /// This process's name and lock, from when it first drives a run.
    own: OnceLock<(String, File)>,
}

impl Owners {
    pub(super) fn new(home: &Path) -> io::Result<Owners> {
        let folder = home.join("owners");
        make_private_folder(&folder)?;
        Ok(Owners { folder, own: OnceLock::new() })
    }

    /// Called only with the store's connection held, so never twice at once.
    pub(super) fn own_name(&self) -> io::Result<&str> {
        if let Some((name, _)) = self.own.get() {
            return Ok(name);
        }
        let name = format!("{}-{}", std::process::id(), random_hex(6));
        let file = private_file().create_new(true).open(self.folder.join(&name))?;
        file.lock()?;
        Ok(&self.own.get_or_init(|| (name, file)).0)
    }

    pub(super) fn is_own(&self, name: &str) -> bool {
        self.own.get().is_some_and(|(own, _)| own == name)
    }

    /// When that cannot be told, it is taken to be: two drivers of one run would be worse than none.
    pub(super) fn is_alive(&self, name: &str) -> bool {
        let path = self.folder.join(Path::new(name).file_name().unwrap_or_default());
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                let _ = fs::remove_file(&path);
                false
            }
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        if let Some((name, _)) = self.own.get() {
            let _ = fs::remove_file(self.folder.join(name));
        }
    }
}
