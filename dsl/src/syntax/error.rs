//! Turns the parser's "expected one of these rules" into words.

use std::ops::Range;

use pest::error::{Error, ErrorVariant, InputLocation};

use super::Rule;

#[derive(Debug, Clone)]
pub(crate) struct SyntaxError {
    pub(crate) range: Range<usize>,
    pub(crate) message: String,
    pub(crate) help: String,
}

const LITERAL_BRACES: &str = "for braces that are only text, write `{% raw %}…{% endraw %}`";
const UNCLOSED: &str = "close it; or, for braces that are only text, write `{% raw %}…{% endraw %}`";

/// Habits from other languages, and what to write here.
const HABITS: &[(&str, &str)] = &[
    ("&&", "write `and`"),
    ("||", "write `or`"),
    ("!", "write `not`"),
    ("=", "to compare, write `==`"),
    ("?", "write `a if test else b`"),
    ("“", "use straight quotes: `\"`"),
    ("‘", "use straight quotes: `'`"),
    ("\"", "close the quote"),
    ("'", "close the quote"),
    ("{{", "a name inside an expression needs no `{{ }}` of its own"),
];

impl SyntaxError {
    pub(crate) fn new(range: Range<usize>, message: impl Into<String>, help: impl Into<String>) -> SyntaxError {
        SyntaxError { range, message: message.into(), help: help.into() }
    }

    pub(super) fn unexpected(parsing: Rule, source: &str, error: &Error<Rule>) -> SyntaxError {
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        let expected = match &error.variant {
            ErrorVariant::ParsingError { positives, .. } => positives.as_slice(),
            ErrorVariant::CustomError { .. } => &[],
        };
        let (before, rest) = source.split_at_checked(at).unwrap_or((source, ""));
        let expects = |rule| expected.contains(&rule);
        let expects_tag = expects(Rule::end_tag);
        if parsing == Rule::template && rest.starts_with("{#") {
            return SyntaxError::new(at..at + 2, "this `{#` starts a comment that no `#}` closes", UNCLOSED);
        }
        let is_in_brackets = before.matches(['(', '[']).count() > before.matches([')', ']']).count();
        let (wanted, help) = match parsing {
            Rule::lone_type if expects(Rule::a_type) => ("a type", super::types::HELP),
            Rule::lone_type if rest.trim().is_empty() => ("`>` or `}`", super::types::HELP),
            Rule::lone_type => ("the end of the type", super::types::HELP),
            _ if expects(Rule::target) => ("a node's name", "a route is `node`, `a & b` or `node if condition`"),
            Rule::route if expects(Rule::if_word) && !expects(Rule::comparison) => {
                ("`&`, `if` or the end of the route", "a route is `node`, `a & b` or `node if condition`")
            }
            _ if expects_tag && rest.starts_with("for ") => ("a whole `for` tag", "write `{% for name in list %}`"),
            _ if expects_tag && rest.starts_with("raw") => ("a `raw` that is closed", "add `{% endraw %}`"),
            _ if expects_tag => ("a tag: `if`, `for`, `set`, `with`, `filter` or `raw`", LITERAL_BRACES),
            _ if expects(Rule::output_close) => ("an operator or `}}`", UNCLOSED),
            _ if expects(Rule::tag_close) => ("`%}`", UNCLOSED),
            _ if expects(Rule::comparison) && is_in_brackets => {
                ("an operator or a closing bracket", "close each bracket before this")
            }
            _ if expects(Rule::comparison) => ("an operator or the end", "check the brackets and operators before it"),
            _ if expects(Rule::name) => ("a name", "a name follows each `.`, `|` and `is`"),
            _ => ("a value", "write a name, a number or a quoted text here"),
        };
        let doubled_bar = before.ends_with('|') && rest.starts_with('|');
        let habit = HABITS.iter().find(|(start, _)| rest.starts_with(start) || doubled_bar && *start == "||");
        let help = habit.filter(|_| parsing != Rule::lone_type).map_or(help, |(_, help)| help);
        match rest.split_whitespace().next() {
            Some(word) => {
                let start = at + rest.len() - rest.trim_start().len();
                let found = crate::shorten(word, 20);
                SyntaxError::new(start..start + word.len(), format!("expected {wanted}, found `{found}`"), help)
            }
            None => {
                let end = before.trim_end().len();
                let last = before.floor_char_boundary(end.saturating_sub(1));
                SyntaxError::new(last..end, format!("expected {wanted} after this"), help)
            }
        }
    }
}
