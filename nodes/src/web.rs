//! What every HTTP client of `wf` starts from.

pub(crate) fn client_builder() -> reqwest::ClientBuilder {
    // An error only says that a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(concat!("wf/", env!("CARGO_PKG_VERSION")))
}
