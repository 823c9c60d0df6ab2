//! How to reach a cluster.

use std::path::PathBuf;
use std::time::Duration;

use temporalio_client::{
    Client, ClientOptions, ClientTlsOptions, Connection, ConnectionOptions, RetryOptions, TlsOptions,
};
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter, PayloadConverter};
use url::Url;
use wf_engine::remote::ClusterError;
use wf_engine::root_cause;

use crate::values::Values;

const CONNECTS_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Options {
    /// `HOST:PORT`.
    pub address: String,
    pub namespace: String,
    pub queue: String,
    pub tls: Option<Tls>,
    pub api_key: Option<String>,
    /// Where large values go: a folder, or `s3://BUCKET/PREFIX`.
    pub values: String,
    /// The `AWS_…` variables.
    pub aws: Vec<(String, String)>,
    /// A worker that is silent for this long is taken to be gone.
    pub heartbeat: Duration,
}

/// Files of PEM.
#[derive(Clone, Default)]
pub struct Tls {
    pub ca: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub server_name: Option<String>,
}

impl Options {
    pub(crate) fn unreachable(&self, why: impl ToString) -> ClusterError {
        ClusterError::Unreachable { address: self.address.clone(), why: why.to_string() }
    }

    /// Once connected, a call that finds the server down is tried again for `patience`.
    pub(crate) async fn connect(&self, values: &Values, patience: Duration) -> Result<Client, ClusterError> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let target = Url::parse(&format!("{scheme}://{}", self.address)).map_err(|error| {
            ClusterError::Other(format!("`{}` is no address ({error}); write HOST:PORT", self.address))
        })?;
        let retries = RetryOptions::builder()
            .max_elapsed_time(Some(patience))
            .max_interval(Duration::from_secs(1))
            .max_retries(0)
            .build();
        let options = ConnectionOptions::new(target)
            .identity(format!("wf-{}", std::process::id()))
            .maybe_tls_options(self.tls.as_ref().map(Tls::read).transpose()?)
            .maybe_api_key(self.api_key.clone())
            .dns_load_balancing(None)
            .retry_options(retries)
            .build();
        let connection = tokio::time::timeout(CONNECTS_WITHIN, Connection::connect(options))
            .await
            .map_err(|_| self.unreachable(format!("it has not answered in {} s", CONNECTS_WITHIN.as_secs())))?
            .map_err(|error| self.unreachable(root_cause(&error)))?;
        let options = ClientOptions::new(self.namespace.clone()).data_converter(converter(values)).build();
        Client::new(connection, options).map_err(|error| ClusterError::Other(error.to_string()))
    }
}

pub(crate) fn converter(values: &Values) -> DataConverter {
    DataConverter::new(PayloadConverter::default(), DefaultFailureConverter::default(), values.clone())
}

impl Tls {
    fn read(&self) -> Result<TlsOptions, ClusterError> {
        let read = |path: &PathBuf| {
            std::fs::read(path)
                .map_err(|error| ClusterError::Other(format!("cannot read `{}`: {error}", path.display())))
        };
        let identity = |(certificate, key): &(PathBuf, PathBuf)| {
            Ok(ClientTlsOptions::builder().client_cert(read(certificate)?).client_private_key(read(key)?).build())
        };
        Ok(TlsOptions::builder()
            .maybe_server_root_ca_cert(self.ca.as_ref().map(read).transpose()?)
            .maybe_client_tls_options(self.identity.as_ref().map(identity).transpose()?)
            .maybe_domain(self.server_name.clone())
            .build())
    }
}
