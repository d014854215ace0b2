//! Loaded payload formats. One that fails has not read the payload.

use super::Wasm;
use crate::query::filter::{Format, Place, Sink, Value};
use crate::query::wasm::{Call, Reader};
use crate::types::event::Event;

impl Format for Wasm {
    #[inline]
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        self.catalog().formats().any(|format| {
            sink.discard();
            let read =
                format.query(Call::Format, |out| out.event(event), |it| take_fields(it, sink));
            read.is_ok_and(|is_read| is_read)
        })
    }
}

/// A module lists all fields, each after the one that holds it. `sink` takes those that it wants.
fn take_fields(reply: &mut Reader<'_>, sink: &mut Sink<'_>) -> Option<bool> {
    if !reply.truth()? {
        return Some(false);
    }
    sink.put(Place::ROOT, &Value::Opaque);
    let mut holders = vec![Some(Place::ROOT)];
    while !reply.0.is_empty() {
        let depth = reply.count()?;
        let holder = *holders.get(depth)?;
        let place = match reply.truth()? {
            true => holder.zip(reply.count()).and_then(|(it, index)| sink.element(it, index)),
            false => holder.zip(reply.bytes()).and_then(|(it, name)| sink.member(it, name)),
        };
        holders.truncate(depth + 1);
        holders.push(place);
        match (reply.truth()?, place) {
            (true, Some(place)) => sink.put_array(place, &reply.list(Reader::value)?),
            (true, None) => _ = reply.list(|it| it.value().map(drop))?,
            (false, Some(place)) => sink.put(place, &reply.value()?),
            (false, None) => _ = reply.value()?,
        }
    }
    Some(true)
}
