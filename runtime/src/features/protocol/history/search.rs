//! One `history.read`, from its request to its reply.

use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, Position};
use super::since::Since;
use super::stored::Stored;
use crate::features::common::request::{
    self, Count, Items, Serial, event_json_with, to_json, to_raw,
};
use crate::plugin::{Context, Gates, Peeked, Place};
use crate::query::filter::Filter;
use crate::types::event::SharedEvent;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::keys::Keys;
use crate::types::refusal::Refusal;
use crate::types::topics;

pub(super) const COMMAND: &str = "history.read";
const DEFAULT_MAX: usize = 100;
/// A reply's list ends with the event that takes it past this.
const MAX_REPLY_SIZE: usize = 1 << 20;
/// A request is answered with what it has, once it has looked at so much.
const MAX_SCANNED_EVENTS: usize = 1_000_000;
const MAX_SCANNED_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
struct Request {
    topic: String,
    r#where: Option<String>,
    dialect: Option<String>,
    since: Option<String>,
    until: Option<String>,
    max: Option<Count<10_000>>,
    cursor: Option<Serial>,
}

#[derive(Serialize)]
struct Reply<'a> {
    events: &'a Items,
    cursor: Option<Serial>,
    more: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

pub(super) struct Search {
    pub caller: SessionId,
    pub cursor: Cursor,
    topic: String,
    /// Until they have been compiled into `filter`.
    keys: Option<Keys>,
    filter: Option<Filter>,
    until: Option<Position>,
    max: usize,
    /// Whether the request has said where to begin, and so can have asked for too much.
    has_start: bool,
    scanned_events: usize,
    scanned_bytes: u64,
    events: Items,
}

/// What has come of going on with a search.
pub(super) enum Progress {
    Reply(String),
    NeedsPage,
    OutOfTime,
}

impl Search {
    pub fn new(
        request: &Object<'_>,
        caller: SessionId,
        stored: &Stored,
        cx: &Context<'_>,
    ) -> Result<Self, Refusal> {
        let request: Request = request::read(COMMAND, request)?;
        topics::check_filter(&request.topic)
            .map_err(|why| Refusal::invalid(format!("in `topic`: {why}")))?;
        if cx.has_rights() {
            cx.authorize_subscribe(cx.session(caller).identity(), &request.topic)?;
        }
        stored.check_filter(&request.topic, cx)?;
        let locate = |name, text: Option<String>| {
            text.map(|text| Since::parse(name, &text).map(|it| stored.locate(it, cx))).transpose()
        };
        let (since, until) = (locate("since", request.since)?, locate("until", request.until)?);
        let start = request.cursor.map(|Serial(offset)| Position::Offset(offset)).or(since);
        let (expression, dialect) = (request.r#where.as_deref(), request.dialect.as_deref());
        Ok(Self {
            caller,
            cursor: Cursor::new(start.unwrap_or(Position::Offset(0)), false),
            keys: Some(Keys::from_values([expression, dialect, None])),
            topic: request.topic,
            filter: None,
            until,
            max: request.max.map_or(DEFAULT_MAX, |Count(max)| max),
            has_start: start.is_some(),
            scanned_events: 0,
            scanned_bytes: 0,
            events: Items::default(),
        })
    }

    pub fn memory(&self) -> u64 {
        (size_of::<Self>() + self.topic.len() + self.events.size()) as u64 + self.cursor.memory()
    }

    pub fn go_on(
        &mut self,
        stored: &Stored,
        gates: &mut dyn Gates,
        cx: &mut Context<'_>,
    ) -> Result<Progress, Refusal> {
        if let Some(keys) = self.keys.take() {
            self.filter = gates.compile(&self.topic, &keys, self.caller, cx)?;
        }
        loop {
            let (place, event) = match self.cursor.peek(&self.topic, stored, cx) {
                Peeked::Event(place, _) if self.until.is_some_and(|it| it.is_reached_by(place)) => {
                    return Ok(self.reply(false));
                }
                Peeked::Event(..) if self.has_enough() => return Ok(self.reply(true)),
                Peeked::Event(place, event) => (place, event),
                Peeked::End => return Ok(self.reply(false)),
                Peeked::Pending => return Ok(Progress::NeedsPage),
            };
            self.cursor.advance();
            self.scanned_events += 1;
            self.scanned_bytes += event.size();
            let wanted = (&*self.topic, self.filter.as_ref());
            if let Some(event) = gates.present_kept(place, event, wanted, self.caller, cx) {
                self.add(place, &event);
                cx.spend_unknown();
            }
            if cx.is_out_of_time() {
                return Ok(Progress::OutOfTime);
            }
        }
    }

    fn has_enough(&self) -> bool {
        self.events.len() == self.max
            || self.events.size() > MAX_REPLY_SIZE
            || self.scanned_events >= MAX_SCANNED_EVENTS
            || self.scanned_bytes >= MAX_SCANNED_BYTES
    }

    fn add(&mut self, place: Place, event: &SharedEvent) {
        let more =
            [("time", to_raw(&place.unix_millis)), ("offset", to_raw(&Serial(place.offset)))];
        self.events.push(event_json_with(&event.view(), &more));
    }

    fn reply(&mut self, more: bool) -> Progress {
        let cursor = match self.cursor.position() {
            Position::Offset(offset) => Some(Serial(offset)),
            Position::Time(_) => None,
        };
        let warning = self.cursor.take_warning().filter(|_| self.has_start);
        Progress::Reply(to_json(&Reply { events: &self.events, cursor, more, warning }))
    }
}
