//! A place in one mailbox, which a client hands back to acknowledge what lies before it.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::features::common::request::convert;
use crate::types::time::Time;

/// Tells a mailbox from any other that has had its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Birth {
    pub serial: u64,
    /// Without a persistent store, serial numbers begin anew at each start.
    pub time: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cursor {
    pub birth: Birth,
    /// Its reader has had the events with lower numbers.
    pub end: u64,
    /// Its reader has been told of so many losses, counted from the mailbox's birth.
    pub lost: u64,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('-').map(|part| u64::from_str_radix(part, 16).ok());
        let mut next = || parts.next().flatten();
        let birth = Birth { time: Time::from_millis(next()?), serial: next()? };
        let cursor = Self { birth, end: next()?, lost: next()? };
        parts.next().is_none().then_some(cursor)
    }
}

/// The losses stand last, after a `-` and in hex, where the streams of `http` read them.
impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { birth: Birth { serial, time }, end, lost } = self;
        write!(f, "{:x}-{serial:x}-{end:x}-{lost:x}", time.as_millis())
    }
}

impl<'a> Deserialize<'a> for Cursor {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        convert(json, "a cursor that a poll gave", |text: String| Self::parse(&text))
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        json.collect_str(self)
    }
}
