//! What is tried again, and what a failure says.

use std::time::SystemTime;

use reqwest::header::HeaderMap;

use super::super::fault::Complaint;
use super::*;

#[test]
fn only_what_may_pass_is_retried() {
    let quota = r#"{"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}}"#;
    let daily = r#"[{"error": {"code": 429, "details": [{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}]}}]"#;
    for (status, body, may_pass) in [
        (Some(408), "", true),
        (Some(502), "<html>Bad Gateway</html>", true),
        (Some(529), "{}", true),
        (Some(500), "context deadline exceeded", true),
        (Some(429), r#"[{"error": {"code": 429, "message": "You exceeded your current quota"}}]"#, true),
        (Some(429), r#"{"error": {"message": "Allocated quota exceeded", "code": "insufficient_quota"}}"#, true),
        (Some(429), r#"{"error": {"code": "1302"}}"#, true),
        (None, r#"{"error": {"code": "server_error"}}"#, true),
        (None, r#"{"error": {"code": 429}}"#, true),
        (None, r#"{"error": {"code": "400"}}"#, false),
        (None, r#"{"error": {"code": "context_length_exceeded"}}"#, false),
        (Some(400), r#"{"error": {"code": 500}}"#, false),
        (Some(401), "", false),
        (Some(402), "Insufficient Balance", false),
        (Some(429), quota, false),
        (Some(429), daily, false),
        (Some(429), r#"{"error": {"code": "1113"}}"#, false),
        (Some(429), r#"{"error": {"code": 1113}}"#, false),
        (Some(429), "Request too large for this model on tokens per min", false),
        (Some(500), "Context size has been exceeded.", false),
    ] {
        assert_eq!(Complaint::new(status, body).may_pass("a.example"), may_pass, "{status:?} {body}");
    }
    assert!(Complaint::new(Some(429), quota).may_pass("dashscope.example"));
}

#[test]
fn the_wait_is_read_from_headers_then_the_body() {
    let wait = |headers: &[(&str, &str)]| {
        let headers: HeaderMap =
            headers.iter().map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap())).collect();
        let body = r#"[{"error": {"details": [{}, {"retryDelay": "7s"}]}}]"#;
        Complaint::new(Some(429), body).with_headers(&headers).wait.unwrap().as_millis()
    };
    assert_eq!(wait(&[("retry-after-ms", "250"), ("retry-after", "1")]), 250);
    assert_eq!(wait(&[("retry-after", "1.5")]), 1500);
    assert_eq!(wait(&[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")]), 0);
    let in_a_day = httpdate::fmt_http_date(SystemTime::now() + Duration::from_hours(24));
    assert_eq!((wait(&[("retry-after", &in_a_day)]) + 1_800_000) / 3_600_000, 24);
    for unusable in ["soon", "-1", "NaN", "1e99"] {
        assert_eq!(wait(&[("retry-after", unusable)]), 7000);
    }
}

#[tokio::test]
async fn a_failed_attempt_leaves_its_tokens_and_no_text() {
    let start = || json!({"choices": [{"delta": {"content": "Lyo"}}]});
    let error = json!({"error": {"message": "gone"}, "usage": {"prompt_tokens": 5, "completion_tokens": 1}});
    let script = [Answer::events(&[start()]).cut(), Answer::events(&[start(), error]), Answer::says("Rome").cut()];
    let server = Server::start(script).await;
    let outcome = ask(&models_at(&server, ""), json!({})).await;
    assert_eq!((outcome.text().as_str(), outcome.usage.input_tokens, outcome.usage.output_tokens), ("Rome", 105, 21));
    let [Progress::Text(_), Progress::Retrying(cut), Progress::Text(_), Progress::Retrying(gone), Progress::Text(_)] =
        &outcome.shown[..]
    else {
        panic!("{:?}", outcome.shown)
    };
    assert!(cut.contains("the connection was cut") && gone.contains("error: gone"), "{cut} {gone}");
}

#[tokio::test]
async fn the_fourth_failure_is_final() {
    let server = Server::start([Answer::error(503, "The engine is overloaded.").header("retry-after-ms: 1")]).await;
    let outcome = ask(&models_at(&server, ""), json!({})).await;
    let message = format!("`small` at {}: status 503: The engine is overloaded. (after 4 attempts)", server.url);
    assert_eq!(*outcome.failure(), Failure { retry_after_ms: Some(1), ..Failure::new(FailureKind::Model, message) });
    assert!(server.seen().len() == 4 && outcome.usage.is_nothing());
}

#[tokio::test]
async fn a_long_wait_is_left_to_the_caller() {
    let server = Server::start([Answer::error(429, "Slow down").header("retry-after: 121")]).await;
    let outcome = ask(&models_at(&server, ""), json!({})).await;
    outcome.assert_fails_with("Slow down (it asks for a wait of 121 s)");
    assert_eq!((outcome.failure().retry_after_ms, server.seen().len()), (Some(121_000), 1));
}

#[tokio::test]
async fn common_slips_fail_at_once_with_the_mend() {
    let page = format!("<html><style>{}</style><title>Chat UI</title>", "a{} ".repeat(500));
    let elsewhere = Server::start([Answer::says("followed")]).await;
    for (answer, path, words) in [
        (
            Answer::error(401, &format!("Bad key {KEY}.")),
            "/v1",
            "Bad key ***; check the key, which is `OPENAI_API_KEY`",
        ),
        (Answer::error(401, "Who are you?"), "/v2", "no key was sent: give `fsat` an `api_key_env`"),
        (Answer::raw(404, "404 page not found"), "/", "the `base_url` of `fsat` may lack `/v1`: try http://127.0.0.1:"),
        (Answer::raw(404, ""), "/v2", "status 404; check the `base_url` of `fsat`"),
        (Answer::error(404, "model 'fsat' not found"), "/v1", "not found; did you mean `fast` of `wf.toml`?"),
        (Answer::raw(200, page), "", "expected a chat completion, but got: Chat UI; the `base_url` of `fsat` may lack"),
        (Answer::raw(307, "").header(&format!("location: {}", elsewhere.url)), "/v1", "but got: a redirect to http"),
        (Answer::error(400, "maximum context length is 8192 tokens."), "/v1", "8192 tokens; send less"),
    ] {
        let server = Server::start([answer]).await;
        let model = json!({"model": "fsat", "base_url": server.url.replace("/v1", path)});
        ask(&models_at(&server, "[models.fast]"), json!({"model": model})).await.assert_fails_with(words);
        assert_eq!(server.seen().len(), 1);
    }
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_server_that_is_not_started_is_named() {
    let (server, closed) = (Server::start([Answer::says("")]).await, tokio::net::TcpSocket::new_v4().unwrap());
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let model = json!({"base_url": format!("http://{}/v1", closed.local_addr().unwrap())});
    let outcome = ask(&models_at(&server, ""), json!({"model": model})).await;
    outcome.assert_fails_with("the connection was refused; start the server");
    assert_eq!(outcome.shown, []);
}

#[tokio::test]
async fn a_long_error_is_cut_and_shows_no_part_of_the_key() {
    let body = format!("\x1b[2J\n{} {KEY} {}", "x".repeat(585), "y".repeat(1 << 20));
    let server = Server::start([Answer::raw(400, body).then_forever("y")]).await;
    let message = ask(&models_at(&server, ""), json!({})).await.failure().message.clone();
    assert!(message.ends_with("x *** yyyyyy…") && !message.contains(char::is_control), "{message}");
}

#[tokio::test]
async fn keep_alives_alone_do_not_hold_a_call_for_ever() {
    let server = Server::start([Answer::raw(200, "").then_forever(": keep-alive\n\n")]).await;
    let mut models = models_at(&server, "");
    models.transport.limits.silence = Duration::from_millis(20);
    ask(&models, json!({})).await.assert_fails_with("nothing came for 0.02 s (after 4 attempts)");
}

#[tokio::test]
async fn a_finished_reply_does_not_wait_for_the_connection_to_close() {
    let no_done = Answer::events(&[json!({"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}]})]);
    let server = Server::start([no_done.then_forever(""), Answer::says("ok").then_forever("")]).await;
    let mut models = models_at(&server, "");
    models.transport.limits.afterword = Duration::from_millis(10);
    for _ in 0..2 {
        assert_eq!(ask(&models, json!({})).await.text(), "ok");
    }
}

#[tokio::test]
async fn a_reply_without_end_is_refused() {
    let event = "data: {\"choices\": [{\"delta\": {\"content\": \"again\"}}]}\n\n";
    for (start, forever) in [("", event), ("data: ", "0123456789"), ("{", "          ")] {
        let server = Server::start([Answer::raw(200, start).then_forever(forever)]).await;
        let mut models = models_at(&server, "");
        (models.transport.limits.event_bytes, models.transport.limits.stream_bytes) = (100, 1000);
        ask(&models, json!({})).await.assert_fails_with("the reply is larger than the limit");
        assert_eq!(server.seen().len(), 1);
    }
}
