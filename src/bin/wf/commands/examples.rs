//! `new NAME`: copies a bundled example, with its test and all that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write as _;
use std::path::Path;

use include_dir::{Dir, include_dir};
use wf::dsl::files::Memory;
use wf::dsl::suggest::suggest;
use wf::{Compiled, Engine};

use crate::error::{Error, Exit};
use crate::terminal::{self, words};

static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/workflows");

/// Each text, by its path.
struct Examples(BTreeMap<String, &'static str>);

impl Examples {
    fn bundled() -> Examples {
        let (mut files, mut folders) = (BTreeMap::new(), vec![&EXAMPLES]);
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            files.extend(
                folder.files().filter_map(|file| Some((file.path().to_str()?.to_owned(), file.contents_utf8()?))),
            );
        }
        Examples(files)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|path| path.strip_suffix(".yaml")).filter(|name| !name.contains(['.', '/']))
    }

    fn compile(&self, name: &str) -> Compiled {
        let files: Memory = self.0.iter().map(|(path, text)| (path, *text)).collect();
        Engine::plain().compile(Path::new(&format!("{name}.yaml")), &files)
    }

    /// What it calls, the Python of its tools, and the data that its comments name.
    fn files_of(&self, name: &str) -> BTreeSet<&str> {
        let (bundle, own) =
            (self.compile(name).bundle, self.0.get(&format!("{name}.yaml")).copied().unwrap_or_default());
        let plugins: Vec<_> = bundle.plugins.values().flat_map(|plugins| plugins.fields()).collect();
        let is_needed = |(path, text): &(&String, &&str)| {
            bundle.documents.contains_key(*path)
                || bundle.prompts.contains_key(*path)
                || plugins.iter().any(|(_, plugin)| plugin.field("source").as_str() == Some(text))
                || **path == format!("{name}.test.yaml")
                || own.contains(&format!("workflows/{path}"))
        };
        self.0.iter().filter(is_needed).map(|(path, _)| path.as_str()).collect()
    }
}

pub(super) fn list() -> Result<Exit, Error> {
    let examples = Examples::bundled();
    let row = |name: &str| {
        let description = examples.compile(name).plan.workflows.first().map(|main| main.description.to_string());
        [name.to_owned(), description.unwrap_or_default()]
    };
    terminal::print(&words::columns(examples.names().map(row)))?;
    terminal::note("copy one into this folder with: wf new NAME");
    Ok(Exit::Succeeded)
}

pub(super) fn copy(name: &str) -> Result<Exit, Error> {
    let (examples, name) = (Examples::bundled(), name.strip_suffix(".yaml").unwrap_or(name));
    if examples.names().all(|known| known != name) {
        return Err(Error::Usage(format!(
            "there is no example `{name}`; {}",
            suggest(name, "examples", examples.names())
        )));
    }
    // Their comments say how to run them from the root of the source.
    let here = |line: &str| if line.starts_with('#') { line.replace(" workflows/", " ") } else { line.to_owned() };
    let text_of = |path: &str| examples.0[path].split_inclusive('\n').map(here).collect::<String>();
    let mut files: Vec<(&str, String)> =
        examples.files_of(name).into_iter().map(|path| (path, text_of(path))).collect();
    files.retain(|(path, text)| fs::read_to_string(path).ok().as_ref() != Some(text));
    if let Some((path, _)) = files.iter().find(|(path, _)| Path::new(path).symlink_metadata().is_ok()) {
        return Err(Error::Usage(format!(
            "`{path}` is there already, and nothing was written; move it, or use another folder"
        )));
    }
    for (path, text) in files {
        let folder = Path::new(path).parent().map_or(Ok(()), fs::create_dir_all);
        folder
            .and_then(|()| File::create_new(path)?.write_all(text.as_bytes()))
            .map_err(Error::io("write the example"))?;
        terminal::print(path)?;
    }
    terminal::note(&format!("the top of `{name}.yaml` says how to run it; `wf test {name}.yaml` needs no model"));
    Ok(Exit::Succeeded)
}
