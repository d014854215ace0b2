//! `new --extension`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use brokersmith_model::Product;

use crate::emit::{VERSION, carried, rust};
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
    let fill = |template: &str| {
        let template = template.replace("\r\n", "\n");
        blanks.iter().fold(template, |text, (blank, filling)| text.replace(blank, filling))
    };
    let own = TEMPLATES.map(|(file, template)| (file.to_owned(), fill(template)));
    let runtime = carried::runtime()?.into_iter();
    let runtime = runtime.map(|(file, text)| (format!("brokersmith/{file}"), text));
    let pins = (lock::FILE.to_owned(), lock::pins("", &[])?);

    fs::create_dir(path).with_context(|| format!("cannot create `{}`", path.display()))?;
    for (file, text) in runtime.chain(own).chain([pins]) {
        folder::replace(&path.join(file), &text)?;
    }
    terminal::status(
        "Created",
        format_args!(
            "{}; `cargo test` runs its plug-in. Add it to a product file:",
            path.display()
        ),
    );
    terminal::print(&format!("[extensions]\n{name} = {{ path = {in_product_file} }}"))
}
