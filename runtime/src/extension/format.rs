//! Payload formats.

use super::Scalar;
use super::plugged::Plugged;
use crate::plugin::derive::Plugin;
use crate::plugin::derive::kinds::implemented_by;
use crate::query::filter::{self, Place, Sink, Value};
use crate::types::event::Event;

/// Lets filters see the fields of one more kind of payload.
pub trait Format {
    /// Gives `fields` what the payload holds, or returns `false` if it is not wholly of this
    /// format; the next format is then tried. It is called only if a filter names a field.
    fn read(&self, event: &Event<'_>, fields: &mut Fields<'_, '_>) -> bool;
}

implemented_by!(Format);

impl<P: Plugin + Format> filter::Format for Plugged<P> {
    #[inline]
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        sink.put(Place::ROOT, &Value::Opaque);
        self.plugin.with(|it| it.read(event, &mut Fields { sink, place: Place::ROOT }))
    }
}

/// Takes the members of an object in a payload. Those that no filter names cost one look-up.
pub struct Fields<'a, 'sink> {
    sink: &'a mut Sink<'sink>,
    place: Place,
}

impl<'sink> Fields<'_, 'sink> {
    /// Gives a member.
    pub fn set(&mut self, name: &str, value: impl Scalar) {
        self.put(name, &value.into_value());
    }

    /// Gives a member that, like a property, takes the type of what it is compared with.
    pub fn set_untyped(&mut self, name: &str, text: &str) {
        self.put(name, &Value::Untyped(text));
    }

    /// Begins a member that is an object, unless no filter names anything in it.
    pub fn object(&mut self, name: &str) -> Option<Fields<'_, 'sink>> {
        let place = self.put(name, &Value::Opaque)?;
        Some(Fields { sink: self.sink, place })
    }

    /// Gives a member that is an array of plain values. Filters can index it, and look into it.
    pub fn set_array<T: Scalar>(&mut self, name: &str, items: impl IntoIterator<Item = T>) {
        let Some(place) = self.sink.member(self.place, name.as_bytes()) else { return };
        let items = Vec::from_iter(items.into_iter().map(T::into_value));
        if self.sink.wants_value(place) {
            self.sink.put_list(place, |push| items.iter().for_each(push));
        }
        for (index, item) in items.iter().enumerate() {
            self.sink.element(place, index).inspect(|element| self.sink.put(*element, item));
        }
    }

    /// Gives a member that is an array of `length` objects. `read` gives the members of the one at
    /// an index, if a filter names any.
    pub fn set_objects(
        &mut self,
        name: &str,
        length: usize,
        mut read: impl FnMut(usize, &mut Fields<'_, '_>),
    ) {
        let Some(array) = self.sink.member(self.place, name.as_bytes()) else { return };
        if self.sink.wants_value(array) {
            self.sink.put_list(array, |push| (0..length).for_each(|_| push(&Value::Opaque)));
        }
        for index in 0..length {
            if let Some(place) = self.sink.element(array, index) {
                self.sink.put(place, &Value::Opaque);
                read(index, &mut Fields { sink: self.sink, place });
            }
        }
    }

    fn put(&mut self, name: &str, value: &Value<'_>) -> Option<Place> {
        self.sink.member(self.place, name.as_bytes()).inspect(|place| self.sink.put(*place, value))
    }
}
