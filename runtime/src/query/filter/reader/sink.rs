//! What a payload format is asked for, and where it puts that.

use super::paths::{Paths, Place};
use super::table::{Cell, Table};
use crate::query::filter::Value;
use crate::types::event::Event;

/// A way of reading fields from payloads, or a pair of them.
pub trait Format {
    /// Walks the payload from [`Place::ROOT`], and puts what `sink` wants. It returns `false` if
    /// the payload is not wholly of this format, and whatever it has put is then discarded.
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool;

    /// What it reads as JSON, if that is not the payload itself. Arrays and objects are copied from there.
    #[doc(hidden)]
    #[cfg(feature = "_builtins")]
    fn to_json(&self, _event: &Event<'_>) -> Option<Vec<u8>> {
        None
    }
}

impl Format for () {
    #[inline]
    fn read(&self, _: &Event<'_>, _: &mut Sink<'_>) -> bool {
        false
    }
}

impl<A: Format, B: Format> Format for (A, B) {
    #[inline]
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        self.0.read(event, sink) || {
            sink.discard();
            self.1.read(event, sink)
        }
    }

    #[cfg(feature = "_builtins")]
    fn to_json(&self, event: &Event<'_>) -> Option<Vec<u8>> {
        self.0.to_json(event).or_else(|| self.1.to_json(event))
    }
}

/// Takes the fields of one payload.
pub struct Sink<'a> {
    paths: &'a mut Paths,
    table: &'a mut Table,
}

impl<'a> Sink<'a> {
    #[inline]
    pub(super) fn new(paths: &'a mut Paths, table: &'a mut Table) -> Self {
        let mut sink = Self { paths, table };
        sink.discard();
        sink
    }

    /// Forgets all that has been put.
    #[inline]
    pub(crate) fn discard(&mut self) {
        self.table.clear();
        self.paths.readings += 1;
        self.paths.node_mut(Place::ROOT).entered.clear();
    }

    /// Takes a payload that no format reads. It has no fields, and as a whole is its text.
    pub(crate) fn put_unreadable(&mut self, payload: &[u8]) {
        self.discard();
        let wants_fields =
            !self.paths.node(Place::ROOT).members.is_empty() || self.wants_elements(Place::ROOT);
        self.table.is_unreadable = wants_fields && !payload.is_empty();
        if self.wants_value(Place::ROOT) {
            // Firmware often sends the end of a C string or of a line too.
            let text =
                str::from_utf8(payload).map(|text| text.trim_end_matches(['\0', '\r', '\n']));
            self.put(Place::ROOT, &text.map_or(Value::Opaque, Value::Untyped));
        }
    }

    /// Goes to a member of the object at `place`, unless nothing in it is wanted. Of two members
    /// with one name, the later counts.
    #[inline(always)]
    pub fn member(&mut self, place: Place, name: &[u8]) -> Option<Place> {
        let child = self.paths.node(place).members.get(name)?;
        Some(self.enter(place, child))
    }

    /// Goes to an element of the array at `place`, unless nothing in it is wanted.
    #[inline]
    pub fn element(&mut self, place: Place, index: usize) -> Option<Place> {
        let child = *self.paths.node(place).elements.get(&u32::try_from(index).ok()?)?;
        Some(self.enter(place, child))
    }

    #[inline(always)]
    fn enter(&mut self, parent: Place, child: Place) -> Place {
        let reading = self.paths.readings;
        let node = self.paths.node_mut(child);
        if std::mem::replace(&mut node.entered_in, reading) == reading {
            self.clear_below(child);
        } else {
            node.entered.clear();
            self.paths.node_mut(parent).entered.push(child);
        }
        child
    }

    /// Forgets what an earlier member of the same name held.
    #[cold]
    fn clear_below(&mut self, place: Place) {
        while let Some(child) = self.paths.node_mut(place).entered.pop() {
            self.paths.node_mut(child).entered_in = 0;
            self.put_cell(child, Cell::Cleared);
            self.clear_below(child);
        }
    }

    /// Whether the value at `place` is wanted, and not just something inside it.
    #[inline]
    pub fn wants_value(&self, place: Place) -> bool {
        !self.paths.node(place).targets.is_empty()
    }

    /// Whether anything is wanted of single elements of the array at `place`.
    #[inline]
    pub fn wants_elements(&self, place: Place) -> bool {
        !self.paths.node(place).elements.is_empty()
    }

    /// Lends `read` a buffer that is kept between events, for text that it has to put together.
    #[inline]
    pub fn with_buffer<T>(&mut self, read: impl FnOnce(&mut Self, &mut String) -> T) -> T {
        let mut buffer = std::mem::take(&mut self.table.buffer);
        let result = read(self, &mut buffer);
        self.table.keep_buffer(buffer);
        result
    }

    /// Puts the value at `place`. For an object that is [`Value::Opaque`].
    #[inline(always)]
    pub fn put(&mut self, place: Place, value: &Value<'_>) {
        let cell = self.table.cell_of(value);
        self.put_cell(place, cell);
    }

    /// Puts the array at `place`, whose elements `fill` hands to the function that it is given.
    /// One that is itself an array or an object is [`Value::Opaque`].
    pub fn put_list<T>(
        &mut self,
        place: Place,
        fill: impl FnOnce(&mut dyn FnMut(&Value<'_>)) -> T,
    ) -> T {
        let start = self.table.elements.len();
        let result = fill(&mut |element| {
            let cell = self.table.cell_of(element);
            self.table.elements.push(cell);
        });
        self.put_cell(place, Cell::List(start, self.table.elements.len()));
        result
    }

    /// Puts the array at `place`, and those of its elements that are wanted.
    #[cfg(feature = "extension")]
    pub fn put_array(&mut self, place: Place, items: &[Value<'_>]) {
        if self.wants_value(place) {
            self.put_list(place, |push| items.iter().for_each(push));
        }
        for (index, item) in items.iter().enumerate() {
            self.element(place, index).inspect(|element| self.put(*element, item));
        }
    }

    #[inline(always)]
    fn put_cell(&mut self, place: Place, cell: Cell) {
        for &field in &self.paths.node(place).targets {
            self.table.put(field, cell);
        }
    }
}
