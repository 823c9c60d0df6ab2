//! An MCP server that offers workflows as tools, over stdio or as a route of an axum router.

mod calls;
mod offer;
mod questions;
mod running;
mod sessions;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt as _};
use tokio::sync::watch;
use wf_dsl::files::{Disk, under};
use wf_dsl::main_file;
use wf_nodes::settings::SettingsError;

use crate::bearer::bears;
use crate::engines::Engines;
use crate::shelf::Broken;
use crate::{Engine, Shelf, Store};

/// Of a request over HTTP, here and to `wf serve`.
pub(crate) const LARGEST_BODY: usize = 8 << 20;
const LOOPBACK_ORIGINS: [&str; 3] = ["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"];

pub struct Options {
    /// Runs start here, and read their settings here first.
    pub folder: PathBuf,
    /// Workflow files, and folders to look for them in. They are read again for each request.
    pub paths: Vec<PathBuf>,
    /// Whether no file outside `folder` is read, through a link or for a workflow. `folder` must then have no links in it.
    pub is_confined: bool,
    pub store: Store,
    /// With it, the built-in tools are offered too: over HTTP, only to those who send it as a bearer token.
    pub tools_token: Option<String>,
    /// Is told of broken files, and of the warnings of runs.
    pub warn: fn(&str),
}

#[derive(Debug, thiserror::Error)]
#[error("the client did not open as MCP does: {0}")]
pub struct OpeningError(String);

#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    options: Options,
    engines: Engines,
    reported: Mutex<HashSet<String>>,
    /// Each run holds a receiver for as long as it is driven.
    stopping: watch::Sender<bool>,
}

type Context = RequestContext<RoleServer>;

impl Server {
    pub fn new(options: Options) -> Server {
        let stopping = watch::Sender::new(false);
        let engines = Engines::new(options.is_confined.then(|| options.folder.clone()));
        Server(Arc::new(Shared { options, engines, reported: Mutex::default(), stopping }))
    }

    /// Serves the program on the other end of stdin and stdout, until that closes them.
    pub async fn serve_stdio(&self) -> Result<(), OpeningError> {
        match (Handler { server: self.clone(), is_on_stdio: true }).serve(rmcp::transport::stdio()).await {
            Ok(service) => drop(service.waiting().await),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(OpeningError(error.to_string())),
        }
        Ok(())
    }

    /// Streamable HTTP at `/mcp`. It refuses a `Host` or an `Origin` that is not of the loopback interface.
    pub fn router<State: Clone + Send + Sync + 'static>(&self) -> axum::Router<State> {
        let handler = Handler { server: self.clone(), is_on_stdio: false };
        let config = StreamableHttpServerConfig::default()
            .with_allowed_origins(LOOPBACK_ORIGINS)
            .with_max_request_body_bytes(LARGEST_BODY);
        let sessions = sessions::new();
        let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions.clone(), config);
        axum::Router::new().route_service("/mcp", service).route_layer(from_fn_with_state(sessions, sessions::bound))
    }

    /// Interrupts the runs under way, and waits until their journals say so.
    pub async fn stop(&self) {
        self.0.stopping.send_replace(true);
        self.0.stopping.closed().await;
    }

    /// The workflows as they are now. Each fault of a file is reported once.
    pub fn shelf(&self) -> Shelf {
        let Options { folder, paths, warn, .. } = &self.0.options;
        let mut shelf = Shelf::default();
        for path in paths.iter().map(|path| under(folder, path)) {
            let files = if path.is_dir() { Shelf::candidates(&path) } else { vec![main_file(&Disk, &path)] };
            for file in files.into_iter().filter(|file| self.0.engines.allow(file)) {
                match self.engine(file.parent().unwrap_or(folder)) {
                    Ok(engine) => shelf.add(&engine, &file),
                    Err(error) => shelf.broken.push(Broken { path: file, why: error.to_string() }),
                }
            }
        }
        let mut reported = self.0.reported.lock().unwrap_or_else(PoisonError::into_inner);
        shelf
            .broken
            .iter()
            .map(Broken::to_string)
            .filter(|fault| reported.insert(fault.clone()))
            .for_each(|fault| warn(&fault));
        shelf
    }

    /// With the settings that `wf run` would give a workflow in `folder`.
    fn engine(&self, folder: &Path) -> Result<Engine, SettingsError> {
        self.0.engines.get(&self.0.options.folder, folder)
    }
}

#[derive(Clone)]
struct Handler {
    server: Server,
    /// Whoever is there has started this process, and so has given it the token.
    is_on_stdio: bool,
}

impl Handler {
    /// The engine whose built-in tools this caller may use.
    fn toolbox(&self, context: &Context) -> Option<Engine> {
        let Options { tools_token, folder, .. } = &self.server.0.options;
        let token = tools_token.as_ref().filter(|token| !token.is_empty())?;
        let holds_it = context.extensions.get::<Parts>().is_some_and(|request| bears(&request.headers, token));
        (self.is_on_stdio || holds_it).then(|| self.server.engine(folder).ok()).flatten()
    }

    async fn shelf(&self) -> Result<Shelf, ErrorData> {
        let server = self.server.clone();
        tokio::task::spawn_blocking(move || server.shelf()).await.map_err(internal)
    }
}

fn internal(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("wf", wf_engine::VERSION))
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.and_then(|page| page.cursor).is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params("all tools come in one page; leave out `cursor`", None));
        }
        let tools = offer::tools(&self.shelf().await?, self.toolbox(&context).as_ref());
        Ok(ListToolsResult::with_all_items(tools.decode().map_err(internal)?))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let (shelf, toolbox) = (self.shelf().await?, self.toolbox(&context));
        calls::Call { server: &self.server, context: &context, shelf, toolbox, notices: 0.into() }
            .respond(request)
            .await
    }
}
