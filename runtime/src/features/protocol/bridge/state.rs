//! The event that says whether a link is up, as Mosquitto's bridges publish it.

use std::rc::Rc;

use super::link::Link;
use super::settings::Notifications;
use crate::plugin::Context;
use crate::types::event::{Envelope, Event, Identity, Origin, Properties, QoS, SharedEvent};
use crate::types::registry::Capability;

pub(super) fn payload(is_up: bool) -> &'static [u8] {
    if is_up { b"1" } else { b"0" }
}

pub(super) fn event(topic: &str, is_up: bool, retain: bool, bridge: &Rc<Identity>) -> SharedEvent {
    let envelope =
        Envelope { qos: QoS::AtLeastOnce, retain, expires: None, origin: Origin::Broker };
    Event::new(topic, Properties::default(), payload(is_up), bridge, envelope).share()
}

impl Link {
    /// Notes whether the link is up, and tells this broker's clients if that is news.
    pub fn set_state(&mut self, is_up: bool, cx: &mut Context<'_>) {
        if self.is_up.replace(is_up) != Some(is_up)
            && let Some(settings) = &self.settings
            && settings.notifications != Notifications::Off
        {
            let retain = cx.registry().has(Capability::RetainedMessages);
            // As the bridge's own event it does not go out, where it would come too late.
            cx.route(event(&settings.notification_topic, is_up, retain, &self.identity));
        }
    }
}
