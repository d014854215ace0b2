//! Brings together the page's changes and those that were made to the file meanwhile.

use serde::Serialize;

use super::file::Loaded;

/// What marks the page's side of a conflict.
const MARK: &str = "<<<<<<< ours";

/// What the page shows in place of saving.
#[derive(Serialize)]
pub(super) struct Merge {
    /// The file as it is now.
    file: Loaded,
    /// What has changed in it, as a unified diff.
    difference: String,
    /// The text with the changes of both.
    merged: String,
    /// Whether both have changed the same lines, which `merged` then has twice, between marks.
    has_conflicts: bool,
}

impl Merge {
    /// `base` is the text from which the page began.
    pub fn of(base: &str, page: &str, file: Loaded) -> Self {
        // Otherwise a line that is added at the end would change the one before it.
        let [base, page, theirs] =
            [base, page, &file.text].map(|it| format!("{}\n", it.trim_end_matches('\n')));
        let patch = diffy::create_patch(&base, &theirs).to_string();
        // A file that has been deleted has no changes to keep.
        let merged =
            if file.stamp.is_some() { diffy::merge(&base, &page, &theirs) } else { Ok(page) };
        Self {
            difference: patch.split_inclusive('\n').skip(2).collect(),
            has_conflicts: merged.is_err(),
            merged: merged.unwrap_or_else(|marked| marked),
            file,
        }
    }
}

/// The line, from 1, of the first conflict that is still marked.
pub(super) fn first_conflict(text: &str) -> Option<usize> {
    text.lines().position(|line| line == MARK).map(|index| index + 1)
}
