//! Commands that look through very many items for one page, and so may take several turns.

use super::request::connection_gone;
use super::round_robin::RoundRobin;
use crate::plugin::{Context, Lifecycle, Reply, Ticket};
use crate::types::ids::SessionId;
use crate::types::time::Time;

/// So many items are looked at in a turn whatever the time, so a short list is made at once.
const FEW: usize = 64;
/// What a client is taken to hold once its requests wait behind each other.
const BACKLOG_BYTES: u64 = 1 << 20;

/// The unfinished listings `T`. Their clients take turns.
pub(crate) struct Listings<T>(RoundRobin<SessionId, (SessionId, T, Ticket)>);

impl<T> Default for Listings<T> {
    fn default() -> Self {
        Self(RoundRobin::default())
    }
}

/// Whether a listing that has `seen` so many items in this turn should leave the rest for the next.
pub(crate) fn must_stop(seen: usize, cx: &Context<'_>) -> bool {
    seen >= FEW && cx.is_out_of_time()
}

impl<T> Listings<T> {
    /// Serves a command. `go_on` gives its reply, or nothing if it [must stop](must_stop).
    pub fn begin(
        &mut self,
        caller: SessionId,
        mut listing: T,
        go_on: impl Fn(&mut T, SessionId, &Context<'_>) -> Option<String>,
        cx: &mut Context<'_>,
    ) -> Reply {
        if self.0.has(caller) {
            cx.check_memory(BACKLOG_BYTES)?;
        } else if let Some(reply) = go_on(&mut listing, caller, cx) {
            return Ok(reply);
        }
        // Without the pause, a client that sends fast would soon have too many requests waiting.
        cx.pause(caller, cx.now().next());
        self.0.push(caller, (caller, listing, cx.defer()));
        Ok(String::new())
    }

    /// Goes on at a tick, and gives up the listings of a client that has gone.
    pub fn lifecycle(
        &mut self,
        event: &Lifecycle<'_>,
        go_on: impl Fn(&mut T, SessionId, &Context<'_>) -> Option<String>,
        cx: &mut Context<'_>,
    ) {
        match *event {
            Lifecycle::Tick => {
                while let Some((caller, mut listing, ticket)) = self.0.pop() {
                    match go_on(&mut listing, caller, cx) {
                        Some(reply) => cx.reply(ticket, Ok(reply)),
                        None => self.0.put_back(caller, (caller, listing, ticket)),
                    }
                    cx.spend_unknown();
                    if cx.is_out_of_time() {
                        return cx.pause(caller, cx.now().next());
                    }
                }
            }
            Lifecycle::Disconnected(caller, _) => {
                for (.., ticket) in self.0.remove(caller) {
                    cx.reply(ticket, Err(connection_gone()));
                }
            }
            _ => {}
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        (!self.0.is_empty()).then(Time::default)
    }
}
