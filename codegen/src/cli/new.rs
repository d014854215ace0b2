//! `new`, and the products that ship inside the binary.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use brokersmith_model::Product;

use crate::terminal;

/// Copies of the repository's `products/`, which a package cannot reach. A test keeps them equal.
/// A product with a path extension is not offered, since its file alone would not do.
const SHIPPED: &[(&str, &str)] = &[
    ("minimal", include_str!("../../templates/products/minimal.toml")),
    ("mqtt", include_str!("../../templates/products/mqtt.toml")),
    ("durable", include_str!("../../templates/products/durable.toml")),
    ("content-router", include_str!("../../templates/products/content-router.toml")),
    ("monitor", include_str!("../../templates/products/monitor.toml")),
    ("notification-service", include_str!("../../templates/products/notification-service.toml")),
    ("gateway", include_str!("../../templates/products/gateway.toml")),
    ("factory", include_str!("../../templates/products/factory.toml")),
    ("home", include_str!("../../templates/products/home.toml")),
    ("web", include_str!("../../templates/products/web.toml")),
    ("tuple-space", include_str!("../../templates/products/tuple-space.toml")),
    ("plant", include_str!("../../templates/products/plant.toml")),
    ("awareness", include_str!("../../templates/products/awareness.toml")),
    ("collector", include_str!("../../templates/products/collector.toml")),
    ("cluster", include_str!("../../templates/products/cluster.toml")),
    ("peer-bus", include_str!("../../templates/products/peer-bus.toml")),
    ("full", include_str!("../../templates/products/full.toml")),
];

pub(super) fn shipped_names() -> impl Iterator<Item = &'static str> {
    SHIPPED.iter().map(|(name, _)| *name)
}

/// Writes a shipped product under a new name, which may come with a folder or with `.toml`.
pub(super) fn write(path: &Path, from: &str) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".toml").unwrap_or(&name);
    Product::check_name(name)
        .map_err(|why| anyhow!("`{}` cannot be a product's name: {why}", name.escape_debug()))?;
    let (_, template) =
        SHIPPED.iter().find(|(shipped, _)| *shipped == from).context("no such product")?;
    let text = template.replacen(&format!("name = \"{from}\""), &format!("name = \"{name}\""), 1);

    let path = path.with_file_name(format!("{name}.toml"));
    File::create_new(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot create `{}`", path.display()))?;
    terminal::status(
        "Created",
        format_args!("{0}; `brokersmith run {0}` starts it", path.display()),
    );
    Ok(())
}
