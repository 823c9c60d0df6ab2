//! Chooses the way to a host, direct or through a proxy, and keeps an untrusted URL to public addresses.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Proxy, redirect, retry};
use url::Url;
use wf_engine::BoxFuture;

use super::address::{self, NotPublic};
use super::error::Error;
use crate::web;

/// Shorter than servers keep a connection, since a write sent just as one is closed would be left in doubt.
const KEEP_CONNECTION: Duration = Duration::from_secs(1);

pub(super) struct Network {
    pub(super) proxies: Matcher,
    pub(super) guard: Guard,
    pub(super) limits: Limits,
    clients: DashMap<Way, Client>,
}

pub(super) struct Limits {
    pub(super) connect: Duration,
    pub(super) idle: Duration,
    pub(super) body_bytes: usize,
}

/// Each has its own client, so an untrusted request never gets a connection that a trusted one made.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Way {
    route: Route,
    /// Without it the system's certificates are not loaded, which takes time and fails where there are none.
    uses_tls: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Route {
    Direct,
    Guarded,
    Proxy(Uri, Option<HeaderValue>),
}

/// A resolver that gives only public addresses. The connection is made to the very addresses that it checked.
#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub(super) look_up: fn(String) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>>,
    pub(super) is_public: fn(IpAddr) -> bool,
}

impl Guard {
    fn check(self, host: &str, mut addresses: impl Iterator<Item = IpAddr>) -> Result<(), NotPublic> {
        if addresses.all(self.is_public) { Ok(()) } else { Err(NotPublic { host: host.to_owned() }) }
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = *self;
        Box::pin(async move {
            let addresses = (guard.look_up)(name.as_str().to_owned()).await?;
            guard.check(name.as_str(), addresses.iter().map(SocketAddr::ip))?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

impl Network {
    pub(super) fn system() -> Network {
        Network {
            proxies: Matcher::from_system(),
            guard: Guard {
                look_up: |host| Box::pin(async move { Ok(tokio::net::lookup_host((host, 0)).await?.collect()) }),
                is_public: address::is_public,
            },
            limits: Limits { connect: Duration::from_secs(30), idle: Duration::from_secs(300), body_bytes: 64 << 20 },
            clients: DashMap::new(),
        }
    }

    pub(super) async fn client(&self, url: &Url, trusted: bool) -> Result<Client, Error> {
        let host = url.host_str().unwrap_or_default();
        if !trusted {
            self.guard.check(host, web::literal(url).into_iter())?;
        }
        let origin: Uri = url.origin().ascii_serialization().parse().map_err(|_| bad_host(host))?;
        let route = match self.proxies.intercept(&origin).filter(|_| !web::is_loopback(url)) {
            Some(proxy) => {
                if !trusted && url.domain().is_some() {
                    self.check_for_proxy(host).await?;
                }
                Route::Proxy(proxy.uri().clone(), proxy.basic_auth().cloned())
            }
            None if trusted => Route::Direct,
            None => Route::Guarded,
        };
        let is_tls_proxy = matches!(&route, Route::Proxy(proxy, _) if proxy.scheme_str() == Some("https"));
        let way = Way { route, uses_tls: url.scheme() == "https" || is_tls_proxy };
        Ok(self.clients.entry(way.clone()).or_try_insert_with(|| self.build(way))?.clone())
    }

    /// A proxy looks the name up itself, out of the guard's sight.
    async fn check_for_proxy(&self, host: &str) -> Result<(), Error> {
        match tokio::time::timeout(self.limits.connect, (self.guard.look_up)(host.to_owned())).await {
            Ok(Ok(found)) if !found.is_empty() => Ok(self.guard.check(host, found.iter().map(SocketAddr::ip))?),
            _ => Err(Error::Unsent(format!(
                "`{host}` cannot be looked up here, so it is not known to be public; \
                 check the name, or write the host in the workflow file"
            ))),
        }
    }

    fn build(&self, way: Way) -> reqwest::Result<Client> {
        // What is left is hyper's own second try, which is only for a request of which nothing was written.
        let builder = web::client_builder()
            .retry(retry::never())
            .redirect(redirect::Policy::none())
            .no_proxy()
            .connect_timeout(self.limits.connect)
            .read_timeout(self.limits.idle)
            .pool_idle_timeout(KEEP_CONNECTION);
        let builder = if way.uses_tls { builder } else { builder.tls_certs_only([]) };
        match way.route {
            Route::Direct => builder,
            Route::Guarded => builder.dns_resolver(Arc::new(self.guard)),
            Route::Proxy(proxy, login) => {
                builder.proxy(login.into_iter().fold(Proxy::all(proxy.to_string())?, Proxy::custom_http_auth))
            }
        }
        .build()
    }
}

fn bad_host(host: &str) -> Error {
    Error::Unsent(format!("`{host}` is not a valid host"))
}
