use wf_dsl::{Span, Tree};

use super::*;

async fn sent(path: &str, mut arguments: Json) -> Seen {
    let server = Server::start([ok()]).await;
    arguments["url"] = server.url(path);
    Caller::new().send(arguments).await.unwrap();
    server.seen().remove(0)
}

#[tokio::test]
async fn a_query_is_encoded_and_joined_to_that_of_the_url() {
    let query = json!({"q": "a b&c=\"é\"\n#", "none": null, "tag": [1, null, true], "page": 2});
    let seen = sent("/notes/a%2Fb?page=1&raw=x+y\n", json!({"query": query})).await;
    assert_eq!(seen.line(), "GET /notes/a%2Fb?raw=x+y&q=a%20b%26c%3D%22%C3%A9%22%0A%23&tag=1&tag=true&page=2");
    assert_eq!(sent("/a", json!({"query": {"none": null}})).await.line(), "GET /a");
}

#[tokio::test]
async fn each_body_has_its_type_and_makes_a_post() {
    for (arguments, media_type, body) in [
        (
            json!({"json": {"id": 9007199254740993u64, "t": "\"\n"}}),
            "application/json",
            r#"{"id":9007199254740993,"t":"\"\n"}"#,
        ),
        (json!({"json": "text"}), "application/json", r#""text""#),
        (json!({"form": {"a": "x&y", "b": [1, 2], "c": null}}), "application/x-www-form-urlencoded", "a=x%26y&b=1&b=2"),
        (json!({"body": "día"}), "text/plain; charset=utf-8", "día"),
        (json!({"body": "<a/>", "headers": {"Content-Type": "text/xml", "Content-Length": 1}}), "text/xml", "<a/>"),
    ] {
        let seen = sent("/", arguments).await;
        assert_eq!((seen.line(), seen.header("content-type"), seen.body.as_str()), ("POST /", Some(media_type), body));
    }
    assert_eq!(sent("/", json!({"method": "get", "body": "x"})).await.body, "x");
    assert_eq!(sent("/", json!({"method": "Put"})).await.header("content-length"), Some("0"));
}

#[tokio::test]
async fn multipart_carries_fields_and_files() {
    let fields = json!({"my note": 7, "table": {"content": "a,b", "filename": "t\r\n.csv", "type": "text/csv"}});
    let seen = sent("/", json!({"multipart": fields, "headers": {"content-type": "multipart/form-data"}})).await;
    let boundary = seen.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    let expected = "--B\r\nContent-Disposition: form-data; name=\"my note\"\r\n\r\n7\r\n\
        --B\r\nContent-Disposition: form-data; name=\"table\"; filename=\"t%0D%0A.csv\"\r\n\
        Content-Type: text/csv\r\n\r\n\
        a,b\r\n--B--\r\n";
    assert_eq!(seen.body.replace(boundary, "B"), expected);
}

#[tokio::test]
async fn only_writes_send_an_idempotency_key() {
    for (arguments, key) in [
        (json!({}), None),
        (json!({"method": "DELETE"}), Some("alone")),
        (json!({"json": 1, "idempotency_key": "order-7"}), Some("order-7")),
        (json!({"json": 1, "headers": {"Idempotency-Key": 8}}), Some("8")),
        (json!({"json": 1, "idempotency_key": false, "headers": {"Idempotency-Key": null}}), None),
    ] {
        assert_eq!(sent("/", arguments).await.header("idempotency-key"), key);
    }
}

#[tokio::test]
async fn bad_arguments_fail_before_anything_is_sent() {
    let server = Server::start([]).await;
    for (mut arguments, words) in [
        (json!({"headers": {"X-Note": "a\r\nX-More: b"}}), "`X-Note` holds a line break"),
        (json!({"headers": {"a b": "c"}}), "not a header's name"),
        (json!({"method": "PSOT"}), "did you mean `POST`?"),
        (json!({"query": "a=b"}), "`query` must be a mapping"),
        (json!({"json": 1, "body": "x"}), "one body"),
        (json!({"json": 1, "idempotency_key": ""}), "`idempotency_key` is empty"),
        (json!({"accept": ["404"]}), "list of statuses"),
        (json!({"multipart": {"f": {"contnet": "x"}}}), "did you mean `content`?"),
        (json!({"multipart": {"f": {"content": "x", "type": "a\nb"}}}), "must be a media type"),
        (json!({"url": server.url("/users/../admin")}), "`.` or `..`"),
        (json!({"url": server.url("/users/%2E%2e")}), "`.` or `..`"),
        (json!({"url": format!("ftp://127.0.0.1:{}/a?key=1", server.port)}), "/a` must start with `http://`"),
        (json!({"url": "http://"}), "is not valid"),
    ] {
        arguments.as_object_mut().unwrap().entry("url").or_insert(server.url("/"));
        let failure = Caller::new().fails(arguments, words).await;
        assert_eq!((failure.kind, failure.uncertain), (FailureKind::Value, false));
    }
    assert!(server.seen().is_empty());
}

#[test]
fn all_but_get_head_and_options_write() {
    let writes = |arguments: Json| writes(&Value::encode(&arguments).unwrap());
    assert!([json!({}), json!({"method": "head"}), json!({"method": "GET", "json": 1})].map(writes) == [false; 3]);
    assert!([json!({"method": "delete"}), json!({"form": {}}), json!({"json": null})].map(writes) == [true; 3]);
}

#[test]
fn constant_slips_are_found_before_a_run() {
    let check = |arguments: Json| {
        let faults = (signature().check)(&Tree::of(Span::default(), Value::encode(&arguments).unwrap()));
        faults.into_iter().map(|fault| format!("{}; {}", fault.message, fault.help)).collect::<Vec<_>>()
    };
    assert_eq!(check(json!({"method": "psot"})), ["unknown method `psot`; did you mean `POST`?"]);
    assert_eq!(check(json!({"headers": {"X Key": 1}, "accept": [404, 40]})).len(), 2);
    assert!(check(json!({"method": "patch"})).is_empty() && check(json!({"method": "{{ input.how }}"})).is_empty());
}

#[tokio::test]
async fn a_range_is_asked_for_unpacked() {
    let server = Server::start([ok(), ok()]).await;
    for (headers, encoding) in [(json!({}), "gzip"), (json!({"Range": "bytes=0-9"}), "identity")] {
        Caller::new().send(json!({"url": server.url("/"), "headers": headers})).await.unwrap();
        assert_eq!(server.seen().last().unwrap().header("accept-encoding"), Some(encoding));
    }
}
