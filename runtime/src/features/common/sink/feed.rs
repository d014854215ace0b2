//! The broker's own client that takes a sink's events out of its queue, in batches.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashSet;

use super::rejected::Rejected;
use super::{Settings, SinkError};
use crate::kernel::{Kernel, Product};
use crate::plugin::{Answer, Context, Env, Later, Lifecycle, Outcome, Receipt, Sent, Tag, Ticket};
use crate::types::connect_request::{ConnectRequest, Credentials, Lifetime};
use crate::types::delivery::Delivery;
use crate::types::event::{Identity, QoS, SharedEvent};
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::{Cause, Refusal, StartError};
use crate::types::registry::Kind;
use crate::types::route::{RetainHandling, SubscribeOptions};
use crate::types::time::Time;
use crate::types::topics;

const CLIENT_PREFIX: &str = "$sink/";
/// A topic may hold a comma.
const COMMA: &str =
    "; a comma separates nothing, so for several, repeat the flag or write a list in a file";
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// With this many bytes at hand, the rest of the queue stays in the store.
const MAX_WAITING: u64 = 8 << 20;

type Writing = Later<Result<(), SinkError>>;

/// Whether a request is that of a sink's client.
pub fn is_own(request: &ConnectRequest) -> bool {
    matches!(request.credentials, Credentials::Own) && request.client().starts_with(CLIENT_PREFIX)
}

/// One sink's connection, and the events that it has been sent.
pub struct Feed {
    name: &'static str,
    identity: Rc<Identity>,
    settings: Settings,
    state: State,
    /// Other clients wait until the sink has subscribed, so that it misses none of their events.
    held_clients: Option<Vec<Ticket>>,
    waiting: VecDeque<Entry>,
    waiting_size: u64,
    batch: Option<Batch>,
    /// The deliveries that the sink finished while it was disconnected, which its queue will repeat.
    finished: Vec<PacketId>,
    /// Those that it has repeated, and that only need their acknowledgement.
    repeated: Vec<PacketId>,
    /// How many events go one by one, to find those that are rejected.
    singly: usize,
    paused_until: Option<Time>,
    pause: Duration,
    rejected: Rejected,
    /// Whether those of earlier runs have been offered again.
    has_recovered: bool,
    /// Whether its last batch has failed.
    is_failing: bool,
}

enum State {
    Away,
    Connecting(ConnectionId),
    Connected(ConnectionId),
    /// With the number of answers that are awaited.
    Subscribing(ConnectionId, usize),
    Subscribed(ConnectionId),
    Closed(ConnectionId),
    /// Its subscriptions were refused, so the broker cannot serve.
    Failed(ConnectionId, StartError),
    Stopped,
}

struct Entry {
    event: SharedEvent,
    source: Source,
}

enum Source {
    Queue(PacketId),
    /// The key of an event that an earlier run has set aside.
    Rejected(Box<str>),
}

/// The first of the waiting events, which the sink is writing.
struct Batch {
    length: usize,
    answer: Rc<RefCell<Option<Result<(), SinkError>>>>,
}

impl Feed {
    pub fn new(name: &'static str, settings: Settings, env: &mut Env) -> Result<Self, StartError> {
        let invalid = |key, why: &dyn fmt::Display| StartError(format!("`{name}.{key}`: {why}"));
        for filter in &settings.topics {
            let advice = if filter.contains(',') { COMMA } else { "" };
            topics::check_filter(filter)
                .map_err(|why| invalid("topics", &format_args!("in {filter:?}, {why}{advice}")))?;
            if !advice.is_empty() {
                log::warn!("`{name}.topics`: {filter:?} is one topic filter{advice}");
            }
            env.note_own_subscription(format!("sink `{name}`"), filter, &settings.condition);
        }
        if settings.topics.is_empty() {
            return Err(invalid("topics", &"expected at least one topic filter"));
        }
        if settings.batch_size == 0 {
            return Err(invalid("batch-size", &"expected at least 1"));
        }
        if !settings.condition.is_empty() {
            let dialect = env.registry.default_dialect();
            match env.dialects.languages.parse(dialect, &settings.condition) {
                Some(Ok(_)) => {}
                Some(Err(mistake)) => {
                    return Err(invalid("where", &mistake.in_text(&settings.condition)));
                }
                None => {
                    return Err(invalid("where", &env.registry.unknown(Kind::Language, dialect)));
                }
            }
        }
        let client = [CLIENT_PREFIX, name].concat();
        Ok(Self {
            name,
            identity: Rc::new(Identity::new(&client, Some(&client))),
            settings,
            state: State::Away,
            held_clients: Some(Vec::new()),
            waiting: VecDeque::new(),
            waiting_size: 0,
            batch: None,
            finished: Vec::new(),
            repeated: Vec::new(),
            singly: 0,
            paused_until: None,
            pause: FIRST_PAUSE,
            rejected: Rejected::new(name),
            has_recovered: false,
            is_failing: false,
        })
    }

    #[cfg(feature = "_sinks")]
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The client id of its session.
    pub fn client(&self) -> &str {
        self.identity.client()
    }

    /// Offers the sink what has been set aside again, behind the events at hand.
    pub fn offer_rejected(&mut self, cx: &mut Context<'_>) {
        let offered = self.waiting.iter().filter_map(|entry| match &entry.source {
            Source::Rejected(key) => Some(key.clone()),
            Source::Queue(_) => None,
        });
        let offered = HashSet::from_iter(offered);
        for (key, event) in self.rejected.all(cx).into_iter().filter(|it| !offered.contains(&it.0))
        {
            self.push(event, Source::Rejected(key));
        }
    }

    pub fn connection(&self) -> Option<ConnectionId> {
        use State::*;
        match self.state {
            Away | Stopped => None,
            Connecting(on) | Connected(on) | Subscribing(on, _) | Subscribed(on) => Some(on),
            Closed(on) | Failed(on, _) => Some(on),
        }
    }

    pub fn failure(&self) -> Option<&StartError> {
        if let State::Failed(_, error) = &self.state { Some(error) } else { None }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.paused_until
    }

    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.waiting_size < MAX_WAITING
    }

    pub fn admit(&mut self, request: &ConnectRequest, cx: &mut Context<'_>) -> Result<(), Refusal> {
        if is_own(request) {
            return Ok(());
        }
        if request.client().starts_with(CLIENT_PREFIX) {
            return Err(Refusal::not_authorized("client ids under `$sink/` are the broker's own"));
        }
        self.held_clients.iter_mut().for_each(|held| held.push(cx.defer()));
        Ok(())
    }

    pub fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Restored(session) | Lifecycle::SessionAssigned(session, _)
                if cx.session(session).name() == self.identity.client() =>
            {
                cx.sessions[session].is_sink = true;
            }
            #[cfg(feature = "_metrics")]
            Lifecycle::Measure => {
                let (name, is_up, set_aside) = (self.name, !self.is_failing, self.rejected.count);
                let session = cx.find_session(self.client());
                let gauges =
                    crate::plugin::SinkGauges { name, is_up, session, backlog: 0, set_aside };
                cx.counters.sinks.push(gauges);
            }
            Lifecycle::Stopping if !self.waiting.is_empty() => {
                let fate = if cx.store_is_persistent() { "stay in the store" } else { "are lost" };
                let (name, count) = (self.name, self.waiting.len());
                log::warn!("sink `{name}`: {count} or more events are unwritten, and {fate}");
            }
            _ => {}
        }
    }

    pub fn take(&mut self, delivery: &Delivery<'_>) -> Sent {
        let Some(id) = delivery.id.filter(|_| self.has_room()) else { return Sent::Full };
        if let Some(position) = self.finished.iter().position(|finished| *finished == id) {
            self.finished.drain(..=position);
            self.repeated.push(id);
        } else {
            // Repeats come first, so no more will.
            self.finished.clear();
            self.push(delivery.event.share(), Source::Queue(id));
        }
        Sent::Yes
    }

    fn push(&mut self, event: SharedEvent, source: Source) {
        self.waiting_size += event.size();
        self.waiting.push_back(Entry { event, source });
    }

    pub fn answer(&mut self, answer: Answer) {
        let name = self.name;
        self.state = match (&self.state, answer) {
            (&State::Connecting(on), Ok(Outcome::Connected { resumed, .. })) => {
                self.finished.retain(|_| resumed);
                State::Connected(on)
            }
            (&State::Subscribing(on, _), Err(why)) => {
                State::Failed(on, StartError(format!("sink `{name}` cannot subscribe: {why}")))
            }
            (&State::Subscribing(on, left), Ok(outcome)) => {
                if let Outcome::Subscribed(_, Some(warning)) = outcome {
                    log::warn!("sink `{name}`: {warning}");
                }
                if left == 1 { State::Subscribed(on) } else { State::Subscribing(on, left - 1) }
            }
            _ => return,
        };
    }

    /// The queue sends again what was not acknowledged, so only a batch that is being written stays.
    pub fn close(&mut self, reason: &Refusal, now: Time) {
        let Some(on) = self.connection().filter(|_| self.failure().is_none()) else { return };
        if reason.cause() == Cause::Stopping {
            self.state = State::Stopped;
        } else {
            self.state = State::Closed(on);
            self.pause_for(reason, now);
        }
        self.repeated.clear();
        self.forget_queued();
    }

    /// Forgets the deliveries behind the batch.
    fn forget_queued(&mut self) {
        let mut behind = self.waiting.split_off(self.batch.as_ref().map_or(0, |it| it.length));
        behind.retain(|entry| matches!(entry.source, Source::Rejected(_)));
        self.waiting.append(&mut behind);
        self.waiting_size = self.waiting.iter().map(|entry| entry.event.size()).sum();
        self.singly = 0;
    }

    fn pause_for(&mut self, why: &dyn fmt::Display, now: Time) {
        log::warn!("sink `{}`: {why}; it is tried again in {:?}", self.name, self.pause);
        self.paused_until = Some(now + self.pause);
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }

    /// Takes the next step, and says whether there was one. The kernel calls back into the feed, so
    /// `this` is never borrowed across a call to it.
    pub fn turn(
        this: &RefCell<Self>,
        kernel: &mut Kernel<impl Product>,
        write: impl FnOnce(&[SharedEvent], &mut Context<'_>) -> Writing,
    ) -> bool {
        let mut feed = this.borrow_mut();
        feed.paused_until.take_if(|until| *until <= kernel.now());
        if matches!(feed.state, State::Subscribed(_) | State::Failed(..) | State::Closed(_))
            && let Some(held) = feed.held_clients.take()
        {
            let verdict = feed.failure().map_or(Ok(()), |it| Err(Refusal::failed(it.0.clone())));
            drop(feed);
            let release = |cx: &mut Context<'_>| {
                held.into_iter().for_each(|ticket| cx.complete(ticket, verdict.clone()));
            };
            kernel.with_context(release);
            return true;
        }
        let (is_paused, has_answer) = (
            feed.paused_until.is_some(),
            feed.batch.as_ref().map(|batch| batch.answer.borrow().is_some()),
        );
        match feed.state {
            State::Away if has_answer == Some(true) => {
                drop(feed);
                kernel.with_context(|cx| {
                    let mut feed = this.borrow_mut();
                    feed.finished = feed.end_batch(cx);
                    feed.forget_queued();
                });
            }
            State::Away if has_answer.is_none() && !is_paused => {
                drop(feed);
                Self::connect(this, kernel);
            }
            State::Connected(on) => {
                drop(feed);
                Self::subscribe(this, on, kernel);
            }
            State::Closed(on) => {
                feed.state = State::Away;
                drop(feed);
                kernel.free(on);
            }
            State::Subscribed(on) if has_answer == Some(true) || !feed.repeated.is_empty() => {
                let mut done = std::mem::take(&mut feed.repeated);
                drop(feed);
                if has_answer == Some(true) {
                    done.extend(kernel.with_context(|cx| this.borrow_mut().end_batch(cx)));
                }
                done.into_iter()
                    .for_each(|id| _ = kernel.acknowledge(on, id, Receipt::Acknowledged));
                kernel.writable(on);
            }
            State::Subscribed(_) if has_answer.is_none() && !is_paused && !feed.is_idle() => {
                drop(feed);
                kernel.with_context(|cx| this.borrow_mut().begin_batch(write, cx));
            }
            _ => return false,
        }
        true
    }

    fn connect(this: &RefCell<Self>, kernel: &mut Kernel<impl Product>) {
        if !std::mem::replace(&mut this.borrow_mut().has_recovered, true) {
            kernel.with_context(|cx| this.borrow_mut().offer_rejected(cx));
        }
        let on = kernel.open();
        this.borrow_mut().state = State::Connecting(on);
        let request = ConnectRequest {
            credentials: Credentials::Own,
            clean_start: false,
            // So the queue of a sink that the product no longer has ends by `sessions.expiry`.
            lifetime: Lifetime::Unstated,
            window: u16::MAX,
            ..ConnectRequest::new(Rc::clone(&this.borrow().identity))
        };
        kernel.connect(on, request);
    }

    /// Makes the session's subscriptions those of the settings, which may have changed.
    fn subscribe(this: &RefCell<Self>, on: ConnectionId, kernel: &mut Kernel<impl Product>) {
        let Settings { topics, condition, .. } = this.borrow().settings.clone();
        let identity = Rc::clone(&this.borrow().identity);
        let stale: Vec<String> = kernel.with_context(|cx| {
            let own = cx.find_session(identity.client()).into_iter();
            let filters = own.flat_map(|own| cx.subscriptions_of(own)).map(|it| it.topic());
            filters.filter(|old| topics.iter().all(|new| new != old)).map(String::from).collect()
        });
        this.borrow_mut().state = State::Subscribing(on, topics.len() + stale.len());
        stale.iter().for_each(|filter| kernel.unsubscribe(on, Tag::default(), filter));
        let options = SubscribeOptions {
            qos: QoS::AtLeastOnce,
            // It has had them as they were published.
            retain_handling: RetainHandling::Never,
            ..SubscribeOptions::default()
        };
        let keys = Some(("where", &*condition)).filter(|(_, text)| !text.is_empty());
        kernel.subscribe(
            on,
            keys.as_slice(),
            topics.iter().map(|it| (Tag::default(), &**it, options)),
        );
    }

    fn begin_batch(
        &mut self,
        write: impl FnOnce(&[SharedEvent], &mut Context<'_>) -> Writing,
        cx: &mut Context<'_>,
    ) {
        let most = if self.singly > 0 { 1 } else { self.settings.batch_size };
        let events = Vec::from_iter(self.waiting.iter().take(most).map(|it| it.event.clone()));
        let answer = Rc::new(RefCell::new(None));
        self.batch = Some(Batch { length: events.len(), answer: Rc::clone(&answer) });
        let writing = write(&events, cx);
        cx.spawn(writing, move |written, _| _ = answer.replace(Some(written)));
    }

    /// Acts on the sink's answer, and gives the deliveries that are to be acknowledged.
    fn end_batch(&mut self, cx: &mut Context<'_>) -> Vec<PacketId> {
        let Some(Batch { length, answer }) = self.batch.take() else { return Vec::new() };
        let is_written = match answer.take().unwrap_or(Ok(())) {
            Ok(()) => Ok(true),
            Err(SinkError::Rejected(_)) if length > 1 => {
                self.singly = length;
                return Vec::new();
            }
            Err(SinkError::Rejected(why)) => self.set_aside(&why, cx).map(|()| false),
            Err(SinkError::TryAgain(why)) => Err(why),
        };
        self.is_failing = is_written.is_err();
        let is_written = match is_written {
            Ok(is_written) => is_written,
            Err(why) => {
                cx.counters.count_own(self.name, "retries", 1);
                self.pause_for(&why.replace(char::is_control, " "), cx.now());
                return Vec::new();
            }
        };
        cx.counters.count_own(
            self.name,
            if is_written { "written" } else { "rejected" },
            length as u64,
        );
        (self.pause, self.singly) = (FIRST_PAUSE, self.singly.saturating_sub(1));
        let mut done = Vec::new();
        for Entry { event, source } in self.waiting.drain(..length) {
            self.waiting_size -= event.size();
            match source {
                Source::Queue(id) => done.push(id),
                Source::Rejected(key) if is_written => {
                    self.rejected.forget(&key, cx);
                }
                Source::Rejected(_) => {}
            }
        }
        done
    }

    fn set_aside(&mut self, why: &str, cx: &mut Context<'_>) -> Result<(), String> {
        let Entry { event, source } = &self.waiting[0];
        if let Source::Queue(_) = source {
            let kept = self.rejected.keep(event, cx);
            kept.map_err(|refusal| format!("{why}, and the event cannot be set aside: {refusal}"))?;
        }
        let topic = event.topic();
        log::warn!(
            "sink `{}`: an event on {topic:?} is set aside: {}",
            self.name,
            why.replace(char::is_control, " ")
        );
        Ok(())
    }
}
