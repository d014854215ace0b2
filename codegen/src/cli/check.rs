//! `check`, and the loading of a product file that other commands begin with.

use std::path::Path;

use anyhow::Result;
use brokersmith_model::{Checked, Feature, Level, Model, Product, Source};
use serde_json::json;

use crate::extensions::{self, Extensions};
use crate::{cargo, cases, input, terminal};

/// A product file, and the model that its extensions have joined.
pub(super) struct Opened<'f> {
    file: &'f Path,
    source: Source,
    pub model: Model,
    pub extensions: Extensions,
}

impl<'f> Opened<'f> {
    pub fn new(file: &'f Path, offline: bool) -> Result<Self> {
        let source = input::product_file(file)?;
        let (model, extensions) =
            extensions::load(file, &source, &cargo::shared_target_dir()?, offline)?;
        Ok(Self { file, source, model, extensions })
    }

    /// The product that the file describes. Its errors and warnings are shown.
    pub fn product(&self) -> Result<Product<'_>> {
        self.product_showing(Level::Warning)
    }

    fn product_showing(&self, least: Level) -> Result<Product<'_>> {
        let Checked { product, diagnostics, .. } = self.model.check(&self.source);
        for diagnostic in diagnostics.iter().filter(|diagnostic| diagnostic.level() <= least) {
            terminal::say(format_args!("{}\n", diagnostic.render(&self.source, true)));
        }
        product.ok_or_else(|| input::invalid_product(self.file))
    }
}

pub(super) fn test(file: &Path) -> Result<()> {
    let opened = Opened::new(file, false)?;
    cases::run(&opened.product()?, &file.display().to_string(), opened.source.text())
}

pub(super) fn for_people(file: &Path) -> Result<()> {
    let opened = Opened::new(file, false)?;
    let (model, product) = (&opened.model, opened.product_showing(Level::Note)?);
    let mut lines = vec![format!("`{}` is a valid product:", product.name())];
    for dimension in model.dimensions() {
        let features = model.features_of(dimension).filter(|feature| product.has(feature));
        let names: Vec<_> = features.map(|feature| feature.name.as_str()).collect();
        if !names.is_empty() {
            lines.push(format!("  {:<13} {}", dimension.name, names.join(", ")));
        }
    }
    // The order of built-in features among themselves is not the user's concern.
    let is_shown =
        |members: &[&Feature]| members.len() > 1 && members.iter().any(|it| it.origin.is_some());
    for (role, members) in product.chains().filter(|(_, members)| is_shown(members)) {
        let names: Vec<_> = members.iter().map(|feature| feature.name.as_str()).collect();
        lines.push(format!("The chain `{role}` is {}.", names.join(", then ")));
    }
    terminal::print(&lines.join("\n"))
}

/// Prints JSON whatever goes wrong, since a program is waiting for it.
pub(super) fn as_json(file: &Path) -> Result<()> {
    let diagnostic = |level: Level, message: String, (line, column): (usize, usize)| json!({ "level": level.to_string(), "message": message, "line": line, "column": column });
    let opened = Opened::new(file, false);
    let (product, diagnostics): (_, Vec<_>) = match &opened {
        Ok(Opened { source, model, .. }) => {
            let Checked { product, diagnostics, .. } = model.check(source);
            let diagnostics = (diagnostics.iter())
                .map(|it| diagnostic(it.level(), it.message(source), it.position(source)));
            (product, diagnostics.collect())
        }
        Err(error) => (None, vec![diagnostic(Level::Error, format!("{error:#}"), (1, 1))]),
    };
    let valid = product.is_some();
    let features: Vec<_> = product.iter().flat_map(Product::features).map(|it| &it.name).collect();
    let outcome = json!({ "valid": valid, "features": features, "diagnostics": diagnostics });
    terminal::print(&format!("{outcome:#}"))?;
    if valid { Ok(()) } else { Err(input::invalid_product(file)) }
}
