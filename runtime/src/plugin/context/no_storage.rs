//! Stands in for `storage.rs` in a product without a store.

use std::convert::Infallible;
use std::task::Waker;

use super::Context;
use crate::types::ids::ConnectionId;
use crate::types::refusal::{Cause, Refusal};
use crate::types::time::Time;

#[derive(Default)]
pub(crate) struct Storage {
    last_serial: u64,
}

impl Storage {
    pub fn wake_with(&mut self, _: &Waker) {}

    pub fn poll(&mut self, _: Time) -> Option<Infallible> {
        None
    }

    pub fn end_turn(&mut self, _: Time) {}

    pub fn memory(&self) -> u64 {
        0
    }

    pub fn is_idle(&self) -> bool {
        true
    }
}

impl Context<'_> {
    pub(crate) fn store_is_persistent(&self) -> bool {
        false
    }

    pub(crate) fn store_is_shared(&self) -> bool {
        false
    }

    pub(crate) fn new_serial(&mut self) -> u64 {
        self.storage.last_serial += 1;
        self.storage.last_serial
    }

    pub(crate) fn check_store_health(&self) -> Result<(), Refusal> {
        Ok(())
    }

    pub(crate) fn check_store(&self) -> Result<(), Refusal> {
        Err(Refusal::new(Cause::Unavailable, "this broker has no store"))
    }

    #[inline(always)]
    pub(crate) fn begin_pacing(&mut self) {}

    #[inline(always)]
    pub(crate) fn pace_for_store(&mut self, _: ConnectionId, _: u64) {}

    pub(crate) fn wait_for_store(&mut self) {}
}
