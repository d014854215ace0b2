//! Reading the log for one session or one shared group, a page at a time, through a consumer.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, timeout};

use super::api::{ANSWER_WITHIN, Api, Outcome, damage, nanos};
use super::consumer::{self, Consumer, Delivery, SILENT_AFTER, gap};
use super::failure::{Code, Failure};
use super::pending_acks::{PendingAcks, REDELIVER_AFTER};
use super::readers::members_of;
use super::streams::{LOG, in_log};
use super::takeover::{Permit, Permits};
use super::worker::Report;
use crate::features::nats::thread::Reporter;
use crate::storage::StoreError;

const SESSION_PAGE: u64 = 256;
/// Small, so that a group's brokers all get some.
const GROUP_PAGE: u64 = 32;
const GROUP_MAX_PENDING: u64 = 1 << 16;
/// So many sessions' consumers are made at once. Writes would wait behind more.
pub(super) const OPENINGS_AT_ONCE: usize = 32;
/// One that takes longer may have been put on a server that is gone, and makes way.
const OPENING_TAKES: Duration = Duration::from_millis(500);
/// So that a quiet session's next event is not looked for from far behind.
const MOVE_ON_EVERY: Duration = Duration::from_secs(600);

/// Numbers one reading, from when it is ordered until it is no longer wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RunId(pub u64);

pub(super) enum Reader {
    /// The last event that it has had, by its sequence number, and its name for messages.
    Session { cursor: u64, name: String },
    /// The consumer that all brokers share.
    Group { name: String },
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
    /// A group must get these again.
    Again(Vec<u64>),
}

/// The log's end, and up to where before that nothing follows `cursor` under `filter`.
pub(super) async fn look_ahead(api: &Api, read: Option<(String, u64)>) -> Outcome<(u64, u64)> {
    let end = api.state(LOG).await?.last;
    let Some((filter, cursor)) = read else { return Ok((end, end)) };
    let next = api.next(LOG, &in_log(&filter), cursor).await?;
    Ok((end, next.map_or(end, |next| end.min(next.sequence - 1)).max(cursor)))
}

/// Tells a broker that asks that a group has a connected member here.
async fn vouch_for(api: &Api, group: Option<String>) {
    if let Some(group) = group
        && let Ok(mut questions) = api.0.subscribe(members_of(&group)).await
    {
        while let Some(question) = questions.next().await {
            if let Some(reply) = question.reply {
                _ = api.0.publish(reply, Bytes::new()).await;
            }
        }
    }
    std::future::pending().await
}

/// Makes a group's consumer, or notes a new use of it.
async fn open_group(api: &Api, name: &str, filter: &str) -> Result<Value, Failure> {
    // Each use leaves another description, by which brokers tell how long there has been none.
    let mut request = json!({"stream_name": LOG, "config": {
        "filter_subject": filter, "durable_name": name, "deliver_policy": "new",
        "ack_policy": "explicit", "ack_wait": nanos(REDELIVER_AFTER),
        "max_ack_pending": GROUP_MAX_PENDING, "description": api.0.new_inbox(),
    }});
    let subject = format!("CONSUMER.DURABLE.CREATE.{LOG}.{name}");
    match api.call(&subject, request.clone()).await {
        Err(Failure::Refused(Code::TOO_MANY_PENDING_ACKS, _)) => {
            // The server then takes its own limit.
            request["config"]["max_ack_pending"] = 0.into();
            api.call(&subject, request).await
        }
        made => made,
    }
}

/// Why a consumer is given up.
enum End {
    Unwanted,
    /// With the permit to open the next.
    Silent(Permit),
}

/// A silent consumer is listened to until another can be opened. A server that is only busy would
/// otherwise be asked to replace thousands, and fall further behind.
async fn permit_to_replace(openings: &Permits) -> Permit {
    sleep(SILENT_AFTER).await;
    openings.acquire().await
}

/// Keeps `permit` while a consumer is being opened, but not for long.
async fn with_permit<T>(permit: Option<Permit>, opening: impl Future<Output = T>) -> T {
    let mut opening = pin!(opening);
    let early = timeout(OPENING_TAKES, &mut opening).await;
    drop(permit);
    match early {
        Ok(opened) => opened,
        Err(_) => opening.await,
    }
}

impl Run {
    pub async fn pump(self, api: &Api, openings: &Permits, reporter: &Reporter<Report>) {
        let group =
            if let Reader::Group { name } = &self.reader { Some(name.clone()) } else { None };
        tokio::select! {
            () = self.read(api, openings, reporter) => {}
            () = vouch_for(api, group) => {}
        }
    }

    async fn read(mut self, api: &Api, openings: &Permits, reporter: &Reporter<Report>) {
        let (mut has_warned, mut pending_acks) = (false, PendingAcks::default());
        let (is_session, mut permit) = (matches!(self.reader, Reader::Session { .. }), None);
        loop {
            if is_session && permit.is_none() && !self.progress.is_closed() {
                permit = Some(openings.acquire().await);
            }
            if self.progress.is_closed() {
                break;
            }
            let outcome = match with_permit(permit.take(), self.open(api, &mut has_warned)).await {
                Ok(Some((mut consumer, is_waiting))) => {
                    let outcome = self
                        .consume(
                            api,
                            openings,
                            reporter,
                            (&mut consumer, is_waiting),
                            &mut pending_acks,
                        )
                        .await;
                    if is_session {
                        consumer::delete(api, LOG, &consumer.name).await;
                    }
                    outcome
                }
                Ok(None) => {
                    reporter.report(Report::LogGone(self.id));
                    while self.progress.recv().await.is_some() {}
                    Ok(End::Unwanted)
                }
                Err(error) => Err(error),
            };
            match outcome {
                Ok(End::Unwanted) => {}
                Ok(End::Silent(next)) => {
                    log::debug!(
                        "jetstream: reading the log for {:?} again: no answer",
                        self.filter
                    );
                    permit = Some(next);
                }
                Err(error) => {
                    log::debug!("jetstream: reading the log for {:?} again: {error}", self.filter);
                    sleep(ANSWER_WITHIN / 4).await;
                }
            }
        }
        drop(permit);
        while pending_acks.attend(api, &mut self.progress).await {}
        pending_acks.give_back(api).await;
    }

    /// Gives a consumer and whether anything is waiting in it, unless the log is another.
    async fn open(&self, api: &Api, has_warned: &mut bool) -> Outcome<Option<(Consumer, bool)>> {
        let filter = in_log(&self.filter);
        let (made, batch) = match &self.reader {
            Reader::Session { cursor, name } => {
                let log = api.state(LOG).await?;
                if log.last < *cursor {
                    log::error!("{name} loses its session, since NATS has lost the log");
                    return Ok(None);
                }
                let may_have_lost = log.has_limits && log.first > cursor + 1;
                if may_have_lost && !std::mem::replace(has_warned, true) {
                    log::warn!(
                        "{name} may have lost events to `jetstream.max-age`, or a limit of {LOG}"
                    );
                }
                let config = json!({
                    "filter_subject": filter, "deliver_policy": "by_start_sequence",
                    "opt_start_seq": cursor + 1,
                });
                (consumer::create(api, LOG, config).await, SESSION_PAGE)
            }
            Reader::Group { name } => (open_group(api, name, &filter).await, GROUP_PAGE),
        };
        let made = made.map_err(StoreError::from).inspect_err(|error| {
            if !std::mem::replace(has_warned, true) {
                log::error!("events on {:?} are delayed: {error}", self.filter);
            }
        })?;
        let is_waiting =
            made["num_pending"].as_u64() > Some(0) && matches!(self.reader, Reader::Session { .. });
        Ok(Some((Consumer::attach(api, &made, batch).await?, is_waiting)))
    }

    /// Goes on until the run or the consumer ends.
    async fn consume(
        &mut self,
        api: &Api,
        openings: &Permits,
        reporter: &Reporter<Report>,
        (consumer, is_waiting): (&mut Consumer, bool),
        pending_acks: &mut PendingAcks,
    ) -> Outcome<End> {
        // An empty first page says that there is nothing to catch up with.
        let (mut must_report, mut reported_at) = (!is_waiting, Instant::now());
        let (mut delivered, mut has_reported) = (0, false);
        loop {
            let messages = match std::mem::take(&mut must_report) {
                true => Vec::new(),
                false => tokio::select! {
                    biased;
                    messages = consumer.fetch(api) => match messages? {
                        // What was waiting may have been trimmed, as not for this session after all.
                        none if none.is_empty() && !has_reported => none,
                        none if none.is_empty() && reported_at.elapsed() < MOVE_ON_EVERY => continue,
                        messages => messages,
                    },
                    _ = pending_acks.attend(api, &mut self.progress) => return Ok(End::Unwanted),
                    permit = permit_to_replace(openings) => return Ok(End::Silent(permit)),
                },
            };
            let mut page = Vec::new();
            for message in messages {
                let Delivery { sequence, number, .. } =
                    Delivery::of(&message).ok_or_else(damage)?;
                delivered += 1;
                let is_new = match self.reader {
                    Reader::Session { .. } if number != delivered => return Err(gap()),
                    Reader::Session { cursor, .. } => sequence > cursor,
                    Reader::Group { .. } => pending_acks.add(sequence, message.reply),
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
            (reported_at, has_reported) = (Instant::now(), true);
            if !pending_acks.attend(api, &mut self.progress).await {
                return Ok(End::Unwanted);
            }
        }
    }
}
