//! Answers the page's requests.

use anyhow::{Result, bail};
use brokersmith_model::Model;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::change::Change;
use super::file::ProductFile;
use super::merge::{Merge, first_conflict};
use super::size::Estimator;
use super::view;

pub(super) struct Editor {
    pub model: Model,
    pub estimator: Estimator,
    pub file: ProductFile,
}

#[derive(Deserialize)]
struct Edit {
    text: String,
    change: Option<Change>,
}

#[derive(Deserialize)]
struct Save {
    text: String,
    /// The file's text and stamp when the page last read or wrote it.
    #[serde(default)]
    base: String,
    stamp: Option<String>,
}

impl Editor {
    pub fn answer(&self, action: &str, request: &Json) -> Result<Json> {
        match action {
            "open" => Ok(
                json!({ "name": self.file.name(), "model": view::of_model(&self.model), "file": self.file.load()? }),
            ),
            "edit" => self.edit(Edit::deserialize(request)?),
            "save" => self.save(Save::deserialize(request)?),
            _ => bail!("there is no such action"),
        }
    }

    fn edit(&self, Edit { text, change }: Edit) -> Result<Json> {
        let text = match change {
            Some(change) => change.apply(&self.model, &text)?,
            None => text,
        };
        Ok(view::of_text(&self.model, &self.estimator, &self.file.source(&text), &text))
    }

    fn save(&self, Save { text, base, stamp }: Save) -> Result<Json> {
        if let Some(line) = first_conflict(&text) {
            bail!(
                "line {line} still marks a conflict; keep the lines that you want, and delete the marks"
            );
        }
        let file = self.file.load()?;
        if file.stamp != stamp {
            return Ok(json!({ "merge": Merge::of(&base, &text, file) }));
        }
        Ok(json!({ "stamp": self.file.save(&text, stamp.as_deref())? }))
    }
}
