//! Reads the requests of the `space.*` commands.

use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Settings;
use super::transactions::TransactionId;
use super::tuples::TupleId;
use crate::features::common::request::{Count, NamedProperties, Serial, Span, read};
use crate::types::event::{Envelope, Event, Identity, QoS, SharedEvent};
use crate::types::json_text::Object;
use crate::types::keys::Keys;
use crate::types::refusal::Refusal;
use crate::types::topics;

/// What MQTT can carry to a subscriber.
const MAX_TOPIC_LENGTH: usize = u16::MAX as usize;
const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

/// What a client asks, and in which transaction.
pub(super) struct Request {
    pub operation: Operation,
    pub transaction: Option<TransactionId>,
    /// The JSON text of its `id`.
    pub id: Option<Box<str>>,
}

pub(super) enum Operation {
    Write { event: SharedEvent, lease: Option<Duration> },
    Fetch { template: Template, takes: bool, wait: Duration },
    Contents { template: Template, after: TupleId, max: usize },
    Begin { timeout: Duration },
    Commit,
    Rollback,
}

/// Which tuples are wanted.
pub(super) struct Template {
    pub topic: Box<str>,
    pub keys: Keys,
}

impl Request {
    /// Gives `None` if `name` is no command of the space.
    pub fn parse(
        name: &str,
        members: &Object<'_>,
        caller: &Rc<Identity>,
        settings: &Settings,
    ) -> Option<Result<Self, Refusal>> {
        let parsed = match name.strip_prefix("space.")? {
            "write" => read(name, members).and_then(|it| write(it, caller)),
            "read" => read(name, members).and_then(|it| fetch(it, false, settings)),
            "take" => read(name, members).and_then(|it| fetch(it, true, settings)),
            "contents" => read(name, members).and_then(contents),
            "begin" => read(name, members).and_then(|it| begin(it, settings)),
            "commit" => read(name, members).map(|it: End| (Operation::Commit, it.transaction)),
            "rollback" => read(name, members).map(|it: End| (Operation::Rollback, it.transaction)),
            _ => return None,
        };
        Some(parsed.map(|(operation, transaction)| Self {
            operation,
            transaction: transaction.map(|Serial(id)| TransactionId(id)),
            id: members.get("id").filter(|id| *id != "null").map(Box::from),
        }))
    }
}

/// An operation, and its transaction.
type Parsed = Result<(Operation, Option<Serial>), Refusal>;

#[derive(Deserialize)]
struct Write<'a> {
    topic: String,
    #[serde(borrow)]
    data: &'a RawValue,
    properties: Option<NamedProperties>,
    lease: Option<Span>,
    transaction: Option<Serial>,
}

fn write(request: Write<'_>, caller: &Rc<Identity>) -> Parsed {
    let Write { topic, data, properties, lease, transaction } = request;
    check_length(&topic)?;
    if !topics::is_publishable(&topic) {
        return Err(Refusal::invalid(topics::NOT_PUBLISHABLE));
    }
    let lease = lease.map(|lease| lease.parse("lease")).transpose()?;
    if lease == Some(Duration::ZERO) {
        return Err(Refusal::invalid("`lease` must be above zero; leave it out for no end"));
    }
    let NamedProperties(properties) = properties.unwrap_or_default();
    let envelope = Envelope { qos: QoS::AtLeastOnce, ..Envelope::default() };
    let event = Event::new(&topic, properties.view(), data.get().as_bytes(), caller, envelope);
    Ok((Operation::Write { event: event.share(), lease }, transaction))
}

#[derive(Deserialize)]
struct Fetch {
    topic: String,
    r#where: Option<String>,
    dialect: Option<String>,
    wait: Option<Span>,
    transaction: Option<Serial>,
}

fn fetch(request: Fetch, takes: bool, settings: &Settings) -> Parsed {
    let wait = duration_up_to(request.wait, "wait", "space.max-wait", settings.max_wait)?;
    let template = template(request.topic, request.r#where, request.dialect)?;
    Ok((Operation::Fetch { template, takes, wait: wait.unwrap_or_default() }, request.transaction))
}

#[derive(Deserialize)]
struct Contents {
    topic: String,
    r#where: Option<String>,
    dialect: Option<String>,
    max: Option<Count<MAX_PAGE>>,
    cursor: Option<Serial>,
    transaction: Option<Serial>,
}

fn contents(request: Contents) -> Parsed {
    let max = request.max.map_or(DEFAULT_PAGE, |Count(max)| max);
    let after = request.cursor.map(|Serial(id)| TupleId(id)).unwrap_or_default();
    let template = template(request.topic, request.r#where, request.dialect)?;
    Ok((Operation::Contents { template, after, max }, request.transaction))
}

#[derive(Deserialize)]
struct Begin {
    timeout: Option<Span>,
}

fn begin(Begin { timeout }: Begin, settings: &Settings) -> Parsed {
    let most = settings.transaction_timeout;
    let timeout = duration_up_to(timeout, "timeout", "space.transaction-timeout", most)?;
    Ok((Operation::Begin { timeout: timeout.unwrap_or(most) }, None))
}

#[derive(Deserialize)]
struct End {
    transaction: Option<Serial>,
}

fn template(
    topic: String,
    expression: Option<String>,
    dialect: Option<String>,
) -> Result<Template, Refusal> {
    check_length(&topic)?;
    topics::check_filter(&topic).map_err(Refusal::invalid)?;
    let keys = Keys::from_values([expression.as_deref(), dialect.as_deref(), None]);
    Ok(Template { topic: topic.into(), keys })
}

fn check_length(topic: &str) -> Result<(), Refusal> {
    if topic.len() > MAX_TOPIC_LENGTH {
        return Err(Refusal::limit(format!("`topic` has at most {MAX_TOPIC_LENGTH} bytes")));
    }
    Ok(())
}

fn duration_up_to(
    span: Option<Span>,
    name: &str,
    setting: &str,
    most: Duration,
) -> Result<Option<Duration>, Refusal> {
    let duration = span.map(|span| span.parse(name)).transpose()?;
    if duration > Some(most) {
        return Err(Refusal::limit(format!("`{name}` is too long: `{setting}` is {most:?}")));
    }
    Ok(duration)
}
