//! Where a model is served, and the key that may go there.

use std::net::IpAddr;
use std::path::Path;

use url::Url;
use wf_dsl::files::Disk;
use wf_dsl::providers::{OPENAI, Protocol, Provider};
use wf_dsl::{Text, written_key};
use wf_engine::{Failure, Secrets};

use super::choice::Choice;
use super::{HOW_TO_START, unsettled};
use crate::settings::{Key, Settings, is_worth_masking};
use crate::web;

pub(super) struct Endpoint {
    base: Url,
    name: String,
    pub(super) protocol: Protocol,
    /// The setting that gave the URL, for a mend.
    pub(super) source: String,
}

pub(super) struct ApiKey {
    pub(super) value: String,
    /// The setting that gave the key, for a mend.
    pub(super) source: String,
}

impl Endpoint {
    pub(super) fn of(choice: &Choice, all: &Settings) -> Result<Endpoint, Failure> {
        let (variable, provider) = (choice.settings.base_url_env.as_deref(), provider_of(choice));
        let endpoint = match (variable, variable.and_then(|name| all.var(name)), &choice.settings.base_url) {
            (Some(name), Some(url), _) => Endpoint::parse(&url, format!("`{name}`")),
            (_, _, Some(url)) => Endpoint::parse(url, format!("the `base_url` of `{}`", choice.name)),
            // The default endpoint is no stand-in: it would get a prompt and a key meant for another.
            (Some(name), ..) if name != provider.url_variable => {
                Err(unsettled(format!("`{name}` is not set; set it to the base URL that serves `{}`", choice.name)))
            }
            _ => Endpoint::home_of(provider, all),
        };
        Ok(endpoint?.spoken_by(provider))
    }

    fn home_of(provider: &Provider, all: &Settings) -> Result<Endpoint, Failure> {
        let variable = provider.url_variable;
        Endpoint::parse(all.var(variable).as_deref().unwrap_or(provider.base_url), format!("`{variable}`"))
    }

    fn spoken_by(mut self, provider: &Provider) -> Endpoint {
        self.protocol = provider.protocol;
        // Their own clients take a base URL with no version.
        if provider.protocol == Protocol::Messages || provider.name == "ollama" {
            let root = self.base.path().trim_end_matches('/').trim_end_matches("/messages").trim_end_matches("/v1");
            let path = format!("{root}/v1");
            self.base.set_path(&path);
            self.name = self.base.origin().ascii_serialization() + &path;
        }
        self
    }

    pub(super) fn parse(written: &str, source: String) -> Result<Endpoint, Failure> {
        let Some(mut base) = web::parse(written.trim()) else {
            let example = "such as `http://localhost:11434/v1`";
            return Err(unsettled(format!(
                "{source} must be a URL that starts with `http://` or `https://`, {example}"
            )));
        };
        let path = base.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        base.set_path(&path);
        Ok(Endpoint { name: base.origin().ascii_serialization() + &path, base, protocol: Protocol::default(), source })
    }

    /// The base URL without its password or query, fit to show and to store.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Whom an echo belongs to. One server may speak both protocols, and neither takes the other's fields.
    pub(super) fn author(&self) -> String {
        match self.protocol {
            Protocol::ChatCompletions => self.name.clone(),
            Protocol::Messages => format!("{}/messages", self.name),
        }
    }

    pub(super) fn url(&self, route: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{route}", self.base.path().trim_end_matches('/')));
        url
    }

    pub(super) fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    pub(super) fn has_login(&self) -> bool {
        web::has_login(&self.base)
    }

    pub(super) fn is_https(&self) -> bool {
        self.base.scheme() == "https"
    }

    /// Whether the path has a part such as `v1` or `v1beta`.
    pub(super) fn has_version(&self) -> bool {
        self.base.path().split("/v").skip(1).any(|rest| rest.starts_with(char::is_numeric))
    }

    pub(super) fn is_loopback(&self) -> bool {
        web::is_loopback(&self.base)
    }

    /// On this machine or a private network, where servers seldom want a key.
    pub(super) fn is_local(&self) -> bool {
        self.is_loopback()
            || match web::literal(&self.base) {
                Some(IpAddr::V4(address)) => {
                    let is_in_a_vpn = matches!(address.octets(), [100, 64..=127, ..]);
                    address.is_private() || address.is_link_local() || is_in_a_vpn
                }
                Some(IpAddr::V6(address)) => address.is_unique_local() || address.is_unicast_link_local(),
                None => self.host().rsplit_once('.').is_none_or(|(_, end)| matches!(end, "local" | "internal")),
            }
    }

    /// The keys that may be sent, which are masked from now on. Only a local endpoint may go without.
    pub(super) fn keys(&self, choice: &Choice, all: &Settings, secrets: &Secrets) -> Result<Vec<ApiKey>, Failure> {
        let found = match &choice.settings.api_key {
            Some(Key::Written(key)) => vec![(key.clone(), format!("the `api_key` of `{}`", choice.name))],
            Some(Key::InFile { file, at }) => {
                let source = format!("`{}` in {}", at.join("."), file.display());
                vec![(key_in_file(file, at, &source)?, source)]
            }
            None => {
                let names = self.key_variables(choice, all).into_iter();
                names.filter_map(|name| Some((all.var(name)?, format!("`{name}`")))).collect()
            }
        };
        let mut keys = Vec::new();
        for (value, source) in found.into_iter().filter(|(value, _)| !value.trim().is_empty()) {
            let value = value.trim();
            if is_worth_masking(value) {
                secrets.hide(value);
            }
            if !value.chars().all(|letter| letter.is_ascii_graphic() || letter == ' ') {
                return Err(unsettled(format!(
                    "{source} holds a line break or a character that no key has; copy it again"
                )));
            }
            keys.push(ApiKey { value: value.to_owned(), source });
        }
        if keys.is_empty() && !self.is_local() {
            return Err(unsettled(format!(
                "there is no key for {}: {}",
                self.name,
                self.how_to_give_a_key(choice, all)
            )));
        }
        Ok(keys)
    }

    /// A provider's usual key goes only to that provider's endpoint.
    fn key_variables<'a>(&self, choice: &'a Choice, all: &Settings) -> Vec<&'a str> {
        let provider = provider_of(choice);
        let is_home = || Endpoint::home_of(provider, all).is_ok_and(|home| home.spoken_by(provider).name == self.name);
        match &choice.settings.api_key_env[..] {
            [] if is_home() => vec![provider.key_variable],
            names => names.iter().map(String::as_str).collect(),
        }
    }

    pub(super) fn how_to_give_a_key(&self, choice: &Choice, all: &Settings) -> String {
        let Provider { key_variable, url_variable, .. } = provider_of(choice);
        match (self.key_variables(choice, all).first(), choice.settings.provider) {
            (Some(name), None) if *name == OPENAI.key_variable && !self.is_local() => HOW_TO_START.to_owned(),
            (Some(name), _) => format!("set `{name}` in the environment or in `.env`"),
            (None, provider) => format!(
                "give `{}` an `api_key_env` that names the variable with its key (`{key_variable}` goes only to {})",
                choice.name,
                provider.map_or_else(
                    || "the default endpoint".to_owned(),
                    |provider| format!("{}, or to `{url_variable}`", provider.title)
                )
            ),
        }
    }
}

fn provider_of(choice: &Choice) -> &'static Provider {
    choice.settings.provider.unwrap_or(&OPENAI)
}

pub(crate) fn key_in_file(file: &Path, at: &[Text], source: &str) -> Result<String, Failure> {
    written_key(&Disk, file, at).map_err(|why| unsettled(format!("cannot read the key {source}: {why}")))
}
