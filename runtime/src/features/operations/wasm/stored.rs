//! The modules that `plugin.load` has put into the store.

use std::rc::Rc;

use super::Wasm;
use super::catalog::Change;
use super::constraints::is_compiled_in;
use super::module::{Compiled, Given, Module, Source};
use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{self, Record, TableName};
use crate::types::refusal::Refusal;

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

fn read(value: &[u8]) -> Option<(Vec<u8>, Box<Given>)> {
    let (mut record, mut given) = (RecordReader(value), Vec::new());
    let bytes = record.bytes()?.to_vec();
    while !record.0.is_empty() {
        given.push((record.text()?.to_owned(), record.text()?.to_owned()));
    }
    Some((bytes, given.into()))
}

impl Wasm {
    /// Loads them all, or else the broker does not start. Without one it would drop the stored
    /// subscriptions and rules that call it, and let through what it guards against.
    pub(super) fn load_stored(&self, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let mut load = Vec::new();
        for Record { key, value, .. } in cx.recover(TABLE) {
            let name = String::from_utf8_lossy(&key).into_owned();
            if self.0.forget.contains(&name) {
                log::warn!("deleted the stored module {name:?}, as `wasm.forget` says");
                delete(&name, cx);
                continue;
            }
            cx.configured.push("wasm");
            match self.start_stored(&name, &value).map_err(|why| refusal(&name, &why))? {
                Some(module) => load.push(Rc::new(module)),
                None => {
                    log::warn!(
                        "the stored module {name:?} is superseded; `plugin.unload` deletes it"
                    );
                    self.0.catalog.borrow_mut().superseded.insert(name);
                }
            }
        }
        self.change(Change { unload: Vec::new(), load }, Some(cx))
            .map_err(|why| refusal("NAME", &why))
    }

    /// It gives `None` if `wasm.path` has a module of its name, or all its plug-ins are compiled in.
    fn start_stored(&self, name: &str, value: &[u8]) -> Result<Option<Module>, String> {
        if self.catalog().modules.contains_key(name) {
            return Ok(None);
        }
        let (bytes, given) = read(value).ok_or("its record is damaged")?;
        let mut compiled = Compiled::new(bytes)?;
        compiled.manifest.plugins.retain(|it| !is_compiled_in(&it.name, self.0.registry));
        let is_needed = !compiled.manifest.plugins.is_empty();
        is_needed.then(|| compiled.start(Source::Command, &given, self.0.limits)).transpose()
    }
}

fn refusal(name: &str, why: &str) -> Refusal {
    Refusal::failed(format!(
        "a stored module cannot be loaded: {why}. Mend that, put a new version into `wasm.path`, or \
         delete it with `--wasm.forget={name}`"
    ))
}
