//! Turns a product into the files of its crate. Nothing here does I/O, or depends on the machine.

mod broker;
pub(crate) mod carried;
pub(crate) mod deployment;
pub(crate) mod library;
mod literals;
pub(crate) mod manifest;
mod members;
mod program;
mod rules;
pub(crate) mod rust;
mod scopes;
#[cfg(test)]
mod setting_types;
mod settings;
mod tree;

use std::collections::BTreeMap;

use anyhow::Result;
use brokersmith_model::Product;
use quote::quote;

use crate::extensions::Extensions;
use crate::{digest, lock};

/// The package that generated code is written against.
pub(crate) const RUNTIME: &str = "brokersmith-runtime";

/// The package of its macros.
pub(crate) const MACROS: &str = "brokersmith-macros";

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Contents by their path in the crate, whose separator is `/`.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

/// A generated crate, less its lock file.
pub(crate) struct Crate {
    /// The name of the product, and of its binary.
    pub name: String,
    /// A digest of all the files.
    pub stamp: String,
    pub files: Files,
}

impl Crate {
    pub fn of(product: &Product, extensions: &Extensions) -> Result<Self> {
        let package = package_name(product.name(), extensions)?;
        let features = manifest::runtime_features(product).into_iter().chain([library::CLIENT_TLS]);
        let of_extensions = extensions.runtime_features.iter().map(String::as_str);
        let mut files = carried::tailored(features.chain(of_extensions))?;
        files.extend(extensions.files.clone());
        files.extend(
            [
                (".gitignore", "/target\n".to_owned()),
                ("src/main.rs", main(product, &package)?),
                ("src/lib.rs", library::module(product)?),
            ]
            .map(|(name, text)| (name.to_owned(), text.into())),
        );
        files.extend(
            deployment::files(product, &package, extensions)
                .map(|(name, text)| (name, text.into())),
        );
        let modules = library::modules(product)?.into_iter();
        files.extend(modules.map(|(name, code)| (format!("src/{name}.rs"), code.into())));
        let script = include_str!("../../templates/build.rs.txt");
        files.insert("build.rs".to_owned(), fill(script, &[]).into());
        let stamp = add_manifest(&mut files, "Cargo.toml", version(product), |version| {
            manifest::of_product(product, &package, version, &extensions.dependencies)
        });
        Ok(Self { name: product.name().to_owned(), stamp, files })
    }
}

/// The version of a product's crate and packages.
pub(crate) fn version<'p>(product: &'p Product) -> &'p str {
    product.version().unwrap_or(VERSION)
}

/// A template with each blank replaced in turn, and `\n` for whatever line ends its checkout has.
pub(crate) fn fill(template: &str, blanks: &[(&str, &str)]) -> String {
    let template = template.replace("\r\n", "\n");
    blanks.iter().fold(template, |text, (blank, filling)| text.replace(blank, filling))
}

/// Adds a manifest whose version ends in a digest of `files`, and gives the digest.
///
/// Cargo knows a path package by its name, version and place in its workspace, and trusts file
/// times. Without the digest, crates that share a target folder would get each other's builds.
fn add_manifest(
    files: &mut Files,
    name: &str,
    version: &str,
    manifest: impl Fn(&str) -> String,
) -> String {
    files.insert(name.to_owned(), manifest(version).into());
    let stamp = digest::of_files(files);
    files.insert(name.to_owned(), manifest(&digest::stamped(version, &stamp)).into());
    stamp
}

/// The product's name, unless Rust or another package of the crate has a claim on it.
fn package_name(product: &str, extensions: &Extensions) -> Result<String> {
    let library = rust::snake_case(product);
    let mut others = lock::carried_names()?;
    others.extend(extensions.dependencies.keys().cloned());
    for lock in &extensions.locks {
        others.extend(lock::names(lock)?);
    }
    let is_free = rust::can_name_crate(&library)
        && !others.iter().any(|name| rust::snake_case(name) == library);
    Ok(if is_free { product.to_owned() } else { format!("broker-{product}") })
}

fn main(product: &Product, package: &str) -> Result<String> {
    let about = format!(" Runs the `{}` broker.", product.name());
    let library = rust::snake_ident(package);
    rust::file(
        &about,
        &[],
        quote! {
            /// Counts what is allocated, for `limits.memory`.
            #[global_allocator]
            static ALLOCATOR: brokersmith_runtime::wiring::Allocator =
                brokersmith_runtime::wiring::Allocator;

            fn main() -> std::process::ExitCode {
                #library::run()
            }
        },
    )
}
