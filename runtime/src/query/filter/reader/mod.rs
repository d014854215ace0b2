//! Reading from an event just the fields that somebody names.
//!
//! A [`Reader`] knows which those are. For each event it lets a payload [`Format`] fill a table of
//! values through a [`Sink`], adds properties and the topic, and shows the table as a [`Row`].

mod members;
mod paths;
mod sink;
mod table;
#[cfg(all(test, any(feature = "cbor", feature = "json")))]
pub(crate) mod testing;
mod unreadable;

use compact_str::CompactString;
use foldhash::HashMap;
use slab::Slab;
use smallvec::SmallVec;

use self::paths::Paths;
pub use self::paths::Place;
pub use self::sink::{Format, Sink};
pub(super) use self::table::Cell;
use self::table::Table;
#[cfg(feature = "scopes")]
pub(crate) use self::unreadable::is_bare_value;
pub(crate) use self::unreadable::{report_unreadable, take_unreadable};
use super::{Expr, Field, Source, Step, Value, Values};
use crate::query::work::{self, Work};
use crate::types::event::{Event, Property};
use crate::types::time::Time;
use crate::types::topics;

/// A field's place in one [`Reader`]. Ids are small and dense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldId(u32);

impl FieldId {
    /// The least of all.
    pub const FIRST: Self = Self(0);
}

/// The fields that one part of an event fills: seldom more than `temp` and `$data.temp`.
type Targets = SmallVec<[FieldId; 2]>;

/// Reads a changing set of fields from events. Once warm, it allocates nothing.
#[derive(Default)]
pub struct Reader {
    ids: HashMap<Field, FieldId>,
    /// How often each field is named.
    mentions: Slab<usize>,
    paths: Paths,
    properties: HashMap<CompactString, Targets>,
    /// The fields that are the topic, a level of it, or the publisher.
    others: Vec<(FieldId, Source, Option<u32>)>,
    table: Table,
}

impl Reader {
    /// A reader of what `expr` names in the event at hand.
    pub fn of(expr: &Expr) -> Self {
        let mut reader = Self::default();
        reader.add_all(expr);
        reader
    }

    /// Adds a mention of each field that `expr` names in the event at hand.
    pub fn add_all(&mut self, expr: &Expr) {
        expr.fields().filter(|field| field.of_step == 0).for_each(|field| _ = self.add(field));
    }

    /// Takes back an [`add_all`](Self::add_all).
    #[cfg(feature = "content")]
    pub fn remove_all(&mut self, expr: &Expr) {
        expr.fields().filter(|field| field.of_step == 0).for_each(|field| self.remove(field));
    }

    /// Adds a mention of `field`, which is read from now on.
    pub fn add(&mut self, field: &Field) -> FieldId {
        if let Some(id) = self.id_of(field) {
            self.mentions[id.0 as usize] += 1;
            return id;
        }
        let id = FieldId(self.mentions.insert(1) as u32);
        self.ids.insert(field.clone(), id);
        self.table.make_room_for(id);
        if let Some(name) = field.property() {
            self.properties.entry(name.into()).or_default().push(id);
        }
        match (field.source, &*field.path) {
            (Source::Any | Source::Data, path) => self.paths.add(path, id),
            (Source::Topic | Source::Publisher, []) => self.others.push((id, field.source, None)),
            (Source::Topic, &[Step::Index(level)]) if (level as usize) < topics::MAX_LEVELS => {
                self.others.push((id, Source::Topic, Some(level)));
            }
            _ => {}
        }
        id
    }

    /// Takes back a mention of `field`. After the last, it is no longer read.
    #[cfg(feature = "content")]
    pub fn remove(&mut self, field: &Field) {
        let Some(id) = self.id_of(field) else { return };
        self.mentions[id.0 as usize] -= 1;
        if self.mentions[id.0 as usize] > 0 {
            return;
        }
        self.mentions.remove(id.0 as usize);
        self.ids.remove(field);
        self.others.retain(|other| other.0 != id);
        if matches!(field.source, Source::Any | Source::Data) {
            self.paths.remove(&field.path, id);
        }
        if let Some(name) = field.property()
            && let Some(targets) = self.properties.get_mut(name)
        {
            targets.retain(|target| *target != id);
            if targets.is_empty() {
                self.properties.remove(name);
            }
        }
    }

    /// The id of a field that is being read.
    #[inline]
    pub fn id_of(&self, field: &Field) -> Option<FieldId> {
        self.ids.get(field).copied()
    }

    /// Whether it reads nothing.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// How many fields it reads.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// As [`read`](Self::read), but it counts as work, and gives up if none is left.
    pub fn try_read(
        &mut self,
        event: &Event<'_>,
        format: &dyn Format,
        now: Time,
    ) -> Option<Row<'_>> {
        work::ask()?;
        let unread = if self.paths.is_empty() { event.payload().len() as u64 } else { 0 };
        let text = 2 * (event.size() - unread) as usize + self.others.len() * event.topic().len();
        work::spend(Work { steps: 4, text: text as i64 });
        Some(self.read(event, format, now))
    }

    /// Reads `event`. If no field is in the payload, that is not looked at.
    #[inline]
    pub fn read(
        &mut self,
        event: &Event<'_>,
        format: &(impl Format + ?Sized),
        now: Time,
    ) -> Row<'_> {
        self.table.clear();
        if !self.paths.is_empty() {
            let mut sink = Sink::new(&mut self.paths, &mut self.table);
            if !format.read(event, &mut sink) {
                sink.put_unreadable(event.payload());
            }
        }
        if !self.properties.is_empty() {
            for property in event.properties() {
                if let Property::Named(name, text) = property
                    && let Some(targets) = self.properties.get(name)
                {
                    // The payload's field comes first, and so does the first property of a name.
                    targets.iter().for_each(|&id| self.table.put_unless_set(id, text));
                }
            }
        }
        for &(id, source, level) in &self.others {
            let text = match (source, level) {
                (Source::Publisher, _) => Some(&*event.publisher().client),
                (_, Some(level)) => topics::levels(event.topic()).nth(level as usize),
                (_, None) => Some(event.topic()),
            };
            text.into_iter().for_each(|text| self.table.put_unless_set(id, text));
        }
        Row { reader: self, now }
    }
}

/// The named fields of one event.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    reader: &'a Reader,
    now: Time,
}

impl<'a> Row<'a> {
    /// The value of a field, or null.
    #[inline(always)]
    pub fn value(&self, id: FieldId) -> Value<'a> {
        self.reader.table.get(id)
    }

    /// The fields that the event has, each once. Some may be null.
    #[inline]
    pub fn present(&self) -> &'a [FieldId] {
        self.reader.table.present()
    }

    /// Whether fields were wanted of the payload, and no format could read it.
    #[inline]
    pub fn is_unreadable(&self) -> bool {
        self.reader.table.is_unreadable
    }

    /// Whether `field` is missing because the payload could not be read.
    pub fn is_hidden(&self, field: &Field) -> bool {
        self.is_unreadable()
            && field.of_step == 0
            && field.may_need_format()
            && self.get(field) == Value::Null
    }

    /// Counts and logs `event`, whose row this is, if it [hides](Self::is_hidden) a field of `expr`.
    #[inline]
    pub fn report_if_hidden(&self, expr: &Expr, event: &Event<'_>) {
        if self.is_unreadable() && expr.fields().any(|field| self.is_hidden(field)) {
            report_unreadable(event, self.now);
        }
    }
}

impl Values for Row<'_> {
    fn get(&self, field: &Field) -> Value<'_> {
        self.reader.id_of(field).map_or(Value::Null, |id| self.value(id))
    }

    fn now(&self) -> Time {
        self.now
    }
}
