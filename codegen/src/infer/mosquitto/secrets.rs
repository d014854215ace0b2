//! The files that hold what a product file must not: passwords, keys and converted users.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Files that are to be written, if the user has named a folder for them.
pub(in crate::infer) struct Secrets {
    folder: Option<PathBuf>,
    files: Vec<(PathBuf, String)>,
}

impl Secrets {
    pub fn new(folder: Option<&Path>) -> Result<Self> {
        let folder =
            folder.map(path::absolute).transpose().context("`--secrets` names no folder")?;
        ensure!(
            folder.iter().all(|it| it.to_str().is_some()),
            "the path of `--secrets` is not UTF-8"
        );
        Ok(Self { folder, files: Vec::new() })
    }

    /// What the product calls the file. It does not start while that is missing.
    pub(super) fn path(&self, name: &str) -> String {
        self.folder.as_deref().unwrap_or(Path::new("")).join(name).display().to_string()
    }

    /// Notes a file to write. Without a folder, the error tells the user of it.
    pub(super) fn add(&mut self, name: &str, contents: String) -> Result<(), String> {
        let Some(folder) = &self.folder else {
            return Err(format!(
                "the broker does not start without `{name}`, which `--secrets FOLDER` writes"
            ));
        };
        self.files.push((folder.join(name), contents));
        Ok(())
    }

    /// Writes the files for their owner alone, or none if another is in the way of one.
    pub fn write(mut self) -> Result<()> {
        // An earlier run may have written the same.
        self.files
            .retain(|(path, contents)| !fs::read(path).is_ok_and(|it| it == contents.as_bytes()));
        for (path, _) in &self.files {
            let is_free = path.symlink_metadata().is_err();
            ensure!(
                is_free,
                "`{}` exists: move it, or give `--secrets` another folder",
                path.display()
            );
        }
        for (path, contents) in &self.files {
            let write = || {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                let mut file =
                    File::options().write(true).create_new(true).mode(0o600).open(path)?;
                file.write_all(contents.as_bytes())
            };
            write().with_context(|| format!("cannot write `{}`", path.display()))?;
        }
        Ok(())
    }
}
