//! `web_search`.

use std::sync::Arc;

use futures_util::future::join_all;
use wf_dsl::catalogue::{Form, Keys, ToolSignature};
use wf_dsl::{Text, Type, object};
use wf_engine::{BoxFuture, Call, Failure};

use super::backends::{self, Backend, Found, Hit};
use super::{Web, failure};
use crate::tools::{Arguments, Tool, ToolOutput, ToolRequest, signature};

const MAX_QUERIES: usize = 20;
const DEFAULT_COUNT: usize = 10;

pub(super) struct WebSearch(pub(super) Arc<Web>);

impl Tool for WebSearch {
    fn signature(&self) -> ToolSignature {
        let parameters = [
            ("query", Type::Any, ""),
            ("count", Type::Int.optional(), "The most results for each query. Default: 10."),
            ("max_keyword", Type::Int.optional(), "Leave out, unless told to limit the provider's keywords."),
        ];
        let plain = signature("web_search", "Search the web. Gives titles, links and snippets.", &parameters);
        let text = || object! {"type": "string"};
        let query = object! {
            "anyOf": vec![text(), object! {"type": "array", "items": text()}],
            "description": "What to search for: one query, or a list of them.",
        };
        ToolSignature {
            parameters: plain.parameters.with("properties", plain.parameters.field("properties").with("query", query)),
            spellings: &[("queries", "query"), ("q", "query")],
            options: Keys::default()
                .optional("backend", Form::Value(Type::one_of(backends::NAMES)))
                .optional("model", Form::Model),
            ..plain
        }
    }

    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>> {
        Box::pin(async move {
            let arguments = Arguments(&request.arguments);
            let queries = queries(arguments)?;
            let (count, keywords) =
                (arguments.count("count")?.unwrap_or(DEFAULT_COUNT), arguments.count("max_keyword")?);
            let backend = Backend::choose(&self.0, &request.options, call)?;
            let searches = queries.iter().map(|query| backend.search(&self.0.http, query, count, keywords, call));
            let outcomes = join_all(searches).await;
            match outcomes.first() {
                Some(Err(first)) if outcomes.iter().all(Result::is_err) => Err(first.clone()),
                _ => Ok(output(&queries, &outcomes)),
            }
        })
    }
}

fn queries(arguments: Arguments) -> Result<Vec<Text>, Failure> {
    let mut queries = [arguments.texts("query")?, arguments.texts("queries")?].concat();
    queries.retain(|query| !query.trim().is_empty());
    match queries.len() {
        0 => Err(failure("`query` is missing or empty; give it as text, or as a list of texts")),
        1..=MAX_QUERIES => Ok(queries),
        _ => Err(failure(format!("`query` has more than {MAX_QUERIES} queries; give fewer in each call"))),
    }
}

fn output(queries: &[Text], outcomes: &[Result<Found, Failure>]) -> ToolOutput {
    let (mut parts, mut results, mut answers, mut errors) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (query, outcome) in queries.iter().zip(outcomes) {
        let Found { answer, hits } = match outcome {
            Ok(found) => found,
            Err(failure) => {
                parts.push(format!("The search for \"{query}\" failed: {failure}"));
                errors.push(object! {"query": &**query, "message": failure.message.as_str()});
                continue;
            }
        };
        let has_any = !hits.is_empty() || !answer.is_empty();
        parts.push(if has_any { format!("Results for \"{query}\":") } else { format!("No results for \"{query}\".") });
        if !answer.is_empty() {
            parts.push(answer.clone());
            answers.push(answer.as_str());
        }
        for (number, Hit { title, link, snippet, date }) in (1..).zip(hits) {
            let lines = [&format!("{number}. {title}"), link, date, snippet].map(String::clone);
            parts.push(lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n   "));
            results.push(object! {
                "query": &**query,
                "title": title.as_str(),
                "link": link.as_str(),
                "snippet": snippet.as_str(),
                "date": date.as_str(),
            });
        }
    }
    let data = object! {"results": results, "answer": answers.join("\n\n"), "errors": errors};
    ToolOutput { text: parts.join("\n\n"), data }
}
