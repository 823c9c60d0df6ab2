//! Node names for the titles of another format, which may be any text.

use std::collections::{HashMap, HashSet};

use crate::lower::RESERVED;
use crate::syntax::is_name;
use crate::value::Text;

/// A name for each title, all different, that both routes and expressions can use. A title that is such a name stays.
pub(super) fn node_names<'t>(titles: impl Iterator<Item = &'t str> + Clone) -> Vec<Text> {
    let kept: HashSet<&str> = titles.clone().filter(|title| is_free(title)).collect();
    let mut given: HashSet<Text> = HashSet::new();
    let mut counts: HashMap<String, usize> = HashMap::new();
    let name = |title: &str| {
        let stem = stem(title);
        let mut name = stem.clone();
        while given.contains(&*name) || name != title && kept.contains(&*name) {
            let count = counts.entry(stem.clone()).or_insert(1);
            *count += 1;
            name = format!("{stem}_{count}");
        }
        let name = Text::from(name);
        given.insert(name.clone());
        name
    };
    titles.map(name).collect()
}

fn is_free(name: &str) -> bool {
    is_name(name) && name != "exit" && !RESERVED.contains(&name)
}

fn stem(title: &str) -> String {
    if is_free(title) {
        return title.to_owned();
    }
    let words = title.split(|letter: char| !is_name(&format!("_{letter}"))).filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join("_") {
        joined if joined.is_empty() => "node".to_owned(),
        joined if is_free(&joined) => joined,
        joined => format!("node_{joined}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_legal_title_stays_and_the_others_make_way_for_it() {
        let titles = ["code-review", "code_review", "code review", "input", "exit", "2nd", "if", "审查", "…", "a", "a"];
        assert_eq!(
            node_names(titles.into_iter()).join(" "),
            "code_review_2 code_review code_review_3 node_input node_exit node_2nd node_if 审查 node a a_2"
        );
    }
}
