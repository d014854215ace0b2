//! The state of rules' operators, in the store.

use super::Rules;
use super::definition::Definition;
use crate::plugin::Context;
use crate::plugin::operator_records::{OperatorRecords, StateKey, digest};
use crate::query::operator::Tree;
use crate::query::stream::Selection;
use crate::storage::TableName;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::types::event::OriginScopes;

const RULE_OPERATORS: TableName = TableName("rule-operators");

/// The stored state of one instance.
pub(super) type StoredState = Box<Tree>;

/// Where the state of all instances is stored.
pub(super) struct StateStore {
    table: TableName,
    /// `None` before the start, and with a store that keeps no state of rules.
    records: Option<OperatorRecords>,
}

impl StateStore {
    pub fn new() -> Self {
        Self { table: RULE_OPERATORS, records: None }
    }

    /// Stores the state of a new instance from now on.
    pub fn keep(
        &self,
        selection: Selection,
        definition: u64,
        origin_scopes: Option<&OriginScopes>,
    ) -> Option<StoredState> {
        let tree = selection.tree?;
        if let Some(records) = &self.records {
            records.keep(&tree, &key(definition, origin_scopes));
        }
        Some(tree)
    }

    pub fn flush(&self, cx: &mut Context<'_>) {
        self.records.iter().for_each(|records| records.flush(cx));
    }
}

pub(super) fn digest_of((topic, condition, number): &Definition) -> u64 {
    digest([topic, condition, &number.to_string()].map(|it| Some(it.as_str())))
}

fn key(definition: u64, origin_scopes: Option<&OriginScopes>) -> StateKey {
    let scopes = origin_scopes.map(|scopes| &*scopes.0);
    let instance = RecordWriter::default().optional(scopes, RecordWriter::bytes).finish();
    StateKey { serial: 0, definition, instance }
}

fn origin_scopes_of(key: &StateKey) -> Option<Option<OriginScopes>> {
    RecordReader(&key.instance).optional(|it| Some(OriginScopes(it.text()?.into())))
}

impl Rules {
    /// Has the state of its operators stored apart from that of the product file's rules.
    #[cfg(feature = "live-rules")]
    pub(crate) fn storing_in(mut self, table: TableName) -> Self {
        self.instances.store.table = table;
        self
    }

    /// Takes up the stored state, and stores it from now on.
    pub(super) fn recover_state(&mut self, cx: &mut Context<'_>) {
        // A shared store has records only of sessions.
        if !cx.store_is_persistent() || cx.store_is_shared() {
            return;
        }
        let records = OperatorRecords::new(self.instances.store.table);
        let recovered = records.recover(cx);
        self.instances.store.records = Some(records);
        for (key, parts) in recovered {
            let rule = self.rules.iter_mut().enumerate().find_map(|(index, rule)| {
                Some((index, rule.pattern.as_mut().filter(|it| it.definition == key.definition)?))
            });
            let Some(((index, pattern), origin_scopes)) = rule.zip(origin_scopes_of(&key)) else {
                log::info!("deleted the state of a rule that is gone, or has been changed");
                self.instances.store.records.iter().for_each(|records| records.delete(&key, cx));
                continue;
            };
            let lost = self.instances.restore((index, pattern), &origin_scopes, parts, cx.now());
            if lost > 0 {
                let label = &self.rules[index].target.label;
                log::warn!("{label}: deleted {lost} unreadable parts of its state");
            }
        }
        self.store_state(cx);
    }
}
