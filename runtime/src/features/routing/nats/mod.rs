//! NATS as the engine: any number of brokers in front of one NATS cluster act as one.
//!
//! An event is routed at once where it is published, and goes to NATS for the other brokers, which
//! take the subjects that their clients want. Shared groups are NATS queue groups, so their events
//! always go that way. [`Nats`] decides, [`Driver`] brings in, and a thread of its own does the I/O.

pub(crate) mod connection;
mod driver;
pub(crate) mod groups;
mod message;
pub(crate) mod subject;
pub(crate) mod thread;
mod upstreams;
mod worker;

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use async_nats::Client;
use async_nats::connection::State as Connection;
use foldhash::HashMap;

pub use self::driver::{Driver, open};
use self::upstreams::Upstreams;
use self::worker::Order;
use crate::plugin::derive::Services;
use crate::plugin::{Context, Interest, Lifecycle, Service, Ticket};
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
const PATIENCE: Duration = Duration::from_secs(2);
const BEHIND: &str = "`nats.send-buffer` is full";

/// Checks the settings and the files.
pub fn load(settings: &Settings, _: &Services) -> Result<(), StartError> {
    settings.options().map(drop)
}

/// What the service and the driver share.
#[derive(Default)]
struct State {
    broker: u64,
    /// Set once the driver has connected.
    client: Option<Client>,
    upstreams: Upstreams,
    /// Of this turn, all but events.
    orders: Vec<Order>,
    /// This turn's events, and whether any must be in the store before other brokers hear of it.
    events: (Vec<Order>, bool),
    /// Those of earlier turns that wait for a batch.
    waiting: VecDeque<(Option<Batch>, Vec<Order>)>,
    written: Option<Batch>,
    unsent: Arc<AtomicUsize>,
    last_stamp: u64,
    /// Subscriptions that wait for a probe, by its number.
    confirmations: VecDeque<(u64, Time, Ticket)>,
    next_probe: u64,
    /// When each connected client came.
    arrivals: HashMap<SessionId, u64>,
}

impl State {
    fn stamp(&mut self) -> u64 {
        let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        self.last_stamp = micros.max(self.last_stamp + 1);
        self.last_stamp
    }

    /// Answers the subscriptions that wait for the probes up to `number`, or have waited enough.
    fn confirm(&mut self, number: Option<u64>, cx: &mut Context<'_>) {
        let now = cx.now();
        let count = self.confirmations.partition_point(|it| Some(it.0) <= number || it.1 <= now);
        self.confirmations.drain(..count).for_each(|(.., ticket)| cx.complete(ticket, Ok(())));
    }
}

#[derive(Clone)]
struct Shared(Rc<RefCell<Option<State>>>);

impl Shared {
    fn enter(&self) -> RefMut<'_, State> {
        RefMut::map(self.0.borrow_mut(), Option::get_or_insert_default)
    }
}

/// Sends what is published here to NATS, and follows what clients subscribe to.
pub struct Nats {
    state: Shared,
    send_buffer: usize,
}

impl Nats {
    /// It works through the [`Driver`] that has the same `services`.
    pub fn new(settings: &Settings, services: &Services) -> Self {
        let send_buffer = usize::try_from(settings.send_buffer).unwrap_or(usize::MAX);
        Self { state: Shared(services.place()), send_buffer }
    }

    fn is_behind(&self) -> bool {
        self.state.enter().unsent.load(Ordering::Relaxed) >= self.send_buffer
    }
}

fn check_length(topic: &str) -> Result<(), Refusal> {
    // No character takes more than three.
    if 3 * topic.len() > subject::MAX_LENGTH && subject::of_topic(topic).len() > subject::MAX_LENGTH
    {
        return Err(Refusal::invalid("as a NATS subject, a topic has at most 3072 bytes"));
    }
    Ok(())
}

impl Service for Nats {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let state = &mut *self.state.enter();
        state.upstreams.lifecycle(event, cx, &mut state.orders);
        let is_connected = |it: &Client| it.connection_state() == Connection::Connected;
        match *event {
            // So that whatever is published after the answer, on whichever broker, arrives.
            Lifecycle::Subscribed(..)
                if !(state.orders.is_empty() && state.confirmations.is_empty())
                    && state.client.as_ref().is_some_and(is_connected) =>
            {
                let deadline = cx.now() + PATIENCE;
                state.confirmations.push_back((state.next_probe, deadline, cx.defer()));
            }
            Lifecycle::Disconnected(session, _) => _ = state.arrivals.remove(&session),
            Lifecycle::Written(batch, _) => state.written = Some(batch),
            Lifecycle::Tick => state.confirm(None, cx),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.state.enter().confirmations.front().map(|(_, until, _)| *until)
    }
}

impl Service for Nats {
    fn attached(
        &mut self,
        session: SessionId,
        connect_request: &ConnectRequest,
        _: &mut Context<'_>,
    ) {
        // Clients within the process are each broker's own.
        if !connect_request.is_per_request && connect_request.peer.is_some() {
            let (mut state, who) = (self.state.enter(), &connect_request.identity);
            let stamp = state.stamp();
            let body = RecordWriter::default().number(stamp).bytes(who.client());
            state
                .orders
                .push(Order::Announce(body.optional(who.user(), RecordWriter::bytes).finish()));
            state.arrivals.insert(session, stamp);
        }
    }

    fn check_interest(&mut self, on: &Interest<'_>, _: &Context<'_>) -> Result<(), Refusal> {
        check_length(on.topic)
    }

    fn check_shared_operator(&self) -> Result<(), Refusal> {
        Err(Refusal::invalid(
            "with `nats` a shared group has no operator: each broker sees only its share",
        ))
    }

    fn check(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<(), Refusal> {
        if topics::is_system(event.topic()) {
            return Ok(());
        }
        let most = self.state.enter().client.as_ref().map_or(usize::MAX, Client::max_payload);
        if message::size_of(event) > most {
            let why =
                format!("with its headers it is larger than NATS's `max_payload` of {most} bytes");
            return Err(Refusal::invalid(why));
        } else if event.envelope().qos > QoS::AtMostOnce && self.is_behind() {
            return Err(Refusal::limit(BEHIND));
        }
        check_length(event.topic())
    }

    fn divert(&mut self, event: &Event<'_>, routes: &mut Vec<Route>, _: &Context<'_>) -> bool {
        let crosses = !topics::is_system(event.topic());
        routes.retain(|route| !crosses || route.session().is_some());
        crosses
    }

    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        if topics::is_system(event.topic()) {
            return;
        } else if event.envelope().qos == QoS::AtMostOnce && self.is_behind() {
            return cx.count_own_drop(event.topic(), &Refusal::limit(BEHIND));
        }
        let (mut state, size) = (self.state.enter(), message::size_of(event));
        let headers = message::headers_of(event, state.broker, state.stamp());
        let (subject, payload) = (subject::of_topic(event.topic()), event.payload().to_vec());
        state.unsent.fetch_add(size, Ordering::Relaxed);
        state.events.0.push(Order::Publish(subject, headers, payload.into(), size));
        // A subscriber who misses it live must find it on the retained store.
        state.events.1 |= event.envelope().retain;
    }
}
