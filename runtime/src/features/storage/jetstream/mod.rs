//! The store on JetStream, which all brokers in front of one NATS cluster share.
//!
//! Three streams hold it:
//! - The *log* has each event at QoS 1 and 2, once, before it is acknowledged. A persistent session or a
//!   mailbox is *fed* from there, so its events wait for it whether any broker has it or not.
//!   Brokers trim the log to what is unread.
//! - Each of those has a *journal* of its records and its queue. One broker at a time holds it, and
//!   keeps its contents in memory. Another takes it over by appending, after which the first cannot.
//!   A connection with a will has one too, so that the will outlives its broker.
//! - The *retained store* has the retained events.
//!
//! A fourth has the *history*, if the product keeps one.
//!
//! [`JetstreamStore`] is the store, [`Jetstream`] and its [`Driver`] move and feed sessions, and a
//! thread of its own does the I/O.

mod api;
mod connections;
mod consumer;
mod contents;
mod driver;
mod durability;
mod failure;
mod feeds;
mod heartbeats;
mod history;
mod journal;
mod ownership;
mod pending_acks;
mod places;
mod pump;
mod readers;
mod retained;
mod retention;
mod scan;
mod state;
mod store;
mod streams;
mod takeover;
mod trim;
mod worker;

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

pub use self::driver::Driver;
use self::feeds::Feeds;
use self::journal::JournalKey;
use self::state::StoreState;
pub use self::store::JetstreamStore;
use self::takeover::Claimant;
#[cfg(feature = "history")]
use crate::features::history::History;
use crate::features::nats::Nats;
use crate::plugin::{Env, Extends, Feature, Ticket};
use crate::types::ids::SessionId;
use crate::types::refusal::StartError;
pub use crate::types::settings::Jetstream as Settings;

/// Gives the broker its store, and owns the sessions that are with this broker.
pub struct Jetstream {
    state: Rc<RefCell<StoreState>>,
    feeds: Feeds,
    /// The requests that wait for each journal that is being claimed.
    claims: HashMap<JournalKey, Vec<Ticket>>,
    /// The sessions that have a journal, by their serial numbers.
    sessions: HashMap<u64, (SessionId, JournalKey)>,
    /// The journals of the sessions that are ending here, each with the claim that waits for that.
    ending: HashMap<JournalKey, Option<Claimant>>,
}

impl Feature<Settings> for Jetstream {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let store = JetstreamStore::new(settings, env)?;
        let state = Rc::clone(&store.state);
        env.add_store("jetstream", store);
        let (feeds, claims, sessions, ending) = Default::default();
        Ok(Self { state, feeds, claims, sessions, ending })
    }
}

/// The store is on the servers that `nats` connects to.
impl Extends<Nats> for Jetstream {
    fn extend(&mut self, nats: &mut Nats) {
        self.state.borrow_mut().nats.clone_from(&nats.settings);
    }
}

/// The servers hold the history to its limits.
#[cfg(feature = "history")]
impl Extends<History> for Jetstream {
    fn extend(&mut self, History { settings, .. }: &mut History) {
        let limits = history::Limits { max_age: settings.max_age, max_size: settings.max_size };
        self.state.borrow_mut().history = (!settings.topics.is_empty()).then_some(limits);
    }
}
