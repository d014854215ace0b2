//! Rewrites an extension's manifest so that it leans on nothing outside a generated crate.
//!
//! `cargo metadata` would resolve inheritance, but it refuses a crate that lies inside a workspace
//! without being a member, which is a perfectly good dependency.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use semver::VersionReq;
use toml::{Table, Value};

use crate::digest::stamped;
use crate::emit::{MACROS, RUNTIME, VERSION};
use crate::{lock, paths};

/// The tables that matter in a dependency.
const KEPT: [&str; 6] = ["package", "lib", "features", "target", KINDS[0], KINDS[1]];
const KINDS: [&str; 2] = ["dependencies", "build-dependencies"];

/// The manifest in `folder`, with what it inherits, and without what only its own tests need.
/// Each dependency is a table.
pub(super) fn standalone(folder: &Path) -> Result<Table> {
    let mut manifest = read(folder)?;
    let root = workspace_root(folder, &manifest);
    let inherit = |table: &str, key: &str| {
        let root = root.as_ref().context("it is in no workspace")?;
        let workspace = read(root)?.remove("workspace");
        let value = workspace.as_ref().and_then(|it| it.get(table)?.get(key)).cloned();
        anyhow::Ok((value.context("its workspace does not have that")?, root))
    };
    let inherit = |table: &str, key: &str| {
        inherit(table, key).with_context(|| format!("`{}` inherits `{key}`", folder.display()))
    };
    manifest.retain(|key, _| KEPT.contains(&key));
    let package = manifest.get_mut("package").and_then(Value::as_table_mut);
    let package = package.with_context(|| format!("`{}` holds no package", folder.display()))?;
    package.retain(|key, _| !["workspace", "readme", "license-file", "default-run"].contains(&key));
    for (key, value) in package.iter_mut().filter(|(key, _)| *key != "metadata") {
        if value.get("workspace").is_some() {
            *value = inherit("package", key)?.0;
        }
    }
    for (_, platform) in tables(manifest.get_mut("target")) {
        platform.retain(|key, _| KINDS.contains(&key));
    }

    let mut names = BTreeSet::new();
    for (name, value) in lists(&mut manifest).into_iter().flatten() {
        let mut keys = in_full(value.clone());
        if keys.remove("workspace").is_some() {
            let (shared, root) = inherit("dependencies", name)?;
            keys = merged(in_full(shared), keys, root)?;
        }
        *value = keys.into();
        names.insert(name.clone());
    }
    // A feature may pass itself on to a dev-dependency, which is gone.
    let features = manifest.get_mut("features").and_then(Value::as_table_mut);
    for list in features.into_iter().flatten().filter_map(|(_, list)| list.as_array_mut()) {
        list.retain(|item| {
            let passed_on = item.as_str().and_then(|item| item.split_once('/'));
            passed_on.is_none_or(|(to, _)| names.contains(to.trim_end_matches('?')))
        });
    }
    manifest.insert("workspace".to_owned(), Table::new().into());
    Ok(manifest)
}

pub(super) fn name(manifest: &Table) -> Result<String> {
    let name = manifest.get("package").and_then(|package| package.get("name")?.as_str());
    let is_valid = |name: &&str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
    };
    Ok(name.filter(is_valid).context("its package has no valid name")?.to_owned())
}

/// Ends the version in a digest, which keeps builds apart in a shared target folder.
pub(super) fn stamp(manifest: &mut Table, digest: &str) {
    if let Some(Value::Table(package)) = manifest.get_mut("package") {
        let version = package.get("version").and_then(Value::as_str).unwrap_or("0.0.0");
        package.insert("version".to_owned(), stamped(version, digest).into());
    }
}

/// All the dependencies of a [`standalone`] manifest.
pub(super) fn dependencies(manifest: &mut Table) -> impl Iterator<Item = (&String, &mut Table)> {
    let all = lists(manifest).into_iter().flatten();
    all.filter_map(|(name, keys)| Some((name, keys.as_table_mut()?)))
}

/// If this dependency of `package` is the runtime or its macros, from whatever source, makes it the
/// vendored copy. The types of a second copy would be foreign to the broker.
pub(super) fn point_at_runtime(package: &str, name: &str, keys: &mut Table) -> Result<bool> {
    let folder = match keys.get("package").and_then(Value::as_str).unwrap_or(name) {
        RUNTIME => "runtime",
        MACROS => "macros",
        _ => return Ok(false),
    };
    if let Some(wanted) = keys.get("version").and_then(Value::as_str) {
        let requirement: VersionReq = (wanted.parse())
            .with_context(|| format!("`{package}` asks for `{name}` \"{wanted}\""))?;
        ensure!(
            requirement.matches(&VERSION.parse()?),
            "`{package}` needs {RUNTIME} {wanted}, but this Brokersmith carries {VERSION}, \
             and a broker can hold only one"
        );
    }
    keys.retain(|key, _| !["git", "branch", "tag", "rev", "registry"].contains(&key));
    keys.insert("path".to_owned(), format!("../../{folder}").into());
    Ok(true)
}

/// The lock file that is in `folder`, or else that of its workspace.
pub(super) fn lock_file(folder: &Path) -> Option<PathBuf> {
    let root = workspace_root(folder, &read(folder).ok()?);
    let mut places = [folder].into_iter().chain(root.as_deref()).map(|it| it.join(lock::FILE));
    places.find(|path| path.is_file())
}

fn read(folder: &Path) -> Result<Table> {
    let path = folder.join("Cargo.toml");
    let text = fs::read_to_string(&path);
    let text = text.with_context(|| format!("cannot read `{}`", path.display()))?;
    text.parse().with_context(|| format!("`{}` is not valid", path.display()))
}

fn workspace_root(folder: &Path, manifest: &Table) -> Option<PathBuf> {
    let named = manifest.get("package").and_then(|package| package.get("workspace")?.as_str());
    let start = fs::canonicalize(folder.join(named.unwrap_or("."))).ok()?;
    let is_root = |folder: &&Path| read(folder).is_ok_and(|it| it.contains_key("workspace"));
    start.ancestors().find(is_root).map(Path::to_owned)
}

fn in_full(dependency: Value) -> Table {
    match dependency {
        Value::Table(keys) => keys,
        version => Table::from_iter([("version".to_owned(), version)]),
    }
}

/// A dependency of the workspace at `root`, with what a member adds to it.
fn merged(mut shared: Table, own: Table, root: &Path) -> Result<Table> {
    if let Some(Value::String(path)) = shared.get_mut("path") {
        *path = paths::text(&root.join(&*path))?.to_owned();
    }
    for (key, value) in own {
        match (shared.get_mut(&key), value) {
            (Some(Value::Array(features)), Value::Array(more)) => features.extend(more),
            (_, value) => drop(shared.insert(key, value)),
        }
    }
    Ok(shared)
}

/// Each table of dependencies, for any platform.
fn lists(manifest: &mut Table) -> Vec<&mut Table> {
    let mut found = Vec::new();
    for (key, value) in manifest {
        if key == "target" {
            found.extend(tables(Some(value)).flat_map(|(_, platform)| lists(platform)));
        } else if KINDS.contains(&key.as_str()) {
            found.extend(value.as_table_mut());
        }
    }
    found
}

fn tables(parent: Option<&mut Value>) -> impl Iterator<Item = (&String, &mut Table)> {
    let entries = parent.and_then(Value::as_table_mut).into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key, value.as_table_mut()?)))
}
