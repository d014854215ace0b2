//! The `mailbox.*` commands: their requests, and the short replies.

use std::ops::{Bound, RangeInclusive};
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::cursor::Cursor;
use super::list::MailboxList;
use super::readers::{MAX_REPLY_SIZE, Poll};
use super::{MAX_NAME, Pull};
use crate::features::common::request::{Items, Span, convert, done, read, to_json, to_raw};
use crate::plugin::{Commands, Context, Reply};
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, read_string};
use crate::types::refusal::Refusal;

const DEFAULT_MAX: usize = 100;
const MAX_EVENTS: usize = 1000;
const WAITS: RangeInclusive<Duration> = Duration::ZERO..=Duration::from_secs(300);
const INTERVALS: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(86_400);

type Handler = fn(&mut Pull, &str, &Object<'_>, SessionId, &mut Context<'_>) -> Reply;

fn handler_of(command: &str) -> Option<Handler> {
    Some(match command.strip_prefix("mailbox.")? {
        "poll" => |pull, name, json, caller, cx| poll(pull, read(name, json)?, caller, cx),
        "ack" => |pull, name, json, caller, cx| acknowledge(pull, read(name, json)?, caller, cx),
        "list" => |pull, name, json, caller, cx| list(pull, read(name, json)?, caller, cx),
        "delete" => |pull, name, json, caller, cx| delete(pull, read(name, json)?, caller, cx),
        "start" => |pull, name, json, caller, cx| start(pull, read(name, json)?, caller, cx),
        "stop" => |pull, name, json, caller, cx| stop(pull, read(name, json)?, caller, cx),
        _ => return None,
    })
}

impl Commands for Pull {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        handler_of(name).map(|handler| handler(self, name, request, caller, cx))
    }
}

/// The mailbox that a request names, if `command` is one of these.
pub(super) fn mailbox_in(command: &str, request: &Object<'_>) -> Option<String> {
    let name = handler_of(command).and(request.get("mailbox")).and_then(read_string)?;
    (name.len() <= MAX_NAME).then(|| name.into_owned())
}

/// The session of the mailbox `name`, if `caller` may use it.
fn find(
    pull: &Pull,
    name: &str,
    caller: SessionId,
    cx: &Context<'_>,
) -> Result<SessionId, Refusal> {
    if name.len() > MAX_NAME {
        return Err(Refusal::invalid(format!("`mailbox` has at most {MAX_NAME} bytes")));
    }
    pull.find(name, caller, cx)
}

/// The most events of one reply. A request may ask for more than it can get.
struct Max(usize);

impl Default for Max {
    fn default() -> Self {
        Self(DEFAULT_MAX)
    }
}

impl<'a> Deserialize<'a> for Max {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        let capped = |max: usize| (max > 0).then(|| Self(max.min(MAX_EVENTS)));
        convert(json, "a whole number above zero", capped)
    }
}

#[derive(Deserialize)]
struct PollRequest {
    mailbox: String,
    max: Option<Max>,
    wait: Option<Span>,
    after: Option<Cursor>,
    cursors: Option<bool>,
}

fn poll(pull: &mut Pull, request: PollRequest, caller: SessionId, cx: &mut Context<'_>) -> Reply {
    let poll = Poll {
        max: request.max.unwrap_or_default().0,
        wait: request.wait.map_or(Ok(Duration::ZERO), |wait| wait.within("wait", WAITS))?,
        after: request.after,
        lists_cursors: request.cursors.unwrap_or(false),
    };
    pull.poll(find(pull, &request.mailbox, caller, cx)?, caller, &poll, cx)?;
    Ok(done())
}

#[derive(Deserialize)]
struct Ack {
    mailbox: String,
    cursor: Cursor,
}

fn acknowledge(pull: &mut Pull, request: Ack, caller: SessionId, cx: &mut Context<'_>) -> Reply {
    let session = find(pull, &request.mailbox, caller, cx)?;
    if let Some(mailbox) = pull.mailboxes.get_mut(&session) {
        mailbox.acknowledge(request.cursor, cx)?;
    }
    pull.touch(session, cx);
    pull.sweep(session, cx);
    Ok(done())
}

#[derive(Deserialize)]
struct Start {
    mailbox: String,
    max: Option<Max>,
    every: Span,
}

fn start(pull: &mut Pull, request: Start, caller: SessionId, cx: &mut Context<'_>) -> Reply {
    let session = find(pull, &request.mailbox, caller, cx)?;
    let every = request.every.within("every", INTERVALS)?;
    pull.start(session, caller, request.max.unwrap_or_default().0, every, cx)?;
    pull.touch(session, cx);
    Ok(done())
}

#[derive(Deserialize)]
struct Stop {
    mailbox: String,
}

fn stop(pull: &mut Pull, request: Stop, caller: SessionId, cx: &mut Context<'_>) -> Reply {
    pull.stop(find(pull, &request.mailbox, caller, cx)?, cx);
    Ok(done())
}

#[derive(Deserialize)]
struct Delete {
    mailbox: String,
    subscription: Option<String>,
}

fn delete(pull: &mut Pull, request: Delete, caller: SessionId, cx: &mut Context<'_>) -> Reply {
    let session = find(pull, &request.mailbox, caller, cx)?;
    match request.subscription {
        None => pull.delete(session, "was deleted", cx),
        Some(name) if pull.forget_subscription(session, &name, cx) => {
            cx.unsubscribe(session, &name)
        }
        Some(_) => return Err(Refusal::invalid("the mailbox has no such subscription")),
    }
    Ok(done())
}

#[derive(Deserialize)]
struct List {
    mailbox: Option<String>,
    after: Option<String>,
}

#[derive(Serialize)]
struct Subscriptions {
    subscriptions: Items,
    more: bool,
}

/// Lists the caller's mailboxes, or the subscriptions of the one that is named.
fn list(pull: &mut Pull, request: List, caller: SessionId, cx: &mut Context<'_>) -> Reply {
    let Some(name) = &request.mailbox else {
        let (Pull { lists, names, mailboxes, .. }, list) =
            (pull, MailboxList::after(request.after));
        return lists.begin(
            caller,
            list,
            |it, caller, cx| it.go_on(names, mailboxes, caller, cx),
            cx,
        );
    };
    let from = request.after.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
    let holders = &pull.mailboxes[&find(pull, name, caller, cx)?].holders;
    let (subscriptions, more) =
        page_of(holders.range::<str, _>((from, Bound::Unbounded)).map(|it| &**it.0));
    Ok(to_json(&Subscriptions { subscriptions, more }))
}

/// As many items as a reply has room for, and whether there are more.
fn page_of(mut items: impl Iterator<Item: Serialize>) -> (Items, bool) {
    let mut page = Items::default();
    while page.size() < MAX_REPLY_SIZE
        && let Some(item) = items.next()
    {
        page.push(to_raw(&item));
    }
    (page, items.next().is_some())
}
