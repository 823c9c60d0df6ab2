//! Writes a value as YAML that [`crate::yaml`] reads back as the same value.

use crate::value::Value;
use crate::yaml;

pub(crate) fn to_yaml(value: &Value) -> Result<String, serde_yaml::Error> {
    // serde_yaml cannot be told to quote a text, so it writes a mark in place of each that needs double quotes.
    let (json, mut mark) = (value.to_json(), "quoted".to_owned());
    while json.contains(&mark) {
        mark = format!("{mark}{}x", mark.len());
    }
    let mut set_aside = Vec::new();
    let mut aside = |text: String| {
        set_aside.push(text);
        format!("{mark}{}{mark}", set_aside.len() - 1)
    };
    let (space, tab) = (aside(" ".to_owned()), aside("\t".to_owned()));
    let marked = value.map_texts(&mut |text| {
        if is_misread(text) || would_double_quotes(text) {
            return Some(aside(quoted(text)));
        }
        // A tab, or a space that ends a line, would make it write all the lines as one. A mark at the very start
        // would hide that the block must state its indentation.
        let line = |line: &str| line.strip_suffix(' ').map_or_else(|| line.to_owned(), |line| format!("{line}{space}"));
        let is_block = text.contains('\n') && !text.starts_with(" \n") && !text.starts_with('\t');
        is_block.then(|| text.split('\n').map(line).collect::<Vec<_>>().join("\n").replace('\t', &tab))
    });
    let written = spaced(&serde_yaml::to_string(&marked)?);
    let part = |(at, part): (usize, &'_ str)| match at % 2 {
        0 => part.to_owned(),
        _ => part.parse().ok().and_then(|at: usize| set_aside.get(at)).cloned().unwrap_or_default(),
    };
    Ok(written.split(&mark).enumerate().map(part).collect())
}

/// With a blank line between the workflow's nodes, and around them all.
fn spaced(yaml: &str) -> String {
    let (mut spaced, mut is_in_nodes) = (String::new(), false);
    for line in yaml.split_inclusive('\n') {
        let starts_at = |column: usize| line.find(|letter| letter != ' ') == Some(column) && !line.trim().is_empty();
        let is_apart = line == "nodes:\n" || is_in_nodes && (starts_at(0) || starts_at(2));
        // One more blank line would become part of a block that keeps those at its end.
        if is_apart
            && !spaced.is_empty()
            && !spaced.ends_with("\n\n")
            && !spaced.ends_with("\nnodes:\n")
            && spaced != "nodes:\n"
        {
            spaced.push('\n');
        }
        is_in_nodes = line == "nodes:\n" || is_in_nodes && !starts_at(0);
        spaced += line;
    }
    spaced
}

/// serde_yaml writes YAML 1.1, which has other numbers and more kinds of line break.
fn is_misread(text: &str) -> bool {
    let is_left_bare = || serde_yaml::to_string(text).is_ok_and(|written| written.trim_end() == text);
    text == "<<"
        || text.contains(['\u{85}', '\u{2028}', '\u{2029}'])
        // The reader takes such a space before a key for a slip of indentation.
        || (yaml::plain(text).as_str().is_none() || text.starts_with(yaml::is_odd_space)) && is_left_bare()
}

/// `'{{ a or '''' }}'` is hard to read.
fn would_double_quotes(text: &str) -> bool {
    text.contains('\'')
        && !text.contains(['"', '\n'])
        && serde_yaml::to_string(text).is_ok_and(|written| written.starts_with('\''))
}

fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.to_string(),
    };
    Value::from(text).to_json().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::source::Sources;

    #[test]
    fn lines_stay_lines_whatever_spaces_they_have() {
        let value = Value::object([("code", Value::from("if a: \n\tb()\n \nc "))]);
        assert_eq!(to_yaml(&value).unwrap(), "code: |-\n  if a: \n  \tb()\n   \n  c \n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_reads_back_as_it_was(text in r"(0x|0o|[0-9]|\+|-|\.|e|_|<<|~|null|no|True|quoted|: | #|\n|\r|\t| |'|\x{85}|\x{2028}|\x{feff}|安|😀|\{\{){0,5}|[a \t\n]{0,6}") {
            let value = Value::object([(text.as_str(), Value::from(vec![text.as_str().into(), 1.0.into(), u64::MAX.into()]))]);
            let ends = Value::object([("a", Value::from(text.as_str())), ("b", Value::object([("c", Value::from(text.as_str()))]))]);
            let value = value.with("before", text.as_str()).with("nodes", ends).with("after", 1);
            let written = to_yaml(&value).unwrap();
            let file = Sources::default().add("w.yaml".into(), written.clone());
            let read = yaml::parse(&written, file, &mut Vec::new()).map(|tree| tree.to_value().to_json());
            prop_assert_eq!(read, Some(value.to_json()), "{}", written);
        }
    }
}
