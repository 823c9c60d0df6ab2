//! An xlsx workbook, read cell by cell.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufReader, Seek as _};
use std::ops::ControlFlow;

use calamine::{DataRef, Reader as _, SheetType, SheetVisible, Xlsx};
use wf_dsl::suggest::{listed, suggest};
use wf_nodes::tools::documents::{iso_time, unpacked_size};

use super::cells::Cell;
use super::columns::{HEADER_WITHIN, Likeness};
use super::totals::Totals;
use super::{Sink, TableError, Wanted};

/// The most that a sheet can have.
const COLUMNS: usize = 16_384;
/// calamine holds all of a workbook's shared text in memory.
const MAX_UNPACKED_GB: u64 = 2;

type Book = Xlsx<BufReader<File>>;
/// The cells that are not blank, by column.
type Row = BTreeMap<usize, Cell<'static>>;

struct Header {
    sheet: String,
    likeness: Likeness,
    row: u32,
    /// The first rows, and its position among them.
    top: Vec<Vec<String>>,
    at: usize,
}

pub(super) fn read(file: File, sheet: Option<&str>, wanted: &Wanted, sink: Sink<'_>) -> Result<(), TableError> {
    let mut file = BufReader::new(file);
    if unpacked_size(&mut file) > MAX_UNPACKED_GB << 30 {
        return Err(TableError::Unfit(format!(
            "it unpacks to more than {MAX_UNPACKED_GB} GB, which is the limit; split it, or save the sheet as CSV UTF-8"
        )));
    }
    file.rewind()?;
    let mut book: Book = Xlsx::new(file)?;
    let Header { sheet, row: header, mut top, at, .. } = choose(&mut book, sheet, wanted)?;
    wanted.tell_of_rivals(&top, at);
    let names = top.swap_remove(at);
    let positions = wanted.in_header(&names)?;
    let mut totals = Totals::default();
    let unsaved = unsaved_formulas(&mut book, &sheet)?;
    each_row(&mut book, &sheet, &unsaved, |number, row| {
        let place = || format!("row {} of `{sheet}`", u64::from(number) + 1);
        if number > header
            && (row.len() == 1 || names_in(&row) != names)
            && !totals.is_one(row.iter().map(|(at, cell)| (*at, cell)), place, wanted.warn)
        {
            let cell = |at| Some(row.get(&at).cloned().unwrap_or_else(|| Cell::text("")));
            let mut read = wanted.row(&positions, cell, place);
            positions.keep_unnamed(&mut read, row.keys().copied(), cell);
            sink(read)?;
        }
        Ok(ControlFlow::Continue(()))
    })
}

/// The sheet that was asked for, or else the one that has the columns.
fn choose(book: &mut Book, asked: Option<&str>, wanted: &Wanted) -> Result<Header, TableError> {
    let is_open = |sheet: &&calamine::Sheet| match asked {
        Some(asked) => sheet.name.to_lowercase() == asked.to_lowercase(),
        None => sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible,
    };
    let sheets: Vec<String> = book.sheets_metadata().iter().filter(is_open).map(|sheet| sheet.name.clone()).collect();
    if let (Some(asked), []) = (asked, &sheets[..]) {
        let help = suggest(asked, "sheets", book.sheet_names());
        return Err(TableError::Unfit(format!("there is no sheet `{asked}`; {help}")));
    }
    let mut headers = Vec::new();
    for sheet in sheets {
        let (mut numbers, mut top) = (Vec::new(), Vec::new());
        each_row(book, &sheet, &HashSet::new(), |number, row| {
            numbers.push(number);
            top.push(names_in(&row));
            Ok(if top.len() < HEADER_WITHIN { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        if let Some((likeness, at)) = wanted.header_among(&top) {
            headers.push(Header { sheet, likeness, row: numbers[at], top, at });
        }
    }
    let best = headers.iter().map(|header| header.likeness).max();
    headers.retain(|header| Some(header.likeness) == best);
    if headers.len() > 1 && best.is_some_and(|(named, _)| named > 0) {
        let sheets = listed(headers.iter().map(|header| &header.sheet), "and");
        let option = wanted.caller.either("--sheet NAME", "sheet");
        return Err(TableError::Unfit(format!("the sheets {sheets} have the columns; choose one with `{option}`")));
    }
    headers.into_iter().next().ok_or_else(|| TableError::Unfit("it is empty; a row must name the columns".to_owned()))
}

fn names_in(row: &Row) -> Vec<String> {
    let width = row.last_key_value().map_or(0, |(last, _)| last + 1);
    (0..width).map(|at| row.get(&at).map(|cell| cell.as_written().to_string()).unwrap_or_default()).collect()
}

/// The places of formulas that were never worked out, as when a script wrote the file. calamine gives a cell's
/// formula or its style, but not both, so this is a pass of its own.
fn unsaved_formulas(book: &mut Book, sheet: &str) -> Result<HashSet<(u32, u32)>, TableError> {
    let (mut cells, mut places) = (book.worksheet_cells_reader(sheet)?, HashSet::new());
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            places.insert(cell.pos);
        }
    }
    Ok(places)
}

/// Gives each row that is not blank, with its number from 0.
fn each_row(
    book: &mut Book,
    sheet: &str,
    unsaved: &HashSet<(u32, u32)>,
    mut take: impl FnMut(u32, Row) -> Result<ControlFlow<()>, TableError>,
) -> Result<(), TableError> {
    let mut cells = book.worksheet_cells_reader(sheet)?;
    let digits: Vec<usize> = cells.styles().iter().map(padded_digits).collect();
    let (mut number, mut row) = (0, Row::new());
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        let (at_row, column) = cell.get_position();
        if number != at_row && !row.is_empty() && take(number, std::mem::take(&mut row))?.is_break() {
            return Ok(());
        }
        number = at_row;
        let cell = match unsaved.contains(&(at_row, column)) {
            true => Cell::Unsaved,
            false => read_cell(cell.get_value(), digits.get(style).copied().unwrap_or(0)),
        };
        if !cell.is_blank() && (column as usize) < COLUMNS {
            row.insert(column as usize, cell);
        }
    }
    if row.is_empty() { Ok(()) } else { take(number, row).map(drop) }
}

/// A format such as `00000` is how a sheet keeps the zeros of a postcode.
fn padded_digits(style: &calamine::Style) -> usize {
    const WIDEST: usize = 64;
    let format = style.number_format.as_ref().map_or("", |format| &format.format_code);
    if format.bytes().all(|byte| byte == b'0') { format.len().min(WIDEST) } else { 0 }
}

fn read_cell(data: &DataRef<'_>, digits: usize) -> Cell<'static> {
    match data {
        DataRef::Empty => Cell::text(""),
        DataRef::Int(number) => Cell::Typed((*number).into()),
        DataRef::Float(number) => Cell::Number { number: *number, digits },
        DataRef::Bool(flag) => Cell::Typed((*flag).into()),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Cell::text(text.replace("\r\n", "\n"))
        }
        DataRef::SharedString(text) => Cell::text(text.replace("\r\n", "\n")),
        DataRef::DateTime(time) => {
            iso_time(time).map_or_else(|| Cell::Broken("of a date out of range".to_owned()), Cell::text)
        }
        DataRef::Error(error) => Cell::Broken(error.to_string()),
    }
}
