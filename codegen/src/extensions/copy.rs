//! Reads the files of one crate, and those that its code includes from elsewhere.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::emit::Files;
use crate::{includes, paths};

/// Of one crate.
const MOST_BYTES: u64 = 64 << 20;
/// A link to a folder above itself ends here.
const DEEPEST_FOLDER: usize = 32;

/// What a dependency is built without.
const LEFT_BEHIND: [&str; 6] =
    ["Cargo.lock", "Cargo.toml", "benches", "examples", "target", "tests"];

/// The folder of a copy for the files that are included from outside the crate.
const OUTSIDE: &str = "brokersmith-included";

/// The files of a crate, less its manifest.
#[derive(Default)]
pub(super) struct CrateFiles {
    pub files: Files,
    /// The name in `files` of each file that the code includes.
    pub included: BTreeMap<PathBuf, String>,
    bytes: u64,
}

impl CrateFiles {
    pub fn of(root: &Path) -> Result<Self> {
        let mut copy = Self::default();
        copy.folder(root, "")?;
        let sources = copy.files.keys().filter(|name| name.ends_with(".rs"));
        let mut pending = Vec::from_iter(sources.map(|name| (name.clone(), root.join(name))));
        while let Some((name, original)) = pending.pop() {
            let added = copy.follow_includes(root, &name, &original)?;
            pending.extend(added.into_iter().filter(|(name, _)| name.ends_with(".rs")));
        }
        Ok(copy)
    }

    /// `prefix` is the way to `folder` from the root of the crate.
    fn folder(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let depth = prefix.matches('/').count();
        ensure!(depth <= DEEPEST_FOLDER, "its folders nest more than {DEEPEST_FOLDER} deep");
        for entry in fs::read_dir(folder)? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let Some(name) = name.to_str().filter(|name| !name.contains(char::is_control)) else {
                bail!("`{}` has a name that is not plain text", path.display());
            };
            if name.starts_with('.') || (depth == 0 && LEFT_BEHIND.contains(&name)) {
                continue;
            }
            // Another crate, or a target folder, is no part of this one.
            let is_apart =
                ["Cargo.toml", "CACHEDIR.TAG", ".brokersmith-lock"].map(|it| path.join(it));
            if path.is_file() {
                self.file(&path, format!("{prefix}{name}"))?;
            } else if path.is_dir() && !is_apart.iter().any(|sign| sign.exists()) {
                self.folder(&path, &format!("{prefix}{name}/"))?;
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path, name: String) -> Result<()> {
        self.bytes += fs::metadata(path)?.len();
        ensure!(self.bytes <= MOST_BYTES, "it holds over {}MiB", MOST_BYTES >> 20);
        let bytes = fs::read(path).with_context(|| format!("cannot read `{}`", path.display()))?;
        self.files.insert(name, bytes);
        Ok(())
    }

    /// Adds the files that the source `name` includes, and gives the new ones with their originals.
    /// A path that leaves the crate is rewritten to one within the copy.
    fn follow_includes(
        &mut self,
        root: &Path,
        name: &str,
        original: &Path,
    ) -> Result<Vec<(String, PathBuf)>> {
        let Ok(mut code) = String::from_utf8(self.files[name].clone()) else { return Ok(vec![]) };
        let mut added = Vec::new();
        // From the end, so that a rewritten path moves none that is still to come.
        for include in includes::find(&code).into_iter().rev().filter(|it| it.is_whole) {
            let (start, folder) = match include.is_from_root {
                true => (root, ""),
                false => (original.parent().unwrap_or(root), paths::folder_of(name)),
            };
            // A missing file may be for another platform. If it is not, rustc will say so.
            let path = start.join(&include.path).canonicalize();
            let Some(path) = path.ok().filter(|path| path.is_file()) else { continue };
            let inside = paths::join(folder, &include.path).filter(|_| start.starts_with(root));
            let target = match inside {
                Some(target) => target,
                None => {
                    let target = self.name_outside(&path)?;
                    let mut spelled = format!("{:?}", format!("/{target}"));
                    if !include.is_from_root {
                        spelled = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), {spelled})"#);
                    }
                    code.replace_range(include.place, &spelled);
                    target
                }
            };
            if !self.files.contains_key(&target) {
                self.file(&path, target.clone())?;
                added.push((target.clone(), path.clone()));
            }
            self.included.insert(path, target);
        }
        self.files.insert(name.to_owned(), code.into());
        Ok(added)
    }

    /// A number keeps files of one name apart, and tells nothing of the user's folders.
    fn name_outside(&self, path: &Path) -> Result<String> {
        let name = paths::text(path.file_name().unwrap_or_default().as_ref())?;
        ensure!(!name.contains(char::is_control), "{path:?} has a name that is not plain text");
        let new = || format!("{OUTSIDE}/{}/{name}", self.included.len());
        Ok(self.included.get(path).cloned().unwrap_or_else(new))
    }
}
