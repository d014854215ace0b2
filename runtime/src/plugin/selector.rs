//! From a subscription's `where` to what runs for it.

use super::Context;
use crate::query::filter::Filter;
use crate::query::stream::Selection;
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::keys::Keys;
use crate::types::refusal::Refusal;

/// Compiles the `where` of subscriptions and commands.
pub trait Selector {
    /// Compiles `keys`, which hold a `where`, a `dialect` or both, for the client of `owner`.
    fn compile(
        &mut self,
        keys: &Keys,
        owner: SessionId,
        cx: &Context<'_>,
    ) -> Result<Selection, Refusal>;

    /// Whether an event that no core has routed, such as a retained one, meets a filter; or why
    /// that cannot be told.
    fn passes(
        &mut self,
        filter: &Filter,
        event: &Event<'_>,
        cx: &Context<'_>,
    ) -> Result<bool, &'static str>;
}
