//! Builds an [`Expr`] from the parser's pairs.

use std::ops::Range;
use std::sync::LazyLock;

use pest::iterators::Pair;
use pest::pratt_parser::{Assoc, Op, PrattParser};

use super::{Parsed, Rule, SyntaxError, next, range};
use crate::expr::{Applied, Arithmetic, Comparison, Expr, Kind, Way};
use crate::value::{Number, Text, Value};

/// Evaluation recurses, so the tree's depth is bounded.
const MAX_DEPTH: u16 = 200;
/// What a filter or a call counts as, since it takes that much more of the stack.
const CALL_DEPTH: u16 = 4;
/// pest recurses on each `not` until an `and` or an `or`, before any depth is known.
const MAX_NOTS: usize = 16;

static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    let left = |rule| Op::infix(rule, Assoc::Left);
    PrattParser::new()
        .op(left(Rule::or))
        .op(left(Rule::and))
        .op(Op::prefix(Rule::not))
        .op(left(Rule::comparison))
        .op(left(Rule::add) | left(Rule::subtract))
        .op(left(Rule::concat))
        .op(left(Rule::multiply) | left(Rule::divide) | left(Rule::floor_divide) | left(Rule::remainder))
        .op(left(Rule::power))
});

/// Builds an `expression` or an `operation`.
pub(super) fn build(pair: Pair<'_, Rule>) -> Parsed<Expr> {
    if pair.as_rule() == Rule::operation {
        return operation(pair);
    }
    let mut parts = pair.into_inner();
    // `a if x else b if y else c` leans to the right, so the choices wait until their last `else` is known.
    let mut choices: Vec<(Expr, Expr)> = Vec::new();
    let mut last = operation(next(&mut parts)?)?;
    while parts.next().is_some() {
        let test = operation(next(&mut parts)?)?;
        if parts.peek().is_some_and(|word| word.as_rule() == Rule::else_word) {
            parts.next();
            choices.push((std::mem::replace(&mut last, operation(next(&mut parts)?)?), test));
        } else {
            last = choice(last, test, None)?;
        }
    }
    choices.into_iter().rev().try_fold(last, |otherwise, (then, test)| choice(then, test, Some(otherwise)))
}

fn choice(then: Expr, test: Expr, otherwise: Option<Expr>) -> Parsed<Expr> {
    let range = then.range.start..otherwise.as_ref().unwrap_or(&test).range.end;
    node(range, Kind::If { test: test.into(), then: then.into(), otherwise: otherwise.map(Box::new) })
}

fn node(range: Range<usize>, mut kind: Kind) -> Parsed<Expr> {
    let mut depth = 0;
    let cost = if matches!(kind, Kind::Apply(_)) { CALL_DEPTH } else { 1 };
    kind.each_child(&mut |child| depth = depth.max(child.depth + cost));
    if depth > MAX_DEPTH {
        let message =
            format!("this expression is more than {MAX_DEPTH} operators or {} filters deep", MAX_DEPTH / CALL_DEPTH);
        return Err(SyntaxError::new(range, message, "work it out in steps, with `set` nodes"));
    }
    Ok(Expr { kind, range, depth })
}

fn operation(pair: Pair<'_, Rule>) -> Parsed<Expr> {
    let mut nots = 0;
    for part in pair.clone().into_inner() {
        match part.as_rule() {
            Rule::and | Rule::or => nots = 0,
            Rule::not if nots == MAX_NOTS => {
                let message = format!("this has more than {MAX_NOTS} of `not` with no `and` or `or` between them");
                return Err(SyntaxError::new(range(&part), message, "put brackets around each: `(not a)`"));
            }
            Rule::not => nots += 1,
            _ => {}
        }
    }
    PRECEDENCE
        .map_primary(operand)
        .map_prefix(|not, negated| {
            let negated = negated?;
            node(range(&not).start..negated.range.end, Kind::Not(negated.into()))
        })
        .map_infix(|left, operator, right| infix(left?, &operator, right?))
        .parse(pair.into_inner())
}

fn infix(left: Expr, operator: &Pair<'_, Rule>, right: Expr) -> Parsed<Expr> {
    let whole = left.range.start..right.range.end;
    let arithmetic = match operator.as_rule() {
        Rule::or => return node(whole, Kind::Or(left.into(), right.into())),
        Rule::and => return node(whole, Kind::And(left.into(), right.into())),
        Rule::comparison => {
            let comparison = Comparison::spelled(operator.as_str());
            return match left.kind {
                // `a < b < c` is a chain, unless brackets make `a < b` a value: they then stand before its first part.
                Kind::Compare(first, mut rest) if first.range.start == left.range.start => {
                    let depth = left.depth.max(right.depth + 1);
                    rest.push((comparison, right));
                    Ok(Expr { kind: Kind::Compare(first, rest), range: whole, depth })
                }
                _ => node(whole, Kind::Compare(left.into(), vec![(comparison, right)])),
            };
        }
        Rule::add => Arithmetic::Add,
        Rule::subtract => Arithmetic::Subtract,
        Rule::multiply => Arithmetic::Multiply,
        Rule::divide => Arithmetic::Divide,
        Rule::floor_divide => Arithmetic::FloorDivide,
        Rule::remainder => Arithmetic::Remainder,
        Rule::power => Arithmetic::Power,
        _ => Arithmetic::Concat,
    };
    node(whole, Kind::Arithmetic(arithmetic, left.into(), right.into()))
}

/// Builds an `operand`, or a test's `bare` argument.
fn operand(pair: Pair<'_, Rule>) -> Parsed<Expr> {
    let start = range(&pair).start;
    let mut parts = pair.into_inner();
    let mut negations = 0;
    let mut built = loop {
        match next(&mut parts)? {
            sign if sign.as_rule() == Rule::negate => negations += 1,
            first => break atom(first)?,
        }
    };
    // A sign binds tighter than a filter: `-x | abs` is `(-x) | abs`.
    let mut negated = |built: Expr| {
        (0..std::mem::take(&mut negations))
            .try_fold(built, |built, _| node(start..built.range.end, Kind::Negate(built.into())))
    };
    for part in parts {
        if matches!(part.as_rule(), Rule::filter | Rule::test) {
            built = negated(built)?;
        }
        built = postfix(built, part)?;
    }
    negated(built)
}

fn atom(pair: Pair<'_, Rule>) -> Parsed<Expr> {
    let (whole, text) = (range(&pair), pair.as_str());
    let kind = match pair.as_rule() {
        Rule::name => constant(text).map_or_else(|| Kind::Name(text.into()), Kind::Literal),
        Rule::string => Kind::Literal(unquote(text).into()),
        Rule::number | Rule::digits => Kind::Literal(number(text).ok_or_else(|| {
            SyntaxError::new(
                whole.clone(),
                "this number does not fit in 64 bits",
                "put it in quotes to keep it as text",
            )
        })?),
        Rule::object => {
            let mut parts = pair.into_inner();
            let mut fields = Vec::new();
            while let Some(key) = parts.next() {
                fields.push((build(key)?, build(next(&mut parts)?)?));
            }
            Kind::Object(fields)
        }
        Rule::group if pair.clone().into_inner().len() == 1 => {
            return Ok(Expr { range: whole, ..build(next(&mut pair.into_inner())?)? });
        }
        _ => Kind::List(
            pair.into_inner().filter(|item| item.as_rule() != Rule::comma).map(build).collect::<Parsed<_>>()?,
        ),
    };
    node(whole, kind)
}

pub(super) fn constant(name: &str) -> Option<Value> {
    match name {
        "true" | "True" => Some(true.into()),
        "false" | "False" => Some(false.into()),
        "none" | "None" | "null" => Some(Value::Null),
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    let digits = text.replace('_', "");
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return digits.parse::<u64>().ok().map(Value::from);
    }
    Number::from_f64(digits.parse().ok()?).map(Value::Number)
}

fn postfix(of: Expr, pair: Pair<'_, Rule>) -> Parsed<Expr> {
    // pest lets a rule that ends in an absent option take the spaces after it.
    let whole = of.range.start..range(&pair).start + pair.as_str().trim_end().len();
    match pair.as_rule() {
        Rule::access => match next(&mut pair.into_inner())? {
            name if name.as_rule() == Rule::name => node(whole, Kind::field(of, name.as_str().into())),
            position => node(whole, Kind::Index(of.into(), atom(position)?.into())),
        },
        Rule::subscript => subscript(of, pair, whole),
        Rule::arguments => match of.kind {
            Kind::Name(name) => node(whole, applied(Way::Function, name, of.range, None, Some(pair))?),
            Kind::Field { of: subject, name, .. } => {
                let name_range = subject.range.end..of.range.end;
                node(whole, applied(Way::Method, name, name_range, Some(*subject), Some(pair))?)
            }
            _ => Err(SyntaxError::new(of.range, "this is not a function", "put an operator before the bracket")),
        },
        rule => {
            let mut parts = pair.into_inner();
            let mut name = next(&mut parts)?;
            let mut denied = false;
            while name.as_rule() != Rule::name {
                denied |= name.as_rule() == Rule::not;
                name = next(&mut parts)?;
            }
            let way = if rule == Rule::filter { Way::Filter } else { Way::Test };
            let built = node(whole.clone(), applied(way, name.as_str().into(), range(&name), Some(of), parts.next())?)?;
            if denied { node(whole, Kind::Not(built.into())) } else { Ok(built) }
        }
    }
}

fn subscript(of: Expr, pair: Pair<'_, Rule>, whole: Range<usize>) -> Parsed<Expr> {
    let mut bounds: [Option<Expr>; 3] = [None, None, None];
    let mut colons = 0;
    for part in pair.into_inner() {
        match bounds.get_mut(colons) {
            Some(bound) if part.as_rule() == Rule::expression => *bound = Some(build(part)?),
            _ => colons += 1,
        }
    }
    match bounds {
        _ if colons > 0 => node(whole, Kind::Slice(of.into(), bounds.into())),
        [Some(Expr { kind: Kind::Literal(Value::Text(name)), .. }), ..] => node(whole, Kind::field(of, name)),
        [Some(index), ..] => node(whole, Kind::Index(of.into(), index.into())),
        _ => Err(SyntaxError::new(whole, "nothing stands between the brackets", "write a position or a quoted key")),
    }
}

fn applied(
    way: Way,
    name: Text,
    name_range: Range<usize>,
    subject: Option<Expr>,
    arguments: Option<Pair<'_, Rule>>,
) -> Parsed<Kind> {
    let mut applied = Applied { way, name, name_range, arguments: subject.into_iter().collect(), named: Vec::new() };
    match arguments {
        Some(bare) if bare.as_rule() == Rule::bare => applied.arguments.push(operand(bare)?),
        arguments => {
            for argument in arguments.into_iter().flat_map(Pair::into_inner) {
                let mut parts = argument.into_inner();
                match (next(&mut parts)?, parts.next()) {
                    (name, Some(value)) => applied.named.push((name.as_str().into(), build(value)?)),
                    (value, None) => applied.arguments.push(build(value)?),
                }
            }
        }
    }
    Ok(Kind::Apply(applied.into()))
}

/// The text of a quoted string. As in Python, a backslash that starts no escape stays.
pub(super) fn unquote(quoted: &str) -> String {
    let mut rest = quoted.get(1..quoted.len() - 1).unwrap_or_default();
    let mut text = String::with_capacity(rest.len());
    while let Some((before, after)) = rest.split_once('\\') {
        let code = || char::from_u32(u32::from_str_radix(after.get(1..5)?, 16).ok()?);
        let (letter, length) = match after.bytes().next() {
            Some(b'n') => ('\n', 1),
            Some(b't') => ('\t', 1),
            Some(b'r') => ('\r', 1),
            Some(same @ (b'\\' | b'"' | b'\'')) => (char::from(same), 1),
            Some(b'u') => code().map_or(('\\', 0), |letter| (letter, 5)),
            _ => ('\\', 0),
        };
        text.push_str(before);
        text.push(letter);
        rest = &after[length..];
    }
    text + rest
}
