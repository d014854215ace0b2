//! The state of one MQTT connection.

use std::fmt;
use std::net::SocketAddr;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use super::filters::Unfinished;
use super::listener::Terms;
use super::outbox::Outbox;
use super::takeover::Takeover;
use crate::mqtt_codec::{Version, Will};
use crate::types::event::Identity;
use crate::types::ids::ConnectionId;
use crate::types::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// It has yet to send CONNECT.
    Greeting,
    /// The kernel has yet to answer its CONNECT. What it has sent since waits, unless it has been
    /// challenged.
    Connecting,
    Open,
    /// It is over a rate limit or has had its time slice, and is not read for a while.
    Paused,
    /// The broker has ended it, and gives it time to take its last packets. Closing a socket
    /// that has unread input would throw them away.
    Lingering,
    /// Only its socket is left to close.
    Closed,
}

impl Phase {
    /// Whether its client has been welcomed, and is still there.
    pub fn is_connected(self) -> bool {
        matches!(self, Self::Open | Self::Paused)
    }
}

#[derive(Debug)]
pub(super) struct Link {
    pub outbox: Outbox,
    pub phase: Phase,
    pub version: Version,
    /// Whether its version is really 3.1.
    pub is_mqtt31: bool,
    /// Whether its CONNECT had Mosquitto's bridge flag.
    pub is_bridge: bool,
    /// How many topic aliases the broker may set.
    pub alias_maximum: u8,
    /// Of the packets that the client takes.
    pub max_packet_size: u32,
    /// The start of a packet; or, while it [waits](Self::holds_input), all that has been read.
    pub unread: Vec<u8>,
    pub identity: Rc<Identity>,
    /// A client within the process has none.
    pub peer: Option<SocketAddr>,
    pub last_heard: Time,
    /// In seconds. Zero is none.
    pub keep_alive: u16,
    /// Whether that is the broker's maximum, and not what it asked for.
    pub has_server_keep_alive: bool,
    /// Its QoS 1 and 2 publishes that count against the broker's Receive Maximum.
    pub unanswered: u32,
    /// Whether a delivery was put off although its outbox had room.
    pub awaits_room: bool,
    /// Whether its stream has buffers of its own, as TLS has.
    pub is_layered: bool,
    pub declines_reasons: bool,
    /// Whether it asked for a session that outlives it.
    pub wants_persistent: bool,
    /// Whether the broker chose its client id.
    pub has_assigned_id: bool,
    /// Whether its CONNECT had a will, even if that has been withdrawn since.
    pub had_will: bool,
    /// Whether its CONNECT named an Authentication Method.
    #[cfg(feature = "_access")]
    pub has_method: bool,
    pub terms: Terms,
    pub rare: Option<Box<Rare>>,
}

/// What most connections never need.
#[derive(Debug, Default)]
pub(super) struct Rare {
    pub will: Option<Box<Will>>,
    /// Until CONNECT, the user that the client's certificate names.
    pub certified: Option<Box<str>>,
    /// Until CONNECT, the feature that the client came through, if that is not `mqtt`.
    pub listener: Option<&'static str>,
    /// By topic alias, less one.
    pub aliases: Vec<Option<Rc<str>>>,
    /// The same for those that the broker has set.
    pub server_aliases: Vec<Box<str>>,
    /// The reason codes of the SUBACK or UNSUBACK being put together, and its reason string.
    pub codes: Vec<u8>,
    pub reason: String,
    /// The reason string, unless a filter is refused.
    pub warning: Option<Box<str>>,
    /// Until CONNACK, the end of a pause that begins then.
    pub paused_until: Option<Time>,
    pub takeover: Option<Takeover>,
    pub unfinished: Option<Unfinished>,
    /// Until CONNACK, its enhanced authentication.
    #[cfg(feature = "_access")]
    pub exchange: Option<Box<super::authentication::Exchange>>,
}

impl Link {
    pub fn new(peer: Option<SocketAddr>, nobody: Rc<Identity>, now: Time) -> Self {
        Self {
            outbox: Outbox::default(),
            phase: Phase::Greeting,
            version: Version::V311,
            is_mqtt31: false,
            is_bridge: false,
            alias_maximum: 0,
            max_packet_size: u32::MAX,
            unread: Vec::new(),
            identity: nobody,
            peer,
            last_heard: now,
            keep_alive: 0,
            has_server_keep_alive: false,
            unanswered: 0,
            awaits_room: false,
            is_layered: false,
            declines_reasons: false,
            wants_persistent: false,
            has_assigned_id: false,
            had_will: false,
            #[cfg(feature = "_access")]
            has_method: false,
            terms: Default::default(),
            rare: None,
        }
    }

    pub fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    /// Whether the broker waits for its reply to a challenge.
    #[inline]
    pub fn is_challenged(&self) -> bool {
        #[cfg(feature = "_access")]
        if self.phase == Phase::Connecting
            && let Some(rare) = &self.rare
        {
            return rare.exchange.as_ref().is_some_and(|exchange| exchange.awaits_reply);
        }
        false
    }

    /// Whether its input is kept for later.
    #[inline]
    pub fn holds_input(&self) -> bool {
        matches!(self.phase, Phase::Connecting | Phase::Paused) && !self.is_challenged()
    }

    pub fn will(&self) -> Option<&Will> {
        self.rare.as_ref()?.will.as_deref()
    }

    pub fn take_will(&mut self) -> Option<Box<Will>> {
        self.rare.as_mut()?.will.take()
    }

    /// When the client will have been silent for one and a half times its keep-alive.
    pub fn silence_deadline(&self) -> Option<Time> {
        let span = std::time::Duration::from_millis(u64::from(self.keep_alive) * 1500);
        (self.keep_alive > 0).then(|| self.last_heard + span)
    }
}

/// How the log names a connection.
impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.identity.client.as_str() {
            "" => f.write_str("the client")?,
            client => write!(f, "client {client:?}")?,
        }
        match self.identity.user() {
            Some(_) if cfg!(feature = "_access") && self.identity.has_token_as_user() => {
                f.write_str(", whose user name is a token and belongs in the password,")?;
            }
            Some(user) => write!(f, " of user {user:?}")?,
            None => {}
        }
        #[cfg(feature = "listeners")]
        if let Some(listener) = self.identity.listener() {
            write!(f, " on the listener {listener:?}")?;
        }
        match self.peer {
            Some(peer) => write!(f, " at {peer}"),
            None => f.write_str(" in this process"),
        }
    }
}

/// By connection. The gaps are other transports' connections, and ids not in use.
#[derive(Debug, Default)]
pub(super) struct Links(Vec<Option<Link>>);

impl Links {
    #[inline]
    pub fn get(&self, on: ConnectionId) -> Option<&Link> {
        self.0.get(on.index())?.as_ref()
    }

    pub fn set(&mut self, on: ConnectionId, link: Option<Link>) {
        if on.index() >= self.0.len() {
            self.0.resize_with(on.index() + 1, || None);
        }
        self.0[on.index()] = link;
    }

    pub fn iter(&self) -> impl Iterator<Item = &Link> {
        self.0.iter().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (ConnectionId, &mut Link)> {
        let slots = self.0.iter_mut().enumerate();
        slots.filter_map(|(index, link)| Some((ConnectionId::from_index(index), link.as_mut()?)))
    }
}

/// Stands in for `expect`, which a build for size would call for each message.
#[cold]
fn freed() -> ! {
    unreachable!("a connection has its link until its id is freed")
}

impl Index<ConnectionId> for Links {
    type Output = Link;

    #[inline(always)]
    fn index(&self, on: ConnectionId) -> &Link {
        let Some(link) = &self.0.as_slice()[on.index()] else { freed() };
        link
    }
}

impl IndexMut<ConnectionId> for Links {
    #[inline(always)]
    fn index_mut(&mut self, on: ConnectionId) -> &mut Link {
        let Some(link) = &mut self.0.as_mut_slice()[on.index()] else { freed() };
        link
    }
}
