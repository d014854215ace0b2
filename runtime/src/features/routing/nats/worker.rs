//! The thread that talks to NATS.
//!
//! It has two connections. Events go out on the first, which does not hear itself. The second takes
//! this broker's share of queue groups, and so must.

use std::cell::RefCell;
use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};

use async_nats::{Client, HeaderMap, Message};
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::stream::{AbortHandle, SelectAll, Stream, StreamExt, abortable};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{coop, spawn_local};

use super::burst::Burst;
use super::connection::OWN;
use super::thread::{Duties, Reporter};
use super::{Settings, message};
use crate::types::refusal::StartError;

/// Bursts that the kernel has yet to take.
const MAX_BURSTS: usize = 2;
const MAX_BROKERS: usize = 1 << 16;

/// Numbers something that the broker takes from NATS. Earlier ones have lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct UpstreamId(pub u64);

/// The announcements of other brokers' clients.
pub(super) const ARRIVALS: UpstreamId = UpstreamId(0);
/// This broker's own probes. Each comes back twice, once through each connection.
pub(super) const PROBES: UpstreamId = UpstreamId(1);

pub(super) enum Order {
    /// With what it counts for in `nats.send-buffer`.
    Publish(String, HeaderMap, Bytes, usize),
    Subscribe {
        id: UpstreamId,
        subjects: Vec<String>,
        queue: Option<String>,
    },
    Unsubscribe(UpstreamId),
    Announce(Vec<u8>),
    /// It comes back when the server has all that was sent before.
    Probe(u64),
}

/// A burst, with its place among those that the kernel has yet to take.
pub(super) type Report = (Burst, OwnedSemaphorePermit);

/// The bytes that are on their way between the kernel and NATS.
#[derive(Clone, Default)]
pub(super) struct Backlog {
    pub unsent: Arc<AtomicUsize>,
    pub unread: Arc<AtomicUsize>,
    /// How many one burst may have.
    pub max_burst: usize,
}

type Subscribed = Pin<Box<dyn Stream<Item = (UpstreamId, Message)>>>;

/// The subscriptions of one connection.
#[derive(Default)]
struct Subscriptions {
    all: SelectAll<Subscribed>,
    collector: Option<Waker>,
}

struct Connection {
    client: Client,
    subscriptions: Rc<RefCell<Subscriptions>>,
}

impl Connection {
    async fn subscribe(
        &self,
        id: UpstreamId,
        subject: String,
        queue: Option<String>,
    ) -> Option<AbortHandle> {
        let subscriber = match queue {
            Some(queue) => self.client.queue_subscribe(subject, queue).await,
            None => self.client.subscribe(subject).await,
        };
        let subscriber =
            subscriber.inspect_err(|error| log::error!("nats: cannot subscribe: {error}"));
        let (stream, handle) = abortable(subscriber.ok()?.map(move |message| (id, message)));
        let mut subscriptions = self.subscriptions.borrow_mut();
        subscriptions.all.push(Box::pin(stream));
        subscriptions.collector.take().into_iter().for_each(Waker::wake);
        Some(handle)
    }
}

/// It is ready with a client, which knows the server's limits.
pub(super) async fn run(
    (settings, broker, backlog): (Settings, u64, Backlog),
    Duties { mut orders, reporter, ready }: Duties<Vec<Order>, Report, Client>,
) -> Result<(), StartError> {
    let connect = async |purpose, is_for_groups| {
        let connection = Connection {
            client: settings.connect(purpose, is_for_groups).await?,
            subscriptions: Rc::default(),
        };
        spawn_local(coop::unconstrained(collect(
            Rc::clone(&connection.subscriptions),
            !is_for_groups,
            backlog.clone(),
            reporter.clone(),
        )));
        Ok::<_, StartError>(connection)
    };
    let (events, groups) = (connect("events", false).await?, connect("groups", true).await?);
    let (arrivals, probes) = (format!("{OWN}.arrival"), format!("{OWN}.probe.{broker:x}"));
    events.subscribe(ARRIVALS, arrivals.clone(), None).await;
    groups.subscribe(PROBES, probes.clone(), None).await;
    _ = ready.send(Ok(events.client.clone()));

    let mut handles = HashMap::<UpstreamId, Vec<AbortHandle>>::default();
    while let Some(orders) = orders.recv().await {
        for order in orders {
            let sent = match order {
                Order::Publish(subject, headers, payload, size) => {
                    let sent = events.client.publish_with_headers(subject, headers, payload).await;
                    backlog.unsent.fetch_sub(size, Ordering::Relaxed);
                    sent
                }
                Order::Subscribe { id, subjects, queue } => {
                    for subject in subjects {
                        let connection = if queue.is_some() { &groups } else { &events };
                        let handle = connection.subscribe(id, subject, queue.clone()).await;
                        handles.entry(id).or_default().extend(handle);
                    }
                    continue;
                }
                Order::Unsubscribe(id) => {
                    handles.remove(&id).iter().flatten().for_each(AbortHandle::abort);
                    continue;
                }
                Order::Announce(body) => events.client.publish(arrivals.clone(), body.into()).await,
                Order::Probe(number) => {
                    let body = Bytes::from(number.to_be_bytes().to_vec());
                    _ = groups.client.publish(probes.clone(), body.clone()).await;
                    events.client.publish(probes.clone(), body).await
                }
            };
            sent.unwrap_or_else(|error| log::error!("nats: dropped a message: {error}"));
        }
    }
    _ = events.client.flush().await;
    Ok(())
}

/// Hands the kernel all that a connection has read, at once. While the kernel is busy, that gathers
/// here and not in the client crate, which would not count its bytes.
async fn collect(
    subscriptions: Rc<RefCell<Subscriptions>>,
    drops_copies: bool,
    backlog: Backlog,
    reporter: Reporter<Report>,
) {
    let (places, mut last_stamps) = (Arc::new(Semaphore::new(MAX_BURSTS)), HashMap::default());
    let new_burst = || Burst::new(backlog.max_burst, &backlog.unread);
    let mut burst = new_burst();
    loop {
        let mut messages = tokio::select! {
            biased;
            Ok(place) = Arc::clone(&places).acquire_owned(), if !burst.messages.is_empty() => {
                reporter.report((mem::replace(&mut burst, new_burst()), place));
                continue;
            }
            messages = poll_fn(|task| drain(&mut subscriptions.borrow_mut(), task)) => messages,
        };
        // The client crate sorts messages by subscription, which loses their order on the wire.
        let mut latest = 0;
        messages.sort_by_cached_key(|(_, message)| {
            let stamp = message::id_of(message).map(|(_, stamp)| stamp);
            latest = latest.max(stamp.unwrap_or_default());
            stamp.unwrap_or(latest)
        });
        if last_stamps.len() > MAX_BROKERS {
            last_stamps.clear();
        }
        // A server sends one copy for each subscription that matches, and sends them together.
        messages.retain(|(_, message)| {
            let id = message::id_of(message).filter(|_| drops_copies);
            id.is_none_or(|(broker, stamp)| last_stamps.insert(broker, stamp) != Some(stamp))
        });
        messages.into_iter().for_each(|(upstream, message)| burst.add(upstream, message));
    }
}

fn drain(
    subscriptions: &mut Subscriptions,
    task: &mut Context<'_>,
) -> Poll<Vec<(UpstreamId, Message)>> {
    let mut messages = Vec::new();
    while let Poll::Ready(Some(message)) = subscriptions.all.poll_next_unpin(task) {
        messages.push(message);
    }
    subscriptions.collector = Some(task.waker().clone());
    if messages.is_empty() { Poll::Pending } else { Poll::Ready(messages) }
}
