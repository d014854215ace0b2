//! The copies of the runtime and of its macros that a crate carries, so that it builds anywhere.

use anyhow::Result;
use brokersmith_runtime::wiring;

use super::{Files, MACROS, RUNTIME, VERSION, add_manifest, manifest};
use crate::tailor::{self, Features};

/// They go into the runtime's folder, and cover the macros too.
const LICENCES: [(&str, &str); 2] = [
    ("LICENSE-APACHE", include_str!("../../LICENSE-APACHE")),
    ("LICENSE-MIT", include_str!("../../LICENSE-MIT")),
];

/// Keeps `cargo fmt --all` from turning the copy into the user's edit.
const NO_FORMATTING: (&str, &str) = ("rustfmt.toml", "disable_all_formatting = true\n");

/// The folders `macros` and `runtime`, with only what these features of the runtime compile.
pub(crate) fn tailored<'a>(features: impl IntoIterator<Item = &'a str>) -> Result<Files> {
    let (runtime, macros) = (wiring::RUNTIME.manifest.parse()?, wiring::MACROS.manifest.parse()?);
    let chosen = Vec::from_iter(features.into_iter().filter(|it| *it != manifest::CARRY));
    let of_runtime = Features::of(&runtime, chosen);
    let of_macros = Features::of(&macros, of_runtime.passed_to(MACROS));
    let mut files = Files::new();
    for (folder, name, package, original, features) in [
        ("macros", MACROS, wiring::MACROS, &macros, &of_macros),
        ("runtime", RUNTIME, wiring::RUNTIME, &runtime, &of_runtime),
    ] {
        let sources = tailor::sources(package.sources, features)?;
        let sources = sources.iter().map(|(path, text)| (path.as_str(), text.as_str()));
        add(&mut files, folder, sources, |it| manifest::of_carried(name, it, original, features));
    }
    Ok(files)
}

/// The same folders for an extension crate, which may turn on any feature.
pub(crate) fn whole() -> Result<Files> {
    let mut files = Files::new();
    for (folder, name, package) in
        [("macros", MACROS, wiring::MACROS), ("runtime", RUNTIME, wiring::RUNTIME)]
    {
        let original = package.manifest.parse()?;
        let features = Features::of(&original, manifest::carried_features(&original));
        let sources = package.sources.iter().copied();
        add(&mut files, folder, sources, |it| manifest::of_carried(name, it, &original, &features));
    }
    Ok(files)
}

fn add<'a>(
    files: &mut Files,
    folder: &str,
    sources: impl Iterator<Item = (&'a str, &'a str)>,
    manifest: impl Fn(&str) -> String,
) {
    let licences = LICENCES.into_iter().filter(|_| folder == "runtime");
    for (path, text) in sources.chain(licences).chain([NO_FORMATTING]) {
        files.insert(format!("{folder}/{path}"), text.replace("\r\n", "\n").into());
    }
    add_manifest(files, &format!("{folder}/Cargo.toml"), VERSION, manifest);
}
