//! Walks the modules of a crate, and leaves out the files and the code that no build compiles.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use syn::ext::IdentExt;
use syn::{Item, ItemMod};

use super::condition::{excludes, paths};
use super::cut;
use super::features::Features;
use crate::includes;
use crate::paths::{folder_of, join};

/// The files of `all` that a library with any of `features` compiles or includes, by their path in
/// the crate. They must be as rustfmt leaves them, since code is cut out by whole lines.
pub(crate) fn sources(
    all: &[(&str, &str)],
    features: &Features,
) -> Result<BTreeMap<String, String>> {
    let mut walk = Walk { all: all.iter().copied().collect(), features, kept: BTreeMap::new() };
    walk.file("src/lib.rs", "src")?;
    Ok(walk.kept)
}

struct Walk<'a> {
    all: BTreeMap<&'a str, &'a str>,
    features: &'a Features,
    kept: BTreeMap<String, String>,
}

/// Where the files of the modules that are declared at some place are looked for.
#[derive(Clone, Copy)]
struct Folders<'a> {
    by_name: &'a str,
    by_path: &'a str,
}

impl Walk<'_> {
    /// Keeps the module in the file `path`, whose children are in the folder `children`.
    fn file(&mut self, path: &str, children: &str) -> Result<()> {
        let text = self.all.get(path).with_context(|| format!("`{path}` is missing"))?;
        let mut text = text.replace("\r\n", "\n");
        // Parsing takes most of the time, and most files have nothing to follow or to cut.
        if text.contains("mod ") || text.contains("#[cfg(") {
            let file = syn::parse_file(&text).with_context(|| format!("cannot parse `{path}`"))?;
            let folders = Folders { by_name: children, by_path: folder_of(path) };
            self.items(&file.items, folders)?;
            text = cut::unused(&text, &file, self.features);
        }
        self.included(path, &text);
        self.kept.insert(path.to_owned(), text);
        Ok(())
    }

    fn items(&mut self, items: &[Item], folders: Folders) -> Result<()> {
        for item in items {
            if let Item::Mod(module) = item
                && !excludes(&module.attrs, self.features)
            {
                self.module(module, folders)?;
            }
        }
        Ok(())
    }

    fn module(&mut self, module: &ItemMod, from: Folders) -> Result<()> {
        let name = module.ident.unraw();
        for path in paths(&module.attrs, self.features) {
            let place = match &path {
                Some(path) => join(from.by_path, path).context("a module is outside its crate")?,
                None => format!("{}/{name}", from.by_name),
            };
            let beside = format!("{place}.rs");
            match (&module.content, path) {
                (Some((_, items)), _) => {
                    self.items(items, Folders { by_name: &place, by_path: &place })?;
                }
                (None, Some(_)) => self.file(&place, folder_of(&place))?,
                (None, None) if self.all.contains_key(&*beside) => self.file(&beside, &place)?,
                (None, None) => self.file(&format!("{place}/mod.rs"), &place)?,
            }
        }
        Ok(())
    }

    /// Keeps what the file `path` includes. Where a macro ends a path, that is all it could name.
    fn included(&mut self, path: &str, code: &str) {
        for include in includes::find(code) {
            let folder = if include.is_from_root { "" } else { folder_of(path) };
            let Some(mut start) = join(folder, &include.path) else { continue };
            start.extend(include.path.ends_with('/').then_some('/'));
            for (name, text) in &self.all {
                if *name == start || (!include.is_whole && name.starts_with(&start)) {
                    self.kept.insert((*name).to_owned(), text.replace("\r\n", "\n"));
                }
            }
        }
    }
}
