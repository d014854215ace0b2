//! Between the kernel and the thread that talks to NATS.

use std::collections::VecDeque;
use std::rc::Rc;
use std::{mem, task};

use async_nats::Message;

use super::groups::token_for;
use super::thread::Worker;
use super::upstreams::Purpose;
use super::worker::{self, ARRIVALS, Order, PROBES, Report, UpstreamId};
use super::{Nats, Settings, message};
use crate::features::common::foreign::random_id;
use crate::host::{self, Open, Work};
use crate::kernel::{Has, Kernel, Way};
use crate::plugin::Context;
use crate::storage::Batch;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::types::event::{Identity, QoS};
use crate::types::refusal::{Refusal, StartError};
use crate::types::route::Route;
use crate::types::time::Time;
use crate::types::topics;

/// Brings in what NATS has for this broker, and takes out what it has for NATS.
pub struct Driver {
    worker: Worker<Vec<Order>, Report>,
    /// The burst of which the last time slice has left some.
    unfinished: Option<Report>,
    native: Rc<Identity>,
    has_begun: bool,
    store_is_shared: bool,
    /// The probes that have come back once.
    half_back: Vec<u64>,
    /// The events of earlier turns that wait for a batch of the store.
    waiting: VecDeque<(Option<Batch>, Vec<Order>)>,
}

impl<L> Open<Settings, L> for Nats {
    type Driver = Driver;

    /// Connects to NATS, and blocks until it has.
    fn open(&mut self, settings: &Settings, _: &L) -> Result<Driver, StartError> {
        self.broker = random_id()?;
        let needs = (settings.clone(), self.broker, self.backlog.clone());
        let (worker, client) =
            Worker::start("nats", async move |duties| worker::run(needs, duties).await)?;
        self.client = Some(client);
        Ok(Driver {
            worker,
            unfinished: None,
            native: Rc::new(Identity::new(message::NATIVE, None)),
            has_begun: false,
            store_is_shared: false,
            half_back: Vec::new(),
            waiting: VecDeque::new(),
        })
    }
}

impl Driver {
    /// The rules of each topic filter are a queue group, so that they act once on a native event.
    fn subscribe_for_rules<P: Has<Nats>>(kernel: &mut Kernel<P>) {
        let (mut filters, nats) = (kernel.triggers(), kernel.feature());
        filters.sort_unstable();
        filters.dedup();
        for filter in filters.into_iter().filter(|filter| !topics::is_system(filter)) {
            // A cluster's rules never change.
            let filter: &str = filter.leak();
            let queue = token_for(
                &RecordWriter::default().bytes(P::REGISTRY.product).bytes(filter).finish(),
            );
            nats.upstreams.open(Purpose::Rules(filter), filter, Some(queue), &mut nats.orders);
        }
    }

    fn take<P: Has<Nats>>(
        &mut self,
        upstream: UpstreamId,
        message: &Message,
        kernel: &mut Kernel<P>,
    ) {
        let purpose = kernel.feature().upstreams.purpose(upstream);
        let is_native = message::id_of(message).is_none();
        let purpose = match (upstream, purpose) {
            (ARRIVALS, _) => {
                return self.take_arrival(&message.payload, kernel).unwrap_or_default();
            }
            (PROBES, _) => return self.take_probe(&message.payload, kernel),
            // The broker where it was published has run its rules.
            (_, Some(Purpose::Rules(_))) if !is_native => return,
            (_, Some(purpose)) => purpose,
            (_, None) => return,
        };
        let read = message::read(message, &self.native, |event| match purpose {
            Purpose::Subscribers if is_native => {
                // A native event has no id by which to know its copies, so only the one that comes
                // by the oldest upstream subscription counts.
                kernel.relay_foreign(event, Way::Live, |routes, product, _| {
                    let upstream_of = |it: &Route| product.get().upstreams.of(it.subscription());
                    if routes.iter().filter_map(upstream_of).min() != Some(upstream) {
                        routes.clear();
                    }
                });
            }
            Purpose::Subscribers => kernel.relay(event, Way::Live, |_, _, _| {}),
            // A store that brokers share brings the group what is acknowledged.
            Purpose::Group(_) if self.store_is_shared && event.envelope().qos > QoS::AtMostOnce => {
            }
            Purpose::Group(lead) => {
                let narrow = |routes: &mut Vec<Route>, _: &mut P, _: &Context<'_>| {
                    routes.retain(|route| route.subscription() == lead);
                };
                match is_native {
                    true => kernel.relay_foreign(event, Way::Diverted, narrow),
                    false => kernel.relay(event, Way::Diverted, narrow),
                }
            }
            Purpose::Rules(filter) => kernel.trigger(filter, event),
        });
        if read.is_none() {
            let why =
                Refusal::invalid("it came from NATS with a subject or headers that no event has");
            kernel.with_context(|cx| cx.count_own_drop(&message.subject, &why));
        }
    }

    /// A client id has one connection among all brokers, and the later stays.
    fn take_arrival<P: Has<Nats>>(&self, body: &[u8], kernel: &mut Kernel<P>) -> Option<()> {
        let mut body = RecordReader(body);
        let stamp = body.number()?;
        let claimant = Identity::new(body.text()?, body.optional(RecordReader::text)?);
        let session = kernel.with_context(|cx| cx.find_session(claimant.client()))?;
        let is_older = *kernel.feature().arrivals.get(&session)? < stamp;
        (is_older && kernel.check_claim(session, &claimant).is_ok())
            .then(|| kernel.yield_connection(session))
    }

    fn take_probe<P: Has<Nats>>(&mut self, body: &[u8], kernel: &mut Kernel<P>) {
        let Some(number) = RecordReader(body).number() else { return };
        if self.half_back.contains(&number) {
            self.half_back.retain(|other| *other > number);
            kernel.with_product(|product, cx| product.get().confirm(Some(number), cx));
        } else {
            self.half_back.push(number);
        }
    }
}

impl<P: Has<Nats>> host::Driver<P> for Driver {
    fn take_input(&mut self, kernel: &mut Kernel<P>, task: &mut task::Context<'_>) {
        if !mem::replace(&mut self.has_begun, true) {
            self.worker.waker.get_or_init(|| task.waker().clone());
            self.store_is_shared = kernel.with_context(|cx| cx.store_is_shared());
            Self::subscribe_for_rules(kernel);
        }
        let mut next = self.unfinished.take().or_else(|| self.worker.reports.try_recv().ok());
        if next.is_some() {
            kernel.begin_slice();
        }
        while let Some((mut burst, place)) = next {
            for (_, (subject, count)) in burst.dropped.drain() {
                let why = Refusal::limit("it came from NATS faster than this broker can route it");
                kernel
                    .with_context(|cx| (0..count).for_each(|_| cx.count_own_drop(&subject, &why)));
            }
            while let Some((upstream, message)) = burst.messages.pop_front() {
                self.take(upstream, &message, kernel);
                if kernel.must_yield() {
                    self.unfinished = Some((burst, place));
                    return;
                }
            }
            next = self.worker.reports.try_recv().ok();
        }
    }

    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work {
        let unfinished = kernel.with_context(|cx| cx.unfinished_batch());
        let nats = kernel.feature();
        let mut orders = mem::take(&mut nats.orders);
        if nats.needs_probe() {
            orders.push(Order::Probe(nats.next_probe));
            nats.next_probe += 1;
        }
        let events = mem::take(&mut nats.events);
        let needs_store = mem::take(&mut nats.events_need_store);
        if !events.is_empty() {
            self.waiting.push_back((unfinished.filter(|_| needs_store), events));
        }
        let count = self.waiting.iter().take_while(|(batch, _)| *batch <= nats.written).count();
        orders.extend(self.waiting.drain(..count).flat_map(|(_, events)| events));
        if !orders.is_empty() {
            self.worker.order(orders);
        }
        Work::Done
    }

    fn has_work(&self, kernel: &mut Kernel<P>) -> bool {
        let nats = kernel.feature();
        let is_free = self.waiting.front().is_some_and(|(batch, _)| *batch <= nats.written);
        nats.needs_probe()
            || is_free
            || self.unfinished.is_some()
            || nats.orders.len() + nats.events.len() > 0
    }

    fn deadline(&self) -> Option<Time> {
        None
    }

    fn begin_drain(&mut self, _: &mut Kernel<P>) {}

    fn is_flushed(&self, _: &mut Kernel<P>) -> bool {
        self.waiting.is_empty()
    }

    fn is_closed(&self) -> bool {
        self.waiting.is_empty()
    }
}
