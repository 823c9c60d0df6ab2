//! What every HTTP client of `wf` starts from, and the rules that they share.

use std::error::Error;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use url::{Host, Url};
pub use wf_engine::root_cause;

pub const USER_AGENT: &str = concat!("wf/", env!("CARGO_PKG_VERSION"));

pub(crate) fn client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().user_agent(USER_AGENT)
}

pub(crate) fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// None unless it is an `http` or `https` URL.
pub fn parse(written: &str) -> Option<Url> {
    Url::parse(written).ok().filter(is_web)
}

/// reqwest sends a login as `Authorization`, and adds a second such header if it is given one.
pub(crate) fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

pub fn drop_login(url: &mut Url) {
    // Only a URL that can have no login refuses.
    let _ = (url.set_username(""), url.set_password(None));
}

/// The host, if it is an address. Parsing has turned spellings such as `0x7f.1` into the usual one.
pub(crate) fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

/// Whether the host is this machine, which no proxy could reach.
pub fn is_loopback(url: &Url) -> bool {
    literal(url).is_some_and(|address| address.is_loopback() || address.is_unspecified())
        || url.domain().is_some_and(|name| name.trim_end_matches('.').rsplit('.').next() == Some("localhost"))
}

/// The error, and then each one that lies behind it.
pub(crate) fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source())
}

/// The wait that a `Retry-After` header asks for, as seconds or as a date.
pub fn retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_known_by_name_too() {
        let is_it = |host| is_loopback(&parse(&format!("http://{host}/")).unwrap());
        for host in ["localhost", "LOCALHOST.", "app.localhost", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"]
        {
            assert!(is_it(host), "{host}");
        }
        for host in ["localhost.example", "notlocalhost", "10.0.0.1"] {
            assert!(!is_it(host), "{host}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |value| retry_after(value, SystemTime::UNIX_EPOCH + Duration::from_secs(60));
        assert_eq!(wait("Thu, 01 Jan 1970 00:01:30 GMT"), Some(Duration::from_secs(30)));
        assert_eq!(wait("Thu, 01 Jan 1970 00:00:00 GMT"), Some(Duration::ZERO));
        assert_eq!(["", "soon", "-1", "NaN", "1e99"].map(wait), [None; 5]);
    }
}
