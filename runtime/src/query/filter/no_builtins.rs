//! Stands in for `builtins.rs` in a product whose languages can write no cast and no such function.

use super::evaluate::{Evaluated, Evaluator};
use super::{Builtin, Expr, Fault, Type, Value};

pub(super) fn cast(_: Value<'_>, _: Type) -> Evaluated<'_> {
    Err(Fault::Cast)
}

pub(super) fn call<'a>(_: Builtin, _: &'a [Expr], _: &mut Evaluator<'a>) -> Evaluated<'a> {
    Err(Fault::Function)
}
