//! `--temporal`, and `worker`.

use std::sync::OnceLock;

use wf::nodes::settings::TemporalSettings;
use wf::{Settings, Status, Store};

use crate::args::ClusterFlags;
use crate::error::{Error, Exit};
use crate::place;

static FLAGS: OnceLock<ClusterFlags> = OnceLock::new();

pub(crate) fn choose(flags: ClusterFlags) {
    FLAGS.get_or_init(|| flags);
}

/// For what runs on this machine whatever the settings say.
pub(crate) fn refuse_flag(what: &str) -> Result<(), Error> {
    match FLAGS.get_or_init(ClusterFlags::default).temporal {
        Some(_) => Err(Error::Usage(format!("{what} runs on this machine; leave out `--temporal`"))),
        None => Ok(()),
    }
}

/// The commands that are suggested for a run that has stopped find it only with the same flags.
pub(crate) fn remind_of_flags(status: Status) {
    let ClusterFlags { temporal, namespace, queue } = FLAGS.get_or_init(ClusterFlags::default);
    let flags = [("temporal", temporal), ("namespace", namespace), ("queue", queue)];
    let given: Vec<_> =
        flags.iter().filter_map(|(name, value)| Some(format!("--{name} {}", value.as_ref()?))).collect();
    if status.can_go_on() && !given.is_empty() {
        crate::terminal::note(&format!("  on this cluster, add: {}", given.join(" ")));
    }
}

/// The address and the settings of the cluster, if the flags or the settings of the current folder name one.
fn chosen() -> Result<Option<(String, TemporalSettings)>, Error> {
    let ClusterFlags { temporal, namespace, queue } = FLAGS.get_or_init(ClusterFlags::default);
    let load = || Ok::<_, Error>(Settings::load(&[&place::current_folder()?])?);
    let mut settings = match load() {
        Ok(settings) => settings.temporal(),
        // A fault in the settings must not keep anybody from their runs. Whatever needs the settings tells of it.
        Err(_) if temporal.is_none() && std::env::var_os("WF_TEMPORAL").is_none() => TemporalSettings::default(),
        Err(error) => return Err(error),
    };
    (settings.namespace, settings.queue) = (namespace.clone().or(settings.namespace), queue.clone().or(settings.queue));
    match temporal.clone().or(settings.address.take()) {
        None if namespace.is_some() || queue.is_some() => Err(no_address("`--namespace` or `--queue`")),
        address => Ok(address.map(|address| (address, settings))),
    }
}

fn no_address(what: &str) -> Error {
    Error::Usage(format!(
        "{what} needs a server; add `--temporal HOST:PORT`, or `address` under `[temporal]` in wf.toml"
    ))
}

#[cfg(not(feature = "temporal"))]
fn not_built() -> Error {
    let mend = "install one that has it, by adding `--features temporal` to `cargo install`";
    Error::Usage(format!("this wf was built without Temporal; {mend}"))
}

#[cfg(not(feature = "temporal"))]
pub(crate) fn mirror() -> Result<Option<Store>, Error> {
    chosen()?.map_or(Ok(None), |_| Err(not_built()))
}

#[cfg(not(feature = "temporal"))]
pub(crate) async fn work(_concurrency: usize, _name: Option<String>) -> Result<Exit, Error> {
    Err(not_built())
}

#[cfg(feature = "temporal")]
pub(crate) fn mirror() -> Result<Option<Store>, Error> {
    let Some((address, settings)) = chosen()? else { return Ok(None) };
    let home = place::home()?;
    Ok(Some(wf::temporal::mirror(wf::temporal::options(&address, settings, &home), &home)?))
}

#[cfg(feature = "temporal")]
pub(crate) async fn work(concurrency: usize, name: Option<String>) -> Result<Exit, Error> {
    use wf::temporal::{self, Here, Worker};

    let (home, folder) = (place::home()?, place::current_folder()?);
    Settings::load(&[&folder])?;
    let (address, settings) = chosen()?.ok_or_else(|| no_address("a worker"))?;
    let options = temporal::options(&address, settings, &home);
    // This makes the home, for its owner alone.
    temporal::mirror(options.clone(), &home)?;
    let name = name.map_or_else(|| temporal::worker_name(&home, &folder), Ok).map_err(Error::io("name the worker"))?;
    let serving = format!("the worker `{name}` serves the queue `{}` of {address}; Ctrl-C stops", options.queue);
    let signals = crate::signals::Signals::listen()?;
    let worker = Worker { options, name, concurrency, machine: std::sync::Arc::new(Here::new(folder)) };
    tokio::select! {
        served = worker.serve(|| crate::terminal::note(&serving), signals.heard(1)) => {
            served.map_err(|error| wf::Error::Store(error.into()))?;
        }
        // A second signal does not wait for effects to end.
        () = signals.heard(2) => {}
    }
    Ok(Exit::Succeeded)
}
