//! What tasks ask of the kernel, and how the driver carries it out.

use std::collections::VecDeque;
use std::rc::Rc;

use bytes::Bytes;

use super::transport::SharedLink;
use super::{Http, Message, text};
use crate::kernel::{Acknowledge, Has, Kernel};
use crate::plugin::Tag;
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Envelope, Event, Properties, QoS};
use crate::types::ids::ConnectionId;
use crate::types::refusal::Refusal;
use crate::types::registry::Capability;
use crate::types::route::SubscribeOptions;

/// A request whose next so many events have this many bytes is held back while output is late. Its
/// fan-out is not known beforehand, as that of an MQTT connection is.
const LARGE_PUBLICATION: usize = 256 << 10;
const LOOK_AHEAD: usize = 1024;

/// A task waits for each answer before it asks again, so the queue of these needs no bound.
pub(super) enum Call {
    Request(SharedLink, Work),
    /// The task of a connection has ended.
    Gone,
}

pub(super) enum Work {
    Connect(ConnectRequest),
    Publish(Publication),
    /// From the subscription at this position on.
    Subscribe(Subscriptions, usize),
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
    pub messages: VecDeque<Message>,
}

/// Subscription strings, and the keys that apply to all of them.
#[derive(Default)]
pub(super) struct Subscriptions {
    pub topics: Vec<String>,
    pub keys: Vec<(&'static str, String)>,
}

/// Carries out `work`, and gives what the time slice has left of it.
pub(super) fn carry_out<P: Has<Http>>(
    kernel: &mut Kernel<P>,
    link: &SharedLink,
    work: Work,
) -> Option<Work> {
    let on = *link.borrow_mut().connection.get_or_insert_with(|| kernel.open());
    match work {
        Work::Connect(request) => {
            kernel.feature::<Http>().links.insert(on.index(), Rc::clone(link));
            kernel.connect(on, request);
        }
        Work::Publish(publication) => return publish(kernel, on, publication),
        Work::Subscribe(subscriptions, from) => match subscribe(kernel, on, &subscriptions, from) {
            Ok(next) => return next.map(|next| Work::Subscribe(subscriptions, next)),
            Err(refusal) => link.borrow_mut().answer(Err(refusal)),
        },
        Work::Run { topic, request } => {
            let caller = kernel.identity(on).cloned()?;
            let (properties, envelope) = (Properties::default(), Envelope::default());
            kernel.publish(on, &Event::new(&topic, properties, &request, &caller, envelope));
        }
        Work::Resume => kernel.writable(on),
        Work::Free => {
            kernel.free(on);
            kernel.feature::<Http>().links.remove(&on.index());
        }
    }
    None
}

fn publish<P: Has<Http>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    mut publication: Publication,
) -> Option<Work> {
    let Publication { topic, retain, messages } = &mut publication;
    let has_qos = kernel.has(Capability::Acknowledgements);
    let qos = if has_qos { QoS::AtLeastOnce } else { QoS::AtMostOnce };
    let envelope = Envelope { qos, retain: *retain, ..Envelope::default() };
    let size: usize = messages.iter().take(LOOK_AHEAD).map(|it| it.payload.len()).sum();
    if size >= LARGE_PUBLICATION && kernel.has_late_output() {
        return Some(Work::Publish(publication));
    }
    while let Some(Message { properties, payload }) = messages.pop_front() {
        let publisher = kernel.identity(on).cloned()?;
        let event = Event::new(topic, properties.view(), &payload, &publisher, envelope);
        kernel.publish_acknowledged(on, &event, Acknowledge { tag: Tag::default(), unique: None });
        if !messages.is_empty() && kernel.must_yield() {
            return Some(Work::Publish(publication));
        }
    }
    None
}

/// Makes the subscriptions `from` a position on, and gives the position at which time has run out.
fn subscribe<P: Has<Http>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    Subscriptions { topics, keys }: &Subscriptions,
    from: usize,
) -> Result<Option<usize>, Refusal> {
    let keys: Vec<_> = keys.iter().map(|(name, value)| (*name, &**value)).collect();
    if from == 0 {
        // The kernel would let such a subscription stand, but HTTP has a way to say no.
        topics
            .iter()
            .try_for_each(|topic| kernel.check_readable(on, text::split_subscription(topic).1))?;
    }
    let mut next = from;
    for (topic, identifier) in topics.iter().zip(1..).skip(from) {
        let options = SubscribeOptions { identifier, ..SubscribeOptions::default() };
        kernel.subscribe_one(on, &keys, (Tag::default(), topic, options), next + 1);
        next += 1;
        if kernel.must_yield() {
            break;
        }
    }
    kernel.settle();
    Ok(Some(next).filter(|next| *next < topics.len()))
}
