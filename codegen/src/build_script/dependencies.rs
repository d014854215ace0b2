//! Whether a crate depends on all that a product's code names, and what to write if it does not.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use brokersmith_model::{Extension, Product};
use brokersmith_runtime::wiring;
use serde_json::Value as Json;
use toml::{Table, Value};

use crate::emit::{RUNTIME, VERSION, manifest};
use crate::tailor::Features;
use crate::{cargo, paths};

/// What a crate's manifest says under `[dependencies]`.
pub(super) struct Dependencies {
    /// As written, by the name that code knows each by.
    written: Table,
    /// The same as Cargo reads them, with what the workspace adds.
    resolved: Vec<Json>,
    /// The runtime's Cargo features that are on, directly or through others.
    enabled: Features,
}

impl Dependencies {
    pub fn of_crate(folder: &Path) -> Result<Self> {
        let name = env::var("CARGO_PKG_NAME").unwrap_or_default();
        let metadata = cargo::workspace(folder)?;
        let package = items(&metadata["packages"]).find(|package| package["name"] == name);
        let package = package.context("Cargo does not know the crate that it is building")?;
        let resolved = items(&package["dependencies"]).filter(|it| it["kind"].is_null());
        let manifest: Table = std::fs::read_to_string(folder.join("Cargo.toml"))?.parse()?;
        let written = manifest.get("dependencies").and_then(Value::as_table);
        let resolved = Vec::from_iter(resolved.cloned());
        let runtime = wiring::RUNTIME.manifest.parse()?;
        let listed = find(&resolved, RUNTIME).into_iter().flat_map(|it| texts(&it["features"]));
        let enabled = Features::of(&runtime, listed.chain(forwarded(package)));
        Ok(Self { written: written.cloned().unwrap_or_default(), resolved, enabled })
    }

    /// Whether the runtime has this Cargo feature.
    pub fn enables(&self, feature: &str) -> bool {
        self.enabled.has(feature)
    }

    /// Fails, with the lines to paste, unless the code of the product in the folder `base` would compile.
    pub fn check(&self, product: &Product, base: &Path) -> Result<()> {
        let mut lacking = manifest::runtime_features(product);
        lacking.retain(|feature| !self.enables(feature));
        let mut lines = Vec::new();
        if !lacking.is_empty() {
            lines.push(self.runtime_line(&lacking));
        }
        for extension in product.model().extensions().iter().filter(|it| !self.has(it)) {
            let mut keys = extension.dependency.clone();
            if let Some(Value::String(path)) = keys.get_mut("path") {
                *path = paths::text(&base.join(&path))?.to_owned();
            }
            lacking.push(&extension.name);
            lines.push(format!("{} = {}", extension.name, Value::Table(keys)));
        }
        ensure!(
            lines.is_empty(),
            "this crate's dependencies lack what `{}` needs ({}); \
             under `[dependencies]` in its Cargo.toml, write\n\n{}\n",
            product.name(),
            lacking.join(", "),
            lines.join("\n"),
        );
        Ok(())
    }

    /// Whether it depends on an extension, with the Cargo features that the product file gives it.
    fn has(&self, extension: &Extension) -> bool {
        let wanted = extension.dependency.get("features").and_then(Value::as_array);
        let mut wanted = wanted.into_iter().flatten().filter_map(Value::as_str);
        find(&self.resolved, &extension.name).is_some_and(|found| {
            wanted.all(|feature| texts(&found["features"]).any(|it| it == feature))
        })
    }

    /// The crate's line for the runtime, with all that it says now and the `lacking` features.
    fn runtime_line(&self, lacking: &[&str]) -> String {
        let mut keys = match self.written.get(RUNTIME) {
            Some(Value::Table(keys)) => keys.clone(),
            Some(version) => Table::from_iter([("version".to_owned(), version.clone())]),
            None => Table::from_iter([("version".to_owned(), format!("={VERSION}").into())]),
        };
        let mut features = match keys.remove("features") {
            Some(Value::Array(features)) => features,
            _ => Vec::new(),
        };
        features.extend(lacking.iter().copied().map(Value::from));
        let keys: String = keys.iter().map(|(key, value)| format!("{key} = {value}, ")).collect();
        format!("{RUNTIME} = {{ {keys}features = {} }}", Value::Array(features))
    }
}

/// The dependency that code knows as `name`.
fn find<'a>(resolved: &'a [Json], name: &str) -> Option<&'a Json> {
    resolved.iter().find(|it| it["rename"].as_str().or(it["name"].as_str()) == Some(name))
}

/// The runtime's features that the crate's own enabled features turn on.
fn forwarded(package: &Json) -> impl Iterator<Item = &str> {
    let is_on = |name: &str| {
        env::var_os(format!("CARGO_FEATURE_{}", name.to_uppercase().replace('-', "_"))).is_some()
    };
    let own = package["features"].as_object().into_iter().flatten();
    let entries = own.filter(move |(name, _)| is_on(name)).flat_map(|(_, list)| texts(list));
    entries
        .filter_map(|entry| entry.strip_prefix(RUNTIME)?.trim_start_matches('?').strip_prefix('/'))
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn texts(list: &Json) -> impl Iterator<Item = &str> {
    items(list).filter_map(Json::as_str)
}
