//! Runs on a Temporal cluster: a store that mirrors its runs, and a worker with the built-in kinds.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use wf_dsl::files::Disk;
use wf_engine::store::StoreError;
use wf_nodes::settings::TemporalSettings;
pub use wf_temporal::{Equipment, Machine, Options, Temporal, Tls, Worker, replay};

use crate::Store;
use crate::engines::Engines;

const HEARTBEAT: Duration = Duration::from_secs(20);

/// The settings with their defaults, for a user whose runs are kept in `home`.
pub fn options(address: &str, settings: TemporalSettings, home: &Path) -> Options {
    let TemporalSettings { namespace, queue, tls, ca, identity, server_name, api_key, values, heartbeat, aws, .. } =
        settings;
    let (scheme, address) = address.split_once("://").unwrap_or(("", address));
    // A key is not sent in the clear unless that is asked for.
    let needs_tls =
        scheme == "https" || api_key.is_some() || ca.is_some() || identity.is_some() || server_name.is_some();
    Options {
        address: address.trim_end_matches('/').to_owned(),
        namespace: namespace.unwrap_or_else(|| "default".to_owned()),
        queue: queue.unwrap_or_else(|| "wf".to_owned()),
        tls: tls.unwrap_or(needs_tls).then_some(Tls { ca, identity, server_name }),
        api_key,
        values: values.unwrap_or_else(|| home.join("temporal").join("values").to_string_lossy().into_owned()),
        aws,
        heartbeat: heartbeat.unwrap_or(HEARTBEAT),
    }
}

/// The store, under `home`, that holds copies of the runs of this server and namespace.
pub fn mirror(options: Options, home: &Path) -> Result<Store, StoreError> {
    let folder = home.join("temporal").join(short_hash(&[options.address.as_bytes(), options.namespace.as_bytes()]));
    Store::mirror(&folder, Arc::new(Temporal::new(options)?))
}

fn short_hash(parts: &[&[u8]]) -> String {
    hex::encode(&blake3::hash(&parts.join(&0)).as_bytes()[..6])
}

/// The same for each worker that is started in `folder` by the user whose runs are in `home`, and for no other.
pub fn worker_name(home: &Path, folder: &Path) -> std::io::Result<String> {
    let file = home.join("temporal").join("machine");
    if !file.exists() {
        std::fs::create_dir_all(home.join("temporal"))?;
        let draft = tempfile::NamedTempFile::new_in(home.join("temporal"))?;
        std::fs::write(&draft, crate::server::new_token()?)?;
        // A file that a crash left empty would give every such machine the same name.
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(&file) {
            // Unless another worker was first.
            Err(unkept) if !file.exists() => return Err(unkept.error),
            _ => {}
        }
    }
    Ok(short_hash(&[&std::fs::read(file)?, folder.as_os_str().as_encoded_bytes()]))
}

/// A worker's machine. A run works in the folder that it was started in, if that is here too, and else in the worker's.
pub struct Here {
    folder: PathBuf,
    engines: Engines,
}

impl Here {
    pub fn new(folder: PathBuf) -> Here {
        Here { folder, engines: Engines::new(None) }
    }
}

impl Machine for Here {
    fn equip(&self, folder: &Path, file: &Path) -> Result<Equipment, String> {
        let folder = if folder.is_dir() { folder } else { &self.folder };
        let file = wf_dsl::main_file(&Disk, &folder.join(file));
        let mut folders = vec![self.folder.as_path(), folder];
        folders.extend(file.parent().filter(|own| own.is_dir()));
        folders.dedup();
        let engine = self.engines.of_folders(&folders).map_err(|error| format!("on the worker, {error}"))?;
        Ok(Equipment { registry: engine.registry, environment: engine.settings, folder: folder.to_owned() })
    }
}
