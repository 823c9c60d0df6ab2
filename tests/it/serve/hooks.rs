use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, Mac as _};
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::{Reply, Served, sent};
use crate::support::{Project, Server};

/// The examples that GitHub and Standard Webhooks publish.
const SECRET: &str = "It's a Secret to Everybody";
const OF_HELLO: &str = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
const STANDARD_KEY: &str = "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
const OF_TEST: &str = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";

fn project(webhook: &str, inputs: &str) -> Project {
    let text = format!("webhook: {webhook}\ninputs: {inputs}\nnodes: {{a: {{set: {{got: '{{{{ input }}}}'}}}}}}");
    Project::of(&text).env("HOOK", SECRET)
}

fn mac(key: &[u8], signed: &str) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(key).unwrap().chain_update(signed).finalize().into_bytes().to_vec()
}

impl Served {
    fn unsigned(&self, name: &str, body: &str) -> RequestBuilder {
        self.client.post(format!("{}/hooks/{name}", self.url)).body(body.to_owned())
    }

    fn signed(&self, name: &str, body: &str) -> RequestBuilder {
        let signature = format!("sha256={}", hex::encode(mac(SECRET.as_bytes(), body)));
        self.unsigned(name, body).header("X-Hub-Signature-256", signature)
    }

    #[track_caller]
    fn input_of(&self, delivered: Reply) -> Value {
        self.end_of(delivered.is(200)["run"].as_str().unwrap())["output"]["got"].clone()
    }

    fn run_count(&self) -> usize {
        self.get("/api/runs").is(200)["runs"].as_array().unwrap().len()
    }
}

#[test]
fn only_a_signed_delivery_starts_a_run_whatever_its_host() {
    let project = project("'{{ secret.HOOK }}'", "{body: any}");
    let served = Served::new(&project);
    let with = |body: &str, signature: &str| served.unsigned("w", body).header("X-Hub-Signature-256", signature);
    sent(served.unsigned("w", "Hello, World!").bearer_auth(&served.token)).refuses(401, "not signed");
    for wrong in ["sha256=", "sha256=zz", &OF_HELLO[..OF_HELLO.len() - 2], &OF_HELLO.replace("17", "18")] {
        sent(with("Hello, World!", wrong)).refuses(401, "not the signature");
    }
    sent(with("Hello, World?", OF_HELLO)).is(401);
    sent(served.signed("gone", "{}")).refuses(404, "no webhook");
    sent(served.signed("w", &"x".repeat((8 << 20) + 1))).is(413);
    sent(served.signed("w", "{").header("content-type", "application/json")).refuses(400, "not JSON");
    assert_eq!(served.run_count(), 0);

    let delivered = sent(with("Hello, World!", OF_HELLO).header("host", "tunnel.test"));
    assert_eq!(served.input_of(delivered), json!({"body": "Hello, World!"}));
    sent(served.request(reqwest::Method::GET, "/api/schedules").header("host", "tunnel.test")).is(403);
    let listed = &served.get("/api/schedules").is(200)["webhooks"][0];
    assert_eq!([&listed["path"], &listed["last"]["status"]], ["/hooks/w", "succeeded"]);
}

#[test]
fn a_repeat_starts_none_under_a_new_id_on_another_server_or_after_cleaning() {
    let project = project("secret.HOOK", "{n: int}");
    let servers = [Served::new(&project), Served::new(&project)];
    let deliver = |at: usize, body| sent(servers[at % 2].signed("w", body).header("X-GitHub-Delivery", at)).is(200);
    let answers: Vec<Value> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|at| scope.spawn(move || deliver(at, r#"{"n": 1, "other": 2}"#))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let run = answers[0]["run"].as_str().unwrap();
    assert!(answers.iter().all(|answer| answer["run"] == run));
    assert_eq!(answers.iter().filter(|answer| answer["repeated"] == false).count(), 1);
    assert_eq!(servers[0].end_of(run)["output"]["got"], json!({"n": 1}));
    project.sh("clean --all").exits(0);
    assert_eq!(deliver(9, r#"{"n": 1, "other": 2}"#), json!({"run": run, "repeated": true}));
    assert_eq!(servers[0].run_count(), 0);
    assert_eq!(deliver(9, r#"{"n": 2}"#)["repeated"], false);
}

#[test]
fn the_run_of_a_server_that_has_gone_is_finished_by_another() {
    for is_crash in [true, false] {
        let (model, gate) = Server::holding("first");
        let project = Project::of("webhook: secret.HOOK\nnodes: {a: {llm: first}}").env("HOOK", SECRET).with(&model);
        let (stays, goes) = (Served::new(&project), Served::new(&project));
        let run = sent(goes.signed("w", "")).is(200)["run"].clone();
        gate.reached_by(1);
        if is_crash {
            drop(goes)
        } else {
            drop(goes.interrupt().exits(0))
        }
        gate.reached_by(2);
        gate.open();
        assert_eq!(stays.end_of(run.as_str().unwrap())["output"]["text"], "re:first");
    }
}

#[test]
fn a_standard_delivery_is_known_by_its_id_and_must_be_recent() {
    let project = project("{secret: secret.STANDARD, scheme: standard}", "{test: int}");
    project.write(".env", format!("STANDARD=whsec_{STANDARD_KEY}"));
    let served = Served::new(&project);
    let body = r#"{"test": 2432232314}"#;
    let with = |id: &str, time: i64, signature: &str| {
        let request = served.unsigned("w", body).header("webhook-id", id).header("webhook-timestamp", time);
        sent(request.header("webhook-signature", signature))
    };
    let sign = |id: &str, time: i64| {
        format!("v1,{}", STANDARD.encode(mac(&STANDARD.decode(STANDARD_KEY).unwrap(), &format!("{id}.{time}.{body}"))))
    };
    let now = jiff::Timestamp::now().as_second();
    // It is the age that is refused, so the published signature has passed.
    with("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, OF_TEST).refuses(401, "within 300 seconds");
    with("a", now + 3600, &sign("a", now + 3600)).refuses(401, "within 300 seconds");
    with("b", now, &sign("a", now)).refuses(401, "not the signature");
    sent(served.signed("w", body)).refuses(401, "`webhook-signature`");
    let first = with("a", now, &format!("v1a,AAAA {OF_TEST} {}", sign("a", now))).is(200);
    assert_eq!(with("a", now + 1, &sign("a", now + 1)).is(200), json!({"run": first["run"], "repeated": true}));
    assert_eq!(served.input_of(with("b", now, &sign("b", now))), json!({"test": 2_432_232_314_u64}));
    assert_eq!(served.run_count(), 2);
}

#[test]
fn the_body_and_the_headers_fill_the_inputs() {
    let webhook = "{secret: secret.HOOK, name: in, if: body.issue is defined,
  input: {title: '{{ body.issue.title }}', headers: '{{ headers }}'}}";
    let project = project(webhook, "{title: string, headers: any}");
    let served = Served::new(&project);
    let request = served.signed("in", r#"{"issue": {"title": "{{ 1 + 1 }}"}}"#).header("X-GitHub-Event", "issues");
    let input = served.input_of(sent(request.bearer_auth("theirs")));
    assert_eq!([&input["title"], &input["headers"]["x-github-event"]], ["{{ 1 + 1 }}", "issues"]);
    assert!(!input.to_string().contains("theirs") && !input.to_string().contains("sha256"), "{input}");
    let form = served.signed("in", "payload=%7B%22issue%22%3A%7B%22title%22%3A%22a+b%22%7D%7D");
    assert_eq!(served.input_of(sent(form.header("content-type", "application/x-www-form-urlencoded")))["title"], "a b");
    assert_eq!(sent(served.signed("in", r#"{"zen": "ping"}"#)).is(200)["run"], Value::Null);
    sent(served.signed("in", r#"{"issue": {}}"#)).refuses(422, "`body.issue.title`");
    sent(served.signed("in", r#"{"issue": {"title": []}}"#)).refuses(422, "`title`");
    assert_eq!(served.run_count(), 2);
}

#[test]
fn a_webhook_with_a_fault_takes_nothing_until_it_is_mended() {
    let project = project("{secret: secret.LATER, header: X-Signature}", "{}");
    let (served, text) = (Served::new(&project), project.read("w.yaml").unwrap());
    let deliver =
        |key: &str| sent(served.unsigned("w", "{}").header("X-Signature", hex::encode(mac(key.as_bytes(), "{}"))));
    let error = || served.get("/api/schedules").is(200)["webhooks"][0]["error"].to_string();
    project.write(".env", "LATER=");
    deliver("").refuses(500, "out of order");
    assert!(error().contains("`LATER` is not set"));
    project.write(".env", "LATER=now-it-is-set");
    project.write("w.yaml", format!("{text}\n  : ["));
    deliver("now-it-is-set").refuses(500, "out of order");
    project.write("w.yaml", &text);
    project.write("sub/w.yaml", &text);
    assert!(error().contains("the same webhook"));
    deliver("now-it-is-set").is(500);
    std::fs::remove_file(project.path("sub/w.yaml")).unwrap();
    assert_eq!(deliver("now-it-is-set").is(200)["repeated"], false);
}

#[test]
fn a_standard_secret_may_lack_its_padding() {
    let (body, now) = (r#"{"test": 1}"#, jiff::Timestamp::now().as_second());
    let signature = format!("v1,{}", STANDARD.encode(mac(b"a key", &format!("a.{now}.{body}"))));
    for secret in ["YSBrZXk=", "YSBrZXk"] {
        let project = project("{secret: secret.STANDARD, scheme: standard}", "{test: int}");
        project.write(".env", format!("STANDARD=whsec_{secret}"));
        let served = Served::new(&project);
        let request = served.unsigned("w", body).header("webhook-id", "a").header("webhook-timestamp", now);
        sent(request.header("webhook-signature", &signature)).is(200);
    }
}
