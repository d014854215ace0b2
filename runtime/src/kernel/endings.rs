//! The end of a session. One with very many subscriptions ends over several turns, during which it
//! gets no event, and a client that wants its id waits.

use std::mem;

use super::{Kernel, Product};
use crate::plugin::{Lifecycle, Ticket};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::route::Route;

/// So many subscriptions are removed between two looks at the clock. A large one counts as several.
const REMOVED_AT_ONCE: usize = 256;

/// A session whose subscriptions are being removed.
pub(super) struct Ending {
    pub session: SessionId,
    subscriptions: Vec<SubscriptionId>,
    /// The CONNECTs that want its client id.
    waiting: Vec<Ticket>,
}

/// Whether the rest of an ending may be left for a later turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Finish {
    Now,
    InSlices,
}

impl<P: Product> Kernel<P> {
    /// Ends a session, unless it has a connection.
    pub(super) fn end_session(&mut self, session: SessionId) {
        let Some(state) = self.cx.sessions.get(session) else { return };
        if state.connection.is_some() || state.is_ending {
            return;
        }
        if self.cx.store_is_shared() {
            self.notify(&Lifecycle::Ending(session));
        }
        let ending = Ending { session, subscriptions: Vec::new(), waiting: Vec::new() };
        self.go_on_ending(ending, Finish::InSlices);
    }

    /// Goes on with the sessions that are ending.
    pub(super) fn go_on_with_endings(&mut self, finish: Finish) {
        for ending in mem::take(&mut self.endings) {
            self.go_on_ending(ending, finish);
        }
    }

    /// Holds the current request until `session` has ended.
    pub(super) fn wait_for_end(&mut self, session: SessionId) {
        if let Some(ending) = self.endings.iter_mut().find(|it| it.session == session) {
            ending.waiting.push(self.cx.defer());
        }
    }

    /// Removes the routes of sessions that are ending.
    #[cold]
    pub(super) fn leave_out_ending(&self, routes: &mut Vec<Route>) {
        routes.retain(|route| route.session().is_none_or(|it| !self.cx.session(it).is_ending));
    }

    /// Whether so many subscriptions are worth a pass over the table of all.
    fn is_large_part(&self, count: usize) -> bool {
        count > REMOVED_AT_ONCE + self.cx.subscriptions.capacity() / 8
    }

    fn go_on_ending(&mut self, mut ending: Ending, finish: Finish) {
        let session = ending.session;
        let own = mem::take(&mut self.cx.sessions[session].subscriptions);
        if self.is_large_part(own.len()) {
            // In the order in which they were made, their memory is freed in one piece.
            let all = self.cx.subscriptions.iter().map(|(_, it)| it.route);
            let own = all.filter(|route| route.session() == Some(session));
            ending.subscriptions = own.map(|route| route.subscription).collect();
        } else {
            ending.subscriptions.extend(own.iter());
        }
        let mut removed = 0;
        while let Some(subscription) = ending.subscriptions.pop() {
            removed += 1 + (self.cx.subscription(subscription).memory() >> 11) as usize;
            self.remove_subscription(subscription);
            if removed >= REMOVED_AT_ONCE && finish == Finish::InSlices {
                self.cx.spend(mem::take(&mut removed));
                if self.cx.is_out_of_time() {
                    self.cx.sessions[session].is_ending = true;
                    return self.endings.push(ending);
                }
            }
        }
        if self.is_large_part(ending.subscriptions.capacity()) {
            self.cx.subscriptions.shrink_to_fit();
        }
        self.notify(&Lifecycle::Ended(session));
        self.cx.report_missed(session);
        self.cx.report_losses_of(session);
        self.cx.sessions.remove(session);
        ending.waiting.into_iter().for_each(|ticket| self.cx.complete(ticket, Ok(())));
    }
}
