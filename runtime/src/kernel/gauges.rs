//! Measuring the gauges, when somebody asks for metrics.

use std::time::Duration;

use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::{Lifecycle, Metric, QosHandler};

/// A measurement stands for a millisecond for this many sessions. Counting them takes far less.
const SESSIONS_PER_MILLISECOND: usize = 1000;

impl<P: Product> Kernel<P> {
    /// Sets the gauges. That visits every session, so a large broker reuses the values for a while.
    pub(super) fn measure(&mut self) {
        self.cx.counters.add(Metric::Unreadable, crate::query::filter::take_unreadable());
        if self.next_measurement <= self.now() {
            let pause = self.cx.sessions.len() / SESSIONS_PER_MILLISECOND;
            self.next_measurement = self.now() + Duration::from_millis(pause as u64);
            self.cx.counters.clear_filling();
            self.cx.counters.bridges.clear();
            self.cx.counters.sinks.clear();
            self.measure_sessions();
            self.notify(&Lifecycle::Measure);
            let counters = &mut self.cx.counters;
            let bridges = counters.bridges.iter_mut().map(|it| (it.session, &mut it.backlog));
            let sinks = counters.sinks.iter_mut().map(|it| (it.session, &mut it.backlog));
            for (session, backlog) in bridges.chain(sinks) {
                *backlog = session.map_or(0, |it| self.product.qos_handler().outstanding(it));
            }
        }
        self.notify(&Lifecycle::Measured);
    }

    fn measure_sessions(&mut self) {
        let (mut connected, mut away, mut queued, mut longest) = (0, 0, 0, 0);
        let mut subscriptions = 0;
        for (id, session) in self.cx.sessions.iter() {
            let is_passing = session.is_per_request && session.subscriptions.is_empty();
            connected += u64::from(session.is_taken() && !is_passing);
            away += u64::from(!session.is_taken() && !session.is_mailbox);
            subscriptions += session.subscriptions.len() as u64;
            let waiting = self.product.qos_handler().outstanding(id);
            (queued, longest) = (queued + waiting, waiting.max(longest));
        }
        #[cfg(feature = "admin")]
        for (id, session) in self.cx.sessions.iter_mut() {
            session.activity.queued = self.product.qos_handler().outstanding(id);
        }
        for (metric, level) in [
            (Metric::Connected, connected),
            (Metric::Away, away),
            (Metric::Subscriptions, subscriptions),
            (Metric::Queued, queued),
            (Metric::LongestQueue, longest),
        ] {
            self.cx.counters.measure(metric, || level);
        }
    }
}
