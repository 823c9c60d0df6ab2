//! Parses routes, types, expressions and templates with the pest grammar.

mod error;
mod expression;
mod nesting;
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
    nesting::check(rule, source)?;
    Grammar::parse(rule, source).map_err(|error| SyntaxError::unexpected(rule, source, &error))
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
