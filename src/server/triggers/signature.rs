//! Checks that a delivery was signed with the webhook's secret.

use axum::http::HeaderMap;
use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, Mac as _};
use sha2::Sha256;
use wf_dsl::triggers::Signing;

/// How far the time of a Standard Webhooks delivery may be from the server's.
const TOLERANCE_S: u64 = 5 * 60;

/// The key that `secret` stands for, or how it must be written.
pub(super) fn key(signing: &Signing, secret: &str) -> Result<Vec<u8>, &'static str> {
    match signing {
        Signing::Github { .. } => Ok(secret.into()),
        Signing::Standard => {
            let decoded =
                STANDARD_NO_PAD.decode(secret.strip_prefix("whsec_").unwrap_or(secret).trim_end_matches('=')).ok();
            decoded.filter(|key| !key.is_empty()).ok_or("must be `whsec_` and then base64")
        }
    }
}

/// Gives what tells this delivery from others, all of which is signed; or what is wrong with it.
pub(super) fn check(
    signing: &Signing,
    key: &[u8],
    headers: &HeaderMap,
    body: &[u8],
    now_ms: u64,
) -> Result<Vec<u8>, String> {
    let header = |name: &str| {
        let value = headers.get(name).and_then(|value| value.to_str().ok()).filter(|value| !value.is_empty());
        value.ok_or_else(|| format!("the delivery is not signed: it has no header `{name}`"))
    };
    let wrong = |name: &str| {
        format!("`{name}` is not the signature of this delivery; check that both sides have the same secret")
    };
    let mac = Hmac::<Sha256>::new_from_slice(key).map_err(|error| error.to_string())?;
    // `verify_slice` compares in constant time.
    match signing {
        Signing::Github { header: name } => {
            let sent = header(name)?;
            let sent = hex::decode(sent.strip_prefix("sha256=").unwrap_or(sent)).map_err(|_| wrong(name))?;
            mac.chain_update(body).verify_slice(&sent).map_err(|_| wrong(name))?;
            // The id of a delivery is not signed, so whoever has seen one could send it again under another.
            Ok(blake3::hash(body).as_bytes().to_vec())
        }
        Signing::Standard => {
            let (sent, id, time) = (header("webhook-signature")?, header("webhook-id")?, header("webhook-timestamp")?);
            let mac = mac.chain_update(format!("{id}.{time}.")).chain_update(body);
            let mut offered = sent.split(' ').filter_map(|one| STANDARD.decode(one.strip_prefix("v1,")?).ok());
            if !offered.any(|one| mac.clone().verify_slice(&one).is_ok()) {
                return Err(wrong("webhook-signature"));
            }
            if !time.parse::<u64>().is_ok_and(|time| time.abs_diff(now_ms / 1000) <= TOLERANCE_S) {
                return Err(format!("`webhook-timestamp` must be within {TOLERANCE_S} seconds of the server's time"));
            }
            Ok(id.into())
        }
    }
}
