//! Large payloads go to an object store, in pieces named by their hash, and the history holds only those names.

use std::sync::Arc;

use futures_util::future::{BoxFuture, try_join_all};
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt as _, RetryConfig};
use temporalio_common::data_converters::{PayloadCodec, PayloadConversionError, SerializationContextData};
use temporalio_common::protos::temporal::api::common::v1::Payload;
use wf_engine::remote::ClusterError;
use wf_engine::store::make_private_folder;

use crate::options::Options;
use crate::wire;

/// With the most effects that a run has under way, their requests and results then take half of what a history may.
pub(crate) const LARGEST_INLINE: usize = 64 << 10;
/// A journal that has grown shares all but its last piece with its former copy.
const PIECE: usize = 1 << 20;
const PIECES_AT_ONCE: usize = 8;
const ENCODING: &str = "wf/pieces";

#[derive(Clone)]
pub(crate) struct Values {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    place: Arc<str>,
}

impl Values {
    pub(crate) fn open(Options { values: place, aws, .. }: &Options) -> Result<Values, ClusterError> {
        let refused =
            |why: &dyn std::fmt::Display| ClusterError::Other(format!("cannot keep values in `{place}`: {why}"));
        let (store, prefix): (Arc<dyn ObjectStore>, _) = match place.split_once("://") {
            Some(("s3", rest)) => {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let known = aws.iter().filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)));
                let builder =
                    known.fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value));
                let retry = RetryConfig { max_retries: 4, ..RetryConfig::default() };
                let store =
                    builder.with_bucket_name(bucket).with_retry(retry).build().map_err(|error| refused(&error))?;
                (Arc::new(store), Path::from(prefix))
            }
            Some(_) => return Err(refused(&"write a folder, or `s3://BUCKET/PREFIX`")),
            None => {
                make_private_folder(place.as_ref()).map_err(|error| refused(&error))?;
                let store = LocalFileSystem::new_with_prefix(place).map_err(|error| refused(&error))?;
                (Arc::new(store.with_fsync(true)), Path::default())
            }
        };
        Ok(Values { store, prefix, place: place.as_str().into() })
    }

    fn path_of(&self, name: &str) -> Path {
        self.prefix.clone().join(name)
    }

    pub(crate) async fn put(&self, payload: Payload) -> Result<Payload, ClusterError> {
        if payload.data.len() <= LARGEST_INLINE {
            return Ok(payload);
        }
        // A piece that is there is written again, so that a rule that expires old objects spares it.
        let put = |piece: Vec<u8>| async move {
            let name = blake3::hash(&piece).to_hex().to_string();
            self.store.put(&self.path_of(&name), piece.into()).await.map(|_| name)
        };
        let pieces: Vec<Vec<u8>> = payload.data.chunks(PIECE).map(<[u8]>::to_vec).collect();
        let names: Result<Vec<String>, _> = stream::iter(pieces).map(put).buffered(PIECES_AT_ONCE).try_collect().await;
        let names = names
            .map_err(|error| ClusterError::Other(format!("cannot put a large value into `{}`: {error}", self.place)))?;
        Ok(wire::payload(ENCODING, names.join(" ").into_bytes()))
    }

    pub(crate) async fn get(&self, payload: Payload) -> Result<Payload, ClusterError> {
        if payload.metadata.get("encoding").is_none_or(|encoding| encoding != ENCODING.as_bytes()) {
            return Ok(payload);
        }
        let get = |name: String| async move {
            let piece = async { self.store.get(&self.path_of(&name)).await?.bytes().await };
            let why = match piece.await {
                Ok(piece) if *blake3::hash(&piece).to_hex() == name => return Ok(piece),
                Ok(_) => "it is damaged".to_owned(),
                Err(object_store::Error::NotFound { .. }) => {
                    "it is not there; give every worker and every command the \
                    same `values`, under `[temporal]` in wf.toml"
                        .to_owned()
                }
                Err(error) => error.to_string(),
            };
            Err(ClusterError::Other(format!("cannot read the large value `{name}` from `{}`: {why}", self.place)))
        };
        let names: Vec<String> = String::from_utf8_lossy(&payload.data).split(' ').map(str::to_owned).collect();
        let pieces: Vec<_> = stream::iter(names).map(get).buffered(PIECES_AT_ONCE).try_collect().await?;
        Ok(wire::payload(wire::JSON, pieces.concat()))
    }
}

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

fn unconverted(error: ClusterError) -> PayloadConversionError {
    PayloadConversionError::EncodingError(error.into())
}

impl PayloadCodec for Values {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        let values = self.clone();
        Box::pin(
            async move { try_join_all(payloads.into_iter().map(|one| values.put(one))).await.map_err(unconverted) },
        )
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        let values = self.clone();
        Box::pin(
            async move { try_join_all(payloads.into_iter().map(|one| values.get(one))).await.map_err(unconverted) },
        )
    }
}
