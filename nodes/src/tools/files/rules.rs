//! Which names are off limits. Letter case never counts, as it does not on many disks.

use std::path::Path;

use regex::{RegexSet, RegexSetBuilder};

use super::error::Error;
use super::globs;

const NAMES: &[&str] = &[
    ".aws",
    ".azure",
    ".dev.vars",
    ".dockercfg",
    ".envrc",
    ".git-credentials",
    ".gnupg",
    ".htpasswd",
    ".kube",
    ".mcp.json",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
    ".ssh",
    ".vault-token",
    "_netrc",
    "application_default_credentials.json",
    "credentials.json",
    "credentials.toml",
    "kaggle.json",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "service-account.json",
    "service_account.json",
    "wf.toml",
];
const ENDINGS: &[&str] =
    &[".env", ".jks", ".kdbx", ".key", ".keystore", ".p12", ".p8", ".pem", ".pfx", ".ppk", ".tfstate"];
const BEGINNINGS: &[&str] = &[".env.", "id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
/// (folder, name). A remote's URL in `.git/config` often holds a token.
const IN_FOLDERS: &[(&str, &str)] = &[
    (".aws", "credentials"),
    (".cargo", "credentials"),
    (".config", "gcloud"),
    (".cursor", "mcp.json"),
    (".docker", "config.json"),
    (".git", "config"),
    (".kube", "config"),
    ("config", "llm.yaml"),
    ("gh", "hosts.yml"),
    ("huggingface", "token"),
];

fn lower_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Judges the last part of `path`.
pub(crate) fn names_credentials(path: &Path) -> bool {
    let (name, folder) = (lower_name(path), path.parent().map(lower_name).unwrap_or_default());
    let is_sample = [".example", ".sample", ".template"].iter().any(|ending| name.ends_with(ending));
    let is_public_key = name.starts_with("id_") && name.ends_with(".pub");
    NAMES.contains(&name.as_str())
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || IN_FOLDERS.contains(&(&folder, &name))
        || BEGINNINGS.iter().any(|beginning| name.starts_with(beginning)) && !is_sample && !is_public_key
}

/// A private key may have any name, but its first line gives it away.
pub(crate) fn starts_private_key(start: &[u8]) -> bool {
    let start = String::from_utf8_lossy(start);
    let first = start.trim_start_matches('\u{feff}').trim_start().lines().next().unwrap_or_default();
    first.starts_with("-----BEGIN ") && first.contains("PRIVATE KEY")
}

pub(super) fn is_in_git(path: &Path) -> bool {
    path.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

/// The `ignore` option, as globs from the workspace. Each entry also stands for itself, so `[id].md` is a name too.
pub(super) fn ignored(entries: impl Iterator<Item = String>) -> Result<Option<RegexSet>, Error> {
    let mut expressions = Vec::new();
    for entry in entries {
        let entry = entry.trim_end_matches('/');
        let anywhere = if entry.contains('/') { "" } else { "**/" };
        let entry = entry.trim_start_matches("./").trim_start_matches('/');
        for pattern in [globset::escape(entry), entry.to_owned()] {
            expressions.extend(globs::expression(&format!("{anywhere}{pattern}")));
        }
    }
    let set = (!expressions.is_empty()).then(|| RegexSetBuilder::new(expressions).case_insensitive(true).build());
    set.transpose().map_err(|error| Error::Argument(format!("the option `ignore` cannot be used: {error}")))
}
