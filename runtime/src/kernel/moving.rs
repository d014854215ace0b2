//! Sessions that move between brokers, and requests that must wait for one to arrive.

use super::answers::{Pending, Request};
use super::requested::SubscriptionRequest;
use super::{ConnectionId, Context, Kernel, Keys, Product, SessionId, SubscribeOptions};
use crate::plugin::{Notice, Service, Store};
use crate::types::event::{Identity, SharedEvent};
use crate::types::refusal::{Cause, Refusal};

/// A request that is made again once a mailbox session has been fetched.
pub(super) enum Retry {
    Subscribe(Box<str>, Keys, SubscribeOptions),
    Unsubscribe(Box<str>),
    Command(SharedEvent),
}

/// What is known of the mailbox session that the current request names.
#[derive(Default)]
pub(super) enum Search {
    /// No other broker can have it.
    #[default]
    Needless,
    Possible,
    Asked(Box<str>),
}

impl Context {
    /// For a mailbox session that is not here: fails if another broker may have it. The kernel then fetches
    /// it, and makes the request again.
    pub fn look_elsewhere(&self, keeper: &str) -> Result<(), Refusal> {
        let mut search = self.search.borrow_mut();
        if matches!(*search, Search::Needless) {
            return Ok(());
        }
        *search = Search::Asked(keeper.into());
        Err(Refusal::failed("another broker may have it"))
    }
}

impl<P: Product> Kernel<P> {
    /// Restores the sessions that the store has just been handed by another broker.
    pub fn take_in(&mut self) -> Result<(), Refusal> {
        self.restore_all()?;
        self.notify(&Notice::Recovered);
        // Their time may have run out meanwhile.
        self.notify(&Notice::Tick);
        self.settle();
        Ok(())
    }

    /// Says whether `claimant`, on another broker, may have a session of this one's.
    pub fn check_claim(&self, session: SessionId, claimant: &Identity) -> Result<(), Refusal> {
        self.services.check_claim(self.cx.session(session).identity(), claimant)
    }

    /// Ends the connection of a session whose client has connected to another broker.
    pub fn yield_connection(&mut self, session: SessionId) {
        if let Some(on) = self.cx.session(session).connection() {
            let why = "its client id has connected to another broker";
            self.close(on, &Refusal::new(Cause::TakenOver, why));
        }
    }

    /// Forgets a session without a connection, which goes on in another broker.
    pub fn let_go(&mut self, session: SessionId) {
        self.cx.sessions[session].has_moved = true;
        self.end_session(session);
        self.settle();
    }

    /// Does `work`, unless that needs a mailbox session which must be fetched first.
    #[inline(always)]
    pub(super) fn unless_elsewhere<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if !P::Store::is_shared() {
            return Some(work(self));
        }
        self.cx.search.replace(Search::Possible);
        let outcome = work(self);
        let Search::Asked(keeper) = self.cx.search.take() else { return Some(outcome) };
        self.services.fetch_mailbox(&keeper, &mut self.cx);
        None
    }

    /// Makes a request again, in its old place among the connection's answers.
    pub(super) fn retry(&mut self, on: ConnectionId, pending: Pending, retry: Retry) {
        let Some(session) = self.session_of(on) else { return };
        self.cx.answers.reopen(&pending);
        let request = match retry {
            Retry::Subscribe(name, keys, options) => SubscriptionRequest::parse(&name, &[])
                .and_then(|requested| {
                    self.add_subscription(
                        session,
                        SubscriptionRequest { keys, ..requested },
                        options,
                    )
                })
                .map(|granted| Request::Subscribe(Box::new(granted)))
                .inspect_err(|why| self.cx.log_refusal(session, "subscribe to", &name, why)),
            Retry::Unsubscribe(name) => {
                Ok(Request::Remove { existed: self.take_back(session, &name) })
            }
            Retry::Command(event) => {
                let (exchange, reply) = self.try_command(on, session, &event.view());
                Ok(self.with_reply(session, &event.view(), exchange, reply))
            }
        };
        self.cx.answers.put_back(on, pending, request);
    }
}
