//! What the operators do. A failure is the reason, for the evaluator to put beside the expression.

use std::cmp::Ordering;

use super::growth;
use super::tree::{Arithmetic, Comparison};
use crate::value::{Number, Value, compare_numbers};

#[inline]
pub(super) fn arithmetic(operator: Arithmetic, left: &Value, right: &Value) -> Result<Value, String> {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if operator != Arithmetic::Concat => {
            numbers(operator, left, right).map(Value::Number)
        }
        _ => sequences(operator, left, right),
    }
}

#[inline(never)]
fn sequences(operator: Arithmetic, left: &Value, right: &Value) -> Result<Value, String> {
    let room = |weight, items| growth::room(weight, items).map_err(|error| error.to_string());
    match (operator, left, right) {
        (Arithmetic::Concat, ..) | (Arithmetic::Add, Value::Text(_), Value::Text(_)) => {
            room(left.weight() + right.weight(), 0)?;
            Ok(format!("{left}{right}").into())
        }
        (Arithmetic::Add, Value::List(first), Value::List(second)) => {
            room(left.weight() + right.weight(), first.len() + second.len())?;
            Ok(first.iter().chain(second.iter()).collect())
        }
        (Arithmetic::Multiply, Value::Number(times), repeated)
        | (Arithmetic::Multiply, repeated, Value::Number(times))
            if !times.is_f64() && matches!(repeated, Value::Text(_) | Value::List(_)) =>
        {
            let times = times.as_u64().map_or(0, |times| usize::try_from(times).unwrap_or(usize::MAX));
            let weight = repeated.as_str().map_or(repeated.weight(), str::len);
            room(weight.saturating_mul(times), repeated.items().len().saturating_mul(times))?;
            Ok(match repeated {
                Value::Text(text) => text.repeat(times).into(),
                list => list.items().iter().cycle().take(list.items().len() * times).collect(),
            })
        }
        _ => Err(format!("`{}` does not apply to {} and {}", operator.sign(), described(left), described(right))),
    }
}

fn described(value: &Value) -> String {
    if value.is_null() { "null".to_owned() } else { format!("the {} {}", value.type_name(), value.preview()) }
}

/// As in Python: `/` gives a fraction, and `//` and `%` round down.
fn numbers(operator: Arithmetic, left: &Number, right: &Number) -> Result<Number, String> {
    let divides = matches!(operator, Arithmetic::Divide | Arithmetic::FloorDivide | Arithmetic::Remainder);
    if divides && right.as_f64() == Some(0.0) {
        return Err("it divides by zero".to_owned());
    }
    if let (Some(left), Some(right)) = (left.as_i128(), right.as_i128())
        && operator != Arithmetic::Divide
        && (operator != Arithmetic::Power || right >= 0)
    {
        let floor = || left / right - i128::from(left % right != 0 && (left < 0) != (right < 0));
        let exact = match operator {
            Arithmetic::Add => Some(left + right),
            Arithmetic::Subtract => Some(left - right),
            Arithmetic::Multiply => left.checked_mul(right),
            Arithmetic::FloorDivide => Some(floor()),
            Arithmetic::Remainder => Some(left - floor() * right),
            _ => u32::try_from(right).ok().and_then(|power| left.checked_pow(power)),
        };
        return exact.and_then(Number::from_i128).ok_or_else(|| "the result does not fit in 64 bits".to_owned());
    }
    let (left, right) = (left.as_f64().unwrap_or(f64::NAN), right.as_f64().unwrap_or(f64::NAN));
    let result = match operator {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide => left / right,
        Arithmetic::FloorDivide => (left / right).floor(),
        Arithmetic::Remainder => left - (left / right).floor() * right,
        _ => left.powf(right),
    };
    Number::from_f64(result).ok_or_else(|| "the result is not a finite number".to_owned())
}

pub(super) fn negate(value: &Value) -> Result<Value, String> {
    match value {
        Value::Number(number) => numbers(Arithmetic::Subtract, &0.into(), number).map(Value::Number),
        other => Err(format!("`-` does not apply to {}", described(other))),
    }
}

pub(super) fn compare(comparison: Comparison, left: &Value, right: &Value) -> Result<bool, String> {
    Ok(match comparison {
        Comparison::Equal => left == right,
        Comparison::Unequal => left != right,
        Comparison::Less => order(left, right)?.is_lt(),
        Comparison::AtMost => order(left, right)?.is_le(),
        Comparison::Greater => order(left, right)?.is_gt(),
        Comparison::AtLeast => order(left, right)?.is_ge(),
        Comparison::In => contains(right, left)?,
        Comparison::NotIn => !contains(right, left)?,
    })
}

#[inline]
fn order(left: &Value, right: &Value) -> Result<Ordering, String> {
    match (left, right) {
        (Value::Number(one), Value::Number(other)) => compare_numbers(one, other).ok_or_else(|| unordered(left, right)),
        _ => order_of_others(left, right),
    }
}

#[inline(never)]
fn order_of_others(left: &Value, right: &Value) -> Result<Ordering, String> {
    let order = match (left, right) {
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        (Value::List(left), Value::List(right)) => {
            match left.iter().zip(right.iter()).find(|(one, other)| one != other) {
                Some((one, other)) => Some(order(one, other)?),
                None => Some(left.len().cmp(&right.len())),
            }
        }
        _ => None,
    };
    order.ok_or_else(|| unordered(left, right))
}

#[cold]
fn unordered(left: &Value, right: &Value) -> String {
    format!("{} cannot be ordered against {}", described(left), described(right))
}

fn contains(container: &Value, wanted: &Value) -> Result<bool, String> {
    match (container, wanted) {
        (Value::List(list), _) => Ok(list.contains(wanted)),
        (Value::Object(object), _) => Ok(object.get(&wanted.to_text()).is_some()),
        (Value::Text(text), Value::Text(part)) => Ok(text.contains(&**part)),
        _ => Err(format!("{} cannot be looked for in {}", described(wanted), described(container))),
    }
}

/// A negative position counts from the end.
pub(super) fn index(of: &Value, index: &Value) -> Option<Value> {
    let position = |length: usize| match index.as_i64()? {
        back @ ..0 => length.checked_sub(usize::try_from(back.unsigned_abs()).ok()?),
        forward => usize::try_from(forward).ok(),
    };
    match of {
        Value::Object(object) => object.get(&index.to_text()).cloned(),
        Value::List(list) => list.get(position(list.len())?).cloned(),
        Value::Text(text) => text.chars().nth(position(text.chars().count())?).map(|letter| letter.to_string().into()),
        Value::Null | Value::Bool(_) | Value::Number(_) => None,
    }
}

/// Python's `[start:stop:step]`, where null is a bound left out.
pub(super) fn slice(of: &Value, bounds: &[Value; 3]) -> Result<Value, String> {
    let bound = |bound: &Value| match bound {
        Value::Null => Ok(None),
        other => other.as_i64().map(Some).ok_or_else(|| format!("{} is not a position", described(other))),
    };
    let (start, stop, step) = (bound(&bounds[0])?, bound(&bounds[1])?, bound(&bounds[2])?.unwrap_or(1));
    if step == 0 {
        return Err("the step is zero".to_owned());
    }
    let positions = |length: usize| {
        let length = i64::try_from(length).unwrap_or(i64::MAX);
        let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
        let clamp = |at: i64| if at < 0 { at + length } else { at }.clamp(low, high);
        let start = start.map_or(if step > 0 { low } else { high }, clamp);
        let stop = stop.map_or(if step > 0 { high } else { low }, clamp);
        std::iter::successors(Some(start), move |at| at.checked_add(step))
            .take_while(move |at| if step > 0 { *at < stop } else { *at > stop })
            .filter_map(|at| usize::try_from(at).ok())
    };
    match of {
        Value::List(list) => Ok(positions(list.len()).filter_map(|at| list.get(at)).collect()),
        Value::Text(text) => {
            let length = text.chars().count();
            let (first, count) = (positions(length).next().unwrap_or(0), positions(length).count());
            let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
            let letters: &mut dyn Iterator<Item = char> = match step > 0 {
                true => &mut text.chars().skip(first),
                false => &mut text.chars().rev().skip(length.saturating_sub(first + 1)),
            };
            Ok(letters.step_by(stride).take(count).collect::<String>().into())
        }
        other => Err(format!("{} cannot be sliced", described(other))),
    }
}
