//! How the histories of accounts are numbered and bounded.

use super::Settings;
use crate::features::common::history::{Amount, Retention};

/// An event's number is its time, and below that so many bits to tell those of one millisecond
/// apart. So the store finds a time as it finds a number.
const COUNTER_BITS: u32 = 20;

/// The lowest number of an event that comes at this time or later.
pub(super) fn first_number_at(unix_millis: u64) -> u64 {
    unix_millis.saturating_mul(1 << COUNTER_BITS)
}

pub(super) fn unix_millis_of(number: u64) -> u64 {
    number >> COUNTER_BITS
}

/// What the log calls the owner of an account's history.
pub(super) fn owner(account: &str) -> String {
    format!("account {account:?}")
}

pub(super) fn retention(settings: &Settings) -> Retention {
    Retention {
        limit: Amount { count: settings.history_length as u64, bytes: settings.history_size },
        slack: 0,
        is_lazy: false,
        when_full: "a source's history was full",
        when_failed: "a source's history could not store it",
        when_outrun: "the account's history grows faster than it is trimmed",
    }
}
