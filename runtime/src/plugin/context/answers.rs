//! Answers that come later, and still in order.
//!
//! While the kernel serves a request, any plug-in may put a hold on it. A request that is held,
//! or that follows one which is, waits in a queue of its connection, called a *lane*.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::requests::{Exchange, Granted, Retry, Unique};
use crate::plugin::Tag;
use crate::types::connect_request::ConnectRequest;
use crate::types::ids::{ConnectionId, PacketId};
use crate::types::refusal::{Cause, Refusal};

/// More than a client can have under way with 16-bit packet identifiers.
const MAX_WAITING_ANSWERS: usize = 1 << 16;
const MAX_WAITING_REPLIES: usize = 1024;

/// A hold on the answer to one request. It must be [completed](super::Context::complete), or
/// that client's later answers wait for ever.
#[derive(Debug)]
#[must_use]
pub struct Ticket {
    lane: Lane,
    serial: u64,
}

/// A queue of answers that keep their order. A connection has one of each [`Traffic`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Lane {
    /// The serial number of the connection. No connection has zero.
    pub connection: u64,
    pub traffic: Traffic,
}

/// A kind of answer with an order of its own, which neither holds up the others nor waits for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Traffic {
    #[default]
    Answers,
    /// Replies to commands, which may wait for a long time.
    Replies,
    /// PUBRELs. The client's own acknowledgements may be withheld until it has had these.
    Releases,
}

/// What is left to do for a request once nothing holds it.
pub(crate) enum Request {
    /// A CONNECT has waited for the connection with this serial number, which had its session.
    Takeover(Box<ConnectRequest>, u64),
    Admit(Box<ConnectRequest>),
    Connect {
        resumed: bool,
    },
    Publish {
        heard: bool,
        unique: Option<Unique>,
    },
    Subscribe(Box<Granted>),
    Remove {
        existed: bool,
    },
    Command(Box<Exchange>),
    /// The subscriber has sent PUBREC, and gets PUBREL once the store has recorded that.
    Release(PacketId),
    Retry(Box<Retry>),
    /// Nothing is left but to send its refusal, if it has one.
    Refused,
}

pub(crate) struct Pending {
    pub lane: Lane,
    pub tag: Tag,
    pub request: Request,
    pub failure: Option<Refusal>,
    serial: u64,
    holds: u32,
}

impl Pending {
    /// Whether it is a command whose reply is to be acknowledged.
    pub fn awaits_receipt(&self) -> bool {
        self.failure.is_none()
            && matches!(&self.request, Request::Command(it) if it.receipt.is_some())
    }

    /// Takes the request that is to be made again. A command is made again even if its mailbox
    /// could not be fetched, since it has its own way to report that.
    #[cfg(feature = "_mailboxes")]
    pub fn take_retry(&mut self) -> Option<Retry> {
        match std::mem::replace(&mut self.request, Request::Refused) {
            Request::Retry(it) if self.failure.is_none() || matches!(*it, Retry::Command(_)) => {
                return Some(*it);
            }
            other => self.request = other,
        }
        None
    }
}

/// The request being served.
#[derive(Default)]
struct Current {
    lane: Lane,
    serial: u64,
    holds: u32,
    failure: Option<Refusal>,
}

#[derive(Default)]
pub(crate) struct Answers {
    /// The serial number of the newest request.
    serial: u64,
    current: Option<Current>,
    /// Only lanes in which something waits. They outlive their connection until all is complete.
    lanes: HashMap<Lane, (ConnectionId, VecDeque<Pending>)>,
    /// Lanes whose first request may be free to go.
    unchecked: VecDeque<Lane>,
    /// QoS 2 events that have failed. Their answers may wait much longer than a reconnect.
    pub failed: Vec<Unique>,
}

impl Answers {
    #[inline]
    pub fn begin(&mut self, lane: Lane) {
        self.serial += 1;
        self.current = Some(Current { lane, serial: self.serial, holds: 0, failure: None });
    }

    /// Goes on with a request that was first in its lane, until it is [put back](Self::put_back).
    pub fn reopen(&mut self, &Pending { lane, serial, .. }: &Pending) {
        self.current = Some(Current { lane, serial, holds: 0, failure: None });
    }

    /// Ends a request that was [reopened](Self::reopen), and is answered now.
    pub fn leave(&mut self) {
        self.current = None;
    }

    pub fn put_back(&mut self, on: ConnectionId, old: Pending, request: Result<Request, Refusal>) {
        let mut pending = self.close(old.tag, request);
        pending.failure = old.failure.or(pending.failure);
        self.unchecked.push_back(pending.lane);
        self.lanes.entry(pending.lane).or_insert((on, VecDeque::new())).1.push_front(pending);
    }

    /// The number of the request being served, if there is one.
    pub fn current(&self) -> Option<u64> {
        self.current.as_ref().map(|current| current.serial)
    }

    /// Holds the current request. Outside a request, this gives a ticket that holds nothing.
    pub fn hold(&mut self) -> Ticket {
        let Some(current) = &mut self.current else {
            return Ticket { lane: Lane::default(), serial: 0 };
        };
        current.holds += 1;
        Ticket { lane: current.lane, serial: current.serial }
    }

    /// Fails the current request, whatever is left to do for it.
    pub fn fail(&mut self, refusal: Refusal) {
        if let Some(current) = &mut self.current {
            current.failure.get_or_insert(refusal);
        }
    }

    /// Gives the request back if it can be concluded now, and otherwise keeps it. It is an error
    /// if too many wait.
    #[inline]
    pub fn end(
        &mut self,
        connection: ConnectionId,
        tag: Tag,
        request: Result<Request, Refusal>,
    ) -> Result<Option<Pending>, Refusal> {
        let pending = self.close(tag, request);
        if pending.holds == 0 && !self.lanes.contains_key(&pending.lane) {
            return Ok(Some(pending));
        }
        self.enqueue(connection, pending).map(|()| None)
    }

    #[inline(always)]
    fn close(&mut self, tag: Tag, request: Result<Request, Refusal>) -> Pending {
        let Current { lane, serial, holds, failure } = self.current.take().unwrap_or_default();
        let (request, failure) = match request {
            Ok(request) => (request, failure),
            Err(refusal) => (Request::Refused, Some(refusal)),
        };
        Pending { lane, tag, request, failure, serial, holds }
    }

    fn enqueue(&mut self, connection: ConnectionId, pending: Pending) -> Result<(), Refusal> {
        let lane = pending.lane;
        let (_, waiting) = self.lanes.entry(lane).or_insert((connection, VecDeque::new()));
        waiting.push_back(pending);
        let most = if lane.traffic == Traffic::Replies {
            MAX_WAITING_REPLIES
        } else {
            MAX_WAITING_ANSWERS
        };
        if waiting.len() > most {
            return Err(Refusal::new(Cause::Limit, format!("over {most} requests are waiting")));
        }
        Ok(())
    }

    /// The request that `ticket` holds, once it is no longer the current one.
    pub fn waiting(&mut self, ticket: &Ticket) -> Option<&mut Pending> {
        let (_, waiting) = self.lanes.get_mut(&ticket.lane)?;
        let position = waiting.binary_search_by_key(&ticket.serial, |pending| pending.serial);
        waiting.get_mut(position.ok()?)
    }

    pub fn complete(&mut self, ticket: Ticket, result: Result<(), Refusal>) {
        let (holds, failure) = match &mut self.current {
            Some(current) if ticket.serial == current.serial => {
                (&mut current.holds, &mut current.failure)
            }
            _ => {
                self.unchecked.push_back(ticket.lane);
                if let Some(Pending { request: Request::Publish { unique, .. }, .. }) =
                    self.waiting(&ticket)
                {
                    let failed = unique.take_if(|_| result.is_err());
                    self.failed.extend(failed);
                }
                let Some(pending) = self.waiting(&ticket) else { return };
                (&mut pending.holds, &mut pending.failure)
            }
        };
        *holds -= 1;
        *failure = failure.take().or(result.err());
    }

    /// A request that is first in its lane and no longer held.
    pub fn pop_ready(&mut self) -> Option<(ConnectionId, Pending)> {
        loop {
            let lane = *self.unchecked.front()?;
            if let Some((connection, waiting)) = self.lanes.get_mut(&lane)
                && waiting.front().is_some_and(|first| first.holds == 0)
            {
                let ready = waiting.pop_front().map(|first| (*connection, first));
                if waiting.is_empty() {
                    self.lanes.remove(&lane);
                }
                return ready;
            }
            self.unchecked.pop_front();
        }
    }

    /// The memory that each lane takes, and its connection, which may be gone.
    pub fn memory(&self) -> impl Iterator<Item = (ConnectionId, Lane, u64)> {
        self.lanes.iter().map(|(lane, (on, waiting))| {
            let replies = waiting.iter().take_while(|_| lane.traffic == Traffic::Replies);
            let bodies = replies.map(|pending| match &pending.request {
                Request::Command(it) => size_of::<Exchange>() + it.topic.len() + it.body.len(),
                _ => 0,
            });
            let bytes = waiting.capacity() * size_of::<Pending>() + bodies.sum::<usize>();
            (*on, *lane, bytes as u64)
        })
    }

    pub fn is_idle(&self) -> bool {
        self.lanes.is_empty()
    }
}
