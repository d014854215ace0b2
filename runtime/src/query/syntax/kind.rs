//! The types that can be told from an expression's text alone.

use super::{Node, Parse};
use crate::query::filter::{Constant, Expr, Mistake, Type};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Condition,
    Number,
    Text,
}

impl Kind {
    /// A field has none, since that depends on the event, and nor has a plug-in's call.
    pub fn of(expr: &Expr) -> Option<Self> {
        Some(match expr {
            Expr::Field(_) | Expr::Required(_) | Expr::Call(_) => return None,
            #[cfg(feature = "_builtins")]
            Expr::Builtin(builtin, _) => return Self::of_builtin(*builtin),
            Expr::Constant(Constant::Int(_) | Constant::Float(_))
            | Expr::Cast(Type::Integer, _)
            | Expr::Arithmetic(..)
            | Expr::Negate(..) => Self::Number,
            Expr::Constant(Constant::Text(_)) | Expr::Cast(Type::Text, _) => Self::Text,
            _ => Self::Condition,
        })
    }

    #[cfg(feature = "_builtins")]
    fn of_builtin(builtin: crate::query::filter::Builtin) -> Option<Self> {
        use crate::query::filter::Builtin::*;

        Some(match builtin {
            Case | Coalesce => return None,
            Abs | Length | Now | Magnitude | Round | Size | ToInteger | ToReal => Self::Number,
            Contains | HasElement | ToBoolean => Self::Condition,
            _ if builtin.comparison_of_any().is_some() => Self::Condition,
            _ => Self::Text,
        })
    }

    /// Refuses a node that is known to be of another kind.
    pub fn require(self, node: Node, help: &str) -> Parse {
        match Self::of(&node.expr).filter(|&kind| kind != self) {
            None => Ok(node),
            Some(found) => {
                let (wanted, found) = (self.name(), found.name());
                Err(Mistake::new(node.at, format!("expected {wanted}, found {found}; {help}")))
            }
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Condition => "a condition",
            Self::Number => "a number",
            Self::Text => "text",
        }
    }
}

/// Refuses a number or text.
pub(crate) fn condition(node: Node) -> Parse {
    Kind::Condition.require(node, "compare it with something")
}
