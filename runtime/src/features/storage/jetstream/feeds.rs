//! Who is fed from the log, with what, and how far each has come.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::places::{self, GROUPS, PLACES};
use super::pump::{Progress, Reader, Run, RunId};
use super::streams::enclosing;
use super::worker::Task;
use crate::features::nats::groups::{self, Presence, PresenceChange};
use crate::plugin::{Context, Lifecycle, Ticket};
use crate::storage::{Batch, Record};
use crate::types::event::{QoS, SharedEvent};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::topics;

const BACKLOG_LEFT: &str = "it has unsubscribed from a backlog that was still in the log";
/// About what a feed takes with its task, its channels and its subscription to NATS.
const FEED_OVERHEAD: u64 = 12 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Fed {
    Session(SessionId),
    /// By its lead.
    Group(SubscriptionId),
}

/// Where in the log a subscription begins.
pub(super) enum Start {
    /// Its requests wait to learn that, and the log has been asked or not.
    Unknown(Vec<Ticket>, bool),
    After(u64),
}

#[derive(Default)]
pub(super) struct Feed {
    /// A session has had the events up to this one.
    pub cursor: u64,
    pub starts: HashMap<SubscriptionId, Start>,
    run: Option<(RunId, UnboundedSender<Progress>)>,
    /// What is left of the last page, and where that ends.
    pub page: Option<(VecDeque<(u64, Bytes)>, u64)>,
    /// Requests that wait for the first page.
    pub waiters: Vec<Ticket>,
    pub has_begun: bool,
    /// A group's events that a member's queue may still have, by their sequence numbers.
    pub lent: Vec<(u64, SharedEvent)>,
}

impl Feed {
    /// Settles what a subscription of `session` leaves behind.
    fn give_up(&self, start: Start, session: SessionId, cx: &mut Context<'_>) {
        match start {
            Start::Unknown(tickets, _) => {
                tickets.into_iter().for_each(|it| cx.complete(it, Ok(())))
            }
            Start::After(_) => {
                let owner = cx.session(session);
                let is_there = owner.is_taken() || owner.is_mailbox() && !owner.has_moved();
                if is_there && self.page.as_ref().is_some_and(|(rest, _)| !rest.is_empty()) {
                    cx.count_drop(session, BACKLOG_LEFT);
                }
            }
        }
    }
}

/// What is done once a batch is safe.
pub(super) enum Deferred {
    Answer(Ticket),
    Tell(UnboundedSender<Progress>, Progress),
}

#[derive(Default)]
pub(super) struct Feeds {
    pub all: HashMap<Fed, Feed>,
    pub presence: Presence,
    by_run: HashMap<RunId, Fed>,
    runs: u64,
    /// Those whose run is to begin again.
    changed: HashSet<Fed>,
    deferred: VecDeque<(Batch, Deferred)>,
    /// While a session is restored: its records, by the subscription's string.
    pub restoring: BTreeMap<Vec<u8>, u64>,
}

impl Feeds {
    pub fn recover(&mut self, cx: &mut Context<'_>) {
        let read = |record: Record| {
            let (name, place) = places::read(&record);
            Some((name.to_vec(), place?))
        };
        self.restoring = cx.recover(PLACES).into_iter().filter_map(read).collect();
    }

    /// Whether a session's subscription gets its acknowledged events from the log.
    pub fn serves(&self, session: SessionId, id: SubscriptionId) -> bool {
        self.all.get(&Fed::Session(session)).is_some_and(|feed| feed.starts.contains_key(&id))
    }

    /// The same, once it is known where in the log the subscription begins.
    pub fn has_started(&self, session: SessionId, id: SubscriptionId) -> bool {
        let start = self.all.get(&Fed::Session(session)).and_then(|feed| feed.starts.get(&id));
        matches!(start, Some(Start::After(_)))
    }

    /// `is_stored` says whether a session has a journal to keep its places in.
    pub fn lifecycle(
        &mut self,
        event: &Lifecycle<'_>,
        is_stored: impl Fn(u64) -> bool,
        cx: &mut Context<'_>,
    ) {
        for change in self.presence.lifecycle(event, cx) {
            match change {
                PresenceChange::Present(lead) => {
                    self.all.insert(Fed::Group(lead), Feed::default());
                    self.changed.insert(Fed::Group(lead));
                }
                PresenceChange::Absent(lead) => self.end(Fed::Group(lead), cx),
            }
        }
        match *event {
            Lifecycle::Subscribed(session, id) => {
                let subscription = cx.subscription(id);
                let is_fed = subscription.options().qos > QoS::AtMostOnce
                    && !topics::is_system(subscription.topic());
                match subscription.lead() {
                    Some(lead) => {
                        // The group goes on collecting for a member that is away.
                        match is_fed {
                            true => places::save_group(session, id, groups::name_of(lead, cx), cx),
                            false => places::delete(GROUPS, session, id, cx),
                        }
                        self.await_first_page(Fed::Group(lead), cx)
                    }
                    None if is_fed && is_stored(cx.session(session).serial()) => {
                        self.add(session, id, cx)
                    }
                    None => self.remove(session, id, cx),
                }
            }
            Lifecycle::Unsubscribed(session, id) if cx.subscription(id).lead().is_some() => {
                places::delete(GROUPS, session, id, cx)
            }
            Lifecycle::Unsubscribed(session, id) => self.remove(session, id, cx),
            Lifecycle::Ending(session) => self.remove_all(session, cx),
            Lifecycle::Connected(session, _) => {
                let is_resting =
                    self.all.get(&Fed::Session(session)).is_some_and(|it| it.run.is_none());
                self.changed.extend(is_resting.then_some(Fed::Session(session)));
            }
            Lifecycle::Written(batch, _) => {
                let count = self.deferred.partition_point(|(awaited, _)| *awaited <= batch);
                self.deferred.drain(..count).for_each(|(_, action)| action.run(cx));
            }
            Lifecycle::CountMemory => self.count_memory(cx),
            _ => {}
        }
    }

    fn count_memory(&self, cx: &mut Context<'_>) {
        for (fed, feed) in &self.all {
            let page = feed.page.iter().flat_map(|(rest, _)| rest);
            let bytes = page.map(|it| size_of_val(it) + it.1.len()).sum::<usize>() as u64;
            let connection = match *fed {
                Fed::Session(session) => cx.session(session).connection(),
                Fed::Group(_) => None,
            };
            // A session that is away gives up its page.
            match connection {
                Some(on) => cx.count_buffers(on, bytes),
                None => cx.count_state(bytes),
            }
            cx.count_state(FEED_OVERHEAD);
        }
    }

    /// Holds the current request until the feed has given what it had at its start.
    pub fn await_first_page(&mut self, fed: Fed, cx: &mut Context<'_>) {
        if let Some(feed) = self.all.get_mut(&fed).filter(|feed| !feed.has_begun) {
            feed.waiters.push(cx.defer());
        }
    }

    fn add(&mut self, session: SessionId, id: SubscriptionId, cx: &mut Context<'_>) {
        let cursor = self.restoring.get(&[][..]).copied().unwrap_or_default();
        let feed = self
            .all
            .entry(Fed::Session(session))
            .or_insert_with(|| Feed { cursor, ..Feed::default() });
        let start = feed.starts.entry(id).or_insert_with(|| {
            self.changed.insert(Fed::Session(session));
            let restored = self.restoring.get(cx.subscription(id).name().as_bytes());
            restored.map_or(Start::Unknown(Vec::new(), false), |last| Start::After(*last))
        });
        if let Start::Unknown(tickets, _) = start {
            tickets.push(cx.defer());
            // Before the log is asked, so that no broker trims what follows its answer.
            places::save_start(session, id, None, cx);
        }
    }

    fn remove(&mut self, session: SessionId, id: SubscriptionId, cx: &mut Context<'_>) {
        let fed = Fed::Session(session);
        let Some(feed) = self.all.get_mut(&fed) else { return };
        let Some(start) = feed.starts.remove(&id) else { return };
        feed.give_up(start, session, cx);
        places::delete(PLACES, session, id, cx);
        if feed.starts.is_empty() { self.end(fed, cx) } else { _ = self.changed.insert(fed) }
    }

    /// At once, since the run would otherwise begin again after each slice of the session's end.
    fn remove_all(&mut self, session: SessionId, cx: &mut Context<'_>) {
        let fed = Fed::Session(session);
        let Some(feed) = self.all.get_mut(&fed) else { return };
        mem::take(&mut feed.starts).into_values().for_each(|it| feed.give_up(it, session, cx));
        self.end(fed, cx);
    }

    fn end(&mut self, fed: Fed, cx: &mut Context<'_>) {
        self.rest(fed, cx);
        self.all.remove(&fed);
    }

    /// Ends a feed's run. The next begins where its session has come to.
    pub fn rest(&mut self, fed: Fed, cx: &mut Context<'_>) {
        self.collect(fed, cx);
        if let Some(feed) = self.all.get_mut(&fed) {
            feed.run.take().map(|(id, _)| self.by_run.remove(&id));
            feed.page = None;
            feed.waiters.drain(..).for_each(|ticket| cx.complete(ticket, Ok(())));
        }
    }

    pub fn has_changed(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Begins the runs of the feeds that have changed.
    pub fn restart(&mut self, tasks: &mut Vec<Task>, cx: &Context<'_>) {
        for fed in self.changed.drain() {
            let Some(feed) = self.all.get_mut(&fed) else { continue };
            self.runs += 1;
            let (id, (sender, progress)) = (RunId(self.runs), unbounded_channel());
            feed.run.replace((id, sender)).map(|(old, _)| self.by_run.remove(&old));
            self.by_run.insert(id, fed);
            feed.page = None;
            let (filter, reader) = match fed {
                Fed::Group(lead) => {
                    let reader = Reader::Group { name: groups::name_of(lead, cx) };
                    (Some(cx.subscription(lead).topic().to_owned()), reader)
                }
                Fed::Session(session) => {
                    let known =
                        feed.starts.iter().filter(|(_, start)| matches!(start, Start::After(_)));
                    let name = format!("client {:?}", cx.session(session).name());
                    (
                        enclosing(known.map(|(id, _)| cx.subscription(*id).topic())),
                        Reader::Session { cursor: feed.cursor, name },
                    )
                }
            };
            let mut must_look = false;
            for start in feed.starts.values_mut() {
                if let Start::Unknown(_, asked) = start {
                    (*asked, must_look) = (true, true);
                }
            }
            tasks.push(match filter {
                Some(filter) if !must_look => Task::Pump(Run { id, filter, reader, progress }),
                filter => Task::LookAhead(id, filter.map(|filter| (filter, feed.cursor))),
            });
        }
    }

    /// Begins the subscriptions that have waited to learn where the log ends.
    pub fn take_end(&mut self, run: RunId, end: u64, cursor: u64, cx: &mut Context<'_>) {
        let Some(&fed @ Fed::Session(session)) = self.by_run.get(&run) else { return };
        let Some(feed) = self.all.get_mut(&fed) else { return };
        let mut waiting = Vec::new();
        for (id, start) in &mut feed.starts {
            if let Start::Unknown(tickets, true) = start {
                waiting.append(tickets);
                *start = Start::After(end);
                places::save_start(session, *id, Some(end), cx);
            }
        }
        feed.cursor = cursor;
        places::save_cursor(session, cursor, cx);
        self.changed.insert(fed);
        waiting.into_iter().for_each(|ticket| self.when_safe(Deferred::Answer(ticket), cx));
    }

    pub fn take_page(&mut self, run: RunId, page: Vec<(u64, Bytes)>, end: u64) -> Option<Fed> {
        let fed = *self.by_run.get(&run)?;
        self.all.get_mut(&fed)?.page = Some((page.into(), end));
        Some(fed)
    }

    /// Answers the requests that have waited for a feed's first page.
    pub fn note_begun(&mut self, fed: Fed, cx: &mut Context<'_>) {
        if let Some(feed) = self.all.get_mut(&fed) {
            feed.has_begun = true;
            feed.waiters.drain(..).for_each(|ticket| cx.complete(ticket, Ok(())));
        }
    }

    /// Notes how far a feed has come, and asks for the next page if it has finished one.
    pub fn record(&mut self, fed: Fed, from: u64, cx: &mut Context<'_>) {
        let Some(feed) = self.all.get_mut(&fed) else { return };
        let finished = feed.page.take_if(|(rest, _)| rest.is_empty());
        feed.cursor = feed.cursor.max(finished.as_ref().map_or(0, |(_, end)| *end));
        finished.and(feed.run.as_ref()).map(|(_, pump)| pump.send(Progress::WantsMore));
        // In the batch that has the queued messages, so that a takeover neither repeats nor skips one.
        if let (Fed::Session(session), true) = (fed, feed.cursor > from) {
            places::save_cursor(session, feed.cursor, cx);
        }
    }

    /// Has the events of a group acknowledged that its members are done with, and says whether
    /// more are out. Those go to another broker if the run ends first.
    pub fn collect(&mut self, fed: Fed, cx: &mut Context<'_>) -> bool {
        let Some(Feed { lent, run: Some((_, pump)), .. }) = self.all.get_mut(&fed) else {
            return false;
        };
        let done = lent.extract_if(.., |(_, event)| event.holders() == 1);
        let done = Vec::from_iter(done.map(|(sequence, _)| sequence));
        let (pump, is_lending) = (pump.clone(), !lent.is_empty());
        if !done.is_empty() {
            self.when_safe(Deferred::Tell(pump, Progress::Done(done)), cx);
        }
        is_lending
    }

    /// Has the groups get again all that is not acknowledged yet. A journal has been lost, and any
    /// of it may have been in the writes that went with that.
    pub fn recall(&mut self) {
        for (_, action) in &mut self.deferred {
            if let Deferred::Tell(_, progress) = action
                && let Progress::Done(done) = progress
            {
                *progress = Progress::Again(mem::take(done));
            }
        }
        for feed in self.all.values_mut().filter(|feed| !feed.lent.is_empty()) {
            let again = feed.lent.drain(..).map(|(sequence, _)| sequence).collect();
            _ = feed.run.as_ref().map(|(_, pump)| pump.send(Progress::Again(again)));
        }
    }

    /// The session that a run feeds.
    pub fn session_of(&self, run: RunId) -> Option<SessionId> {
        match self.by_run.get(&run)? {
            Fed::Session(session) => Some(*session),
            Fed::Group(_) => None,
        }
    }

    fn when_safe(&mut self, action: Deferred, cx: &mut Context<'_>) {
        match cx.unfinished_batch() {
            Some(batch) => self.deferred.push_back((batch, action)),
            None => action.run(cx),
        }
    }
}

impl Deferred {
    fn run(self, cx: &mut Context<'_>) {
        match self {
            Self::Answer(ticket) => cx.complete(ticket, Ok(())),
            Self::Tell(pump, progress) => _ = pump.send(progress),
        }
    }
}
