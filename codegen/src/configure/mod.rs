//! `configure`: a page on loopback that edits one product file.
//!
//! The page holds the text. It sends that with each change, and gets back the new text and all
//! that the model says of it. So the page knows nothing of the model, and the server keeps no draft.

mod change;
mod editor;
mod file;
mod merge;
mod places;
mod server;
mod size;
mod view;

use std::path::Path;

use anyhow::Result;

use self::editor::Editor;
use self::file::ProductFile;
use self::size::Estimator;
pub(crate) use self::size::measurement;
use crate::{cargo, extensions};

/// Serves the page until the process is ended.
pub(crate) fn serve(path: &Path, port: u16) -> Result<()> {
    let file = ProductFile::new(path);
    let source = file.source(&file.load()?.text);
    // Only now: loading an extension runs its code, which no request may cause.
    let (model, _) = extensions::load(path, &source, &cargo::shared_target_dir()?, false)?;
    server::run(Editor { estimator: Estimator::new(&model)?, model, file }, port)
}
