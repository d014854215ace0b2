//! Keeps the events of some topics, for subscriptions with `since` and for `history.read`.

use crate::plugin::{Env, Feature};
use crate::types::refusal::StartError;
pub use crate::types::settings::History as Settings;

/// The events that are kept.
pub struct History {
    pub(crate) settings: Settings,
}

impl Feature<Settings> for History {
    fn new(settings: &Settings, _: &mut Env) -> Result<Self, StartError> {
        Ok(Self { settings: settings.clone() })
    }
}
