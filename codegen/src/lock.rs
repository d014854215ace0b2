//! The generated crate's `Cargo.lock`.
//!
//! The generator carries the pins of its whole workspace, where features of shared dependencies
//! are merged. Only Cargo can say which of them a product needs, so Cargo prunes them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;
use std::{fs, slice};

use anyhow::{Context, Result, bail};
use brokersmith_runtime::wiring;
use toml::{Table, Value};

use crate::emit::{Files, MACROS, RUNTIME, VERSION};
use crate::{cargo, terminal};

pub(crate) const FILE: &str = "Cargo.lock";

/// The entries of a lock file.
pub(crate) type Pins = Vec<Value>;

/// The lock file for `files`. The pins of the extensions' `own` lock files come first, then those of
/// one that is in `out`, then the generator's and those of the lock files of `probes`.
pub(crate) fn resolve(
    files: &Files,
    own: &Pins,
    probes: &[String],
    out: &Path,
    offline: bool,
) -> Result<String> {
    let path = out.join(FILE);
    let found = match fs::read_to_string(&path) {
        Ok(text) => Some(text),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            None
        }
        Err(error) => return Err(error).context(format!("cannot read `{}`", path.display())),
    };
    let pins = pins(found.as_deref().unwrap_or_default(), probes).with_context(|| {
        format!("cannot keep the pins of `{}`; mend or delete it", path.display())
    })?;

    // Cargo works on a copy, since nothing in `out` may change until all of it is known to be ours.
    let stage = tempfile::tempdir().context("cannot create a temporary folder")?;
    for (name, bytes) in files {
        let path = stage.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(stage.path()))?;
        fs::write(&path, bytes).with_context(|| format!("cannot write `{}`", path.display()))?;
    }
    let settled = settle(stage.path(), own, &pins, || {
        let settled = cargo::settle_lock(stage.path(), true);
        if settled.is_err() && !offline { cargo::settle_lock(stage.path(), false) } else { settled }
    });
    if let Err(error) = settled {
        terminal::warning(format_args!(
            "{FILE} has its pins, but may need a build without `--locked` to complete it: {error:#}"
        ));
        return found.map_or_else(|| merged(own, &pins), Ok);
    }
    let lock = fs::read_to_string(stage.path().join(FILE))?;
    check_one_runtime(&lock)?;
    Ok(lock)
}

/// Gives the crate in `folder` a lock file of the extensions' `own` pins and then of `others`, and
/// has Cargo `complete` it. If their pins do not fit the others, they give way, with a warning.
pub(crate) fn settle(
    folder: &Path,
    own: &Pins,
    others: &Pins,
    complete: impl Fn() -> Result<()>,
) -> Result<()> {
    let attempt = |first, second| {
        fs::write(folder.join(FILE), merged(first, second)?)?;
        complete()
    };
    match attempt(own, others) {
        Err(conflict) if !own.is_empty() && attempt(others, own).is_ok() => {
            let conflict = conflict.to_string();
            let headline = conflict.lines().next().unwrap_or_default();
            terminal::warning(format_args!(
                "an extension's {FILE} gives way to the runtime's pins; \
                 `cargo update` in its folder may mend that: {headline}"
            ));
            Ok(())
        }
        outcome => outcome,
    }
}

/// What the lock file of an extension pins for the package `name`. What only the runtime needs is
/// left to the generator.
pub(crate) fn pins_of(name: &str, lock: &str) -> Result<Pins> {
    let mut packages = packages(lock)?;
    packages.retain(|package| ![RUNTIME, MACROS].contains(&text(package, "name")));
    let is_root = |it: &&Value| text(it, "name") == name && it.get("source").is_none();
    let Some(root) = packages.iter().find(is_root) else { return Ok(Pins::new()) };
    let root = format!("{name} {}", text(root, "version"));
    let mut reached = reached_from(&root, packages);
    reached.retain(|package| package.get("source").is_some());
    Ok(reached)
}

/// Fails if a build would hold a runtime beside the vendored one, whose types would not match.
pub(crate) fn check_one_runtime(lock: &str) -> Result<()> {
    let packages = packages(lock)?;
    let is_other = |it: &&Value| text(it, "name") == RUNTIME && it.get("source").is_some();
    let Some(other) = packages.iter().find(is_other) else { return Ok(()) };
    let (version, source) = (text(other, "version"), text(other, "source"));
    bail!(
        "a second copy of the runtime would be built: {RUNTIME} {version} from {source}\n\
         a crate that is not given by a path must depend on `{RUNTIME} = \"{VERSION}\"`, \
         with no `git` or `path`"
    )
}

/// The packages of a lock file.
pub(crate) fn names(lock: &str) -> Result<Vec<String>> {
    Ok(packages(lock)?.iter().map(|package| text(package, "name").to_owned()).collect())
}

/// The packages that a generated crate may come to hold.
pub(crate) fn carried_names() -> Result<Vec<String>> {
    Ok(carried()?.iter().map(|package| text(package, "name").to_owned()).collect())
}

/// All that `found` pins, and the pins of the generator and `probes` for the rest.
pub(crate) fn pins(found: &str, probes: &[String]) -> Result<Pins> {
    let mut rest = carried()?;
    for lock in probes {
        for package in packages(lock)? {
            let is_same =
                |it: &Value| ["name", "version"].iter().all(|key| it.get(key) == package.get(key));
            if !rest.iter().any(is_same) {
                rest.push(package);
            }
        }
    }
    Ok(layered(&packages(found)?, &rest))
}

/// A lock file of `first`, and of `second` for the rest.
pub(crate) fn merged(first: &Pins, second: &Pins) -> Result<String> {
    let packages = layered(first, second).into();
    Ok(toml::to_string(&BTreeMap::from([("version", Value::Integer(4)), ("package", packages)]))?)
}

/// `first`, and `second` for the packages that it does not pin.
pub(crate) fn layered(first: &Pins, second: &Pins) -> Pins {
    let is_fetched = |package: &&Value| package.get("source").is_some();
    let taken = BTreeSet::from_iter(first.iter().filter(is_fetched).map(series));
    let rest = second.iter().filter(|package| !taken.contains(&series(package)));
    first.iter().chain(rest).filter(is_fetched).cloned().collect()
}

/// A name, and the start of the versions of which a build can hold only one.
fn series(package: &Value) -> (&str, Vec<&str>) {
    let numbers = text(package, "version").split('.');
    let zeros = numbers.clone().take_while(|number| *number == "0").count();
    (text(package, "name"), numbers.take(zeros + 1).collect())
}

/// The runtime and all that it depends on, as the generator's own lock file has them.
pub(crate) fn carried() -> Result<Pins> {
    Ok(reached_from(RUNTIME, packages(wiring::LOCK)?))
}

fn reached_from(root: &str, mut rest: Pins) -> Pins {
    let mut reached = Vec::new();
    let mut wanted = vec![root.to_owned()];
    while let Some(reference) = wanted.pop() {
        // A reference is a name, which a version may follow.
        let is_meant = |package: &Value| {
            let identity = [text(package, "name"), text(package, "version")];
            reference.split(' ').zip(identity).all(|(given, actual)| given == actual)
        };
        if let Some(index) = rest.iter().position(is_meant) {
            let package = rest.remove(index);
            let dependencies = list(package.get("dependencies")).filter_map(Value::as_str);
            wanted.extend(dependencies.map(str::to_owned));
            reached.push(package);
        }
    }
    reached.sort_by(|a, b| text(a, "name").cmp(text(b, "name")));
    reached
}

/// The entries of a lock file. Each names its dependencies with their versions, since a name alone
/// would be ambiguous once the entries of another file have joined them.
fn packages(lock: &str) -> Result<Pins> {
    let mut packages = Vec::from_iter(list(lock.parse::<Table>()?.get("package")).cloned());
    let in_full = BTreeMap::from_iter(packages.iter().map(|it| {
        let name = text(it, "name");
        (name.to_owned(), format!("{name} {}", text(it, "version")))
    }));
    let lists = packages.iter_mut().filter_map(|it| it.get_mut("dependencies")?.as_array_mut());
    for reference in lists.flatten() {
        if let Some(full) = reference.as_str().and_then(|name| in_full.get(name)) {
            *reference = full.as_str().into();
        }
    }
    Ok(packages)
}

fn list(value: Option<&Value>) -> slice::Iter<'_, Value> {
    value.and_then(Value::as_array).map(|items| items.iter()).unwrap_or_default()
}

fn text<'a>(package: &'a Value, key: &str) -> &'a str {
    package.get(key).and_then(Value::as_str).unwrap_or_default()
}
