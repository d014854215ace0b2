//! Limits for the topics that an operator names, as the channels of CORBA's services have.

mod channels;

use foldhash::{HashMap, HashSet};

pub use self::channels::{Channel, parse};
use crate::plugin::{
    Context, Env, Feature, InputFilter, Lifecycle, Service, SubscriptionCheck, Validator, Verdict,
};
use crate::types::event::{Envelope, Event};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::ChannelLimits as Settings;
use crate::types::topics;

/// What a client takes in an audience, with its first subscriptions.
const CLIENT_BYTES: usize = 96;

/// Limits the events' lives, the subscribers and the queues of channels.
pub struct ChannelLimits {
    /// The channels that have a `ttl`, the strictest first.
    expiries: Vec<Channel>,
    audiences: Vec<Audience>,
    /// A limit that has been lowered costs no stored session its subscriptions.
    is_restoring: bool,
}

struct Audience {
    channel: Channel,
    /// Each client, with its subscriptions that could get the channel's events.
    clients: HashMap<SessionId, HashSet<SubscriptionId>>,
}

impl Feature<Settings> for ChannelLimits {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let channels = parse(&settings.topics)
            .map_err(|why| StartError(format!("`channel-limits.topics`: {why}")))?;
        env.note_configured("channel-limits", !settings.topics.is_empty());
        let queues = channels.iter().filter_map(|it| Some((it.filter.to_string(), it.queue?)));
        env.queue_limits.extend(queues);
        env.queue_limits.sort_by_key(|(_, most)| *most);
        let mut expiries = Vec::from_iter(channels.iter().filter(|it| it.ttl.is_some()).cloned());
        expiries.sort_by_key(|channel| channel.ttl);
        let limited = channels.into_iter().filter(|it| it.subscribers.is_some());
        let audiences = limited.map(|channel| Audience { channel, clients: HashMap::default() });
        Ok(Self { expiries, audiences: audiences.collect(), is_restoring: true })
    }
}

impl InputFilter for ChannelLimits {
    fn inbound(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<Verdict, Refusal> {
        let strictest = self.expiries.iter().find(|it| topics::matches(&it.filter, event.topic()));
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

impl Service for ChannelLimits {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Started => self.is_restoring = false,
            Lifecycle::CountMemory => {
                let clients: usize = self.audiences.iter().map(|it| it.clients.len()).sum();
                cx.count_state((clients * CLIENT_BYTES) as u64);
            }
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

impl Validator for ChannelLimits {
    fn check_subscription(
        &mut self,
        subscription: &SubscriptionCheck<'_>,
        _: &Context<'_>,
    ) -> Result<(), Refusal> {
        let Some(session) = subscription.subscriber else { return Ok(()) };
        for Audience { channel, clients } in self.audiences.iter().filter(|_| !self.is_restoring) {
            if let Some(most) = channel.subscribers.filter(|most| clients.len() as u64 >= *most)
                && !clients.contains_key(&session)
                && channel.overlaps(subscription.interest.topic)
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
