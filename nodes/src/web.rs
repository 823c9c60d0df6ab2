//! What every HTTP client of `wf` starts from.

pub(crate) fn client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().user_agent(concat!("wf/", env!("CARGO_PKG_VERSION")))
}
