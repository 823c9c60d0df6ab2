//! The connections of the HTTP servers. `axum::serve` gives hyper no timer, and so keeps a silent one for ever.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// Longer than the minute for which proxies commonly keep a connection, so that it is they who close it.
pub const PATIENCE: Duration = Duration::from_secs(75);

/// Serves until `stop`, and then until the responses under way have ended.
///
/// A connection is closed when it has waited `patience` for the head of a request. A response may take any time.
pub async fn serve(mut listener: TcpListener, router: Router, patience: Duration, stop: impl Future<Output = ()>) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience);
    // `with_state` builds the routes once, and not for each request.
    let service = TowerToHyperService::new(router.with_state::<()>(()));
    // Each connection holds a receiver.
    let (stopping, mut stop) = (watch::Sender::new(()), pin!(stop));
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            () = &mut stop => break,
        };
        let _ = stream.set_nodelay(true);
        let connection = http.serve_connection(TokioIo::new(stream), service.clone());
        let mut stopped = stopping.subscribe();
        tokio::spawn(async move {
            let mut connection = pin!(connection);
            tokio::select! {
                _ = &mut connection => return,
                _ = stopped.changed() => connection.as_mut().graceful_shutdown(),
            }
            let _ = connection.await;
        });
    }
    drop(listener);
    stopping.send_replace(());
    stopping.closed().await;
}
