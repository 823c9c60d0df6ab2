//! Tells a row of totals from data. It is skipped only if its figures prove what its label says, and never in silence.

use std::borrow::Borrow;

use wf_dsl::shorten;

use super::cells::Cell;

const LABELS: [&str; 22] = [
    "total",
    "totals",
    "subtotal",
    "subtotals",
    "sum",
    "totale",
    "totaal",
    "totalt",
    "totaux",
    "summe",
    "gesamt",
    "gesamtsumme",
    "zwischensumme",
    "suma",
    "итого",
    "всего",
    "合计",
    "总计",
    "小计",
    "合計",
    "總計",
    "합계",
];
/// Sums are often rounded to cents.
const ROUNDING: f64 = 0.011;

#[derive(Default)]
pub(super) struct Totals {
    /// Of all the rows so far, and of those since the last total.
    above: [Sums; 2],
    /// The current row's numbers, by column.
    numbers: Vec<(usize, f64)>,
    has_doubted: bool,
}

#[derive(Default)]
struct Sums {
    rows: usize,
    by_column: Vec<f64>,
}

impl Sums {
    fn add(&mut self, numbers: &[(usize, f64)]) {
        self.rows += 1;
        for &(at, number) in numbers {
            self.by_column.resize(self.by_column.len().max(at + 1), 0.0);
            self.by_column[at] += number;
        }
    }

    fn has(&self, &(at, number): &(usize, f64)) -> bool {
        let is_near = |sum: &f64| (sum - number).abs() < ROUNDING + number.abs() * 1e-9;
        number.abs() > ROUNDING && self.by_column.get(at).is_some_and(is_near)
    }
}

impl Totals {
    /// Takes each row in turn, as its cells with their columns.
    pub(super) fn is_one<'a, C: Borrow<Cell<'a>>>(
        &mut self,
        cells: impl Iterator<Item = (usize, C)>,
        place: impl Fn() -> String,
        warn: fn(&str),
    ) -> bool {
        self.numbers.clear();
        let (mut label, mut texts) = (None, 0);
        for (at, cell) in cells.filter(|(_, cell)| !cell.borrow().is_blank()) {
            match cell.borrow() {
                Cell::Number { number, .. } => self.numbers.push((at, *number)),
                Cell::Text { text, dot_may_group } => match figure(text, *dot_may_group) {
                    Some(number) => self.numbers.push((at, number)),
                    None if text.trim() == "-" => {}
                    None => {
                        label = (texts == 0 && is_label(text)).then(|| shorten(text.trim(), 60));
                        texts += 1;
                    }
                },
                Cell::Broken(_) | Cell::Unsaved | Cell::Typed(_) => {}
            }
        }
        let (numbers, [all, _]) = (&self.numbers, &self.above);
        if let Some(label) = &label
            && self.above.iter().any(|above| numbers.iter().any(|number| above.has(number)))
        {
            warn(&format!(
                "{} is skipped, as `{label}` there adds up the rows above; if it is data, reword that",
                place()
            ));
            self.above[1] = Sums::default();
            return true;
        }
        let starts_blank = numbers.first().is_some_and(|(at, _)| *at > 0);
        let is_bare_sum = || texts == 0 && starts_blank && all.rows > 1 && numbers.iter().all(|number| all.has(number));
        if !self.has_doubted && (label.is_some() && all.rows > 0 || is_bare_sum()) {
            self.has_doubted = true;
            warn(&format!(
                "{} looks like a row of totals, but may be data, so it is run; remove it if it is not",
                place()
            ));
        }
        self.above.iter_mut().for_each(|above| above.add(numbers));
        false
    }
}

/// Such as `Total:`, `Grand total` or `Subtotal for May`, and no sentence.
fn is_label(text: &str) -> bool {
    const MOST_WORDS: usize = 3;
    let words = || text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
    let is_one = |word: &str| LABELS.iter().any(|label| word.chars().flat_map(char::to_lowercase).eq(label.chars()));
    words().nth(MOST_WORDS).is_none() && words().any(is_one)
}

/// A number as a sheet shows it, with any sign of a currency and marks between thousands.
fn figure(text: &str, dot_may_group: bool) -> Option<f64> {
    if text.contains(char::is_alphabetic) {
        return None;
    }
    let mut plain: String = text.chars().filter(|letter| letter.is_ascii_digit() || "-.,".contains(*letter)).collect();
    let is_decimal_comma = match plain.rsplit_once(',') {
        Some((before, after)) => !after.contains('.') && (dot_may_group || before.contains('.') || after.len() != 3),
        None => dot_may_group && plain.rsplit_once('.').is_some_and(|(_, after)| after.len() == 3),
    };
    plain.retain(|letter| letter != if is_decimal_comma { '.' } else { ',' });
    plain.replace(',', ".").parse().ok()
}
