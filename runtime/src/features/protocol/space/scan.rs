//! Looking through the tuples for a request, which may take several turns.

use std::collections::BTreeSet;

use serde::Serialize;

use super::TupleSpace;
use super::serve::{Next, Step};
use super::tuples::TupleId;
use super::waiters::Search;
use crate::features::common::request::{Items, Serial, event_json, to_json};
use crate::plugin::{Context, Gates};
use crate::types::event::SharedEvent;
use crate::types::refusal::Refusal;
use crate::types::topics;

/// A page of `space.contents` ends with the tuple that takes it past this.
const MAX_PAGE_SIZE: usize = 1 << 20;

/// A search, and how far it has come.
pub(super) struct Scan {
    pub search: Search,
    /// It has looked at the tuples up to this one.
    pub after: TupleId,
    /// For `space.contents`. Any other wants one tuple.
    pub page: Option<Page>,
}

/// The tuples that an unfinished read or take has passed, and that have been revealed since.
#[derive(Default)]
pub(super) struct Missed {
    after: TupleId,
    tuples: BTreeSet<TupleId>,
}

impl Missed {
    pub fn note(&mut self, id: TupleId) {
        if id <= self.after {
            self.tuples.insert(id);
        }
    }
}

pub(super) struct Page {
    pub events: Items,
    pub max: usize,
}

#[derive(Serialize)]
struct Contents<'a> {
    events: &'a Items,
    cursor: Option<Serial>,
}

/// Where looking has ended.
enum Stop {
    Found(TupleId, SharedEvent),
    PageFull(TupleId),
    OutOfTime(TupleId),
    End,
}

impl Page {
    fn reply(&self, last: Option<TupleId>) -> Next {
        let cursor = last.map(|TupleId(id)| Serial(id));
        Next::Reply(to_json(&Contents { events: &self.events, cursor }))
    }
}

impl TupleSpace {
    /// Goes on with a scan, until it ends or runs out of time.
    pub(super) fn scan(
        &mut self,
        mut scan: Scan,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Result<Step, Refusal> {
        let caller = scan.search.caller;
        let stop = match self.look_again(&scan.search, gates, cx) {
            Some(Stop::OutOfTime(_)) => Stop::OutOfTime(scan.after),
            Some(found) => found,
            None => self.look(&mut scan, gates, cx),
        };
        if let Stop::OutOfTime(after) = stop {
            if scan.page.is_none() {
                self.missed.entry(caller).or_default().after = after;
            }
            return Ok(Step::Unfinished(Box::new(Scan { after, ..scan })));
        }
        self.missed.remove(&caller);
        let next = match (stop, scan.page) {
            (Stop::Found(id, event), _) => self.hand_out(id, &event, &scan.search),
            (Stop::PageFull(last), Some(page)) => Ok(page.reply(Some(last))),
            (_, Some(page)) => Ok(page.reply(None)),
            (_, None) => self.wait(scan.search, cx),
        };
        next.map(Step::Done)
    }

    /// Looks at the tuples that have come back behind a search since its last turn.
    fn look_again(
        &mut self,
        search: &Search,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Option<Stop> {
        let missed = self.missed.get_mut(&search.caller)?;
        while let Some(id) = missed.tuples.pop_first() {
            if let Some((tuple, audience)) = self.tuples.get(id)
                && audience.includes(search.transaction)
                && !tuple.has_expired(cx.now())
                && topics::matches(&search.topic, tuple.event.topic())
                && let Some(event) = search.find_in(&tuple.event, gates, cx)
            {
                return Some(Stop::Found(id, event));
            }
            if !missed.tuples.is_empty() && cx.is_out_of_time() {
                return Some(Stop::OutOfTime(id));
            }
        }
        None
    }

    fn look(&self, scan: &mut Scan, gates: &mut dyn Gates, cx: &mut Context<'_>) -> Stop {
        let Scan { search, after, page } = scan;
        let mut last = None;
        for (id, tuple) in self.tuples.candidates(&search.topic, *after, search.transaction) {
            if let Some(last) = last.replace(id)
                && cx.is_out_of_time()
            {
                return Stop::OutOfTime(last);
            }
            if tuple.has_expired(cx.now()) || !topics::matches(&search.topic, tuple.event.topic()) {
                continue;
            }
            let Some(event) = search.find_in(&tuple.event, gates, cx) else { continue };
            let Some(Page { events, max }) = page else { return Stop::Found(id, event) };
            events.push(event_json(&event.view()));
            if events.len() == *max || events.size() > MAX_PAGE_SIZE {
                return Stop::PageFull(id);
            }
        }
        Stop::End
    }
}
