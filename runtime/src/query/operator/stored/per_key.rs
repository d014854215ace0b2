//! The state of an operator that keeps one value for each key.

use super::{Persist, Saved};
use crate::query::filter::{Argument, Mistake};
use crate::query::operator::{Arguments, By, Charge, FromArgument, Key, Keyed, State};
use crate::query::stream::{Item, Results};
use crate::types::time::Time;

/// The argument `by:`, and a `T` for each of its keys: `#[plugin(key = "by")] last: PerKey<f64>`.
///
/// The values count towards `content.operator-memory`, past which the one that was set longest ago
/// is evicted. They outlast a restart wherever the state of the built-in operators does, if
/// `Operator::restore` calls [`restore`](Self::restore).
pub struct PerKey<T> {
    by: By,
    keys: Keyed<Option<Held<T>>>,
}

struct Held<T> {
    value: T,
    due: Option<Time>,
    charge: Charge,
}

impl<T: 'static> State for Option<Held<T>> {
    fn oldest(&self) -> Option<&Charge> {
        self.as_ref().map(|held| &held.charge)
    }

    fn deadline(&self) -> Option<Time> {
        self.as_ref()?.due
    }
}

impl<T: Persist + 'static> PerKey<T> {
    /// The key of `item`, if it has one. Without `by:`, all have the same.
    pub fn key(&mut self, item: &Item, now: Time) -> Option<Key> {
        self.by.key(item, now)
    }

    /// The value of `key`.
    pub fn get(&self, key: &Key) -> Option<T>
    where
        T: Clone,
    {
        self.keys.inspect(key, |held| Some(held.as_ref()?.value.clone()))?
    }

    /// Gives `key` a value.
    pub fn set(&mut self, key: &Key, value: T, out: &mut Results) {
        self.hold(key, value, None, out);
    }

    /// Gives `key` a value, which [`take_due`](Self::take_due) returns at `due`.
    pub fn set_until(&mut self, key: &Key, value: T, due: Time, out: &mut Results) {
        self.hold(key, value, Some(due), out);
    }

    /// Forgets `key`, and returns its value.
    pub fn remove(&mut self, key: &Key, out: &mut Results) -> Option<T> {
        self.keys.update(key, out, |held, _, _| held.take().map(|held| held.value))
    }

    /// When the next value is due, for `Operator::deadline`.
    pub fn deadline(&self) -> Option<Time> {
        self.keys.deadline()
    }

    /// Removes values that are due, for `Operator::tick`. If they are many, it leaves some for
    /// another tick at the same time.
    pub fn take_due(&mut self, out: &mut Results) -> Vec<(Key, T)> {
        let mut due = Vec::new();
        self.keys.tick(out, |key, held, _| {
            due.extend(held.take().map(|held| (key.clone(), held.value)));
        });
        due
    }

    /// Takes up the values that were stored, for `Operator::restore`.
    pub fn restore(&mut self, saved: Saved) {
        for part in saved {
            let Some((key, due, value)) = part.fields().get::<(Key, _, T)>() else { continue };
            let charge = part.adopt(value.heap_size());
            self.keys.restore(&key, |held| *held = Some(Held { value, due, charge }));
        }
    }

    pub(crate) fn hold(&mut self, key: &Key, value: T, due: Option<Time>, out: &mut Results) {
        self.keys.update(key, out, |held, budget, _| {
            let charge = budget.overdraw(value.heap_size());
            charge.save(|fields| _ = fields.put(key).put(&due).put(&value));
            *held = Some(Held { value, due, charge });
        });
    }
}

impl<T: Persist + 'static> FromArgument for PerKey<T> {
    fn read(argument: Argument, call: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        Ok(Self { by: By::read(argument, call)?, keys: Keyed::new(call.budget()) })
    }

    fn if_missing_from(call: &Arguments<'_, '_>) -> Option<Self> {
        Some(Self { by: By::if_missing()?, keys: Keyed::new(call.budget()) })
    }
}
