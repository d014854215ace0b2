//! Stands in for `stored.rs` in a product whose store, if it has one, ends with the broker.

use super::{Context, SessionId, Time, Will, Wills};

impl Wills {
    pub fn expect(&mut self, _: SessionId) {}

    pub fn recover(&mut self, _: &mut Context<'_>) {}
}

pub fn unregister(_: SessionId, _: &mut Context<'_>) {}

pub fn save(_: SessionId, _: &Will, _: Option<Time>, _: &mut Context<'_>) {}
