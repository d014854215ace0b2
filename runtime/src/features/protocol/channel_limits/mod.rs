//! Limits for the topics that an operator names, as the channels of CORBA's services have.

mod channels;

use foldhash::{HashMap, HashSet};

pub use self::channels::{Channel, parse};
use crate::plugin::{Context, InputFilter, Lifecycle, Service, Verdict};
use crate::types::event::{Envelope, Event};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::Refusal;
pub use crate::types::settings::ChannelLimits as Settings;
use crate::types::topics;

/// Caps the expiry of each event on a channel that has a `ttl`.
pub struct TimeToLive(Vec<Channel>);

impl TimeToLive {
    /// A mistake in the settings is for [`ChannelLimits`] to report.
    pub fn new(settings: &Settings) -> Self {
        let mut channels = parse(&settings.topics).unwrap_or_default();
        channels.retain(|channel| channel.ttl.is_some());
        channels.sort_by_key(|channel| channel.ttl);
        Self(channels)
    }
}

impl InputFilter for TimeToLive {
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<Verdict, Refusal> {
        let strictest = self.0.iter().find(|it| topics::matches(&it.filter, event.topic()));
        let last = strictest.and_then(|channel| channel.ttl).map(|ttl| cx.now() + ttl);
        if last.is_none() || event.envelope().expires.is_some_and(|own| Some(own) <= last) {
            return Ok(Verdict::Pass);
        }
        let (topic, envelope) = (event.topic(), Envelope { expires: last, ..*event.envelope() });
        let capped =
            Event::new(topic, event.properties(), event.payload(), event.publisher(), envelope);
        Ok(Verdict::Replace(capped.share()))
    }
}

/// Limits the subscribers and the queues of channels.
pub struct ChannelLimits {
    audiences: Vec<Audience>,
    /// Those with a limit on queues, the strictest first.
    queues: Vec<Channel>,
    mistake: Option<String>,
    /// A limit that has been lowered costs no stored session its subscriptions.
    is_restoring: bool,
}

struct Audience {
    channel: Channel,
    /// Each client, with its subscriptions that could get the channel's events.
    clients: HashMap<SessionId, HashSet<SubscriptionId>>,
}

impl ChannelLimits {
    /// With a mistake in the settings, the broker will not start.
    pub fn new(settings: &Settings) -> Self {
        let parsed = parse(&settings.topics);
        let mistake = parsed.as_ref().err().cloned();
        let channels = parsed.unwrap_or_default();
        let mut queues: Vec<_> = channels.iter().filter(|it| it.queue.is_some()).cloned().collect();
        queues.sort_by_key(|channel| channel.queue);
        let limited = channels.into_iter().filter(|it| it.subscribers.is_some());
        let audiences = limited.map(|channel| Audience { channel, clients: HashMap::default() });
        Self { audiences: audiences.collect(), queues, mistake, is_restoring: true }
    }
}

impl Service for ChannelLimits {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Started => self.is_restoring = false,
            Lifecycle::Subscribed(session, id) => {
                let filter = cx.subscription(id).topic();
                for audience in self.audiences.iter_mut().filter(|it| it.channel.overlaps(filter)) {
                    audience.clients.entry(session).or_default().insert(id);
                }
            }
            Lifecycle::Unsubscribed(session, id) => {
                for Audience { clients, .. } in &mut self.audiences {
                    if clients.get_mut(&session).is_some_and(|it| it.remove(&id) && it.is_empty()) {
                        clients.remove(&session);
                    }
                }
            }
            _ => {}
        }
    }
}

impl Service for ChannelLimits {
    fn check_start(&self) -> Result<(), Refusal> {
        let refuse = |why| Err(Refusal::invalid(format!("`channel-limits.topics`: {why}")));
        self.mistake.as_ref().map_or(Ok(()), refuse)
    }

    fn queue_limit(&self, topic: &str) -> Option<u64> {
        self.queues.iter().find(|it| topics::matches(&it.filter, topic))?.queue
    }

    fn check_subscriber(&self, session: SessionId, filter: &str) -> Result<(), Refusal> {
        for Audience { channel, clients } in self.audiences.iter().filter(|_| !self.is_restoring) {
            if let Some(most) = channel.subscribers.filter(|most| clients.len() as u64 >= *most)
                && !clients.contains_key(&session)
                && channel.overlaps(filter)
            {
                let name = &channel.filter;
                return Err(Refusal::limit(format!(
                    "too many subscribers: `{name}` may have {most}"
                )));
            }
        }
        Ok(())
    }
}
