//! Secrets travel through a run as handles. They become values as a request leaves, and stars as a result arrives.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use percent_encoding::{percent_decode_str, utf8_percent_encode};
use wf_dsl::{URL_ESCAPED, Value};

pub const MASK: &str = "***";
const PREFIX: &str = "wfsecret";
/// How the name starts of a secret that was found in an input.
pub(crate) const IN_THE_INPUT: &str = "in_the_input_";
const LONGEST_HANDLE: usize = 512;

/// Makes and recognises the handles of one run. They hold a random tag that no input or reply has seen,
/// so data cannot forge one.
#[derive(Debug, Clone)]
pub struct Handles {
    prefix: String,
}

impl Handles {
    pub fn new(tag: &str) -> Handles {
        Handles { prefix: format!("{PREFIX}{tag}") }
    }

    pub fn handle(&self, name: &str) -> String {
        format!("{}:{}:", self.prefix, utf8_percent_encode(name, URL_ESCAPED))
    }

    /// Where `text` has what may be a handle, of any run. A part of one would show the tag, so none may be cut.
    pub fn places(text: &str) -> impl Iterator<Item = Range<usize>> {
        let mut taken = 0;
        text.match_indices(PREFIX).filter_map(move |(start, _)| {
            let letters = text[start..].bytes().take(LONGEST_HANDLE).enumerate();
            let (last, _) = letters.filter(|(_, letter)| *letter == b':').nth(1).filter(|_| start >= taken)?;
            taken = start + last + 1;
            Some(start..taken)
        })
    }

    /// The one of those that a cut at this byte would split.
    pub fn around(text: &str, at: usize) -> Option<Range<usize>> {
        let from = text.floor_char_boundary(at.saturating_sub(LONGEST_HANDLE));
        let near = &text[from..text.floor_char_boundary(at.saturating_add(LONGEST_HANDLE))];
        let mut places = Handles::places(near).map(|place| from + place.start..from + place.end);
        places.find(|place| place.start < at && at < place.end)
    }

    /// `value` as a person may see it.
    pub fn hide(&self, value: &Value) -> Value {
        value.map_texts(&mut |text| self.replace(text, |_| MASK.to_owned()))
    }

    /// As [`Handles::hide`], for a stored value whose run's tag is not at hand.
    pub(crate) fn hide_any(value: &Value) -> Value {
        value.map_texts(&mut |text| {
            let (tag, _) = text.split_once(PREFIX)?.1.split_once(':')?;
            Some(Handles::new(tag).hide_text(text))
        })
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
                let name = percent_decode_str(name).decode_utf8_lossy();
                replaced.extend(utf8_percent_encode(&value_of(&name), URL_ESCAPED));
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
    hidden: RwLock<Vec<String>>,
}

impl Clone for Secrets {
    fn clone(&self) -> Secrets {
        Secrets { handles: self.handles.clone(), named: self.named.clone(), hidden: self.hidden().clone().into() }
    }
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
        // A header loses the space around its value, and is echoed without it.
        if secret.trim() != secret {
            self.hide(secret.trim());
        }
        if secret.len() < SHORTEST || self.hidden().iter().any(|known| known == secret) {
            return;
        }
        let quoted = Value::from(secret).to_json();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_url = utf8_percent_encode(secret, URL_ESCAPED).to_string();
        let in_form = in_url.replace("%20", "+").replace('~', "%7E").replace("%2A", "*");
        let mut hidden = self.hidden.write().unwrap_or_else(PoisonError::into_inner);
        hidden.extend([secret.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/"), in_url, in_form]);
        hidden.sort();
        hidden.dedup();
    }

    fn hidden(&self) -> std::sync::RwLockReadGuard<'_, Vec<String>> {
        self.hidden.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mask(&self, value: &Value) -> Value {
        if self.hidden().is_empty() {
            return value.clone();
        }
        let masked = value.map_texts(&mut |text| self.masked(text));
        let has_numerals = self.hidden().iter().any(|secret| secret.parse::<f64>().is_ok());
        if has_numerals { self.mask_numbers(&masked) } else { masked }
    }

    /// A secret of digits may be echoed as a number.
    fn mask_numbers(&self, value: &Value) -> Value {
        match value {
            Value::Number(_) if self.hidden().contains(&value.to_json()) => MASK.into(),
            Value::List(_) => value.items().iter().map(|item| self.mask_numbers(item)).collect(),
            Value::Object(_) => {
                Value::object(value.fields().iter().map(|(name, field)| (name.clone(), self.mask_numbers(field))))
            }
            _ => value.clone(),
        }
    }

    pub fn mask_text(&self, text: &str) -> String {
        self.masked(text).unwrap_or_else(|| text.to_owned())
    }

    /// The value of the variable `name` with a handle for each secret in it, so that it is whole again in a request.
    pub(crate) fn seal(&mut self, name: &str, value: &str) -> String {
        let mut sealed = value.to_owned();
        for (at, place) in self.places(value).into_iter().enumerate().rev() {
            let part = format!("{name} (part {})", at + 1);
            sealed.replace_range(place.clone(), &self.handles.handle(&part));
            self.named.insert(utf8_percent_encode(&part, URL_ESCAPED).to_string(), value[place].to_owned());
        }
        sealed
    }

    /// An input with a handle for each secret in it, so that it is never stored and yet whole again in a request.
    pub(crate) fn conceal(&self, input: &Value) -> Value {
        let handle = |secret: &str| match self.hidden().iter().any(|known| known == secret) {
            true => self.handles.handle(&self.name_by_value(secret)),
            false => MASK.to_owned(),
        };
        self.mask(&input.map_texts(&mut |text| self.replaced(text, handle)))
    }

    /// `result` with a handle for each key that is written in a workflow's file, and that `request` gave away.
    pub(crate) fn take_back(&self, result: Value, request: &Value) -> Value {
        const SHORTEST: usize = 8;
        // Only such keys have a dot in their name.
        let written = self.named.iter().filter(|(name, key)| name.contains('.') && key.len() >= SHORTEST);
        let mut keys: Vec<_> = written.filter(|(_, key)| request.to_json().contains(*key)).collect();
        keys.sort_by_key(|(name, key)| (std::cmp::Reverse(key.len()), *name));
        keys.into_iter().fold(result, |result, (name, key)| {
            let handle = self.handles.handle(&percent_decode_str(name).decode_utf8_lossy());
            result.map_texts(&mut |text| text.contains(key).then(|| text.replace(key, &handle)))
        })
    }

    fn name_by_value(&self, secret: &str) -> String {
        let hash = blake3::Hasher::new().update(self.handles.prefix.as_bytes()).update(secret.as_bytes()).finalize();
        format!("{IN_THE_INPUT}{}", &hash.to_hex()[..16])
    }

    fn masked(&self, text: &str) -> Option<String> {
        self.replaced(text, |_| MASK.to_owned())
    }

    fn replaced(&self, text: &str, stand_in: impl Fn(&str) -> String) -> Option<String> {
        let places = self.places(text);
        let mut replaced = String::new();
        let mut shown_from = 0;
        for place in &places {
            replaced.extend([&text[shown_from..place.start], &stand_in(&text[place.clone()])]);
            shown_from = place.end;
        }
        (!places.is_empty()).then(|| replaced + &text[shown_from..])
    }

    /// Where secrets are in `text`, in order. Those that overlap are joined, so that no part of either shows.
    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for secret in self.hidden().iter() {
            places.extend(text.match_indices(secret).map(|(start, _)| start..start + secret.len()));
        }
        places.sort_by_key(|place| place.start);
        places.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        places
    }

    /// Takes from the front of a streamed text all that no later piece can change, and masks it.
    pub(crate) fn take_decided(&self, held: &mut String) -> String {
        let open = held.floor_char_boundary(held.len() - self.undecided(held));
        let cut = self.places(held).into_iter().find(|place| place.contains(&open)).map_or(open, |place| place.start);
        self.mask_text(held.drain(..cut).as_str())
    }

    /// How many bytes at the end of `text` could be the start of a secret whose rest is yet to be streamed.
    fn undecided(&self, text: &str) -> usize {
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
                let by_value = || self.hidden().iter().find(|secret| self.name_by_value(secret) == name).cloned();
                self.named.get(name).cloned().or_else(by_value).unwrap_or_else(|| {
                    unset = Some(percent_decode_str(name).decode_utf8_lossy().into_owned());
                    String::new()
                })
            })
        });
        unset.map_or(Ok(revealed), Err)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use wf_dsl::object;

    use super::*;
    use crate::effect::{Call, Progress, Setting};

    fn secrets(named: &[(&str, &str)]) -> Secrets {
        Secrets::new(Handles::new("7a9"), named.iter().map(|(name, value)| (name.to_string(), value.to_string())))
    }

    #[test]
    fn a_secret_is_masked_however_it_is_echoed() {
        let secrets = secrets(&[("KEY", "a/b \"c\"\n"), ("PIN", "482913")]);
        for echo in ["a/b \"c\"", r#"a/b \"c\""#, r#"a\/b \"c\""#, "a%2Fb%20%22c%22", "a%2Fb+%22c%22"] {
            assert_eq!(secrets.mask_text(&format!("<{echo}>")), "<***>");
        }
        let echoed = Value::parse_json(r#"{"482913": [482913, 4829130, "x482913"]}"#).unwrap();
        assert_eq!(secrets.mask(&echoed).to_json(), r#"{"***":["***",4829130,"x***"]}"#);
    }

    #[test]
    fn no_part_shows_of_secrets_that_overlap() {
        assert_eq!(secrets(&[("A", "abcdef"), ("B", "defghi"), ("C", "bcde")]).mask_text("<abcdefghi>"), "<***>");
    }

    #[test]
    fn a_stream_shows_what_the_whole_would_wherever_it_is_split() {
        let named = [("SHORT", "sk-1"), ("LONG", "sk-1-épée"), ("NEXT", "ée-sk")];
        let setting = Arc::new(Setting { folder: "".into(), model: None, secrets: secrets(&named) });
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let words = ["sk-1", "sk-1-épée", "-sk", "sk-", "-ép", " é"];
            let whole: String = (0..5).map(|_| words[rng.usize(..words.len())]).collect();
            let shown = Arc::new(Mutex::new(String::new()));
            let heard = shown.clone();
            let call = Call::new(setting.clone(), String::new()).heard_by(move |progress| {
                if let Progress::Text(piece) = progress {
                    *heard.lock().unwrap() += &piece;
                }
            });
            whole.split_inclusive(|_| rng.bool()).for_each(|piece| call.report(Progress::Text(piece.to_owned())));
            call.flush();
            assert_eq!(*shown.lock().unwrap(), setting.secrets.mask_text(&whole), "{whole}");
        }
    }

    #[test]
    fn a_handle_becomes_its_value_also_inside_a_url() {
        let secrets = secrets(&[("CLÉ", "a b/c")]);
        let handle = secrets.handles.handle("CLÉ");
        let request = object! {"plain": format!("<{handle}>"), "url": format!("?k={}", utf8_percent_encode(&handle, URL_ESCAPED))};
        assert_eq!(secrets.reveal(&request), Ok(object! {"plain": "<a b/c>", "url": "?k=a%20b%2Fc"}));
        assert_eq!(secrets.handles.hide_text(&format!("<{handle}>")), "<***>");
        assert_eq!(secrets.reveal(&secrets.handles.handle("ÜBER").into()), Err("ÜBER".to_owned()));
    }

    #[test]
    fn a_handle_without_the_runs_tag_stays_text() {
        let secrets = secrets(&[("KEY", "hunter2")]);
        for tag in ["", "7a", "7A9", "000"] {
            let forged = Value::from(Handles::new(tag).handle("KEY"));
            assert_eq!(secrets.reveal(&forged), Ok(forged));
        }
    }
}
