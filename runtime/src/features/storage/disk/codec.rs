//! Events and queued messages as bytes. `docs/storage.md` describes the format.

use crate::storage::record::RecordReader;
pub(super) use crate::storage::record::{
    decode_event, decode_message, encode_event, encode_wrapping,
};
use crate::types::time::Time;

/// The expiry of an encoded event, which stands first so that the rest need not be read.
pub(super) fn expiry_of(event: &[u8]) -> Option<Time> {
    RecordReader(event).optional(RecordReader::number)?.map(Time::from_millis)
}
