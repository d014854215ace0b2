//! Connections, and how they take and leave sessions.

use std::mem;
use std::rc::Rc;

use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::context::answers::{Lane, Request, Traffic};
#[cfg(feature = "admin")]
use crate::plugin::context::incidents::IncidentKind;
use crate::plugin::context::session::SessionKind;
use crate::plugin::{Lifecycle, Limiter, Metric, Outcome, Service, Tag, Transport};
use crate::types::connect_request::{ConnectRequest, Lifetime};
use crate::types::event::Identity;
use crate::types::ids::{ConnectionId, SessionId};
use crate::types::refusal::{Cause, Refusal};

pub(super) struct Connection {
    pub serial: u64,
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
    /// Registers a connection whose client has yet to send CONNECT.
    pub fn open(&mut self) -> ConnectionId {
        let serial = self.next_serial();
        ConnectionId::from_index(
            self.connections.insert(Connection { serial, state: State::Unknown }),
        )
    }

    /// Serves a CONNECT. The transport is answered with [`Outcome::Connected`] or told to
    /// close, and makes no other request on this connection until then.
    pub fn connect(&mut self, on: ConnectionId, mut request: ConnectRequest) {
        if cfg!(feature = "_access") {
            Rc::make_mut(&mut request.identity).address = request.peer;
        }
        #[cfg(feature = "admin")]
        self.cx.incidents.claim(on, Some(Rc::clone(&request.identity)));
        let limited = self.product.limiters().limit_connect(&request, &mut self.cx);
        match limited.and_then(|()| self.check_memory_for(&request)) {
            Err(refusal) => self.refuse_connect(on, &refusal),
            #[cfg(feature = "_access")]
            Ok(()) if self.cx.access.has_authenticator => self.authenticate(on, Box::new(request)),
            Ok(()) if request.exchange.is_some() => self.refuse_connect(on, &unknown_method()),
            Ok(()) => self.begin_takeover(on, Box::new(request), None),
        }
        self.settle();
    }

    /// Says whether `claimant` may resume or replace a session. An anonymous session holds nothing
    /// private, and must not keep a user from a client id.
    pub fn check_claim(&self, session: SessionId, claimant: &Identity) -> Result<(), Refusal> {
        #[cfg(feature = "listeners")]
        if self.is_orphaned(session, claimant) {
            return Ok(());
        }
        #[cfg(feature = "_import")]
        if claimant.user().is_none()
            && self.cx.session(session).identity().claim(Identity::MAYBE_ANONYMOUS).next().is_some()
        {
            return Ok(());
        }
        // A user name proves nothing in a broker that verifies none.
        let has_users = cfg!(feature = "_access") && self.cx.access.has_users();
        match self.cx.session(session).identity().user().filter(|_| has_users) {
            Some(owner) if claimant.user() != Some(owner) => {
                Err(Refusal::not_authorized("the session of this client id is another user's"))
            }
            _ => Ok(()),
        }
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
        self.detach(on, None);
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

    /// Before a takeover, lets the old connection be read to its end, so that its last PUBLISH and
    /// its DISCONNECT count. `waited_for` is the serial number of a connection already waited for.
    pub(super) fn begin_takeover(
        &mut self,
        on: ConnectionId,
        request: Box<ConnectRequest>,
        waited_for: Option<u64>,
    ) {
        let session =
            self.cx.sessions.find(&request.identity.client).filter(|_| !request.is_per_request);
        let Some(old) = session.and_then(|session| self.cx.sessions[session].connection) else {
            return self.admit(on, request);
        };
        let serial = self.connections[old.index()].serial;
        if waited_for == Some(serial) {
            return self.admit(on, request);
        }
        self.cx.answers.begin(self.connections[on.index()].lane(Traffic::Answers));
        self.product.transports().finish_reading(old, &mut self.cx);
        self.finish(on, Tag::default(), Ok(Request::Takeover(request, serial)));
    }

    /// Has the services judge a client whose identity is settled.
    fn admit(&mut self, on: ConnectionId, request: Box<ConnectRequest>) {
        self.cx.answers.begin(self.connections[on.index()].lane(Traffic::Answers));
        let admitted = self.product.services().admit_request(&request, &mut self.cx);
        if let Err(refusal) = admitted {
            self.cx.answers.fail(refusal);
        }
        self.finish(on, Tag::default(), Ok(Request::Admit(request)));
    }

    pub(super) fn refuse_connect(&mut self, on: ConnectionId, reason: &Refusal) {
        self.cx.counters.add(Metric::RefusedConnects, 1);
        #[cfg(feature = "admin")]
        if let Some(who) = self.cx.incidents.claim(on, None) {
            self.cx.note_incident(IncidentKind::Login, &who, (None, None), reason);
        }
        self.shut(on, reason);
    }

    /// Gives an admitted client its session.
    pub(super) fn attach(&mut self, on: ConnectionId, request: Box<ConnectRequest>) {
        let earlier = match self.take_over(&request) {
            Ok(Some(session)) if self.cx.session(session).is_ending => {
                self.cx.answers.begin(self.connections[on.index()].lane(Traffic::Answers));
                self.wait_for_end(session);
                return self.finish(on, Tag::default(), Ok(Request::Takeover(request, 0)));
            }
            Ok(earlier) => earlier,
            Err(refusal) => return self.refuse_connect(on, &refusal),
        };
        let session = earlier.unwrap_or_else(|| {
            let serial = self.cx.new_serial();
            let kind =
                if request.is_per_request { SessionKind::PerRequest } else { SessionKind::Named };
            self.cx.sessions.insert(Rc::clone(&request.identity), serial, kind)
        });
        let state = &mut self.cx.sessions[session];
        state.identity = Rc::clone(&request.identity);
        state.takes_properties = request.takes_properties;
        state.connection = Some(on);
        state.lifetime = request.lifetime;
        state.window = request.window;
        #[cfg(feature = "admin")]
        {
            (state.activity.transport, state.activity.connected_at) =
                (request.listener, Some(self.cx.now));
            self.cx.incidents.claim(on, None);
        }
        self.connections[on.index()].state = State::Attached(session);

        self.begin(on);
        // What the last connection published must have succeeded or failed before the client
        // can send it again, or a duplicate might be acknowledged in place of a lost original.
        if !request.is_per_request {
            self.cx.wait_for_store();
        }
        self.cx.counters.add(Metric::Connects, 1);
        self.notify(&Lifecycle::SessionAssigned(session, &request));
        self.notify(&Lifecycle::Connected(session, on));
        self.finish(on, Tag::default(), Ok(Request::Connect { resumed: earlier.is_some() }));
    }

    /// Disconnects the client's earlier session, and returns that session if it is still there.
    fn take_over(&mut self, request: &ConnectRequest) -> Result<Option<SessionId>, Refusal> {
        let earlier = self.cx.sessions.find(&request.identity.client);
        let Some(session) = earlier.filter(|_| !request.is_per_request) else {
            return Ok(None);
        };
        self.check_claim(session, &request.identity)?;
        if let Some(old) = self.cx.sessions[session].connection {
            self.shut(old, &Refusal::new(Cause::TakenOver, "another connection took its session"));
        }
        #[cfg(feature = "_shared_store")]
        self.note_claim(session, &request.identity);
        if request.clean_start {
            self.end_session(session);
        }
        #[cfg(feature = "listeners")]
        self.end_if_unlike(session, request);
        self.run_actions();
        Ok(self.cx.sessions.get(session).map(|_| session))
    }

    pub(super) fn send_connack(&mut self, on: ConnectionId, resumed: bool) {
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
            self.product.transports().close(on, reason, self.cx.now);
            self.detach(on, Some(reason));
        }
    }

    fn detach(&mut self, on: ConnectionId, reason: Option<&Refusal>) {
        #[cfg(feature = "_access")]
        self.logins.forget(on);
        let state = mem::replace(&mut self.connections[on.index()].state, State::Closed);
        let State::Attached(session) = state else { return };
        self.cx.counters.count_disconnect(reason.map_or("client", |it| it.cause().name()));
        #[cfg(feature = "admin")]
        if let Some(reason) = reason.filter(|it| it.cause() != Cause::Stopping) {
            self.cx.note_incident_of(IncidentKind::Disconnect, session, (None, None), reason);
        }
        let state = &mut self.cx.sessions[session];
        (state.connection, state.outlet) = (None, None);
        self.cx.disconnect_reason = reason.filter(|_| cfg!(feature = "extension")).cloned();
        self.notify(&Lifecycle::Disconnected(session, on));
        self.cx.disconnect_reason = None;
        if self.cx.sessions[session].kept.is_none() {
            self.end_session(session);
        }
    }
}

pub(super) fn unknown_method() -> Refusal {
    Refusal::new(Cause::UnknownMethod, "this broker has no such authentication method")
}
