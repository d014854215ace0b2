//! Learns what the extensions of a product file export, and gathers what its crate needs of them.

mod carry;
mod copy;
mod manifest;
pub(crate) mod module;
mod origins;
mod probe;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use brokersmith_model::{Extension, Model, Source};
use toml::Table;

use self::carry::Carrier;
use crate::emit::{Files, MACROS, RUNTIME, rust};
use crate::lock::{self, Pins};
use crate::parsers;

/// What extensions add to a generated crate.
#[derive(Default)]
pub(crate) struct Extensions {
    /// Its dependencies on them, by name.
    pub dependencies: BTreeMap<String, Table>,
    /// The copies of those that are given by a path, and of their own path dependencies.
    pub files: Files,
    /// The lock file of each probe, so that the crate is built from the versions that were probed.
    pub locks: Vec<String>,
    /// What the lock files of path extensions pin.
    pub pins: Pins,
    /// The Cargo features that they turn on in the runtime.
    pub runtime_features: BTreeSet<String>,
    /// The files and folders whose change calls for a new probe.
    pub watched: Vec<PathBuf>,
}

/// The model that the product `file`, whose text is `source`, is to be checked against.
/// Probes are built in `target_dir`.
pub(crate) fn load(
    file: &Path,
    source: &Source,
    target_dir: &Path,
    offline: bool,
) -> Result<(Model, Extensions)> {
    let base = file.parent().unwrap_or(Path::new(""));
    let mut all = Extensions::default();
    let mut carrier = Carrier::default();
    let mut add = |extension: &Extension| {
        let Extension { name, dependency, .. } = extension;
        check_name(name)?;
        let mut dependency = dependency.clone();
        let carried = carrier.relocate(name, &mut dependency, base)?;
        let probed = probe::exports((name, name), &dependency, &carried, target_dir, offline)?;
        all.dependencies.insert(name.clone(), dependency);
        all.files.extend(carried.files);
        all.pins = lock::layered(&all.pins, &carried.pins);
        all.runtime_features.extend(carried.runtime_features);
        all.runtime_features.extend(probed.runtime_features.lines().map(str::to_owned));
        all.watched.extend(carried.watched);
        all.locks.push(probed.lock);
        anyhow::Ok(probed.exports)
    };
    let model =
        parsers::model()?.extended_by(source, |it| add(it).map_err(|why| format!("{why:#}")))?;
    Ok((model, all))
}

fn check_name(name: &str) -> Result<()> {
    let is_ours = [RUNTIME, MACROS].iter().any(|it| rust::snake_case(it) == rust::snake_case(name));
    ensure!(
        rust::can_name_crate(&name.replace('-', "_")) && !is_ours,
        "generated code cannot call a crate so; choose another key, and add `package = \"{name}\"`"
    );
    Ok(())
}
