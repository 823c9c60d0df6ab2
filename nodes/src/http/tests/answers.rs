use std::time::Duration;

use super::*;

async fn answered(caller: &Caller, reply: Vec<u8>) -> Result<Json, Failure> {
    caller.send(json!({"url": Server::start([reply]).await.url("/")})).await
}

#[tokio::test]
async fn the_output_has_status_headers_text_and_json() {
    let body = r#"{"id": 9007199254740993, "t": "a\u002db"}"#;
    let headers = ["X-Tag: a", "X-Tag: b", "Set-Cookie: a=1", "Set-Cookie: b=2"];
    let expected = json!({
        "status": 201,
        "headers": {"x-tag": "a, b", "set-cookie": "a=1\nb=2", "content-length": body.len().to_string()},
        "text": body,
        "json": {"id": 9007199254740993u64, "t": "a-b"},
    });
    assert_eq!(answered(&Caller::new(), reply(201, &headers, body)).await.unwrap(), expected);
    assert_eq!(answered(&Caller::new(), ok()).await.unwrap().get("json"), Some(&Json::Null));
}

#[tokio::test]
async fn a_body_is_unpacked_and_decoded() {
    let packed = b"\x1f\x8b\x08\0\0\0\0\0\x02\x03\xcb\xcf\x06\0\x47\xdd\xdc\x79\x02\0\0\0";
    for (reply, text) in [
        (reply(200, &["Content-Type: text/plain; charset=gbk"], b"\xb3\xb1"), "潮"),
        (reply(200, &[], "\u{feff}[1]"), "[1]"),
        (reply(200, &["Content-Encoding: gzip"], packed), "ok"),
    ] {
        assert_eq!(answered(&Caller::new(), reply).await.unwrap()["text"], text);
    }
}

#[tokio::test]
async fn a_bad_status_fails_unless_accepted() {
    let server = Server::start(vec![reply(429, &["Retry-After: 7"], "slow\n  down"); 2]).await;
    let url = json!({"text": server.at("ann:word@127.0.0.1", "/a?key=1"), "trusted": true});
    let failure = Caller::new().send(json!({"url": url, "json": 1})).await.unwrap_err();
    let message = format!("POST {} answered 429 Too Many Requests: slow down", server.at("127.0.0.1", "/a"));
    assert_eq!(failure, Failure { retry_after_ms: Some(7000), ..Failure::new(FailureKind::Http, message) });
    assert_eq!(Caller::new().send(json!({"url": url, "accept": [429]})).await.unwrap()["status"], 429);
    assert_eq!(server.seen().len(), 2);
}

#[tokio::test]
async fn an_echoed_secret_stays_hidden_however_it_is_escaped() {
    let caller = Caller::new().hiding("tok-12345");
    let body = r#"{"a": "x\\", "tok\u002d12345": ["\u0074ok-12345"], "inner": "{\"k\": \"tok\\u002d12345\"}"}"#;
    let output = answered(&caller, reply(200, &[], body)).await.unwrap();
    assert_eq!(output["json"], json!({"a": "x\\", "***": ["***"], "inner": r#"{"k": "***"}"#}));
    for body in [body.to_owned(), "x".repeat(492) + "tok-12345"] {
        let failure = answered(&caller, reply(401, &[], body)).await.unwrap_err();
        assert!(!failure.message.contains("tok"), "{failure}");
    }
}

#[tokio::test]
async fn a_secret_url_shows_neither_its_path_nor_its_login() {
    let server = Server::start([reply(401, &[], "bad login YW5uOndvcmQ=")]).await;
    let url = server.at("ann:word@127.0.0.1", "/hooks/T0P?x=1");
    let failure = Caller::new().hiding(&url).send(json!({"url": {"text": url, "trusted": true}})).await.unwrap_err();
    assert_eq!(
        failure.message,
        format!("GET {} answered 401 Unauthorized: bad login ***", server.at("127.0.0.1", "/…"))
    );
    assert_eq!(server.seen()[0].header("authorization"), Some("Basic YW5uOndvcmQ="));
}

#[tokio::test]
async fn a_write_with_no_whole_answer_is_uncertain_and_not_repeated() {
    let torn = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 9\r\n\r\nhalf".to_vec();
    for broken in [Vec::new(), torn] {
        // The first request leaves a connection for the second to use.
        let (server, caller) = (Server::start([ok(), broken, ok()]).await, Caller::new());
        let arguments = json!({"url": server.url("/pay?key=1"), "json": 1});
        caller.send(arguments.clone()).await.unwrap();
        let failure = caller.fails(arguments, "got no whole answer").await;
        assert!(failure.uncertain && !failure.message.contains("key=1"));
        assert_eq!(server.seen().len(), 2);
    }
}

#[tokio::test]
async fn a_bad_status_that_is_not_the_writes_own_refusal_is_uncertain() {
    let after_redirect = vec![reply(303, &["Location: /receipt"], ""), reply(404, &[], "")];
    for replies in [after_redirect, vec![reply(502, &[], "")], vec![reply(504, &[], "")]] {
        let server = Server::start(replies).await;
        assert!(Caller::new().fails(json!({"url": server.url("/pay"), "json": 1}), "answered").await.uncertain);
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let caller = Caller::with(|network| network.limits.idle = Duration::from_millis(50));
    assert!(caller.fails(json!({"url": Server::start([]).await.url("/"), "json": 1}), "timed out").await.uncertain);
}

#[tokio::test]
async fn a_refused_connection_is_certain() {
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = json!({"text": format!("http://{}/", not_listening.local_addr().unwrap()), "trusted": true});
    assert!(!Caller::new().fails(json!({"url": url, "json": 1}), "could not be sent").await.uncertain);
}

#[tokio::test]
async fn a_body_past_the_limit_fails_whether_or_not_its_length_is_given() {
    let caller = Caller::with(|network| network.limits.body_bytes = 4);
    assert_eq!(answered(&caller, reply(200, &[], "four")).await.unwrap()["text"], "four");
    for reply in [reply(200, &[], "five!"), b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nfive!".to_vec()] {
        assert!(answered(&caller, reply).await.unwrap_err().message.contains("larger than the limit"));
    }
    let server = Server::start([b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n".to_vec()]).await;
    let head = caller.send(json!({"url": server.url("/"), "method": "HEAD"})).await.unwrap();
    assert_eq!(head["headers"]["content-length"], "99");
}
