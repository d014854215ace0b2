//! Inside a module: a `PerKey` whose values stay in the broker. So they outlast a failure and a new
//! version of the module, and are stored as those of compiled code are.

use std::marker::PhantomData;

use super::{EventCodec, PartReader, PartWriter, Persist, Saved};
use crate::query::filter::{Argument, Mistake};
use crate::query::operator::extractor::{deadline_of, write_item};
use crate::query::operator::{Arguments, FromArgument, Key};
use crate::query::stream::{Item, Results};
use crate::query::wasm::imports::{ask, bind, tell};
use crate::query::wasm::{Ask, Reader, Role, Writer};
use crate::storage::record::{decode_event, encode_event};
use crate::types::time::Time;

const CODEC: EventCodec = EventCodec { encode: encode_event, decode: decode_event };

/// The argument `by:`, and a `T` for each of its keys.
pub struct PerKey<T>(usize, PhantomData<T>);

#[allow(missing_docs, reason = "each is as in the broker's own `PerKey`")]
impl<T: Persist + 'static> PerKey<T> {
    pub fn key(&mut self, item: &Item, now: Time) -> Option<Key> {
        ask(Ask::Key, |out| write_item(out.count(self.0).time(now), item), |it| it.optional(key))
    }

    pub fn get(&self, key: &Key) -> Option<T>
    where
        T: Clone,
    {
        ask(Ask::Get, |out| self.entry(out, key), |answer| answer.optional(value))?
    }

    pub fn set(&mut self, key: &Key, value: T, _: &mut Results) {
        self.hold(key, &value, None);
    }

    pub fn set_until(&mut self, key: &Key, value: T, due: Time, _: &mut Results) {
        self.hold(key, &value, Some(due));
    }

    pub fn remove(&mut self, key: &Key, _: &mut Results) -> Option<T> {
        ask(Ask::Remove, |out| self.entry(out, key), |answer| answer.optional(value))?
    }

    pub fn deadline(&self) -> Option<Time> {
        deadline_of(self.0)
    }

    pub fn take_due(&mut self, _: &mut Results) -> Vec<(Key, T)> {
        let entry = |answer: &mut Reader<'_>| Some(Some(key(answer)?).zip(value(answer)?));
        let due = ask(Ask::TakeDue, |out| out.count(self.0), |answer| answer.list(entry));
        due.into_iter().flatten().collect()
    }

    /// The broker has restored the values already.
    pub fn restore(&mut self, _: Saved) {}

    fn entry<'w>(&self, out: &'w mut Writer, key: &Key) -> &'w mut Writer {
        out.count(self.0).value(&key.value())
    }

    fn hold(&mut self, key: &Key, value: &T, due: Option<Time>) {
        let mut fields = PartWriter { bytes: Vec::with_capacity(32), codec: CODEC };
        value.write(&mut fields);
        tell(Ask::Set, |out| self.entry(out, key).optional(due, Writer::time).bytes(&fields.bytes));
    }
}

fn key(answer: &mut Reader<'_>) -> Option<Key> {
    answer.value().map(|value| Key::exactly(&value))
}

/// One that another version of the plug-in wrote, and that this cannot read, counts as missing.
fn value<T: Persist>(answer: &mut Reader<'_>) -> Option<Option<T>> {
    answer.bytes().map(|rest| PartReader { rest, codec: CODEC }.get())
}

impl<T: Persist + 'static> FromArgument for PerKey<T> {
    fn read(argument: Argument, _: &mut Arguments<'_, '_>) -> Result<Self, Mistake> {
        Ok(Self(bind(argument.at, Role::PerKey), PhantomData))
    }

    fn if_missing_from(_: &Arguments<'_, '_>) -> Option<Self> {
        Some(Self(bind(0, Role::PerKey), PhantomData))
    }
}
