//! The stored state of `sequence`: a part for each filled event, and one for each partial match,
//! which names its events.

use std::rc::Rc;

use foldhash::HashMap;

use super::partials::Partial;
use super::steps::Filled;
use crate::query::operator::{Key, Part, Saved};
use crate::types::time::Time;

const FILLED: u8 = 0;
const PARTIAL: u8 = 1;

/// Stores an event, and the matches that it has just advanced.
pub(super) fn save<'a>(key: &Key, filled: &Filled, advanced: impl Iterator<Item = &'a Partial>) {
    filled.charge.save(|fields| _ = fields.put(&FILLED).put(&filled.item).put_all(&filled.kept));
    for Partial { events, ends, charge, .. } in advanced {
        charge.save(|fields| {
            let ids = Vec::from_iter(events.iter().map(|filled| filled.charge.part_id()));
            fields.put(&PARTIAL).put(key).put(ends).put(&ids);
        });
    }
}

/// A partial match as it was stored.
pub(super) struct StoredMatch {
    pub key: Key,
    pub ends: Time,
    pub events: Vec<Rc<Filled>>,
    pub part: Part,
}

/// The matches that can be read whole, the oldest first.
pub(super) fn load(saved: Saved) -> impl Iterator<Item = StoredMatch> {
    let (events, matches): (Vec<_>, Vec<_>) =
        saved.partition(|part| part.fields().get() == Some(FILLED));
    let events: HashMap<_, _> = events.into_iter().filter_map(read_filled).collect();
    matches.into_iter().filter_map(move |part| {
        let (PARTIAL, key, (ends, ids)) = part.fields().get::<(_, _, (_, Vec<u64>))>()? else {
            return None;
        };
        let events = ids.iter().map(|id| events.get(id).cloned()).collect::<Option<_>>()?;
        Some(StoredMatch { key, ends, events, part })
    })
}

fn read_filled(part: Part) -> Option<(u64, Rc<Filled>)> {
    let (_, item, kept) = part.fields().get::<(u8, _, Vec<_>)>()?;
    Some((part.id(), Filled::new(item, kept.into(), |bytes| part.adopt(bytes))))
}
