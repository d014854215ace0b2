//! `features` and `explain`: the model, as text for a terminal.

use brokersmith_model::{Feature, Model, Product, Setting};

pub(super) fn features(model: &Model) -> String {
    let mut lines = Vec::new();
    for dimension in model.dimensions() {
        lines.push(format!("{}: {}", dimension.name, dimension.description));
        let features = model.features_of(dimension);
        lines.extend(features.map(|it| format!("  {:<12} {}", it.name, it.description)));
        lines.push(String::new());
    }
    lines.push("Settings, with their defaults:".to_owned());
    lines.extend(model.settings().map(|(it, _)| format!("  {:<32} {}", it.name, it.default)));
    lines.push("\n`brokersmith explain FEATURE` describes a feature and its settings.".to_owned());
    lines.join("\n")
}

pub(super) fn explain(model: &Model, feature: &Feature, product: Option<&Product>) -> String {
    let Feature { name, dimension, description, .. } = feature;
    let mut text = format!("{name} ({dimension}): {description}\n");
    let mut section = |heading: &str, items: Vec<String>| {
        if !items.is_empty() {
            text += &format!("\n{heading}\n  {}\n", items.join("\n  "));
        }
    };
    section("Constraints:", model.constraints_on(feature).map(ToString::to_string).collect());
    section("Settings:", feature.settings.iter().map(|it| setting(it, product)).collect());
    if let Some(product) = product {
        let (verdict, reasons) = product.explain(feature);
        section(
            &format!("In the product `{}`:", product.name()),
            [vec![verdict], reasons].concat(),
        );
    }
    text
}

fn setting(setting: &Setting, product: Option<&Product>) -> String {
    let mut in_product = product.into_iter().flat_map(Product::settings);
    let value = in_product.find(|(other, _)| other.name == setting.name).map(|(_, value)| value);
    let value = value.unwrap_or(&setting.default);
    format!("{} = {value} ({})\n      {}", setting.name, setting.accepts(), setting.description)
}
