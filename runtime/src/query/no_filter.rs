//! Stands in for the filter tree in a product that has no use for one.

/// There is no such thing, so all code that would handle one is dropped.
#[derive(Clone, Debug)]
pub enum Filter {}

/// Without filters, no payload is read.
pub(crate) fn take_unreadable() -> u64 {
    0
}
