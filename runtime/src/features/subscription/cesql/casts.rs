//! Implicit casts. Properties are text, so every type is known before any event is.

use crate::query::filter::{Comparison, Expr, Field, Type, Typing, Value, Values};
use crate::query::syntax::{Kind, Node, Parse};
use crate::types::time::Time;

pub(super) fn type_of(node: &Node) -> Type {
    match Kind::of(&node.expr) {
        None if matches!(node.expr, Expr::Call(_)) => Type::Boolean,
        Some(Kind::Condition) => Type::Boolean,
        Some(Kind::Number) => Type::Integer,
        Some(Kind::Text) | None => Type::Text,
    }
}

/// A literal is cast at once, so that the index sees a constant.
pub(super) fn cast(node: Node, to: Type) -> Parse {
    let is_literal = matches!(node.expr, Expr::Constant(_));
    let cast = match (type_of(&node), to) {
        (from, to) if from == to => return Ok(node),
        (Type::Integer, Type::Boolean) => {
            node.wrap(|int| int.compare(Comparison::NotEqual, Typing::Strict, Expr::constant(0)))?
        }
        _ => node.wrap(|operand| Expr::Cast(to, operand))?,
    };
    let constant = is_literal.then(|| cast.expr.evaluate(&NoEvent).ok()).flatten();
    Ok(match constant.map(|value| value.to_constant()) {
        Some(constant) => Node::leaf(cast.at, Expr::Constant(constant)),
        None => cast,
    })
}

/// The operand of `NOT`. The compatibility kit has `NOT 10` fail, though `BOOL(10)` is true.
pub(super) fn negatable(node: Node) -> Parse {
    match type_of(&node) {
        Type::Integer => node.wrap(|int| Expr::Cast(Type::Boolean, int)),
        _ => cast(node, Type::Boolean),
    }
}

struct NoEvent;

impl Values for NoEvent {
    fn get(&self, _: &Field) -> Value<'_> {
        Value::Null
    }

    fn now(&self) -> Time {
        Time::from_millis(0)
    }
}
