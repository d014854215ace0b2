//! Mosquitto's times of day, as what is left of them on the broker's clock.

use std::time::Duration;

use super::chunks::Client;
use crate::types::connect_request::Lifetime;
use crate::types::time::Time;

/// How long it is until so many `seconds` after the Unix epoch, unless that has passed.
pub(super) fn time_left(seconds: u64, now: Time) -> Option<Duration> {
    Duration::from_secs(seconds).checked_sub(Duration::from_millis(now.unix_millis()))
}

/// How long a session has from now on, unless it has expired.
pub(super) fn lifetime(client: &Client<'_>, now: Time) -> Option<Lifetime> {
    let left = client.expires.map(|seconds| time_left(seconds, now));
    let interval = match client.interval {
        // Its client was connected when the file was written, and wanted no session after that.
        Some(0) if client.port != 0 => return None,
        // Mosquitto also writes 0 for a session that it has read from an older file.
        None | Some(0) => return Some(Lifetime::Unstated),
        Some(seconds) => seconds,
    };
    let whole = Duration::from_secs(interval.into());
    match left {
        Some(Some(left)) => Some(Lifetime::For(left.min(whole))),
        // A longer interval may have wrapped a 32-bit `time_t` round into the past.
        Some(None) if i32::try_from(interval).is_ok() => None,
        // That is how every session of MQTT 3.1.1 is written.
        _ if interval == u32::MAX => Some(Lifetime::Unstated),
        _ => Some(Lifetime::For(whole)),
    }
}
