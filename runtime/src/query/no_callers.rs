//! Stands in for `callers.rs` in a product that unloads no plug-in.

use std::rc::Rc;

use super::filter::Expr;

pub struct Listed;

#[derive(Clone, Default)]
pub struct Callers;

impl Callers {
    pub fn add<'a>(&self, _: &Rc<str>, _: impl Iterator<Item = &'a Expr>) -> Listed {
        Listed
    }
}
