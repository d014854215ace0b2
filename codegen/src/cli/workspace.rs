//! Keeps a new crate out of the Cargo workspace around it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, value};

use crate::{paths, terminal};

/// The roots of the workspaces above `folder`, the nearest first, each with its manifest as text and parsed.
fn enclosing(folder: &Path) -> impl Iterator<Item = (PathBuf, String, DocumentMut)> {
    folder.ancestors().skip(1).filter_map(|root| {
        let text = fs::read_to_string(root.join("Cargo.toml")).ok()?;
        let manifest: DocumentMut = text.parse().ok()?;
        let is_root = manifest.get("workspace")?.is_table_like();
        is_root.then(|| (root.to_owned(), text, manifest))
    })
}

/// Whether Cargo would go on to a second workspace, once the nearest has excluded `folder`.
pub(super) fn is_nested(folder: &Path) -> Result<bool> {
    Ok(enclosing(&folder.canonicalize()?).nth(1).is_some())
}

/// Adds `folder` to the `exclude` of the nearest workspace. As a member, its crate would lose the
/// `[patch]` by which it finds the runtime, and the workspace would no longer build.
pub(super) fn exclude(folder: &Path) -> Result<()> {
    let folder = folder.canonicalize()?;
    let Some((root, old, mut manifest)) = enclosing(&folder).next() else { return Ok(()) };
    let (file, name) = (root.join("Cargo.toml"), folder.strip_prefix(&root)?);
    let list = manifest["workspace"]["exclude"].or_insert(value(Array::new())).as_array_mut();
    let list = list.with_context(|| format!("`exclude` in `{}` is no list", file.display()))?;
    if list.iter().filter_map(|it| it.as_str()).any(|it| name.starts_with(it)) {
        return Ok(());
    }
    list.push(paths::text(name)?);
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let new = manifest.to_string().replace("\r\n", "\n").replace('\n', line_end);
    fs::write(&file, new).with_context(|| format!("cannot write `{}`", file.display()))?;
    terminal::status(
        "Excluded",
        format_args!("`{}` from the workspace in {}", name.display(), file.display()),
    );
    Ok(())
}
