//! Globs that go by characters. globset's own matchers go by bytes, so there `?` and `[茶水]` miss `茶`, and only
//! ASCII has a letter case.

use globset::GlobBuilder;
use percent_encoding::percent_decode_str;

/// The regular expression for a glob.
pub(super) fn expression(glob: &str) -> Result<String, globset::Error> {
    let glob = GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build()?;
    let with_characters =
        |part: &str| percent_decode_str(&part.replace('%', "%25").replace(r"\x", "%")).decode_utf8_lossy().into_owned();
    let parts: Vec<String> = glob.regex().trim_start_matches("(?-u)").split(r"\\").map(with_characters).collect();
    Ok(format!("(?s){}", parts.join(r"\\")))
}
