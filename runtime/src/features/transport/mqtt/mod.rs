//! MQTT 3.1, 3.1.1 and 5: over TCP for `mqtt`, in frames for `websocket`, and over pipes in memory for
//! `embedded`.
//!
//! [`Mqtt`] is the protocol, and does no I/O: it is handed bytes and has bytes to hand back.
//! [`Sockets`] moves those between it and connections.

mod aliases;
#[cfg(feature = "_access")]
mod authentication;
mod chunks;
mod driver;
mod filters;
mod handshake;
mod inbound;
mod link;
#[cfg_attr(not(feature = "listeners"), path = "no_listener.rs")]
mod listener;
mod memory;
mod outbound;
mod outbox;
mod shared_buffers;
mod takeover;
#[cfg(test)]
mod testing;
mod wills;

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

pub use self::driver::{Listen, Sockets};
use self::handshake::Handshake;
pub use self::inbound::receive;
use self::link::{Link, Links, Phase};
use self::outbox::Outgoing;
use self::wills::Wills;
use crate::kernel::{Has, Kernel};
use crate::mqtt_codec::code;
use crate::plugin::{Context, Env, Feature, Lifecycle, Service, Transport};
use crate::types::event::Identity;
use crate::types::ids::ConnectionId;
use crate::types::refusal::{Cause, Refusal, StartError};
pub use crate::types::settings::Mqtt as Settings;
use crate::types::time::{Time, Timers, earliest};

/// A timer that fires later than this is put off by as much.
const GRACE: Duration = Duration::from_millis(250);

/// The MQTT connections of a broker.
pub struct Mqtt {
    settings: Settings,
    #[cfg(feature = "listeners")]
    listeners: crate::plugin::NamedListeners,
    links: Links,
    /// How many have sent CONNECT, and have not been dismissed.
    clients: usize,
    outgoing: Outgoing,
    /// By connection: for its CONNECT, its keep-alive, its pause or its lingering.
    timers: Timers,
    /// By connection: for those that wait to take its session.
    takeovers: Timers,
    wills: Wills,
    handshake: Handshake,
    /// The identity of a client that has yet to give its own.
    nobody: Rc<Identity>,
    /// For the properties of a publish, when some must be left out.
    scratch: Vec<u8>,
    /// Whether the broker is stopping, and so acknowledges nothing new.
    is_draining: bool,
}

/// What a connection wants of its socket, beyond having its [output](Mqtt::output) written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SocketInterest {
    /// To be read.
    Read,
    /// Not to be read for now.
    Wait,
    /// To be shut for writing once its output is out, and read until the client closes it.
    Finish,
    /// To be closed, and [`forget`] called.
    Close,
}

impl Feature<Settings> for Mqtt {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            settings: settings.clone(),
            #[cfg(feature = "listeners")]
            listeners: env.listeners.clone(),
            links: Links::default(),
            clients: 0,
            outgoing: Outgoing::new(env.memory.bytes),
            timers: Timers::default(),
            takeovers: Timers::default(),
            wills: Wills::default(),
            handshake: Handshake::default(),
            nobody: Rc::default(),
            scratch: Vec::new(),
            is_draining: false,
        })
    }
}

impl Mqtt {
    /// What a connection has to send next. Report what was sent to [`written`], even if that is
    /// nothing, and then ask again.
    pub fn output(&self, on: ConnectionId) -> &[u8] {
        self.outgoing.unwritten(&self.links[on].outbox)
    }

    /// What else a connection wants of its socket.
    pub fn interest(&self, on: ConnectionId) -> SocketInterest {
        match self.links[on].phase {
            Phase::Greeting | Phase::Open => SocketInterest::Read,
            Phase::Connecting if self.links[on].is_challenged() => SocketInterest::Read,
            Phase::Connecting | Phase::Paused => SocketInterest::Wait,
            Phase::Lingering => SocketInterest::Finish,
            Phase::Closed => SocketInterest::Close,
        }
    }

    /// Gives back the input that had to wait, to be [received](receive) again.
    pub fn take_held_input(&mut self, on: ConnectionId) -> Vec<u8> {
        let link = &mut self.links[on];
        if link.phase == Phase::Open || link.is_challenged() {
            std::mem::take(&mut link.unread)
        } else {
            Vec::new()
        }
    }

    /// Moves a connection on to its next phase, with the deadline of that phase.
    fn enter(&mut self, on: ConnectionId, phase: Phase, deadline: Option<Time>) {
        let link = &mut self.links[on];
        let is_client = |it: Phase| usize::from(it == Phase::Connecting || it.is_connected());
        self.clients = self.clients + is_client(phase) - is_client(link.phase);
        if matches!(phase, Phase::Lingering | Phase::Closed) {
            link.unread = Vec::new();
            if let Some(rare) = &mut link.rare {
                (rare.unfinished, rare.aliases, rare.codes) = (None, Vec::new(), Vec::new());
            }
            if link.phase == Phase::Connecting {
                link.take_will();
            }
        }
        link.phase = phase;
        self.timers.set(on.index(), deadline);
        self.outgoing.dirty.push(on);
    }

    /// Holds the rest of a connection's input until the next turn.
    #[cold]
    fn yield_turn(&mut self, on: ConnectionId, now: Time) {
        if self.links[on].phase == Phase::Open {
            self.enter(on, Phase::Paused, Some(now));
        }
    }

    fn time_out(&mut self, on: ConnectionId, cx: &mut Context<'_>) {
        let link = &self.links[on];
        let why = match link.phase {
            Phase::Greeting => "it sent no CONNECT within `mqtt.connect-timeout`",
            Phase::Connecting => "it could not be admitted within `mqtt.connect-timeout`",
            // Input does not move the timer, which would cost a tree operation for each read.
            Phase::Open if link.silence_deadline() > Some(cx.now()) => {
                return self.timers.set(on.index(), link.silence_deadline());
            }
            Phase::Open => "it was silent for one and a half times its keep-alive",
            Phase::Paused => {
                let link = &mut self.links[on];
                link.last_heard = cx.now();
                let deadline = link.silence_deadline();
                return self.enter(on, Phase::Open, deadline);
            }
            Phase::Lingering | Phase::Closed => return self.enter(on, Phase::Closed, None),
        };
        cx.close(on, Refusal::new(Cause::TimedOut, why));
    }
}

impl Service for Mqtt {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Connected(session, on) => {
                self.wills.withdraw(session, cx);
                if self.owns(on) {
                    let link = &mut self.links[on];
                    link.identity = Rc::clone(cx.session(session).identity());
                    if let Some(will) = link.will() {
                        wills::register(session, will, cx);
                    }
                }
            }
            Lifecycle::Disconnected(session, on) if self.owns(on) => {
                self.end_takeover(on, cx);
                match self.links[on].take_will() {
                    Some(will) => self.wills.begin(session, will, cx),
                    None if self.links[on].had_will => wills::unregister(session, cx),
                    None => {}
                }
            }
            Lifecycle::Ended(session) => self.wills.execute(session, cx),
            Lifecycle::CountMemory => self.count_memory(cx),
            Lifecycle::Recovered => self.wills.recover(cx),
            Lifecycle::Restored(session) => self.wills.expect(session),
            #[cfg(feature = "_shared_store")]
            Lifecycle::Custody(news) => self.wills.follow_custody(news, cx),
            #[cfg(feature = "_shared_store")]
            Lifecycle::Written(batch, _) => self.wills.publish_confirmed(batch, cx),
            Lifecycle::Tick => {
                while let Some((due, index)) = self.timers.next().zip(self.timers.pop_due(cx.now()))
                {
                    // If the broker itself is late, what the client sent in time is still unread.
                    let on = ConnectionId::from_index(index);
                    if due + GRACE < cx.now() && self.links[on].phase != Phase::Paused {
                        self.timers.set(index, Some(cx.now() + GRACE));
                    } else {
                        self.time_out(on, cx);
                    }
                }
                self.check_takeovers(cx);
                self.wills.execute_due(cx);
                self.outgoing.tick(cx.now());
            }
            // The wills that are due go out first, while there is still somebody to hear them.
            Lifecycle::Stopping => {
                self.wills.stop(cx);
                for (_, link) in self.links.iter_mut().filter(|(_, link)| link.phase.is_connected())
                {
                    if let Some(session) = cx.find_session(link.identity.client())
                        && let Some(will) = link.take_will()
                    {
                        self.wills.begin(session, will, cx);
                        link.had_will = false;
                    }
                }
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        let timers = earliest(self.timers.next(), self.takeovers.next());
        earliest(earliest(timers, self.wills.deadline()), self.outgoing.deadline())
    }
}

/// Takes on a new connection from `peer`, or else from within the process.
pub fn accept<P: Has<Mqtt>>(kernel: &mut Kernel<P>, peer: Option<SocketAddr>) -> ConnectionId {
    let (on, now) = (kernel.open(), kernel.now());
    let mqtt = kernel.feature::<Mqtt>();
    mqtt.links.set(on, Some(Link::new(peer, Rc::clone(&mqtt.nobody), now)));
    mqtt.timers.set(on.index(), Some(now + mqtt.settings.connect_timeout));
    on
}

/// Notes whom a connection's verified certificate names, before any of its input is received.
pub fn certify<P: Has<Mqtt>>(kernel: &mut Kernel<P>, on: ConnectionId, user: &str) {
    kernel.feature::<Mqtt>().links[on].rare().certified = Some(user.into());
}

/// Notes that the first `count` bytes of a connection's [output](Mqtt::output) have been sent.
pub fn written<P: Has<Mqtt>>(kernel: &mut Kernel<P>, on: ConnectionId, count: usize) {
    let now = kernel.now();
    let mqtt = kernel.feature::<Mqtt>();
    let was_behind = !mqtt.has_room(on);
    mqtt.links[on].awaits_room = false;
    mqtt.outgoing.consume(&mut mqtt.links[on].outbox, count, now);
    if was_behind || mqtt.links[on].outbox.len() == 0 {
        kernel.writable(on);
    }
}

/// Notes that each connection has been written as far as it can be for now.
pub fn end_writing<P: Has<Mqtt>>(kernel: &mut Kernel<P>) {
    let (now, mqtt) = (kernel.now(), kernel.feature::<Mqtt>());
    mqtt.outgoing.rewind(&mut mqtt.links, now);
}

/// Notes that the client has gone, and `how`: "closed its connection".
pub fn hang_up<P: Has<Mqtt>>(
    kernel: &mut Kernel<P>,
    on: ConnectionId,
    how: &dyn std::fmt::Display,
) {
    let mqtt = kernel.feature::<Mqtt>();
    let link = &mqtt.links[on];
    match link.phase {
        Phase::Connecting | Phase::Open | Phase::Paused => log::info!("mqtt: {link} {how}"),
        // Health checks come and go like this all day.
        Phase::Greeting => log::debug!("mqtt: {link} {how}"),
        Phase::Lingering | Phase::Closed => {}
    }
    mqtt.enter(on, Phase::Closed, None);
    kernel.hang_up(on);
}

/// Forgets a connection whose socket is closed.
pub fn forget<P: Has<Mqtt>>(kernel: &mut Kernel<P>, on: ConnectionId) {
    kernel.free(on);
    kernel.feature::<Mqtt>().links.set(on, None);
}

/// Ends a connection for a reason that only MQTT has a code for.
fn refuse<P: Has<Mqtt>>(kernel: &mut Kernel<P>, on: ConnectionId, code: u8, why: &str) {
    debug_assert!(code >= code::UNSPECIFIED_ERROR);
    let now = kernel.now();
    kernel.feature::<Mqtt>().dismiss(on, code, why, now);
    let why = if cfg!(feature = "admin") {
        why.to_owned().into()
    } else {
        std::borrow::Cow::from("it has been told why")
    };
    kernel.close(on, &Refusal::new(Cause::Protocol, why));
}
