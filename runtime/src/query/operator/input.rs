//! What operators are made of: their inputs, and values taken from events.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::query::filter::{Constant, Expr, Format, Reader, Value};
#[cfg(feature = "scopes")]
use crate::query::filter::{Field, Row, Values, is_bare_value};
use crate::query::stream::{Item, Operator, Results};
use crate::types::event::Event;
use crate::types::time::{Time, earliest};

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
        let Some(row) = self.reader.try_read(event, &*self.format, now) else {
            return Constant::Null;
        };
        row.report_if_hidden(&self.expr, event);
        self.expr.evaluate(&row).map_or(Constant::Null, |value| value.to_constant())
    }

    /// Its value for `event` as JSON, unless that is null. An array or an object is as the payload has it.
    #[cfg(all(feature = "_builtins", feature = "_operators"))]
    pub fn json(&mut self, event: &Event<'_>, now: Time) -> Option<String> {
        let (row, mut json) = (self.reader.try_read(event, &*self.format, now)?, String::new());
        super::json_source::write_evaluated(&mut json, &self.expr, &row, event);
        (json != "null").then_some(json)
    }

    /// Whether it is true for `event`.
    pub fn matches(&mut self, event: &Event<'_>, now: Time) -> bool {
        let Some(row) = self.reader.try_read(event, &*self.format, now) else { return false };
        row.report_if_hidden(&self.expr, event);
        self.expr.matches(&row)
    }

    /// As [`matches`](Self::matches), for a check that must fail closed. It is `None` if the answer
    /// may depend on a field of a payload that cannot be read.
    #[doc(hidden)]
    #[cfg(feature = "scopes")]
    pub fn decide(&mut self, event: &Event<'_>, now: Time) -> Option<bool> {
        let row = self.reader.try_read(event, &*self.format, now)?;
        row.report_if_hidden(&self.expr, event);
        let in_doubt = InDoubt(row);
        if row.is_unreadable() && !is_bare_value(event.payload()) && in_doubt.is_unknown(&self.expr)
        {
            return self.expr.evaluate(&in_doubt).ok()?.as_bool();
        }
        Some(self.expr.matches(&row))
    }
}

/// The row of an event whose payload may hold fields that could not be read.
#[cfg(feature = "scopes")]
struct InDoubt<'a>(Row<'a>);

#[cfg(feature = "scopes")]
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

/// What comes through an [`Input`] in one step.
#[derive(Debug)]
pub struct Items(smallvec::IntoIter<[Item; 1]>);

impl Items {
    fn of(items: impl Into<SmallVec<[Item; 1]>>) -> Self {
        Self(items.into().into_iter())
    }

    fn none() -> Self {
        Self::of(SmallVec::new())
    }
}

impl Iterator for Items {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        self.0.next()
    }
}

/// An operator's input: the events that meet a condition, or the results of another operator.
pub struct Input(Kind);

enum Kind {
    Condition(Box<Extractor>),
    Operator(Box<dyn Operator>),
}

impl Input {
    pub(crate) fn of_condition(condition: Extractor) -> Self {
        Self(Kind::Condition(Box::new(condition)))
    }

    pub(super) fn of_operator(operator: Box<dyn Operator>) -> Self {
        Self(Kind::Operator(operator))
    }

    /// Offers it an event, and returns whatever comes through.
    #[must_use]
    pub fn push(&mut self, event: &Event<'_>, out: &mut Results) -> Items {
        match &mut self.0 {
            Kind::Condition(condition) => {
                let passes = condition.matches(event, out.now());
                if passes { Items::of([Item::from(event.share())]) } else { Items::none() }
            }
            Kind::Operator(operator) => Items::of(out.intercept(|out| operator.push(event, out))),
        }
    }

    /// When it next needs a [`tick`](Self::tick).
    pub fn deadline(&self) -> Option<Time> {
        match &self.0 {
            Kind::Condition(_) => None,
            Kind::Operator(operator) => operator.deadline(),
        }
    }

    /// Returns whatever is due, which may be nothing.
    #[must_use]
    pub fn tick(&mut self, out: &mut Results) -> Items {
        match &mut self.0 {
            _ if out.is_cut_short() => Items::none(),
            Kind::Operator(operator) if operator.deadline().is_some_and(|due| due <= out.now()) => {
                Items::of(out.intercept(|out| operator.tick(out)))
            }
            _ => Items::none(),
        }
    }
}

/// `a(…) OR b(…)`: the results of all.
pub(super) struct Union(pub Vec<Input>);

impl Operator for Union {
    fn push(&mut self, event: &Event<'_>, out: &mut Results) {
        let mut has_passed = false;
        for input in &mut self.0 {
            for item in input.push(event, out) {
                // An event that meets several of the conditions is still one event.
                let is_itself = item.behind.is_none() && item.event == event.share();
                if !(is_itself && std::mem::replace(&mut has_passed, true)) {
                    out.emit(item);
                }
            }
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.0.iter().map(Input::deadline).fold(None, earliest)
    }

    fn tick(&mut self, out: &mut Results) {
        for input in &mut self.0 {
            input.tick(out).for_each(|item| out.emit(item));
        }
    }
}
