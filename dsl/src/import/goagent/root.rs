//! The root: the folder that holds `config/`, from which a file's paths are written.

use std::path::{Component, Path, PathBuf};

use crate::files::{Files, beside, under};

const SETTINGS: [&str; 3] = ["llm.yaml", "llm.example.yaml", "system.yaml"];

pub(super) struct Root {
    /// The agent file, as it was named.
    file: PathBuf,
    /// The file's folder and the root, both from the top.
    folder: PathBuf,
    root: PathBuf,
}

impl Root {
    pub(super) fn of(files: &dyn Files, file: &Path) -> Root {
        let [folder, current] = [file, Path::new("file")].map(|file| beside(&files.absolute(file), ""));
        let holds_settings = |folder: &&Path| {
            let inside = files.list(&folder.join("config"));
            inside.iter().any(|path| SETTINGS.iter().any(|name| path.ends_with(name)))
        };
        let root = folder.ancestors().chain(current.ancestors()).find(holds_settings).unwrap_or(&current).to_owned();
        Root { file: file.to_owned(), folder, root }
    }

    /// A path that is written from the root, as it is from the file's folder.
    pub(super) fn seen_from_file(&self, written: &str) -> String {
        let target = under(&self.root, written);
        let common = self.folder.components().zip(target.components()).take_while(|(one, other)| one == other).count();
        let up = self.folder.components().skip(common).map(|_| Component::ParentDir);
        let path: PathBuf = up.chain(target.components().skip(common)).collect();
        if path.as_os_str().is_empty() { ".".to_owned() } else { path.to_string_lossy().into_owned() }
    }

    /// The file at this path from the root, if it is there.
    pub(super) fn find(&self, files: &dyn Files, written: &str) -> Option<PathBuf> {
        let path = beside(&self.file, self.seen_from_file(written));
        files.list(path.parent()?).contains(&path).then_some(path)
    }
}
