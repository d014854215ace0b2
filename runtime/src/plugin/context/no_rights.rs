//! Stands in for `rights.rs` in a product that can have no authorizer.

use super::{Context, Unreadable};
use crate::types::event::{Event, Identity, SharedEvent};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

/// Defines methods that give the same answer whatever they are asked.
macro_rules! answers {
    ($($name:ident($($type:ty),*) -> $output:ty = $answer:expr;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(&self, $(_: $type),*) -> $output {
            $answer
        }
    )*};
}

impl Context<'_> {
    answers! {
        has_rights() -> bool = false;
        may_have_rights() -> bool = false;
        may_read(SessionId, &str) -> bool = true;
        may_read_event(SessionId, &Event<'_>) -> bool = true;
        check_still_readable(SessionId, &SharedEvent) -> Result<(), Unreadable> = Ok(());
        may_see_clients(SessionId) -> bool = true;
        authorize_publish(&Identity, &str) -> Result<(), Refusal> = Ok(());
        authorize_subscribe(&Identity, &str) -> Result<(), Refusal> = Ok(());
        explain_silence(&Identity, &str) -> Result<(), Refusal> = Ok(());
        authorize_command(&Identity, &str) -> Result<(), Refusal> = Ok(());
    }

    pub(crate) fn check_grant(
        &self,
        _: &Identity,
        name: &str,
        own_way: Option<&str>,
    ) -> Result<(), Refusal> {
        let mut why = format!("`{name}` administers the broker, and needs a right of its own");
        why.extend(own_way.into_iter().flat_map(|way| [": ", way]));
        Err(Refusal::not_authorized(why))
    }
}
