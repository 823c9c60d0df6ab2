//! The zips that the editor exports.

use std::io::{self, Cursor, Read};

use crate::files::MAX_FILE_BYTES;

const MAX_MEMBERS: usize = 10_000;
const MAX_FOLDER_DEPTH: usize = 16;
const FOLDER: u8 = 1;
const FILE: u8 = 2;

pub(super) struct Member {
    pub(super) name: String,
    pub(super) bytes: Vec<u8>,
}

pub(super) fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

/// The files in a zip, or in the packed tree that it holds.
pub(super) fn members(zip: &[u8]) -> io::Result<Vec<Member>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(zip))?;
    if archive.len() > MAX_MEMBERS {
        return Err(io::Error::other(format!("it has more than the limit of {MAX_MEMBERS} members")));
    }
    let (mut members, mut room) = (Vec::new(), MAX_FILE_BYTES);
    for at in 0..archive.len() {
        let file = archive.by_index(at)?;
        let name = file.name()?.replace('\\', "/");
        if !file.is_file() || name.starts_with("__MACOSX/") {
            continue;
        }
        let mut bytes = Vec::new();
        let length = file.take(room + 1).read_to_end(&mut bytes)?;
        let too_large =
            || io::Error::other(format!("it unpacks to more than the limit of {} MB", MAX_FILE_BYTES >> 20));
        room = room.checked_sub(length as u64).ok_or_else(too_large)?;
        if bytes.first() == Some(&FOLDER) {
            unpack(&mut bytes.as_slice(), "", 0, &mut members)
                .ok_or_else(|| io::Error::other(format!("`{name}` is damaged")))?;
        } else {
            members.push(Member { name, bytes });
        }
    }
    Ok(members)
}

/// Reads one entry of a packed tree: its kind, three lengths, its name, and then its content or its children.
fn unpack(rest: &mut &[u8], folder: &str, depth: usize, members: &mut Vec<Member>) -> Option<()> {
    let [kind, n0, n1, c0, c1, c2, c3, k0, k1] = rest.split_off(..9)?.try_into().ok()?;
    let name = rest.split_off(..usize::from(u16::from_le_bytes([n0, n1])))?;
    let name = crate::shorten(format!("{folder}/{}", String::from_utf8_lossy(name)).trim_start_matches('/'), 1000);
    match kind {
        FILE if members.len() < MAX_MEMBERS => {
            let bytes = rest.split_off(..usize::try_from(u32::from_le_bytes([c0, c1, c2, c3])).ok()?)?;
            members.push(Member { name, bytes: bytes.to_vec() });
            Some(())
        }
        FOLDER if depth < MAX_FOLDER_DEPTH => {
            (0..u16::from_le_bytes([k0, k1])).try_for_each(|_| unpack(rest, &name, depth + 1, members))
        }
        _ => None,
    }
}
