//! Stands in for `stored.rs` in a product without a durable store.

use super::partials::Partial;
use super::steps::Filled;
use crate::query::operator::Key;

pub(super) fn save<'a>(_: &Key, _: &Filled, _: impl Iterator<Item = &'a Partial>) {}
