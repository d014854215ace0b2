//! Conditions that guard a scope, and so must not pass an event only because it cannot be read.

use super::Extractor;
use crate::query::filter::{Expr, Field, Row, Value, Values, is_bare_value};
use crate::types::event::Event;
use crate::types::time::Time;

impl Extractor {
    /// As [`matches`](Self::matches), but `None` if the answer may depend on a field of a payload
    /// that cannot be read.
    pub(crate) fn decide(&mut self, event: &Event<'_>, now: Time) -> Option<bool> {
        let (expr, row) = self.expr_and_row(event, now)?;
        let in_doubt = InDoubt(row);
        if row.is_unreadable() && !is_bare_value(event.payload()) && in_doubt.is_unknown(expr) {
            return expr.evaluate(&in_doubt).ok()?.as_bool();
        }
        Some(expr.matches(&row))
    }
}

/// The row of an event whose payload may hold fields that could not be read.
struct InDoubt<'a>(Row<'a>);

impl Values for InDoubt<'_> {
    fn get(&self, field: &Field) -> Value<'_> {
        self.0.get(field)
    }

    fn now(&self) -> Time {
        self.0.now()
    }

    fn is_unknown(&self, expr: &Expr) -> bool {
        expr.fields().any(|field| self.0.is_hidden(field))
    }
}
