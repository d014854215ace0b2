//! Holding the broker to `limits.memory`: counting who holds what, and disconnecting the largest.

use std::mem;
use std::time::Duration;

use super::connect::Connection;
use super::{DeliveryRoles, Kernel, Product};
use crate::plugin::context::memory::Mark;
use crate::plugin::{Lifecycle, Session, Transport};
use crate::types::connect_request::{ConnectRequest, Lifetime};
use crate::types::event::Identity;
use crate::types::ids::{ConnectionId, SessionId};
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// While memory is tight, holders are counted this often, and whenever use has moved by a
/// thirty-second of the limit. Each hundred sessions add a millisecond.
const COUNT_EVERY: Duration = Duration::from_millis(100);
/// Closing a connection that holds less than this is of no help.
const LEAST_HOLDING: u64 = 2 << 10;
/// Nobody is disconnected for fewer bytes of subscriptions, to make room for those of others.
const LEAST_SUBSCRIPTIONS: u64 = 16 << 10;
/// Small holders are disconnected in rounds, each for those that have held buffers for this long.
/// The largest of them may well be a healthy client in the middle of an event.
const PATIENCE: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_millis(200), Duration::ZERO];
/// While state is being refused, the log names its largest holders this often.
const NAME_HOLDERS_EVERY: Duration = Duration::from_secs(60);

/// When holders were last counted.
#[derive(Default)]
pub(super) struct LastCount {
    in_use: u64,
    stale_at: Time,
    name_holders_at: Time,
    /// By connection: when a count last found it with next to no buffers.
    emptied_at: Vec<Time>,
}

impl<P: Product> Kernel<P> {
    /// Has every feature report its memory, and gives the sum.
    #[cold]
    pub fn count_memory(&mut self) -> u64 {
        let memory = &mut self.cx.memory;
        (memory.buffers, memory.state) = (0, self.cx.storage.memory());
        memory.by_connection = vec![0; self.connections.capacity()];
        memory.state += (self.connections.len() * size_of::<Connection>()) as u64;
        for (_, session) in self.cx.sessions.iter() {
            let names = session.name().len() + session.identity().user().map_or(0, str::len);
            let own = size_of::<(Session, Identity)>() + names;
            memory.state += own as u64 + session.subscription_bytes;
        }
        for (on, lane, bytes) in self.cx.answers.memory() {
            memory.buffers += bytes;
            if self.connections.get(on.index()).is_some_and(|open| open.serves(lane)) {
                memory.attribute(on, bytes);
            }
        }
        self.notify(&Lifecycle::CountMemory);
        self.cx.memory.buffers + self.cx.memory.state
    }

    /// Refuses a client for whom there is no memory. One that resumes a session needs little.
    pub(super) fn check_memory_for(&self, request: &ConnectRequest) -> Result<(), Refusal> {
        let is_new = || self.cx.sessions.find(&request.identity.client).is_none();
        match request.lifetime {
            _ if request.peer.is_none() => Ok(()),
            Lifetime::Connection => self.cx.memory.check(Mark::Clients, 0),
            _ if is_new() => self.cx.check_memory(0),
            _ => self.cx.memory.check(Mark::Disconnect, 0),
        }
    }

    /// Refuses a subscription for which there is no memory. A few that end with their connection
    /// are granted for as long as clients are let in, whatever persistent sessions have left behind.
    pub(super) fn check_memory_to_subscribe(&self, session: SessionId) -> Result<(), Refusal> {
        let Session { kept, is_mailbox, subscription_bytes, .. } = *self.cx.session(session);
        if kept.is_none() && !is_mailbox && subscription_bytes < LEAST_SUBSCRIPTIONS {
            return self.cx.memory.check(Mark::Clients, 0);
        }
        self.cx.check_memory(subscription_bytes)
    }

    /// Looks at how much memory is in use, and acts if that is much. It comes between requests.
    #[inline(never)]
    pub(super) fn watch_memory(&mut self) {
        let memory = &mut self.cx.memory;
        let (limit, in_use) = (memory.limit, memory.in_use());
        memory.is_tight = in_use > limit.at(Mark::Tight);
        if !memory.is_tight && (limit.in_use.is_some() || limit.bytes == u64::MAX) {
            (memory.buffers, self.last_count.in_use) = (0, 0);
            self.last_count.emptied_at.clear();
        } else if self.last_count.stale_at <= self.cx.now
            || in_use.abs_diff(self.last_count.in_use) > limit.bytes / 32
        {
            self.count_memory();
            let pause = COUNT_EVERY + Duration::from_millis(self.cx.sessions.len() as u64 / 100);
            self.last_count.in_use = self.cx.memory.in_use();
            self.last_count.stale_at = self.cx.now + pause;
            self.make_room();
            if cfg!(feature = "sessions")
                && self.last_count.name_holders_at <= self.cx.now
                && self.cx.check_memory(0).is_err()
            {
                self.last_count.name_holders_at = self.cx.now + NAME_HOLDERS_EVERY;
                self.name_holders();
            }
        }
    }

    /// Tells the operator which persistent sessions to end, since the broker ends none by itself.
    #[cold]
    fn name_holders(&self) {
        let kept = || self.cx.sessions.iter().map(|(_, it)| it).filter(|it| it.kept.is_some());
        let Some(largest) = kept().max_by_key(|it| it.subscription_bytes) else { return };
        let user = largest.identity().user();
        let (count, bytes) = kept()
            .filter(|it| it.identity().user() == user)
            .fold((0, 0), |(count, bytes), it| (count + 1, bytes + it.subscription_bytes));
        log::warn!(
            "new persistent sessions and subscriptions are refused, for `limits.memory`. Client \
             {:?} has the most, with {} KiB of subscriptions. Its user {:?} has {count} of the {} \
             persistent sessions, with {} KiB",
            largest.name(),
            largest.subscription_bytes >> 10,
            user.unwrap_or_default(),
            kept().count(),
            bytes >> 10,
        );
    }

    /// Disconnects those who hold most, if too much is in use, or if there is too much state and a
    /// connection would take its subscriptions with it.
    #[cold]
    fn make_room(&mut self) {
        let memory = &mut self.cx.memory;
        let (limit, mut holdings) = (memory.limit, mem::take(&mut memory.by_connection));
        let (now, emptied_at) = (self.cx.now, &mut self.last_count.emptied_at);
        emptied_at.resize(holdings.len(), now);
        for (at, _) in
            emptied_at.iter_mut().zip(&holdings).filter(|(_, held)| **held < LEAST_HOLDING)
        {
            *at = now;
        }
        let leaving = self.endings.iter().map(|it| self.cx.sessions[it.session].subscription_bytes);
        let in_use = memory.in_use().saturating_sub(leaving.sum());
        let (excess, least) = match in_use.checked_sub(limit.at(Mark::Disconnect)) {
            Some(excess) => (excess, LEAST_HOLDING),
            None => {
                let most = limit.at(Mark::SmallState) - limit.bytes / 64 + memory.buffers;
                let Some(excess) = in_use.checked_sub(most) else { return };
                holdings.fill(0);
                (excess, LEAST_SUBSCRIPTIONS)
            }
        };
        for (_, session) in self.cx.sessions.iter() {
            if let Some(on) = session.connection.filter(|_| session.kept.is_none()) {
                holdings[on.index()] += session.subscription_bytes;
            }
        }
        // Freeing only the excess would bring this back at once.
        let mut excess = excess + limit.bytes / 32;
        for patience in PATIENCE {
            self.disconnect_largest(&mut holdings, least, patience, &mut excess);
        }
        self.settle();
    }

    /// Closes connections, in bands of halving size, until they have held `excess` bytes. It spares
    /// those that hold little, and have not done so for `patience`.
    fn disconnect_largest(
        &mut self,
        holdings: &mut [u64],
        floor: u64,
        patience: Duration,
        excess: &mut u64,
    ) {
        let large = self.cx.memory.limit.bytes / 32;
        let mut least = holdings.iter().max().map_or(0, |largest| largest - largest / 8);
        while *excess > 0 && least >= floor {
            for (index, held) in holdings.iter_mut().enumerate() {
                let is_due =
                    *held >= large || self.last_count.emptied_at[index] + patience <= self.cx.now;
                if *held >= least && *excess > 0 && is_due {
                    let on = ConnectionId::from_index(index);
                    let why = format!(
                        "the broker is near `limits.memory`, and this connection is among those \
                         that hold most: {} KiB",
                        *held >> 10
                    );
                    self.shut(on, &Refusal::limit(why));
                    self.product.transports().discard_output(on);
                    *excess = excess.saturating_sub(mem::take(held));
                }
            }
            least /= 2;
        }
    }
}
