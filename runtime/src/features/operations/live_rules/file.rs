//! The `[[rule]]` sections of the file that `--config` names.

use serde::Deserialize;
use toml::Spanned;

use super::{Keys, Live};
use crate::features::config_file;
use crate::host::files::{self, BadLine, Text};
use crate::types::refusal::StartError;

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    rule: Vec<Spanned<Keys>>,
}

pub(super) fn read() -> Result<Vec<Live>, StartError> {
    let Some(path) = config_file::path() else { return Ok(Vec::new()) };
    let bytes = files::read("--config", &path)?;
    let decoded = Text::decode(&bytes);
    let text = decoded.whole().map_err(|bad| bad.in_file(&path))?;
    let line_at = |offset| files::line_at(text.as_bytes(), offset);
    let file: File = toml::from_str(text).map_err(|error| {
        let line = line_at(error.span().map_or(0, |span| span.start));
        BadLine::new(line, error.message()).in_file(&path)
    })?;
    let read = |keys: Spanned<Keys>| {
        let label = format!("the rule at {path}, line {}", line_at(keys.span().start));
        keys.into_inner().read(label.into()).map_err(StartError)
    };
    file.rule.into_iter().map(read).collect()
}
