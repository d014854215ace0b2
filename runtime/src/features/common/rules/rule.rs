//! What generated code writes a rule with.

use super::{Body, Piece};
use crate::query::filter::{Argument, Expr, Pattern};
use crate::types::event::QoS;

/// A `[[rule]]`, with its texts read.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The topic filter of the events that it takes.
    pub topic: String,
    /// What they must meet, or the operator that they pass through.
    pub condition: Expr,
    /// The text of `condition`, by which its stored state is found again.
    pub written: String,
    /// The topic on which it publishes.
    pub publish: Vec<Piece>,
    /// What it publishes.
    pub body: Body,
    /// The QoS at which it publishes, if not at each event's own.
    pub qos: Option<QoS>,
    /// Whether what it publishes is retained.
    pub retain: bool,
}

/// `name(arguments)`.
pub fn call(name: &str, arguments: impl Into<Vec<Argument>>) -> Expr {
    Expr::call(name, arguments.into(), 0)
}

/// An argument without a key.
pub fn positional(value: Expr) -> Argument {
    Argument { key: None, value, at: 0 }
}

/// `key: value`.
pub fn named(key: &str, value: Expr) -> Argument {
    Argument { key: Some(key.into()), value, at: 0 }
}

/// `operand LIKE 'pattern' ESCAPE '\'`.
///
/// # Panics
/// If it is not a valid pattern, which the generator does not let through.
pub fn like(operand: Expr, pattern: &str) -> Expr {
    let pattern = Pattern::new(pattern, Some('\\')).expect("the generator has checked it");
    Expr::Like(Box::new(operand), Box::new(pattern))
}
