//! What answers for a test whose types the broker does not know.

use super::field::Inside;
use super::{Against, Condition, Field, Relation};

/// The outcome of such a test. `filter!` makes of it a condition that lets every event through, and
/// `strict_filter!` does not compile with it.
pub struct OnlyAtSubscriber;

impl From<OnlyAtSubscriber> for Condition {
    fn from(_: OnlyAtSubscriber) -> Self {
        Self::unknown("the broker does not know a test for the type of its field or its constant")
    }
}

/// The outcome of a test that the broker runs.
#[diagnostic::on_unimplemented(
    message = "the broker cannot run this: it does not know the test for these types",
    label = "only the subscriber could run this",
    note = "a newtype or an enum must derive `Event`; `filter!` leaves such a test to the subscriber"
)]
pub trait RunsAtBroker: Into<Condition> {}

#[diagnostic::do_not_recommend]
impl RunsAtBroker for Condition {}

/// The condition of a test in `strict_filter!`.
pub fn at_broker(outcome: impl RunsAtBroker) -> Condition {
    outcome.into()
}

/// The tests that a broker cannot run.
#[expect(missing_docs, reason = "each stands in for the method of the same name")]
pub trait AtSubscriber<T: ?Sized> {
    fn is_true(&self, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }

    fn is_present(&self, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }

    fn is_variant(&self, _: &str, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }

    fn satisfies(&self, _: impl Fn(&T) -> bool, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }

    fn compare(&self, _: Relation, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }

    fn is_among(&self, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }

    fn starts_with(&self, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }

    fn ends_with(&self, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }

    fn contains(&self, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }

    fn has_element(&self, _: bool) -> OnlyAtSubscriber {
        OnlyAtSubscriber
    }
}

impl<T: ?Sized> AtSubscriber<T> for Field<T> {}

impl<T: ?Sized, V: ?Sized> AtSubscriber<T> for Inside<T, V> {}

// On a reference, so that `CompareUnits` is tried first too.
impl<T: ?Sized, C: ?Sized> AtSubscriber<T> for &Against<'_, T, C> {}

/// For a type that has an `is_some_and` of its own.
pub trait NotAnOption<V: ?Sized>: Sized {
    /// What that gives its closure, which has no known place.
    fn value(self) -> Field<V> {
        Field::nowhere()
    }
}

impl<T: ?Sized, V: ?Sized> NotAnOption<V> for Inside<T, V> {}
