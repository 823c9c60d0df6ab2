//! Parses routes, types, expressions and templates with the pest grammar.

mod error;
mod expression;
mod template;
mod types;

use std::ops::Range;

use pest::Parser as _;
use pest::iterators::{Pair, Pairs};

use crate::expr::Expr;
pub(crate) use error::SyntaxError;
pub(crate) use template::template;
pub(crate) use types::a_type;

mod grammar {
    #![allow(unreachable_pub)]

    #[derive(pest_derive::Parser)]
    #[grammar = "syntax/grammar.pest"]
    pub(super) struct Grammar;
}

use grammar::{Grammar, Rule};

type Parsed<T> = Result<T, SyntaxError>;

/// How deep brackets may nest. The parser recurses on them, so this is checked first.
const MAX_BRACKETS: usize = 24;

#[derive(Debug)]
pub(crate) struct RouteSyntax<'a> {
    pub(crate) targets: Vec<(&'a str, Range<usize>)>,
    pub(crate) guard: Option<Expr>,
}

pub(crate) fn route(source: &str) -> Parsed<RouteSyntax<'_>> {
    let mut route = RouteSyntax { targets: Vec::new(), guard: None };
    for pair in parse(Rule::route, source)? {
        match pair.as_rule() {
            Rule::target => route.targets.push((pair.as_str(), range(&pair))),
            Rule::expression => route.guard = Some(expression::build(pair)?),
            _ => {}
        }
    }
    Ok(route)
}

/// An expression, with or without `{{ }}` around it.
pub(crate) fn condition(source: &str) -> Parsed<Expr> {
    expression::build(next(&mut parse(Rule::condition, source)?)?)
}

/// Whether a route can name it.
pub(crate) fn is_target(name: &str) -> bool {
    Grammar::parse(Rule::target, name).is_ok_and(|pairs| pairs.as_str() == name)
}

/// Whether an expression can name it.
pub(crate) fn is_name(name: &str) -> bool {
    let whole = |rule| Grammar::parse(rule, name).is_ok_and(|pairs| pairs.as_str() == name);
    whole(Rule::name) && !whole(Rule::keyword) && expression::constant(name).is_none()
}

fn parse(rule: Rule, source: &str) -> Parsed<Pairs<'_, Rule>> {
    check_nesting(rule, source)?;
    Grammar::parse(rule, source).map_err(|error| SyntaxError::unexpected(rule, source, &error))
}

fn check_nesting(rule: Rule, source: &str) -> Parsed<()> {
    let (opening, closing): (&[u8], &[u8]) = if rule == Rule::lone_type { (b"<{", b">}") } else { (b"([{", b")]}") };
    if source.bytes().filter(|byte| opening.contains(byte)).count() <= MAX_BRACKETS {
        return Ok(());
    }
    let (mut depth, mut at) = (0_usize, 0);
    let bytes = source.as_bytes();
    while let Some(&byte) = bytes.get(at) {
        if rule == Rule::template && depth == 0 {
            // Outside the tags, brackets and quotes are only text.
            let skipped = [Rule::text, Rule::raw, Rule::comment]
                .into_iter()
                .find_map(|rule| Grammar::parse(rule, source.get(at..)?).ok().map(|pairs| pairs.as_str().len()));
            if let Some(length) = skipped {
                at += length;
                continue;
            }
        }
        if matches!(byte, b'"' | b'\'') {
            let string = source.get(at..).and_then(|rest| Grammar::parse(Rule::string, rest).ok());
            // The parser stops at a quote that is never closed.
            let Some(string) = string else { break };
            at += string.as_str().len();
            continue;
        }
        depth = (depth + usize::from(opening.contains(&byte))).saturating_sub(usize::from(closing.contains(&byte)));
        if depth > MAX_BRACKETS {
            return Err(SyntaxError::new(
                at..at + 1,
                format!("brackets nest more than {MAX_BRACKETS} deep"),
                "flatten it",
            ));
        }
        at += 1;
    }
    Ok(())
}

fn range(pair: &Pair<'_, Rule>) -> Range<usize> {
    pair.as_span().start()..pair.as_span().end()
}

/// The part that the grammar says comes next.
fn next<'a>(pairs: &mut Pairs<'a, Rule>) -> Parsed<Pair<'a, Rule>> {
    pairs
        .next()
        .ok_or_else(|| SyntaxError::new(0..0, "the parser lost its place", "this is a bug in wf, please report it"))
}
