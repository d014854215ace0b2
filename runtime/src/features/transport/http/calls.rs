//! What tasks ask of the kernel, and how the driver carries it out.

use std::rc::Rc;

use bytes::Bytes;

use super::binding::Message;
use super::text;
use super::transport::{Http, SharedLink};
use crate::kernel::SubscribeOptions;
use crate::kernel::{Acknowledge, Capability, ConnectRequest, ConnectionId, Kernel, Product};
use crate::plugin::Tag;
use crate::types::event::{Envelope, Event, Properties, QoS};
use crate::types::refusal::Refusal;

/// A task waits for each answer before it asks again, so the queue of these needs no bound.
pub(super) enum Call {
    Request(SharedLink, Work),
    /// The task of a connection has ended.
    Gone,
}

pub(super) enum Work {
    Connect(ConnectRequest),
    Publish(Publication),
    Subscribe(Subscriptions),
    Run {
        topic: String,
        request: Bytes,
    },
    /// The stream has room again.
    Resume,
    Free,
}

/// Events on one topic. Each gets an answer.
pub(super) struct Publication {
    pub topic: String,
    pub retain: bool,
    pub messages: Vec<Message>,
}

/// Subscription strings, and the keys that apply to all of them.
#[derive(Default)]
pub(super) struct Subscriptions {
    pub topics: Vec<String>,
    pub keys: Vec<(&'static str, String)>,
}

pub(super) fn carry_out<P: Product>(kernel: &mut Kernel<P>, link: &SharedLink, work: Work) {
    let on = *link.borrow_mut().connection.get_or_insert_with(|| kernel.open());
    match work {
        Work::Connect(connect_request) => {
            kernel.transport::<Http>().links.insert(on.index(), Rc::clone(link));
            kernel.connect(on, connect_request);
        }
        Work::Publish(publication) => publish(kernel, on, &publication),
        Work::Subscribe(subscriptions) => {
            if let Err(refusal) = subscribe(kernel, on, &subscriptions) {
                link.borrow_mut().answer(Err(refusal));
            }
        }
        Work::Run { topic, request } => {
            let Some(caller) = kernel.identity(on).cloned() else { return };
            let (properties, envelope) = (Properties::default(), Envelope::default());
            kernel.publish(on, &Event::new(&topic, properties, &request, &caller, envelope));
        }
        Work::Resume => kernel.writable(on),
        Work::Free => {
            kernel.free(on);
            kernel.transport::<Http>().links.remove(&on.index());
        }
    }
}

fn publish<P: Product>(kernel: &mut Kernel<P>, on: ConnectionId, publication: &Publication) {
    let Publication { topic, retain, messages } = publication;
    let Some(publisher) = kernel.identity(on).cloned() else { return };
    let has_qos = kernel.has(Capability::Acknowledgements);
    let qos = if has_qos { QoS::AtLeastOnce } else { QoS::AtMostOnce };
    let envelope = Envelope { qos, retain: *retain, ..Envelope::default() };
    for Message { properties, payload } in messages {
        let event = Event::new(topic, properties.view(), payload, &publisher, envelope);
        kernel.publish_acknowledged(on, &event, Acknowledge { tag: Tag::default(), unique: None });
    }
}

fn subscribe<P: Product>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    Subscriptions { topics, keys }: &Subscriptions,
) -> Result<(), Refusal> {
    // The kernel would let such a subscription stand, but HTTP has a way to say no.
    topics
        .iter()
        .try_for_each(|topic| kernel.authorize_subscribe(on, text::split_subscription(topic).1))?;
    let keys: Vec<_> = keys.iter().map(|(name, value)| (*name, &**value)).collect();
    let numbered = topics.iter().zip(1..).map(|(topic, identifier)| {
        (Tag::default(), &**topic, SubscribeOptions { identifier, ..SubscribeOptions::default() })
    });
    kernel.subscribe(on, &keys, numbered);
    Ok(())
}
