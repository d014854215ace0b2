//! The one file that the page can read and write.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brokersmith_model::{Product, Source};

use crate::digest::digest;
use crate::input;

pub(super) struct ProductFile(PathBuf);

#[derive(serde::Serialize)]
pub(super) struct Loaded {
    /// With `\n` for each line end, as a page has it.
    pub text: String,
    /// Of the text on the disk, if there is a file.
    pub stamp: Option<String>,
}

impl ProductFile {
    pub fn new(path: &Path) -> Self {
        // Saving must change the file that a link leads to, and leave the link.
        Self(fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()))
    }

    pub fn name(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn source(&self, text: &str) -> Source {
        Source::new(&self.name(), text.as_bytes())
    }

    fn read(&self) -> Result<Option<Source>> {
        let exists = self.0.try_exists();
        let exists = exists.with_context(|| format!("cannot read `{}`", self.0.display()))?;
        exists.then(|| input::product_file_to_edit(&self.0)).transpose()
    }

    pub fn load(&self) -> Result<Loaded> {
        let Some(source) = self.read()? else {
            let stem = self.0.file_stem().unwrap_or_default().to_string_lossy();
            let name = if Product::check_name(&stem).is_ok() { &stem } else { "broker" };
            return Ok(Loaded { text: format!("name = \"{name}\"\n"), stamp: None });
        };
        Ok(Loaded { text: source.text().to_owned(), stamp: Some(digest([source.as_written()])) })
    }

    /// Replaces the file in one step, if it is still the one of `stamp`, and gives the new stamp.
    pub fn save(&self, text: &str, stamp: Option<&str>) -> Result<String> {
        let old = self.read()?;
        ensure!(
            old.as_ref().map(|it| digest([it.as_written()])).as_deref() == stamp,
            "`{}` has just changed on the disk; save again to see how",
            self.name()
        );
        let is_crlf = old.as_ref().is_some_and(|it| it.as_written().contains("\r\n"));
        let text = if is_crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        let write = || {
            if old.is_none() {
                return fs::File::create_new(&self.0)?.write_all(text.as_bytes());
            }
            let mut new =
                tempfile::NamedTempFile::new_in(self.0.parent().unwrap_or(Path::new(".")))?;
            new.write_all(text.as_bytes())?;
            new.as_file().set_permissions(fs::metadata(&self.0)?.permissions())?;
            new.as_file().sync_all()?;
            new.persist(&self.0).map(drop).map_err(|failure| failure.error)
        };
        write().with_context(|| format!("cannot write `{}`", self.0.display()))?;
        Ok(digest([text]))
    }
}
