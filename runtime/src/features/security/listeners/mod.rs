//! Listeners with settings of their own.

use crate::host::named::Named;
use crate::plugin::{Context, Env, Feature, NamedListener, Reload};
use crate::types::refusal::StartError;
pub use crate::types::settings::Listener as Settings;

/// Gives the named listeners to the features that serve them.
pub struct Listeners;

impl Feature<Named<Settings>> for Listeners {
    fn new(all: &Named<Settings>, env: &mut Env) -> Result<Self, StartError> {
        env.listeners = all.iter().map(|(name, it)| NamedListener::new(name, it)).collect();
        env.note_configured("listeners", !env.listeners.is_empty());
        Ok(Self)
    }
}

impl Reload<Named<Settings>> for Listeners {
    /// The features that own the files read them again, after this.
    fn reload(&mut self, all: &Named<Settings>, cx: &mut Context<'_>) -> Result<(), StartError> {
        for (name, settings) in all.iter() {
            if let Some(listener) = cx.listeners.iter().find(|it| *it.name == *name) {
                listener.latest.replace(settings.clone());
            }
        }
        Ok(())
    }
}
