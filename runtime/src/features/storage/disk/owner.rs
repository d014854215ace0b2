//! Who owns a store that root fills for a broker which another user runs.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, lchown};
use std::path::{self, Path, PathBuf};

use super::segments::Segment;
use super::{index, migrate, reserve, witness};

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
        let links = files(&folder)?.into_iter().filter(|file| user != 0 && file.is_symlink());
        if let Some(link) =
            links.filter_map(|it| Some(it.file_name()?.display().to_string())).next()
        {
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
        files(&self.folder)?.iter().try_for_each(|it| lchown(it, Some(self.user), Some(self.group)))
    }
}

/// Those in `folder` that have a name which the store uses.
fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let all =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let is_own =
        |path: &PathBuf| path.file_name().and_then(|it| it.to_str()).is_some_and(is_store_file);
    Ok(all.into_iter().filter(is_own).collect())
}

fn is_store_file(name: &str) -> bool {
    let others = [index::FILE, reserve::FILE, witness::FILE, migrate::OLD_DATABASE];
    name.starts_with("format") || others.contains(&name) || Segment::parse(name).is_some()
}
