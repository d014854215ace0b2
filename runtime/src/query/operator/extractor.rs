//! The values that operators take from events.

use std::rc::Rc;

use super::{Arguments, Builder, FromArgument, Input, is_operator};
use crate::query::filter::{Argument, Constant, Expr, Format, Mistake, Reader, Row, Value};
use crate::query::stream::Item;
use crate::types::event::Event;
use crate::types::time::Time;

/// An expression, with what it takes to evaluate it on an event: the `temp` of `avg: temp`.
pub struct Extractor {
    expr: Expr,
    reader: Reader,
    format: Rc<dyn Format>,
}

impl Extractor {
    /// `expr` holds no call.
    #[doc(hidden)]
    pub fn new(expr: Expr, format: &Rc<dyn Format>) -> Self {
        Self { reader: Reader::of(&expr), expr, format: Rc::clone(format) }
    }

    /// What `convert` makes of its value for `item`, unless that is null or a fault. A result for
    /// which it has no value is stood in for by its last event.
    #[doc(hidden)]
    pub fn read<T>(
        &mut self,
        item: &Item,
        now: Time,
        convert: impl FnOnce(&Value<'_>) -> Option<T>,
    ) -> Option<T> {
        let published = item.behind.as_ref().unwrap_or(&item.event);
        for event in std::iter::once(&item.event).chain(&item.behind) {
            let row = self.reader.try_read(&event.view(), &*self.format, now)?;
            if std::ptr::eq(event, published) {
                row.report_if_hidden(&self.expr, &event.view());
            }
            match self.expr.evaluate(&row) {
                Ok(Value::Null) | Err(_) => {}
                Ok(value) => return convert(&value),
            }
        }
        None
    }

    /// Its value for `event`, which is null after a fault.
    #[doc(hidden)]
    pub fn evaluate(&mut self, event: &Event<'_>, now: Time) -> Constant {
        let Some((expr, row)) = self.expr_and_row(event, now) else { return Constant::Null };
        expr.evaluate(&row).map_or(Constant::Null, |value| value.to_constant())
    }

    /// Its value for `event` as JSON, unless that is null. An array or an object is as the payload has it.
    #[cfg(all(feature = "_builtins", feature = "_operators"))]
    pub fn json(&mut self, event: &Event<'_>, now: Time) -> Option<String> {
        let (row, mut json) = (self.reader.try_read(event, &*self.format, now)?, String::new());
        let source = super::json_source::JsonSource { event, format: &*self.format, values: &row };
        source.write(&mut json, &self.expr);
        (json != "null").then_some(json)
    }

    /// Whether it is true for `event`.
    pub fn matches(&mut self, event: &Event<'_>, now: Time) -> bool {
        self.expr_and_row(event, now).is_some_and(|(expr, row)| expr.matches(&row))
    }

    /// Reads `event`, unless no work is left, and reports a payload that hides a field.
    #[inline]
    pub(super) fn expr_and_row(
        &mut self,
        event: &Event<'_>,
        now: Time,
    ) -> Option<(&Expr, Row<'_>)> {
        let row = self.reader.try_read(event, &*self.format, now)?;
        row.report_if_hidden(&self.expr, event);
        Some((&self.expr, row))
    }
}

impl FromArgument for Extractor {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        Ok(Self::new(Expr::read(argument, call)?, call.format()))
    }
}

impl Builder<'_> {
    pub(super) fn input(&mut self, expr: Expr, at: usize) -> Result<Input, Mistake> {
        if is_operator(&expr) {
            return self.operator(expr).map(Input::of_operator);
        }
        let condition = self.condition(expr, at, 0)?;
        Ok(Input::of_condition(Extractor::new(condition, self.build_cx.format)))
    }
}
