//! What `derive(Event)` and `filter!` write against.

mod against;
mod collection;
mod condition;
mod fallback;
mod field;
mod layout;
mod place;
mod probe;
mod relation;
mod scalar;
mod text;
mod trial;

pub use serde_json::Value as Json;

pub use self::against::{Against, AmongUnits, CompareUnits};
pub use self::condition::Condition;
pub use self::fallback::{AtSubscriber, NotAnOption, at_broker};
pub use self::field::{Field, Finite, Units};
pub use self::layout::{Form, Layout, Member, Nested, NotAnEvent};
pub use self::probe::{is_derived, round_trips};
pub use self::relation::Relation;
pub use self::scalar::{Constant, Scalar, Verbatim, from_json};
pub use self::text::{is_below, join, length, text};
pub use super::event_type::{EventType, describe};
pub use super::topic::{NotWritten, Written};
use super::{Filter, TypedEvent};

/// A filter from a closure, and a condition that holds whenever the closure does.
pub fn filter<E: TypedEvent>(
    condition: Condition,
    is_strict: bool,
    closure: impl Fn(&E) -> bool + Send + Sync + 'static,
) -> Filter<E> {
    Filter::new(condition, is_strict, closure)
}
