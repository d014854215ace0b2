//! `build-plugin`: compiles an extension crate to a WebAssembly module.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brokersmith_model::Kind;
use brokersmith_runtime::wiring::WASM_INTERFACE;
use proc_macro2::TokenStream;
use quote::quote;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use toml::Table;

use super::carry::Carrier;
use super::{manifest, probe};
use crate::cargo::{self, BuildOptions};
use crate::emit::{self, Files, carried, rust};
use crate::{digest, folder, lock, paths, terminal};

const TARGET: &str = "wasm32-unknown-unknown";
/// What the module's own crate calls the extension.
const DEPENDENCY: &str = "plugins";

const SERVED: [Kind; 6] = [
    Kind::Function,
    Kind::Operator,
    Kind::InputFilter,
    Kind::OutputFilter,
    Kind::Format,
    Kind::Authorizer,
];

/// What matters here of an item that the probe describes.
#[derive(Deserialize)]
struct Export {
    name: String,
    r#type: String,
    kinds: Vec<Kind>,
    #[serde(default)]
    requires: Vec<Requirement>,
    #[serde(skip)]
    whole: Json,
}

#[derive(Deserialize)]
struct Requirement {
    feature: String,
}

/// Gives the path of the module.
pub(crate) fn build(path: &Path, offline: bool) -> Result<PathBuf> {
    let path = path.parent().filter(|_| path.ends_with("Cargo.toml")).unwrap_or(path);
    let own = manifest::standalone(path)?;
    cargo::check_target(TARGET)?;
    let (name, target_dir) = (manifest::name(&own)?, cargo::shared_target_dir()?);
    let mut dependency = Table::from_iter([("path".to_owned(), paths::text(path)?.into())]);
    let copy = Carrier::default().relocate(DEPENDENCY, &mut dependency, Path::new(""))?;
    let probed = probe::exports((DEPENDENCY, &name), &dependency, &copy, &target_dir, offline)
        .with_context(|| format!("cannot use `{}`", path.display()))?;
    let plugins = those_served(&probed.exports)?;

    let version = own["package"].get("version").and_then(|it| it.as_str()).unwrap_or("0.0.0");
    let described = Json::from_iter(plugins.iter().map(|it| it.whole.clone()));
    let described = json!({ "interface": WASM_INTERFACE, "name": name, "version": version, "plugins": described });
    let mut files: Files = carried::whole()?.into_iter().chain(copy.files).collect();
    files.insert("src/main.rs".to_owned(), main(&plugins, described.to_string().len())?.into());
    files.insert("src/manifest.json".to_owned(), described.to_string().into());
    let stamped = digest::stamped(emit::VERSION, &digest::of_files(&files));
    let dependencies = BTreeMap::from([(DEPENDENCY.to_owned(), dependency)]);
    let cargo_toml = emit::manifest::of_module(&name, &stamped, &dependencies);
    files.insert("Cargo.toml".to_owned(), cargo_toml.into());
    let pins = lock::merged(&copy.pins, &lock::pins("", &[probed.lock])?)?;
    files.insert(lock::FILE.to_owned(), pins.into());

    // All modules have one folder, in which the runtime stays as it is and is compiled once.
    let _turn = folder::wait_for_turn(&target_dir)?;
    let out = target_dir.join("modules");
    folder::write(&files, &out)?;
    let options = BuildOptions { offline, ..BuildOptions::default() };
    cargo::build(&out, &target_dir, Some(TARGET), options).map_err(|why| {
        anyhow::anyhow!(
            "{}\nif a dependency needs an operating system, put it and the code that uses it behind \
             `cfg(not(target_family = \"wasm\"))`",
            why.to_string().lines().next().unwrap_or_default()
        )
    })
}

/// The exports that a module can hold. The others are named, with the reason.
fn those_served(exports: &str) -> Result<Vec<Export>> {
    let read = |whole: Json| Export::deserialize(&whole).map(|it| Export { whole, ..it });
    let all = serde_json::from_str::<Vec<Json>>(exports)?.into_iter().map(read);
    let (mut served, mut left_out) = (all.collect::<Result<Vec<_>, _>>()?, Vec::new());
    while let Some((position, why)) =
        served.iter().enumerate().find_map(|(at, it)| Some((at, obstacle(it, &left_out)?)))
    {
        let Export { name, .. } = served.remove(position);
        terminal::warning(format_args!("`{name}` is left out: {why}"));
        left_out.push(name);
    }
    ensure!(
        !served.is_empty(),
        "the crate exports no function, operator, filter, format or authorizer that a module can hold"
    );
    Ok(served)
}

fn obstacle(export: &Export, left_out: &[String]) -> Option<String> {
    if let Some(position) = export.kinds.iter().position(|kind| !SERVED.contains(kind)) {
        let kind = export.whole["kinds"][position].as_str().unwrap_or_default();
        return Some(format!("a module cannot hold the kind `{kind}`"));
    }
    let missing = export.requires.iter().find(|it| left_out.contains(&it.feature));
    missing.map(|it| format!("it requires `{}`", it.feature))
}

fn main(plugins: &[Export], manifest_length: usize) -> Result<String> {
    let entries = plugins.iter().map(|Export { name, r#type, kinds, .. }| -> TokenStream {
        let start = match kinds[..] {
            [Kind::Function] => quote!(function),
            [Kind::Operator] => quote!(operator),
            _ => quote!(with_roles),
        };
        let path = r#type.split("::").map(rust::exact_ident);
        quote!((#name, guest::#start::<plugins::brokersmith_exports #(::#path)*>))
    });
    let items = quote! {
        #![no_main]

        use brokersmith_runtime::wiring::guest;

        #[used]
        #[unsafe(link_section = "brokersmith")]
        static MANIFEST: [u8; #manifest_length] = *include_bytes!("manifest.json");

        #[unsafe(no_mangle)]
        unsafe extern "C" fn brokersmith_call(length: usize) -> u64 {
            unsafe { guest::serve(length, &[#(#entries),*]) }
        }
    };
    Ok(prettyplease::unparse(&syn::parse2(items)?))
}
