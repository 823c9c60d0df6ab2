//! `search_documents`: the passages of some folders that best fit a query, by their words and by their meaning.

mod corpus;
mod embedding;
mod index;
mod passages;
mod words;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use wf_dsl::catalogue::{Form, Keys, ToolSignature};
use wf_dsl::{Text, Type, Value, object};
use wf_engine::{BoxFuture, Call, Failure, FailureKind, Progress};

use self::corpus::Corpus;
use self::embedding::{Embedder, Meaning};
use self::index::{Index, Turn};
use super::{Arguments, Tool, ToolOutput, ToolRequest, signature};
use crate::http::Http;
use crate::settings::{Settings, cache_home};

const TOP_K: usize = 50;
const TOP_N: usize = 5;
const NAMED_FAULTS: usize = 5;
/// The usual constant of reciprocal rank fusion. It keeps one first place from outweighing two good ones.
const RANK_DAMPING: f64 = 60.0;

pub(crate) fn tool(settings: &Arc<Settings>) -> Arc<dyn Tool> {
    Arc::new(SearchDocuments { settings: settings.clone(), http: Http::default() })
}

struct SearchDocuments {
    settings: Arc<Settings>,
    http: Http,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Other(#[from] Failure),
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::bug)?
}

impl Tool for SearchDocuments {
    fn signature(&self) -> ToolSignature {
        let (texts, count) = (|| Type::list(Type::String), || Form::Value(Type::Int));
        let options = Keys::default()
            .optional("folders", Form::Value(texts()))
            .optional("endings", Form::Value(texts()))
            .optional("ignore", Form::Literal(texts()))
            .optional("embedding", Form::Model)
            .optional("chunk_size", count())
            .optional("chunk_overlap", count())
            .optional("top_k", count())
            .optional("top_n", count());
        let description = "Search the user's documents. Gives the passages that fit best, each with its path and line.";
        let query = ("query", Type::String, "Words that the passage would hold, in the documents' language.");
        ToolSignature { options, ..signature("search_documents", description, &[query]) }
    }

    fn call<'a>(&'a self, request: ToolRequest, call: &'a Call) -> BoxFuture<'a, Result<ToolOutput, Failure>> {
        Box::pin(async move {
            let unset =
                || Failure::new(FailureKind::Settings, "there is no home folder to keep an index in; set `WF_HOME`");
            let cache = cache_home().ok_or_else(unset)?.join("index");
            self.search(request, &cache, call).await.map_err(|error| match error {
                Error::Other(failure) => failure,
                error => {
                    let mend = "check that it can be written, or delete it to have it made again";
                    Failure::new(FailureKind::Tool, format!("the index in {} failed: {error}; {mend}", cache.display()))
                }
            })
        })
    }
}

impl SearchDocuments {
    async fn search(&self, request: ToolRequest, cache: &Path, call: &Call) -> Result<ToolOutput, Error> {
        let query = Arguments(&request.arguments).required("query").map_err(Failure::from)?;
        let options = request.options.clone();
        let count = |name| Arguments(&options).count(name).map_err(Failure::from);
        let top_n = count("top_n")?.unwrap_or(TOP_N);
        let top_k = count("top_k")?.unwrap_or(TOP_K).max(top_n);
        let corpus = Arc::new(Corpus::of(request, &call.setting.folder)?);
        let embedded = match embedding::model(options.get("embedding"), &self.settings) {
            Some(model) => Some(self.embed(&model, &query, call).await),
            None => None,
        };

        let (turn, waiting) = (Turn::wait(cache, &corpus.subject()).await?, Arc::new(()));
        let (setting, files, caller) = (call.setting.clone(), corpus.clone(), Arc::downgrade(&waiting));
        let (index, has_gaps) = blocking(move || {
            let mut index = turn.open()?;
            let has_gaps = files.refresh(&mut index, &setting.secrets, &caller)?;
            Ok((index, has_gaps))
        })
        .await?;
        let (index, meaning, failure) = match embedded {
            Some(Ok((embedder, meaning))) => {
                let (index, failure) = embedder.catch_up(index, &meaning.model).await?;
                // Ranking only some passages by meaning would favour those.
                (index, failure.is_none().then_some(meaning), failure)
            }
            Some(Err(failure)) => (index, None, Some(failure)),
            None => (index, None, None),
        };

        let mut notes =
            Vec::from_iter(failure.map(|why| format!("searched by words alone, as embedding failed: {why}")));
        notes.iter().for_each(|note| call.report(Progress::Warning(note.clone())));
        notes.extend(has_gaps.then(|| "some folders were left out, as unreadable, too deep or too many".to_owned()));
        let setting = call.setting.clone();
        blocking(move || {
            let best = ranked(&index, &query, meaning.as_ref(), top_k)?;
            output(&index, best.into_iter().take(top_n), notes, |path| corpus.shown(path, &setting.folder))
        })
        .await
    }

    async fn embed<'a>(
        &'a self,
        model: &Value,
        query: &Text,
        call: &'a Call,
    ) -> Result<(Embedder<'a>, Meaning), Failure> {
        let embedder = Embedder::new(model, &self.settings, &self.http, call)?;
        let meaning = embedder.meaning(query).await?;
        Ok((embedder, meaning))
    }
}

/// The best `top_k` of each ranking, merged.
fn ranked(index: &Index, query: &str, meaning: Option<&Meaning>, top_k: usize) -> Result<Vec<i64>, Error> {
    let by_meaning = meaning.map(|meaning| index.by_meaning(&meaning.model, &meaning.vector, top_k)).transpose()?;
    let mut scores = IndexMap::<i64, f64>::new();
    for ranking in [index.by_words(query, top_k)?, by_meaning.unwrap_or_default()] {
        for (rank, id) in (1u32..).zip(ranking) {
            *scores.entry(id).or_default() += 1.0 / (RANK_DAMPING + f64::from(rank));
        }
    }
    scores.sort_by(|_, one, _, other| other.total_cmp(one));
    Ok(scores.into_keys().collect())
}

fn output(
    index: &Index,
    best: impl Iterator<Item = i64>,
    mut notes: Vec<String>,
    shown: impl Fn(&str) -> String,
) -> Result<ToolOutput, Error> {
    let (mut parts, mut results) = (Vec::new(), Vec::new());
    for id in best {
        let (path, line, text) = index.passage(id)?;
        let path = shown(&path);
        parts.push(format!("==> {path}:{line} <==\n{text}"));
        results.push(object! {"path": path, "line": line, "text": text});
    }
    if parts.is_empty() {
        let is_empty = index.stamps()?.is_empty();
        parts.push(
            if is_empty { "there are no documents to search" } else { "no passage matches; try other words" }
                .to_owned(),
        );
    }
    let faults = index.faults()?;
    notes.extend(faults.iter().take(NAMED_FAULTS).map(|(path, why)| format!("not searched: `{}` {why}", shown(path))));
    notes.extend((faults.len() > NAMED_FAULTS).then(|| format!("nor were {} more files", faults.len() - NAMED_FAULTS)));
    parts.extend(notes.iter().map(|note| format!("[{note}]")));
    Ok(ToolOutput { text: parts.join("\n\n"), data: object! {"results": results, "complete": notes.is_empty()} })
}
