//! What a window takes from each event, and what it says when it closes.

use super::aggregate::{Aggregate, Number, Summary, Tally};
use crate::query::filter::{Expr, Field, Mistake, Source, Step, Value, Values};
use crate::query::operator::{Draft, Extractor, Key, Placed};
use crate::query::stream::{Item, Results};
use crate::types::time::Time;

/// One aggregate of a window.
pub(super) struct Wanted {
    /// Its member in a result.
    pub name: Box<str>,
    pub aggregate: Aggregate,
    pub of: Extractor,
}

pub(super) struct Report {
    aggregates: Vec<Wanted>,
    having: Expr,
}

impl Report {
    pub fn new(aggregates: Vec<Wanted>, having: Option<Placed<Expr>>) -> Result<Self, Mistake> {
        let Some(Placed { value: having, at }) = having else {
            return Ok(Self { aggregates, having: Expr::TRUE });
        };
        // Any other name would be null, and the subscription would never deliver.
        let names = aggregates.iter().map(|it| &*it.name);
        let names: Vec<_> = ["key", "count"].into_iter().chain(names).collect();
        if !having.fields().all(|field| name_of(field).is_some_and(|name| names.contains(&name))) {
            let message = format!("`having:` can read only this window's {}", names.join(", "));
            return Err(Mistake::new(at, message));
        }
        Ok(Self { aggregates, having })
    }

    /// The summary of one event.
    pub fn summarize(&mut self, item: &Item, now: Time) -> Summary {
        let tallies = self.aggregates.iter_mut();
        let tallies = tallies.map(|it| Tally::new(it.aggregate, it.of.read(item, now, Number::of)));
        Summary { count: 1, qos: item.event.envelope().qos, tallies: tallies.collect() }
    }

    /// Gives the result of a window, if it meets `having`.
    pub fn give(&self, key: &Key, total: &Summary, last: &Item, out: &mut Results) {
        let closed = Closed { key, total, aggregates: &self.aggregates, now: out.now() };
        if self.having.matches(&closed) {
            let draft = Draft::default().at_least(total.qos);
            let draft = closed.members().fold(draft, |draft, (name, it)| draft.value(name, &it));
            draft.emit(last, out);
        }
    }
}

/// The member of a result that `field` names.
fn name_of(field: &Field) -> Option<&str> {
    match (field.source, &*field.path) {
        // To `cesql`, every name is a property.
        (Source::Any | Source::Data | Source::Property, [Step::Name(name)]) => Some(name),
        _ => None,
    }
}

/// A result, before it is written.
struct Closed<'a> {
    key: &'a Key,
    total: &'a Summary,
    aggregates: &'a [Wanted],
    now: Time,
}

impl Closed<'_> {
    fn members(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        let always = [("key", self.key.value()), ("count", Value::Int(self.total.count.into()))];
        let tallies = self.aggregates.iter().zip(&self.total.tallies);
        always.into_iter().chain(tallies.map(|(wanted, tally)| (&*wanted.name, tally.value())))
    }
}

impl Values for Closed<'_> {
    fn get(&self, field: &Field) -> Value<'_> {
        let member = self.members().find(|(name, _)| Some(*name) == name_of(field));
        member.map_or(Value::Null, |(_, value)| value)
    }

    fn now(&self) -> Time {
        self.now
    }
}
