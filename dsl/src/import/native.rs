//! Tells a file that is meant to be in the workflow language, whatever its faults.

use crate::document::Tree;
use crate::lower::WORKFLOW_KEYS;
use crate::suggest::nearest;

/// Whether it has `nodes`, or a mapping under a slip for that word.
pub(super) fn has_nodes(file: &Tree) -> bool {
    let mappings = file.entries().iter().filter(|entry| entry.value.is_map());
    file.entry("nodes").is_some() || nearest("nodes", mappings.map(|entry| &entry.key)).is_some()
}

/// A file of mostly foreign keys is not, as a fault for each of them would help nobody. An empty one may be.
pub(super) fn is_meant(file: &Tree) -> bool {
    let known = file.entries().iter().filter(|entry| WORKFLOW_KEYS.contains(&&*entry.key)).count();
    file.is_null() || has_nodes(file) || file.is_map() && known * 2 >= file.entries().len()
}
