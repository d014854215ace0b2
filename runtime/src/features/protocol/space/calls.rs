//! The order in which requests are served. Each is served as it comes, unless work has been left
//! for a later turn. Then clients take turns, and the requests of each keep their order.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::request::Request;
use super::scan::Scan;
use crate::features::common::round_robin::RoundRobin;
use crate::plugin::Ticket;
use crate::types::ids::SessionId;

pub(super) struct Call {
    pub name: Box<str>,
    pub work: Work,
    pub caller: SessionId,
    pub ticket: Ticket,
    /// About how much memory it takes.
    pub size: u64,
}

pub(super) enum Work {
    New(Request),
    Begun(Box<Scan>),
}

#[derive(Default)]
pub(super) struct Calls {
    /// Those that wait only for the gates, which come before the kernel returns.
    new: VecDeque<Call>,
    backlog: RoundRobin<SessionId, Call>,
    /// What each client's backlog takes.
    sizes: HashMap<SessionId, u64>,
}

impl Calls {
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn is_behind(&self, caller: SessionId) -> bool {
        self.backlog.has(caller)
    }

    pub fn memory(&self) -> u64 {
        self.sizes.values().sum()
    }

    pub fn memory_of(&self, caller: SessionId) -> u64 {
        self.sizes.get(&caller).copied().unwrap_or(0)
    }

    pub fn push(&mut self, call: Call) {
        self.new.push_back(call);
    }

    pub fn pop_new(&mut self) -> Option<Call> {
        self.new.pop_front()
    }

    /// Has a call wait behind its client's others.
    pub fn put_off(&mut self, call: Call) {
        *self.sizes.entry(call.caller).or_default() += call.size;
        self.backlog.push(call.caller, call);
    }

    /// Has a call that has begun go on in its client's next turn.
    pub fn put_back(&mut self, call: Call) {
        *self.sizes.entry(call.caller).or_default() += call.size;
        self.backlog.put_back(call.caller, call);
    }

    pub fn pop_backlog(&mut self) -> Option<Call> {
        let call = self.backlog.pop()?;
        if let Some(all) = self.sizes.remove(&call.caller).filter(|all| *all > call.size) {
            self.sizes.insert(call.caller, all - call.size);
        }
        Some(call)
    }

    /// Takes all that a client has asked for.
    pub fn remove(&mut self, caller: SessionId) -> VecDeque<Call> {
        let (own, others) = self.new.drain(..).partition(|call| call.caller == caller);
        self.new = others;
        self.sizes.remove(&caller);
        let mut all = self.backlog.remove(caller);
        all.extend(own);
        all
    }
}
