//! Reading from the database: pages while the broker runs, and all its records when it starts.

use foldhash::HashMap;
use redb::{Database, Error, ReadableDatabase, ReadableTable, StorageError};

use super::codec::expiry_of;
use super::job::{StoredMessage, StoredPage};
use super::tables::{EVENTS, EXTENTS, MESSAGES, RECORDS, RETAINED};
use crate::storage::{Extent, Query, QueueId};
use crate::types::time::Time;
use crate::types::topics;

/// A page ends after so many entries, or so many bytes.
const PAGE_ENTRIES: usize = 1024;
const PAGE_BYTES: usize = 1 << 20;

type KeyAndValue = (Vec<u8>, Vec<u8>);

/// What the store held when it was opened, beside its queued messages and its retained store.
#[derive(Default)]
pub(super) struct Contents {
    /// By table.
    pub records: HashMap<String, Vec<KeyAndValue>>,
    pub extents: HashMap<QueueId, Extent>,
}

pub(super) fn contents(database: &Database) -> Result<Contents, Error> {
    let (transaction, mut contents) = (database.begin_read()?, Contents::default());
    for row in transaction.open_table(RECORDS)?.range(..)? {
        let (key, value) = row?;
        let (table, key) = key.value();
        contents
            .records
            .entry(table.to_owned())
            .or_default()
            .push((key.to_vec(), value.value().to_vec()));
    }
    for row in transaction.open_table(EXTENTS)?.range(..)? {
        let (queue, extent) = row?;
        let (count, bytes, next_number) = extent.value();
        contents.extents.insert(QueueId(queue.value()), Extent { count, bytes, next_number });
    }
    Ok(contents)
}

/// Gives a page, and appends the keys whose retained events are found to have `expired`.
pub(super) fn page(
    database: &Database,
    query: &Query,
    now: Time,
    expired: &mut Vec<Box<str>>,
) -> Result<StoredPage, Error> {
    match query {
        Query::Queue { queue, from } => queue_page(database, queue.0, *from),
        Query::Retained { filter, from } => retained_page(database, filter, from, now, expired),
        Query::Sizes { queue, from } => {
            let rows = database.begin_read()?.open_table(MESSAGES)?;
            let page = rows.range((queue.0, *from)..=(queue.0, u64::MAX))?.take(PAGE_ENTRIES);
            let sizes = page.map(|row| row.map(|(key, row)| (key.value().1, row.value().0)));
            Ok(StoredPage::Sizes(sizes.collect::<Result<_, _>>()?))
        }
        _ => Err(std::io::Error::other(query.unsupported()).into()),
    }
}

fn queue_page(database: &Database, queue: u64, from: u64) -> Result<StoredPage, Error> {
    let transaction = database.begin_read()?;
    let (rows, events) = (transaction.open_table(MESSAGES)?, transaction.open_table(EVENTS)?);
    let (mut messages, mut bytes) = (Vec::new(), 0);
    for row in rows.range((queue, from)..=(queue, u64::MAX))? {
        let (key, row) = row?;
        let ((_, number), (_, shared, wrapping, inline)) = (key.value(), row.value());
        if messages.len() == PAGE_ENTRIES || bytes >= PAGE_BYTES {
            return Ok(StoredPage::Queue(messages, Some(number)));
        }
        let lost = || StorageError::Corrupted(format!("parcel {number} has lost its event"));
        let event = match shared {
            0 => inline.to_vec(),
            _ => events.get(shared)?.ok_or_else(lost)?.value().to_vec(),
        };
        bytes += event.len();
        messages.push(StoredMessage {
            number,
            shared_as: shared,
            wrapping: wrapping.to_vec(),
            event,
        });
    }
    Ok(StoredPage::Queue(messages, None))
}

fn retained_page(
    database: &Database,
    filter: &str,
    from: &str,
    now: Time,
    expired: &mut Vec<Box<str>>,
) -> Result<StoredPage, Error> {
    let transaction = database.begin_read()?;
    let retained = transaction.open_table(RETAINED)?;
    let (mut events, mut bytes, mut steps, mut last) = (Vec::new(), 0, 0, String::new());
    let mut rest = retained.range(from..)?;
    while let Some((key, row)) = rest.next().transpose()? {
        let (topic, (version, event)) = (topics::in_key(key.value()), row.value());
        steps += 1;
        if (steps > PAGE_ENTRIES || bytes >= PAGE_BYTES) && topic != last {
            return Ok(StoredPage::Retained(events, Some(topic.to_owned())));
        }
        topic.clone_into(&mut last);
        if !topics::matches(filter, topic) {
            let Some(ahead) = topics::seek_past(filter, topic) else { break };
            rest = retained.range(&*ahead..)?;
        } else if expiry_of(event).is_some_and(|last| last < now) {
            expired.push(key.value().into());
        } else {
            bytes += event.len();
            events.push((version, event.to_vec()));
        }
    }
    Ok(StoredPage::Retained(events, None))
}
