//! `sources.history`: one request's way through an account's history, a page at a time.

use serde::Serialize;

use super::history::{first_number_at, unix_millis_of};
use super::request::Inquiry;
use super::{MAX_REPLY_SIZE, TYPE, path};
use crate::features::common::request::{Items, Serial, event_json_with, to_json, to_raw};
use crate::plugin::{Context, Gates};
use crate::query::filter::Filter;
use crate::storage::{Page, Query, QueueId, ReadId};
use crate::types::event::SharedEvent;
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// A request is answered with what it has, once it has looked at so much.
const MAX_SCANNED_EVENTS: usize = 10_000;
const MAX_SCANNED_BYTES: u64 = 16 << 20;

pub(super) struct Search {
    pub caller: SessionId,
    inquiry: Inquiry,
    filter: Option<Filter>,
    started: Time,
    /// The lowest number that it has not looked at.
    position: u64,
    scanned_events: usize,
    scanned_bytes: u64,
    events: Items,
}

/// What has come of looking through a page.
pub(super) enum Scanned {
    Reply(String),
    NeedsPage,
    /// The rest of the page is for another turn.
    OutOfTime,
}

#[derive(Serialize)]
struct Found<'a> {
    events: &'a Items,
    cursor: Serial,
    more: bool,
}

impl Search {
    pub fn new(
        inquiry: Inquiry,
        caller: SessionId,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Result<Self, Refusal> {
        let branch = path::topic(&inquiry.source) + "/#";
        Ok(Self {
            caller,
            filter: gates.compile(&branch, &inquiry.keys, caller, cx)?,
            started: cx.now(),
            position: inquiry.cursor.max(first_number_at(inquiry.since)),
            inquiry,
            scanned_events: 0,
            scanned_bytes: 0,
            events: Items::default(),
        })
    }

    /// Asks the store for its next page.
    pub fn read(&self, queue: QueueId, cx: &mut Context<'_>) -> ReadId {
        cx.read(Query::Queue { queue, from: self.position })
    }

    /// Looks through that page, or what is left of it.
    pub fn scan(&mut self, page: &Page, gates: &mut dyn Gates, cx: &mut Context<'_>) -> Scanned {
        let Page::Queue { messages, next } = page else { return Scanned::Reply(self.last_reply()) };
        let rest = &messages[messages.partition_point(|(number, _)| *number < self.position)..];
        for (seen, (number, queued)) in rest.iter().enumerate() {
            if self.has_enough() {
                return Scanned::Reply(self.reply(self.position, true));
            }
            if seen > 0 && cx.is_out_of_time() {
                return Scanned::OutOfTime;
            }
            self.position = number + 1;
            self.scanned_events += 1;
            self.scanned_bytes += queued.size();
            if let Some(event) = self.select(&queued.event, gates, cx) {
                self.add(&event, unix_millis_of(*number));
            }
        }
        match next {
            None => Scanned::Reply(self.last_reply()),
            Some(_) if self.has_enough() => Scanned::Reply(self.reply(self.position, true)),
            Some(_) => Scanned::NeedsPage,
        }
    }

    /// The reply at the end of the history. Its cursor is the time of asking, and so tells nothing
    /// of events that the client may not see.
    pub fn last_reply(&self) -> String {
        self.reply(self.position.max(first_number_at(self.started.unix_millis())), false)
    }

    fn has_enough(&self) -> bool {
        self.events.len() == self.inquiry.max
            || self.events.size() > MAX_REPLY_SIZE
            || self.scanned_events >= MAX_SCANNED_EVENTS
            || self.scanned_bytes >= MAX_SCANNED_BYTES
    }

    /// What the client gets of an event, if that is one which it wants and may have.
    fn select(
        &self,
        event: &SharedEvent,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Option<SharedEvent> {
        let Inquiry { source, depth, type_name, .. } = &self.inquiry;
        let below = path::depth_in(source, event.topic().strip_prefix(path::ROOT)?)?;
        if below > *depth || event.envelope().has_expired(cx.now()) {
            return None;
        }
        let event = gates.present(event, self.filter.as_ref(), self.caller, cx)?;
        let is_wanted = |name| event.view().property(TYPE) == Some(name);
        type_name.as_deref().is_none_or(is_wanted).then_some(event)
    }

    fn add(&mut self, event: &SharedEvent, unix_millis: u64) {
        self.events.push(event_json_with(&event.view(), &[("time", to_raw(&unix_millis))]));
    }

    fn reply(&self, cursor: u64, more: bool) -> String {
        to_json(&Found { events: &self.events, cursor: Serial(cursor), more })
    }
}
