//! The HTTP server of `wf serve`. `openapi.yaml`, beside this file, describes all that it answers.

mod answers;
mod batches;
mod chats;
mod driving;
mod editing;
mod events;
mod faults;
mod folder;
mod goal_files;
mod goals;
mod guard;
mod history;
mod live;
mod metrics;
mod openai;
mod page;
mod refusal;
mod requests;
mod runs;
mod settings;
mod triggers;
mod upkeep;

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use wf_engine::Run;

use crate::goals::Goals;
use crate::{Store, connections, mcp, object};
use faults::Faults;
use folder::Folder;
use refusal::Refusal;
pub use triggers::listing::{Hooked, LastRun, Scheduled, Schedules};

pub const MOST_RUNS: NonZeroUsize = NonZeroUsize::new(2000).unwrap();
/// A stream that is catching up holds one of tokio's 512 blocking threads.
const MOST_STREAMS: usize = 256;
const MOST_REQUESTS: usize = 4096;
/// Of the bodies of all requests that are under way.
const MOST_BODY_BYTES: usize = 256 << 20;
/// How long connections get to close, once the runs have stopped.
const LINGER: Duration = Duration::from_secs(1);

pub struct Options {
    pub folder: PathBuf,
    /// The folder of the store.
    pub home: PathBuf,
    pub token: String,
    /// Names by which it may be reached, besides `localhost`.
    pub hosts: Vec<String>,
    /// How many runs and batches it drives at once.
    pub most_runs: usize,
    /// Whether it takes up the folder's unfinished runs as it starts, leaves its own for the next server, and serves
    /// schedules and webhooks.
    pub resumes: bool,
    /// Is told of what goes wrong outside a request.
    pub warn: fn(&str),
}

#[derive(Clone)]
pub struct Server(App);

type App = Arc<Shared>;
type Answer<T> = Result<Json<T>, Refusal>;

struct Shared {
    options: Options,
    folder: Folder,
    store: Store,
    goals: Goals,
    driven: live::Driven,
    triggers: triggers::Triggers,
    turns: answers::Turns,
    metrics: metrics::Metrics,
    mcp: mcp::Server,
    streams: Arc<Semaphore>,
    requests: Arc<Semaphore>,
    body_bytes: Arc<Semaphore>,
    stopping: watch::Sender<bool>,
}

/// A token that nobody can guess.
pub fn new_token() -> io::Result<String> {
    let mut bytes = [0_u8; 24];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

impl Server {
    pub fn new(options: Options, store: Store) -> io::Result<Server> {
        let folder = Folder::new(&options.folder)?;
        let mcp = mcp::Server::new(mcp::Options {
            folder: folder.root.clone(),
            paths: vec![".".into()],
            is_confined: true,
            store: store.clone(),
            tools_token: None,
            warn: options.warn,
        });
        Ok(Server(Arc::new(Shared {
            driven: live::Driven::new(options.most_runs),
            goals: Goals::new(store.clone(), folder.root.clone()).sharing(folder.engines.clone()),
            options,
            folder,
            store,
            triggers: triggers::Triggers::default(),
            turns: answers::Turns::default(),
            metrics: metrics::Metrics::default(),
            mcp,
            streams: Arc::new(Semaphore::new(MOST_STREAMS)),
            requests: Arc::new(Semaphore::new(MOST_REQUESTS)),
            body_bytes: Arc::new(Semaphore::new(MOST_BODY_BYTES)),
            stopping: watch::Sender::new(false),
        })))
    }

    /// Drives a run that has just been started, as if a request had started it.
    pub fn adopt(&self, run: Run) -> io::Result<()> {
        let adopted = self.0.slot().and_then(|slot| self.0.launch(run, slot, false));
        adopted.map(drop).map_err(|refusal| io::Error::other(refusal.message))
    }

    /// Serves until `stop`, and then interrupts its runs, so that they can be resumed.
    pub async fn serve(&self, listener: TcpListener, stop: impl Future<Output = ()>) -> io::Result<()> {
        let app = &self.0;
        let router = router(app, listener.local_addr()?.ip().is_loopback());
        let stopping = app.clone();
        let stopped = async move { stopping.stopped().await };
        let keeping = tokio::spawn(goals::keep_going(app.clone()));
        let serving = tokio::spawn(connections::serve(listener, router, connections::PATIENCE, stopped));
        let ticker = tokio::spawn(triggers::keep_time(app.clone()));
        let upkeep = tokio::spawn(upkeep::keep_up(app.clone()));
        let listing = tokio::spawn(keep_listing(app.clone()));
        stop.await;
        listing.abort();
        app.stopping.send_replace(true);
        // Each may be starting a run, which must be stopped with the others.
        let _ = tokio::join!(ticker, keeping);
        let _ = tokio::join!(app.driven.emptied(), app.mcp.stop(), upkeep);
        let _ = tokio::time::timeout(LINGER, serving).await;
        Ok(())
    }
}

/// Learns of the runs that others start on the cluster, if there is one.
async fn keep_listing(app: App) {
    const EVERY: std::time::Duration = std::time::Duration::from_secs(2);
    let mut faults = Faults::new(app.options.warn);
    while app.store.cluster().is_some() {
        tokio::time::sleep(EVERY).await;
        faults.note(app.store.refresh_list().await.err().map(|error| error.to_string()));
    }
}

impl Shared {
    async fn stopped(&self) {
        drop(self.stopping.subscribe().wait_for(|is_stopping| *is_stopping).await);
    }

    /// For work that reads files or replays a run.
    async fn blocking<T: Send + 'static>(
        self: &App,
        work: impl FnOnce(&Shared) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || work(&app)).await?
    }
}

fn router(app: &App, is_on_loopback: bool) -> Router {
    Router::new()
        .route("/", get(page::file))
        .route("/app.js", get(page::file))
        .route("/app.css", get(page::file))
        .route("/openapi.json", get(page::openapi))
        .route("/healthz", get(async || Json(object! {"status": "ok"})))
        .route("/metrics", get(metrics::metrics))
        .route("/api/workflows", get(editing::list))
        .route("/api/file", get(editing::read).put(editing::write))
        .route("/api/check", post(editing::check))
        .route("/api/schema", get(editing::schema))
        .route("/api/runs", get(history::list).post(runs::start))
        .route("/api/runs/{run}", get(history::report))
        .route("/api/runs/{run}/workflow", get(history::workflow))
        .route("/api/runs/{run}/visits", get(history::visits))
        .route("/api/runs/{run}/events", get(events::events))
        .route("/api/runs/{run}/answer", post(answers::answer))
        .route("/api/runs/{run}/cancel", post(runs::cancel))
        .route("/api/runs/{run}/resume", post(runs::resume))
        .route("/api/runs/{run}/fork", post(runs::fork))
        .route("/api/runs/{run}/test", post(runs::save_as_test))
        .route("/api/schedules", get(triggers::listing::list))
        .route("/api/schedules/pause", post(triggers::listing::pause))
        .route("/api/schedules/resume", post(triggers::listing::resume))
        .route("/hooks/{name}", post(triggers::hooks::deliver))
        .route("/api/batches", post(batches::start))
        .route("/api/batches/{run}", get(batches::rows))
        .route("/api/inbox", get(answers::inbox))
        .route("/api/chats", get(chats::list).post(chats::start))
        .route("/api/chats/{chat}", get(chats::read))
        .route("/api/chats/{chat}/turns", post(chats::send))
        .route("/api/goals", get(goals::list).post(goals::create))
        .route("/api/goals/{goal}", get(goals::read).patch(goals::edit))
        .route("/api/goals/{goal}/tasks", post(goals::add_task))
        .route("/api/goals/{goal}/files", get(goal_files::list))
        .route("/api/goals/{goal}/file", get(goal_files::read).put(goal_files::write))
        .route("/api/tasks", get(goals::tasks))
        .route("/api/tasks/{task}", post(goals::act))
        .route("/api/assignees", get(goals::assignees))
        .route("/api/previews", get(goals::previews))
        .route("/api/previews/{preview}/apply", post(goals::apply))
        .route("/api/previews/{preview}/reject", post(goals::reject))
        .route("/api/usage", get(goals::usage))
        .route("/api/settings", get(settings::read))
        .route("/api/settings/default", put(settings::set_default))
        .route("/api/settings/models/{name}", put(settings::set_model).delete(settings::remove_model))
        .route("/api/settings/models/{name}/try", post(settings::try_model))
        .route("/v1/models", get(openai::models))
        .route("/v1/chat/completions", post(openai::complete))
        .merge(app.mcp.router().route_layer(from_fn_with_state(app.clone(), guard::before_mcp)))
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn_with_state((app.clone(), is_on_loopback), guard::guard))
        .with_state(app.clone())
}
