//! Checks of properties that come from another broker or from a module.

use std::mem::discriminant;

use super::{Properties, PropertiesBuf, Property};
use crate::types::topics;

impl Property<'_> {
    /// Whether an MQTT client would take it.
    pub(crate) fn is_valid(self) -> bool {
        match self {
            Self::ContentType(text) => !text.contains('\0'),
            Self::Named(name, value) => !name.contains('\0') && !value.contains('\0'),
            Self::ResponseTopic(topic) => topics::is_name(topic),
            Self::PayloadIsText(_) | Self::CorrelationData(_) => true,
        }
    }
}

impl Properties<'_> {
    /// Whether they are well formed, each is valid, and none but a user property is repeated.
    pub(crate) fn are_valid(self) -> bool {
        let (mut rebuilt, mut seen) = (PropertiesBuf::default(), Vec::new());
        for property in self {
            let kind = discriminant(&property);
            if seen.contains(&kind) || !property.is_valid() || !rebuilt.push(property) {
                return false;
            }
            if !matches!(property, Property::Named(..)) {
                seen.push(kind);
            }
        }
        rebuilt.view() == self
    }
}
