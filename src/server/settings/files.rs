//! Edits `wf.toml` and `.env`, and leaves all else in them as it is.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use reqwest::Url;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};
use wf_dsl::files::{Disk, Files as _, real_place};
use wf_dsl::providers::Provider;
use wf_dsl::suggest::suggest;
use wf_nodes::settings::SettingsError;
use wf_nodes::web;

use super::unfit;
use crate::server::refusal::{Code, Refusal};
use crate::whole_file::{Writing, write_whole};
use crate::{Settings, Value};

const FIELDS: [&str; 6] = ["provider", "model", "base_url", "price", "context_window", "key"];
const LONGEST_NAME: usize = 100;

pub(super) struct SettingsFiles {
    folder: PathBuf,
    toml: DocumentMut,
    has_crlf: bool,
    /// A variable of `.env` to set, or with no value to remove.
    variable: Option<(String, Option<String>)>,
}

fn text_of(path: &Path) -> Result<String, Refusal> {
    match Disk.read(path) {
        // A folder named `.env` is a Python environment.
        Err(error) if error.kind() == ErrorKind::NotFound || path.is_dir() => Ok(String::new()),
        read => read.map_err(|error| unfit(format!("cannot read `{}`: {error}", path.display()))),
    }
}

pub(super) fn no_such_model(name: &str) -> Refusal {
    Code::NotFound.because(format!("wf.toml has no model `{name}`"))
}

/// Less its user, password and query, any of which may be a key.
pub(super) fn without_secrets(written: &str) -> String {
    let Ok(mut url) = Url::parse(written.trim()) else { return String::new() };
    if url.username().is_empty() && url.password().is_none() && url.query().is_none() {
        return written.to_owned();
    }
    web::drop_login(&mut url);
    url.set_query(None);
    url.into()
}

/// A model has a variable of its own, so that its key replaces no other's.
fn key_variable(model: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
    let spelled = model.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let hash: String = blake3::hash(model.as_bytes()).to_hex().chars().take(6).collect();
    let hash = if model.chars().all(is_plain) { String::new() } else { format!("_{hash}") };
    format!("WF_{spelled}{hash}_API_KEY").to_uppercase()
}

fn value_of(item: &Item) -> Value {
    if let Some(table) = item.as_table_like() {
        return Value::object(table.iter().map(|(key, item)| (key, value_of(item))));
    }
    let texts = item.as_array().map(|items| items.iter().filter_map(toml_edit::Value::as_str).collect());
    let scalar = item.as_str().map(Value::from).or(item.as_integer().map(Value::from));
    scalar.or(item.as_float().map(Value::from)).or(texts).unwrap_or_default()
}

fn toml_of(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Text(text) => Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into),
        Value::Number(_) => value.as_i64().map(Into::into).or(value.as_f64().map(Into::into)),
        Value::Object(_) => {
            let fields = value.fields().iter().filter_map(|(key, value)| Some((&**key, toml_of(value)?)));
            Some(fields.collect::<InlineTable>().into())
        }
        _ => None,
    }
}

/// A value that is replaced keeps the comment after it.
fn set(table: &mut dyn TableLike, key: &str, value: Option<toml_edit::Value>) {
    match (value, table.get_mut(key).and_then(Item::as_value_mut)) {
        (Some(mut new), Some(old)) => {
            new.decor_mut().clone_from(old.decor());
            *old = new;
        }
        (Some(new), None) => drop(table.insert(key, new.into())),
        (None, _) => drop(table.remove(key)),
    }
}

impl SettingsFiles {
    pub(super) fn read(folder: &Path) -> Result<SettingsFiles, Refusal> {
        let text = text_of(&folder.join("wf.toml"))?;
        // The parser's own words quote the line, which may hold a key.
        let toml = text.parse().map_err(|_| unfit("wf.toml is not valid TOML; `wf doctor` says where"))?;
        Ok(SettingsFiles { folder: folder.to_owned(), toml, has_crlf: text.contains("\r\n"), variable: None })
    }

    /// With all that is written of each, a key included.
    pub(super) fn models(&self) -> Vec<(String, Value)> {
        let models = self.toml.get("models").map(value_of).unwrap_or_default();
        models.fields().iter().map(|(name, model)| (name.to_string(), model.clone())).collect()
    }

    fn model(&self, name: &str) -> Option<Value> {
        self.toml.get("models")?.get(name).map(value_of)
    }

    pub(super) fn set_default(&mut self, model: Option<&str>) {
        set(self.toml.as_table_mut(), "model", toml_of(&model.into()));
    }

    pub(super) fn set_model(&mut self, name: &str, fields: &Value) -> Result<(), Refusal> {
        if name.trim() != name || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            return Err(unfit(format!("a model's name has up to {LONGEST_NAME} characters, and no space at its ends")));
        }
        fields.fields().iter().try_for_each(|(field, value)| check_field(field, value))?;
        let old = self.model(name).unwrap_or_default();
        let is_changed = |field: &str, new: &Value| match (field, old.field(field)) {
            ("base_url", Value::Text(old)) => *new.to_text() != *without_secrets(old),
            ("price", old) => {
                ["input", "output"].iter().any(|side| old.field(side).as_f64() != new.field(side).as_f64())
            }
            (_, old) => old.to_text() != new.to_text(),
        };
        let changes = fields.fields().iter().filter(|(field, new)| &**field != "key" && is_changed(field, new));
        let changes: Vec<_> = changes.collect();
        // `ID@PROVIDER` says where a model is served, unless something else does.
        let is_placed = old.get("base_url").or(old.get("provider")).is_some();
        let provider_in = |id: &Value| {
            let id = id.as_str().map(str::trim).filter(|id| !id.is_empty()).unwrap_or(name);
            Provider::split(id).map(|(_, provider)| provider.name)
        };
        let moves = changes.iter().any(|(field, new)| match &**field {
            "model" => !is_placed && provider_in(new) != provider_in(old.field("model")),
            field => matches!(field, "base_url" | "provider"),
        });
        if moves && fields.get("key").is_none() && old.get("api_key").or(old.get("api_key_env")).is_some() {
            return Err(unfit(format!(
                "the key of `{name}` is for its old address; give `key` again, or null for none"
            )));
        }
        let implicit = || {
            let mut models = Table::new();
            models.set_implicit(true);
            Item::Table(models)
        };
        let models = self.toml.entry("models").or_insert_with(implicit);
        let empty = if models.is_table() { Item::Table(Table::new()) } else { InlineTable::new().into() };
        let table =
            models.as_table_like_mut().and_then(|models| models.entry(name).or_insert(empty).as_table_like_mut());
        let table = table.ok_or_else(|| unfit("in wf.toml, a model's settings go under `[models.NAME]`"))?;
        for (field, value) in changes {
            let with_others =
                |price: &Value| Value::object(old.field("price").fields().iter().chain(price.fields()).cloned());
            set(table, field, toml_of(&if value.as_object().is_some() { with_others(value) } else { value.clone() }));
        }
        if let Some(key) = fields.get("key") {
            let key = key.as_str().map(str::trim).filter(|key| !key.is_empty()).map(str::to_owned);
            // The environment beats `.env`, so its key would go to the new address in place of this one.
            if key.is_some() && std::env::var_os(key_variable(name)).is_some_and(|outer| !outer.is_empty()) {
                let variable = key_variable(name);
                return Err(unfit(format!("the server's environment sets `{variable}`; change it there, or unset it")));
            }
            set(table, "api_key", None);
            set(table, "api_key_env", key.as_ref().map(|_| key_variable(name).into()));
            self.variable = Some((key_variable(name), key));
        }
        Ok(())
    }

    pub(super) fn remove_model(&mut self, name: &str) -> Result<(), Refusal> {
        let models = self.toml.get_mut("models").and_then(Item::as_table_like_mut);
        models.and_then(|models| models.remove(name)).ok_or_else(|| no_such_model(name))?;
        if self.toml.get("model").and_then(Item::as_str) == Some(name) {
            self.set_default(None);
        }
        self.variable = Some((key_variable(name), None));
        Ok(())
    }

    /// Writes nothing unless the new settings can be read.
    pub(super) fn save(self) -> Result<(), Refusal> {
        let toml = self.toml.to_string();
        let toml = if self.has_crlf { toml.replace("\r\n", "\n").replace('\n', "\r\n") } else { toml };
        Settings::new::<String, String>([], &toml).map_err(|error| match error {
            SettingsError::Invalid { message, .. } => unfit(message),
            other => other.into(),
        })?;
        let mut written = [Some("wf.toml"), self.variable.as_ref().map(|_| ".env")].into_iter().flatten();
        if let Some(name) = written.find(|name| real_place(&self.folder, &self.folder.join(name)).is_none()) {
            return Err(Code::Forbidden.because(format!("`{name}` leads out of the served folder; edit it by hand")));
        }
        let write = |name: &str, edit: &dyn Fn(&str) -> String, how| {
            let path = self.folder.join(name);
            let old = text_of(&path)?;
            let written =
                Some(edit(&old)).filter(|new| *new != old).map_or(Ok(()), |new| write_whole(&path, &new, how));
            written.map_err(|error| unfit(format!("cannot write `{name}`: {error}")))
        };
        if let Some((name, value)) = &self.variable {
            write(".env", &|old| with_variable(old, name, value.as_deref()), Writing::Private)?;
        }
        write("wf.toml", &|_| toml.clone(), Writing::Replacing)
    }
}

/// No message quotes the value, which may be a key.
fn check_field(field: &str, value: &Value) -> Result<(), Refusal> {
    let text = value.as_str().map(str::trim);
    let (fits, wanted) = match field {
        "provider" | "model" => (text.is_some(), "text"),
        "base_url" => (
            text.is_some_and(|text| text.is_empty() || web::parse(text).is_some()),
            "a URL that starts with `https://` or `http://`",
        ),
        "price" => {
            let has_both = ["input", "output"].iter().all(|side| value.field(side).as_f64().is_some());
            (has_both && value.fields().len() == 2, "`{input, output}`, each for a million tokens")
        }
        "context_window" => (value.as_i64().is_some(), "a whole number"),
        "key" => {
            let is_key = |text: &str| text.chars().all(|letter| letter.is_ascii_graphic() && letter != '\'');
            (text.is_some_and(is_key), "one word of plain characters; copy it again")
        }
        _ => {
            return Err(
                Code::Malformed.because(format!("unknown field `{field}`; {}", suggest(field, "fields", FIELDS)))
            );
        }
    };
    (fits || value.is_null()).then_some(()).ok_or_else(|| unfit(format!("`{field}` must be {wanted}")))
}

fn with_variable(env: &str, name: &str, value: Option<&str>) -> String {
    let sets_it = |line: &&str| {
        line.split_once('=').is_some_and(|(set, _)| set.trim().trim_start_matches("export ").trim() == name)
    };
    let kept: String = env.split_inclusive('\n').filter(|line| !sets_it(line)).collect();
    let Some(value) = value else { return kept };
    let gap = if kept.is_empty() || kept.ends_with('\n') { "" } else { "\n" };
    format!("{kept}{gap}{name}='{value}'\n")
}
