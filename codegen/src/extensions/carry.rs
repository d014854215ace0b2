//! Copies crates that are given by a path, so that a generated crate builds without them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use super::copy::CrateFiles;
use super::manifest;
use super::origins::{FOLDER, Origins};
use crate::digest;
use crate::emit::Files;
use crate::lock::{self, Pins};

const MOST_CRATES: usize = 256;

/// What one line of `[extensions]` brings into a generated crate. It is empty without a path.
#[derive(Default)]
pub(super) struct Carried {
    /// The copies of the crate, and of those that it reaches by paths of its own.
    pub files: Files,
    pub origins: Origins,
    /// What its lock file pins.
    pub pins: Pins,
    /// The runtime's features that their manifests name, for any platform.
    pub runtime_features: Vec<String>,
    pub watched: Vec<PathBuf>,
}

#[derive(Default)]
pub(super) struct Carrier {
    /// The folder of each package that has been vendored.
    origins: BTreeMap<String, PathBuf>,
}

impl Carrier {
    /// If `dependency` has a path, points it at a copy.
    pub fn relocate(&mut self, name: &str, dependency: &mut Table, base: &Path) -> Result<Carried> {
        let mut carried = Carried::default();
        if let Some(path) = dependency.get("path").and_then(Value::as_str) {
            let path = base.join(path);
            let package = self.carry(&path, &mut carried, &mut BTreeSet::new())?;
            if let Some(file) = manifest::lock_file(&path) {
                let pins = || lock::pins_of(&package, &fs::read_to_string(&file)?);
                carried.pins =
                    pins().with_context(|| format!("cannot read `{}`", file.display()))?;
                carried.watched.push(file);
            }
            if package != name {
                dependency.entry("package").or_insert(package.as_str().into());
            }
            dependency.insert("path".to_owned(), format!("{FOLDER}/{package}").into());
        }
        Ok(carried)
    }

    /// Gives the name of the package.
    fn carry(
        &mut self,
        path: &Path,
        all: &mut Carried,
        seen: &mut BTreeSet<String>,
    ) -> Result<String> {
        let mut manifest = manifest::standalone(path)?;
        let (package, folder) = (manifest::name(&manifest)?, fs::canonicalize(path)?);
        let first = self.origins.entry(package.clone()).or_insert_with(|| folder.clone());
        ensure!(
            *first == folder,
            "two crates are called `{package}`: `{}` and `{}`",
            first.display(),
            folder.display()
        );
        if !seen.insert(package.clone()) {
            return Ok(package);
        }
        ensure!(seen.len() <= MOST_CRATES, "it reaches over {MOST_CRATES} crates by their paths");

        for (name, dependency) in manifest::dependencies(&mut manifest) {
            if manifest::point_at_runtime(&package, name, dependency)? {
                let features = dependency.get("features").and_then(Value::as_array);
                let features = features.into_iter().flatten().filter_map(Value::as_str);
                all.runtime_features.extend(features.map(str::to_owned));
                continue;
            }
            if let Some(Value::String(path)) = dependency.get_mut("path") {
                let carried = (self.carry(&folder.join(&*path), all, seen))
                    .with_context(|| format!("`{package}` depends on `{name}`"))?;
                *path = format!("../{carried}");
            }
        }
        let CrateFiles { mut files, included, .. } = CrateFiles::of(&folder)
            .with_context(|| format!("cannot carry `{}`", path.display()))?;
        files.insert("Cargo.toml".to_owned(), toml::to_string(&manifest)?.into());
        manifest::stamp(&mut manifest, &digest::of_files(&files));
        files.insert("Cargo.toml".to_owned(), toml::to_string(&manifest)?.into());

        let home = format!("{FOLDER}/{package}");
        all.files.extend(files.into_iter().map(|(name, bytes)| (format!("{home}/{name}"), bytes)));
        all.watched.extend(["Cargo.toml", "src"].map(|name| folder.join(name)));
        for (original, name) in included {
            all.origins.insert(format!("{home}/{name}"), &original);
            all.watched.push(original);
        }
        all.origins.insert(home, &folder);
        Ok(package)
    }
}
