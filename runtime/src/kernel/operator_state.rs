//! The state of persistent subscriptions' operators, in the store.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::{Kernel, Product};
use crate::plugin::SavedSession;
use crate::plugin::operator_records::{OperatorRecords, StateKey, digest};
use crate::query::operator::{StoredPart, Tree};
use crate::query::stored_filters::is_restoring;
use crate::storage::TableName;
use crate::types::ids::SubscriptionId;
use crate::types::keys::{Keys, SubscriptionRequest};

const OPERATORS: TableName = TableName("operators");

pub(super) struct OperatorState {
    records: OperatorRecords,
    /// What the store has had, while sessions are being restored.
    recovered: BTreeMap<StateKey, Vec<StoredPart>>,
    /// By [`definition_of`]: how many stored subscriptions with a `where` have not been restored.
    awaited: BTreeMap<(u64, u64), usize>,
    /// State that stays in the store for a later broker, since this one refused its subscription.
    unserved: BTreeSet<StateKey>,
}

impl Default for OperatorState {
    fn default() -> Self {
        let (recovered, awaited, unserved) = Default::default();
        Self { records: OperatorRecords::new(OPERATORS), recovered, awaited, unserved }
    }
}

/// The serial and the definition in the [`StateKey`] of a session's subscription.
fn definition_of(serial: u64, name: &str, keys: &Keys) -> (u64, u64) {
    let group = SubscriptionRequest::parse(name, &[]).ok().and_then(|it| it.group());
    let (serial, name) = group.as_deref().map_or((serial, name), |group| (0, group));
    (serial, digest([Some(name)].into_iter().chain(keys.values())))
}

impl<P: Product> Kernel<P> {
    /// Reads the state that goes with `sessions`, which are about to be restored.
    pub(super) fn recover_operator_state(&mut self, sessions: &[SavedSession]) {
        let state = &mut self.operator_state;
        state.recovered = state.records.recover(&mut self.cx);
        for SavedSession { serial, subscriptions, .. } in sessions {
            for (name, keys, _) in subscriptions.iter().filter(|it| it.1.expression().is_some()) {
                *state.awaited.entry(definition_of(*serial, name, keys)).or_default() += 1;
            }
        }
    }

    /// Deletes what no restored subscription has taken, unless its own has only been refused.
    pub(super) fn delete_unclaimed_operator_state(&mut self) {
        let state = &mut self.operator_state;
        let (awaited, mut deleted) = (mem::take(&mut state.awaited), 0);
        for key in mem::take(&mut state.recovered).into_keys() {
            if awaited.get(&(key.serial, key.definition)).is_some_and(|count| *count > 0) {
                state.unserved.insert(key);
            } else {
                state.records.delete(&key, &mut self.cx);
                deleted += 1;
            }
        }
        if deleted > 0 {
            log::info!("deleted the operators' state of {deleted} subscriptions that are gone");
        }
        self.store_operator_state();
    }

    /// Has the operator of a subscription that has been added or restored keep its state.
    pub(super) fn keep_operator_state(&mut self, id: SubscriptionId) {
        let Some((holder, key)) = self.state_key(id) else { return };
        let state = &mut self.operator_state;
        if let Some(count) = state.awaited.get_mut(&(key.serial, key.definition)) {
            *count = count.saturating_sub(1);
        }
        if state.unserved.remove(&key) {
            state.records.delete(&key, &mut self.cx);
        }
        let tree = self.cx.subscription(holder).operator_tree();
        let Some(tree) = tree.filter(|tree| !tree.is_open()) else { return };
        state.records.keep(tree, &key);
        let Some(parts) = state.recovered.remove(&key) else { return };
        if let lost @ 1.. = tree.restore(parts, self.cx.now()) {
            let name = self.cx.subscription(id).name();
            log::warn!("subscription {name:?}: deleted {lost} unreadable parts of its state");
        }
        let operator = self.cx.subscriptions[holder.index()].operator();
        self.operator_timers.set(holder.index(), operator.and_then(|it| it.deadline()));
    }

    /// The subscription that has the operator of `id`, and its key, if its state is to be stored.
    fn state_key(&self, id: SubscriptionId) -> Option<(SubscriptionId, StateKey)> {
        let own = self.cx.subscription(id);
        let holder = self.cx.subscription(own.lead.unwrap_or(id));
        let session = self.cx.session(own.route.session);
        let is_lasting = match own.lead {
            // A persistent member may join at any time, and the state must then be whole. A shared
            // store has records only of sessions.
            Some(_) => !self.cx.store_is_shared(),
            None => session.kept().is_some() || session.is_mailbox || is_restoring(),
        };
        if !(holder.has_operator() && is_lasting && self.cx.store_is_persistent()) {
            return None;
        }
        let (serial, definition) = definition_of(session.serial(), own.name(), own.keys());
        // A lead's name has the rights of its members in it.
        let rights = own.lead.map(|_| digest([Some(holder.name())]).to_be_bytes().to_vec());
        Some((holder.id(), StateKey { serial, definition, instance: rights.unwrap_or_default() }))
    }

    /// Deletes the state of a subscription that is being removed.
    pub(super) fn forget_operator_state(&mut self, id: SubscriptionId) {
        let subscription = self.cx.subscription(id);
        let Some(prefix) = subscription.operator_tree().and_then(Tree::close) else { return };
        if !subscription.session().is_some_and(|it| self.cx.session(it).has_moved()) {
            self.operator_state.records.delete_under(prefix, &mut self.cx);
        }
    }

    /// Hands the store what operators have changed.
    #[inline]
    pub(super) fn store_operator_state(&mut self) {
        self.operator_state.records.flush(&mut self.cx);
    }
}
