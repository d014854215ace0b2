//! What a filter may ask of its `Context`.

use std::cell::{Cell, RefCell};

use super::instance::Failure;
use super::module::intern;
use super::plugin::Plugin;
use crate::plugin::Context;
use crate::query::wasm::{Ask, Call, Reader, Writer};
use crate::types::refusal::Refusal;

const MOST_COUNTERS: usize = 64;
const LONGEST_COUNTER: usize = 64;
/// About what a record takes beside its key and its value.
const RECORD_OVERHEAD: u64 = 96;

/// What a plug-in has the broker keep for it.
#[derive(Default)]
pub(super) struct Holdings {
    counters: RefCell<Vec<&'static str>>,
    /// The size of its records, once that has been needed.
    records: Cell<Option<u64>>,
}

impl Plugin {
    /// Makes a call that begins with the clock, and in which the plug-in can use `cx`.
    pub fn call_with<T>(
        &self,
        cx: &mut Context<'_>,
        call: Call,
        write: impl FnOnce(&mut Writer) -> &mut Writer,
        read: impl FnOnce(&mut Reader<'_>) -> Option<T>,
    ) -> Result<T, Failure> {
        cx.spend_unknown();
        let now = cx.now();
        self.call(
            &*self.instance()?,
            call,
            |out| write(out.clock(now)),
            &mut |ask, message, answer| self.answer(ask, message, answer, cx),
            read,
        )
    }

    /// Runs its `stop`, if it has one.
    pub fn stop(&self, cx: &mut Context<'_>) {
        if self.declared.stops {
            _ = self.call_with(cx, Call::Stop, |out| out, |_| Some(()));
        }
        self.failures.report(self.name, cx);
    }

    fn answer(
        &self,
        ask: Ask,
        message: &mut Reader<'_>,
        answer: &mut Writer,
        cx: &mut Context<'_>,
    ) -> Option<()> {
        match ask {
            Ask::Publish => cx.publish(message.event()?),
            Ask::Count => {
                cx.counters.count_own(self.name, self.counter(message.text()?)?, message.number()?);
            }
            Ask::Disconnect => _ = answer.byte(cx.disconnect(message.text()?, message.refusal()?)),
            Ask::GetRecord => {
                answer.optional(cx.records_of(self.name).get(message.text()?), Writer::bytes);
            }
            Ask::AllRecords => {
                let records = cx.records_of(self.name);
                answer.list(records.iter(), |out, (key, value)| out.bytes(key).bytes(value));
            }
            Ask::PutRecord => {
                let refusal = self.put_record(message.text()?, message.bytes()?, cx).err();
                answer.optional(refusal.as_ref(), Writer::refusal);
            }
            Ask::RemoveRecord => {
                let key = message.text()?;
                self.holdings.records.set(Some(self.size_of_records_but(key, cx)));
                answer.byte(cx.records_of(self.name).remove(key));
            }
            _ => return None,
        }
        Some(())
    }

    fn counter(&self, name: &str) -> Option<&'static str> {
        let mut known = self.holdings.counters.borrow_mut();
        known.iter().copied().find(|it| *it == name).or_else(|| {
            let has_room = known.len() < MOST_COUNTERS && name.len() <= LONGEST_COUNTER;
            has_room.then(|| intern(name)).inspect(|name| known.push(name))
        })
    }

    fn put_record(&self, key: &str, value: &[u8], cx: &mut Context<'_>) -> Result<(), Refusal> {
        let size = self.size_of_records_but(key, cx) + size_of_record((key, value));
        if size > self.limits.memory {
            return Err(Refusal::limit(
                "a loaded plug-in's records may take at most `wasm.memory`",
            ));
        }
        cx.records_of(self.name).put(key, value)?;
        self.holdings.records.set(Some(size));
        Ok(())
    }

    fn size_of_records_but(&self, key: &str, cx: &mut Context<'_>) -> u64 {
        let records = cx.records_of(self.name);
        let all = self.holdings.records.get();
        let all = all.unwrap_or_else(|| records.iter().map(size_of_record).sum());
        all.saturating_sub(records.get(key).map_or(0, |value| size_of_record((key, value))))
    }
}

fn size_of_record((key, value): (&str, &[u8])) -> u64 {
    (key.len() + value.len()) as u64 + RECORD_OVERHEAD
}
