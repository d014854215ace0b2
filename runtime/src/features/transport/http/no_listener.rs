//! Stands in for `listener.rs` in a product whose listeners are all alike.

use std::rc::Rc;

use crate::host::net::{Listeners, Security};
use crate::types::event::{Claims, Identity};

pub(super) struct Listener;

impl Listener {
    pub fn last_of(_: &Listeners<impl Security>) -> Self {
        Self
    }

    pub fn cert_is_user(&self) -> bool {
        true
    }

    pub fn claims(&self) -> Option<Rc<Claims>> {
        None
    }
}

pub(super) fn mount_topic(topic: String, _: &Identity) -> String {
    topic
}

pub(super) fn mount_subscriptions(_: &mut [String], _: &Identity) {}
