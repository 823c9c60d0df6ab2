//! Tables: reading a batch's rows from one, and writing its results to one.

mod cells;
mod columns;
mod delimited;
mod json;
mod quotes;
mod results;
mod totals;
mod workbook;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use wf_engine::batch::RowInput;
use wf_nodes::tools::documents::decoded;

use crate::Error;
pub use columns::Wanted;
pub use results::{Line, Out};

/// How many rows run at once, unless that is set.
pub const CONCURRENCY: usize = 8;
/// The most bytes that one row of a text file may have.
const LARGEST_ROW: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("{0}")]
    Unfit(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("{0}; save it as an xlsx workbook with no password")]
    Workbook(#[from] calamine::XlsxError),
    #[error(transparent)]
    Writing(#[from] rust_xlsxwriter::XlsxError),
}

/// Takes each row as it is read.
type Sink<'a> = &'a mut dyn FnMut(RowInput) -> Result<(), TableError>;

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn read(path: &Path, sheet: Option<&str>, wanted: &Wanted, sink: Sink<'_>) -> Result<(), TableError> {
    match extension(path).as_str() {
        "xlsx" | "xlsm" => workbook::read(File::open(path)?, sheet, wanted, sink),
        _ if sheet.is_some() => {
            let option = wanted.caller.either("--sheet", "sheet");
            Err(TableError::Unfit(format!("only an xlsx file has sheets; leave `{option}` out")))
        }
        "csv" | "tsv" | "tab" | "txt" => delimited::read(decoded(File::open(path)?), wanted, sink),
        "json" => json::read_list(decoded(File::open(path)?), wanted, sink),
        "jsonl" | "ndjson" => json::read_lines(decoded(File::open(path)?), wanted, sink),
        _ => Err(TableError::Unfit("its name must end in `.csv`, `.tsv`, `.json`, `.jsonl` or `.xlsx`".to_owned())),
    }
}

/// The rows of a table, read on a thread that keeps a little ahead. An error is about the table as a whole.
pub fn rows(path: PathBuf, sheet: Option<String>, wanted: Wanted) -> impl Iterator<Item = Result<RowInput, Error>> {
    const AHEAD_BYTES: usize = 64 << 10;
    let (sender, receiver) = mpsc::sync_channel::<Vec<RowInput>>(2);
    let file = path.display().to_string();
    let reader = std::thread::spawn(move || {
        let send = |rows| sender.send(rows).map_err(io::Error::other);
        let (mut rows, mut bytes) = (Vec::new(), 0);
        read(&path, sheet.as_deref(), &wanted, &mut |row| {
            bytes += row.weight();
            rows.push(row);
            if bytes >= AHEAD_BYTES {
                bytes = 0;
                send(std::mem::take(&mut rows))?;
            }
            Ok(())
        })?;
        Ok(send(rows)?)
    });
    let ending = std::iter::once_with(move || {
        let read = reader.join().unwrap_or_else(|_| Err(TableError::Unfit("it is damaged".to_owned())));
        read.err().map(|reason| Err(Error::Table { file, reason }))
    });
    receiver.into_iter().flatten().map(Ok).chain(ending.flatten())
}
