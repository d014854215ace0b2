//! Pulling messages from a JetStream consumer, and what each status of the server means for that.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use async_nats::{Message, Subscriber};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};

use super::api::{Api, Outcome, damage, nanos};
use super::failure::Failure;
use crate::storage::StoreError;
use crate::types::time::Time;

/// How long one request for messages stands.
const POLL_FOR: Duration = Duration::from_secs(4);
/// A consumer that is silent for so long may be lost.
pub(super) const SILENT_AFTER: Duration = Duration::from_secs(5);
const PAGE_BYTES: usize = 4 << 20;
/// A server forgets an unused consumer after one to two times this. The thousands of a broker that
/// has died would stall it if they went together.
const FORGET_AFTER: Duration = Duration::from_secs(30);

/// A consumer of a stream.
pub(super) struct Consumer {
    stream: String,
    pub name: String,
    inbox: String,
    messages: Subscriber,
    /// How many messages a request asks for.
    batch: u64,
    /// How many more the standing request may bring.
    outstanding: u64,
}

/// What a message without an event says of the standing request.
#[derive(Debug, PartialEq, Eq)]
enum Status {
    /// Nothing.
    Remark,
    /// It has ended before it was filled.
    Ended,
    /// The consumer is deleted, has another leader or takes no request now.
    Lost,
}

impl Status {
    fn of(code: u16, description: &str) -> Self {
        match (code, description) {
            // A filled request is known by its count, and the next may stand by now.
            (100, _) | (409, "Batch Completed") => Self::Remark,
            (404 | 408, _) | (409, "Message Size Exceeds MaxBytes") => Self::Ended,
            _ => Self::Lost,
        }
    }
}

fn lost(why: &dyn std::fmt::Display) -> StoreError {
    StoreError::Failed(why.to_string())
}

pub(super) fn gap() -> StoreError {
    lost(&"a delivery is missing")
}

/// What a server says of a message that it delivers.
pub(super) struct Delivery {
    /// Its place in the stream.
    pub sequence: u64,
    /// Its place among the consumer's deliveries.
    pub number: u64,
    /// When it was stored.
    pub time: Time,
    /// How many more messages the consumer has.
    pub pending: u64,
}

impl Delivery {
    pub fn of(message: &Message) -> Option<Self> {
        let tokens = Vec::from_iter(message.reply.as_ref()?.split('.'));
        // Later servers put a domain and an account in front.
        let first = if tokens.len() == 9 { 5 } else { 7 };
        let field = |index: usize| tokens.get(first + index)?.parse::<u64>().ok();
        let time = Time::default() + Duration::from_nanos(field(2)?);
        Some(Self { sequence: field(0)?, number: field(1)?, time, pending: field(3)? })
    }
}

/// Makes a consumer that takes no acknowledgements, and that the server forgets once it is unused.
pub(super) async fn create(api: &Api, stream: &str, mut config: Value) -> Result<Value, Failure> {
    config["ack_policy"] = "none".into();
    config["mem_storage"] = true.into();
    config["num_replicas"] = 1.into();
    let spread = FORGET_AFTER * (RandomState::new().hash_one(()) % 1024) as u32 / 1024;
    config["inactive_threshold"] = nanos(FORGET_AFTER + spread).into();
    api.call(&format!("CONSUMER.CREATE.{stream}"), json!({"stream_name": stream, "config": config}))
        .await
}

/// Spares the server the wait until it would forget a consumer.
pub(super) async fn delete(api: &Api, stream: &str, name: &str) {
    _ = api.0.publish(format!("$JS.API.CONSUMER.DELETE.{stream}.{name}"), Bytes::new()).await;
}

impl Consumer {
    /// Reads the one that the server has described in `info`, at most `batch` messages at a time.
    pub async fn attach(api: &Api, info: &Value, batch: u64) -> Outcome<Self> {
        let text = |key| info[key].as_str().map(str::to_owned).ok_or_else(damage);
        let (stream, name, inbox) = (text("stream_name")?, text("name")?, api.0.new_inbox());
        let messages = api.0.subscribe(inbox.clone()).await.map_err(|it| lost(&it))?;
        // The server's `max_request_batch`.
        let allowed = info["config"]["max_batch"].as_u64().filter(|most| *most > 0);
        let batch = allowed.map_or(batch, |most| most.min(batch));
        Ok(Self { stream, name, inbox, messages, batch, outstanding: 0 })
    }

    /// Waits for messages, and gives those that are there. It may give none, and it waits for ever
    /// for a consumer that is lost with its server.
    pub async fn fetch(&mut self, api: &Api) -> Outcome<Vec<Message>> {
        if self.outstanding == 0 {
            let most = PAGE_BYTES.max(2 * api.0.max_payload());
            let request =
                json!({"batch": self.batch, "max_bytes": most, "expires": nanos(POLL_FOR)});
            let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{}.{}", self.stream, self.name);
            let asking =
                api.0.publish_with_reply(subject, self.inbox.clone(), request.to_string().into());
            asking.await.map_err(|it| lost(&it))?;
            self.outstanding = self.batch;
        }
        let (mut next, mut messages) = (self.messages.next().await, Vec::new());
        while let Some(message) = next {
            let why = message.description.as_deref().unwrap_or_default();
            match message.status.map(|code| (code, Status::of(code.as_u16(), why))) {
                None => {
                    self.outstanding = self.outstanding.saturating_sub(1);
                    messages.push(message);
                }
                Some((_, Status::Remark)) => {}
                // Without this, the loss of the last delivery would show only with the next.
                Some((_, Status::Ended)) if self.lacks_delivery(&message) => return Err(gap()),
                Some((_, Status::Ended)) => self.outstanding = 0,
                Some((code, Status::Lost)) => return Err(lost(&format_args!("{code} {why}"))),
            }
            next = self.messages.next().now_or_never().flatten();
        }
        Ok(messages)
    }

    /// Whether a request stands that may bring more.
    pub fn is_asking(&self) -> bool {
        self.outstanding > 0
    }

    /// Whether the server has sent more for a request than has arrived before its `end`.
    fn lacks_delivery(&self, end: &Message) -> bool {
        let left = end.headers.as_ref().and_then(|it| it.get("Nats-Pending-Messages"));
        left.and_then(|it| it.as_str().parse().ok()).is_some_and(|it: u64| it < self.outstanding)
    }
}
