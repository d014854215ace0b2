//! `model`: analyses of feature models.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use brokersmith_model::Model;
use brokersmith_model::uvl::{self, Analysis, Document};
use brokersmith_runtime::wiring::parse_duration;
use serde_json::json;

use super::samples::{costs, sample, sizes};
use crate::{input, parsers, terminal};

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
    Costs {
        /// The features to measure [default: all]
        features: Vec<String>,
    },
    /// Build products, and print the size of each with its features
    Sizes {
        /// The product files
        #[arg(required = true)]
        files: Vec<PathBuf>,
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
        Task::Sizes { files } => sizes(&files),
    }
}

fn read(model: &Model, file: Option<&Path>) -> Result<Document> {
    let text_of = |path: &Path| input::text(path).map(|source| source.text().to_owned());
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
