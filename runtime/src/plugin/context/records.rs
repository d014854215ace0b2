//! Records that plug-ins keep in the store.

use std::collections::BTreeMap;

use super::Context;
use crate::plugin::derive::Plugin;
use crate::storage::{Change, Record, TableName};
use crate::types::refusal::Refusal;

/// A key is the plug-in's name, a NUL, and the plug-in's own key.
const TABLE: TableName = TableName("plugin-records");

/// All plug-ins' records, so that reading one never waits.
pub(super) type Table = BTreeMap<Vec<u8>, Vec<u8>>;

/// One plug-in's records. With `disk` they outlive the broker, and otherwise they last as long as
/// it does. All of them are also held in memory.
pub struct Records<'r, 'a> {
    plugin: &'static str,
    cx: &'r mut Context<'a>,
}

impl<'a> Context<'a> {
    /// The records of the plug-in `P`, usually `Self`. They go by its name.
    pub fn records<P: Plugin>(&mut self) -> Records<'_, 'a> {
        self.records_of(P::MANIFEST.name)
    }

    pub(crate) fn records_of(&mut self, plugin: &'static str) -> Records<'_, 'a> {
        Records { plugin, cx: self }
    }

    pub(crate) fn recover_records(&mut self) {
        self.records = self.recover(TABLE).into_iter().map(|it| (it.key, it.value)).collect();
    }
}

impl Records<'_, '_> {
    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.cx.records.get(&self.stored_key(key)).map(Vec::as_slice)
    }

    /// All keys and values, in the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let prefix = self.stored_key("");
        self.cx.records.range(prefix.clone()..).map_while(move |(key, value)| {
            Some((str::from_utf8(key.strip_prefix(&prefix[..])?).ok()?, value.as_slice()))
        })
    }

    /// Sets the value of `key`. The request that is being served is answered once that is stored.
    ///
    /// # Errors
    ///
    /// The store is full or failing, or it is a cluster's, which keeps no such records.
    pub fn put(&mut self, key: &str, value: impl Into<Vec<u8>>) -> Result<(), Refusal> {
        if self.cx.store_is_shared() {
            return Err(Refusal::failed("a cluster's store keeps no records of plug-ins"));
        }
        let (key, value) = (self.stored_key(key), value.into());
        if self.cx.store_is_persistent() {
            self.cx.check_store_health().and_then(|()| self.cx.check_store())?;
            self.cx.write(Change::Put(Record {
                table: TABLE,
                key: key.clone(),
                value: value.clone(),
            }));
        }
        self.cx.records.insert(key, value);
        Ok(())
    }

    /// Removes `key`, and says whether it was there.
    pub fn remove(&mut self, key: &str) -> bool {
        let key = self.stored_key(key);
        let existed = self.cx.records.remove(&key).is_some();
        if existed && self.cx.store_is_persistent() {
            self.cx.write(Change::Delete(TABLE, key));
        }
        existed
    }

    fn stored_key(&self, key: &str) -> Vec<u8> {
        [self.plugin, "\0", key].concat().into()
    }
}
