//! Reading all journals in one pass over their stream.
//!
//! To find the next message of one journal, a server goes through those of all others in between.
//! Reading thousands of journals one by one therefore takes it minutes, and this a second.

use std::time::Duration;

use foldhash::HashMap;
use serde_json::json;
use tokio::time::timeout;

use super::api::{Api, Outcome, damage};
use super::consumer::{self, Consumer, Delivery, gap};
use super::journal::{Entries, JournalKey, Part};
use super::streams::{JOURNALS, journal_of};

/// Fewer journals than this are read one by one.
pub(super) const WORTH_A_SCAN: usize = 128;
const GIVE_UP_AFTER: Duration = Duration::from_secs(8);
const PAGE: u64 = 2048;

/// Journals from a snapshot on, as far as a scan has come. Any may be missing or have grown since,
/// so a reader [goes on](Entries::read_on) from here.
#[derive(Default)]
pub(super) struct Scan {
    journals: HashMap<JournalKey, Entries>,
    bytes: u64,
    budget: u64,
    /// The broker whose journals are wanted most. Those of others get half of the budget.
    holder: Option<u64>,
}

impl Scan {
    /// Keeps no more than `budget` bytes.
    pub async fn run(api: &Api, budget: u64, holder: Option<u64>) -> Self {
        let mut scan = Self { budget, holder, ..Self::default() };
        match timeout(GIVE_UP_AFTER, scan.read(api)).await {
            Ok(Ok(())) => {
                log::debug!("jetstream: has read {} journals at once", scan.journals.len())
            }
            Ok(Err(error)) => log::warn!("jetstream: journals are read one by one: {error}"),
            Err(_) => log::warn!("jetstream: the journals are too long to be read all at once"),
        }
        scan
    }

    pub fn take(&mut self, journal_key: &JournalKey) -> Entries {
        self.journals.remove(journal_key).unwrap_or_default()
    }

    async fn read(&mut self, api: &Api) -> Outcome<()> {
        let last = api.state(JOURNALS).await?.last;
        let made = consumer::create(api, JOURNALS, json!({"deliver_policy": "all"})).await?;
        let mut consumer = Consumer::attach(api, &made, PAGE).await?;
        let (count, prefix) = (made["num_pending"].as_u64().ok_or_else(damage)?, journal_of(""));
        let (mut delivered, mut read_to) = (0, 0);
        while delivered < count && read_to < last {
            for message in consumer.fetch(api).await? {
                let Delivery { sequence, number, .. } =
                    Delivery::of(&message).ok_or_else(damage)?;
                (delivered, read_to) = (delivered + 1, sequence);
                if number != delivered {
                    return Err(gap());
                }
                // The count of starts is no journal.
                if let Some(key) =
                    message.subject.strip_prefix(&prefix).filter(|it| !it.contains('.'))
                {
                    self.add(JournalKey(key.to_owned()), sequence, &message.payload);
                }
            }
        }
        consumer::delete(api, JOURNALS, &consumer.name).await;
        Ok(())
    }

    fn add(&mut self, journal_key: JournalKey, sequence: u64, message: &[u8]) {
        let known = self.journals.remove(&journal_key);
        self.bytes -= known.as_ref().map_or(0, Entries::memory);
        // Damage is reported by whoever reads that journal.
        let Ok(part) = Part::of(message) else { return };
        let Some(mut entries) = known.or_else(|| part.begins_snapshot().then(Entries::default))
        else {
            return;
        };
        entries.add(sequence, &part);
        let is_wanted = self.holder.is_none_or(|holder| holder == part.holder);
        if self.bytes + entries.memory() <= if is_wanted { self.budget } else { self.budget / 2 } {
            self.bytes += entries.memory();
            self.journals.insert(journal_key, entries);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::journal::{FIRST, LAST, WHOLE};
    use super::*;

    const SNAPSHOT: u8 = FIRST | LAST | WHOLE;
    const CHANGES: u8 = FIRST | LAST;

    fn scan_of(messages: &[(&str, u8, &[u8])]) -> Scan {
        let mut scan = Scan { budget: 4096, ..Scan::default() };
        for (sequence, &(key, flags, data)) in (1..).zip(messages) {
            scan.add(JournalKey(key.into()), sequence, &[&[flags][..], &[0; 16], data].concat());
        }
        scan
    }

    fn taken(scan: &mut Scan, key: &str) -> (String, u64) {
        let entries = scan.take(&JournalKey(key.into()));
        (String::from_utf8(entries.changes).unwrap(), entries.end)
    }

    #[test]
    fn a_journal_is_kept_from_its_last_snapshot_without_unfinished_entries() {
        let mut scan = scan_of(&[
            ("a", SNAPSHOT, b"old"),
            ("b", SNAPSHOT, b"B"),
            ("a", FIRST | WHOLE, b"ne"),
            ("b", FIRST, b"torn"),
            ("a", LAST | WHOLE, b"w"),
            ("b", CHANGES, b"1"),
            ("a", FIRST, b"torn"),
        ]);
        assert_eq!(taken(&mut scan, "a"), ("new".into(), 5));
        assert_eq!(taken(&mut scan, "b"), ("B1".into(), 6));
    }

    #[test]
    fn a_journal_that_does_not_fit_is_left_out_whole() {
        let mut scan = scan_of(&[
            ("large", SNAPSHOT, b"L"),
            ("large", CHANGES, &[b'x'; 5000]),
            ("small", SNAPSHOT, b"S"),
            ("large", CHANGES, b"2"),
        ]);
        assert_eq!(taken(&mut scan, "large"), (String::new(), 0));
        assert_eq!(taken(&mut scan, "small"), ("S".into(), 3));
    }
}
