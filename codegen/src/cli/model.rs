//! `model`: analyses of feature models, and samples of our own.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use brokersmith_model::uvl::{self, Analysis, Document};
use brokersmith_model::{Feature, Model, Source};
use brokersmith_runtime::wiring::parse_duration;
use serde_json::json;

use super::build;
use crate::cargo::BuildOptions;
use crate::extensions::Extensions;
use crate::{draft, parsers, terminal};

#[derive(clap::Subcommand)]
pub(super) enum Task {
    /// Report a UVL model's core, dead and false-optional features, and count its configurations
    Analyze {
        /// The model [default: Brokersmith's own]
        #[arg(value_name = "FILE.uvl")]
        file: Option<PathBuf>,
        /// Print the outcome as JSON
        #[arg(long)]
        json: bool,
        /// How long counting may take before the number is reported as unknown
        #[arg(long, value_name = "DURATION", default_value = "8s")]
        #[arg(value_parser = |text: &str| parse_duration(text).map_err(|why| why.to_string()))]
        time_limit: Duration,
    },
    /// Print Brokersmith's feature model
    Export {
        /// UVL, or a diagram for Graphviz
        #[arg(long, value_enum, default_value = "uvl")]
        format: Format,
    },
    /// List a few products that have every allowed pair of features, on and off
    Sample {
        /// List each feature with only what it requires instead
        #[arg(long)]
        each: bool,
        /// Also write a product file for each into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Build the smallest product with and without each feature, and print the difference in bytes
    #[command(hide = true)]
    Costs {
        /// The features to measure [default: all]
        features: Vec<String>,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Uvl,
    Dot,
}

pub(super) fn run(task: Task) -> Result<()> {
    let model = parsers::model()?;
    match task {
        Task::Analyze { file, json, time_limit } => {
            let analysis = read(&model, file.as_deref())?.analyze(time_limit);
            terminal::print(&if json { as_json(&analysis) } else { for_people(&analysis) })
        }
        Task::Export { format: Format::Uvl } => terminal::print(&uvl::export(&model)),
        Task::Export { format: Format::Dot } => terminal::print(&uvl::diagram(&model)),
        Task::Sample { each, out } => sample(&model, each, out.as_deref()),
        Task::Costs { features } => costs(&model, &features),
    }
}

fn read(model: &Model, file: Option<&Path>) -> Result<Document> {
    let text_of = |path: &Path| {
        fs::read_to_string(path).with_context(|| format!("cannot read `{}`", path.display()))
    };
    let text = file.map_or_else(|| Ok(uvl::export(model)), text_of)?;
    let file = file.unwrap_or(Path::new("model.uvl"));
    // `parts.Engine` is `parts/Engine.uvl`, beside the file that imports it.
    let beside =
        |path: PathBuf, model: &&str| path.with_file_name(model.replace('.', "/") + ".uvl");
    let imports = |trail: &[&str]| {
        text_of(&trail.iter().fold(file.to_owned(), beside)).map_err(|why| format!("{why:#}"))
    };
    Document::read(&text, &imports).with_context(|| format!("cannot analyse `{}`", file.display()))
}

fn count_of(analysis: &Analysis) -> &str {
    analysis.configurations.as_deref().unwrap_or("unknown")
}

fn as_json(analysis: &Analysis) -> String {
    let Analysis { features, constraints, core, dead, false_optional, .. } = analysis;
    let outcome = json!({
        "features": features, "constraints": constraints, "core": core, "dead": dead,
        "false_optional": false_optional, "configurations": count_of(analysis),
    });
    format!("{outcome:#}")
}

fn for_people(analysis: &Analysis) -> String {
    let Analysis { features, constraints, core, dead, false_optional, configurations } = analysis;
    let advice =
        if configurations.is_none() { "; a longer `--time-limit` may find it" } else { "" };
    let mut text = format!("Features: {features}\nConstraints: {constraints}\n");
    text += &format!("Configurations: {}{advice}\n", count_of(analysis));
    for (title, names) in [("Core", core), ("Dead", dead), ("False-optional", false_optional)] {
        text += &format!("{title}: {}\n", names.len());
        text.extend(names.iter().map(|name| format!("  {}\n", name.escape_debug())));
    }
    text
}

fn sample(model: &Model, each: bool, out: Option<&Path>) -> Result<()> {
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
fn costs(model: &Model, names: &[String]) -> Result<()> {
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
