//! `new`: writes files to start from.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use wf::dsl::MissingPlugin;
use wf::dsl::files::Disk;

use crate::error::{Error, Exit};
use crate::{place, terminal};

/// Writes a skeleton for each plugin that `file` lacks, and prints its path.
pub(super) fn plugins(file: &Path) -> Result<Exit, Error> {
    let engine = place::engine_here(file)?;
    let missing = engine.compile(file, &Disk).plan.missing_plugins;
    if missing.is_empty() {
        place::workflow(&engine, file)?;
        terminal::note(&format!("`{}` lacks no plugin", file.display()));
        return Ok(Exit::Succeeded);
    }
    let mut exit = Exit::Succeeded;
    for plugin in &missing {
        let (name, path) = (&plugin.name, plugin.path());
        match write(plugin) {
            Ok(()) => terminal::print(&format!("{}\n", path.display()))?,
            Err(_) if path.is_file() => {
                let path = path.display();
                terminal::note(&format!("`{path}` is there already, but does not supply `{name}`; mend it or move it"));
                exit = Exit::Failed;
            }
            Err(reason) => {
                terminal::note(&format!("cannot write `{}`: {reason}", path.display()));
                exit = Exit::Failed;
            }
        }
    }
    if exit == Exit::Succeeded {
        terminal::note("fill in each function; until then, a call of it fails");
    }
    Ok(exit)
}

fn write(plugin: &MissingPlugin) -> io::Result<()> {
    let path = plugin.path();
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create_new(path)?.write_all(plugin.skeleton().as_bytes())
}
