//! The state of persistent subscriptions' operators, in the store.

use super::{Kernel, Product};
use crate::types::ids::SubscriptionId;

impl<P: Product> Kernel<P> {
    /// Has the operator of a subscription that has been added or restored keep its state.
    pub(super) fn keep_operator_state(&mut self, _id: SubscriptionId) {}

    /// Deletes the state of a subscription that is being removed.
    pub(super) fn forget_operator_state(&mut self, _id: SubscriptionId) {}
}
