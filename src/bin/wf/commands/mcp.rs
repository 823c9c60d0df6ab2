//! `mcp`: offers workflows to MCP clients.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use tokio::net::TcpListener;
use wf::dsl::suggest::counted;
use wf::mcp::{Options, Server};
use wf::{Settings, connections};

use crate::error::{Error, Exit};
use crate::signals::Signals;
use crate::{place, terminal};

pub(super) async fn serve(paths: Vec<PathBuf>, port: Option<u16>, has_tools: bool) -> Result<Exit, Error> {
    let folder = place::current_folder()?;
    let token = Settings::load(&[&folder])?.var("WF_TOKEN").map(|token| token.trim().to_owned());
    let no_token = || Error::Usage("`--tools` needs a token; set `WF_TOKEN` to a long random text".to_owned());
    let tools_token = has_tools.then(|| token.filter(|token| !token.is_empty()).ok_or_else(no_token)).transpose()?;
    // A file that is asked for by name is not skipped, as one in a folder is.
    for file in paths.iter().filter(|path| !path.is_dir()) {
        place::workflow(&place::engine_for(&folder, file)?, file)?;
    }
    let paths = if paths.is_empty() { vec![folder.clone()] } else { paths };
    let server = Server::new(Options {
        folder,
        paths,
        is_confined: false,
        store: place::store()?,
        tools_token,
        warn: terminal::warning,
    });
    let offered = counted(server.shelf().offered().count(), "workflow");
    let signals = Signals::listen()?;
    let serving = async {
        let Some(port) = port else {
            terminal::note(&format!("offering {offered} on stdio"));
            return server.serve_stdio().await.map_err(|error| Error::Usage(error.to_string()));
        };
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(Error::io("listen on that port"))?;
        let address = listener.local_addr().map_err(Error::io("listen on that port"))?;
        terminal::note(&format!("offering {offered} at http://{address}/mcp"));
        connections::serve(listener, server.router(), connections::PATIENCE, std::future::pending()).await;
        Ok(())
    };
    let served = tokio::select! {
        () = signals.heard(1) => Ok(()),
        served = serving => served,
    };
    server.stop().await;
    served.map(|()| Exit::Succeeded)
}
