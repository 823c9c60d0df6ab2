//! `read_document`.

use wf_dsl::{Type, object};

use super::error::{Error, at};
use super::read::{MARGIN_BYTES, MAX_CHARACTERS};
use super::workspace::{Purpose, shown};
use super::{FileTool, Job};
use crate::model::estimated_tokens;
use crate::tools::{ToolOutput, documents, signature};

const DEFAULT_LIMIT: usize = 50_000;

pub(super) const READ_DOCUMENT: FileTool = FileTool {
    signature: || {
        signature(
            "read_document",
            "Read the text of a PDF, Word (docx), PowerPoint (pptx), Excel (xlsx) or plain file in the workspace.",
            &[
                ("path", Type::String, "The file, as a path from the workspace."),
                ("offset", Type::Int.optional(), "The first character to give, counted from 1, to go on after a cut."),
                ("limit", Type::Int.optional(), "How many characters to give. Default: 50000."),
            ],
        )
    },
    run: read,
    still_shows: None,
};

fn read(job: &Job) -> Result<ToolOutput, Error> {
    let (given, skipped) = (job.arguments.path()?, job.arguments.count("offset")?.map_or(0, |offset| offset - 1));
    let place = at(&given, || job.workspace.locate(&*given, Purpose::Read))?;
    let path = shown(&place);
    let limit = job.arguments.count("limit")?.unwrap_or(DEFAULT_LIMIT).min(MAX_CHARACTERS);
    let end = skipped.saturating_add(limit);
    let enough = end.saturating_mul(char::MAX_LEN_UTF8).saturating_add(MARGIN_BYTES);
    let text = at(&given, || Ok(documents::beginning(&place, job.workspace.file(&place)?, enough)?))?;
    let text = job.secrets.mask_text(&text);
    let mut rest = text.chars().skip(skipped);
    let mut part: String = rest.by_ref().take(limit).collect();
    if part.is_empty() && skipped > 0 {
        return Err(Error::Argument(format!(
            "`{path}` has {} characters; give a lower `offset`",
            text.chars().count()
        )));
    }
    let is_cut = rest.next().is_some();
    let data = object! {"path": path, "cut": is_cut, "tokens": estimated_tokens(part.len())};
    if is_cut {
        part += &format!("\n[cut: for the rest, read this file again with `offset` {}]", end.saturating_add(1));
    }
    Ok(ToolOutput { text: part, data })
}
