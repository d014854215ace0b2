//! NATS as the engine: any number of brokers in front of one NATS cluster act as one.
//!
//! An event is routed at once where it is published, and goes to NATS for the other brokers, which
//! take the subjects that their clients want. Shared groups are NATS queue groups, so their events
//! always go that way. [`Nats`] decides, [`Driver`] brings in, and a thread of its own does the I/O.

mod burst;
pub(crate) mod connection;
mod driver;
pub(crate) mod groups;
mod message;
pub(crate) mod subject;
pub(crate) mod thread;
mod upstreams;
mod worker;

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use async_nats::Client;
use async_nats::connection::State as Connection;
use foldhash::HashMap;

pub use self::driver::Driver;
use self::upstreams::Upstreams;
use self::worker::{Backlog, Order};
use crate::plugin::{
    Cluster, Context, Env, Feature, Lifecycle, Reload, Service, SubscriptionCheck, Ticket,
    Validator,
};
use crate::storage::Batch;
use crate::storage::record::RecordWriter;
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Event, QoS};
use crate::types::ids::SessionId;
use crate::types::refusal::{Refusal, StartError};
use crate::types::route::Route;
pub use crate::types::settings::Nats as Settings;
use crate::types::time::Time;
use crate::types::topics;

/// A subscription is answered after this long, even if NATS has yet to confirm it.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(2);
const BEHIND: &str = "`nats.send-buffer` is full, or has reached an eighth of `limits.memory`";

/// Sends what is published here to NATS, and follows what clients subscribe to.
#[derive(Default)]
pub struct Nats {
    pub(crate) settings: Settings,
    broker: u64,
    /// Set once the driver has connected.
    client: Option<Client>,
    upstreams: Upstreams,
    /// Of this turn, all but events.
    orders: Vec<Order>,
    /// Of this turn.
    events: Vec<Order>,
    /// Whether any of `events` must be in the store before other brokers hear of it.
    events_need_store: bool,
    written: Option<Batch>,
    backlog: Backlog,
    send_buffer: u64,
    last_stamp: u64,
    /// In the order of their probes.
    confirmations: VecDeque<Confirmation>,
    next_probe: u64,
    /// When each connected client came.
    arrivals: HashMap<SessionId, u64>,
}

/// The answer to a subscription, which waits for a probe to come back from NATS.
struct Confirmation {
    probe: u64,
    deadline: Time,
    ticket: Ticket,
}

impl Feature<Settings> for Nats {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        settings.options()?;
        env.note_configured("nats", true);
        let send_buffer = settings.send_buffer.min(env.memory.bytes / 8);
        // Each of the two connections holds up to three bursts at once.
        let max_burst = usize::try_from(env.memory.bytes / 32).unwrap_or(usize::MAX);
        let backlog = Backlog { max_burst, ..Backlog::default() };
        Ok(Self { settings: settings.clone(), backlog, send_buffer, ..Self::default() })
    }
}

/// The connection stays as it is. A mistake in the files is reported before the next start meets it.
impl Reload<Settings> for Nats {
    fn reload(&mut self, settings: &Settings, _: &mut Context<'_>) -> Result<(), StartError> {
        settings.options().map(drop)
    }
}

impl Nats {
    fn stamp(&mut self) -> u64 {
        let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        self.last_stamp = micros.max(self.last_stamp + 1);
        self.last_stamp
    }

    /// Answers the subscriptions that wait for the probes up to `number`, or have waited enough.
    fn confirm(&mut self, number: Option<u64>, cx: &mut Context<'_>) {
        let now = cx.now();
        let is_due = |it: &Confirmation| Some(it.probe) <= number || it.deadline <= now;
        let count = self.confirmations.partition_point(is_due);
        self.confirmations.drain(..count).for_each(|it| cx.complete(it.ticket, Ok(())));
    }

    /// Whether a subscription waits for a probe that has yet to be sent.
    fn needs_probe(&self) -> bool {
        self.confirmations.back().is_some_and(|it| it.probe == self.next_probe)
    }

    fn is_behind(&self) -> bool {
        self.backlog.unsent.load(Ordering::Relaxed) as u64 >= self.send_buffer
    }

    /// Tells the other brokers of a client, so that they close its earlier connection.
    fn announce(&mut self, session: SessionId, request: &ConnectRequest) {
        // Clients within the process are each broker's own.
        if !request.is_per_request && request.peer.is_some() {
            let (stamp, who) = (self.stamp(), &request.identity);
            let body = RecordWriter::default().number(stamp).bytes(who.client());
            let body = body.optional(who.user(), RecordWriter::bytes);
            self.orders.push(Order::Announce(body.finish()));
            self.arrivals.insert(session, stamp);
        }
    }
}

fn check_length(topic: &str) -> Result<(), Refusal> {
    // In a subject, a byte of a topic takes at most three.
    if 3 * topic.len() > subject::MAX_LENGTH && subject::of_topic(topic).len() > subject::MAX_LENGTH
    {
        return Err(Refusal::invalid("as a NATS subject, a topic has at most 3072 bytes"));
    }
    Ok(())
}

impl Service for Nats {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        self.upstreams.lifecycle(event, cx, &mut self.orders);
        let is_connected = |it: &Client| it.connection_state() == Connection::Connected;
        match *event {
            // So that whatever is published after the answer, on whichever broker, arrives.
            Lifecycle::Subscribed(..)
                if !(self.orders.is_empty() && self.confirmations.is_empty())
                    && self.client.as_ref().is_some_and(is_connected) =>
            {
                let (probe, deadline) = (self.next_probe, cx.now() + CONFIRM_TIMEOUT);
                self.confirmations.push_back(Confirmation { probe, deadline, ticket: cx.defer() });
            }
            Lifecycle::SessionAssigned(session, request) => self.announce(session, request),
            Lifecycle::Disconnected(session, _) => _ = self.arrivals.remove(&session),
            Lifecycle::Written(batch, _) => self.written = Some(batch),
            Lifecycle::CountMemory => {
                for bytes in [&self.backlog.unsent, &self.backlog.unread] {
                    cx.count_state(bytes.load(Ordering::Relaxed) as u64);
                }
            }
            Lifecycle::Tick => self.confirm(None, cx),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.confirmations.front().map(|it| it.deadline)
    }

    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        if topics::is_system(event.topic()) {
            return;
        } else if event.envelope().qos == QoS::AtMostOnce && self.is_behind() {
            return cx.count_own_drop(event.topic(), &Refusal::limit(BEHIND));
        }
        let size = message::size_of(event);
        let headers = message::headers_of(event, self.broker, self.stamp());
        let (subject, payload) = (subject::of_topic(event.topic()), event.payload().to_vec());
        self.backlog.unsent.fetch_add(size, Ordering::Relaxed);
        self.events.push(Order::Publish(subject, headers, payload.into(), size));
        // A subscriber who misses it live must find it in the retained store.
        self.events_need_store |= event.envelope().retain;
    }
}

impl Validator for Nats {
    fn check_subscription(
        &mut self,
        subscription: &SubscriptionCheck<'_>,
        _: &Context<'_>,
    ) -> Result<(), Refusal> {
        check_length(subscription.interest.topic)?;
        if subscription.has_shared_operator {
            return Err(Refusal::invalid(
                "with `nats` a shared group has no operator: each broker sees only its share",
            ));
        }
        Ok(())
    }

    fn check_event(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<(), Refusal> {
        if topics::is_system(event.topic()) {
            return Ok(());
        }
        let most = self.client.as_ref().map_or(usize::MAX, Client::max_payload);
        if message::size_of(event) > most {
            let why =
                format!("with its headers it is larger than NATS's `max_payload` of {most} bytes");
            return Err(Refusal::invalid(why));
        } else if event.envelope().qos > QoS::AtMostOnce && self.is_behind() {
            return Err(Refusal::limit(BEHIND));
        }
        check_length(event.topic())
    }
}

impl Cluster for Nats {
    fn divert(&mut self, event: &Event<'_>, routes: &mut Vec<Route>) -> bool {
        let crosses = !topics::is_system(event.topic());
        routes.retain(|route| !crosses || route.session().is_some());
        crosses
    }
}
