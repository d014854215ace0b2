//! JetStream's requests, made again for as long as the cluster cannot answer them.
//!
//! They are plain requests of `async-nats`. A journal must tell a lost answer from a lost race, and
//! a feed must notice a lost server within seconds, which needs each status as the server gave it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use async_nats::{Client, HeaderMap, Request};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::failure::{Code, Failure, read_answer};
use crate::storage::StoreError;
use crate::types::time::Time;

pub(super) const ANSWER_WITHIN: Duration = Duration::from_secs(2);
pub(super) const RETRY_AFTER: Duration = Duration::from_millis(100);
/// Longer than an election takes.
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);
/// So many messages and bytes may await their acknowledgement. A server drops what overfills its
/// own queue, which would cost the order.
const WINDOW: usize = 1024;
const WINDOW_BYTES: usize = 8 << 20;
/// The pages of a listing overlap by so many names, since names may go while it is read.
const OVERLAP: usize = 256;

pub(super) type Outcome<T> = Result<T, StoreError>;

/// A message of a stream.
pub(super) struct Stored {
    pub sequence: u64,
    pub body: Vec<u8>,
}

/// A stream, as its leader has it.
pub(super) struct State {
    /// The sequence numbers of its first and last message.
    pub first: u64,
    pub last: u64,
    /// When the first was stored, if it has any.
    pub first_time: Option<Time>,
    pub bytes: u64,
    /// Whether the server removes messages by their age, size or number.
    pub has_limits: bool,
    leader: Value,
}

impl State {
    /// Fails if the leader has changed, since a new one may answer before it has caught up.
    pub fn check_follows(&self, earlier: &Self) -> Outcome<()> {
        let follows = self.leader == earlier.leader && self.last >= earlier.last;
        follows.then_some(()).ok_or_else(|| StoreError::Failed("a stream has a new leader".into()))
    }
}

/// Says in the log why a write has made no progress for long.
struct Stall(Instant);

impl Stall {
    fn new() -> Self {
        Self(Instant::now())
    }

    async fn pause(&mut self, why: &str) {
        if self.0.elapsed() >= GIVE_UP_AFTER {
            log::error!(
                "acknowledgements wait for JetStream: {why}. If NATS has lost its data, restart \
                 the brokers"
            );
            *self = Self::new();
        }
        sleep(RETRY_AFTER).await;
    }
}

#[derive(Clone)]
pub(super) struct Api(pub Client);

impl Api {
    /// Asks once.
    pub async fn attempt(
        &self,
        subject: String,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Value, Failure> {
        let request = Request::new().headers(headers).payload(body).timeout(None);
        match timeout(ANSWER_WITHIN, self.0.send_request(subject, request)).await {
            Ok(Ok(answer)) => read_answer(&answer.payload),
            Ok(Err(error)) => Err(Failure::Unavailable(error.to_string())),
            Err(_) => Err(Failure::Unavailable("no server answers".to_owned())),
        }
    }

    /// Asks other brokers, and gives the first answer if any is there to give one.
    pub async fn ask(&self, subject: String, body: Bytes) -> Option<Bytes> {
        let asking = self.0.send_request(subject, Request::new().payload(body).timeout(None));
        Some(timeout(ANSWER_WITHIN, asking).await.ok()?.ok()?.payload)
    }

    /// Makes the request `$JS.API.name`, which must do no harm if it is repeated.
    pub async fn call(&self, name: &str, body: Value) -> Result<Value, Failure> {
        let (body, end) = (Bytes::from(body.to_string()), Instant::now() + GIVE_UP_AFTER);
        loop {
            match self.attempt(format!("$JS.API.{name}"), HeaderMap::new(), body.clone()).await {
                Err(Failure::Unavailable(_)) if Instant::now() < end => sleep(RETRY_AFTER).await,
                answer => return answer,
            }
        }
    }

    async fn get(&self, stream: &str, which: Value) -> Outcome<Option<Stored>> {
        let answer = match self.call(&format!("STREAM.MSG.GET.{stream}"), which).await {
            Err(Failure::Refused(Code::NO_MESSAGE, _)) => return Ok(None),
            answer => answer?,
        };
        let body = BASE64.decode(answer["message"]["data"].as_str().unwrap_or_default()).ok();
        let stored = answer["message"]["seq"]
            .as_u64()
            .zip(body)
            .map(|(sequence, body)| Stored { sequence, body });
        stored.map(Some).ok_or_else(damage)
    }

    /// The last message on a subject, as the stream's leader has it.
    pub async fn last(&self, stream: &str, subject: &str) -> Outcome<Option<Stored>> {
        self.get(stream, json!({"last_by_subj": subject})).await
    }

    /// By how many milliseconds this machine's clock is ahead of the server's, going by a message
    /// that has just been written on `subject`.
    pub async fn clock_lead(&self, stream: &str, subject: &str) -> Outcome<i64> {
        let request = json!({"last_by_subj": subject});
        let answer = self.call(&format!("STREAM.MSG.GET.{stream}"), request).await?;
        let written = time_of(&answer["message"]["time"]).ok_or_else(damage)?;
        Ok(Time::of(SystemTime::now()).millis_since(written))
    }

    /// The first that matches `filter` and comes `after` this sequence number.
    pub async fn next(&self, stream: &str, filter: &str, after: u64) -> Outcome<Option<Stored>> {
        self.get(stream, json!({"next_by_subj": filter, "seq": after + 1})).await
    }

    async fn info(&self, stream: &str, request: Value) -> Outcome<Value> {
        loop {
            let info = self.call(&format!("STREAM.INFO.{stream}"), request.clone()).await?;
            // While there is no leader, any server answers, and may be behind.
            if info["cluster"].is_null() || info["cluster"]["leader"].is_string() {
                return Ok(info);
            }
            sleep(RETRY_AFTER).await;
        }
    }

    pub async fn state(&self, stream: &str) -> Outcome<State> {
        let info = self.info(stream, json!({})).await?;
        let number = |key| info["state"][key].as_u64().ok_or_else(damage);
        let is_set = |key| info["config"][key].as_i64() > Some(0);
        let has_messages = number("messages")? > 0;
        Ok(State {
            first: number("first_seq")?,
            last: number("last_seq")?,
            first_time: time_of(&info["state"]["first_ts"]).filter(|_| has_messages),
            bytes: number("bytes")?,
            has_limits: ["max_age", "max_bytes", "max_msgs"].into_iter().any(is_set),
            leader: info["cluster"]["leader"].clone(),
        })
    }

    /// The subjects that match `filter` and have messages, and how many.
    pub async fn subjects(&self, stream: &str, filter: &str) -> Outcome<BTreeMap<String, u64>> {
        list(async |offset| {
            let request = json!({"subjects_filter": filter, "offset": offset});
            let info = self.info(stream, request).await?;
            let page = info["state"]["subjects"].as_object().into_iter().flatten();
            let page = page.map(|(it, count)| (it.clone(), count.as_u64().unwrap_or_default()));
            Ok((page.collect(), info["total"].as_u64().unwrap_or_default()))
        })
        .await
    }

    /// The names of a stream's consumers.
    pub async fn consumers(&self, stream: &str) -> Outcome<Vec<String>> {
        let all = list(async |offset| {
            let (name, request) = (format!("CONSUMER.NAMES.{stream}"), json!({"offset": offset}));
            let answer = self.call(&name, request).await?;
            let page = answer["consumers"].as_array().into_iter().flatten();
            let page = page.filter_map(|name| Some((name.as_str()?.to_owned(), ())));
            Ok((page.collect(), answer["total"].as_u64().unwrap_or_default()))
        });
        Ok(all.await?.into_keys().collect())
    }

    /// Removes the messages on a subject, or with `""` on any: all, or those `before` a sequence
    /// number.
    pub async fn purge(&self, stream: &str, subject: &str, before: Option<u64>) -> Outcome<()> {
        // Nothing is before the first, and a server takes that for all.
        if before == Some(1) {
            return Ok(());
        }
        let which = json!({"filter": subject, "seq": before.unwrap_or_default()});
        Ok(self.call(&format!("STREAM.PURGE.{stream}"), which).await.map(drop)?)
    }

    /// Removes all messages on a subject, however long that takes.
    pub async fn clear(&self, stream: &str, subject: &str) {
        let mut stall = Stall::new();
        while let Err(error) = self.purge(stream, subject, None).await {
            stall.pause(&error.to_string()).await;
        }
    }

    /// Stores messages in their order, however long that takes. `id` is unique to the call, and
    /// keeps a message that is sent again from being stored twice.
    pub async fn store_all(&self, id: &str, messages: Vec<(String, Bytes)>) -> Outcome<()> {
        let mut pending = Vec::from_iter(messages.into_iter().enumerate());
        let mut stall = Stall::new();
        while !pending.is_empty() {
            let mut bytes = 0;
            let window = pending.iter().take(WINDOW).take_while(|(_, (_, body))| {
                bytes += body.len();
                bytes - body.len() < WINDOW_BYTES
            });
            let answers = self.offer(id, &pending[..window.count()]).await?;
            if answers.contains(&Ok(())) {
                stall = Stall::new();
            }
            if let Some(Err(why)) = answers.iter().find(|it| it.is_err()) {
                stall.pause(why).await;
            }
            let mut answers = answers.into_iter();
            pending.retain(|_| answers.next() != Some(Ok(())));
        }
        Ok(())
    }

    /// Sends each once, and says for each that it is stored, or why that is not known.
    async fn offer(
        &self,
        id: &str,
        messages: &[(usize, (String, Bytes))],
    ) -> Outcome<Vec<Result<(), Cow<'static, str>>>> {
        let failed =
            |error: &dyn std::fmt::Display| StoreError::Failed(format!("JetStream: {error}"));
        let inbox = self.0.new_inbox();
        let mut answers = self.0.subscribe(format!("{inbox}.*")).await.map_err(|it| failed(&it))?;
        for (position, (number, (subject, body))) in messages.iter().enumerate() {
            let (reply, headers) = (
                format!("{inbox}.{position}"),
                header("Nats-Msg-Id", format_args!("{id}.{number}")),
            );
            let sent = self.0.publish_with_reply_and_headers(
                subject.clone(),
                reply,
                headers,
                body.clone(),
            );
            sent.await.map_err(|it| failed(&it))?;
        }
        let mut stored = vec![Err("no stream answers".into()); messages.len()];
        for _ in messages {
            let Ok(Some(answer)) = timeout(ANSWER_WITHIN, answers.next()).await else { break };
            let position =
                answer.subject.rsplit('.').next().and_then(|it| it.parse::<usize>().ok());
            match (read_answer(&answer.payload), position.and_then(|it| stored.get_mut(it))) {
                // Without a number, it is the duplicate of one that is still being replicated.
                (Ok(ack), Some(stored)) if ack["seq"].as_u64() > Some(0) => *stored = Ok(()),
                (Err(refusal @ Failure::Refused(code, _)), _) if code.rejects_message() => {
                    return Err(refusal.into());
                }
                (Err(failure), Some(stored)) => *stored = Err(failure.into_reason().into()),
                _ => {}
            }
        }
        Ok(stored)
    }

    /// Appends to a subject whose last message must be `after`, or with zero, that must have none.
    /// Gives its sequence number, or `None` if somebody else has appended. `body` must be unique.
    pub async fn append(
        &self,
        stream: &str,
        subject: &str,
        after: u64,
        body: Bytes,
    ) -> Option<u64> {
        let mut stall = Stall::new();
        loop {
            let answer =
                self.attempt(subject.to_owned(), self.only_after(after), body.clone()).await;
            let why = match answer {
                Ok(ack) if ack["duplicate"] == true => "another write was first".to_owned(),
                Ok(ack) => match ack["seq"].as_u64() {
                    Some(sequence @ 1..) => return Some(sequence),
                    _ => "no stream answers".to_owned(),
                },
                Err(failure) => failure.into_reason(),
            };
            // This attempt or an earlier one may have succeeded, whatever the answer.
            match self.last(stream, subject).await {
                Ok(Some(last)) if last.body == body => return Some(last.sequence),
                Ok(last) if last.as_ref().map_or(0, |it| it.sequence) != after => return None,
                _ => stall.pause(&why).await,
            }
        }
    }

    /// The headers of a message that must be the next on its subject `after` this sequence number.
    fn only_after(&self, after: u64) -> HeaderMap {
        let mut headers = header("Nats-Expected-Last-Subject-Sequence", after);
        // A cluster of early 2.9 servers checks any number but zero only before it replicates, so it
        // stores all rivals that are under way together. It does check ids afterwards.
        if after > 0 && self.0.server_info().version.starts_with("2.9.") {
            headers.insert("Nats-Msg-Id", format!("after.{after}").as_str());
        }
        headers
    }
}

/// Joins the pages of a sorted listing. `page` gives the one at an offset, and the total. A name
/// that is there all the while is never missed.
async fn list<T>(
    page: impl AsyncFn(usize) -> Outcome<(BTreeMap<String, T>, u64)>,
) -> Outcome<BTreeMap<String, T>> {
    let (mut all, mut offset) = (BTreeMap::new(), 0);
    loop {
        let (mut names, total) = page(offset).await?;
        let joins = names.keys().next().is_some_and(|first| Some(first) <= all.keys().next_back());
        if offset > 0 && !joins {
            offset = offset.saturating_sub(OVERLAP);
            continue;
        }
        let count = names.len();
        all.append(&mut names);
        if count == 0 || (offset + count) as u64 >= total {
            return Ok(all);
        }
        offset += count - OVERLAP.min(count / 2);
    }
}

fn time_of(text: &Value) -> Option<Time> {
    humantime::parse_rfc3339(text.as_str()?).ok().map(Time::of)
}

/// A duration as JetStream takes it.
pub(super) fn nanos(span: Duration) -> i64 {
    i64::try_from(span.as_nanos()).unwrap_or(i64::MAX)
}

fn header(name: &'static str, value: impl std::fmt::Display) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(
        async_nats::HeaderName::from_static(name),
        async_nats::HeaderValue::from_lossy(&value.to_string()),
    );
    headers
}

pub(super) fn damage() -> StoreError {
    StoreError::Failed("JetStream holds something that this broker cannot read".to_owned())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::FutureExt;

    use super::list;

    #[test]
    fn a_listing_misses_no_name_though_others_go_while_it_is_read() {
        let first = Cell::new(0);
        let all = list(async |offset| {
            let names = first.replace(900)..5000;
            let page = names.clone().skip(offset).take(1024).map(|it| (format!("{it:04}"), ()));
            Ok((page.collect(), names.len() as u64))
        });
        assert_eq!(all.now_or_never().unwrap().unwrap().len(), 5000);
    }
}
