//! What features need that deal with other brokers.

use std::rc::Rc;

use crate::storage::record::decode_event;
use crate::types::event::SharedEvent;
use crate::types::refusal::StartError;
use crate::types::topics;

/// Reads an encoded event that this broker has not written itself, and so cannot take on trust.
pub fn read_event(bytes: &[u8]) -> Option<SharedEvent> {
    let event = decode_event(bytes, &mut Rc::default())?;
    let view = event.view();
    let is_sound = view.properties().are_valid()
        && topics::is_name(view.topic())
        && !topics::is_system(view.topic())
        && view.publisher().origin_scopes.is_none();
    is_sound.then(|| event.clone())
}

/// A number by which other brokers tell this run of this one from all others.
pub fn random_id() -> Result<u64, StartError> {
    getrandom::u64().map_err(|error| StartError(format!("the system gives no randomness: {error}")))
}
