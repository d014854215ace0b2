//! The modules that `plugin.load` has put into the store.

use std::rc::Rc;

use super::Wasm;
use super::catalog::{Change, Unusable};
use super::constraints::is_compiled_in;
use super::module::{Compiled, Given, Module, Source, intern};
use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{self, Record, TableName};

/// By its name, a module's bytes and then the names and texts of its settings.
const TABLE: TableName = TableName("wasm-modules");

pub(super) fn put(module: &Module, given: &Given, cx: &mut Context<'_>) {
    if cx.store_is_persistent() {
        let record = RecordWriter::default().bytes(&module.bytes);
        let value = given.iter().fold(record, |all, (name, text)| all.bytes(name).bytes(text));
        let (key, value) = (module.name.clone().into(), value.finish());
        cx.write(storage::Change::Put(Record { table: TABLE, key, value }));
    }
}

pub(super) fn delete(name: &str, cx: &mut Context<'_>) {
    if cx.store_is_persistent() {
        cx.write(storage::Change::Delete(TABLE, name.into()));
    }
}

fn read(value: &[u8]) -> Option<(Vec<u8>, Vec<(String, String)>)> {
    let (mut record, mut given) = (RecordReader(value), Vec::new());
    let bytes = record.bytes()?.to_vec();
    while !record.0.is_empty() {
        given.push((record.text()?.to_owned(), record.text()?.to_owned()));
    }
    Some((bytes, given))
}

impl Wasm {
    /// Loads them all. One that cannot be loaded stays in the store, for a broker that can.
    pub(super) fn load_stored(&self, cx: &mut Context<'_>) {
        let mut waiting = Vec::new();
        for Record { key, value, .. } in cx.recover(TABLE) {
            cx.configured.push("wasm");
            let name = String::from_utf8_lossy(&key);
            match self.start_stored(&name, &value) {
                Ok(module) => waiting.push(Rc::new(module)),
                Err(unusable) => self.set_aside(&name, unusable),
            }
        }
        if self.change(Change { unload: Vec::new(), load: waiting.clone() }, Some(cx)).is_ok() {
            return;
        }
        // One may require another, so each is tried until no more can be loaded.
        let mut load = |it: &Rc<Module>| {
            self.change(Change { unload: Vec::new(), load: vec![Rc::clone(it)] }, Some(cx))
        };
        while let Some(position) = waiting.iter().position(|it| load(it).is_ok()) {
            waiting.remove(position);
        }
        for module in waiting {
            let mut kinds = module.plugins.iter().flat_map(|it| &it.declared.kinds);
            let (cause, is_guard) = (load(&module).err(), kinds.any(|it| it.is_guard()));
            self.set_aside(&module.name, Unusable { cause: cause.unwrap_or_default(), is_guard });
        }
    }

    fn start_stored(&self, name: &str, value: &[u8]) -> Result<Module, Unusable> {
        let unknown = |cause| Unusable { cause, is_guard: true };
        let replaced = |cause: &str| Unusable { cause: cause.to_owned(), is_guard: false };
        if self.catalog().modules.contains_key(name) {
            return Err(replaced("`wasm.path` has a module of that name"));
        }
        let (bytes, given) =
            read(value).ok_or_else(|| unknown("its record is damaged".to_owned()))?;
        let mut compiled = Compiled::new(bytes).map_err(unknown)?;
        let plugins = &mut compiled.manifest.plugins;
        plugins.retain(|it| !is_compiled_in(&it.name, self.0.registry));
        if plugins.is_empty() {
            return Err(replaced("its plug-ins are compiled in now"));
        }
        let is_guard = plugins.iter().flat_map(|it| &it.kinds).any(|it| it.is_guard());
        let started = compiled.start(Source::Command, &given, self.0.limits);
        started.map_err(|cause| Unusable { cause, is_guard })
    }

    fn set_aside(&self, name: &str, unusable: Unusable) {
        let cause = &unusable.cause;
        match unusable.is_guard {
            true => log::error!(
                "the stored module {name:?} cannot be loaded: {cause}. Since it guards the broker, no \
                 client may publish or read until `plugin.load` replaces it or `plugin.unload` removes it"
            ),
            false => log::warn!(
                "the stored module {name:?} is not loaded: {cause}. `plugin.unload` removes it"
            ),
        }
        self.0.catalog.borrow_mut().unusable.insert(intern(name), unusable);
    }
}
