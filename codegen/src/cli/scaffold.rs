//! `new --extension`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use brokersmith_model::Product;

use super::workspace;
use crate::emit::{VERSION, carried, fill, rust};
use crate::{folder, lock, paths, terminal};

const TEMPLATES: [(&str, &str); 4] = [
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("../../templates/extension/Cargo.toml.txt")),
    ("src/lib.rs", include_str!("../../templates/extension/lib.rs.txt")),
    ("tests/simulated.rs", include_str!("../../templates/extension/simulated.rs.txt")),
];

/// Writes a crate with one plug-in into a new folder, whose name it takes.
pub(super) fn write(path: &Path) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let in_product_file = toml::Value::from(paths::text(path)?);
    let library = name.replace('-', "_");
    let refusal = |why| anyhow!("`{}` cannot be an extension's name: {why}", name.escape_debug());
    Product::check_name(&name).map_err(refusal)?;
    let is_dependency = lock::carried_names()?.iter().any(|it| rust::snake_case(it) == library);
    ensure!(
        rust::can_name_crate(&library) && !is_dependency,
        refusal("Rust, or a dependency of the runtime, has a claim on it")
    );

    let blanks = [("{name}", &*name), ("{library}", &library), ("{version}", VERSION)];
    let mut own = BTreeMap::from(TEMPLATES.map(|(file, template)| (file, fill(template, &blanks))));
    own.insert(lock::FILE, lock::merged(&lock::carried()?, &Vec::new())?);

    fs::create_dir(path).with_context(|| format!("cannot create `{}`", path.display()))?;
    if workspace::is_nested(path)? {
        own.entry("Cargo.toml")
            .or_default()
            .push_str("\n[workspace]\nexclude = [\"brokersmith\"]\n");
    }
    for (file, text) in own {
        folder::replace(&path.join(file), text)?;
    }
    for (file, bytes) in carried::whole()? {
        folder::replace(&path.join("brokersmith").join(file), bytes)?;
    }
    workspace::exclude(path)?;
    terminal::status(
        "Created",
        format_args!(
            "{}; `cargo test` runs its plug-in. Add it to a product file:",
            path.display()
        ),
    );
    terminal::print(&format!("[extensions]\n{name} = {{ path = {in_product_file} }}"))
}
