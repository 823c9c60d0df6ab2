//! Bodies as servers really send them, and the reply that each must give.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use wf_engine::Progress;

use super::*;
use crate::model::reading::ReadsReply;
use crate::model::transport::Limits;

#[derive(Debug, PartialEq)]
struct Read {
    /// The reply, or the fault.
    outcome: Result<Json, String>,
    tokens: Tokens,
    shown: Vec<Progress>,
}

fn read_pieces<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Read {
    let (limits, shown) = (Limits::default(), RefCell::new(Vec::new()));
    let mut reader = Reader::new(&limits, |progress| shown.borrow_mut().push(progress));
    let reply = pieces.into_iter().try_for_each(|piece| reader.feed(piece).map(drop)).and_then(|()| reader.finish());
    let outcome = match reply {
        Ok(reply) if reply.is_cut_short => Err("cut short".to_owned()),
        Ok(reply) => Ok(json!(reply.into_value("here", &[]))),
        Err(Fault::Provider(complaint)) => Err(format!("Provider({:?}, {})", complaint.status, complaint.message)),
        Err(fault) => Err(format!("{fault:?}")),
    };
    Read { outcome, tokens: reader.tokens(), shown: shown.take() }
}

fn read_all(body: &str) -> Read {
    read_pieces([body.as_bytes()])
}

fn delta(delta: Json) -> String {
    format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}))
}

fn says(pieces: &[&str]) -> String {
    pieces.iter().map(|piece| delta(json!({"content": piece}))).collect()
}

fn ends(reason: &str) -> String {
    format!("data: {}\n\n", json!({"choices": [{"delta": {}, "finish_reason": reason}]}))
}

const DONE: &str = "data: [DONE]\n\n";

/// Pieces of calls, each `[index, id, name, arguments]`.
fn calling(pieces: Json) -> String {
    let piece = |it: &Json| json!({"index": it[0], "id": it[1], "function": {"name": it[2], "arguments": it[3]}});
    pieces.as_array().unwrap().iter().map(|each| delta(json!({"tool_calls": [piece(each)]}))).collect::<String>()
        + &ends("stop")
}

fn text(text: &str) -> Json {
    thought("", text)
}

fn thought(reasoning: &str, text: &str) -> Json {
    json!({"text": text, "reasoning": reasoning, "calls": []})
}

/// Calls, each `[id, name, arguments]`.
fn calls(calls: Json) -> Json {
    let call = |it: &Json| json!({"id": it[0], "name": it[1], "arguments": it[2]});
    json!({"text": "", "reasoning": "", "calls": calls.as_array().unwrap().iter().map(call).collect::<Json>()})
}

fn echoing(mut reply: Json, fields: Json) -> Json {
    reply["echo"] = json!({"provider": "here", "fields": fields, "calls": []});
    reply
}

fn framings() -> Vec<(&'static str, String, Json)> {
    let plain = says(&["Paris, ", "巴黎"]) + &ends("stop") + DONE;
    let whole = json!({"choices": [{"message": {"content": "Paris, 巴黎", "refusal": null}}], "error": null});
    let bodies = [
        ("plain", plain.clone()),
        ("CRLF", plain.replace('\n', "\r\n")),
        ("CR", plain.replace('\n', "\r")),
        ("a byte order mark", format!("\u{feff}{plain}")),
        ("no space", plain.replace("data: ", "data:")),
        ("no blank lines", plain.replace("\n\n", "\n")),
        ("data on two lines", plain.replace(":[", ":\ndata: [").replace('\n', "\r\n")),
        ("comments and other fields", plain.replace("data: ", ": hm\n\nevent: ping\ndata: 1\n\nid: 7\nx: y\ndata: ")),
        ("no choices, no delta", format!("data: {{\"choices\":[]}}\n\ndata: {{\"choices\":[{{}}]}}\n\n{plain}")),
        ("nulls", delta(json!({"content": null, "tool_calls": null, "reasoning": null, "refusal": ""})) + &plain),
        ("no [DONE], no last line break", plain.replace(DONE, "").trim_end().to_owned()),
        ("no finish reason", says(&["Paris, 巴黎"]) + DONE),
        ("text after the finish reason", says(&["Paris, "]) + &ends("stop") + &says(&["巴黎"])),
        ("text after [DONE]", plain.clone() + &says(&["more"])),
        ("cut in the usage", plain.replace(DONE, "data: {\"usa")),
        ("a second choice", says(&["Lyon"]).replace("\"index\":0", "\"index\":1") + &plain),
        ("the whole message again", plain.replace(DONE, &format!("data: {whole}\n\n"))),
        ("JSON after keep-alives", format!("\n\n\r\n{whole:#}")),
    ];
    bodies.into_iter().map(|(name, body)| (name, body, text("Paris, 巴黎"))).collect()
}

fn tool_calls() -> Vec<(&'static str, String, Json)> {
    let two = || calls(json!([["a", "f", "{\"x\":1}"], ["b", "g", "{}"]]));
    let made_up = || calls(json!([["call_0_0", "f", "{\"x\":1}"], ["call_0_1", "f", "{\"x\":2}"]]));
    let streams = [
        ("no index", json!([[null, "a", "f", "{\"x\""], [null, null, null, ":1}"], [null, "b", "g", "{}"]]), two()),
        ("one index", json!([[0, "a", "f", "{\"x\":1}"], [0, "b", "g", "{"], [0, "", "", "}"]]), two()),
        ("all repeated", json!([[0, "a", "f", "{\"x\""], [0, "a", "f", ":1}"], [1, "b", "g", ""]]), two()),
        ("mixed by id", json!([[0, "a", "f", "{"], [0, "b", "g", "{}"], [0, "a", null, "\"x\":1}"]]), two()),
        ("mixed by index", json!([[3, "a", "f", "{"], [5, "b", "g", "{}"], [3, null, "f", "\"x\":1}"]]), two()),
        ("objects", json!([[0, "a", "f", {"x": 1}], [1, "b", "g", null], [2, null, null, null]]), two()),
        ("no id", json!([[0, null, "f", "{\"x\":1}"], [1, "", "f", "{\"x\":2}"]]), made_up()),
        ("no id, no index", json!([[null, "", "f", "{\"x\":1}"], [null, "", "f", "{\"x\":2}"]]), made_up()),
        ("broken arguments", json!([[0, "a", "f", "{\"x\": \"a"]]), calls(json!([["a", "f", "{\"x\": \"a"]]))),
    ];
    let call = |x| json!({"id": "a", "index": 0, "function": {"name": "f", "arguments": x}});
    let whole = json!({"choices": [{"message": {"tool_calls": [call("1"), call("2")]}}]}).to_string();
    let one_id = ("one id for two whole calls", whole, calls(json!([["a", "f", "1"], ["call_0_0", "f", "2"]])));
    streams.into_iter().map(|(name, pieces, reply)| (name, calling(pieces), reply)).chain([one_id]).collect()
}

fn reasonings() -> Vec<(&'static str, String, Json)> {
    let same = || json!({"same_as": "reasoning"});
    let details = [
        json!({"reasoning": "a", "reasoning_details": [{"type": "reasoning.text", "text": "a", "index": 0}]}),
        json!({"reasoning": "b", "reasoning_details": [{"type": "reasoning.text", "text": "b", "index": 0}]}),
        json!({"reasoning_details": [{"type": "reasoning.text", "signature": "s", "index": 0}]}),
        json!({"reasoning_details": [{"type": "reasoning.encrypted", "data": "d", "index": 0}]}),
    ];
    let joined = json!([
        {"type": "reasoning.text", "text": same(), "index": 0, "signature": "s"},
        {"type": "reasoning.encrypted", "data": "d", "index": 0},
    ]);
    let parts = json!([{"type": "thinking", "thinking": [{"text": "hm"}]}, {"type": "text", "text": "yes"}]);
    let bodies = [
        (
            "split tags",
            says(&["\n<th", "ink>\nhm\n</thi", "nk>\n", "\n<think>x</think>"]),
            thought("hm", "<think>x</think>"),
        ),
        ("a tag never closed", says(&["<think>hm </"]), thought("hm </", "")),
        ("a lone closing tag", says(&["hm\r\n</think>", "\r\n\r\nyes"]), thought("hm", "yes")),
        ("a closing tag within a line", says(&["use </think>\nso"]), text("use </think>\nso")),
        ("a block within the answer", says(&["so\n<think>\nx\n</think>\n"]), text("so\n<think>\nx\n</think>\n")),
        ("another tag", says(&[" <thin", "g>"]), text(" <thing>")),
        ("parts", delta(json!({"content": parts})), thought("hm", "yes")),
        (
            "both names",
            delta(json!({"reasoning_content": "hm", "reasoning": "hm", "content": "yes"})),
            echoing(thought("hm", "yes"), json!({"reasoning_content": same(), "reasoning": same()})),
        ),
        (
            "details in pieces",
            details.map(delta).concat(),
            echoing(thought("ab", ""), json!({"reasoning": same(), "reasoning_details": joined})),
        ),
    ];
    bodies.into_iter().map(|(name, body, reply)| (name, body + DONE, reply)).collect()
}

/// Each body, and the start of its fault.
fn failures() -> Vec<(String, &'static str)> {
    let after_text = |rest: &str| says(&["Lyo"]) + rest;
    vec![
        (String::new(), "Broken(\"the reply ended before"),
        (after_text(""), "Broken(\"the reply ended before"),
        (after_text("data: {\"choi"), "Broken"),
        (after_text(&format!("data: {{oops\n\n{DONE}")), "Broken(\"the stream holds an event that is not JSON"),
        ("{\"choices\": [{\"mess".to_owned(), "Broken(\"the reply ended before"),
        (format!("error: {{\"code\":400,\"message\":\"no\"}}\n\n{DONE}"), "Provider(Some(400), no)"),
        (after_text("data: {\"error\":{\"code\":\"503\",\"message\":\"no\"}}\n\n"), "Provider(Some(503), no)"),
        (after_text("data: {\"error\":{\"code\":1301,\"message\":\"no\"}}\n\n"), "Provider(None, no)"),
        (after_text("data: {\"error\":\"no\"}\n\n"), "Provider(None, no)"),
        (
            after_text("data: {\"choices\":[{\"error\":{\"code\":502,\"message\":\"no\"}}]}\n\n"),
            "Provider(Some(502), no)",
        ),
        (after_text("event: error\ndata: no\n\n"), "Provider(None, no"),
        (after_text("data: {\"message\":\"no\"}\nevent: error\n\ndata: [DONE]\n\n"), "Provider(None"),
        (after_text("[{\n\"error\": {\"code\": 500, \"message\": \"no\"}\n}]"), "Provider(Some(500), no)"),
        ("{\"object\":\"error\",\"code\":400,\"message\":\"no\"}".to_owned(), "Provider(Some(400), no)"),
        ("{\"choices\":null,\"status\":\"no\"}".to_owned(), "Foreign"),
        ("<html>Welcome</html>".to_owned(), "Foreign(\"<html>Welcome"),
        (after_text(&ends("length")), "cut short"),
        (after_text(&(ends("length") + &ends("stop"))), "cut short"),
        (after_text(&ends("error")), "Broken"),
        (after_text(&ends("network_error")), "Broken"),
        (after_text(&ends("insufficient_system_resource")), "Broken"),
        (after_text(&ends("aborted")), "Broken"),
        (
            after_text(&ends("content_filter")),
            "Final(\"the provider's filter stopped the reply (finish reason `content_",
        ),
        (after_text(&ends("sensitive")), "Final"),
        (after_text(&ends("model_context_window_exceeded")), "Overflow"),
        (delta(json!({"refusal": "I can't"})) + &ends("stop"), "Final(\"the reply is a refusal: I can't"),
    ]
}

fn replies() -> impl Iterator<Item = (&'static str, String, Json)> {
    [framings(), tool_calls(), reasonings()].into_iter().flatten()
}

/// The reasoning and the text that were shown.
fn joined(shown: &[Progress]) -> (String, String) {
    let (mut reasoning, mut text) = (String::new(), String::new());
    for progress in shown {
        match progress {
            Progress::Reasoning(piece) => reasoning += piece,
            Progress::Text(piece) => text += piece,
            other => panic!("{other:?}"),
        }
    }
    (reasoning, text)
}

#[test]
fn odd_bodies_give_whole_replies() {
    for (name, body, reply) in replies() {
        assert_eq!(read_all(&body).outcome, Ok(reply), "{name}");
    }
}

#[test]
fn failures_inside_a_200_are_failures() {
    for (body, start) in failures() {
        let outcome = read_all(&body).outcome;
        assert!(outcome.as_ref().is_err_and(|fault| fault.starts_with(start)), "{body}: {outcome:?}");
    }
}

#[test]
fn usage_is_the_last_total() {
    let tokens = |reports: &[Json]| {
        let body: String = reports.iter().map(|usage| format!("data: {}\n\n", json!({"usage": usage}))).collect();
        let Tokens { input, output, .. } = read_all(&(ends("stop") + &body)).tokens;
        (input, output)
    };
    let usage = |input, output| json!({"prompt_tokens": input, "completion_tokens": output});
    assert_eq!(tokens(&[usage(9, 1), usage(9, 4), Json::Null, usage(0, 0)]), (Some(9), Some(4)));
    assert_eq!(tokens(&[usage(0, 0)]), (None, None));
    assert_eq!(tokens(&[json!({"prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 50})]), (Some(9), Some(41)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_of_the_bytes_gives_the_same_reply(sizes in prop::collection::vec(1_usize..40, 1..12)) {
        for body in replies().map(|(_, body, _)| body).chain(failures().into_iter().map(|(body, _)| body)) {
            let mut rest = body.as_bytes();
            let pieces = sizes.iter().cycle().map_while(|size| {
                rest.split_off(..rest.len().min(*size)).filter(|piece| !piece.is_empty())
            });
            prop_assert_eq!(read_pieces(pieces), read_all(&body));
        }
    }

    #[test]
    fn any_split_of_the_text_shows_the_same(
        opens in any::<bool>(),
        words in prop::collection::vec(prop::sample::select(vec!["<think>", "</think>", "<", "</th", " ", "é"]), 0..8),
        size in 1_usize..9,
    ) {
        let whole = if opens { "<think>" } else { "" }.to_owned() + &words.concat() + "\n";
        let pieces: Vec<String> = whole.chars().collect::<Vec<_>>().chunks(size).map(String::from_iter).collect();
        let split = read_all(&(says(&pieces.iter().map(String::as_str).collect::<Vec<_>>()) + DONE));
        let at_once = read_all(&(says(&[&whole]) + DONE));
        prop_assert_eq!(joined(&split.shown), joined(&at_once.shown));
        prop_assert_eq!(&split.outcome, &at_once.outcome);
        // What comes before a lone closing tag has been shown as text by the time that the tag arrives.
        if whole.trim() != "</think>" {
            let (reasoning, text) = joined(&split.shown);
            prop_assert_eq!(split.outcome, Ok(thought(reasoning.trim(), &text)));
        }
    }
}
