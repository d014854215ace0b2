//! What an event says of its payload's format.

use crate::types::event::{Event, Property};

/// Whether its content type is `application/cbor`, or one such as `application/senml+cbor`.
pub fn says_cbor(event: &Event<'_>) -> bool {
    event.properties().any(|property| {
        let Property::ContentType(content_type) = property else { return false };
        let essence = content_type.split(';').next().unwrap_or_default().trim_ascii();
        essence.rsplit_once(['/', '+']).is_some_and(|(_, last)| last.eq_ignore_ascii_case("cbor"))
    })
}
