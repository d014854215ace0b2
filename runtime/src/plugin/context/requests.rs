//! What the kernel keeps of a request while its answer waits.

use std::rc::Rc;

use super::answers::Request;
use super::{Action, Context, Ticket};
use crate::plugin::{Receipt, ReplyId};
use crate::types::event::{Envelope, Event, Origin, PropertiesBuf, Property, QoS, SharedEvent};
use crate::types::ids::{PacketId, SessionId};
use crate::types::json_text;
use crate::types::keys::Keys;
use crate::types::refusal::Refusal;
use crate::types::route::SubscribeOptions;

/// A QoS 2 event that has been accepted, unless what its answer waits for fails.
pub(crate) struct Unique {
    pub session: SessionId,
    pub session_serial: u64,
    pub id: PacketId,
}

/// A subscription that stands, and has not been acknowledged. It goes by its name, since it may
/// be removed or replaced before then.
pub(crate) struct Granted {
    pub name: Box<str>,
    pub qos: QoS,
    pub wants_retained: bool,
    /// The subscription, if it has `since`.
    #[cfg(feature = "history")]
    pub reader: Option<crate::types::ids::SubscriptionId>,
    pub warning: Option<Box<str>>,
}

/// A request that is made again once its mailbox has been fetched from the cluster.
pub(crate) enum Retry {
    Subscribe(Box<str>, Keys, SubscribeOptions),
    Unsubscribe(Box<str>),
    Command(SharedEvent),
}

/// A command under way: where its reply goes, and what it will say.
pub(crate) struct Exchange {
    pub topic: String,
    pub properties: PropertiesBuf,
    /// The JSON text of the request's `id`.
    pub id: Option<String>,
    pub body: String,
    /// Whether the request came at QoS 1 or 2, so that its reply may go at QoS 1.
    pub takes_receipt: bool,
    /// Set if the reply is to go at QoS 1.
    pub receipt: Option<ReplyId>,
}

#[doc(hidden)]
impl Context<'_> {
    /// Whether the command that `ticket` holds may be answered at QoS 1.
    pub fn takes_receipt(&mut self, ticket: &Ticket) -> bool {
        self.exchange(ticket).is_some_and(|exchange| exchange.takes_receipt)
    }

    /// Has that command answered at QoS 1. Unless its connection ends first, a
    /// [`ReplySettled`](crate::plugin::Lifecycle::ReplySettled) follows.
    pub fn await_receipt(&mut self, ticket: &Ticket, reply: ReplyId) {
        self.exchange(ticket).into_iter().for_each(|exchange| exchange.receipt = Some(reply));
    }

    /// Tells the plug-ins that a session's client has acknowledged a reply, or refused it.
    pub fn settle_reply(&mut self, by: SessionId, reply: ReplyId, receipt: Receipt) {
        self.act(Action::SettleReply(by, reply, receipt));
    }

    pub(crate) fn exchange(&mut self, ticket: &Ticket) -> Option<&mut Exchange> {
        match &mut self.answers.waiting(ticket)?.request {
            Request::Command(exchange) => Some(exchange),
            _ => None,
        }
    }
}

impl Exchange {
    pub fn reply(self, failure: Option<Refusal>) -> SharedEvent {
        let Self { topic, mut properties, id, body, .. } = self;
        let mut body = failure.map_or(body, |refusal| error_reply(&refusal));
        if let Some(id) = id
            && let Some(members) = body.trim_ascii_start().strip_prefix('{')
        {
            let comma = if members.trim_ascii() == "}" { "" } else { "," };
            body = [r#"{"id":"#, &id, comma, members].concat();
        }
        properties.push(Property::ContentType("application/json"));
        let envelope = Envelope { origin: Origin::Broker, ..Envelope::default() };
        let broker = Rc::default();
        let event = Event::new(&topic, properties.view(), body.as_bytes(), &broker, envelope);
        event.share()
    }
}

fn error_reply(refusal: &Refusal) -> String {
    let mut body = [r#"{"error":{"code":""#, refusal.cause().code(), r#"","message":"#].concat();
    json_text::write_string(&mut body, refusal.message());
    body + "}}"
}
