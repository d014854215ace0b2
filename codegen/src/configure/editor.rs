//! Answers the page's requests.

use anyhow::{Context, Result, bail};
use brokersmith_model::Model;
use serde_json::{Value as Json, json};

use super::file::ProductFile;
use super::{change, view};

pub(super) struct Editor {
    pub model: Model,
    pub file: ProductFile,
}

impl Editor {
    pub fn answer(&self, action: &str, request: &Json) -> Result<Json> {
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
