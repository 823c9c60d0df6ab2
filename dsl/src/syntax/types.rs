//! Builds a [`Type`] from its spelling.

use pest::iterators::Pair;

use super::expression::unquote;
use super::{Parsed, Rule, SyntaxError, next, parse, range};
use crate::suggest::nearest;
use crate::types::Type;

pub(super) const HELP: &str = "a type is `string`, `int`, `number`, `bool`, `any`, `file`, `list<type>`, \
                               `{name: type}` or `\"a\" | \"b\"`, with `?` after it if it may be left out";

/// What other languages call our types.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("str", "string"),
    ("text", "string"),
    ("integer", "int"),
    ("float", "number"),
    ("boolean", "bool"),
    ("list", "list<any>"),
    ("array", "list<any>"),
    ("object", "any"),
    ("dict", "any"),
];

pub(crate) fn a_type(source: &str) -> Parsed<Type> {
    build(next(&mut parse(Rule::lone_type, source)?)?)
}

fn build(pair: Pair<'_, Rule>) -> Parsed<Type> {
    let mut parts = pair.into_inner();
    let base = next(&mut parts)?;
    let built = match base.as_rule() {
        Rule::list_type => Type::list(build(next(&mut base.into_inner())?)?),
        Rule::options => Type::one_of(base.into_inner().map(|option| unquote(option.as_str()))),
        Rule::object_type => Type::object(base.into_inner().map(field).collect::<Parsed<Vec<_>>>()?),
        _ => named(&base)?,
    };
    Ok(if parts.next().is_some() { built.optional() } else { built })
}

fn field(pair: Pair<'_, Rule>) -> Parsed<(String, Type)> {
    let mut parts = pair.into_inner();
    let name = next(&mut parts)?;
    let name = if name.as_rule() == Rule::string { unquote(name.as_str()) } else { name.as_str().to_owned() };
    match next(&mut parts)? {
        mark if mark.as_rule() == Rule::optional => Ok((name, build(next(&mut parts)?)?.optional())),
        field => Ok((name, build(field)?)),
    }
}

fn named(name: &Pair<'_, Rule>) -> Parsed<Type> {
    let types = [Type::String, Type::Int, Type::Number, Type::Bool, Type::Any, Type::File];
    let spellings = ["string", "int", "number", "bool", "any", "file"];
    let written = name.as_str();
    types.into_iter().zip(spellings).find(|(_, spelling)| *spelling == written).map(|(found, _)| found).ok_or_else(
        || {
            let other =
                OTHER_NAMES.iter().find(|(other, _)| other.eq_ignore_ascii_case(written)).map(|(_, ours)| *ours);
            let help = other.or_else(|| nearest(written, spellings)).map(|near| format!("did you mean `{near}`?"));
            SyntaxError::new(range(name), format!("unknown type `{written}`"), help.unwrap_or_else(|| HELP.to_owned()))
        },
    )
}
