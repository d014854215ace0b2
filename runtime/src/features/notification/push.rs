//! The notification policy that sends each event as it comes.

use brokersmith_macros::Plugin;

use crate::plugin::derive::{AsPolicy, Policy};
use crate::query::stream::Results;
use crate::types::event::Event;

/// Provides `notify=push`.
pub type Push = AsPolicy<AtOnce>;

/// Delivers each event as soon as it arrives.
#[derive(Plugin)]
#[plugin(policy, name = "push")]
pub struct AtOnce;

impl Policy for AtOnce {
    const IS_IMMEDIATE: bool = true;

    fn offer(&mut self, event: &Event<'_>, out: &mut Results) {
        out.emit(event.share());
    }
}
