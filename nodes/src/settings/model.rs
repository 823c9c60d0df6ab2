//! One model's settings, as `wf.toml` or a workflow writes them.

use std::path::PathBuf;
use std::time::Duration;

use wf_dsl::providers::Provider;
use wf_dsl::suggest::suggest;
use wf_dsl::{Span, Text, Tree, Value, duration};

use super::Flaw;

const KEYS: [&str; 16] = [
    "model",
    "provider",
    "base_url",
    "api_key",
    "api_key_env",
    "rotate_keys",
    "price",
    "extra",
    "context_window",
    "prompt_cache",
    "timeout",
    "attempts",
    "requests_per_minute",
    "tokens_per_minute",
    "fallback",
    "fallback_policy",
];

#[derive(Clone, Default)]
pub(crate) struct ModelSettings {
    /// The id that the provider knows.
    pub(crate) model: Option<String>,
    pub(crate) provider: Option<&'static Provider>,
    pub(crate) base_url: Option<String>,
    /// A variable that beats `base_url` when it is set.
    pub(crate) base_url_env: Option<String>,
    pub(crate) api_key: Option<Key>,
    pub(crate) api_key_env: Vec<String>,
    pub(crate) rotate_keys: Option<bool>,
    pub(crate) price: Option<Prices>,
    /// Fields for the top level of each request.
    pub(crate) extra: Value,
    pub(crate) rate: Rate,
    /// How many tokens a prompt and its reply may take together.
    pub(crate) context_window: Option<u64>,
    pub(crate) prompt_cache: Option<bool>,
    /// For each request.
    pub(crate) timeout: Option<Duration>,
    /// In all, the first included.
    pub(crate) attempts: Option<u64>,
    /// The models that take a request that this one fails: names, or in a workflow also settings.
    pub(crate) fallback: Vec<Value>,
    /// Whether each call starts with this model, and not with the one that answered last.
    pub(crate) resets: bool,
}

/// For a million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Prices {
    pub(crate) input: f64,
    pub(crate) output: f64,
    pub(crate) cache_read: Option<f64>,
    pub(crate) cache_write: Option<f64>,
}

/// The most requests and tokens in a minute.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Rate {
    pub(crate) requests: Option<u64>,
    pub(crate) tokens: Option<u64>,
}

#[derive(Clone)]
pub(crate) enum Key {
    Written(String),
    /// The place of a key in a YAML file, so that the key itself is never stored with a run.
    InFile {
        file: PathBuf,
        at: Vec<Text>,
    },
}

impl ModelSettings {
    /// Reads `[models.NAME]`.
    pub(super) fn named(name: &str, tree: &Tree) -> Result<ModelSettings, Flaw> {
        only_keys(tree, &KEYS)?;
        if let Some(unfit) = one_or_many(tree, "fallback").iter().find(|model| model.as_str().is_none()) {
            return Err(Flaw::at(unfit.span, "`fallback` takes the names of models, such as `[\"backup\"]`"));
        }
        Ok(ModelSettings::read(tree, text(tree, "api_key")?.map(Key::Written))?.or_named(name))
    }

    /// With `name` for its id, unless it has one.
    pub(crate) fn or_named(self, name: &str) -> ModelSettings {
        if self.model.is_some() { self } else { ModelSettings { model: Some(name.to_owned()), ..self }.with_id_split() }
    }

    /// Takes `ID@PROVIDER` apart, unless something else says where the model is served.
    fn with_id_split(self) -> ModelSettings {
        let is_placed = self.provider.is_some() || self.base_url.is_some() || self.base_url_env.is_some();
        match self.model.as_deref().and_then(Provider::split).filter(|_| !is_placed) {
            Some((id, provider)) => ModelSettings { model: Some(id.to_owned()), provider: Some(provider), ..self },
            None => self,
        }
    }

    /// Reads the settings that a workflow writes in place of a name.
    pub(crate) fn inline(value: &Value) -> Result<ModelSettings, Flaw> {
        let tree = Tree::of(Span::default(), value);
        only_keys(&tree, &[&KEYS[..], &["base_url_env"]].concat())?;
        let key = value.field("api_key");
        let key = match key.field("file").as_str() {
            Some(file) => Some(Key::InFile {
                file: file.into(),
                at: key.field("at").items().iter().map(Value::to_text).collect(),
            }),
            None => text(&tree, "api_key")?.map(Key::Written),
        };
        ModelSettings::read(&tree, key)
    }

    fn read(tree: &Tree, api_key: Option<Key>) -> Result<ModelSettings, Flaw> {
        let (flag, policy) = (Value::as_bool, |value: &Value| match value.as_str()? {
            "sticky" => Some(false),
            "reset" => Some(true),
            _ => None,
        });
        let timeout = |value: &Value| duration::parse(value).filter(|allowed| !allowed.is_zero());
        let settings = ModelSettings {
            model: text(tree, "model")?,
            provider: provider(tree)?,
            base_url: text(tree, "base_url")?,
            base_url_env: variables(tree, "base_url_env")?.pop(),
            api_key,
            api_key_env: variables(tree, "api_key_env")?,
            rotate_keys: scalar(tree, "rotate_keys", "`true` or `false`", flag)?,
            price: tree.get("price").map(price).transpose()?,
            extra: table(tree, "extra")?.map(Tree::to_value).unwrap_or_default(),
            rate: Rate { requests: count(tree, "requests_per_minute")?, tokens: count(tree, "tokens_per_minute")? },
            context_window: count(tree, "context_window")?,
            prompt_cache: scalar(tree, "prompt_cache", "`true` or `false`", flag)?,
            timeout: scalar(tree, "timeout", "seconds above 0, or a duration such as `\"5m\"`", timeout)?,
            attempts: count(tree, "attempts")?,
            fallback: one_or_many(tree, "fallback").iter().map(Tree::to_value).filter(Value::is_true).collect(),
            resets: scalar(tree, "fallback_policy", "`\"sticky\"` or `\"reset\"`", policy)?.unwrap_or(false),
        };
        Ok(settings.with_id_split())
    }
}

impl Flaw {
    pub(crate) fn at(span: Span, message: impl Into<String>) -> Flaw {
        Flaw { offset: span.range().start, message: message.into() }
    }
}

pub(crate) fn only_keys(tree: &Tree, known: &[&str]) -> Result<(), Flaw> {
    let unknown = tree.entries().iter().filter(|entry| !known.contains(&&*entry.key));
    unknown.min_by_key(|entry| entry.key_span).map_or(Ok(()), |entry| {
        Err(Flaw::at(entry.key_span, format!("unknown key `{}`; {}", entry.key, suggest(&entry.key, "keys", known))))
    })
}

/// Blank text counts as absent.
pub(crate) fn text(tree: &Tree, key: &str) -> Result<Option<String>, Flaw> {
    let Some(value) = tree.get(key) else { return Ok(None) };
    let text = value.as_str().ok_or_else(|| Flaw::at(value.span, format!("`{key}` must be text, in quotes")))?;
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

pub(crate) fn table<'a>(tree: &'a Tree, key: &str) -> Result<Option<&'a Tree>, Flaw> {
    match tree.get(key) {
        Some(value) if !value.is_map() => Err(Flaw::at(value.span, format!("`{key}` must be a table, `{{ … }}`"))),
        table => Ok(table),
    }
}

fn one_or_many<'a>(tree: &'a Tree, key: &str) -> &'a [Tree] {
    tree.get(key).map(Tree::one_or_many).unwrap_or_default()
}

pub(super) fn scalar<T>(
    tree: &Tree,
    key: &str,
    wanted: &str,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>, Flaw> {
    let read = |written: &Tree| {
        written.as_scalar().and_then(read).ok_or_else(|| Flaw::at(written.span, format!("`{key}` must be {wanted}")))
    };
    tree.get(key).map(read).transpose()
}

fn provider(tree: &Tree) -> Result<Option<&'static Provider>, Flaw> {
    let (Some(name), Some(written)) = (text(tree, "provider")?, tree.get("provider")) else { return Ok(None) };
    let unknown =
        || Flaw::at(written.span, format!("unknown `provider`; {}", suggest(&name, "providers", Provider::names())));
    Provider::named(&name).map(Some).ok_or_else(unknown)
}

/// Later messages show a variable's name, so a key pasted in its place must stop here.
fn variables(tree: &Tree, key: &str) -> Result<Vec<String>, Flaw> {
    const LONGEST_IN_LOWER_CASE: usize = 30;
    let is_name = |name: &&str| {
        name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
            && (name.len() <= LONGEST_IN_LOWER_CASE || !name.contains(char::is_lowercase))
    };
    let name = |written: &Tree| {
        written.as_str().map(str::trim).filter(is_name).map(str::to_owned).ok_or_else(|| {
            let direct = key.trim_end_matches("_env");
            let message = format!("`{key}` takes the name of a variable, in capitals; a value goes in `{direct}`");
            Flaw::at(written.span, message)
        })
    };
    one_or_many(tree, key).iter().map(name).filter(|name| !name.as_ref().is_ok_and(String::is_empty)).collect()
}

fn count(tree: &Tree, key: &str) -> Result<Option<u64>, Flaw> {
    scalar(tree, key, "a whole number above 0", |count| count.as_u64().filter(|count| *count > 0))
}

fn price(tree: &Tree) -> Result<Prices, Flaw> {
    only_keys(tree, &["input", "output", "cache_read", "cache_write"])?;
    let amount = |amount: &Value| amount.as_f64().filter(|amount| *amount >= 0.0);
    let optional = |key| scalar(tree, key, "a number from 0 up, for a million tokens", amount);
    let required = |key| {
        let message =
            format!("`price` needs `input` and `output`: `{key}` is a number from 0 up, for a million tokens");
        optional(key).ok().flatten().ok_or_else(|| Flaw::at(tree.span, message))
    };
    Ok(Prices {
        input: required("input")?,
        output: required("output")?,
        cache_read: optional("cache_read")?,
        cache_write: optional("cache_write")?,
    })
}
