//! `sources.history`: one request's way through an account's history, a page at a time.

use std::fmt::Write;

use super::history::{first_number_at, unix_millis_of};
use super::request::Inquiry;
use super::{MAX_REPLY_SIZE, TYPE, path};
use crate::plugin::{Context, Gates};
use crate::query::filter::Filter;
use crate::query::operator::json::write_event;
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
    found: usize,
    /// What it has found, as JSON between commas.
    events: String,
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
            found: 0,
            events: String::new(),
        })
    }

    /// Asks the store for its next page.
    pub fn read(&self, queue: QueueId, cx: &mut Context<'_>) -> ReadId {
        cx.read(Query::Queue { queue, from: self.position })
    }

    /// Looks through that page, and gives the reply unless it needs another.
    pub fn scan(
        &mut self,
        page: &Page,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Option<String> {
        let Page::Queue { messages, next } = page else { return Some(self.last_reply()) };
        for (number, queued) in messages {
            if self.has_enough() {
                return Some(self.reply(self.position, true));
            }
            self.position = number + 1;
            self.scanned_events += 1;
            self.scanned_bytes += queued.size();
            if let Some(event) = self.select(&queued.event, gates, cx) {
                self.add(&event, unix_millis_of(*number));
            }
        }
        match next {
            None => Some(self.last_reply()),
            Some(_) => self.has_enough().then(|| self.reply(self.position, true)),
        }
    }

    /// The reply at the end of the history. Its cursor is the time of asking, and so tells nothing
    /// of events that the client may not see.
    pub fn last_reply(&self) -> String {
        self.reply(self.position.max(first_number_at(self.started.unix_millis())), false)
    }

    fn has_enough(&self) -> bool {
        self.found == self.inquiry.max
            || self.events.len() > MAX_REPLY_SIZE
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
        self.events.push_str(if self.found == 0 { "" } else { "," });
        self.found += 1;
        write_event(&mut self.events, &event.view());
        // The time goes inside the event's closing brace.
        self.events.pop();
        _ = write!(self.events, r#","time":{unix_millis}}}"#);
    }

    fn reply(&self, cursor: u64, more: bool) -> String {
        format!(r#"{{"events":[{}],"cursor":"{cursor}","more":{more}}}"#, self.events)
    }
}
