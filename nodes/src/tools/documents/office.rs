//! Word and PowerPoint files: zip archives of XML, with the same local names for text, paragraphs and tables.

use std::collections::HashMap;
use std::io::{Cursor, Read, Seek};

use quick_xml::escape::unescape;
use quick_xml::events::Event;
use quick_xml::events::attributes::Attribute;
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;

use super::{Error, MAX_UNPACKED_MB, first_bytes, unreadable};

/// Formatting, a second rendering of the same thing, text that was moved away, and a slide's number.
const PASSED_OVER: [&str; 4] = ["pPr", "Fallback", "moveFrom", "fld"];

pub(super) struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// How many more bytes may be unpacked. A part may be asked for many times.
    room: usize,
}

type Attributes = HashMap<String, String>;

/// The size that an archive declares, past which `zip` unpacks nothing. What is no archive has none.
pub fn unpacked_size(file: impl Read + Seek) -> u64 {
    let Ok(mut archive) = ZipArchive::new(file) else { return 0 };
    // `decompressed_size` gives none for an archive that was written as a stream, as LibreOffice's are.
    let sizes = (0..archive.len()).filter_map(|index| Some(archive.by_index_raw(index).ok()?.size()));
    sizes.fold(0, u64::saturating_add)
}

impl Package<'_> {
    pub(super) fn open(bytes: &[u8]) -> Result<Package<'_>, Error> {
        let archive = ZipArchive::new(Cursor::new(bytes))
            .map_err(|_| unreadable("it is damaged, has a password, or is not what its name says"))?;
        let room = MAX_UNPACKED_MB << 20;
        let size = unpacked_size(Cursor::new(bytes));
        if size > room as u64 { Err(Error::TooLargeUnpacked) } else { Ok(Package { archive, room }) }
    }

    fn has(&mut self, name: &str) -> bool {
        self.archive.by_name(name).is_ok()
    }

    fn part(&mut self, name: &str) -> Result<String, Error> {
        let part = self.archive.by_name(name).map_err(|error| unreadable(format!("`{name}`: {error}")))?;
        let bytes = first_bytes(part, self.room + 1)?;
        self.room = self.room.checked_sub(bytes.len()).ok_or(Error::TooLargeUnpacked)?;
        String::from_utf8(bytes).map_err(unreadable)
    }

    /// The parts of this kind that `part` refers to, as (id, name). The empty name is the package itself.
    fn related(&mut self, part: &str, kind: &str) -> Result<Vec<(String, String)>, Error> {
        let (folder, file) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let list = format!("{folder}_rels/{file}.rels");
        if !self.has(&list) {
            return Ok(Vec::new());
        }
        let related = |mut relation: Attributes| {
            relation.get("Type").filter(|url| url.rsplit('/').next() == Some(kind))?;
            let target = url::Url::parse(&format!("part:/{part}")).ok()?.join(relation.get("Target")?).ok()?;
            Some((relation.remove("Id")?, target.path().trim_start_matches('/').to_owned()))
        };
        Ok(elements(&self.part(&list)?, "Relationship")?.into_iter().filter_map(related).collect())
    }

    fn main_part(&mut self, usual: &str) -> Result<String, Error> {
        Ok(self.related("", "officeDocument")?.pop().map_or_else(|| usual.to_owned(), |(_, name)| name))
    }

    /// The text of the parts of this kind that `part` refers to, under a heading if there is any.
    fn appendix(&mut self, part: &str, kind: &str, heading: &str) -> Result<String, Error> {
        let mut text = String::new();
        for (_, name) in self.related(part, kind)? {
            text += &paragraphs(&self.part(&name)?)?;
        }
        Ok(if text.trim().is_empty() { String::new() } else { format!("[{heading}]\n{}\n", text.trim()) })
    }
}

pub(super) fn word(bytes: &[u8]) -> Result<String, Error> {
    let mut package = Package::open(bytes)?;
    let main = package.main_part("word/document.xml")?;
    let mut text = paragraphs(&package.part(&main)?)?;
    for kind in ["header", "footer", "footnotes", "endnotes"] {
        text += &package.appendix(&main, kind, kind)?;
    }
    Ok(text)
}

pub(super) fn slides(bytes: &[u8], enough: usize) -> Result<String, Error> {
    let mut package = Package::open(bytes)?;
    let main = package.main_part("ppt/presentation.xml")?;
    let names: HashMap<String, String> = package.related(&main, "slide")?.into_iter().collect();
    let order = elements(&package.part(&main)?, "sldId")?;
    let name_of = |slide: &Attributes| names.get(slide.iter().find(|(key, _)| key.ends_with(":id"))?.1);
    let mut text = String::new();
    for (number, name) in (1..).zip(order.iter().filter_map(name_of)) {
        let (body, notes) = (paragraphs(&package.part(name)?)?, package.appendix(name, "notesSlide", "notes")?);
        text += &format!("[slide {number}]\n{}\n{notes}\n", body.trim());
        if text.len() > enough {
            break;
        }
    }
    Ok(text)
}

/// The attributes of each element with this local name.
fn elements(xml: &str, name: &str) -> Result<Vec<Attributes>, Error> {
    let (mut reader, mut found) = (Reader::from_str(xml), Vec::new());
    loop {
        match reader.read_event().map_err(unreadable)? {
            Event::Start(element) | Event::Empty(element) if element.local_name().into_inner() == name => {
                let unescaped = |pair: Attribute| {
                    Some((pair.key.0.to_owned(), pair.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned()))
                };
                found.push(element.attributes().flatten().filter_map(unescaped).collect());
            }
            Event::Eof => return Ok(found),
            _ => {}
        }
    }
}

/// A line for each paragraph, and for each row of a table, whose cells are parted by tabs.
fn paragraphs(xml: &str) -> Result<String, Error> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut text, mut is_in_text, mut open_cells) = (String::new(), false, 0_usize);
    loop {
        match reader.read_event().map_err(unreadable)? {
            Event::Start(element) => match element.local_name().into_inner() {
                "t" => is_in_text = true,
                "tc" => open_cells += 1,
                "tab" => text.push(if open_cells > 0 { ' ' } else { '\t' }),
                "noBreakHyphen" => text.push('-'),
                name if PASSED_OVER.contains(&name) => _ = reader.read_to_end(element.name()).map_err(unreadable)?,
                _ => {}
            },
            Event::End(element) => match element.local_name().into_inner() {
                "t" => is_in_text = false,
                "p" | "br" | "cr" => text.push(if open_cells > 0 { ' ' } else { '\n' }),
                "tc" => {
                    open_cells = open_cells.saturating_sub(1);
                    replace_end(&mut text, ' ', '\t');
                }
                "tr" => replace_end(&mut text, '\t', '\n'),
                _ => {}
            },
            Event::Text(piece) if is_in_text => text += &piece.xml10_content(),
            Event::CData(piece) if is_in_text => text += &piece.xml10_content(),
            Event::GeneralRef(name) if is_in_text => text += &unescape(&format!("&{};", &*name)).map_err(unreadable)?,
            Event::Eof => return Ok(text),
            _ => {}
        }
    }
}

fn replace_end(text: &mut String, old: char, new: char) {
    text.truncate(text.strip_suffix(old).unwrap_or(text).len());
    text.push(new);
}
