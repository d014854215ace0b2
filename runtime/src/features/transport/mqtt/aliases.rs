//! Topic aliases: those that a publisher sets, and those that the broker sets for a subscriber.

use std::mem;
use std::rc::Rc;

use super::Mqtt;
use super::outbox::LARGE_PAYLOAD;
use crate::mqtt_codec::{Decoded, Violation, code, properties as id};
use crate::plugin::Sent;
use crate::types::delivery::Delivery;
use crate::types::event::{Event, Properties};
use crate::types::ids::ConnectionId;
use crate::types::time::Time;

impl Mqtt {
    /// The topic that `alias` stands for, which is `topic` from now on unless that is empty.
    pub(super) fn resolve(
        &mut self,
        on: ConnectionId,
        alias: u16,
        topic: &str,
    ) -> Decoded<Rc<str>> {
        let alias = usize::from(alias);
        if alias > self.settings.topic_aliases {
            let why = "a topic alias is above `mqtt.topic-aliases`";
            return Err(Violation { code: code::TOPIC_ALIAS_INVALID, why });
        }
        let aliases = &mut self.links[on].rare().aliases;
        if aliases.len() < alias {
            aliases.resize(alias, None);
        }
        let known = &mut aliases[alias - 1];
        if !topic.is_empty() && known.as_deref() != Some(topic) {
            *known = Some(topic.into());
        }
        known.clone().ok_or(Violation::protocol("a topic alias is used before it is set"))
    }

    /// Sends a delivery to a client that takes topic aliases. Its first topics get them, and keep
    /// them. It gives `None` if the delivery must go without.
    pub(super) fn send_aliased(
        &mut self,
        limit: u64,
        on: ConnectionId,
        delivery: Delivery<'_>,
        now: Time,
    ) -> Option<Sent> {
        let (link, event) = (&mut self.links[on], delivery.event);
        // A large event is shared between connections, which saves more than its topic would.
        if event.size() + delivery.prefix.len() as u64 >= LARGE_PAYLOAD as u64 {
            return None;
        }
        let most = usize::from(link.alias_maximum);
        let aliases = &link.rare().server_aliases;
        let known =
            aliases.iter().position(|it| it.strip_prefix(delivery.prefix) == Some(event.topic()));
        let position = known.or(Some(aliases.len()).filter(|next| *next < most))?;
        let (prefix, topic) =
            if known.is_some() { ("", "") } else { (delivery.prefix, event.topic()) };

        let mut properties = mem::take(&mut self.outgoing.alias_properties);
        properties.clear();
        properties.extend([id::TOPIC_ALIAS, 0, position as u8 + 1]);
        properties.extend_from_slice(event.properties().as_bytes());
        let all = Properties::from_checked(&properties);
        let event = &Event::new(topic, all, event.payload(), event.publisher(), *event.envelope());
        let sent = self.send_sparingly(limit, on, Delivery { event, prefix, ..delivery }, now);
        self.outgoing.alias_properties = properties;
        if sent == Sent::Yes && known.is_none() {
            self.links[on].rare().server_aliases.push([prefix, topic].concat().into());
        }
        // The alias itself may be what the client has no room for.
        Some(sent).filter(|sent| *sent != Sent::TooLarge)
    }
}
