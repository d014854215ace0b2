//! The `mailbox.*` commands: reading their requests, and writing the short replies.

use std::fmt::Write;
use std::ops::{Bound, RangeInclusive};
use std::time::Duration;

use super::MAX_NAME;
use super::cursor::Cursor;
use super::office::Office;
use super::readers::{MAX_REPLY_SIZE, Poll};
use crate::features::common::request::{Members, missing};
use crate::plugin::{Context, Reply};
use crate::storage::Extent;
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, write_string};
use crate::types::refusal::Refusal;

const DEFAULT_MAX: usize = 100;
const MAX_EVENTS: usize = 1000;
const WAITS: RangeInclusive<Duration> = Duration::ZERO..=Duration::from_secs(300);
const INTERVALS: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(86_400);
const DONE: &str = "{}";

type Handler = fn(&mut Office, &Request<'_>, &mut Context<'_>) -> Reply;

/// Each command, and the members that its request may have beside `id`.
const COMMANDS: &[(&str, &[&str], Handler)] = &[
    ("mailbox.poll", &["mailbox", "max", "wait", "after", "cursors"], poll),
    ("mailbox.ack", &["mailbox", "cursor"], acknowledge),
    ("mailbox.list", &["mailbox", "after"], list),
    ("mailbox.delete", &["mailbox", "subscription"], delete),
    ("mailbox.start", &["mailbox", "max", "every"], start),
    ("mailbox.stop", &["mailbox"], stop),
];

struct Request<'a> {
    members: Members<'a>,
    caller: SessionId,
}

impl Request<'_> {
    fn max(&self) -> Result<usize, Refusal> {
        let max = self.members.get("max").map_or(Some(DEFAULT_MAX), |json| json.parse().ok());
        let max = max.filter(|max| *max > 0).map(|max| max.min(MAX_EVENTS));
        max.ok_or_else(|| Refusal::invalid("`max` must be a whole number above zero"))
    }

    fn cursor(&self, name: &str) -> Result<Option<Cursor>, Refusal> {
        let wrong = || Refusal::invalid(format!("`{name}` is none that a poll gave"));
        self.members.text(name)?.map(|text| Cursor::parse(&text).ok_or_else(wrong)).transpose()
    }

    /// The mailbox session of the mailbox that it names.
    fn keeper(&self, office: &Office, cx: &Context<'_>) -> Result<SessionId, Refusal> {
        let name = self.members.required_text("mailbox")?;
        if name.len() > MAX_NAME {
            return Err(Refusal::invalid(format!("`mailbox` has at most {MAX_NAME} bytes")));
        }
        office.find(&name, self.caller, cx)
    }
}

impl Office {
    pub fn call(
        &mut self,
        name: &str,
        members: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let (_, known, handler) = COMMANDS.iter().find(|command| command.0 == name)?;
        let members = Members::of(name, known, members);
        Some(members.and_then(|members| handler(self, &Request { members, caller }, cx)))
    }
}

fn poll(office: &mut Office, request: &Request<'_>, cx: &mut Context<'_>) -> Reply {
    let (max, wait) =
        (request.max()?, request.members.duration_in("wait", WAITS)?.unwrap_or_default());
    let (after, lists_cursors) = (request.cursor("after")?, request.members.switch("cursors")?);
    let poll = Poll { max, wait, after, lists_cursors };
    office.poll(request.keeper(office, cx)?, request.caller, &poll, cx)?;
    Ok(DONE.to_owned())
}

fn acknowledge(office: &mut Office, request: &Request<'_>, cx: &mut Context<'_>) -> Reply {
    let keeper = request.keeper(office, cx)?;
    let cursor = request.cursor("cursor")?.ok_or_else(|| missing("cursor"))?;
    if let Some(mailbox) = office.mailboxes.get_mut(&keeper) {
        mailbox.acknowledge(cursor, cx)?;
    }
    office.touch(keeper, cx);
    office.sweep(keeper, cx);
    Ok(DONE.to_owned())
}

fn start(office: &mut Office, request: &Request<'_>, cx: &mut Context<'_>) -> Reply {
    let keeper = request.keeper(office, cx)?;
    let every = request.members.duration_in("every", INTERVALS)?.ok_or_else(|| missing("every"))?;
    office.start(keeper, request.caller, request.max()?, every, cx)?;
    office.touch(keeper, cx);
    Ok(DONE.to_owned())
}

fn stop(office: &mut Office, request: &Request<'_>, cx: &mut Context<'_>) -> Reply {
    office.stop(request.keeper(office, cx)?, cx);
    Ok(DONE.to_owned())
}

fn delete(office: &mut Office, request: &Request<'_>, cx: &mut Context<'_>) -> Reply {
    let keeper = request.keeper(office, cx)?;
    match request.members.text("subscription")? {
        None => office.delete(keeper, "was deleted", cx),
        Some(name) if office.forget_subscription(keeper, &name, cx) => {
            cx.unsubscribe(keeper, &name)
        }
        Some(_) => return Err(Refusal::invalid("the mailbox has no such subscription")),
    }
    Ok(DONE.to_owned())
}

/// Lists the caller's mailboxes, or the subscriptions of the one that is named.
fn list(office: &mut Office, request: &Request<'_>, cx: &mut Context<'_>) -> Reply {
    let after = request.members.text("after")?;
    let range = (after.as_deref().map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
    if request.members.get("mailbox").is_some() {
        let mailbox = &office.mailboxes[&request.keeper(office, cx)?];
        let names = mailbox.holders.range::<str, _>(range).map(|(name, _)| &**name);
        return Ok(page_of("subscriptions", names, write_string));
    }
    let caller = cx.session(request.caller).identity();
    let all = office.names.range::<str, _>(range).map(|(_, keeper)| &office.mailboxes[keeper]);
    Ok(page_of("mailboxes", all.filter(|it| it.is_open_to(caller, cx)), |json, mailbox| {
        json.push_str(r#"{"mailbox":"#);
        write_string(json, &mailbox.ledger.name);
        let (Extent { count, bytes, .. }, lost) = (mailbox.extent(), mailbox.lost());
        _ = write!(json, r#","events":{count},"bytes":{bytes},"lost":{lost}"#);
        _ = write!(json, r#","subscriptions":{}}}"#, mailbox.holders.len());
    }))
}

/// `{"NAME": [item, …], "more": false}`, with as many items as a reply has room for.
fn page_of<T>(
    name: &str,
    items: impl Iterator<Item = T>,
    write: impl Fn(&mut String, T),
) -> String {
    let (mut json, mut items) = (format!(r#"{{"{name}":["#), items.enumerate());
    while json.len() < MAX_REPLY_SIZE
        && let Some((position, item)) = items.next()
    {
        json.push_str(if position == 0 { "" } else { "," });
        write(&mut json, item);
    }
    _ = write!(json, r#"],"more":{}}}"#, items.next().is_some());
    json
}
