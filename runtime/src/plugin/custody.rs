//! What a store that brokers share says of who holds a session.

use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::time::Time;

/// News of the sessions that this broker holds in a shared store.
#[derive(Clone, Copy, Debug)]
pub enum Custody<'a> {
    /// No other broker will take this one for dead before this time.
    Lease(Time),
    /// The client of the session that is restored next has until this time to come back.
    Grace(Time),
    /// Another broker has taken the session with this serial number. It is let go next.
    Lost(u64),
    /// A client is about to resume or replace a session that has no connection.
    Claimed(SessionId, &'a Identity),
}
