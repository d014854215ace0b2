//! The adapter of the plug-ins that need no state beside their own.

use crate::plugin::Lifecycle;
use crate::plugin::derive::{Make, Services};

/// Holds a product's one `P`, and fills the extension point of its kind.
pub struct Single<P>(pub(super) P);

impl<P: Make> Single<P> {
    /// Makes the plug-in.
    pub fn new(settings: &P::Settings, services: &Services) -> Self {
        Self(P::make(settings, services))
    }
}

impl<P> Service for Single<P> {}
