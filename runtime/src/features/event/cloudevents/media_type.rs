//! What a content type says of a payload.

use crate::types::event::Properties;

pub(super) const JSON: &str = "application/json";
pub(super) const STRUCTURED: &str = "application/cloudevents+json";

/// Whether the content type among `properties` is `wanted`, with any parameters.
pub(super) fn is(properties: Properties<'_>, wanted: &str) -> bool {
    properties.content_type().is_some_and(|given| agree(given, wanted))
}

/// Whether two media types differ at most in their parameters.
pub(super) fn agree(one: &str, other: &str) -> bool {
    essence(one).eq_ignore_ascii_case(essence(other))
}

/// Whether it is `*/json` or `*/*+json`.
pub(super) fn is_json(media_type: &str) -> bool {
    let format = essence(media_type).rsplit_once(['/', '+']);
    format.is_some_and(|(_, format)| format.eq_ignore_ascii_case("json"))
}

fn essence(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim_ascii()
}
