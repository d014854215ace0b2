//! The command line.

mod build;
mod check;
mod lookup;
mod model;
mod new;
mod samples;
mod scaffold;
mod workspace;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use brokersmith_model::{Model, Product};
use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use self::check::Opened;
use crate::cargo::BuildOptions;
use crate::{configure, extensions, infer, package, parsers, paths, terminal};

/// A compiler for message brokers: describe the broker you need, and get a binary of just that.
#[derive(Parser)]
#[command(name = "brokersmith", version)]
enum Command {
    /// Write a commented NAME.toml, starting from a shipped product, or else an extension crate
    New {
        /// The name of the product
        name: PathBuf,
        /// The shipped product to start from
        #[arg(long, value_name = "PRODUCT", default_value = "mqtt")]
        #[arg(value_parser = PossibleValuesParser::new(new::shipped_names()))]
        from: String,
        /// Write a crate for plug-ins into the folder NAME, instead of a product file
        #[arg(long, conflicts_with = "from")]
        extension: bool,
    },
    /// Validate a product file, and show the features that it resolves to
    Check {
        /// The product file
        file: PathBuf,
        /// Print the outcome as JSON
        #[arg(long)]
        json: bool,
    },
    /// Run the `[[test]]` cases of a product file against its rules, on a simulated clock
    Test {
        /// The product file
        file: PathBuf,
    },
    /// Write the broker's crate
    Generate {
        /// The product file
        file: PathBuf,
        /// The folder of the crate
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// Write nothing, and fail if the folder is not up to date
        #[arg(long)]
        check: bool,
    },
    /// Generate the crate, build it, and print the path of the binary
    Build {
        /// The product file
        file: PathBuf,
        /// The folder of the crate [default: within CARGO_TARGET_DIR, or else target/brokersmith]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Build for another platform, such as aarch64-unknown-linux-musl
        #[arg(long, value_name = "T")]
        target: Option<String>,
        #[command(flatten)]
        options: BuildOptions,
    },
    /// Compile an extension crate to a WebAssembly module, and print its path
    BuildPlugin {
        /// The folder of the crate
        #[arg(value_name = "CRATE")]
        path: PathBuf,
        /// Do not use the network
        #[arg(long)]
        offline: bool,
    },
    /// Build the broker and start it
    Run {
        /// The product file
        file: PathBuf,
        #[command(flatten)]
        options: BuildOptions,
        /// Flags for the broker; `-- --help` lists them
        #[arg(last = true)]
        flags: Vec<OsString>,
    },
    /// Build the broker, and write a tarball, a Debian package or a container image of it
    Package {
        /// The product file
        file: PathBuf,
        #[command(flatten)]
        request: package::Request,
        #[command(flatten)]
        options: BuildOptions,
    },
    /// List the features and their settings
    Features,
    /// Describe a feature, and say why a product has or lacks it
    Explain {
        /// The name of the feature
        feature: String,
        /// A product file
        file: Option<PathBuf>,
    },
    /// Print the smallest product file for a job, with the reason for each feature
    Infer(infer::Evidence),
    /// Edit a product file in a web page
    Configure {
        /// The product file, which need not exist yet
        file: PathBuf,
        /// The port on 127.0.0.1 [default: any free one]
        #[arg(long, default_value_t = 0, hide_default_value = true)]
        port: u16,
    },
    /// Analyse a UVL model, export our own, or sample its products
    #[command(subcommand)]
    Model(model::Task),
    /// Print the JSON Schema of product files, for editors
    Schema,
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    match execute(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn execute(command: Command) -> Result<()> {
    match command {
        Command::New { name, extension: true, .. } => scaffold::write(&name),
        Command::New { name, from, .. } => new::write(&name, &from),
        Command::Check { file, json: false } => check::for_people(&file),
        Command::Check { file, json: true } => check::as_json(&file),
        Command::Test { file } => check::test(&file),
        Command::Generate { file, out, check } => {
            let opened = Opened::new(&file, false)?;
            let task = if check { build::compare } else { build::generate };
            task(&opened.product()?, &opened.extensions, &out)
        }
        Command::Build { file, out, target, options } => {
            let opened = Opened::new(&file, options.offline)?;
            let (out, target) = (out.as_deref(), target.as_deref());
            let binary =
                build::build(&opened.product()?, &opened.extensions, out, target, options)?;
            terminal::print(paths::text(&binary)?)
        }
        Command::BuildPlugin { path, offline } => {
            terminal::print(paths::text(&extensions::module::build(&path, offline)?)?)
        }
        Command::Run { file, options, flags } => {
            let opened = Opened::new(&file, options.offline)?;
            build::run(&opened.product()?, &opened.extensions, options, &flags)
        }
        Command::Package { file, request, options } => {
            let opened = Opened::new(&file, options.offline)?;
            let product = opened.product()?;
            package::write(&product, &request, |target| {
                build::build(&product, &opened.extensions, None, target, options)
            })
        }
        Command::Features => terminal::print(&lookup::features(&parsers::model()?)),
        Command::Explain { feature, file: None } => explain(&parsers::model()?, &feature, None),
        Command::Explain { feature, file: Some(file) } => {
            let opened = Opened::new(&file, false)?;
            explain(&opened.model, &feature, Some(&opened.product()?))
        }
        Command::Infer(evidence) => infer::run(&evidence),
        Command::Configure { file, port } => configure::serve(&file, port),
        Command::Model(task) => model::run(task),
        Command::Schema => terminal::print(&parsers::model()?.schema()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "brokersmith", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))
        }
    }
}

fn explain(model: &Model, name: &str, product: Option<&Product>) -> Result<()> {
    let feature = model.feature(name).map_err(anyhow::Error::msg)?;
    terminal::print(&lookup::explain(model, feature, product))
}
