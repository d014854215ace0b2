//! A client's subscriptions, present and former, and which stream an event is for.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::interest::{Interest, identifier_of};
use crate::client::QoS;
use crate::client::inbox::Inbox;
use crate::types::topics;

/// Stands for the subscription of an event that names none, since another program made it.
pub const NO_IDENTIFIER: u32 = 0;
/// Beyond so many former subscriptions, those whose streams are gone are forgotten.
const MAX_FORMER: usize = 1 << 16;

/// A subscription as the broker knows it.
pub struct Posting {
    pub name: String,
    pub identifier: u32,
    pub qos: QoS,
    pub replay: bool,
    pub inbox: Arc<Inbox>,
    is_shared: bool,
}

/// A subscription that this client has ended. The broker still sends what it had queued for it.
struct Former {
    inbox: Weak<Inbox>,
    qos: QoS,
    is_shared: bool,
    /// Whether its events are kept for a later stream, run or member of its group.
    is_kept: bool,
}

/// Where an event for a subscription goes.
pub enum Destination {
    /// To this stream, which has asked for that QoS.
    Stream(Arc<Inbox>, QoS),
    /// It stays in the session, for a stream that there may be later.
    Later,
    /// It is discarded.
    Nowhere,
}

#[derive(Default)]
pub struct Postings {
    /// By identifier, each with whether the broker has agreed to it.
    active: BTreeMap<u32, (Arc<Posting>, bool)>,
    /// By the address of the inbox.
    identifiers: HashMap<usize, u32>,
    former: HashMap<u32, Former>,
    /// Whether the session outlasts its connection.
    pub is_persistent: bool,
    /// Whether the application wants nothing of the subscriptions that only earlier runs made.
    disowns_unknown: bool,
}

impl Postings {
    /// Whether `interest` is that of a member of a group which this client has joined already.
    pub fn has_joined(&self, interest: &Interest) -> bool {
        let name = interest.name(0);
        let known = self.active.get(&identifier_of(&name));
        interest.group.is_some() && known.is_some_and(|(posting, _)| posting.name == name)
    }

    pub fn add(&mut self, interest: &Interest, inbox: Arc<Inbox>) -> Arc<Posting> {
        let mut twin = 0;
        let (name, identifier) = loop {
            let name = interest.name(twin);
            let identifier = identifier_of(&name);
            if !self.active.contains_key(&identifier) {
                break (name, identifier);
            }
            twin += 1;
        };
        self.former.remove(&identifier);
        self.identifiers.insert(Arc::as_ptr(&inbox).addr(), identifier);
        let (Interest { qos, replay, .. }, is_shared) = (interest, interest.group.is_some());
        let posting =
            Arc::new(Posting { name, identifier, qos: *qos, replay: *replay, inbox, is_shared });
        self.active.insert(identifier, (Arc::clone(&posting), false));
        posting
    }

    /// Takes out the subscription that the application has ended.
    pub fn retire(&mut self, inbox: &Arc<Inbox>) -> Option<Arc<Posting>> {
        let posting = self.remove(inbox)?;
        let Posting { identifier, qos, is_shared, .. } = *posting;
        if qos > QoS::AtMostOnce {
            if self.former.len() >= MAX_FORMER {
                self.former.retain(|_, it| it.is_shared || it.inbox.strong_count() > 0);
            }
            let is_kept = is_shared || self.is_persistent;
            let former = Former { inbox: Arc::downgrade(inbox), qos, is_shared, is_kept };
            self.former.insert(identifier, former);
        }
        Some(posting)
    }

    fn remove(&mut self, inbox: &Arc<Inbox>) -> Option<Arc<Posting>> {
        let identifier = self.identifiers.remove(&Arc::as_ptr(inbox).addr())?;
        self.active.remove(&identifier).map(|(posting, _)| posting)
    }

    /// Notes the broker's verdict, and says whether the subscription was still wanted.
    pub fn settle(&mut self, posting: &Arc<Posting>, is_agreed: bool) -> bool {
        match self.active.get_mut(&posting.identifier) {
            Some((own, agreed)) if Arc::ptr_eq(own, posting) => *agreed = is_agreed,
            _ => return false,
        }
        if !is_agreed {
            self.remove(&posting.inbox);
        }
        true
    }

    /// Forgets a session that the broker no longer has, and returns the subscriptions to make again.
    pub fn forget_session(&mut self) -> Vec<Arc<Posting>> {
        self.former.clear();
        let agreed = self.active.values_mut().filter(|(_, agreed)| *agreed);
        let forget = |(posting, agreed): &mut (Arc<Posting>, bool)| {
            *agreed = false;
            Arc::clone(posting)
        };
        agreed.map(forget).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Posting> {
        self.active.values().map(|(posting, _)| &**posting)
    }

    pub fn get(&self, identifier: u32, topic: &str) -> Option<&Posting> {
        if identifier == NO_IDENTIFIER {
            return self.iter().find(|posting| topics::matches(&posting.name, topic));
        }
        self.active.get(&identifier).map(|(posting, _)| &**posting)
    }

    pub fn destination(&self, identifier: u32, topic: &str) -> Destination {
        let (stream, is_kept) = match (self.get(identifier, topic), self.former.get(&identifier)) {
            (Some(it), _) => {
                (Some((Arc::clone(&it.inbox), it.qos)), it.is_shared || self.is_persistent)
            }
            (None, Some(it)) => (it.inbox.upgrade().map(|inbox| (inbox, it.qos)), it.is_kept),
            (None, None) => (None, self.is_persistent && !self.disowns_unknown),
        };
        match stream.filter(|(inbox, _)| inbox.ending().is_none()) {
            Some((inbox, qos)) => Destination::Stream(inbox, qos),
            None if is_kept => Destination::Later,
            None => Destination::Nowhere,
        }
    }

    /// Stops keeping the events of this subscription, if its stream was dropped. Those of a group
    /// are kept, since its other members want them.
    pub fn disown_dropped(&mut self, identifier: u32) {
        if let Some(former) = self.former.get_mut(&identifier).filter(|it| it.stream().is_none()) {
            former.is_kept &= former.is_shared;
        }
    }

    /// Stops keeping the events of any subscription that has no stream now.
    pub fn disown_all(&mut self) {
        self.former.values_mut().for_each(|former| former.is_kept &= former.stream().is_some());
        self.disowns_unknown = true;
    }
}

impl Former {
    /// Its stream, if that is only deactivated.
    fn stream(&self) -> Option<Arc<Inbox>> {
        self.inbox.upgrade().filter(|inbox| inbox.ending().is_none())
    }
}
