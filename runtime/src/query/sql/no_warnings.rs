//! Stands in for `warnings.rs` where nobody would be shown a warning, as in a client.

use crate::query::filter::Constant;
use crate::query::syntax::{Node, Scanner};

pub(super) fn check_name(_: &mut Scanner<'_>) {}
pub(super) fn check_equality(_: &mut Scanner<'_>, _: &Node, _: &Node) {}
pub(super) fn check_pattern(_: &mut Scanner<'_>, _: &Node, _: usize, _: &str) {}
pub(super) fn check_bounds(_: &mut Scanner<'_>, _: &Node, _: &Node) {}
pub(super) fn check_number(_: &mut Scanner<'_>, _: usize, _: &str, _: &Constant) {}
