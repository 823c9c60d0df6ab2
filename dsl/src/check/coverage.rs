//! Whether one of a node's guards must hold.

use crate::expr::{Comparison, Condition, Expr, Kind};
use crate::types::Type;
use crate::value::Value;

/// True for a guard beside its opposite, and for a test of each value of a choice or a bool.
/// `compared` is the type of the left side of each guard that is one comparison.
pub(super) fn one_must_hold(guards: &[(&Condition, Type)]) -> bool {
    let tests: Vec<(Test<'_>, &Type)> =
        guards.iter().map(|(guard, compared)| (test(guard, &guard.expr), compared)).collect();
    tests.iter().any(|(one, compared)| {
        let alike = || tests.iter().map(|(other, _)| other).filter(|other| other.left == one.left);
        let tests_for = |value: Value| {
            alike().any(|other| other.literal == Some(&value) && other.relation == (Comparison::Equal, true))
        };
        alike().any(|other| other.right == one.right && other.relation == (one.relation.0, !one.relation.1))
            || match compared {
                Type::OneOf(options) => options.iter().all(|option| tests_for(option.clone().into())),
                Type::Bool => tests_for(true.into()) && tests_for(false.into()),
                _ => one.left == "true",
            }
    })
}

struct Test<'a> {
    left: &'a str,
    /// A comparison, and whether the guard asks for it or for its opposite.
    relation: (Comparison, bool),
    right: &'a str,
    literal: Option<&'a Value>,
}

fn test<'a>(guard: &'a Condition, expr: &'a Expr) -> Test<'a> {
    let text = |expr: &Expr| guard.source.get(expr.range.clone()).unwrap_or_default();
    match &expr.kind {
        Kind::Not(denied) => {
            let denied = test(guard, denied);
            Test { relation: (denied.relation.0, !denied.relation.1), ..denied }
        }
        Kind::Compare(left, rest) if rest.len() == 1 => {
            let (comparison, right) = &rest[0];
            let relation = match comparison {
                Comparison::Unequal => (Comparison::Equal, false),
                Comparison::AtLeast => (Comparison::Less, false),
                Comparison::AtMost => (Comparison::Greater, false),
                Comparison::NotIn => (Comparison::In, false),
                other => (*other, true),
            };
            let literal = if let Kind::Literal(value) = &right.kind { Some(value) } else { None };
            Test { left: text(left), relation, right: text(right), literal }
        }
        _ => Test { left: text(expr), relation: (Comparison::Equal, true), right: "", literal: None },
    }
}
