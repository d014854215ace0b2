//! Stands in for `stored.rs` in a product whose store, if it has one, ends with the broker.

use super::Rules;
use super::definition::Definition;
use crate::plugin::Context;
use crate::query::stream::Selection;
use crate::types::event::OriginScopes;

pub(super) struct StoredState;

pub(super) struct StateStore;

impl StateStore {
    pub fn new() -> Self {
        Self
    }

    pub fn keep(&self, _: Selection, _: u64, _: Option<&OriginScopes>) -> Option<StoredState> {
        Some(StoredState)
    }

    pub fn flush(&self, _: &mut Context<'_>) {}
}

pub(super) fn digest_of(_: &Definition) -> u64 {
    0
}

impl Rules {
    #[cfg(feature = "live-rules")]
    pub(crate) fn storing_in(self, _: crate::storage::TableName) -> Self {
        self
    }

    pub(super) fn recover_state(&mut self, _: &mut Context<'_>) {}
}
