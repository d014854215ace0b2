//! Where a payload format puts what it has read.

use super::plugged::Plugged;
use super::{Format, Scalar};
use crate::plugin::derive::Plugin;
use crate::query::filter::{self, Place, Sink, Value};
use crate::types::event::Event;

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
        self.sink.put_array(place, &Vec::from_iter(items.into_iter().map(T::into_value)));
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

impl<P: Plugin + Format> filter::Format for Plugged<P> {
    #[inline]
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        sink.put(Place::ROOT, &Value::Opaque);
        self.plugin.with(|it| it.read(event, &mut Fields { sink, place: Place::ROOT }))
    }
}
