//! Writes a file so that no reader, and no crash, finds half of it.

use std::io::{self, Write as _};
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writing {
    /// It fails if the file is there.
    New,
    Replacing,
    /// Replacing, and for its owner alone.
    Private,
}

/// The file appears whole or not at all. A link stays one, and a replaced file keeps its permissions.
pub(crate) fn write_whole(path: &Path, text: &str, how: Writing) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(&path);
    let permissions = path.metadata().ok().map(|replaced| replaced.permissions());
    if permissions.as_ref().is_some_and(std::fs::Permissions::readonly) {
        return Err(io::Error::other("it is read-only"));
    }
    std::fs::create_dir_all(folder)?;
    let mut draft = match how {
        Writing::Private => tempfile::Builder::new().prefix(".env.").tempfile_in(folder)?,
        _ => tempfile::Builder::new().prefix(".wf-").make_in(folder, |path| std::fs::File::create_new(path))?,
    };
    permissions.filter(|_| how != Writing::Private).map_or(Ok(()), |kept| draft.as_file().set_permissions(kept))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    Ok(if how == Writing::New { draft.persist_noclobber(&path) } else { draft.persist(&path) }.map(drop)?)
}
