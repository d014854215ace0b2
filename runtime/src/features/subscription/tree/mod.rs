//! The `tree` feature: the filter tree as versioned JSON, for programs that build subscriptions.
//!
//! Clients keep these documents, so what version 1 accepts must keep its meaning.

mod document;
mod names;
mod read;
mod schema;
#[cfg(test)]
mod tests;
mod write;

pub use self::write::to_json;
use crate::plugin::features_by_default;
use crate::query::filter::{Language, Mistake, Parsed};

/// The dialect `tree`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Tree;

features_by_default!(Tree);

impl Language for Tree {
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>> {
        (dialect == "tree").then(|| read::read(text).map(Parsed::from))
    }
}
