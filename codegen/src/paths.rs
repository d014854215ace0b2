//! Paths as text.

use std::path::Path;

use anyhow::{Context, Result};

/// The path as it is. One that is not UTF-8 is refused, since any spelling would name another file.
pub(crate) fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the path {path:?} is not UTF-8"))
}

/// The folder of a file in a crate. Here and in [`join`], `/` is the separator.
pub(crate) fn folder_of(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Where `path` leads from a folder of a crate, unless it leaves the crate on the way.
pub(crate) fn join(folder: &str, path: &str) -> Option<String> {
    if Path::new(path).has_root() {
        return None;
    }
    let mut steps = Vec::new();
    for step in folder.split('/').chain(path.split('/')) {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop()?,
            _ => steps.push(step),
        }
    }
    Some(steps.join("/"))
}
