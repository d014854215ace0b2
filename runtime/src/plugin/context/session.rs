//! The table of sessions. Every client has one, though most end with their connection.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use foldhash::fast::SeedableRandomState;
use hashbrown::HashTable;
use slab::Slab;

use super::subscription_set::SubscriptionSet;
use crate::types::connect_request::Lifetime;
use crate::types::event::Identity;
use crate::types::ids::{ConnectionId, SessionId};
use crate::types::keys::Keys;
use crate::types::route::SubscribeOptions;
use crate::types::settings::Overflow;

#[cfg(feature = "_store")]
impl Overflow {
    /// What a full queue does, for the warning that one is filling up.
    pub fn consequence(self) -> &'static str {
        match self {
            Self::DropOldest => "when it is full, its oldest events are dropped",
            Self::Reject => "when it is full, the publishes that it would get are refused",
        }
    }
}

/// Whom a new session is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SessionKind {
    /// A client that can come back to it by its client id.
    Named,
    /// One request, as over HTTP.
    PerRequest,
    /// A mailbox.
    Mailbox,
}

/// What the kernel knows of a client.
#[derive(Debug)]
pub struct Session {
    pub(crate) identity: Rc<Identity>,
    pub(crate) serial: u64,
    /// The connection that has taken it, even before CONNACK.
    pub(crate) connection: Option<ConnectionId>,
    pub(crate) outlet: Option<ConnectionId>,
    pub(crate) lifetime: Lifetime,
    pub(crate) kept: Option<Overflow>,
    pub(crate) window: u16,
    /// Whether it is a mailbox session.
    pub(crate) is_mailbox: bool,
    pub(crate) is_per_request: bool,
    /// Whether it is a sink's, which no authorizer judges and whose queue takes QoS 0 too.
    pub(crate) is_sink: bool,
    pub(crate) has_moved: bool,
    pub(crate) takes_properties: bool,
    /// The last round of routing in which one of its subscriptions matched.
    pub(crate) matched_in: u64,
    /// QoS 0 events that came while it had no connection.
    pub(crate) missed: u64,
    /// Whether its subscriptions are being removed, over several turns.
    pub(crate) is_ending: bool,
    /// The memory that its subscriptions take.
    pub(crate) subscription_bytes: u64,
    pub(crate) subscriptions: SubscriptionSet,
    #[cfg(feature = "admin")]
    pub(crate) activity: Activity,
}

/// What an administrator is shown of a session.
#[cfg(feature = "admin")]
#[derive(Debug, Default)]
pub(crate) struct Activity {
    /// The feature that it last came through, and when.
    pub transport: &'static str,
    pub connected_at: Option<crate::types::time::Time>,
    /// The events from and to it, and their payloads' bytes.
    pub received: [u64; 2],
    pub sent: [u64; 2],
    /// Its queue, as that was last measured.
    pub queued: u64,
}

impl Session {
    /// Who connected to it last.
    pub fn identity(&self) -> &Rc<Identity> {
        &self.identity
    }

    /// Its client id.
    pub fn name(&self) -> &str {
        &self.identity.client
    }

    /// A number that no other session has had, and that it keeps over a restart.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// Whether a connection has it, even before CONNACK.
    pub fn is_taken(&self) -> bool {
        self.connection.is_some()
    }

    /// The connection that has it, even before CONNACK.
    pub fn connection(&self) -> Option<ConnectionId> {
        self.connection
    }

    /// Whether it is for one request.
    pub fn is_per_request(&self) -> bool {
        self.is_per_request
    }

    /// Whether it is a sink's queue.
    #[cfg(feature = "extension")]
    pub fn is_sink(&self) -> bool {
        self.is_sink
    }

    /// Whether it ends only here, and goes on in another broker with its queue.
    pub fn has_moved(&self) -> bool {
        self.has_moved
    }

    /// Whether it is a mailbox session.
    pub fn is_mailbox(&self) -> bool {
        self.is_mailbox
    }

    /// Whether its client's protocol can carry an event's properties.
    #[inline]
    pub fn takes_properties(&self) -> bool {
        self.takes_properties
    }

    /// The connection on which events can be sent now.
    #[inline]
    pub fn outlet(&self) -> Option<ConnectionId> {
        self.outlet
    }

    /// How long its client wants it to last.
    pub fn lifetime(&self) -> Lifetime {
        self.lifetime
    }

    /// If the session is persistent, what its full queue does.
    #[inline]
    pub fn kept(&self) -> Option<Overflow> {
        // A sink promises to lose nothing.
        self.kept.map(|it| {
            if cfg!(feature = "extension") && self.is_sink { Overflow::Reject } else { it }
        })
    }

    /// Its client's Receive Maximum: how many unacknowledged events that takes at once.
    #[inline]
    pub fn window(&self) -> u16 {
        self.window
    }
}

/// A session as it was stored.
#[derive(Debug)]
#[cfg(feature = "_store")]
pub struct SavedSession {
    /// Its [serial number](Session::serial).
    pub serial: u64,
    /// Who connected to it last.
    pub identity: Identity,
    /// How long it is to last.
    pub lifetime: Lifetime,
    /// Whether it is a mailbox session.
    pub is_mailbox: bool,
    /// The string, keys and options of each subscription.
    pub subscriptions: Vec<(String, Keys, SubscribeOptions)>,
}

pub(crate) struct Sessions {
    slots: Slab<Session>,
    by_name: HashTable<SessionId>,
    pub hasher: SeedableRandomState,
}

impl Sessions {
    pub fn new(hasher: SeedableRandomState) -> Self {
        Self { slots: Slab::new(), by_name: HashTable::new(), hasher }
    }

    pub fn get(&self, id: SessionId) -> Option<&Session> {
        self.slots.get(id.index())
    }

    pub fn find(&self, name: &str) -> Option<SessionId> {
        self.by_name.find(self.hasher.hash_one(name), |&id| self[id].name() == name).copied()
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// No session's index is as high.
    #[cfg(feature = "console")]
    pub fn capacity(&self) -> usize {
        self.slots.capacity()
    }

    pub fn iter(&self) -> impl Iterator<Item = (SessionId, &Session)> {
        self.slots.iter().map(|(index, session)| (SessionId::from_index(index), session))
    }

    #[cfg(feature = "admin")]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (SessionId, &mut Session)> {
        self.slots.iter_mut().map(|(index, session)| (SessionId::from_index(index), session))
    }

    /// Adds a session. Only a named one can be [found](Self::find), and so taken by a client.
    pub fn insert(&mut self, identity: Rc<Identity>, serial: u64, kind: SessionKind) -> SessionId {
        let id = SessionId::from_index(self.slots.insert(Session {
            identity,
            serial,
            connection: None,
            outlet: None,
            lifetime: Lifetime::Connection,
            kept: None,
            window: 0,
            is_mailbox: kind == SessionKind::Mailbox,
            is_per_request: kind == SessionKind::PerRequest,
            is_sink: false,
            has_moved: false,
            takes_properties: true,
            matched_in: 0,
            missed: 0,
            is_ending: false,
            subscription_bytes: 0,
            subscriptions: SubscriptionSet::default(),
            #[cfg(feature = "admin")]
            activity: Activity::default(),
        }));
        let hash = |id: &SessionId| self.hasher.hash_one(self.slots[id.index()].name());
        if kind == SessionKind::Named {
            self.by_name.insert_unique(hash(&id), id, hash);
        }
        id
    }

    pub fn remove(&mut self, id: SessionId) {
        let hash = self.hasher.hash_one(self.slots.remove(id.index()).name());
        if let Ok(entry) = self.by_name.find_entry(hash, |&other| other == id) {
            entry.remove();
        }
    }
}

impl Index<SessionId> for Sessions {
    type Output = Session;

    #[inline]
    fn index(&self, id: SessionId) -> &Session {
        &self.slots[id.index()]
    }
}

impl IndexMut<SessionId> for Sessions {
    #[inline(always)]
    fn index_mut(&mut self, id: SessionId) -> &mut Session {
        &mut self.slots[id.index()]
    }
}
