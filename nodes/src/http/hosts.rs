//! The hosts that a tool may reach with a URL that a model chose.

use url::Url;

use super::address;
use super::error::{BadArgument, Error};
use crate::web;

const ANY: &str = "*";

#[derive(Debug, Clone)]
pub(crate) struct Hosts {
    listed: Vec<Listed>,
    /// Whether every public host is allowed besides.
    is_open: bool,
}

#[derive(Debug, Clone)]
struct Listed {
    written: String,
    scheme: Option<String>,
    host: String,
    /// It stands for the names under `host`, and not for that itself.
    is_wildcard: bool,
    port: Option<u16>,
}

fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

impl Listed {
    fn parse(written: &str) -> Option<Listed> {
        let (scheme, rest) = match written.split_once("://") {
            Some((scheme, rest)) => (Some(scheme.to_ascii_lowercase()), rest.trim_end_matches('/')),
            None => (None, written),
        };
        let (is_wildcard, rest) = rest.strip_prefix("*.").map_or((false, rest), |rest| (true, rest));
        let is_plain = !rest.contains(['/', '\\', '?', '#', '@', '*'])
            && scheme.as_deref().is_none_or(|scheme| matches!(scheme, "http" | "https"));
        let url = Url::parse(&format!("http://{rest}")).ok().filter(|_| is_plain)?;
        // The parsed URL would drop a port of 80.
        let port = rest.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
        Some(Listed { written: written.to_owned(), scheme, host: host_of(&url).to_owned(), is_wildcard, port })
    }

    fn covers(&self, url: &Url) -> bool {
        let has_host = match host_of(url).strip_suffix(&self.host) {
            Some(start) if self.is_wildcard => start.ends_with('.'),
            start => start == Some(""),
        };
        has_host
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
            && self.scheme.as_deref().is_none_or(|scheme| scheme == url.scheme())
    }
}

impl Hosts {
    pub(crate) fn public() -> Hosts {
        Hosts { listed: Vec::new(), is_open: true }
    }

    pub(crate) fn parse<'a>(entries: impl IntoIterator<Item = &'a str>) -> Result<Hosts, wf_engine::Failure> {
        let mut hosts = Hosts { listed: Vec::new(), is_open: false };
        for entry in entries.into_iter().map(str::trim).filter(|entry| !entry.is_empty()) {
            match Listed::parse(entry) {
                Some(listed) => hosts.listed.push(listed),
                None if entry == ANY => hosts.is_open = true,
                None => {
                    let examples = "`api.example.com`, `*.example.com`, `localhost:8080` or `*`";
                    return Err(BadArgument(format!("`{entry}` in `hosts` is not a host; write {examples}")).into());
                }
            }
        }
        Ok(hosts)
    }

    fn covering(&self, url: &Url) -> impl Iterator<Item = &Listed> {
        self.listed.iter().filter(|listed| listed.covers(url))
    }

    /// Whether the URL is trusted, which it is if its host is written out.
    pub(super) fn admit(&self, url: &Url) -> Result<bool, Error> {
        if self.is_open || self.covering(url).next().is_some() {
            return Ok(self.covering(url).any(|listed| !listed.is_wildcard));
        }
        let allowed = match self.listed.is_empty() {
            true => "the workflow must list its hosts in the tool's option `hosts`".to_owned(),
            false => {
                format!("`hosts` has {}", wf_dsl::suggest::listed(self.listed.iter().map(|it| &it.written), "and"))
            }
        };
        Err(Error::NotAllowed { origin: url.origin().ascii_serialization(), allowed })
    }

    /// Whether the workflow's own headers may go there: to a listed host, and in the clear only where that is meant.
    pub(crate) fn may_get_keys(&self, url: &Url) -> bool {
        let is_private = url.scheme() == "https" || web::is_loopback(url);
        self.covering(url).any(|listed| is_private || listed.scheme.is_some())
    }

    /// Whether a service may fetch this in our place, where no redirect can be checked.
    pub(crate) fn may_delegate(&self, url: &Url) -> bool {
        let looks_public = !web::is_loopback(url) && web::literal(url).is_none_or(address::is_public);
        self.is_open && looks_public && !url.authority().contains('@') && self.covering(url).next().is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn only_a_host_that_is_written_out_is_trusted() {
        let hosts =
            Hosts::parse(["Shop.test", "*.cdn.test", "https://safe.test/", "box.test:80", "例子.test"]).unwrap();
        for (text, trusted) in [
            ("https://shop.test./a", Some(true)),
            ("http://shop.test:81", Some(true)),
            ("http://例子.test", Some(true)),
            ("http://box.test", Some(true)),
            ("https://safe.test", Some(true)),
            ("https://a.b.cdn.test", Some(false)),
            ("https://cdn.test", None),
            ("https://mycdn.test", None),
            ("https://my.shop.test", None),
            ("https://shop.test@other.test", None),
            ("https://box.test", None),
            ("http://safe.test", None),
        ] {
            assert_eq!(hosts.admit(&url(text)).ok(), trusted, "{text}");
        }
    }

    #[test]
    fn an_entry_with_a_path_is_refused_rather_than_widened() {
        for entry in ["shop.test/api", "ftp://shop.test", "a*.test", "ann@shop.test", "{{ env.HOST }}"] {
            assert!(Hosts::parse([entry]).is_err(), "{entry}");
        }
    }

    #[test]
    fn keys_and_private_pages_stay_with_listed_hosts() {
        let hosts = Hosts::parse(["*", "shop.test", "http://old.test"]).unwrap();
        let texts = ["https://shop.test", "http://shop.test", "http://old.test", "https://a.test", "http://localhost"];
        assert_eq!(texts.map(|text| hosts.may_get_keys(&url(text))), [true, false, true, false, false]);
        assert_eq!(texts.map(|text| hosts.may_delegate(&url(text))), [false, false, false, true, false]);
    }
}
