//! Reading pages: from the index, with the changes that it has yet to get laid over it.

use std::ops::Bound;
use std::time::{Duration, Instant};

use super::delta::Delta;
use super::entry::{Entry, Retained};
use super::failure::Result;
use super::index::{Snapshot, keys};
use super::job::StoredPage;
use super::segments::{Events, Location, Segments};
use crate::types::time::Time;
use crate::types::topics;

/// A page ends after so many entries, or so many bytes, or once a slow disk has taken so long.
const PAGE_ENTRIES: usize = 1024;
const PAGE_BYTES: usize = 1 << 20;
const PAGE_TIME: Duration = Duration::from_millis(10);

/// The whole store at one moment.
pub(super) struct View<'a> {
    pub index: Snapshot,
    /// The older first. The index may have those already.
    pub deltas: Vec<&'a Delta>,
    pub segments: &'a Segments,
}

impl View<'_> {
    pub fn queue_page(&self, queue: u64, from: u64) -> Result<StoredPage> {
        let mut entries = self.entries(queue, from)?;
        let wanted = Vec::from_iter(entries.iter().take(PAGE_ENTRIES).map(|entry| entry.event));
        let events = self.events(&wanted)?;
        let next = entries.get(events.ranges.len()).map(|entry| entry.number);
        entries.truncate(events.ranges.len());
        Ok(StoredPage::Queue { entries, events, next })
    }

    pub fn sizes(&self, queue: u64, from: u64) -> Result<StoredPage> {
        let entries = self.entries(queue, from)?.into_iter().take(PAGE_ENTRIES);
        Ok(StoredPage::Sizes(entries.map(|entry| (entry.number, entry.size)).collect()))
    }

    /// The entries of a page, and at least one more if there is one.
    fn entries(&self, queue: u64, from: u64) -> Result<Vec<Entry>> {
        let changes = Vec::from_iter(self.deltas.iter().filter_map(|it| it.queues.get(&queue)));
        let is_left =
            |entry: &Entry, layer: usize| !changes[layer..].iter().any(|it| it.hides(entry.number));
        let start =
            |layer: usize| changes[layer..].iter().fold(from, |from, it| from.max(it.floor));
        let mut entries = Vec::new();
        for row in self.index.runs(queue, start(0))? {
            entries
                .extend(row?.run()?.into_iter().filter(|it| it.number >= from && is_left(it, 0)));
            if entries.len() > PAGE_ENTRIES {
                return Ok(entries);
            }
        }
        for (layer, own) in (1..).zip(&changes) {
            let from = start(layer).max(entries.last().map_or(0, |last| last.number + 1));
            let appended = own.appended_from(from).filter(|it| is_left(it, layer));
            entries.extend(appended.take(PAGE_ENTRIES + 1 - entries.len()).cloned());
        }
        Ok(entries)
    }

    /// It also appends the keys whose messages are found to have `expired`.
    pub fn retained_page(
        &self,
        filter: &str,
        from: &str,
        now: Time,
        expired: &mut Vec<String>,
    ) -> Result<StoredPage> {
        let (mut found, mut bytes, mut last) = (Vec::new(), 0, String::new());
        let (mut from, mut next) = (from.to_owned(), None);
        for step in 0.. {
            let Some((key, message)) = self.first_retained(&from)? else { break };
            let topic = topics::in_key(&key);
            if (step >= PAGE_ENTRIES || bytes >= PAGE_BYTES) && topic != last {
                next = Some(topic.to_owned());
                break;
            }
            topic.clone_into(&mut last);
            if !topics::matches(filter, topic) {
                let Some(ahead) = topics::seek_past(filter, topic) else { break };
                from = ahead;
                continue;
            }
            from = [&key, "\0"].concat();
            match message {
                Some(it) if it.expires.is_some_and(|last| last < now) => expired.push(key),
                Some(it) => {
                    bytes += it.event.length as usize;
                    found.push((key, it));
                }
                None => {}
            }
        }
        let wanted = Vec::from_iter(found.iter().map(|(_, it)| it.event));
        let mut events = self.events(&wanted)?;
        if let Some((unread, _)) = found.get(events.ranges.len()) {
            // The events of one topic stay on one page.
            let topic = topics::in_key(unread);
            let own = found.partition_point(|(key, _)| topics::in_key(key) < topic);
            if own == 0 {
                return self.one_topic(&found, next);
            }
            events.ranges.truncate(own);
            next = Some(topic.to_owned());
        }
        let versions = found.iter().map(|(_, it)| (it.version, it.event));
        Ok(StoredPage::Retained {
            versions: versions.take(events.ranges.len()).collect(),
            events,
            next,
        })
    }

    /// The page of only the first topic that was `found`, however long that takes.
    fn one_topic(&self, found: &[(String, Retained)], next: Option<String>) -> Result<StoredPage> {
        let topic = |at: usize| found.get(at).map(|(key, _)| topics::in_key(key));
        let count = (0..found.len()).take_while(|at| topic(*at) == topic(0)).count();
        let (mut versions, mut events) = (Vec::new(), Events::default());
        for (_, message) in &found[..count] {
            self.segments.read_stretch(&[message.event], &mut events)?;
            versions.push((message.version, message.event));
        }
        Ok(StoredPage::Retained {
            versions,
            events,
            next: topic(count).map(str::to_owned).or(next),
        })
    }

    /// The first key from this one on, with its message unless that has been cleared.
    fn first_retained(&self, from: &str) -> Result<Option<(String, Option<Retained>)>> {
        let row = self.index.range(keys::retained(from)..keys::after(keys::RETAINED))?.next();
        let row = row.transpose()?;
        let stored = row.as_ref().map(|row| row.retained()).transpose()?;
        let changed = self.deltas.iter().rev().filter_map(|delta| {
            let mut rest =
                delta.retained.range::<str, _>((Bound::Included(from), Bound::Unbounded));
            rest.next().map(|(key, message)| (&**key, *message))
        });
        // Of equal keys, this gives the first, which is the newest.
        let first = changed.chain(stored.map(|(key, it)| (key, Some(it)))).min_by_key(|it| it.0);
        Ok(first.map(|(key, message)| (key.to_owned(), message)))
    }

    fn events(&self, wanted: &[Location]) -> Result<Events> {
        let end = Instant::now() + PAGE_TIME;
        self.segments.read(wanted, PAGE_BYTES, || Instant::now() >= end)
    }
}
