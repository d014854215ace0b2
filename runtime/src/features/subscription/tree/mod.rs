//! The `tree` feature: the filter tree as versioned JSON, for programs that build subscriptions.
//!
//! Clients keep these documents, so what version 1 accepts must keep its meaning.

#[cfg(feature = "tree")]
mod document;
mod names;
#[cfg(feature = "tree")]
mod read;
#[cfg(feature = "tree")]
mod schema;
#[cfg(test)]
mod tests;
mod write;

pub use self::write::to_json;
#[cfg(feature = "tree")]
use crate::query::filter::{Language, Mistake, Parsed};

/// The dialect `tree`.
#[cfg(feature = "tree")]
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Tree;

#[cfg(feature = "tree")]
crate::plugin::features_by_default!(Tree);

#[cfg(feature = "tree")]
impl Language for Tree {
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>> {
        (dialect == "tree").then(|| read::read(text).map(Parsed::from))
    }
}
