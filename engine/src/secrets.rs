//! Secrets travel through a run as handles. They become values as a request leaves, and stars as a result arrives.

use std::collections::HashMap;
use std::sync::{PoisonError, RwLock};

use percent_encoding::utf8_percent_encode;
use wf_dsl::{URL_ESCAPED, Value};

pub const MASK: &str = "***";

/// Makes and recognises the handles of one run. They hold a random tag that no input or reply has seen,
/// so data cannot forge one.
#[derive(Debug, Clone)]
pub struct Handles {
    prefix: String,
}

impl Handles {
    pub fn new(tag: &str) -> Handles {
        Handles { prefix: format!("wfsecret{tag}") }
    }

    pub fn handle(&self, name: &str) -> String {
        format!("{}:{}:", self.prefix, utf8_percent_encode(name, URL_ESCAPED))
    }

    /// `value` as a person may see it.
    pub fn hide(&self, value: &Value) -> Value {
        value.map_texts(&mut |text| self.replace(text, |_| MASK.to_owned()))
    }

    pub fn hide_text(&self, text: &str) -> String {
        self.replace(text, |_| MASK.to_owned()).unwrap_or_else(|| text.to_owned())
    }

    /// `text` with each handle replaced, if it has any. A handle that went through percent-encoding
    /// shows it by its colons, and its replacement is encoded too.
    fn replace(&self, text: &str, mut value_of: impl FnMut(&str) -> String) -> Option<String> {
        let (first, rest) = text.split_once(&self.prefix)?;
        let mut replaced = first.to_owned();
        for piece in rest.split(&self.prefix) {
            let between = |colon| piece.strip_prefix(colon)?.split_once(colon);
            if let Some((name, after)) = between(":") {
                replaced += &value_of(name);
                replaced += after;
            } else if let Some((name, after)) = between("%3A") {
                replaced.extend(utf8_percent_encode(&value_of(name), URL_ESCAPED));
                replaced += after;
            } else {
                replaced += piece;
            }
        }
        Some(replaced)
    }
}

/// The values of a run's secrets, and all else that must never be stored or shown.
#[derive(Debug)]
pub struct Secrets {
    handles: Handles,
    named: HashMap<String, String>,
    /// Longest first, so that a secret inside another does not leave the rest of it showing.
    hidden: RwLock<Vec<String>>,
}

impl Secrets {
    pub fn new(handles: Handles, named: impl IntoIterator<Item = (String, String)>) -> Secrets {
        let mut secrets = Secrets { handles, named: HashMap::new(), hidden: RwLock::default() };
        for (name, value) in named {
            secrets.hide(&value);
            secrets.named.insert(utf8_percent_encode(&name, URL_ESCAPED).to_string(), value);
        }
        secrets
    }

    /// From now on `secret` is masked, also as it looks inside a URL or a JSON string.
    pub fn hide(&self, secret: &str) {
        // Masking a value this short would wreck ordinary text, and hide nothing that cannot be guessed.
        const SHORTEST: usize = 4;
        if secret.len() < SHORTEST || self.hidden().iter().any(|known| known == secret) {
            return;
        }
        let quoted = Value::from(secret).to_json();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_url = utf8_percent_encode(secret, URL_ESCAPED).to_string();
        let in_form = in_url.replace("%20", "+").replace('~', "%7E").replace("%2A", "*");
        let mut hidden = self.hidden.write().unwrap_or_else(PoisonError::into_inner);
        hidden.extend([secret.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/"), in_url, in_form]);
        hidden.sort_by(|one, other| (other.len(), other).cmp(&(one.len(), one)));
        hidden.dedup();
    }

    fn hidden(&self) -> std::sync::RwLockReadGuard<'_, Vec<String>> {
        self.hidden.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mask(&self, value: &Value) -> Value {
        if self.hidden().is_empty() { value.clone() } else { value.map_texts(&mut |text| self.masked(text)) }
    }

    pub fn mask_text(&self, text: &str) -> String {
        self.masked(text).unwrap_or_else(|| text.to_owned())
    }

    fn masked(&self, text: &str) -> Option<String> {
        self.hidden().iter().fold(None, |masked: Option<String>, secret| {
            let current = masked.as_deref().unwrap_or(text);
            if current.contains(secret) { Some(current.replace(secret, MASK)) } else { masked }
        })
    }

    /// How many bytes at the end of `text` could be the start of a secret whose rest is yet to be streamed.
    pub(crate) fn undecided(&self, text: &str) -> usize {
        let overlap = |secret: &String| {
            (1..secret.len().min(text.len() + 1))
                .rev()
                .find(|length| text.as_bytes().ends_with(&secret.as_bytes()[..*length]))
        };
        self.hidden().iter().filter_map(overlap).max().unwrap_or(0)
    }

    /// `request` with values in place of handles, or the name of a secret that is not set.
    pub(crate) fn reveal(&self, request: &Value) -> Result<Value, String> {
        let mut unset = None;
        let revealed = request.map_texts(&mut |text| {
            self.handles.replace(text, |name| {
                self.named.get(name).cloned().unwrap_or_else(|| {
                    unset = Some(name.to_owned());
                    String::new()
                })
            })
        });
        unset.map_or(Ok(revealed), Err)
    }
}
