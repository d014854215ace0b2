//! Stands in for `stored.rs` in a product without a durable store.

use super::series::Series;
use crate::query::operator::Key;

impl Series {
    pub(super) fn save_pane(&self, _: &Key) {}
    pub(super) fn save_head(&self, _: &Key) {}
}
