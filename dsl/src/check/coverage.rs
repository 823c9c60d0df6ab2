//! Whether one of a node's guards must hold.

use std::collections::{HashMap, HashSet};

use crate::expr::{Comparison, Condition, Expr, Kind, Way};
use crate::types::Type;
use crate::value::{Text, Value};

// The ways in which two sides can stand to each other, as bits. A guard holds for some of them.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const ORDERS: u8 = LESS | EQUAL | GREATER;
const INSIDE: u8 = 8;
const OUTSIDE: u8 = 16;
const MEMBERSHIPS: u8 = INSIDE | OUTSIDE;

/// True for guards that cover every way in which the same two sides can stand, or each value of a choice or a bool.
/// `compared` is the type of the left side of each guard that is one comparison.
pub(super) fn one_must_hold(guards: &[(&Condition, Type)]) -> bool {
    let mut covered: HashMap<(&str, &str), u8> = HashMap::new();
    let mut values: HashMap<&str, HashSet<Text>> = HashMap::new();
    guards.iter().any(|(guard, compared)| {
        let Test { left, holds_for, right, literal } = test(guard, &guard.expr);
        let covered = covered.entry((left, right)).or_default();
        *covered |= holds_for;
        let values = values.entry(left).or_default();
        values.extend(literal.filter(|_| holds_for == EQUAL).map(Value::to_text));
        [ORDERS, MEMBERSHIPS].iter().any(|all| *covered & all == *all)
            || (left, holds_for, right) == ("true", EQUAL, "")
            || match compared {
                Type::OneOf(options) => options.iter().all(|option| values.contains(option)),
                Type::Bool => values.contains("true") && values.contains("false"),
                _ => false,
            }
    })
}

struct Test<'a> {
    left: &'a str,
    holds_for: u8,
    right: &'a str,
    literal: Option<&'a Value>,
}

fn test<'a>(guard: &'a Condition, expr: &'a Expr) -> Test<'a> {
    let text = |expr: &Expr| guard.source.get(expr.range.clone()).unwrap_or_default();
    match &expr.kind {
        Kind::Not(denied) => {
            let denied = test(guard, denied);
            let all = if denied.holds_for & ORDERS == 0 { MEMBERSHIPS } else { ORDERS };
            Test { holds_for: denied.holds_for ^ all, ..denied }
        }
        Kind::Compare(left, rest) if rest.len() == 1 => {
            let (comparison, right) = &rest[0];
            let holds_for = match comparison {
                Comparison::Equal => EQUAL,
                Comparison::Unequal => LESS | GREATER,
                Comparison::Less => LESS,
                Comparison::AtMost => LESS | EQUAL,
                Comparison::Greater => GREATER,
                Comparison::AtLeast => GREATER | EQUAL,
                Comparison::In => INSIDE,
                Comparison::NotIn => OUTSIDE,
            };
            let literal = if let Kind::Literal(value) = &right.kind { Some(value) } else { None };
            Test { left: text(left), holds_for, right: text(right), literal }
        }
        // `x is not none` has one place in the source for the test and its denial, so the test is told by its parts.
        Kind::Apply(applied) if applied.way == Way::Test && applied.arguments.len() == 1 => {
            let (name, holds_for) =
                if &*applied.name == "undefined" { ("defined", OUTSIDE) } else { (&*applied.name, INSIDE) };
            Test { left: text(&applied.arguments[0]), holds_for, right: name, literal: None }
        }
        _ => Test { left: text(expr), holds_for: EQUAL, right: "", literal: None },
    }
}
