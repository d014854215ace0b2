//! Retained events: one subject each, on which the stream keeps the last message.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio::time::Instant;

use super::api::{Api, Outcome, damage};
use super::streams::{RETAINED, in_retained, retained_topic};
use crate::features::common::foreign::read_event;
use crate::storage::Page;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::types::time::Time;
use crate::types::topics;

const PAGE: usize = 64;
const KEEP_LISTING_FOR: Duration = Duration::from_secs(60);

/// Versions and encoded events, and the topic at which the next page begins.
pub(super) type Rows = (Vec<(u64, Vec<u8>)>, Option<String>);
/// By topic, its version and its encoded event, or nothing if it is cleared.
pub(super) type Changes = BTreeMap<String, Option<(u64, Vec<u8>)>>;

/// When it was made, and its topics.
type Listing = (Instant, Rc<[String]>);

/// Makes a page of the rows, without those that are damaged.
pub(super) fn decode((rows, next): Rows) -> Page {
    let events = rows.iter().filter_map(|(version, event)| {
        let event = read_event(event).ok_or_else(damage);
        Some((*version, event.inspect_err(|error| log::error!("{error}")).ok()?))
    });
    Page::Retained { events: events.collect(), next }
}

pub(super) struct Retained {
    pub api: Api,
    pub broker: u64,
    /// By topic filter: its topics in order, as of the last replay that began. A stream cannot be
    /// read in that order, and what is retained later reaches a subscription live.
    pub listings: RefCell<HashMap<Box<str>, Listing>>,
}

impl Retained {
    pub async fn write(&self, id: &str, changes: Changes) -> Outcome<()> {
        let mut messages = Vec::new();
        for (topic, change) in changes {
            match change {
                Some((version, event)) => {
                    let body =
                        RecordWriter::default().number(self.broker).number(version).rest(&event);
                    messages.push((in_retained(&topic), body.finish().into()));
                }
                None => self.api.clear(RETAINED, &in_retained(&topic)).await,
            }
        }
        self.api.store_all(id, messages).await
    }

    async fn list(&self, filter: &str, is_first_page: bool) -> Outcome<Rc<[String]>> {
        if !topics::has_wildcards(filter) {
            return Ok([filter.to_owned()].into());
        }
        let began = Instant::now();
        self.listings.borrow_mut().retain(|_, (made, _)| made.elapsed() < KEEP_LISTING_FOR);
        if let Some((_, known)) = self.listings.borrow().get(filter).filter(|_| !is_first_page) {
            return Ok(Rc::clone(known));
        }
        let subjects = self.api.subjects(RETAINED, &in_retained(filter)).await?;
        let all = subjects.keys().filter_map(|it| retained_topic(it));
        let mut all = Vec::from_iter(all.filter(|topic| topics::matches(filter, topic)));
        all.sort_unstable();
        let (all, mut listings) = (Rc::<[String]>::from(all), self.listings.borrow_mut());
        if listings.get(filter).is_none_or(|(made, _)| *made < began) {
            listings.insert(filter.into(), (began, Rc::clone(&all)));
        }
        Ok(all)
    }

    pub async fn read(&self, filter: &str, from: &str, now: Time) -> Outcome<Rows> {
        let all = self.list(filter, from.is_empty()).await?;
        let rest = &all[all.partition_point(|topic| **topic < *from)..];
        let rows = stream::iter(rest.iter().take(PAGE)).map(|topic| self.row(topic, now));
        let rows: Vec<_> = rows.buffered(PAGE).try_collect().await?;
        Ok((rows.into_iter().flatten().collect(), rest.get(PAGE).cloned()))
    }

    async fn row(&self, topic: &str, now: Time) -> Outcome<Option<(u64, Vec<u8>)>> {
        let Some(stored) = self.api.last(RETAINED, &in_retained(topic)).await? else {
            return Ok(None);
        };
        let mut body = RecordReader(&stored.body);
        let (writer, version) = body.number().zip(body.number()).ok_or_else(damage)?;
        let expires = { body }.optional(RecordReader::number).ok_or_else(damage)?;
        if expires.is_some_and(|last| last < now.as_millis()) {
            let which = json!({"seq": stored.sequence, "no_erase": true});
            _ = self.api.call(&format!("STREAM.MSG.DELETE.{RETAINED}"), which).await;
            return Ok(None);
        }
        // Another broker's versions say nothing of what this one has delivered.
        Ok(Some((if writer == self.broker { version } else { 0 }, body.0.to_vec())))
    }
}
