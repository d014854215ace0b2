//! What features that keep events must know of the product's boundaries.

use std::borrow::Cow;

use crate::types::event::{Identity, SharedEvent};

/// How boundaries divide stored events and their readers.
pub trait Partition {
    /// A topic filter that matches the topic of each event which may reach `filter` in some form.
    fn widen<'f>(&self, filter: &'f str) -> Cow<'f, str>;

    /// The copies of a retained event that are stored: one for each place that keeps its own.
    fn split(&self, event: SharedEvent) -> Vec<SharedEvent>;

    /// Makes one event again of such copies in a page, and orders those of each topic by version.
    fn gather(&self, page: &mut Vec<(u64, SharedEvent)>);

    /// Whether any scope is defined.
    fn has_scopes(&self) -> bool;

    /// The names of the scopes that a client is a member of.
    fn scopes_of(&self, client: &Identity) -> Vec<String>;

    /// Whether `scopes.admins` has a client.
    fn is_admin(&self, client: &Identity) -> bool;

    /// Whether two clients are of one [scope set](super::Boundaries::scope_set).
    fn are_alike(&self, first: &Identity, second: &Identity) -> bool;
}
