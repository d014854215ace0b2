//! What a named listener asks of its HTTP clients, and its mount point.

use std::rc::Rc;

use crate::host::net::{Listeners, Security};
use crate::plugin::NamedListener;
use crate::types::event::{Claims, Identity};

/// The named listener that a connection came by, if it did.
pub(super) struct Listener(Option<Rc<NamedListener>>);

impl Listener {
    /// That of the connection which was accepted last.
    pub fn last_of(all: &Listeners<impl Security>) -> Self {
        Self(all.last_listener().cloned())
    }

    pub fn cert_is_user(&self) -> bool {
        self.0.as_ref().is_none_or(|it| it.settings.cert_is_user)
    }

    /// The claims that name it.
    pub fn claims(&self) -> Option<Rc<Claims>> {
        self.0.as_ref()?.newcomer().claims.clone()
    }
}

/// The broker's name for a topic on which `client` publishes.
pub(super) fn mount_topic(topic: String, client: &Identity) -> String {
    client.mount_point().map(|it| it.topic(&topic)).unwrap_or(topic)
}

/// Gives its subscriptions the broker's names.
pub(super) fn mount_subscriptions(names: &mut [String], client: &Identity) {
    if let Some(mount_point) = client.mount_point() {
        names.iter_mut().for_each(|it| *it = mount_point.subscription(it));
    }
}
