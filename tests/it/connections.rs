//! How long the HTTP servers keep a connection.

use std::io::{Read as _, Write as _};
use std::net::TcpStream;
use std::time::Duration;

use axum::Router;

use crate::support::PATIENCE;

#[test]
fn a_silent_connection_is_closed_and_a_slow_response_is_not() {
    const SHORT: Duration = Duration::from_millis(200);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    // All is sent before the server starts, so the machine's speed plays no part.
    let clients = ["", "GET / HTTP/1.1\r\nhost", "GET / HTTP/1.1\r\nhost: localhost\r\n\r\n"].map(|sent| {
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        client.set_read_timeout(Some(PATIENCE)).unwrap();
        client.write_all(sent.as_bytes()).unwrap();
        client
    });
    let router = Router::new().fallback(async || {
        tokio::time::sleep(SHORT * 2).await;
        "at last"
    });
    runtime.spawn(wf::connections::serve(listener, router, SHORT, std::future::pending()));
    let is_answered = clients.map(|mut client| {
        let mut heard = String::new();
        client.read_to_string(&mut heard).unwrap();
        heard.ends_with("at last")
    });
    assert_eq!(is_answered, [false, false, true]);
}
