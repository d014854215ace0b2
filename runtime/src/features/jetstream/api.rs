//! JetStream's requests, made again for as long as the cluster cannot answer them.
//!
//! They are plain requests of `async-nats`. A journal must tell a lost answer from a lost race, and
//! a feed must notice a lost server within seconds, which needs each status as the server gave it.

use std::time::Duration;

use async_nats::{Client, HeaderMap, Request};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::plugin::StoreError;

pub(super) const ANSWER_WITHIN: Duration = Duration::from_secs(2);
pub(super) const RETRY_AFTER: Duration = Duration::from_millis(100);
/// Longer than an election takes.
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);
/// So many messages may await their acknowledgement.
const WINDOW: usize = 1024;

const NO_MESSAGE: u64 = 10_037;
const NOT_ENABLED: [u64; 2] = [10_039, 10_076];

pub(super) type Outcome<T> = Result<T, StoreError>;

/// A message of a stream.
pub(super) struct Stored {
    pub sequence: u64,
    pub body: Vec<u8>,
}

/// Why a request has failed.
pub(super) enum Failure {
    /// No server can answer now. It may have been carried out.
    Unavailable(String),
    /// With JetStream's own code.
    Refused(u64, String),
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        let (Failure::Unavailable(why) | Failure::Refused(_, why)) = failure;
        Self::Failed(format!("JetStream: {why}"))
    }
}

#[derive(Clone)]
pub(super) struct Api(pub Client);

fn read_answer(body: &[u8]) -> Result<Value, Failure> {
    let answer: Value = serde_json::from_slice(body)
        .map_err(|_| Failure::Unavailable("no stream answers".into()))?;
    let Some(error) = answer.get("error") else { return Ok(answer) };
    let why = error["description"].as_str().unwrap_or_default().escape_debug().to_string();
    match error["err_code"].as_u64().unwrap_or_default() {
        code if error["code"] == 503 && !NOT_ENABLED.contains(&code) => {
            Err(Failure::Unavailable(why))
        }
        code => Err(Failure::Refused(code, why)),
    }
}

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
            Err(Failure::Refused(NO_MESSAGE, _)) => return Ok(None),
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

    /// The first that matches `filter` and comes `after` this sequence number.
    pub async fn next(&self, stream: &str, filter: &str, after: u64) -> Outcome<Option<Stored>> {
        self.get(stream, json!({"next_by_subj": filter, "seq": after + 1})).await
    }

    /// The sequence numbers of its first and last message.
    pub async fn span(&self, stream: &str) -> Outcome<(u64, u64)> {
        loop {
            let info = self.call(&format!("STREAM.INFO.{stream}"), json!({})).await?;
            // While there is no leader, any server answers, and may be behind.
            if info["cluster"].is_null() || info["cluster"]["leader"].is_string() {
                return info["state"]["first_seq"]
                    .as_u64()
                    .zip(info["state"]["last_seq"].as_u64())
                    .ok_or_else(damage);
            }
            sleep(RETRY_AFTER).await;
        }
    }

    /// The subjects that match `filter` and have a message.
    pub async fn subjects(&self, stream: &str, filter: &str) -> Outcome<Vec<String>> {
        let mut all = Vec::new();
        loop {
            let page = json!({"subjects_filter": filter, "offset": all.len()});
            let info = self.call(&format!("STREAM.INFO.{stream}"), page).await?;
            let Some(subjects) = info["state"]["subjects"].as_object() else { return Ok(all) };
            all.extend(subjects.keys().cloned());
            if subjects.is_empty()
                || info["total"].as_u64().is_none_or(|total| all.len() as u64 >= total)
            {
                return Ok(all);
            }
        }
    }

    /// Removes the messages on a subject: all, or those `before` a sequence number.
    pub async fn purge(&self, stream: &str, subject: &str, before: Option<u64>) -> Outcome<()> {
        // Nothing is before the first, and a server takes that for all.
        if before == Some(1) {
            return Ok(());
        }
        let which = json!({"filter": subject, "seq": before.unwrap_or_default()});
        Ok(self.call(&format!("STREAM.PURGE.{stream}"), which).await.map(drop)?)
    }

    /// Stores messages in their order, however long that takes. `id` is unique to the call, and
    /// keeps a message that is sent again from being stored twice.
    pub async fn store_all(&self, id: &str, messages: Vec<(String, Bytes)>) -> Outcome<()> {
        let mut pending = Vec::from_iter(messages.into_iter().enumerate());
        let mut complain_at = Instant::now() + GIVE_UP_AFTER;
        while !pending.is_empty() {
            let count = pending.len().min(WINDOW);
            let stored = self.offer(id, &pending[..count]).await?;
            if stored.contains(&true) {
                complain_at = Instant::now() + GIVE_UP_AFTER;
            } else if complain_at <= Instant::now() {
                log::error!(
                    "acknowledgements wait, since no stream answers: if NATS has lost its data, \
                     restart the brokers"
                );
                complain_at += GIVE_UP_AFTER;
            }
            if stored.contains(&false) {
                sleep(RETRY_AFTER).await;
            }
            let mut stored = stored.into_iter();
            pending.retain(|_| stored.next() != Some(true));
        }
        Ok(())
    }

    /// Sends each once, and says which are known to be stored.
    async fn offer(&self, id: &str, messages: &[(usize, (String, Bytes))]) -> Outcome<Vec<bool>> {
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
        let mut stored = vec![false; messages.len()];
        for _ in messages {
            let Ok(Some(answer)) = timeout(ANSWER_WITHIN, answers.next()).await else { break };
            let position =
                answer.subject.rsplit('.').next().and_then(|it| it.parse::<usize>().ok());
            match (read_answer(&answer.payload), position.and_then(|it| stored.get_mut(it))) {
                (Ok(ack), Some(is_stored)) => *is_stored = ack["seq"].as_u64() > Some(0),
                (Err(refusal @ Failure::Refused(..)), _) => return Err(refusal.into()),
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
        loop {
            let headers = header("Nats-Expected-Last-Subject-Sequence", after);
            if let Ok(ack) = self.attempt(subject.to_owned(), headers, body.clone()).await
                && let Some(sequence @ 1..) = ack["seq"].as_u64()
            {
                return Some(sequence);
            }
            // This attempt or an earlier one may have succeeded, whatever the answer.
            match self.last(stream, subject).await {
                Ok(Some(last)) if last.body == body => return Some(last.sequence),
                Ok(last) if last.as_ref().map_or(0, |it| it.sequence) != after => return None,
                _ => sleep(RETRY_AFTER).await,
            }
        }
    }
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
