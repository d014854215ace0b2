//! Products that stand for others: the samples, and those that measure a feature's cost.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use brokersmith_model::{Feature, Model, Source};

use super::build;
use super::check::Opened;
use crate::cargo::BuildOptions;
use crate::extensions::Extensions;
use crate::{configure, draft, terminal};

pub(super) fn sample(model: &Model, each: bool, out: Option<&Path>) -> Result<()> {
    let products: Vec<(String, Vec<&Feature>)> = if each {
        model
            .features()
            .iter()
            .map(|it| (format!("only-{}", it.name), model.least_product_with(&[it])))
            .collect()
    } else {
        (1..).map(|number| format!("sample-{number:02}")).zip(model.pairwise_sample()).collect()
    };
    for (name, features) in products {
        if let Some(out) = out {
            let (path, text) =
                (out.join(&name).with_extension("toml"), draft::of(model, &name, &features));
            if fs::read_to_string(&path).is_ok_and(|there| there != text) {
                bail!("`{}` is in the way; choose an empty folder", path.display());
            }
            let written = fs::create_dir_all(out).and_then(|()| fs::write(&path, text));
            written.with_context(|| format!("cannot write `{}`", path.display()))?;
        }
        terminal::print(&format!(
            "{name}: {}",
            Vec::from_iter(features.iter().map(|it| &*it.name)).join(" ")
        ))?;
    }
    Ok(())
}

/// Prints what `configure/costs.tsv` holds.
pub(super) fn costs(model: &Model, names: &[String]) -> Result<()> {
    let size_of = |features: &[&Feature]| {
        let text = draft::of(model, "cost", features) + "\n[build]\noptimize = \"size\"\n";
        let product = model
            .check(&Source::new("cost.toml", text.as_bytes()))
            .product
            .context("no valid product")?;
        let binary =
            build::build(&product, &Extensions::default(), None, None, BuildOptions::default())?;
        anyhow::Ok(fs::metadata(binary)?.len())
    };
    let least = model.least_product_with(&[]);
    let base = size_of(&least)?;
    terminal::print(&format!("*\t{base}"))?;
    for feature in model.features().iter().filter(|it| names.is_empty() || names.contains(&it.name))
    {
        let size = size_of(&model.least_product_with(&[&least[..], &[feature]].concat()))?;
        terminal::print(&format!("{}\t{}", feature.name, size.saturating_sub(base)))?;
    }
    Ok(())
}

/// Prints what `configure/sizes.tsv` holds.
pub(super) fn sizes(files: &[PathBuf]) -> Result<()> {
    for file in files {
        let opened = Opened::new(file, false)?;
        let product = opened.product()?;
        let binary =
            build::build(&product, &opened.extensions, None, None, BuildOptions::default())?;
        terminal::print(&configure::measurement(&product, fs::metadata(binary)?.len()))?;
    }
    Ok(())
}
