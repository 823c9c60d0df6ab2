//! What goes into a history. It is all JSON, which is written here so that its size is known.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::RawValue;
use temporalio_common::protos::temporal::api::common::v1::Payload;
use wf_engine::VERSION;
use wf_engine::remote::{Baton, Dossier, Letter, Spread, Summary};
use wf_engine::store::Record;

/// Rises with any change after which a worker would not replay an older history: other commands, in another order, or
/// other JSON. A worker refuses the runs of any other, and they wait for one that has theirs.
pub(crate) const PROTOCOL: u32 = 1;
pub(crate) const JSON: &str = "json/plain";
pub(crate) const RUN: &str = "wf.run";
pub(crate) const STATE: &str = "wf.state";
pub(crate) const LETTER: &str = "letter";
pub(crate) const NEWS: &str = "news";
pub(crate) const MEMO: &str = "wf";

/// What a workflow starts from, also when it continues as new.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub(crate) dossier: Dossier,
    pub(crate) letters: Vec<Letter>,
    #[serde(flatten)]
    pub(crate) stamp: Stamp,
    pub(crate) heartbeat_ms: u64,
    /// Of a row: its batch's journal.
    pub(crate) of_batch: Vec<Record>,
    pub(crate) baton: Baton,
    pub(crate) phase: Phase,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) enum Phase {
    #[default]
    New,
    Running,
    /// With the time at which to wake it.
    Stopped(Option<u64>),
    Spreading(Box<Spread>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Stamp {
    protocol: u32,
    version: String,
}

impl Job {
    pub(crate) fn new(dossier: Dossier, letter: Letter, heartbeat_ms: u64) -> Job {
        let stamp = Stamp { protocol: PROTOCOL, version: VERSION.to_owned() };
        let (of_batch, baton, phase) = Default::default();
        Job { dossier, letters: vec![letter], stamp, heartbeat_ms, of_batch, baton, phase }
    }

    pub(crate) fn read(input: &RawValue) -> Result<Job, String> {
        let Stamp { protocol, version } = unpack(input)?;
        if protocol != PROTOCOL {
            return Err(format!(
                "wf {version} began it, with protocol {protocol}, and this worker is wf {VERSION}, with protocol \
                 {PROTOCOL}; start a worker of wf {version} on this queue, and it goes on"
            ));
        }
        unpack(input)
    }
}

pub(crate) fn payload(encoding: &str, data: Vec<u8>) -> Payload {
    Payload { metadata: [("encoding".to_owned(), encoding.into())].into(), data, ..Payload::default() }
}

/// Only a path that is not Unicode has no JSON, and its reader then says that there is nothing to read.
pub(crate) fn to_payload(value: &impl Serialize) -> Payload {
    payload(JSON, serde_json::to_vec(value).unwrap_or_default())
}

pub(crate) fn from_payload<T: DeserializeOwned>(payload: Option<&Payload>) -> Result<T, String> {
    serde_json::from_slice(payload.map_or(&[], |payload| &payload.data)).map_err(|error| {
        format!("wf {VERSION} cannot read what it was sent ({error}); use one version of wf throughout")
    })
}

pub(crate) fn pack(value: &impl Serialize) -> RawValue {
    RawValue::new(vec![to_payload(value)])
}

pub(crate) fn unpack<T: DeserializeOwned>(raw: &RawValue) -> Result<T, String> {
    from_payload(raw.payloads.first())
}

/// How many bytes of the history it takes.
pub(crate) fn size_in_history(raw: &RawValue) -> usize {
    raw.payloads.iter().map(|payload| payload.data.len().min(crate::values::LARGEST_INLINE)).sum()
}

/// A summary that is small enough to be listed.
pub(crate) fn memo(summary: &Summary) -> Payload {
    const LARGEST: usize = 16 << 10;
    let whole = to_payload(summary);
    if whole.data.len() <= LARGEST { whole } else { to_payload(&summary.clone().shortened()) }
}
