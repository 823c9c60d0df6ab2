//! Which server a file goes to, by the ending of its name.

use std::path::Path;

use wf_dsl::Value;

pub(super) const SCRIPTS: &[&str] = &["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"];
const SERVERS: [(&[&str], &[&str]); 4] = [
    (&["go"], &["gopls"]),
    (&["py", "pyi"], &["pyright-langserver", "--stdio"]),
    (SCRIPTS, &["typescript-language-server", "--stdio"]),
    (&["rs"], &["rust-analyzer"]),
];

pub(super) fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// `named` is the option `servers`.
pub(super) fn command(path: &Path, named: &Value) -> Option<Vec<String>> {
    let ending = ending(path);
    let own = named.fields().iter().find(|(key, _)| key.trim_start_matches('.').eq_ignore_ascii_case(&ending));
    let usual = || SERVERS.iter().find(|(endings, _)| endings.contains(&ending.as_str()));
    match own {
        Some((_, words)) => Some(words.items().iter().map(Value::to_string).collect()),
        None => usual().map(|(_, words)| words.iter().map(|word| (*word).to_owned()).collect()),
    }
}

/// The protocol's name for the file's language.
pub(super) fn language(path: &Path) -> String {
    match ending(path).as_str() {
        "py" | "pyi" => "python",
        "ts" | "mts" | "cts" => "typescript",
        "tsx" => "typescriptreact",
        "js" | "mjs" | "cjs" => "javascript",
        "jsx" => "javascriptreact",
        "rs" => "rust",
        "h" => "c",
        "cc" | "cxx" | "hpp" => "cpp",
        "cs" => "csharp",
        "kt" => "kotlin",
        "rb" => "ruby",
        "sh" => "shellscript",
        other => other,
    }
    .to_owned()
}
