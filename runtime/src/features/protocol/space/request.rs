//! Reads the requests of the `space.*` commands.

use std::borrow::Cow;
use std::rc::Rc;
use std::time::Duration;

use super::Settings;
use super::transactions::TransactionId;
use super::tuples::TupleId;
use crate::features::common::request::{Members, missing};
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
        let verb = name.strip_prefix("space.")?;
        let known: &[&str] = match verb {
            "write" => &["topic", "data", "properties", "lease", "transaction"],
            "read" | "take" => &["topic", "where", "dialect", "wait", "transaction"],
            "contents" => &["topic", "where", "dialect", "max", "cursor", "transaction"],
            "begin" => &["timeout"],
            "commit" | "rollback" => &["transaction"],
            _ => return None,
        };
        let id = members.get("id").filter(|id| *id != "null").map(Box::from);
        Some(Members::of(name, known, members).and_then(|members| {
            let transaction = members.serial("transaction")?.map(TransactionId);
            let operation = match verb {
                "write" => Reader(members).write(caller)?,
                "read" | "take" => Reader(members).fetch(verb == "take", settings)?,
                "contents" => Reader(members).contents()?,
                "begin" => Reader(members).begin(settings)?,
                "commit" => Operation::Commit,
                _ => Operation::Rollback,
            };
            Ok(Self { operation, transaction, id })
        }))
    }
}

struct Reader<'a>(Members<'a>);

impl<'a> Reader<'a> {
    fn write(&self, caller: &Rc<Identity>) -> Result<Operation, Refusal> {
        let topic = self.topic()?;
        if !topics::is_publishable(&topic) {
            return Err(Refusal::invalid(topics::NOT_PUBLISHABLE));
        }
        let data = self.0.raw("data").ok_or_else(|| missing("data"))?;
        let lease = self.0.duration("lease")?;
        if lease == Some(Duration::ZERO) {
            return Err(Refusal::invalid("`lease` must be above zero; leave it out for no end"));
        }
        let properties = self.0.properties()?;
        let envelope = Envelope { qos: QoS::AtLeastOnce, ..Envelope::default() };
        let event = Event::new(&topic, properties.view(), data.as_bytes(), caller, envelope);
        Ok(Operation::Write { event: event.share(), lease })
    }

    fn fetch(&self, takes: bool, settings: &Settings) -> Result<Operation, Refusal> {
        let wait = self.duration_up_to("wait", "space.max-wait", settings.max_wait)?;
        Ok(Operation::Fetch { template: self.template()?, takes, wait: wait.unwrap_or_default() })
    }

    fn contents(&self) -> Result<Operation, Refusal> {
        let max = self.0.count("max", MAX_PAGE)?.unwrap_or(DEFAULT_PAGE);
        let after = self.0.serial("cursor")?.map(TupleId).unwrap_or_default();
        Ok(Operation::Contents { template: self.template()?, after, max })
    }

    fn begin(&self, settings: &Settings) -> Result<Operation, Refusal> {
        let most = settings.transaction_timeout;
        let timeout = self.duration_up_to("timeout", "space.transaction-timeout", most)?;
        Ok(Operation::Begin { timeout: timeout.unwrap_or(most) })
    }

    fn template(&self) -> Result<Template, Refusal> {
        let topic = self.topic()?;
        topics::check_filter(&topic).map_err(Refusal::invalid)?;
        let (expression, dialect) = (self.0.text("where")?, self.0.text("dialect")?);
        let keys = Keys::from_values([expression.as_deref(), dialect.as_deref(), None]);
        Ok(Template { topic: topic.into(), keys })
    }

    fn topic(&self) -> Result<Cow<'a, str>, Refusal> {
        let topic = self.0.required_text("topic")?;
        if topic.len() > MAX_TOPIC_LENGTH {
            return Err(Refusal::limit(format!("`topic` has at most {MAX_TOPIC_LENGTH} bytes")));
        }
        Ok(topic)
    }

    fn duration_up_to(
        &self,
        name: &str,
        setting: &str,
        most: Duration,
    ) -> Result<Option<Duration>, Refusal> {
        let duration = self.0.duration(name)?;
        if duration > Some(most) {
            return Err(Refusal::limit(format!("`{name}` is too long: `{setting}` is {most:?}")));
        }
        Ok(duration)
    }
}
