//! Short names for contents, the same on every machine. They catch accidents, not forgeries.

use std::collections::BTreeMap;
use std::hash::Hasher;

use fnv::FnvHasher;

/// Sixteen hexadecimal digits that stand for a sequence of byte strings.
pub(crate) fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = FnvHasher::default();
    for part in parts {
        hasher.write(&(part.as_ref().len() as u64).to_le_bytes());
        hasher.write(part.as_ref());
    }
    format!("{:016x}", hasher.finish())
}

/// The digest of files and their names.
pub(crate) fn of_files(files: &BTreeMap<String, Vec<u8>>) -> String {
    digest(files.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]))
}

/// A package's version, with a digest as the end of its build metadata.
pub(crate) fn stamped(version: &str, digest: &str) -> String {
    let sign = if version.contains('+') { '.' } else { '+' };
    format!("{version}{sign}{digest}")
}
