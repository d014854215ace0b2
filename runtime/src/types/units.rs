//! How people write durations, sizes, counts and addresses. Product files, flags and
//! subscriptions all read them here, so that they cannot disagree.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

/// Why a text is not a value. It reads as the end of a sentence: "expected a size such as …".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidValue(pub(crate) String);

impl InvalidValue {
    pub(crate) fn expected(what: &str) -> Self {
        Self(format!("expected {what}"))
    }
}

impl fmt::Display for InvalidValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InvalidValue {}

const TIME_UNITS: &[(&str, u64)] =
    &[("ms", 1), ("s", 1000), ("m", 60_000), ("min", 60_000), ("h", 3_600_000), ("d", 86_400_000)];

const SIZE_UNITS: &[(&str, u64)] = &[
    ("", 1),
    ("B", 1),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
    ("kB", 1000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
];

/// Reads `500ms`, `5s`, `10m`, `2h` or `30d`.
pub fn parse_duration(text: &str) -> Result<Duration, InvalidValue> {
    let form = "a duration such as `500ms`, `5s`, `10m`, `2h` or `30d`";
    scaled(text, TIME_UNITS, form).map(Duration::from_millis)
}

/// Reads a number of bytes: `512`, `64KiB`, `16MiB`, `1GiB`, or with `kB`, `MB`, `GB`.
pub fn parse_size(text: &str) -> Result<u64, InvalidValue> {
    scaled(text, SIZE_UNITS, "a size such as `512`, `64KiB`, `16MiB` or `1GiB`")
}

/// Reads a whole number, whose digits `_` may group.
pub fn parse_count(text: &str) -> Result<u64, InvalidValue> {
    scaled(text, &[("", 1)], "a whole number such as `1000`")
}

fn scaled(text: &str, units: &[(&str, u64)], form: &str) -> Result<u64, InvalidValue> {
    let text = text.trim_ascii();
    let digits = text.bytes().take_while(|b| b.is_ascii_digit() || *b == b'_').count();
    let (number, unit) = text.split_at(digits);
    let scale = units
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unit.trim_ascii()))
        .filter(|_| number.starts_with(|c: char| c.is_ascii_digit()))
        .ok_or_else(|| InvalidValue::expected(form))?
        .1;
    number
        .bytes()
        .filter(u8::is_ascii_digit)
        .try_fold(0u64, |sum, digit| sum.checked_mul(10)?.checked_add(u64::from(digit - b'0')))
        .and_then(|number| number.checked_mul(scale))
        .ok_or_else(|| InvalidValue::expected("a smaller number"))
}

/// Where a listener binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    socket: SocketAddr,
    is_tls: bool,
}

impl Address {
    /// The address of a plain TCP listener.
    #[doc(hidden)]
    pub const fn tcp(socket: SocketAddr) -> Self {
        Self { socket, is_tls: false }
    }

    /// The address of a listener that serves TLS.
    #[doc(hidden)]
    pub const fn tls(socket: SocketAddr) -> Self {
        Self { socket, is_tls: true }
    }

    /// Reads the address of one of the broker's own listeners, which may begin with `tls://`.
    #[doc(hidden)]
    pub fn parse_listener(text: &str) -> Result<Self, InvalidValue> {
        match text.trim_ascii().strip_prefix("tls://") {
            Some(rest) => rest.parse().map(|plain: Self| Self::tls(plain.socket)),
            None => text.parse(),
        }
    }

    /// Whether it serves TLS.
    #[doc(hidden)]
    pub fn is_tls(self) -> bool {
        self.is_tls
    }

    /// The IP address and port.
    pub fn socket(self) -> SocketAddr {
        self.socket
    }

    /// Whether only this machine can reach it.
    pub fn is_loopback(self) -> bool {
        self.socket.ip().to_canonical().is_loopback()
    }
}

impl FromStr for Address {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let text = text.trim_ascii();
        if text.starts_with("tls://") {
            return Err(InvalidValue::expected(
                "a plain address: this listener lacks the feature `tls`",
            ));
        }
        let socket = match text.strip_prefix("localhost:") {
            Some(port) => port.parse().ok().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into()),
            None => text.parse().ok(),
        };
        socket.map(Self::tcp).ok_or_else(|| {
            InvalidValue::expected(
                "an IP address and port such as `127.0.0.1:1883` or `[::1]:1883`",
            )
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_tls { "tls://" } else { "" })?;
        self.socket.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_write() {
        assert_eq!(parse_duration("500ms"), Ok(Duration::from_millis(500)));
        assert_eq!(parse_duration(" 2 h "), Ok(Duration::from_secs(7200)));
        assert_eq!(parse_size("64kib"), Ok(65_536));
        assert_eq!(parse_size("1MB"), Ok(1_000_000));
        assert_eq!(parse_count("100_000"), Ok(100_000));
        assert_eq!("localhost:80".parse(), Ok(Address::tcp(([127, 0, 0, 1], 80).into())));
    }

    #[test]
    fn refuses_what_is_ambiguous_or_too_large() {
        for text in ["", "5", "s", "_s", "-1s", "1.5s", "1,000s", "99999999999999999999s", "5é"] {
            assert!(parse_duration(text).is_err(), "{text:?}");
        }
        assert!(parse_size("64K").is_err());
        assert!("1883".parse::<Address>().is_err());
    }
}
