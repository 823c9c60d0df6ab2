//! The text of a document: PDF, Word, PowerPoint, Excel or plain. The ending of its name says which.

mod apart;
mod office;
mod pdf;
mod sheets;

use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

pub use self::apart::read_documents_apart;
pub use self::office::unpacked_size;
pub use self::sheets::iso_time;

const MAX_FILE_MB: usize = 256;
const MAX_UNPACKED_MB: usize = 512;
const MAX_TEXT_MB: usize = 64;

/// Each message goes on from the file's name.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum Error {
    #[error("is not UTF-8 text, nor named `.pdf`, `.docx`, `.pptx` or `.xlsx`; it must be saved as one of those first")]
    Unknown,
    #[error("is over the limit of {MAX_FILE_MB} MB for a document; split it")]
    TooLarge,
    #[error("unpacks to more than {MAX_UNPACKED_MB} MB, which is the limit; split it")]
    TooLargeUnpacked,
    #[error("has more than {MAX_TEXT_MB} MB of text, which is the limit; split it")]
    TooLong,
    #[error("needs a password; save a copy without one")]
    Locked,
    #[error("has no text, as is usual for a scan; it needs OCR first")]
    NoText,
    #[error("is damaged, or takes too much time or memory to read; save it afresh")]
    Overwhelming,
    #[error("cannot be read: {0}")]
    Unreadable(String),
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Unreadable(wf_dsl::shorten(&cause.to_string(), 300))
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Format {
    Pdf,
    Word,
    Slides,
    Sheets,
}

impl Format {
    fn of(name: &Path) -> Option<Format> {
        match name.extension()?.to_str()?.to_lowercase().as_str() {
            "pdf" => Some(Format::Pdf),
            "docx" | "docm" => Some(Format::Word),
            "pptx" | "pptm" => Some(Format::Slides),
            "xlsx" | "xlsm" => Some(Format::Sheets),
            _ => None,
        }
    }

    /// May stop once it has more than `enough` bytes of text.
    fn read(self, bytes: &[u8], enough: usize) -> Result<String, Error> {
        match self {
            Format::Pdf => pdf::text(bytes, enough),
            Format::Word => office::word(bytes),
            Format::Slides => office::slides(bytes, enough),
            Format::Sheets => sheets::text(bytes, enough),
        }
    }
}

/// All the text of `file`, which is called `name`. Blocks.
pub(crate) fn text(name: &Path, file: impl Read) -> Result<String, Error> {
    let text = beginning(name, file, MAX_TEXT_MB << 20)?;
    if text.len() > MAX_TEXT_MB << 20 { Err(Error::TooLong) } else { Ok(text) }
}

/// All the text, or a beginning of it that is longer than `enough` bytes. Blocks.
pub(crate) fn beginning(name: &Path, file: impl Read, enough: usize) -> Result<String, Error> {
    if enough > MAX_TEXT_MB << 20 {
        return text(name, file);
    }
    let Some(format) = Format::of(name) else { return plain(file, enough + char::MAX_LEN_UTF8) };
    let bytes = first_bytes(file, (MAX_FILE_MB << 20) + 1)?;
    if bytes.len() > MAX_FILE_MB << 20 { Err(Error::TooLarge) } else { apart::read(format, bytes, enough) }
}

/// A file as UTF-8, with no byte order mark.
pub fn decoded(file: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

fn first_bytes(file: impl Read, most: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    file.take(most as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn plain(file: impl Read, most: usize) -> Result<String, Error> {
    let bytes = first_bytes(decoded(file), most)?;
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let is_cut_in_a_character = bytes.len() == most && bytes.len() - text.len() < char::MAX_LEN_UTF8;
    let is_text = (text.len() == bytes.len() || is_cut_in_a_character) && !text.contains('\0');
    if is_text { Ok(text.to_owned()) } else { Err(Error::Unknown) }
}
