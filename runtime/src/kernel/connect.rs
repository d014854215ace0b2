//! Connections, and how they take and leave sessions.

use std::mem;
use std::rc::Rc;

use super::answers::{Lane, Request, Traffic};
use super::session::Standing;
use super::{ConnectRequest, Kernel, Lifetime, Metric, Product, SessionId};
use crate::plugin::{Notice, Outcome, Service, Tag, Transport};
use crate::types::event::Identity;
use crate::types::refusal::{Cause, Refusal};

/// A connection's place in the kernel. Ids are small and dense, so they can index a transport's
/// table. One stays in use until its transport [frees](Kernel::free) it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionId(u32);

impl ConnectionId {
    /// The id whose [`index`](Self::index) this is.
    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its place in a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) struct Connection {
    serial: u64,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unknown,
    Attached(SessionId),
    Closed,
}

impl Connection {
    #[inline]
    pub fn session(&self) -> Option<SessionId> {
        match self.state {
            State::Attached(session) => Some(session),
            State::Unknown | State::Closed => None,
        }
    }

    #[inline]
    pub fn lane(&self, traffic: Traffic) -> Lane {
        Lane { connection: self.serial, traffic }
    }

    /// Whether answers in `lane` are for this connection, and it is still there to take them.
    #[inline]
    pub fn serves(&self, lane: Lane) -> bool {
        self.serial == lane.connection && self.state != State::Closed
    }
}

impl<P: Product> Kernel<P> {
    /// Registers a connection whose client has not said who it is.
    pub fn open(&mut self) -> ConnectionId {
        let serial = self.next_serial();
        ConnectionId::from_index(
            self.connections.insert(Connection { serial, state: State::Unknown }),
        )
    }

    /// Asks for a session. The transport is answered with [`Outcome::Connected`] or told to
    /// close, and makes no other request on this connection until then.
    pub fn connect(&mut self, on: ConnectionId, mut connect_request: ConnectRequest) {
        self.cx.answers.begin(self.connections[on.index()].lane(Traffic::Answers));
        if let Err(refusal) = self.services.authenticate(&mut connect_request, &mut self.cx) {
            self.cx.answers.fail(refusal);
        }
        self.finish(on, Tag::default(), Ok(Request::Authenticate(Box::new(connect_request))));
        self.settle();
    }

    /// Who the connection's client has turned out to be. What it publishes must carry this.
    pub fn identity(&self, on: ConnectionId) -> Option<&Rc<Identity>> {
        self.session_of(on).map(|session| self.cx.session(session).identity())
    }

    /// Changes how long the connection's session should last.
    pub fn set_lifetime(&mut self, on: ConnectionId, lifetime: Lifetime) {
        if let Some(session) = self.session_of(on) {
            self.cx.sessions[session].lifetime = lifetime;
        }
    }

    /// Ends a connection, and has its transport tell the client why.
    pub fn close(&mut self, on: ConnectionId, reason: &Refusal) {
        self.shut(on, reason);
        self.settle();
    }

    /// Notes that the client has ended its connection, or lost it.
    pub fn hang_up(&mut self, on: ConnectionId) {
        self.detach(on, "client");
        self.settle();
    }

    /// Gives up the id of a connection.
    pub fn free(&mut self, on: ConnectionId) {
        self.hang_up(on);
        self.connections.remove(on.index());
    }

    #[inline]
    pub(super) fn session_of(&self, on: ConnectionId) -> Option<SessionId> {
        self.connections[on.index()].session()
    }

    /// Begins a request, unless the connection has no session to make it in.
    #[inline]
    pub(super) fn begin(&mut self, on: ConnectionId) -> Option<SessionId> {
        let connection = &self.connections[on.index()];
        let session = connection.session()?;
        self.cx.answers.begin(connection.lane(Traffic::Answers));
        Some(session)
    }

    /// Lets a client's last connection be read to its end, unless that is the one `waited_for`.
    pub(super) fn follow(
        &mut self,
        on: ConnectionId,
        connect_request: Box<ConnectRequest>,
        waited_for: Option<u64>,
    ) {
        let session = self
            .cx
            .sessions
            .find(&connect_request.identity.client)
            .filter(|_| !connect_request.is_per_request);
        let Some(old) = session.and_then(|session| self.cx.sessions[session].connection) else {
            return self.admit(on, connect_request);
        };
        let serial = self.connections[old.index()].serial;
        if waited_for == Some(serial) {
            return self.admit(on, connect_request);
        }
        self.cx.answers.begin(self.connections[on.index()].lane(Traffic::Answers));
        self.transports.finish_reading(old, &mut self.cx);
        self.finish(on, Tag::default(), Ok(Request::Follow(connect_request, serial)));
    }

    /// Has the services judge a client whose identity is settled.
    fn admit(&mut self, on: ConnectionId, connect_request: Box<ConnectRequest>) {
        self.cx.answers.begin(self.connections[on.index()].lane(Traffic::Answers));
        if let Err(refusal) = self.services.admit(&connect_request, &mut self.cx) {
            self.cx.answers.fail(refusal);
        }
        self.finish(on, Tag::default(), Ok(Request::Admit(connect_request)));
    }

    pub(super) fn turn_away(&mut self, on: ConnectionId, reason: &Refusal) {
        self.cx.counters.add(Metric::RefusedConnects, 1);
        self.shut(on, reason);
    }

    /// Gives an admitted client its session.
    pub(super) fn attach(&mut self, on: ConnectionId, connect_request: &ConnectRequest) {
        let earlier = match self.take_over(connect_request) {
            Ok(earlier) => earlier,
            Err(refusal) => return self.turn_away(on, &refusal),
        };
        let session = earlier.unwrap_or_else(|| {
            let serial = self.cx.new_serial();
            let standing =
                if connect_request.is_per_request { Standing::PerRequest } else { Standing::Named };
            self.cx.sessions.insert(Rc::clone(&connect_request.identity), serial, standing)
        });
        let state = &mut self.cx.sessions[session];
        state.identity = Rc::clone(&connect_request.identity);
        state.takes_properties = connect_request.takes_properties;
        state.connection = Some(on);
        state.lifetime = connect_request.lifetime;
        state.window = connect_request.window;
        self.connections[on.index()].state = State::Attached(session);

        self.begin(on);
        // What the last connection published must have succeeded or failed before the client
        // can send it again, or a duplicate might be acknowledged in place of a lost original.
        if !connect_request.is_per_request {
            self.cx.wait_for_store();
        }
        self.cx.counters.add(Metric::Connects, 1);
        self.services.attached(session, connect_request, &mut self.cx);
        self.notify(&Notice::Attached(session, on));
        self.finish(on, Tag::default(), Ok(Request::Connect { resumed: earlier.is_some() }));
    }

    /// Frees the client's earlier session of its connection, and returns it if it can go on.
    fn take_over(
        &mut self,
        connect_request: &ConnectRequest,
    ) -> Result<Option<SessionId>, Refusal> {
        let earlier = self.cx.sessions.find(&connect_request.identity.client);
        let Some(session) = earlier.filter(|_| !connect_request.is_per_request) else {
            return Ok(None);
        };
        self.services
            .check_claim(&self.cx.sessions[session].identity, &connect_request.identity)?;
        if let Some(old) = self.cx.sessions[session].connection {
            self.shut(old, &Refusal::new(Cause::TakenOver, "another connection took its session"));
        }
        if connect_request.clean_start {
            self.end_session(session);
        }
        self.run_actions();
        Ok(self.cx.sessions.get(session).map(|_| session))
    }

    pub(super) fn welcome(&mut self, on: ConnectionId, resumed: bool) {
        let Some(session) = self.session_of(on) else { return };
        self.cx.report_missed(session);
        let state = &mut self.cx.sessions[session];
        state.outlet = Some(on);
        let outcome = Outcome::Connected { resumed, kept: state.kept.is_some() };
        self.answer(on, Tag::default(), Ok(outcome));
        self.pump(session);
    }

    pub(super) fn shut(&mut self, on: ConnectionId, reason: &Refusal) {
        if self.connections.get(on.index()).is_some_and(|open| open.state != State::Closed) {
            self.transports.close(on, reason, self.cx.now);
            self.detach(on, reason.cause().name());
        }
    }

    fn detach(&mut self, on: ConnectionId, cause: &'static str) {
        let state = mem::replace(&mut self.connections[on.index()].state, State::Closed);
        let State::Attached(session) = state else { return };
        self.cx.counters.count_disconnect(cause);
        let state = &mut self.cx.sessions[session];
        (state.connection, state.outlet) = (None, None);
        self.notify(&Notice::Detached(session, on));
        if self.cx.sessions[session].kept.is_none() {
            self.end_session(session);
        }
    }

    pub(super) fn end_session(&mut self, session: SessionId) {
        if self.cx.sessions.get(session).is_none_or(|state| state.connection.is_some()) {
            return;
        }
        for &subscription in mem::take(&mut self.cx.sessions[session].subscriptions).iter() {
            self.remove_subscription(subscription);
        }
        self.notify(&Notice::Ended(session));
        self.cx.report_missed(session);
        self.cx.report_losses_of(session);
        self.cx.sessions.remove(session);
    }
}
