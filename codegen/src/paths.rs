//! Paths that must be written into text.

use std::path::Path;

use anyhow::{Context, Result};

/// The path as it is. One that is not UTF-8 is refused, since any spelling would name another file.
pub(crate) fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the path {path:?} is not UTF-8"))
}
