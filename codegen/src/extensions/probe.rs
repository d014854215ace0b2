//! A probe is a program that prints what one extension exports. Only rustc can tell, since a list
//! of exports is made of constants that macros have written.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};
use toml::Table;

use super::carry::Carried;
use crate::cargo::{self, Outcome};
use crate::emit::{Files, carried, manifest};
use crate::{digest, folder, lock, terminal};

const PACKAGE: &str = "brokersmith-probe";

/// The most errors of rustc's that a diagnostic repeats.
const MOST_ERRORS: usize = 5;

pub(super) struct Probed {
    /// JSON, for the model.
    pub exports: String,
    pub lock: String,
    /// The Cargo features that the runtime was built with, one on each line.
    pub runtime_features: String,
}

/// Builds and runs the probe of `dependency`, or reads the outcome from a cache. `key` is its name in
/// the probe's manifest, and `name` that in messages. `copy` is empty unless it has a path.
pub(super) fn exports(
    (key, name): (&str, &str),
    dependency: &Table,
    copy: &Carried,
    target_dir: &Path,
    offline: bool,
) -> Result<Probed> {
    let mut files: Files = carried::whole()?.into_iter().chain(copy.files.clone()).collect();
    let dependencies = BTreeMap::from([(key.to_owned(), dependency.clone())]);
    files.insert("Cargo.toml".to_owned(), manifest::of_probe(PACKAGE, &dependencies).into());
    files.insert("src/main.rs".to_owned(), main(key).into());
    files.insert(lock::FILE.to_owned(), lock::merged(&copy.pins, &lock::carried()?)?.into());
    let stamp = digest::of_files(&files);

    let home = target_dir.join("probes");
    let kept =
        ["json", "lock", "features"].map(|ending| home.join(format!("{name}-{stamp}.{ending}")));
    let recall = || {
        let [exports, lock, features] = kept.each_ref().map(|path| fs::read_to_string(path).ok());
        Some(Probed { exports: exports?, lock: lock?, runtime_features: features? })
    };
    if let Some(probed) = recall() {
        return Ok(probed);
    }
    let _turn = folder::wait_for_turn(&home)?;
    if let Some(probed) = recall() {
        return Ok(probed);
    }
    terminal::status("Probing", format_args!("the extension `{name}` for what it exports"));
    // All probes have one folder, in which the runtime stays as it is and is compiled once.
    let probed = run(&files, copy, &home.join("crate"), target_dir, offline)?;
    folder::replace(&kept[0], &probed.exports)?;
    folder::replace(&kept[1], &probed.lock)?;
    folder::replace(&kept[2], &probed.runtime_features)?;
    Ok(probed)
}

fn main(name: &str) -> String {
    let items = format!("{}::brokersmith_exports::ITEMS", name.replace('-', "_"));
    let json = format!("brokersmith_runtime::wiring::describe_exports({items})");
    format!("fn main() {{\n    print!(\"{{}}\", {json});\n}}\n")
}

fn run(
    files: &Files,
    copy: &Carried,
    folder: &Path,
    target_dir: &Path,
    offline: bool,
) -> Result<Probed> {
    let reword = |message: &str| copy.origins.restore(message, folder);
    folder::write(files, folder)?;
    // Offline, Cargo would settle for whichever version or commit of an extension it has seen.
    let is_local = !copy.files.is_empty();
    let settled = lock::settle(folder, &copy.pins, &lock::carried()?, || {
        if is_local && cargo::settle_lock(folder, true).is_ok() {
            return Ok(());
        }
        cargo::settle_lock(folder, offline).map_err(|why| anyhow!(reword(&format!("{why:#}"))))
    });
    settled.context("Cargo cannot resolve it")?;
    let lock = fs::read_to_string(folder.join(lock::FILE))?;
    lock::check_one_runtime(&lock)?;

    match cargo::build_for_host(folder, target_dir, offline, reword)? {
        Outcome::Built { binary, runtime_features } => {
            let exports = cargo::output(&mut Command::new(binary)).context("its probe failed")?;
            Ok(Probed { exports, lock, runtime_features: runtime_features.join("\n") })
        }
        Outcome::Failed(errors) if errors.iter().any(|it| lacks_exports(it)) => bail!(
            "it exports nothing\nlist its plug-ins and event types in \
             `brokersmith_runtime::export!(…);`, at the root of its library"
        ),
        Outcome::Failed(errors) if errors.is_empty() => {
            bail!("it does not compile; Cargo has printed why")
        }
        Outcome::Failed(errors) => {
            let shown = errors[..errors.len().min(MOST_ERRORS)].concat();
            bail!("it does not compile\n{}", shown.trim_end())
        }
    }
}

/// Whether an error of rustc's is that the probe's own line names nothing.
fn lacks_exports(error: &str) -> bool {
    error.starts_with("error[E0433]") && error.contains("::brokersmith_exports::ITEMS")
}
