//! Stands in for `decoded.rs` in a product without worker threads.

/// There is never any.
pub enum Predecoded {}
