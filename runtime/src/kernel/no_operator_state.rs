//! Stands in for `operator_state.rs` in a product that has no operators, or no durable store.

use super::{Kernel, Product};
use crate::types::ids::SubscriptionId;

#[derive(Default)]
pub(super) struct OperatorState(());

impl<P: Product> Kernel<P> {
    #[cfg(feature = "_store")]
    pub(super) fn recover_operator_state(&mut self, _: &[crate::plugin::SavedSession]) {}

    #[cfg(feature = "_store")]
    pub(super) fn delete_unclaimed_operator_state(&mut self) {}

    pub(super) fn keep_operator_state(&mut self, _: SubscriptionId) {}

    pub(super) fn forget_operator_state(&mut self, _: SubscriptionId) {}

    pub(super) fn store_operator_state(&mut self) {}
}
