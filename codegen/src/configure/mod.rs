//! `configure`: a page on loopback that edits one product file.
//!
//! The page holds the text. It sends that with each change, and gets back the new text and all
//! that the model says of it. So the page knows nothing of the model, and the server keeps no draft.

mod change;
mod file;
mod server;
mod view;

use std::path::Path;

use anyhow::{Context, Result, bail};
use brokersmith_model::Model;
use serde_json::{Value as Json, json};

use self::file::ProductFile;
use crate::{cargo, extensions};

/// Serves the page until the process is ended.
pub(crate) fn serve(path: &Path, port: u16) -> Result<()> {
    let file = ProductFile::new(path);
    let source = file.source(&file.load()?.text);
    // Only now: loading an extension runs its code, which no request may cause.
    let (model, _) = extensions::load(path, &source, &cargo::shared_target_dir()?, false)?;
    server::run(Editor { model, file }, port)
}

struct Editor {
    model: Model,
    file: ProductFile,
}

impl Editor {
    fn answer(&self, action: &str, request: &Json) -> Result<Json> {
        let text = || request["text"].as_str().context("the request needs a `text`");
        match action {
            "open" => {
                let loaded = self.file.load()?;
                let (model, file) = (view::of_model(&self.model), self.file.name());
                Ok(
                    json!({ "file": file, "model": model, "text": loaded.text, "stamp": loaded.stamp }),
                )
            }
            "edit" => {
                let text =
                    change::apply(&self.model, &self.file.source(text()?), text()?, request)?;
                Ok(view::of_text(&self.model, &self.file.source(&text), &text))
            }
            "save" => Ok(json!({ "stamp": self.file.save(text()?, request["stamp"].as_str())? })),
            _ => bail!("there is no such action"),
        }
    }
}
