//! Who owns a store that root fills for a broker which another user runs.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, lchown};
use std::path::{self, Path, PathBuf};

use super::folder::FILES;

/// The user who owns a store's folder, or else the nearest folder above it.
pub(crate) struct Owner {
    folder: PathBuf,
    pub user: u32,
    group: u32,
}

impl Owner {
    /// Finds the owner of the store in `folder`, and makes that folder for them if there is none.
    /// It is `None` unless this process is root's.
    pub fn prepare(folder: &Path) -> io::Result<Option<Self>> {
        if !rustix::process::geteuid().is_root() {
            return Ok(None);
        }
        let folder = path::absolute(folder)?;
        let missing = Vec::from_iter(folder.ancestors().take_while(|it| !it.exists()));
        let nearest = fs::metadata(folder.ancestors().nth(missing.len()).unwrap_or(&folder))?;
        let (user, group) = (nearest.uid(), nearest.gid());
        for new in missing.into_iter().rev() {
            DirBuilder::new().recursive(true).mode(0o700).create(new)?;
            lchown(new, Some(user), Some(group))?;
        }
        // That user could otherwise have root overwrite any file.
        if let Some(link) = FILES.iter().find(|file| user != 0 && folder.join(file).is_symlink()) {
            return Err(io::Error::other(format!(
                "`{link}` there is a symbolic link in another user's folder; import as that user"
            )));
        }
        Ok(Some(Self { folder, user, group }))
    }

    /// Gives them the store's files.
    pub fn take_files(&self) -> io::Result<()> {
        if self.user == 0 {
            return Ok(());
        }
        FILES.iter().try_for_each(|file| {
            match lchown(self.folder.join(file), Some(self.user), Some(self.group)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                other => other,
            }
        })
    }
}
