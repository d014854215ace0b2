//! Records which features are really used, for `brokersmith infer --usage`.
//!
//! The record holds only names that the product itself has, and so neither grows nor tells of any
//! client.

mod stored;
mod watch;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use serde::Serialize;

use self::stored::Stored;
use self::watch::SIGNS;
use crate::features::common::request::{Empty, Entries, read, to_json};
#[cfg(feature = "http")]
use crate::features::http::Http;
#[cfg(feature = "http")]
use crate::plugin::Extends;
use crate::plugin::{Commands, Context, Env, Feature, Reply};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::{Refusal, StartError};
use crate::types::registry::Registry;
use crate::types::time::Time;

const COMMAND: &str = "usage.read";
/// Whoever may read this topic may have the record.
const RIGHT: &str = "$SYS/broker/usage";

/// How something was seen to be used. Each is a member of the reply.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    /// A feature that the broker's settings put to work.
    Configured,
    /// A feature through which a client has come.
    Transport,
    /// A feature whose kind of event was published.
    Event,
    /// A feature whose data was in the store at the start.
    Stored,
    Capability,
    Language,
    Operator,
    Policy,
    Command,
}

const MEMBERS: [(Use, &str); 9] = [
    (Use::Configured, "configured"),
    (Use::Transport, "transports"),
    (Use::Event, "events"),
    (Use::Stored, "stored"),
    (Use::Capability, "capabilities"),
    (Use::Language, "languages"),
    (Use::Operator, "operators"),
    (Use::Policy, "policies"),
    (Use::Command, "commands"),
];

/// What has been used since the start.
#[derive(Default)]
struct Record(RefCell<BTreeSet<(Use, &'static str)>>);

impl Record {
    fn note(&self, how: Use, name: &'static str) {
        self.0.borrow_mut().insert((how, name));
    }

    fn names(&self, how: Use) -> Vec<&'static str> {
        self.0.borrow().iter().filter(|(of, _)| *of == how).map(|(_, name)| *name).collect()
    }
}

#[derive(Serialize)]
struct Report {
    name: &'static str,
    seconds: u64,
    features: &'static [&'static str],
    #[serde(flatten)]
    used: Entries<Vec<&'static str>>,
}

/// Keeps the record, and answers `usage.read`.
pub struct Usage {
    record: Record,
    registry: &'static Registry,
    started: Time,
    /// Whether the request that is being served has come over HTTP.
    is_http: bool,
    /// Which of [`SIGNS`] are recorded, so that the message path need not look.
    seen: [bool; SIGNS.len()],
    stored: Stored,
    /// It is shared with `http`, which sets it.
    has_streamed_cloud_events: Rc<Cell<bool>>,
}

impl Feature for Usage {
    fn new((): &(), env: &mut Env) -> Result<Self, StartError> {
        Ok(Self {
            record: Record::default(),
            registry: env.registry,
            started: Time::default(),
            is_http: false,
            seen: [false; SIGNS.len()],
            stored: Stored::default(),
            has_streamed_cloud_events: Rc::default(),
        })
    }
}

#[cfg(feature = "http")]
impl Extends<Http> for Usage {
    fn extend(&mut self, http: &mut Http) {
        self.has_streamed_cloud_events = Rc::clone(&http.has_streamed_cloud_events);
    }
}

impl Usage {
    fn report(&self, caller: SessionId, cx: &Context<'_>) -> Reply {
        if !cx.may_read(caller, RIGHT) {
            return Err(Refusal::not_authorized("the record needs the right to read `$SYS/#`"));
        }
        if self.has_streamed_cloud_events.get() {
            self.record.note(Use::Event, "cloudevents");
        }
        let used = MEMBERS.map(|(how, member)| (member.to_owned(), self.record.names(how)));
        Ok(to_json(&Report {
            name: self.registry.product,
            seconds: self.started.until(cx.now()).as_secs(),
            features: self.registry.features,
            used: Entries(used.into()),
        }))
    }
}

impl Commands for Usage {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        (name == COMMAND).then(|| read(name, request).and_then(|Empty {}| self.report(caller, cx)))
    }
}
