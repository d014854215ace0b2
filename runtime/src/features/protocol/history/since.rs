//! The value of `since`.

use std::time::{Duration, UNIX_EPOCH};

use crate::types::refusal::Refusal;
use crate::types::units::parse_duration;

/// A point in the history, as a client names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Since {
    /// So long before now.
    Ago(Duration),
    /// By the wall clock, in milliseconds since the Unix epoch.
    Time(u64),
    /// Just after the event with this offset.
    After(u64),
}

impl Since {
    /// Reads the value of the key or member `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, Refusal> {
        let text = text.trim_ascii();
        let since = if text.bytes().all(|byte| byte.is_ascii_digit()) {
            text.parse().ok().map(Self::After)
        } else {
            parse_duration(text).ok().map(Self::Ago).or_else(|| parse_time(text).map(Self::Time))
        };
        since.ok_or_else(|| {
            Refusal::invalid(format!(
                "`{name}` must be a duration (a whole number and ms, s, m, h or d, as in 90m), a time \
                 from 1970 on with its zone (2025-06-01T08:00:00Z, or +02:00 for the Z), or an \
                 event's offset, and not `{text:.100}`"
            ))
        })
    }
}

/// Reads a time of RFC 3339. `humantime` knows only those in UTC.
fn parse_time(text: &str) -> Option<u64> {
    let text = text.to_ascii_uppercase();
    let (local, minutes_east) = match text.strip_suffix('Z') {
        Some(local) => (local, 0),
        None => {
            let (local, zone) = text.split_at_checked(text.len().checked_sub(6)?)?;
            let (sign, rest) = zone.split_at_checked(1)?;
            let number = |digits: &str, end| digits.parse::<u8>().ok().filter(|it| *it < end);
            let (hours, minutes) = rest.split_once(':')?;
            let minutes = i64::from(number(hours, 24)?) * 60 + i64::from(number(minutes, 60)?);
            match sign {
                "+" => (local, minutes),
                "-" => (local, -minutes),
                _ => return None,
            }
        }
    };
    let time = humantime::parse_rfc3339(&format!("{local}Z")).ok()?;
    let millis = u64::try_from(time.duration_since(UNIX_EPOCH).ok()?.as_millis()).ok()?;
    Some(millis.saturating_add_signed(-minutes_east * 60_000))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read() {
        for (text, since) in [
            (" 90s", Since::Ago(Duration::from_secs(90))),
            ("0", Since::After(0)),
            ("1700000000000001", Since::After(1_700_000_000_000_001)),
            ("2023-11-14T22:13:20.25Z", Since::Time(1_700_000_000_250)),
            ("2023-11-14t23:43:20+01:30", Since::Time(1_700_000_000_000)),
            ("2023-11-14T17:13:20-05:00", Since::Time(1_700_000_000_000)),
        ] {
            assert_eq!(Since::parse("since", text).unwrap(), since, "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let times = ["2023-11-14", "2023-11-14T22:13:20", "2023-11-14T22:13:20+25:00", "éééé"];
        for text in ["", "-1h", "yesterday", "99999999999999999999"].into_iter().chain(times) {
            assert!(Since::parse("since", text).is_err(), "{text}");
        }
    }
}
