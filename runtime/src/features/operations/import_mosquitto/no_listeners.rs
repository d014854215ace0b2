//! Stands in for `listeners.rs` in a product whose listeners are all alike.

use super::logins::{Change, Login};
use crate::kernel::{Kernel, Product};
use crate::types::event::Identity;
use crate::types::units::Address;

pub(super) struct Listeners;

impl Listeners {
    pub fn new(_: &Kernel<impl Product>, _unnamed: &[Address]) -> Self {
        Self
    }

    pub fn identity(
        &self,
        id: &str,
        login: Login<'_>,
        kernel: &Kernel<impl Product>,
    ) -> (Identity, Vec<Change>) {
        let user = login.user_with(*kernel.access());
        (Identity::new(id, user.unwrap_or(None)), Vec::from_iter(user.err()))
    }
}
