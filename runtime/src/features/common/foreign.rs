//! What features need that deal with other brokers.

use std::rc::Rc;

use crate::storage::record::decode_event;
use crate::types::event::{PropertiesBuf, Property, SharedEvent};
use crate::types::refusal::StartError;
use crate::types::topics;

/// Reads an encoded event that this broker has not written itself, and so cannot take on trust.
pub fn read_event(bytes: &[u8]) -> Option<SharedEvent> {
    let event = decode_event(bytes, &mut Rc::default())?;
    let (view, mut rebuilt) = (event.view(), PropertiesBuf::default());
    let mut seen = Vec::new();
    for property in view.properties() {
        let kind = std::mem::discriminant(&property);
        if seen.contains(&kind) || !is_valid(property) || !rebuilt.push(property) {
            return None;
        }
        // Only user properties may repeat.
        if !matches!(property, Property::Named(..)) {
            seen.push(kind);
        }
    }
    let is_sound = rebuilt.view() == view.properties()
        && topics::is_name(view.topic())
        && !topics::is_system(view.topic())
        && view.publisher().origin_scopes.is_none();
    is_sound.then(|| event.clone())
}

/// Whether an MQTT client would take it.
pub fn is_valid(property: Property<'_>) -> bool {
    match property {
        Property::ContentType(text) => !text.contains('\0'),
        Property::Named(name, value) => !name.contains('\0') && !value.contains('\0'),
        Property::ResponseTopic(topic) => topics::is_name(topic),
        Property::PayloadIsText(_) | Property::CorrelationData(_) => true,
    }
}

/// A number by which other brokers tell this run of this one from all others.
pub fn random_id() -> Result<u64, StartError> {
    getrandom::u64().map_err(|error| StartError(format!("the system gives no randomness: {error}")))
}
