//! Between the kernel and the thread that talks to NATS.

use std::rc::Rc;
use std::sync::Arc;
use std::{mem, task};

use async_nats::Message;

use super::groups::token_for;
use super::thread::Worker;
use super::upstreams::Purpose;
use super::worker::{self, ARRIVALS, Burst, Order, PROBES, UpstreamId};
use super::{Settings, Shared, message};
use crate::features::common::foreign::random_id;
use crate::host::{self, Work};
use crate::kernel::{Kernel, Product, Way};
use crate::plugin::derive::Services;
use crate::storage::Store;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::types::event::{Event, Identity, QoS};
use crate::types::refusal::{Refusal, StartError};
use crate::types::route::Route;
use crate::types::time::Time;
use crate::types::topics;

/// Brings in what NATS has for this broker, and takes out what it has for NATS.
pub struct Driver {
    state: Shared,
    worker: Worker<Vec<Order>, Burst>,
    native: Rc<Identity>,
    has_begun: bool,
    /// The probes that have come back once.
    half_back: Vec<u64>,
}

/// Connects to NATS, and blocks until it has.
pub fn open(settings: &Settings, services: &Services) -> Result<Driver, StartError> {
    let (state, broker) = (Shared(services.place()), random_id()?);
    let needs = (settings.clone(), broker, Arc::clone(&state.enter().unsent));
    let (worker, client) =
        Worker::start("nats", async move |duties| worker::run(needs, duties).await)?;
    state.enter().broker = broker;
    state.enter().client = Some(client);
    let native = Rc::new(Identity::new(message::NATIVE, None));
    Ok(Driver { state, worker, native, has_begun: false, half_back: Vec::new() })
}

impl Driver {
    /// The rules of each topic filter are a queue group, so that they act once on a native event.
    fn subscribe_for_rules<P: Product>(&self, kernel: &Kernel<P>) {
        let (mut filters, state) = (kernel.triggers(), &mut *self.state.enter());
        filters.sort_unstable();
        filters.dedup();
        for filter in filters.into_iter().filter(|filter| !topics::is_system(filter)) {
            let queue = token_for(
                &RecordWriter::default().bytes(P::REGISTRY.product).bytes(filter).finish(),
            );
            state.upstreams.open(Purpose::Rules(filter), filter, Some(queue), &mut state.orders);
        }
    }

    fn take<P: Product>(
        &mut self,
        upstream: UpstreamId,
        message: &Message,
        kernel: &mut Kernel<P>,
    ) {
        let purpose = self.state.enter().upstreams.purpose(upstream);
        let is_native = message::id_of(message).is_none();
        let purpose = match (upstream, purpose) {
            (ARRIVALS, _) => {
                return self.take_arrival(&message.payload, kernel).unwrap_or_default();
            }
            (PROBES, _) => return self.take_probe(&message.payload, kernel),
            // The broker where it was published has run its rules.
            (_, Some(Purpose::Rules(_))) if !is_native => return,
            // Those of NATS and of the brokers themselves, which `#` takes along.
            (_, Some(purpose)) if !topics::is_system(&message.subject) => purpose,
            _ => return,
        };
        let route = |kernel: &mut Kernel<P>, event: &Event<'_>| match purpose {
            Purpose::Subscribers => kernel.relay(event, Way::Live, |routes, _| {
                // A native event has no id by which to know its copies, so the oldest upstream subscription's counts.
                let upstream_of =
                    |route: &Route| self.state.enter().upstreams.of(route.subscription());
                if is_native && routes.iter().filter_map(upstream_of).min() != Some(upstream) {
                    routes.clear();
                }
            }),
            // A store that brokers share brings the group what is acknowledged.
            Purpose::Group(_)
                if P::Store::is_shared() && event.envelope().qos > QoS::AtMostOnce => {}
            Purpose::Group(lead) => kernel.relay(event, Way::Diverted, |routes, _| {
                routes.retain(|route| route.subscription() == lead);
            }),
            Purpose::Rules(filter) => kernel.trigger(filter, event),
        };
        let read = message::read(message, &self.native, |event| match is_native {
            true => kernel.screen_foreign(event, route),
            false => route(kernel, event),
        });
        if read.is_none() {
            let why =
                Refusal::invalid("it came from NATS with a subject or headers that no event has");
            kernel.with_context(|cx| cx.count_own_drop(&message.subject, &why));
        }
    }

    /// A client id has one connection among all brokers, and the later stays.
    fn take_arrival<P: Product>(&self, body: &[u8], kernel: &mut Kernel<P>) -> Option<()> {
        let mut body = RecordReader(body);
        let stamp = body.number()?;
        let claimant = Identity::new(body.text()?, body.optional(RecordReader::text)?);
        let session = kernel.with_context(|cx| cx.find_session(claimant.client()))?;
        let is_older = *self.state.enter().arrivals.get(&session)? < stamp;
        (is_older && kernel.check_claim(session, &claimant).is_ok())
            .then(|| kernel.yield_connection(session))
    }

    fn take_probe<P: Product>(&mut self, body: &[u8], kernel: &mut Kernel<P>) {
        let Some(number) = RecordReader(body).number() else { return };
        if self.half_back.contains(&number) {
            self.half_back.retain(|other| *other > number);
            kernel.with_context(|cx| self.state.enter().confirm(Some(number), cx));
        } else {
            self.half_back.push(number);
        }
    }
}

impl<P: Product> host::Driver<P> for Driver {
    fn take_input(&mut self, kernel: &mut Kernel<P>, task: &mut task::Context<'_>) {
        if !mem::replace(&mut self.has_begun, true) {
            self.worker.waker.get_or_init(|| task.waker().clone());
            self.subscribe_for_rules(kernel);
        }
        // Only those that are there now, or a flood would starve the clients.
        for burst in Vec::from_iter(self.worker.reports.try_iter()) {
            burst
                .messages
                .iter()
                .for_each(|(upstream, message)| self.take(*upstream, message, kernel));
        }
    }

    fn give_output(&mut self, kernel: &mut Kernel<P>) -> Work {
        let unfinished = kernel.with_context(|cx| cx.unfinished_batch());
        let state = &mut *self.state.enter();
        let mut orders = mem::take(&mut state.orders);
        if state.confirmations.back().is_some_and(|(number, ..)| *number == state.next_probe) {
            orders.push(Order::Probe(state.next_probe));
            state.next_probe += 1;
        }
        let (events, needs_store) = mem::take(&mut state.events);
        if !events.is_empty() {
            state.waiting.push_back((unfinished.filter(|_| needs_store), events));
        }
        let count = state.waiting.iter().take_while(|(batch, _)| *batch <= state.written).count();
        orders.extend(state.waiting.drain(..count).flat_map(|(_, events)| events));
        if !orders.is_empty() {
            self.worker.order(orders);
        }
        Work::Done
    }

    /// Drivers that follow this one may have caused more.
    fn deadline(&self) -> Option<Time> {
        let state = self.state.enter();
        let is_unprobed = state.confirmations.back().is_some_and(|it| it.0 == state.next_probe);
        let is_free = state.waiting.front().is_some_and(|(batch, _)| *batch <= state.written);
        (is_unprobed || is_free || state.orders.len() + state.events.0.len() > 0)
            .then(Time::default)
    }

    fn begin_drain(&mut self, _: &mut Kernel<P>) {}

    fn is_flushed(&self, _: &mut Kernel<P>) -> bool {
        self.state.enter().waiting.is_empty()
    }

    fn is_closed(&self) -> bool {
        let state = self.state.enter();
        state.waiting.is_empty() && state.events.0.is_empty()
    }
}
