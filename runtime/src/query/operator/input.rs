//! The inputs of operators.

use smallvec::SmallVec;

use super::Extractor;
use crate::query::stream::{Item, Operator, Results};
use crate::types::event::Event;
use crate::types::time::{Time, earliest};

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
