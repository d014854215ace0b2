//! Stands in for `operators.rs` in a product whose subscriptions cannot have any.

use super::{Kernel, Product};
use crate::types::event::Event;
use crate::types::route::Route;

impl<P: Product> Kernel<P> {
    pub(super) fn offer(&mut self, route: Route, event: &Event<'_>) {
        self.emit(route, event, true);
    }

    pub(super) fn tick_operators(&mut self) {}
}
