//! A module that has been read, with its plug-ins started.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use super::instance::{self, Limits, one_line};
use super::manifest::{Declared, Manifest};
use super::plugin::Plugin;

/// Translating a module holds up the broker, for about 20 ms a megabyte.
pub(super) const MOST_BYTES: usize = 4 << 20;

/// Settings by their whole names. That of a list comes once for each item.
pub(super) type Given = [(String, String)];

/// Where a module has come from.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Source {
    File(PathBuf),
    Command,
}

pub(super) struct Module {
    pub name: String,
    pub version: String,
    pub source: Source,
    pub bytes: Vec<u8>,
    pub plugins: Vec<Rc<Plugin>>,
}

/// A module of which no code has run.
pub(super) struct Compiled {
    pub manifest: Manifest,
    pub bytes: Vec<u8>,
    code: wasmi::Module,
}

impl Compiled {
    pub fn new(bytes: Vec<u8>) -> Result<Self, String> {
        if bytes.len() > MOST_BYTES {
            return Err(format!("it is larger than {} MiB", MOST_BYTES >> 20));
        }
        let code = instance::compile(&bytes)?;
        Ok(Self { manifest: Manifest::of(&code)?, code, bytes })
    }

    /// Starts each plug-in, with those of the `given` settings that are its own.
    pub fn start(self, source: Source, given: &Given, limits: Limits) -> Result<Module, String> {
        let Self { manifest: Manifest { name, version, plugins }, code, bytes } = self;
        let start = |declared: Declared| {
            let settings = settings_of(&declared, given)?;
            Plugin::start(declared, code.clone(), settings, limits).map(Rc::new)
        };
        let plugins = plugins.into_iter().map(start).collect::<Result<_, _>>()?;
        Ok(Module { name, version: one_line(&version), source, bytes, plugins })
    }
}

impl Module {
    /// Whether it would run just as it does, were it read again with these.
    pub fn is_unchanged(&self, bytes: &[u8], given: &Given) -> bool {
        let has_same =
            |it: &Rc<Plugin>| settings_of(&it.declared, given).is_ok_and(|new| new == it.settings);
        self.bytes == bytes && self.plugins.iter().all(has_same)
    }
}

/// The names and texts of a plug-in's settings, with their defaults.
fn settings_of(plugin: &Declared, given: &Given) -> Result<Vec<(String, String)>, String> {
    let mut all = Vec::new();
    for setting in &plugin.settings {
        let name = format!("{}.{}", plugin.name, setting.name);
        let mut texts = Vec::from_iter(given.iter().filter(|it| it.0 == name).map(|it| &it.1));
        if texts.len() > 1 && !matches!(&*setting.r#type, "texts" | "addresses") {
            return Err(format!("`{name}` takes one value"));
        } else if texts.is_empty() && setting.required {
            return Err(format!("`{name}` has no default, and must be set"));
        } else if texts.is_empty() {
            texts.extend(&setting.default);
        }
        all.extend(texts.into_iter().map(|text| (setting.name.clone(), text.clone())));
    }
    Ok(all)
}

/// Refuses a setting that none of these modules has.
pub(super) fn check_known<'a>(
    given: &Given,
    modules: impl Iterator<Item = &'a Module>,
) -> Result<(), String> {
    let known = Vec::from_iter(modules.flat_map(|it| &it.plugins).flat_map(|plugin| {
        plugin.declared.settings.iter().map(|it| format!("{}.{}", plugin.name, it.name))
    }));
    let Some((name, _)) = given.iter().find(|it| !known.contains(&it.0)) else { return Ok(()) };
    let others = if known.is_empty() {
        String::new()
    } else {
        format!("; there is `{}`", known.join("`, `"))
    };
    Err(format!("no plug-in has the setting {name:.200?}{others}"))
}

/// A name as the rest of the broker takes those of compiled plug-ins. Each is kept once, for good.
pub(super) fn intern(name: &str) -> &'static str {
    thread_local! {
        static NAMES: RefCell<BTreeSet<&'static str>> = const { RefCell::new(BTreeSet::new()) };
    }
    NAMES.with_borrow_mut(|names| {
        names.get(name).copied().unwrap_or_else(|| {
            let kept = name.to_owned().leak();
            names.insert(kept);
            kept
        })
    })
}
