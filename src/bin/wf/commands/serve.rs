//! `serve`, and `run --ui`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use tokio::net::TcpListener;
use wf::dsl::URL_ESCAPED;
use wf::engine::Run;
use wf::server::{self, Options, Server};
use wf::{Status, Store, stored};

use crate::args::{OutputFlags, ServeArguments};
use crate::error::{Error, Exit};
use crate::signals::Signals;
use crate::{place, session, terminal};

/// A server that has its port, and answers nothing yet.
pub(super) struct Studio {
    server: Server,
    listener: TcpListener,
    link: String,
    signals: Signals,
}

fn escaped(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, URL_ESCAPED).to_string()
}

impl Studio {
    async fn open(arguments: ServeArguments, store: Store, resumes: bool) -> Result<Studio, Error> {
        let ServeArguments { port, host, allowed_hosts: hosts, max_runs } = arguments;
        let folder = place::current_folder()?;
        let token = match wf::Settings::load(&[&folder])?.var("WF_TOKEN") {
            Some(token) if token.bytes().all(|byte| byte.is_ascii_graphic()) => token,
            Some(_) => return Err(Error::Usage("`WF_TOKEN` must be one word of ASCII, to fit in a header".to_owned())),
            None => server::new_token().map_err(Error::io("make a token"))?,
        };
        let address = SocketAddr::new(host, port);
        let refused = |reason| Error::Usage(format!("cannot listen on {address}: {reason}; choose another `--port`"));
        let listener = TcpListener::bind(address).await.map_err(refused)?;
        let mut address = listener.local_addr().map_err(Error::io("tell the port"))?;
        if host.is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        if !host.is_loopback() {
            terminal::warning(
                "other machines can reach this server, and its token travels in the clear; put TLS before it",
            );
        }
        let link = format!("http://{address}/#token={}", escaped(&token));
        let (home, most_runs) = (place::home()?, max_runs.get());
        let options = Options { folder, home, token, hosts, most_runs, resumes, warn: terminal::warning };
        let server = Server::new(options, store).map_err(Error::io("serve this folder"))?;
        Ok(Studio { server, listener, link, signals: Signals::listen()? })
    }

    /// For one run, on any port that is free.
    pub(super) async fn of_one_run(store: Store) -> Result<Studio, Error> {
        let (host, max_runs) = (IpAddr::from(Ipv4Addr::LOCALHOST), server::MOST_RUNS);
        Studio::open(ServeArguments { port: 0, host, allowed_hosts: Vec::new(), max_runs }, store, false).await
    }

    /// A second signal does not wait for writes to end.
    async fn serve(self) -> Result<(), Error> {
        tokio::select! {
            served = self.server.serve(self.listener, self.signals.heard(1)) => served.map_err(Error::io("serve")),
            () = self.signals.heard(2) => Ok(()),
        }
    }

    /// Prints the run's result when it has one, and stays until it is interrupted.
    pub(super) async fn show(self, run: Run, store: &Store, output: OutputFlags) -> Result<Exit, Error> {
        let id = run.id().to_owned();
        self.server.adopt(run).map_err(Error::io("start the run"))?;
        terminal::note(&format!("follow the run at {}&run={}", self.link, escaped(&id)));
        let conclude = async || session::conclude_stored(store, &store.find(&id).await?, output).await;
        let ended = async {
            while matches!(
                store.find(&id).await?.standing.status,
                Status::Running | Status::Waiting | Status::Interrupted
            ) {
                tokio::time::sleep(stored::POLL_EVERY).await;
            }
            Ok::<_, Error>(())
        };
        let mut serving = std::pin::pin!(self.serve());
        tokio::select! {
            served = &mut serving => served?,
            ended = ended => {
                ended?;
                conclude().await?;
                terminal::note("the studio stays open until Ctrl-C");
                serving.await?;
                return Ok(store.find(&id).await?.standing.status.into());
            }
        }
        conclude().await
    }
}

pub(super) async fn serve(arguments: ServeArguments) -> Result<Exit, Error> {
    let store = place::store()?;
    store.refresh_list().await?;
    let studio = Studio::open(arguments, store, true).await?;
    terminal::print(&studio.link)?;
    terminal::note("serving this folder; open that link, and keep it to yourself. Ctrl-C stops");
    studio.serve().await.map(|()| Exit::Succeeded)
}
