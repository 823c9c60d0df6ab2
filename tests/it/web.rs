//! The web tools. Every service is a loopback server of the test's own.

use serde_json::{Value, json};

use crate::support::{Done, Project, Response, Server};

const KEY: &str = "web-key-0123456789";

/// A workflow of one call, with the tool's options at the top level.
pub fn calling(name: &str, options: &Value, with: &Value) -> Project {
    let nodes = json!({"call": {"tool": {"name": name, "with": with}}});
    Project::of(&json!({"tools": {name: options}, "nodes": nodes}).to_string())
}

pub fn run(project: &Project) -> Done {
    project.wf(&["run", "w.yaml", "--json"])
}

#[track_caller]
pub fn output(project: &Project) -> Value {
    run(project).exits(0).json()["output"].clone()
}

#[track_caller]
pub fn fails(project: &Project, words: &str) {
    let report = run(project).exits(1).json();
    assert!(report["error"]["message"].as_str().unwrap().contains(words), "{report}");
}

fn serving(content_type: &'static str, body: &str) -> Server {
    let body = body.to_owned();
    Server::new(move |_| Response::Whole { status: 200, content_type, body: body.clone() })
}

fn answering(body: Value) -> Server {
    Server::new(move |_| Response::json(200, &body))
}

fn local() -> Value {
    json!({"hosts": ["127.0.0.1"]})
}

pub fn pdf(text: &str) -> String {
    let stream = format!("BT /F1 12 Tf 72 700 Td ({text}) Tj ET");
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
        &format!("<</Length {}>>\nstream\n{stream}\nendstream", stream.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len())
}

#[test]
fn a_request_reaches_only_a_listed_host() {
    let server = answering(json!({"id": 7}));
    let with = json!({"url": server.url()});
    fails(&calling("http_request", &json!({}), &with), "the tool's option `hosts`");
    fails(&calling("http_request", &json!({"hosts": ["shop.test"]}), &with), "`hosts` has `shop.test`");
    fails(&calling("http_request", &json!({"hosts": ["*"]}), &with), "`127.0.0.1` is not a public host");
    fails(&calling("http_request", &local(), &json!({"url": server.url(), "headers": {"HOST": "a"}})), "`Host`");
    assert!(server.received().is_empty());
    assert_eq!(output(&calling("http_request", &local(), &with))["data"]["json"], json!({"id": 7}));
}

#[test]
fn the_workflows_headers_are_sent_and_never_shown_to_the_model() {
    let shop = Server::new(|request| Response::json(200, &json!(request.headers["authorization"])));
    let post = json!({"url": shop.url(), "method": "post", "headers": {"authorization": "mine"}, "body": "{\"n\": 1}"});
    let get = json!({"url": shop.url(), "method": "", "headers": "", "query": {"q": "a b"}, "body": {}});
    let calls = [post, get].map(|arguments| Response::calls(&[("http_request", arguments)]));
    let model = Server::scripted(calls.into_iter().chain([Response::reply("Done.")]));
    let tool = "{name: http_request, hosts: [127.0.0.1], headers: {Authorization: 'Bearer {{ secret.SHOP }}'}}";
    output(
        &Project::of(&format!("nodes:\n  a: {{agent: {{prompt: Go, tools: [{tool}]}}}}")).env("SHOP", KEY).with(&model),
    );

    let [post, get] = &shop.received()[..] else { panic!("two requests were made") };
    assert_eq!(post.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!((post.json(), &*post.headers["content-type"]), (json!({"n": 1}), "application/json"));
    assert_eq!((&*get.method, &*get.path, &*get.body), ("GET", "/?q=a%20b", ""));
    assert_eq!(model.received()[1].said()[2], "HTTP 200\n\n\"Bearer ***\"");
}

#[test]
fn only_a_write_method_leaves_a_request_in_doubt() {
    for (method, status, sent) in [("GET", 1, 2), ("DELETE", 3, 1)] {
        let server = Server::new(|_| Response::HangUp);
        let project = calling("http_request", &local(), &json!({"url": server.url(), "method": method}));
        let report = run(&project).exits(1).json();
        project.wf(&["resume", report["run"].as_str().unwrap()]).exits(status);
        assert_eq!(server.received().len(), sent, "{method}");
    }
}

#[test]
fn a_search_with_no_key_names_the_variable() {
    let with = json!({"query": "tea"});
    fails(&calling("web_search", &json!({}), &with), "`SERPER_KEY_ID`");
    fails(&calling("web_search", &json!({"backend": "jina"}), &with), "set `JINA_API_KEY`,");
    let server = Server::new(|request| Response::json(403, &json!(request.headers["x-api-key"])));
    let project = calling("web_search", &json!({}), &with).env("SERPER_BASE_URL", &server.url());
    fails(&project.env("SERPER_KEY_ID", KEY), "\"***\"; check `SERPER_KEY_ID`");
}

#[test]
fn serper_is_asked_in_each_querys_language_and_one_failure_spares_the_rest() {
    let server = Server::new(|request| match request.json()["q"].as_str().unwrap() {
        "bad" => Response::json(500, &json!({})),
        q => Response::json(200, &json!({"organic": [{"title": q, "link": "https://a.test/", "snippet": "Hot."}]})),
    });
    let project = calling("web_search", &json!({}), &json!({"queries": ["tea", "bad", "绿茶"]}))
        .file("wf.toml", format!("[web]\nserper_url = '{}'", server.url()))
        .env("SERPER_API_KEY", KEY);
    let found = output(&project);

    assert!(found["text"].as_str().unwrap().starts_with("Results for \"tea\":\n\n1. tea\n   https://a.test/\n   Hot."));
    assert_eq!(found["data"]["results"][1]["title"], "绿茶");
    assert_eq!(found["data"]["errors"][0]["query"], "bad");
    let chinese = server.received().into_iter().find(|request| request.json()["q"] == "绿茶").unwrap();
    assert_eq!((&*chinese.path, &*chinese.headers["x-api-key"]), ("/search", KEY));
    assert_eq!(chinese.json(), json!({"q": "绿茶", "gl": "cn", "hl": "zh-cn", "location": "China"}));
}

#[test]
fn searxng_and_jina_give_the_same_fields() {
    let hit = |snippet: &str, url: &str| json!({"title": "Tea", "url": url, snippet: "Hot."});
    let search = || calling("web_search", &json!({}), &json!({"query": "a&b", "count": 1}));
    let wanted = json!([{"query": "a&b", "title": "Tea", "link": "https://a.test/", "snippet": "Hot.", "date": ""}]);

    let searxng = answering(json!({"results": [hit("content", "https://a.test/"), hit("content", "https://b.test/")]}));
    assert_eq!(output(&search().env("SEARXNG_URL", &searxng.url()))["data"]["results"], wanted);
    assert_eq!(searxng.received()[0].path, "/search?q=a%26b&format=json");

    let jina = answering(json!({"data": [hit("description", "https://a.test/")]}));
    let project = search().env("JINA_SEARCH_URL", &jina.url()).env("JINA_API_KEYS", &format!("{KEY}, other-key-123"));
    assert_eq!(output(&project)["data"]["results"], wanted);
    assert_eq!(jina.received()[0].headers["authorization"], format!("Bearer {KEY}"));

    let none = json!({"code": 422, "status": 42206, "message": "No search results available for query a&b"});
    let jina = Server::new(move |_| Response::json(422, &none));
    let project = search().env("JINA_SEARCH_URL", &jina.url()).env("JINA_API_KEY", KEY);
    assert_eq!(output(&project)["data"]["results"], json!([]));
}

#[test]
fn the_provider_of_the_named_model_searches_whatever_model_chats() {
    let cited = json!([{"type": "url_citation", "title": "Tea", "url": "https://a.test/"}]);
    let message =
        json!({"type": "message", "content": [{"type": "output_text", "text": "Hot.", "annotations": cited}]});
    let usage = json!({"input_tokens": 5, "output_tokens": 2});
    let server = answering(json!({"output": [{"type": "web_search_call"}, message], "usage": usage}));
    let model = json!({"model": "seeker", "base_url": server.url() + "/v3", "api_key_env": "ARK"});
    let project = calling("web_search", &json!({"model": model}), &json!({"query": "tea", "max_keyword": 2}));
    let report = project.env("ARK", KEY).wf(&["run", "w.yaml", "--json", "--model", "chatter"]).exits(0).json();

    assert_eq!(report["output"]["data"]["answer"], "Hot.");
    assert_eq!(report["output"]["data"]["results"][0]["link"], "https://a.test/");
    assert_eq!(report["usage"]["input_tokens"], 5);
    let request = &server.received()[0];
    assert_eq!((&*request.path, &request.json()["model"]), ("/v3/responses", &json!("seeker")));
    assert_eq!(request.json()["tools"], json!([{"type": "web_search", "max_keyword": 2}]));
}

#[test]
fn a_page_is_read_in_parts_and_a_local_one_only_if_listed() {
    let server = serving("text/html", "<title>Tea</title><h1>绿茶 is hot</h1>");
    fails(&calling("read_page", &json!({}), &json!({"url": server.url()})), "not a public host");
    assert!(server.received().is_empty());
    let part =
        |offset| output(&calling("read_page", &local(), &json!({"url": server.url(), "offset": offset, "limit": 6})));

    assert_eq!(
        part(0)["data"],
        json!({"title": "Tea", "link": server.url() + "/", "content": "# 绿茶 i", "length": 11, "next": 6})
    );
    assert!(part(0)["text"].as_str().unwrap().ends_with("call again with `offset` 6]"));
    assert!(part(6)["text"].as_str().unwrap().ends_with("\n\ns hot"));
}

#[test]
fn a_pdf_is_read_and_other_binary_data_is_refused() {
    let read = |server: &Server| calling("read_page", &local(), &json!({"url": server.url()}));
    let text = output(&read(&serving("application/octet-stream", &pdf("Oolong prices"))))["text"].to_string();
    assert!(text.contains("Oolong prices"), "{text}");
    fails(&read(&serving("image/png", "PNG\0\0")), "it is `image/png`");
}

#[test]
fn jina_reads_public_pages_and_is_not_told_of_local_ones() {
    let jina = answering(json!({"data": {"title": "Tea", "url": "https://a.test/x", "content": "Hot."}}));
    let read = |url: &str| {
        calling("read_page", &json!({}), &json!({"url": url}))
            .env("JINA_READER_URL", &jina.url())
            .env("JINA_API_KEY", KEY)
    };
    assert_eq!(output(&read("https://a.test/x?y=1#z"))["text"], "Title: Tea\nLink: https://a.test/x\n\nHot.");
    fails(&read(&jina.url()), "not a public host");
    assert_eq!(jina.received().iter().map(|request| &request.path).collect::<Vec<_>>(), ["/https://a.test/x?y=1"]);
}

#[test]
fn a_state_graphs_researcher_searches_and_visits_with_the_agents_model() {
    let site = serving("text/html", "<title>Tea</title><p>Brew at 80 degrees.");
    let (search, gone) = (answering(json!({"results": [{"title": "Tea", "url": site.url()}]})), Server::scripted([]));
    let model = Server::scripted([
        Response::calls(&[("deepresearch---research", json!({"request": "How hot?"}))]),
        Response::calls(&[("search", json!({"query": ["tea heat"]}))]),
        Response::calls(&[("visit_page", json!({"url": [gone.url(), site.url()], "goal": "the heat"}))]),
        Response::reply("It says 80."),
        Response::calls(&[("exit_task", json!({"message": "Report: 80."}))]),
        Response::reply("Eighty."),
    ]);
    let agent = "llm: {service: openai, model: own}\nprompt: {query: Tea?}\n\
        tools: {deepresearch: {mcp: false}, web_research: {mcp: false, exclude: [visit_page]}}";
    let project = Project::of(agent).with(&model).env("SEARXNG_URL", &search.url()).env("WF_WEB_HOSTS", "127.0.0.1");
    assert_eq!(output(&project), json!({"output": "Eighty."}));

    let requests = model.received();
    let last = |at: usize| requests[at].said().pop().unwrap();
    let offered = requests[0].json()["tools"].as_array().unwrap().clone();
    assert_eq!(offered.iter().map(|tool| &tool["function"]["name"]).collect::<Vec<_>>(), ["research", "search"]);
    assert!(requests.iter().all(|request| request.json()["model"] == "own"));
    assert!(last(3).contains("the heat") && last(3).contains("Brew at 80 degrees."), "{}", last(3));
    assert!(
        last(4).contains("It says 80.") && last(4).contains(&format!("{} could not be read", gone.url())),
        "{}",
        last(4)
    );
    assert_eq!(last(5), "Report: 80.");
}

#[test]
fn visit_page_takes_a_lone_url_from_an_agent_and_from_a_node() {
    let site = serving("text/html", "<p>Brew at 80 degrees.");
    let with = json!({"url": site.url(), "goal": "the heat"});
    let [notes, end, more] = ["It says 80.", "Eighty.", "80 again."].map(Response::reply);
    let model = Server::scripted([Response::calls(&[("visit_page", with.clone())]), notes, end, more]);
    let nodes = json!({
        "a": {"agent": {"prompt": "Tea?", "tools": ["visit_page"]}, "next": "b"},
        "b": {"tool": {"name": "visit_page", "with": with}},
    });
    let project = Project::of(&json!({"nodes": nodes}).to_string()).with(&model).env("WF_WEB_HOSTS", "127.0.0.1");
    assert!(output(&project)["text"].as_str().unwrap().contains("80 again."));
    assert_eq!(site.received().len(), 2);
}

#[test]
fn a_researcher_that_runs_out_of_rounds_still_reports() {
    let model = Server::new(|request| match request.json().get("tools") {
        Some(_) => Response::calls(&[("search", json!({"query": "tea"}))]),
        None => Response::reply("So far: nothing."),
    });
    let project = Project::of("nodes: {a: {tool: {name: research, with: {request: Tea}}}}").with(&model);
    assert_eq!(output(&project)["text"], "So far: nothing.");
}

#[test]
fn a_write_that_goes_on_as_a_get_loses_the_headers_of_its_body() {
    let see_other = "HTTP/1.1 303 X\r\nlocation: /b\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";
    let server = Server::scripted([Response::Raw(Box::new(see_other.as_bytes())), Response::json(200, &json!({}))]);
    let headers = json!({"Content-Language": "en", "Content-MD5": "x", "Digest": "x", "X-Shop": "x"});
    let node = json!({"http": {"url": server.url(), "json": 1, "headers": headers}});
    Project::of(&format!("nodes: {{a: {node}}}")).sh("run w.yaml").exits(0);
    let names = ["content-type", "content-language", "content-md5", "digest", "x-shop"];
    let has = |at: usize| names.map(|name| server.received()[at].headers.contains_key(name));
    assert_eq!((has(0), has(1)), ([true; 5], [false, false, false, false, true]));
}
