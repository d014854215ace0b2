//! What the kernel hands the links.

use super::link::{Link, Phase};
use super::notes::Note;
use super::{Links, Shape, is_link, name};
use crate::mqtt_codec::{Version, code, encode, kind, properties as id};
use crate::plugin::{Answer, Context, Lifecycle, Outcome, Sent, Service, Tag, Transport};
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::delivery::Delivery;
use crate::types::event::{Event, Properties};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::{Cause, Refusal};
use crate::types::time::Time;

/// What a link has asked of the kernel. It rides through as a [`Tag`].
#[derive(Clone, Copy)]
pub(super) enum Asked {
    /// What the neighbour needs no answer to.
    Internal,
    Want,
    /// With the first byte of the packet that answers it.
    Step(u8, PacketId),
}

impl From<Asked> for Tag {
    fn from(asked: Asked) -> Self {
        Self(match asked {
            Asked::Internal => 0,
            Asked::Want => 1 << 16,
            Asked::Step(first, id) => u32::from(first) << 16 | u32::from(id.get()),
        })
    }
}

impl From<Tag> for Asked {
    fn from(Tag(bits): Tag) -> Self {
        match PacketId::new(bits as u16) {
            Some(id) => Self::Step((bits >> 16) as u8, id),
            None if bits == 0 => Self::Internal,
            None => Self::Want,
        }
    }
}

/// The names of an event's first two properties on a link, which say who published it.
pub(super) const CLIENT: &str = "$client";
pub(super) const USER: &str = "$user";
const ANONYMOUS: &str = "$anonymous";

impl Links {
    fn link_on(&mut self, on: ConnectionId) -> &mut Link {
        &mut self.links[self.by_connection[&on]]
    }

    fn count_memory(&self, cx: &mut Context<'_>) {
        cx.count_state(self.recalls.memory() + (self.links.len() * size_of::<Link>()) as u64);
        for (_, link) in &self.links {
            match link.connection() {
                Some(on) => cx.count_buffers(on, link.memory()),
                None => cx.count_state(link.memory()),
            }
        }
    }

    fn greet(&mut self, on: ConnectionId, is_resumed: bool) {
        let (formats, endpoint) = (self.formats.clone(), self.endpoint);
        let ancestors = (self.plan.shape == Shape::Tree).then(|| self.ancestors.clone());
        let link = self.link_on(on);
        link.phase = Phase::Open(on);
        link.tell(&Note::Hello { is_resumed, formats, endpoint });
        if let Some(ancestors) = ancestors.filter(|_| !link.is_ours) {
            link.tell(&Note::Ancestors(ancestors));
        }
        self.advertise();
    }
}

impl Service for Links {
    /// Keeps clients from passing for a neighbour.
    fn admit_request(
        &mut self,
        request: &ConnectRequest,
        _: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        if is_link(&request.identity) && !matches!(request.credentials, Credentials::Own) {
            return Err(Refusal::not_authorized("client ids under `$link/` are other brokers'"));
        }
        Ok(())
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.relayed(event, cx);
    }

    #[inline]
    fn relayed(&mut self, event: &Event<'_>, _: &mut Context<'_>) {
        if event.envelope().retain {
            self.recalls.supersede(event.topic());
        }
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            _ if !self.plan.is_active() => {}
            Lifecycle::Started if self.plan.name.is_empty() && cx.store_is_persistent() => {
                self.plan.name = name::recover(cx);
            }
            // Until it advertises again, what others want of it must not be called off.
            Lifecycle::Restored(session) if is_link(cx.session(session).identity()) => {
                self.advertised.insert(session, vec!["#".to_owned()]);
                cx.set_lifetime(session, Lifetime::For(self.plan.expiry));
            }
            Lifecycle::Connected(session, on) if self.owns(on) => {
                let link = self.link_on(on);
                link.session = Some(session);
                link.stale = cx.subscriptions_of(session).map(|it| it.name().into()).collect();
            }
            Lifecycle::Disconnected(_, on) if self.owns(on) => self.link_on(on).session = None,
            Lifecycle::Ended(session) if self.advertised.remove(&session).is_some() => {
                self.advertise()
            }
            Lifecycle::Subscribed(session, id) => self.subscribed(session, id, cx),
            Lifecycle::SendRetained(session, id) => self.recall_for(session, id, cx),
            Lifecycle::Unsubscribed(session, id) => {
                self.recalls.cancel(session, id);
                self.wants.remove(id).inspect(|want| self.reconsider(want));
            }
            Lifecycle::Read(id, page) => self.take_page(id, page, cx),
            Lifecycle::CountMemory => self.count_memory(cx),
            Lifecycle::Tick
                if self.confirmations.front().is_some_and(|it| it.until <= cx.now()) =>
            {
                self.confirm(cx);
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        let retries = self.links.iter().filter_map(|(_, link)| link.inbound.deadline());
        retries.chain(self.confirmations.front().map(|first| first.until)).min()
    }
}

impl Transport for Links {
    fn owns(&self, on: ConnectionId) -> bool {
        self.by_connection.contains_key(&on)
    }

    fn send(&mut self, on: ConnectionId, delivery: &Delivery<'_>, now: Time) -> Sent {
        let link = &mut self.links[self.by_connection[&on]];
        if !link.is_open() || link.output.len() >= link.send_buffer {
            return Sent::Full;
        }
        let (own, properties) = (delivery.event, &mut self.scratch);
        let (client, user) = (own.publisher().client(), own.publisher().user());
        properties.clear();
        for (name, value) in [(CLIENT, client), user.map_or((ANONYMOUS, ""), |user| (USER, user))] {
            let Ok(length) = u16::try_from(value.len()) else { return Sent::TooLarge };
            encode::put_text_property(properties, id::USER_PROPERTY, name);
            properties.extend(length.to_be_bytes().iter().chain(value.as_bytes()));
        }
        properties.extend_from_slice(own.properties().as_bytes());
        let properties = Properties::from_checked(properties);
        let event =
            &Event::new(own.topic(), properties, own.payload(), own.publisher(), *own.envelope());
        match encode::Publish::measure(&Delivery { event, ..*delivery }, Version::V5) {
            Some(packet) => packet.write(&mut link.output, now),
            None => return Sent::TooLarge,
        }
        Sent::Yes
    }

    fn release(&mut self, on: ConnectionId, id: PacketId) {
        self.link_on(on).acknowledge(kind::PUBREL, id, code::SUCCESS);
    }

    fn answer(&mut self, on: ConnectionId, tag: Tag, answer: Answer) -> Result<(), Refusal> {
        let link = self.link_on(on);
        match (tag.into(), answer) {
            (_, Ok(Outcome::Connected { resumed, .. })) => self.greet(on, resumed),
            (Asked::Internal, _) => {}
            (Asked::Want, answer) => {
                let name = link.unanswered.pop_front();
                link.refused.extend(name.filter(|_| answer.is_err()));
                link.answered += 1;
                link.tell(&Note::Confirm(link.answered));
            }
            (Asked::Step(kind::PUBACK | kind::PUBREC, _), answer)
                if !link.inbound.take_answer(answer.as_ref().err()) => {}
            (Asked::Step(first, id), answer) => {
                link.acknowledge(first, id, answer.map_or(code::NOT_AUTHORIZED, |_| code::SUCCESS));
            }
        }
        Ok(())
    }

    fn has_room(&self, on: ConnectionId) -> bool {
        self.links[self.by_connection[&on]].has_room()
    }

    fn close(&mut self, on: ConnectionId, reason: &Refusal, _: Time) {
        // A broker without a name of its own comes back as another, so nothing need be kept for it.
        let is_final = reason.cause() == Cause::Stopping && self.plan.name.is_empty();
        let properties: &[u8] = if is_final { &[id::SESSION_EXPIRY, 0, 0, 0, 0] } else { &[] };
        let why = match reason.cause() {
            Cause::TakenOver => "it has linked anew, or another broker has the same `name`",
            _ => reason.message(),
        };
        self.link_on(on).end(code::of(reason.cause()), why, properties);
    }
}
