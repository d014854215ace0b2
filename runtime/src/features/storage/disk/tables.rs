//! The database's tables, and writing to them.

use std::sync::Arc;

use foldhash::HashMap;
use redb::{Error, ReadableTable, Table, TableDefinition, WriteTransaction};

use super::job::{EventBytes, Write};
use crate::storage::TableName;

/// The size of an event in limits; where its bytes are in [`EVENTS`], or zero if they follow; the
/// queued message's wrapping; and those bytes.
pub(super) type MessageRow<'a> = (u64, u64, &'a [u8], &'a [u8]);
/// How many queued messages, their sizes together, and the next number.
pub(super) type ExtentRow = (u64, u64, u64);

pub(super) const COUNTERS: TableDefinition<&str, u64> = TableDefinition::new("counters");
pub(super) const MESSAGES: TableDefinition<(u64, u64), MessageRow<'_>> =
    TableDefinition::new("parcels");
pub(super) const EXTENTS: TableDefinition<u64, ExtentRow> = TableDefinition::new("extents");
/// The events that more than one queued message has had, and how many still do.
pub(super) const EVENTS: TableDefinition<u64, &[u8]> = TableDefinition::new("events");
const REFERENCES: TableDefinition<u64, u64> = TableDefinition::new("references");
pub(super) const RETAINED: TableDefinition<&str, (u64, &[u8])> = TableDefinition::new("shelf");
pub(super) const RECORDS: TableDefinition<(&str, &[u8]), &[u8]> = TableDefinition::new("records");

/// The tables within one transaction.
pub(super) struct Tables<'t> {
    messages: Table<'t, (u64, u64), MessageRow<'static>>,
    extents: Table<'t, u64, ExtentRow>,
    events: Table<'t, u64, &'static [u8]>,
    references: Table<'t, u64, u64>,
    retained: Table<'t, &'static str, (u64, &'static [u8])>,
    records: Table<'t, (&'static str, &'static [u8]), &'static [u8]>,
    /// The extents that have changed. They are written once, at the end.
    changed: HashMap<u64, ExtentRow>,
    /// By the address of their bytes: how many queued messages are to have each event, and its number.
    arriving: HashMap<usize, (u64, Option<u64>)>,
}

/// Makes all `writes` in `transaction`.
pub(super) fn apply<'w>(
    transaction: &WriteTransaction,
    writes: impl Iterator<Item = &'w Write> + Clone,
) -> Result<(), Error> {
    let mut tables = Tables {
        messages: transaction.open_table(MESSAGES)?,
        extents: transaction.open_table(EXTENTS)?,
        events: transaction.open_table(EVENTS)?,
        references: transaction.open_table(REFERENCES)?,
        retained: transaction.open_table(RETAINED)?,
        records: transaction.open_table(RECORDS)?,
        changed: HashMap::default(),
        arriving: HashMap::default(),
    };
    for write in writes.clone() {
        if let Write::Append { event, .. } = write {
            tables.arriving.entry(Arc::as_ptr(event).addr()).or_default().0 += 1;
        }
    }
    for write in writes {
        tables.write(write)?;
    }
    for (queue, extent) in tables.changed {
        tables.extents.insert(queue, extent)?;
    }
    Ok(())
}

impl Tables<'_> {
    fn write(&mut self, write: &Write) -> Result<(), Error> {
        match *write {
            Write::Append { queue, number, size, ref wrapping, ref event } => {
                let shared = self.share(event)?;
                let inline = if shared == 0 { &event[..] } else { &[] };
                self.messages.insert((queue, number), (size, shared, &wrapping[..], inline))?;
                let extent = self.extent(queue)?;
                *extent = (extent.0 + 1, extent.1 + size, number + 1);
            }
            Write::Remove { queue, number } => {
                let removed = self
                    .messages
                    .remove((queue, number))?
                    .map(|row| (row.value().0, row.value().1));
                if let Some((size, shared)) = removed {
                    self.release(shared)?;
                    let extent = self.extent(queue)?;
                    *extent = (extent.0.saturating_sub(1), extent.1.saturating_sub(size), extent.2);
                }
            }
            Write::RemoveBelow(queue, floor) => {
                let keys = self.messages.range((queue, 0)..(queue, floor))?;
                let numbers = keys.map(|row| Ok(row?.0.value().1));
                for number in numbers.collect::<Result<Vec<_>, Error>>()? {
                    self.write(&Write::Remove { queue, number })?;
                }
            }
            Write::DeleteQueue(queue) => {
                let mut shared = Vec::new();
                self.messages.retain_in((queue, 0)..=(queue, u64::MAX), |_, row| {
                    shared.extend(Some(row.1).filter(|event| *event != 0));
                    false
                })?;
                shared.into_iter().try_for_each(|event| self.release(event))?;
                self.changed.remove(&queue);
                self.extents.remove(queue)?;
            }
            Write::Retain { ref topic, version, ref event } => {
                _ = self.retained.insert(&**topic, (version, &event[..]))?
            }
            Write::ClearRetained(ref topic) => _ = self.retained.remove(&**topic)?,
            Write::Put(ref record) => {
                _ = self.records.insert((record.table.0, &record.key[..]), &record.value[..])?
            }
            Write::Delete(TableName(table), ref key) => {
                _ = self.records.remove((table, &key[..]))?
            }
            Write::DeleteAll(TableName(table), ref prefix) => {
                let after = [table, "\0"].concat();
                let successor = successor_of(prefix);
                let end = successor.as_deref().map_or((&*after, &[][..]), |key| (table, key));
                self.records.retain_in((table, &prefix[..])..end, |_, _| false)?;
            }
        }
        Ok(())
    }

    fn extent(&mut self, queue: u64) -> Result<&mut ExtentRow, Error> {
        let stored = match self.changed.contains_key(&queue) {
            true => None,
            false => self.extents.get(queue)?.map(|row| row.value()),
        };
        Ok(self.changed.entry(queue).or_insert(stored.unwrap_or_default()))
    }

    /// Stores an event that several queued messages have, once, and gives its number; or else zero.
    fn share(&mut self, event: &EventBytes) -> Result<u64, Error> {
        let Some((messages @ 2.., number)) = self.arriving.get_mut(&Arc::as_ptr(event).addr())
        else {
            return Ok(0);
        };
        if let Some(number) = *number {
            return Ok(number);
        }
        let next = self.references.last()?.map_or(0, |(last, _)| last.value()) + 1;
        self.events.insert(next, &event[..])?;
        self.references.insert(next, *messages)?;
        Ok(*number.insert(next))
    }

    fn release(&mut self, event: u64) -> Result<(), Error> {
        if event == 0 {
            return Ok(());
        }
        let references = self.references.get(event)?.map_or(0, |count| count.value());
        if references > 1 {
            self.references.insert(event, references - 1)?;
        } else {
            self.references.remove(event)?;
            self.events.remove(event)?;
        }
        Ok(())
    }
}

/// The first key after all that begin with `prefix`, if there is one.
fn successor_of(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|byte| *byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}
