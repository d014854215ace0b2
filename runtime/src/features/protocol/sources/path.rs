//! The paths of sources: an account's name, and then those of objects, between slashes.

use crate::types::refusal::Refusal;
use crate::types::topics;

/// A source's topic is this and its path.
pub(super) const ROOT: &str = "sources/";
pub(super) const MAX_LEVELS: usize = 16;
const MAX_LENGTH: usize = 512;

pub(super) fn check(path: &str) -> Result<(), Refusal> {
    if path.len() > MAX_LENGTH || levels(path) > MAX_LEVELS {
        let limits = format!("`source` has at most {MAX_LENGTH} bytes and {MAX_LEVELS} levels");
        return Err(Refusal::limit(limits));
    }
    if !topics::levels(path).all(topics::is_name) || path.contains(char::is_control) {
        return Err(Refusal::invalid(
            "`source` is ACCOUNT or ACCOUNT/OBJECT/…, without an empty name, a wildcard or a \
             control character",
        ));
    }
    Ok(())
}

pub(super) fn topic(path: &str) -> String {
    [ROOT, path].concat()
}

pub(super) fn account(path: &str) -> &str {
    topics::first_level(path).0
}

pub(super) fn levels(path: &str) -> usize {
    topics::levels(path).count()
}

/// The paths from the account's down to `path` itself.
pub(super) fn lineage(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}

/// How many levels `path` is below `top`, if it is in that branch.
pub(super) fn depth_in(top: &str, path: &str) -> Option<usize> {
    match path.strip_prefix(top)? {
        "" => Some(0),
        rest => rest.strip_prefix('/').map(levels),
    }
}
