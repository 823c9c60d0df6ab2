//! Reads a cell as the type of its input. What could be read in two ways is refused, with the mend.

use std::borrow::Cow;

use crate::Value;
use wf_dsl::Type;

/// A spreadsheet keeps 15 digits of a number, and puts zeros for the rest.
const TOO_LONG: f64 = 1e15;

#[derive(Debug, Clone)]
pub(super) enum Cell<'a> {
    /// `dot_may_group` holds in a file with semicolons, where `1.234` is often a thousand and more.
    Text {
        text: Cow<'a, str>,
        dot_may_group: bool,
    },
    /// Of a workbook, with how many digits its format pads it to.
    Number {
        number: f64,
        digits: usize,
    },
    /// An error such as `#N/A`.
    Broken(String),
    /// A formula with no saved value.
    Unsaved,
    Typed(Value),
}

impl<'a> Cell<'a> {
    pub(super) fn text(text: impl Into<Cow<'a, str>>) -> Cell<'a> {
        Cell::Text { text: text.into(), dot_may_group: false }
    }

    pub(super) fn is_blank(&self) -> bool {
        match self {
            Cell::Text { text, .. } => text.trim().is_empty(),
            Cell::Typed(value) => value.is_null(),
            Cell::Number { .. } | Cell::Broken(_) | Cell::Unsaved => false,
        }
    }

    pub(super) fn as_written(&self) -> Value {
        match self {
            Cell::Text { text, .. } => text.as_ref().into(),
            Cell::Number { number, .. } if number.fract() == 0.0 && number.abs() < TOO_LONG => (*number as i64).into(),
            // As the sheet shows it: 0.1 + 0.2 is 0.3 there.
            Cell::Number { number, .. } => format!("{number:.14e}").parse().unwrap_or(*number).into(),
            Cell::Broken(error) => error.as_str().into(),
            Cell::Unsaved => "".into(),
            Cell::Typed(value) => value.clone(),
        }
    }

    /// For a column that fills no input.
    pub(super) fn as_kept(&self) -> Value {
        let is_plain = |value: &Value| !matches!(value, Value::List(_) | Value::Object(_));
        self.read(&Type::Any).ok().filter(is_plain).unwrap_or_else(|| self.as_written())
    }

    /// An error is the rest of a sentence that starts with the column's name.
    pub(super) fn read(&self, takes: &Type) -> Result<Value, String> {
        let value = match self {
            Cell::Broken(error) => return Err(format!(" holds the error {error}; mend its formula")),
            Cell::Unsaved => {
                return Err(" holds a formula with no saved value; open the file in a spreadsheet, and save it".into());
            }
            Cell::Text { text, dot_may_group } => from_text(text, takes, *dot_may_group)?,
            Cell::Number { number, .. } if number.abs() >= TOO_LONG && *takes.required() != Type::Number => {
                return Err(format!(
                    " is the number {number:e}, of which a spreadsheet keeps only 15 digits; format the column as text, \
                     and enter it again"
                ));
            }
            Cell::Number { digits, .. } if takes.is_text() || takes.is_any() && *digits > 1 => {
                match self.as_written() {
                    whole if whole.as_u64().is_some() => format!("{:0>digits$}", whole.to_string()).into(),
                    other => other.to_text().into(),
                }
            }
            Cell::Number { .. } => from_text(&self.as_written().to_text(), takes, false)?,
            Cell::Typed(Value::Text(text)) if !takes.is_any() => from_text(text, takes, false)?,
            Cell::Typed(Value::Number(number)) if takes.is_text() && number.is_f64() => {
                return Err(format!(" must be text, but it is the number {number}; put it in quotes"));
            }
            Cell::Typed(plain @ (Value::Number(_) | Value::Bool(_))) if takes.check(plain).is_err() => {
                from_text(&plain.to_text(), takes, false)?
            }
            Cell::Typed(value) => value.clone(),
        };
        match takes.check(&value) {
            Ok(()) => Ok(value),
            Err(_) if self.is_blank() => Err(format!(" ({takes}) is empty; fill it, or give the input a default")),
            Err(mismatch) if mismatch.path.is_empty() => {
                Err(format!(" must be {takes}, but it is {}", value.preview()))
            }
            Err(mismatch) => Err(format!(": {}", mismatch.about(""))),
        }
    }
}

/// What cannot be read stays text, for the check of its type to refuse.
fn from_text(text: &str, takes: &Type, dot_may_group: bool) -> Result<Value, String> {
    Ok(match takes.required() {
        Type::OneOf(options) if !options.iter().any(|option| **option == *text) => {
            let lower = text.trim().to_lowercase();
            match &options.iter().filter(|option| option.to_lowercase() == lower).collect::<Vec<_>>()[..] {
                [only] => (*only).clone().into(),
                _ => text.into(),
            }
        }
        Type::Int | Type::Number => number(text.trim(), *takes.required() == Type::Int, dot_may_group)?,
        // Only what loses nothing by it stops being text, so `007` and `1.10` stay as they are.
        Type::Any => match takes.read(text) {
            value @ (Value::List(_) | Value::Object(_)) => value,
            value @ (Value::Number(_) | Value::Bool(_)) if value.to_json() == text => value,
            _ => text.into(),
        },
        _ => takes.read(text),
    })
}

fn number(text: &str, is_int: bool, dot_may_group: bool) -> Result<Value, String> {
    let are_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let whole = |digits: &str| {
        let read = digits.parse::<i64>().map(Value::from).or_else(|_| digits.parse::<u64>().map(Value::from));
        read.map_err(|_| format!(" is {text}, which has too many digits for a number; declare the input as `string`"))
    };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if are_digits(unsigned) {
        return whole(text);
    }
    let plain = match unsigned.split_once([',', '.']) {
        Some((before, after)) if are_digits(before) && are_digits(after) => {
            let may_group = is_int || dot_may_group || text.contains(',');
            if may_group && after.len() == 3 && before.len() <= 3 && !before.starts_with('0') {
                let (grouped, decimal) = (text.replace([',', '.'], ""), text.replace(',', "."));
                return Err(format!(" is {text}, which may mean {grouped} or {decimal}0; write one of those"));
            }
            if is_int && after.bytes().all(|digit| digit == b'0') {
                return whole(text.split([',', '.']).next().unwrap_or(text));
            }
            text.replace(',', ".")
        }
        _ => text.to_owned(),
    };
    match plain.parse::<f64>() {
        Ok(number) if number.is_finite() && !is_int => Ok(number.into()),
        Err(_) if text.contains(|letter: char| letter.is_ascii_digit()) => Err(format!(
            " must be {}, but it is {}; write it with no unit and no mark between thousands",
            if is_int { "int" } else { "number" },
            Value::from(text).preview()
        )),
        _ => Ok(text.into()),
    }
}
