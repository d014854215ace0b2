//! Reading the log for one session or one shared group, a page at a time, through a consumer.

use std::time::Duration;

use async_nats::{Message, StatusCode, Subscriber};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, timeout};

use super::api::{ANSWER_WITHIN, Api, Outcome, damage};
use super::owed::{Owed, REDELIVER_AFTER};
use super::streams::{LOG, in_log};
use super::worker::Report;
use crate::features::nats::thread::Reporter;
use crate::plugin::StoreError;

/// How long one request for messages stands. A consumer that is silent for longer is lost.
const POLL_FOR: Duration = Duration::from_secs(4);
const SESSION_PAGE: u64 = 256;
/// Small, so that a group's brokers all get some.
const GROUP_PAGE: u64 = 32;
const PAGE_BYTES: usize = 4 << 20;
const FORGET_AFTER: Duration = Duration::from_secs(30);
/// So that the place of a quiet session does not fall off the log.
const MOVE_ON_EVERY: Duration = Duration::from_secs(600);

/// Numbers one reading, from when it is ordered until it is no longer wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RunId(pub u64);

pub(super) enum Reader {
    /// What it has had, by the log's sequence numbers, and what the log calls it.
    Session { cursor: u64, name: String },
    /// The consumer that all brokers share, and how long it outlives their use.
    Group { name: String, expiry: Duration },
}

pub(super) struct Run {
    pub id: RunId,
    /// A topic filter.
    pub filter: String,
    pub reader: Reader,
    /// It is closed to end the run.
    pub progress: UnboundedReceiver<Progress>,
}

/// What has become of the pages.
pub(super) enum Progress {
    /// The last is handed over.
    WantsMore,
    /// A group is done with these events.
    Done(Vec<u64>),
}

/// The log's end, and up to where before that nothing follows `cursor` under `filter`.
pub(super) async fn look_ahead(api: &Api, read: Option<(String, u64)>) -> Outcome<(u64, u64)> {
    let (_, end) = api.span(LOG).await?;
    let Some((filter, cursor)) = read else { return Ok((end, end)) };
    let next = api.next(LOG, &in_log(&filter), cursor).await?;
    Ok((end, next.map_or(end, |next| end.min(next.sequence - 1)).max(cursor)))
}

fn lost(why: &dyn std::fmt::Display) -> StoreError {
    StoreError::Failed(why.to_string())
}

fn gap() -> StoreError {
    lost(&"a delivery is missing")
}

/// The sequence numbers of a delivery, in the log and in its consumer.
fn numbers_of(message: &Message) -> Option<(u64, u64)> {
    let tokens = Vec::from_iter(message.reply.as_ref()?.split('.'));
    // Later servers put a domain and an account in front.
    let at = if tokens.len() == 9 { 5 } else { 7 };
    Some((tokens.get(at)?.parse().ok()?, tokens.get(at + 1)?.parse().ok()?))
}

struct Consumer {
    name: String,
    inbox: String,
    messages: Subscriber,
    /// How many more the standing request may bring.
    outstanding: u64,
    delivered: u64,
}

impl Run {
    pub async fn pump(mut self, api: Api, reporter: Reporter<Report>) {
        let (mut has_warned, mut owed) = (false, Owed::default());
        while !self.progress.is_closed() {
            let mut name = None;
            let consumed = self.consume(&api, &reporter, &mut name, &mut has_warned, &mut owed);
            if let Err(error) = consumed.await {
                log::debug!("jetstream: reading the log for {:?} again: {error}", self.filter);
                sleep(ANSWER_WITHIN / 4).await;
            }
            if let (Reader::Session { .. }, Some(name)) = (&self.reader, name) {
                _ = api
                    .0
                    .publish(format!("$JS.API.CONSUMER.DELETE.{LOG}.{name}"), Bytes::new())
                    .await;
            }
        }
        while owed.attend(&api, &mut self.progress).await {}
        owed.give_back(&api).await;
    }

    /// Gives a consumer and whether anything is waiting in it, unless the log is another.
    async fn open(&self, api: &Api, has_warned: &mut bool) -> Outcome<Option<(Consumer, bool)>> {
        let nanos = |span: Duration| i64::try_from(span.as_nanos()).unwrap_or(i64::MAX);
        let filter = in_log(&self.filter);
        let (request, config) = match &self.reader {
            Reader::Session { cursor, name } => {
                let (first, last) = api.span(LOG).await?;
                if last < *cursor {
                    log::error!("{name} loses its session, since NATS has lost the log");
                    return Ok(None);
                }
                if first > cursor + 1 && !std::mem::replace(has_warned, true) {
                    log::warn!(
                        "{name} may have lost events: see `jetstream.max-age` and `jetstream.max-size`"
                    );
                }
                let config = json!({
                    "filter_subject": filter, "deliver_policy": "by_start_sequence",
                    "opt_start_seq": cursor + 1, "ack_policy": "none", "mem_storage": true,
                    "num_replicas": 1, "inactive_threshold": nanos(FORGET_AFTER),
                });
                (format!("CONSUMER.CREATE.{LOG}"), config)
            }
            Reader::Group { name, expiry } => {
                let config = json!({
                    "filter_subject": filter, "durable_name": name, "deliver_policy": "new",
                    "ack_policy": "explicit", "ack_wait": nanos(REDELIVER_AFTER),
                    "max_ack_pending": 1 << 16, "inactive_threshold": nanos(*expiry),
                });
                (format!("CONSUMER.DURABLE.CREATE.{LOG}.{name}"), config)
            }
        };
        let made = api.call(&request, json!({"stream_name": LOG, "config": config})).await;
        let made = made.map_err(StoreError::from).inspect_err(|error| {
            if !std::mem::replace(has_warned, true) {
                log::error!("events on {:?} are delayed: {error}", self.filter);
            }
        })?;
        let (name, inbox) =
            (made["name"].as_str().ok_or_else(damage)?.to_owned(), api.0.new_inbox());
        let messages = api.0.subscribe(inbox.clone()).await.map_err(|it| lost(&it))?;
        let is_waiting =
            made["num_pending"].as_u64() > Some(0) && matches!(self.reader, Reader::Session { .. });
        Ok(Some((Consumer { name, inbox, messages, outstanding: 0, delivered: 0 }, is_waiting)))
    }

    /// Goes on until the run or the consumer ends.
    async fn consume(
        &mut self,
        api: &Api,
        reporter: &Reporter<Report>,
        name: &mut Option<String>,
        has_warned: &mut bool,
        owed: &mut Owed,
    ) -> Outcome<()> {
        let Some((mut consumer, is_waiting)) = self.open(api, has_warned).await? else {
            reporter.report(Report::LogGone(self.id));
            while self.progress.recv().await.is_some() {}
            return Ok(());
        };
        *name = Some(consumer.name.clone());
        let size = if let Reader::Session { .. } = self.reader { SESSION_PAGE } else { GROUP_PAGE };
        // An empty first page says that there is nothing to catch up with.
        let (mut must_report, mut reported_at) = (!is_waiting, Instant::now());
        loop {
            let messages = match std::mem::take(&mut must_report) {
                true => Vec::new(),
                false => tokio::select! {
                    messages = consumer.fetch(api, size) => match messages? {
                        none if none.is_empty() && reported_at.elapsed() < MOVE_ON_EVERY => continue,
                        messages => messages,
                    },
                    _ = owed.attend(api, &mut self.progress) => return Ok(()),
                },
            };
            let mut page = Vec::new();
            for message in messages {
                let (sequence, delivery) = numbers_of(&message).ok_or_else(damage)?;
                consumer.delivered += 1;
                let is_new = match self.reader {
                    Reader::Session { .. } if delivery != consumer.delivered => return Err(gap()),
                    Reader::Session { cursor, .. } => sequence > cursor,
                    Reader::Group { .. } => owed.add(sequence, message.reply),
                };
                page.extend(is_new.then_some((sequence, message.payload)));
            }
            let mut read_up_to = 0;
            if let Reader::Session { cursor, .. } = &mut self.reader {
                *cursor = match page.last() {
                    Some((last, _)) => *last,
                    None if reported_at.elapsed() < MOVE_ON_EVERY => *cursor,
                    None => look_ahead(api, Some((self.filter.clone(), *cursor))).await?.1,
                };
                read_up_to = *cursor;
            }
            reporter.report(Report::Page { run: self.id, page, read_up_to });
            reported_at = Instant::now();
            if !owed.attend(api, &mut self.progress).await {
                return Ok(());
            }
        }
    }
}

impl Consumer {
    /// Waits for messages, and gives those that are there. A request that ends first gives none.
    async fn fetch(&mut self, api: &Api, size: u64) -> Outcome<Vec<Message>> {
        if self.outstanding == 0 {
            let most = PAGE_BYTES.max(2 * api.0.max_payload());
            let request =
                json!({"batch": size, "max_bytes": most, "expires": POLL_FOR.as_nanos() as u64});
            let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{LOG}.{}", self.name);
            let asking =
                api.0.publish_with_reply(subject, self.inbox.clone(), request.to_string().into());
            asking.await.map_err(|it| lost(&it))?;
            self.outstanding = size;
        }
        let first = timeout(POLL_FOR + ANSWER_WITHIN / 2, self.messages.next()).await;
        let (mut next, mut messages) = (first.map_err(|it| lost(&it))?, Vec::new());
        while let Some(message) = next {
            let why = message.description.as_deref().unwrap_or_default();
            match message.status {
                None => messages.push(message),
                Some(status) if status == StatusCode::TIMEOUT || why.contains("MaxBytes") => {
                    // Without this, the loss of the last delivery would show only with the next.
                    let left =
                        message.headers.as_ref().and_then(|it| it.get("Nats-Pending-Messages"));
                    if left
                        .and_then(|it| it.as_str().parse().ok())
                        .is_some_and(|it: u64| it < self.outstanding)
                    {
                        return Err(gap());
                    }
                    self.outstanding = 1
                }
                Some(status) => return Err(lost(&format_args!("{status} {why}"))),
            }
            self.outstanding = self.outstanding.saturating_sub(1);
            next = self.messages.next().now_or_never().flatten();
        }
        Ok(messages)
    }
}
