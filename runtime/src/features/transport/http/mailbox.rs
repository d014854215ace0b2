//! A stream that reads a mailbox, through the commands that any client has.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::ask::{ask, request};
use super::caller::Caller;
use super::problem::Problem;
use super::trail::Trail;
use crate::types::json_text::scanner::Scanner;
use crate::types::refusal::{Cause, Refusal};

/// The members of a poll for what is there now, of one that waits, and of one for the oldest event.
const AT_ONCE: &str = r#","cursors":true,"max":1000"#;
const WAITING: &str = r#","cursors":true,"max":1000,"wait":"60s""#;
const OLDEST: &str = r#","cursors":true,"max":1"#;
/// How long it leaves the mailbox alone after a rate limit has refused a command.
const BACK_OFF: Duration = Duration::from_secs(1);

/// The `notify` that collects events in the mailbox `name`.
pub(super) fn policy_for(name: &str) -> String {
    format!("pull(mailbox: '{}')", name.replace('\'', "''"))
}

/// The mailbox in a `notify`, if that is a call of `pull`.
pub(super) fn named_in(policy: &str) -> Option<Result<String, Problem>> {
    let (_, arguments) = policy.split_once('(').filter(|(name, _)| name.trim_ascii() == "pull")?;
    let read = || {
        let (_, quoted) = arguments.trim_ascii_end().strip_suffix(')')?.split_once(':')?;
        Some(quoted.trim_ascii().strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'"))
    };
    Some(read().ok_or_else(|| Problem::invalid("expected `pull(mailbox: 'NAME')` in `notify`")))
}

/// Moves a mailbox's events into a stream.
pub(super) struct Follower {
    caller: Rc<Caller>,
    name: String,
    /// The cursor behind the last event sent.
    after: Option<String>,
    trail: Trail,
}

impl Follower {
    /// Acknowledges `last_id` and reads the first events, so that a mailbox which is not there, or
    /// is another's, is refused before the response begins.
    pub async fn begin(
        caller: Rc<Caller>,
        name: String,
        last_id: Option<&str>,
    ) -> Result<Self, Refusal> {
        let mut follower = Self { caller, name, after: None, trail: Trail::default() };
        if let Some(id) = last_id {
            match follower.acknowledge(id).await {
                // An `EventSource` cannot forget an id, and would never get in again.
                Err(why) if why.cause() == Cause::Invalid => {
                    follower.caller.link().feed.report_reset(&why);
                }
                acknowledged => follower.after = acknowledged.map(|()| Some(id.to_owned()))?,
            }
        }
        follower.forward(AT_ONCE).await?;
        Ok(follower)
    }

    /// Goes on until the mailbox cannot be read, and says why.
    pub async fn run(mut self) -> Refusal {
        loop {
            match self.step().await {
                Ok(()) => {}
                Err(why) if why.cause() == Cause::Limit => sleep(BACK_OFF).await,
                Err(why) => return why,
            }
        }
    }

    async fn step(&mut self) -> Result<(), Refusal> {
        self.caller.nearly_all_sent().await;
        if let Some(cursor) = self.trail.take_arrived(Instant::now()) {
            self.acknowledge(&cursor).await?;
        }
        self.forward(WAITING).await
    }

    async fn forward(&mut self, members: &str) -> Result<(), Refusal> {
        let reply = self.poll(self.after.as_deref(), members).await?;
        let batch = Batch::read(&reply)?;
        if self.trail.may_have_shrunk(batch.cursor) {
            let oldest = self.poll(None, OLDEST).await?;
            self.trail.shrink_to(Batch::read(&oldest)?.cursors.first().copied());
        }
        let feed = &mut self.caller.link().feed;
        let lost = self.trail.count_news(batch.cursor, batch.lost).max(batch.skipped);
        // Ahead of the events, since their ids also acknowledge these losses.
        if lost > 0 {
            feed.report_lost(lost);
        }
        let now = Instant::now();
        for (cursor, event) in batch.cursors.iter().zip(batch.events) {
            feed.deliver_kept(cursor, event);
            self.trail.push(cursor, cursor.len() + event.len(), now);
        }
        self.after = Some(batch.cursor.to_owned());
        Ok(())
    }

    async fn poll(&self, after: Option<&str>, members: &str) -> Result<String, Refusal> {
        let strings = [("mailbox", &*self.name)].into_iter().chain(after.map(|it| ("after", it)));
        ask(&self.caller, "mailbox.poll", request(strings, members)).await
    }

    async fn acknowledge(&self, cursor: &str) -> Result<(), Refusal> {
        let request = request([("mailbox", &*self.name), ("cursor", cursor)], "");
        ask(&self.caller, "mailbox.ack", request).await.map(drop)
    }
}

/// The reply to a poll.
#[derive(Default)]
struct Batch<'a> {
    /// Each as JSON.
    events: Vec<&'a str>,
    cursors: Vec<&'a str>,
    cursor: &'a str,
    lost: u64,
    /// Events behind the cursor that it was asked for, which had been removed.
    skipped: u64,
}

impl<'a> Batch<'a> {
    fn read(reply: &'a str) -> Result<Self, Refusal> {
        let (mut batch, mut scanner) = (Self::default(), Scanner::new(reply));
        let read = scanner.object(|scanner, name| match &*name.content() {
            "events" => scanner.array(|it| event(it).map(|event| batch.events.push(event))),
            "cursors" => scanner.array(|it| word(it).map(|cursor| batch.cursors.push(cursor))),
            "cursor" => word(scanner).map(|cursor| batch.cursor = cursor),
            "lost" => word(scanner)?.parse().ok().map(|lost| batch.lost = lost),
            "skipped" => word(scanner)?.parse().ok().map(|skipped| batch.skipped = skipped),
            _ => scanner.skip_value(0),
        });
        let is_whole = read.is_some() && batch.events.len() == batch.cursors.len();
        is_whole.then_some(batch).ok_or_else(|| Refusal::failed("a poll's reply is unreadable"))
    }
}

/// Passes an event. Its members are taken singly, since `data` may nest as deep as JSON here can.
fn event<'a>(scanner: &mut Scanner<'a>) -> Option<&'a str> {
    let start = scanner.offset();
    scanner.object(|scanner, _| scanner.skip_value(0)).map(|()| scanner.since(start))
}

/// Takes a number, or a string that has no escapes.
fn word<'a>(scanner: &mut Scanner<'a>) -> Option<&'a str> {
    let start = scanner.offset();
    scanner.scalar().map(|_| scanner.since(start).trim_ascii().trim_matches('"'))
}
