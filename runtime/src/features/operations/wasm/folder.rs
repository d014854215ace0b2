//! The modules in the folder `wasm.path`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Settings;
use super::catalog::{Catalog, Change};
use super::instance::Limits;
use super::module::{self, Compiled, Given, MOST_BYTES, Module, Source};

/// What must change for the loaded modules to be those of the folder, and what is wrong with some
/// of its files. What was loaded from such a file stays.
pub(super) fn compare(
    settings: &Settings,
    limits: Limits,
    catalog: &Catalog,
) -> Result<(Change, Vec<String>), String> {
    let given = settings.settings.iter().map(|item| {
        let (name, text) = item.split_once('=').ok_or("each of `wasm.settings` is `NAME=VALUE`")?;
        Ok((name.trim().to_owned(), text.trim().to_owned()))
    });
    let given = given.collect::<Result<Vec<_>, String>>()?;
    let paths = list(&settings.path).map_err(|error| {
        format!("`wasm.path`: cannot read the folder {}: {error}", settings.path)
    })?;

    let (mut wanted, mut mistakes) = (Vec::<Rc<Module>>::new(), Vec::new());
    for path in paths {
        let source = Source::File(path.clone());
        let loaded = catalog.modules.values().find(|it| it.source == source);
        let module = read(&path, loaded, &given, limits).and_then(|module| {
            let name = &module.name;
            if wanted.iter().any(|it| it.name == *name) {
                return Err(format!("another file there holds the module `{name}` too"));
            } else if catalog.modules.get(name).is_some_and(|it| it.source == Source::Command) {
                return Err(format!(
                    "`plugin.load` has loaded a module `{name}`; unload that first"
                ));
            }
            Ok(module)
        });
        let module = module.inspect_err(|why| mistakes.push(format!("{}: {why}", path.display())));
        wanted.extend(module.ok().or(loaded.cloned()));
    }
    if mistakes.is_empty() {
        let known = module::check_known(&given, wanted.iter().map(Rc::as_ref));
        known.map_err(|why| format!("`wasm.settings`: {why}"))?;
    }

    let of_files = catalog.modules.values().filter(|it| it.source != Source::Command);
    let gone = of_files.filter(|old| wanted.iter().all(|it| it.name != old.name));
    let unload = gone.map(|it| it.name.clone()).collect();
    wanted.retain(|new| catalog.modules.get(&new.name).is_none_or(|old| !Rc::ptr_eq(old, new)));
    Ok((Change { unload, load: wanted }, mistakes))
}

/// Hidden files are those of editors, and of copies in progress.
fn list(folder: &str) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in
        (!folder.is_empty()).then(|| fs::read_dir(folder)).transpose()?.into_iter().flatten()
    {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
        paths.extend((name.ends_with(".wasm") && !name.starts_with('.')).then(|| entry.path()));
    }
    paths.sort();
    Ok(paths)
}

/// It gives the `loaded` module if nothing has changed, which thus keeps its state.
fn read(
    path: &Path,
    loaded: Option<&Rc<Module>>,
    given: &Given,
    limits: Limits,
) -> Result<Rc<Module>, String> {
    let mut bytes = Vec::new();
    if !path.is_file() {
        return Err("it is no file".to_owned());
    }
    let read =
        File::open(path).and_then(|it| it.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| format!("cannot read it: {error}"))?;
    match loaded.filter(|it| it.is_unchanged(&bytes, given)) {
        Some(loaded) => Ok(Rc::clone(loaded)),
        None => Compiled::new(bytes)?.start(Source::File(path.into()), given, limits).map(Rc::new),
    }
}
