//! Reads the files that people write. Every command reads them here, so all take the same ones.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use brokersmith_model::Source;

const LARGEST_PRODUCT_FILE: u64 = 1 << 20;
const LARGEST_FILE: u64 = 64 << 20;

/// A product file. Checking it reports bytes that are no text, among its other mistakes.
pub(crate) fn product_file(path: &Path) -> Result<Source> {
    decode(path, File::open(path), LARGEST_PRODUCT_FILE)
}

/// The error that follows a product file's diagnostics.
pub(crate) fn invalid_product(path: &Path) -> anyhow::Error {
    anyhow!("`{}` is not a valid product file", path.display())
}

/// A product file that is to be written again, and so must be text throughout.
pub(crate) fn product_file_to_edit(path: &Path) -> Result<Source> {
    only_text(path, product_file(path)?, |_| false)
}

/// A file that is text throughout.
pub(crate) fn text(path: &Path) -> Result<Source> {
    only_text(path, decode(path, File::open(path), LARGEST_FILE)?, |_| false)
}

/// A file, or stdin for `-`, whose `#` lines are comments. Only those may be in another encoding:
/// a path or a topic would be altered.
pub(crate) fn commented(path: &Path) -> Result<Source> {
    let source = file_or_stdin(path, LARGEST_FILE)?;
    // A file that is full of NULs is no text, even if its only line begins with `#`.
    let has_nul = source.text().contains('\0');
    only_text(path, source, |line| !has_nul && line.trim_ascii_start().starts_with('#'))
}

/// Like [`product_file_to_edit`], but `-` is stdin.
pub(crate) fn piped_product_file(path: &Path) -> Result<Source> {
    only_text(path, file_or_stdin(path, LARGEST_PRODUCT_FILE)?, |_| false)
}

fn file_or_stdin(path: &Path, most_bytes: u64) -> Result<Source> {
    if path == Path::new("-") {
        decode(path, Ok(io::stdin()), most_bytes)
    } else {
        decode(path, File::open(path), most_bytes)
    }
}

fn decode(path: &Path, input: io::Result<impl Read>, most_bytes: u64) -> Result<Source> {
    let name = path.to_string_lossy();
    let mut bytes = Vec::new();
    input
        .and_then(|input| input.take(most_bytes + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read `{name}`"))?;
    ensure!(
        bytes.len() as u64 <= most_bytes,
        "`{name}` is too large: it is over {}MiB",
        most_bytes >> 20
    );
    Ok(Source::new(&name, &bytes))
}

fn only_text(path: &Path, source: Source, is_ignored: impl Fn(&str) -> bool) -> Result<Source> {
    if let Some((number, _)) = source.undecodable_lines().find(|(_, line)| !is_ignored(line)) {
        bail!("`{}`, line {number}: it is not UTF-8 text; save the file as that", path.display());
    }
    Ok(source)
}
