//! Inside a module: a payload's fields, which are listed for the broker to pick from.

use std::marker::PhantomData;

use super::Scalar;
use crate::query::filter::Value;
use crate::query::wasm::Writer;

/// Takes the members of an object in a payload.
pub struct Fields<'a, 'sink> {
    reply: &'a mut Writer,
    depth: usize,
    sink: PhantomData<&'a mut &'sink ()>,
}

#[allow(missing_docs, reason = "each is as in the broker's own `Fields`")]
impl<'a, 'sink> Fields<'a, 'sink> {
    pub(super) fn at(depth: usize, reply: &'a mut Writer) -> Self {
        Self { reply, depth, sink: PhantomData }
    }

    pub fn set(&mut self, name: &str, value: impl Scalar) {
        self.member(name).byte(false).value(&value.into_value());
    }

    pub fn set_untyped(&mut self, name: &str, text: &str) {
        self.member(name).byte(false).value(&Value::Untyped(text));
    }

    pub fn object(&mut self, name: &str) -> Option<Fields<'_, 'sink>> {
        self.member(name).byte(false).value(&Value::Opaque);
        Some(Fields::at(self.depth + 1, self.reply))
    }

    pub fn set_array<T: Scalar>(&mut self, name: &str, items: impl IntoIterator<Item = T>) {
        self.member(name).byte(true).list(items, |out, item| out.value(&item.into_value()));
    }

    pub fn set_objects(
        &mut self,
        name: &str,
        length: usize,
        mut read: impl FnMut(usize, &mut Fields<'_, '_>),
    ) {
        self.member(name).byte(true).list(0..length, |out, _| out.value(&Value::Opaque));
        for index in 0..length {
            let element = self.reply.count(self.depth + 1).byte(true).count(index);
            read(index, &mut Fields::at(self.depth + 2, element.byte(false).value(&Value::Opaque)));
        }
    }

    fn member(&mut self, name: &str) -> &mut Writer {
        self.reply.count(self.depth).byte(false).bytes(name)
    }
}
