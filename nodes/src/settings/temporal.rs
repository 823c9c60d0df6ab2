//! `[temporal]` in `wf.toml`, and the variables that beat it.

use std::path::PathBuf;
use std::time::Duration;

use wf_dsl::{Tree, Value, duration};

use super::model::scalar;
use super::{Flaw, Settings, only_keys, text};

/// A worker beats once a second.
const SHORTEST_HEARTBEAT: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct TemporalSettings {
    pub address: Option<String>,
    pub namespace: Option<String>,
    pub queue: Option<String>,
    pub tls: Option<bool>,
    pub ca: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub server_name: Option<String>,
    api_key_env: Option<String>,
    pub api_key: Option<String>,
    pub values: Option<String>,
    pub heartbeat: Option<Duration>,
    /// The `AWS_…` variables.
    pub aws: Vec<(String, String)>,
}

pub(super) fn read(table: &Tree) -> Result<TemporalSettings, Flaw> {
    let keys = ["address", "namespace", "queue", "tls", "ca", "cert", "key", "server_name", "api_key_env", "values"];
    only_keys(table, &[&keys[..], &["heartbeat"]].concat())?;
    let heartbeat = |written: &Value| duration::parse(written).filter(|length| *length >= SHORTEST_HEARTBEAT);
    let identity = match (text(table, "cert")?, text(table, "key")?, table.get("cert").or(table.get("key"))) {
        (Some(cert), Some(key), _) => Some((cert.into(), key.into())),
        (_, _, Some(one)) => return Err(Flaw::at(one.span, "`cert` and `key` go together; give the paths of both")),
        _ => None,
    };
    Ok(TemporalSettings {
        address: text(table, "address")?,
        namespace: text(table, "namespace")?,
        queue: text(table, "queue")?,
        tls: scalar(table, "tls", "`true` or `false`", Value::as_bool)?,
        ca: text(table, "ca")?.map(PathBuf::from),
        identity,
        server_name: text(table, "server_name")?,
        api_key_env: text(table, "api_key_env")?,
        values: text(table, "values")?,
        heartbeat: scalar(table, "heartbeat", "a duration of 3s or more, such as \"20s\"", heartbeat)?,
        ..TemporalSettings::default()
    })
}

impl Settings {
    pub fn temporal(&self) -> TemporalSettings {
        let file = self.files.iter().find_map(|file| file.temporal.clone()).unwrap_or_default();
        let names = self.variables.iter().flat_map(|layer| layer.keys()).filter(|name| name.starts_with("AWS_"));
        TemporalSettings {
            address: self.var("WF_TEMPORAL").or(file.address),
            namespace: self.var("WF_TEMPORAL_NAMESPACE").or(file.namespace),
            queue: self.var("WF_TEMPORAL_QUEUE").or(file.queue),
            values: self.var("WF_TEMPORAL_VALUES").or(file.values),
            api_key: self.var(file.api_key_env.as_deref().unwrap_or("TEMPORAL_API_KEY")),
            aws: names.filter_map(|name| Some((name.clone(), self.var(name)?))).collect(),
            ..file
        }
    }
}
