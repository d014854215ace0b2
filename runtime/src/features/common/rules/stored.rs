//! The state of rules' operators, in the store.

use super::Rules;
use super::definition::Definition;
use crate::plugin::Context;
use crate::plugin::operator_records::{OperatorRecords, StateKey, digest};
use crate::storage::TableName;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::types::event::OriginScopes;

pub(super) const RULE_OPERATORS: TableName = TableName("rule-operators");

pub(super) fn digest_of((topic, condition, number): &Definition) -> u64 {
    digest([topic, condition, &number.to_string()].map(|it| Some(it.as_str())))
}

pub(super) fn key(definition: u64, origin_scopes: Option<&OriginScopes>) -> StateKey {
    let scopes = origin_scopes.map(|scopes| &*scopes.0);
    let instance = RecordWriter::default().optional(scopes, RecordWriter::bytes).finish();
    StateKey { serial: 0, definition, instance }
}

fn origin_scopes_of(key: &StateKey) -> Option<Option<OriginScopes>> {
    RecordReader(&key.instance).optional(|it| Some(OriginScopes(it.text()?.into())))
}

impl Rules {
    /// Takes up the stored state, and stores it from now on.
    pub(super) fn recover_state(&mut self, cx: &mut Context<'_>) {
        // A shared store has records only of sessions.
        if !cx.store_is_persistent() || cx.store_is_shared() {
            return;
        }
        let records = OperatorRecords::new(self.table);
        let recovered = records.recover(cx);
        self.instances.records = Some(records);
        for (key, parts) in recovered {
            let rule = self.rules.iter_mut().enumerate().find_map(|(index, rule)| {
                Some((index, rule.pattern.as_mut().filter(|it| it.definition == key.definition)?))
            });
            let Some(((index, pattern), origin_scopes)) = rule.zip(origin_scopes_of(&key)) else {
                log::info!("deleted the state of a rule that is gone, or has been changed");
                self.instances.records.iter().for_each(|records| records.delete(&key, cx));
                continue;
            };
            let lost = self.instances.restore((index, pattern), &origin_scopes, parts, cx.now());
            if lost > 0 {
                let label = &self.rules[index].outlet.label;
                log::warn!("{label}: deleted {lost} unreadable parts of its state");
            }
        }
        self.store_state(cx);
    }
}
