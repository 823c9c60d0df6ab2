//! Tells a key by its name or its look.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// What stands under a name that ends so may be a key.
pub(crate) const KEY_WORDS: [&str; 8] =
    ["key", "token", "secret", "password", "auth", "authorization", "cookie", "signature"];
/// The words that most often stand before a key in `Authorization`.
pub(crate) const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "Token "];

/// The scheme, such as `Bearer`, and the rest. HTTP allows any word there, in any letter case.
pub(crate) fn split_scheme(value: &str) -> (&str, &str) {
    let (scheme, rest) = value.split_at(value.find(|letter: char| !letter.is_alphabetic()).unwrap_or(0));
    rest.strip_prefix(' ').map_or(("", value), |rest| (scheme, rest))
}

/// Local servers are given stand-ins such as `ollama` and `password`, and masking those would wreck ordinary text.
pub fn is_worth_masking(key: &str) -> bool {
    let is_a_word = key.len() < 16 && key.chars().all(|letter| letter.is_ascii_alphabetic());
    key.chars().count() >= 8 && !is_a_word
}

/// The key in the value of a header, a variable or a query's parameter, if it looks as if there is one.
pub fn key_in<'v>(name: &str, value: &'v str) -> Option<&'v str> {
    let key = split_scheme(value).1.trim();
    let is_named_so = KEY_WORDS.iter().any(|word| name.to_lowercase().trim_end_matches('=').ends_with(word));
    let is_random = key.len() >= 20
        && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_=+:".contains(letter))
        && key.contains(|letter: char| letter.is_ascii_digit())
        && key.contains(|letter: char| letter.is_ascii_alphabetic());
    (!value.contains("{{") && (is_random || is_named_so && is_worth_masking(key))).then_some(key)
}

/// As [`key_in`], and also the keys in the parts of a URL, or of an argument such as `--token=…` or `X-Key: …`.
pub fn keys_in<'v>(name: &str, value: &'v str) -> Vec<&'v str> {
    let of_pair = |part: &'v str| part.split_once(['=', ':']).and_then(|(name, value)| key_in(name, value.trim()));
    let mut keys: Vec<&str> = key_in(name, value).into_iter().collect();
    match value.split_once("://") {
        Some((_, rest)) => {
            let (authority, path) = rest.split_once(['/', '?']).unwrap_or((rest, ""));
            let password = authority.rsplit_once('@').and_then(|(login, _)| login.split_once(':'));
            keys.extend(password.and_then(|(_, password)| key_in("password", password)));
            keys.extend(path.split(['/', '?', '&']).filter_map(|part| of_pair(part).or_else(|| key_in("", part))));
        }
        None => keys.extend(of_pair(value)),
    }
    keys
}

/// A key with a provider's prefix, one after `Bearer`, one that is assigned to a name such as `api_key`, and one in a URL.
static SHAPES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let prefixed =
        r"\b((?:sk-|pat_|gh[pousr]_|github_pat_|xox[abp]-|gsk_|AIza|AKIA|LTAI|(?:hf|sat)_[[:alnum:]]{8})[\w-]{12,})";
    let assigned = r#"(?i:(?:api|app|access|secret)[_-]?key|token|secret|password)["']?\s*[:=]\s*["']"#;
    let token = r"([\w.~+/-]{15,}[\w=]=?)";
    let in_query = r"[?&](?i:(?:(?:api|app|access|secret)[_-]?)?key|access_token|secret|password)=";
    let in_urls = format!(r"{in_query}{token}|://[\w.-]*:{token}@");
    Regex::new(&format!(r#"(?-u){prefixed}|\bBearer +{token}|{assigned}{token}["']|{in_urls}"#)).ok()
});

/// Whether it is long and mixed enough to be neither a word nor a stand-in such as `YOUR_API_KEY`.
pub(crate) fn looks_like_a_key(text: &str) -> bool {
    text.len() >= 16
        && text.bytes().all(|byte| byte.is_ascii_graphic())
        && text.bytes().any(|byte| byte.is_ascii_digit())
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
}

/// The keys in code or prose that their shape gives away. It leaves what is in doubt.
pub fn evident_keys(text: &str) -> impl Iterator<Item = &str> {
    evident_places(text).map(|place| &text[place])
}

pub(crate) fn evident_places(text: &str) -> impl Iterator<Item = Range<usize>> {
    let found = SHAPES.iter().flat_map(move |shapes| shapes.captures_iter(text));
    let keys = found.filter_map(|found| found.iter().skip(1).flatten().next());
    keys.filter(|key| looks_like_a_key(key.as_str())).map(|key| key.range())
}

/// Whether the whole of `text` is a key, by its look and by the name that it stands under.
pub(crate) fn is_key_under(name: &str, text: &str) -> bool {
    let is_one_token = || text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.~+/=-".contains(&byte));
    looks_like_a_key(text) && is_one_token() && names_a_secret(name)
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

pub(crate) fn names_a_key(name: &str) -> bool {
    let endings = [
        "apikey",
        "apitoken",
        "accesstoken",
        "authtoken",
        "secret",
        "secretkey",
        "accesskey",
        "appkey",
        "password",
        "authorization",
    ];
    let name = plain(name);
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Of a field anywhere in data. A bare `key` is too common there, and so is a `pageToken`.
pub fn names_a_secret(name: &str) -> bool {
    names_a_key(name) || name.rsplit(['_', '-']).next().is_some_and(|last| last.eq_ignore_ascii_case("token"))
}

/// Of a field that is only shown, where to hide too much does little harm.
pub fn may_name_a_secret(name: &str) -> bool {
    let endings = ["cookie", "privatekey", "refreshtoken", "idtoken", "sessiontoken", "passphrase"];
    let plain = plain(name);
    names_a_secret(name) || endings.iter().any(|ending| plain.ends_with(ending))
}

/// Of a variable in a format that cannot mark a secret, where any word of the name counts.
pub(crate) fn has_a_key_word(name: &str) -> bool {
    let name = name.to_uppercase();
    name.split('_').any(|word| matches!(word, "KEY" | "KEYS" | "APIKEY" | "TOKEN" | "SECRET" | "PASSWORD"))
}

/// Of a variable under `env`.
pub fn names_a_secret_variable(name: &str) -> bool {
    let name = name.to_uppercase();
    ["_KEY", "_TOKEN", "_SECRET", "PASSWORD"].iter().any(|ending| name.ends_with(ending))
}

pub fn names_a_key_in_query(name: &str) -> bool {
    names_a_key(name) || matches!(plain(name).as_str(), "key" | "token")
}

pub(crate) fn names_a_key_in_header(name: &str) -> bool {
    let name = plain(name);
    names_a_key(&name)
        || ["key", "token", "auth", "cookie"].iter().any(|ending| name.ends_with(ending)) && name != "idempotencykey"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_in_urls_and_arguments() {
        let found = [
            ("DATABASE_URL", "postgres://ann:hunter-22@db/shop", "hunter-22"),
            ("url", "https://a.example/mcp?apiKey=abc-12345&x=1", "abc-12345"),
            ("url", "https://a.example/0123456789abcdef01234/mcp", "0123456789abcdef01234"),
            ("--api-key", "abc-12345", "abc-12345"),
            ("", "--token=abc-12345", "abc-12345"),
            ("--header", "Authorization: Bearer abc-12345", "abc-12345"),
        ];
        for (name, value, key) in found {
            assert!(keys_in(name, value).contains(&key), "{value}");
        }
        for value in ["/var/log/app", "https://a.example/v1/mcp?mode=fast", "--token={{ secret.A }}"] {
            assert!(keys_in("PLACE", value).is_empty(), "{value}");
        }
    }

    #[test]
    fn more_names_are_hidden_from_view_than_are_taken_for_keys() {
        for name in ["Cookie", "set-cookie", "private_key", "refreshToken", "X-Api-Key"] {
            assert!(may_name_a_secret(name), "{name}");
        }
        for name in ["key", "pageToken", "max_tokens", "author"] {
            assert!(!may_name_a_secret(name), "{name}");
        }
    }

    #[test]
    fn a_key_is_known_by_its_shape_and_a_stand_in_is_not() {
        let cases = [
            ("密钥是sk-0123456789abcdefgh。", Some("sk-0123456789abcdefgh")),
            ("Send Bearer abc.0123456789.def-gh.", Some("abc.0123456789.def-gh")),
            ("API_KEY = '0123abcd-0123-0123-0123'", Some("0123abcd-0123-0123-0123")),
            ("{\"token\": \"YWJjZGVmMDEyMzQ1Ng==\"}", Some("YWJjZGVmMDEyMzQ1Ng==")),
            ("a task-0123456789abcdefgh, sk-xxxxxxxxxxxxxxxxxxxx, Bearer YOUR_ACCESS_TOKEN_HERE", None),
            ("https://a.example/v1?x=1&api-key=0123abcd0123abcd&y", Some("0123abcd0123abcd")),
            ("https://ann:0123abcd0123abcd@a.example", Some("0123abcd0123abcd")),
            ("hf_llama3_8b_instruct_v2, sat_solver_2024_final, ?page_token=0123abcd0123abcd", None),
            ("token = params['the_token_of_step_2']", None),
        ];
        for (text, key) in cases {
            assert_eq!(evident_keys(text).next(), key, "{text}");
        }
    }
}
