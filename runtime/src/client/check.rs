//! Checks of what an application puts into a packet. The broker would hang up on what fails them.

use super::Error;
use crate::types::topics;

/// Checks that `text` can be an MQTT string.
pub fn check_text(what: &str, text: &str) -> Result<(), Error> {
    if text.contains('\0') {
        return Err(Error::invalid(format!("{what} cannot hold NUL")));
    }
    check_length(what, text.as_bytes())
}

/// Checks that `bytes` can be a binary field.
pub fn check_length(what: &str, bytes: &[u8]) -> Result<(), Error> {
    if bytes.len() > usize::from(u16::MAX) {
        return Err(Error::invalid(format!("{what} has at most 65,535 bytes")));
    }
    Ok(())
}

/// Checks that an event can have `topic`.
pub fn check_topic(topic: &str) -> Result<(), Error> {
    check_text("a topic", topic)?;
    if !topics::is_publishable(topic) {
        return Err(Error::invalid(topics::NOT_PUBLISHABLE));
    }
    Ok(())
}
