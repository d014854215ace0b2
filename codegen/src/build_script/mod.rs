//! Compiles a product into an existing crate, from its build script.

mod dependencies;

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use anyhow::{Context, Result};
use brokersmith_model::{Checked, Level};

use self::dependencies::Dependencies;
use crate::emit::library;
use crate::{extensions, input, terminal};

/// Compiles a product file into the crate whose `build.rs` calls this.
///
/// `NAME.toml` becomes `NAME.rs` in `OUT_DIR`, which holds what the library of a generated crate
/// would. It is made again whenever the product file changes.
///
/// ```no_run
/// // In the `main` of build.rs:
/// brokersmith::compile("broker.toml");
/// ```
///
/// ```ignore
/// mod broker {
///     include!(concat!(env!("OUT_DIR"), "/broker.rs"));
/// }
/// ```
///
/// If the product is not valid, this prints what `brokersmith check` would, and exits, which fails
/// the build. So it does if the crate's dependencies do not fit the product, with the lines that
/// its `Cargo.toml` needs.
pub fn compile(product_file: impl AsRef<Path>) {
    if let Err(error) = try_compile(product_file.as_ref()) {
        terminal::error(format_args!("{error:#}"));
        process::exit(1);
    }
}

fn try_compile(file: &Path) -> Result<()> {
    let (folder, out) = (cargo_path("CARGO_MANIFEST_DIR")?, cargo_path("OUT_DIR")?);
    watch(file);
    watch(&folder.join("Cargo.toml"));

    let source = input::product_file(file)?;
    // Cargo holds the lock of its own target folder while a script runs.
    let (model, extensions) = extensions::load(file, &source, &out.join("target"), false)?;
    extensions.watched.iter().for_each(|path| watch(path));
    let Checked { product, diagnostics, .. } = model.check(&source);
    for diagnostic in diagnostics.iter().filter(|it| it.level() <= Level::Warning) {
        let text = diagnostic.render(&source, false);
        // Cargo shows what a script has printed only if it fails.
        match product {
            Some(_) => text.lines().for_each(|line| println!("cargo::warning={line}")),
            None => terminal::say(format_args!("{text}\n")),
        }
    }
    let product = product.ok_or_else(|| input::invalid_product(file))?;

    let dependencies = Dependencies::of_crate(&folder)?;
    dependencies.check(&product, file.parent().unwrap_or(Path::new("")))?;
    let has_client = dependencies.enables(library::CLIENT);
    let path = out.join(file.file_name().unwrap_or_default()).with_extension("rs");
    fs::write(&path, library::included(&product, has_client)?)
        .with_context(|| format!("cannot write `{}`", path.display()))
}

fn cargo_path(variable: &str) -> Result<PathBuf> {
    env::var_os(variable).map(PathBuf::from).with_context(|| {
        format!("`brokersmith::compile` is for build scripts, and Cargo has not set {variable}")
    })
}

fn watch(path: &Path) {
    // A line break would begin another instruction. A file that is not found is always looked at.
    println!("cargo::rerun-if-changed={}", path.to_string_lossy().replace(['\n', '\r'], " "));
}
