//! Stands in for `builtins.rs` in a product whose languages can write no cast and no such function.

use super::evaluate::{Evaluated, Evaluator};
use super::{Expr, Fault, Type, Value};

/// The one function that other code asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// The broker's time.
    Now,
}

pub(super) fn cast(_: Value<'_>, _: Type) -> Evaluated<'_> {
    Err(Fault::Cast)
}

pub(super) fn call<'a>(_: Builtin, _: &'a [Expr], _: &mut Evaluator<'a>) -> Evaluated<'a> {
    Err(Fault::Function)
}
