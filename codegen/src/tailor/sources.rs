//! Walks the modules of a crate, and leaves out the files and items that no build compiles.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, ImplItem, Item, ItemMod};

use super::condition::{excludes, paths};
use super::features::Features;
use crate::includes;
use crate::paths::{folder_of, join};

/// The files of `all` that a library with any of `features` compiles or includes, by their path in
/// the crate. They must be as rustfmt leaves them, since items are cut out by whole lines.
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

/// Numbers of lines, from 1.
type Lines = RangeInclusive<usize>;

impl Walk<'_> {
    /// Keeps the module in the file `path`, whose children are in the folder `children`.
    fn file(&mut self, path: &str, children: &str) -> Result<()> {
        let text = self.all.get(path).with_context(|| format!("`{path}` is missing"))?;
        let mut text = text.replace("\r\n", "\n");
        // Parsing takes most of the time, and most files have nothing to follow or to cut.
        if text.contains("mod ") || text.contains("#[cfg(") {
            let file = syn::parse_file(&text).with_context(|| format!("cannot parse `{path}`"))?;
            let mut unused = Vec::new();
            let folders = Folders { by_name: children, by_path: folder_of(path) };
            self.items(&file.items, folders, &mut unused)?;
            text = without(&text, &unused);
        }
        self.included(path, &text);
        self.kept.insert(path.to_owned(), text);
        Ok(())
    }

    fn items(&mut self, items: &[Item], folders: Folders, unused: &mut Vec<Lines>) -> Result<()> {
        for item in items {
            match item {
                _ if excludes(attributes(item), self.features) => unused.push(lines(item)),
                Item::Mod(module) => self.module(module, folders, unused)?,
                Item::Impl(block) => unused.extend(block.items.iter().filter_map(|it| {
                    let ImplItem::Fn(method) = it else { return None };
                    excludes(&method.attrs, self.features).then(|| lines(method))
                })),
                _ => {}
            }
        }
        Ok(())
    }

    fn module(&mut self, module: &ItemMod, from: Folders, unused: &mut Vec<Lines>) -> Result<()> {
        let name = module.ident.unraw();
        for path in paths(&module.attrs, self.features) {
            let place = match &path {
                Some(path) => join(from.by_path, path).context("a module is outside its crate")?,
                None => format!("{}/{name}", from.by_name),
            };
            let beside = format!("{place}.rs");
            match (&module.content, path) {
                (Some((_, items)), _) => {
                    self.items(items, Folders { by_name: &place, by_path: &place }, unused)?;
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

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(it) => &it.attrs,
        Item::Enum(it) => &it.attrs,
        Item::Fn(it) => &it.attrs,
        Item::Impl(it) => &it.attrs,
        Item::Macro(it) => &it.attrs,
        Item::Mod(it) => &it.attrs,
        Item::Static(it) => &it.attrs,
        Item::Struct(it) => &it.attrs,
        Item::Trait(it) => &it.attrs,
        Item::Type(it) => &it.attrs,
        Item::Use(it) => &it.attrs,
        _ => &[],
    }
}

fn lines(item: &impl Spanned) -> Lines {
    let span = item.span();
    span.start().line..=span.end().line
}

/// `text` less some items, the comments above them, and the blank lines that would be left over.
fn without(text: &str, items: &[Lines]) -> String {
    let (mut kept, mut follows_cut) = (Vec::<&str>::new(), false);
    let is_comment = |line: &&str| line.trim_start().starts_with("// ");
    for (number, line) in (1..).zip(text.lines()) {
        if items.iter().any(|item| item.contains(&number)) {
            while kept.last().is_some_and(is_comment) {
                kept.pop();
            }
            follows_cut = true;
            continue;
        }
        if std::mem::take(&mut follows_cut) && matches!(line.trim(), "" | "}") {
            kept.pop_if(|last| last.is_empty());
        }
        kept.push(line);
    }
    kept.join("\n").trim_end().to_owned() + "\n"
}
