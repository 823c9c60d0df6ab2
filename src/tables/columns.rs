//! Which column fills which input, and which row is the header.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Once;

use crate::Value;
use wf_dsl::suggest::{listed, suggest};
use wf_dsl::{Input, Inputs, Text, shorten};
use wf_engine::batch::RowInput;

use super::TableError;
use super::cells::Cell;
use crate::{Caller, Error};

/// How many rows from the top the header may be.
pub(super) const HEADER_WITHIN: usize = 50;

/// The columns that a workflow asks for.
pub struct Wanted {
    columns: Vec<Column>,
    pub(super) caller: Caller,
    pub(super) warn: fn(&str),
}

struct Column {
    input: Input,
    name: String,
    /// The name, less letter case and spacing.
    key: String,
    is_mapped: bool,
}

pub(super) struct Positions {
    /// For each input, the position of its column.
    pub(super) inputs: Vec<Option<usize>>,
    /// The columns that have a name and fill no input.
    others: Vec<(usize, Text)>,
    /// For each column of the header, whether it has one.
    is_named: Vec<bool>,
    unnamed_seen: Once,
    warn: fn(&str),
}

/// How much a row looks like the header: how many inputs it names, and whether it is more than a title.
pub(super) type Likeness = (usize, bool);

fn key(name: &str) -> String {
    let is_spacing = |letter: &char| letter.is_whitespace() || "_-\u{feff}\u{200b}".contains(*letter);
    name.chars().filter(|letter| !is_spacing(letter)).flat_map(char::to_lowercase).collect()
}

impl Wanted {
    /// `maps` are the values of `--map`.
    pub fn new(inputs: &Inputs, maps: &[(String, String)], caller: Caller, warn: fn(&str)) -> Result<Wanted, Error> {
        if let Some((unknown, _)) = maps.iter().find(|(input, _)| inputs.get(input).is_none()) {
            let help = suggest(unknown, "inputs", inputs.names());
            let rule = caller.either("`--map` takes INPUT=COLUMN", "`map` gives the column of each input");
            return Err(Error::Usage(format!("{rule}, and `{unknown}` is no input; {help}")));
        }
        if inputs.0.is_empty() {
            return Err(Error::Usage("this workflow has no inputs for a row to fill; declare `inputs`".to_owned()));
        }
        let column = |input: &Input| {
            let mapped = maps.iter().rfind(|(name, _)| **name == *input.name).map(|(_, column)| column.clone());
            let (is_mapped, name) = (mapped.is_some(), mapped.unwrap_or_else(|| input.name.to_string()));
            Column { input: input.clone(), key: key(&name), name, is_mapped }
        };
        Ok(Wanted { columns: inputs.0.iter().map(column).collect(), caller, warn })
    }

    /// How many inputs a row names, and how many of its cells are filled.
    fn measure(&self, row: &[String]) -> (usize, usize) {
        let keys: Vec<String> = row.iter().map(|name| key(name)).filter(|key| !key.is_empty()).collect();
        (self.columns.iter().filter(|column| keys.contains(&column.key)).count(), keys.len())
    }

    /// The position of the header among the first rows: the one that names the most inputs, unless a row above it
    /// names some and is as wide, and so is no title.
    pub(super) fn header_among(&self, rows: &[Vec<String>]) -> Option<(Likeness, usize)> {
        let measured = rows.iter().map(|row| self.measure(row)).enumerate().filter(|(_, (_, filled))| *filled > 0);
        let measured: Vec<_> = measured.collect();
        let best = measured.iter().max_by_key(|(at, (named, filled))| (*named, *filled > 1, Reverse(*at)))?;
        let (_, (_, width)) = best;
        let rival = measured.iter().find(|(_, (named, filled))| *named > 0 && filled >= width);
        let (at, (named, filled)) = rival.unwrap_or(best);
        Some(((*named, *filled > 1), *at))
    }

    /// Warns if another of the first rows could have been taken for the header, which is `at` this position.
    pub(super) fn tell_of_rivals(&self, rows: &[Vec<String>], at: usize) {
        let Some((above, [header, below @ ..])) = rows.split_at_checked(at) else { return };
        let (named, width) = self.measure(header);
        let shown = |row: &[String]| shorten(&row.join(", "), 60);
        let may_be_header =
            |row: &&Vec<String>| matches!(self.measure(row), (names, filled) if names > 0 || filled >= width);
        if let Some(row) = above.iter().find(may_be_header) {
            (self.warn)(&format!(
                "the header is taken to be `{}`, so the rows above it are skipped, from `{}`; if that is the header, \
                 name its columns with `--map INPUT=COLUMN`",
                shown(header),
                shown(row)
            ));
        } else if let Some(row) = below.iter().find(|row| self.measure(row).0 > named) {
            (self.warn)(&format!(
                "the header is taken to be `{}`, though `{}` names more inputs; if that is the header, remove the rows above it",
                shown(header),
                shown(row)
            ));
        }
    }

    /// A name as it is written beats one in another case or spacing.
    pub(super) fn positions(&self, names: &[impl AsRef<str>]) -> Result<Positions, String> {
        let keys: Vec<String> = names.iter().map(|name| key(name.as_ref())).collect();
        let position = |column: &Column| {
            let alike: Vec<usize> = (0..names.len()).filter(|at| keys[*at] == column.key).collect();
            let exact: Vec<usize> = alike.iter().copied().filter(|at| names[*at].as_ref() == column.name).collect();
            match (&alike[..], &exact[..]) {
                ([], _) => Ok(None),
                ([only], _) | (_, [only]) => Ok(Some(*only)),
                _ => Err(format!(
                    "the columns {} could each fill the input `{}`; rename one",
                    listed(alike.iter().map(|at| &names[*at]), "and"),
                    column.input.name
                )),
            }
        };
        let inputs = self.columns.iter().map(position).collect::<Result<Vec<_>, _>>()?;
        let mut taken = HashSet::new();
        let other = |at: usize| {
            let name = names[at].as_ref().trim();
            (at, if taken.insert(name) { name.into() } else { format!("{name} ({})", at + 1).into() })
        };
        let is_other = |at: &usize| !keys[*at].is_empty() && !inputs.contains(&Some(*at));
        Ok(Positions {
            others: (0..names.len()).filter(is_other).map(other).collect(),
            inputs,
            is_named: keys.iter().map(|key| !key.is_empty()).collect(),
            unnamed_seen: Once::new(),
            warn: self.warn,
        })
    }

    /// The positions in a table's header. It refuses one that lacks a column, and tells of a likely slip.
    pub(super) fn in_header(&self, names: &[String]) -> Result<Positions, TableError> {
        let positions = self.positions(names).map_err(TableError::Unfit)?;
        self.check(&positions.inputs.iter().map(Option::is_some).collect::<Vec<_>>(), names)?;
        Ok(positions)
    }

    /// `found` says of each input whether one of the columns `names` fills it.
    pub(super) fn check(&self, found: &[bool], names: &[String]) -> Result<(), TableError> {
        let is_spare =
            |name: &&String| !key(name).is_empty() && self.columns.iter().all(|column| column.key != key(name));
        let spare: Vec<String> = names.iter().filter(is_spare).map(|name| shorten(name.trim(), 60)).collect();
        let absent = || self.columns.iter().zip(found).filter(|(_, found)| !**found).map(|(column, _)| column);
        let is_needed = |column: &&Column| column.input.is_required() || column.is_mapped || !found.contains(&true);
        let missing = |Column { name, input, .. }: &Column| {
            let help = suggest(name, if found.contains(&true) { "other columns" } else { "columns" }, &spare);
            let input = &input.name;
            let how =
                self.caller.either(format!("with `--map {input}=COLUMN`"), format!("that fills `{input}` in `map`"));
            format!("there is no column `{name}`; {help}\nname the column {how}")
        };
        let faults: Vec<String> = absent().filter(is_needed).map(missing).collect();
        if !faults.is_empty() {
            return Err(TableError::Unfit(faults.join("\n")));
        }
        if !spare.is_empty() && absent().next().is_some() {
            (self.warn)(&format!(
                "no column fills {}, and no input takes {}; `--map INPUT=COLUMN` pairs them",
                listed(absent().map(|column| &column.input.name), "or"),
                listed(&spare, "or")
            ));
        }
        Ok(())
    }

    /// Reads the cells of the row at `place`, such as "line 3". `cell` gives none where the row has no such cell.
    pub(super) fn row<'a>(
        &self,
        positions: &Positions,
        cell: impl Fn(usize) -> Option<Cell<'a>>,
        place: impl FnOnce() -> String,
    ) -> RowInput {
        let (mut fields, mut faults) = (Vec::new(), Vec::new());
        for (Column { input, name, .. }, position) in self.columns.iter().zip(&positions.inputs) {
            match position.and_then(&cell) {
                Some(cell) if input.is_required() || !cell.is_blank() => match cell.read(&input.takes) {
                    Ok(value) => fields.push((input.name.clone(), value)),
                    Err(why) => {
                        fields.push((input.name.clone(), cell.as_written()));
                        faults.push(format!("`{name}`{why}"));
                    }
                },
                None if input.is_required() => faults.push(format!("`{name}` is missing")),
                _ => {}
            }
        }
        let fault = (!faults.is_empty()).then(|| format!("{}: {}", place(), faults.join("; ")));
        let kept = |(at, name): &(usize, Text)| Some((name.clone(), cell(*at)?.as_kept()));
        let other = (!positions.others.is_empty()).then(|| Value::object(positions.others.iter().filter_map(kept)));
        RowInput { input: Value::object(fields), other: other.unwrap_or_default(), fault }
    }
}

impl Positions {
    /// Keeps those of a row's `cells` that stand under no name, with its other columns.
    pub(super) fn keep_unnamed<'a>(
        &self,
        row: &mut RowInput,
        cells: impl Iterator<Item = usize>,
        cell: impl Fn(usize) -> Option<Cell<'a>>,
    ) {
        let unnamed = cells.filter(|at| self.is_named.get(*at) != Some(&true));
        let filled = unnamed.filter_map(|at| Some((at, cell(at).filter(|cell| !cell.is_blank())?)));
        let kept: Vec<(Text, Value)> =
            filled.map(|(at, cell)| (format!("column {}", at + 1).into(), cell.as_kept())).collect();
        let Some((name, _)) = kept.first() else { return };
        self.unnamed_seen.call_once(|| {
            (self.warn)(&format!(
                "{name} has no name in the header, so it fills no input; `--out` keeps it as `{name}`"
            ));
        });
        row.other = Value::object(row.other.fields().iter().cloned().chain(kept));
    }
}
