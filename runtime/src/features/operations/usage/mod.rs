//! Records which features are really used, for `brokersmith infer --usage`.
//!
//! The record holds only names that the product itself has, and so neither grows nor tells of any
//! client.

#[cfg(feature = "_net")]
mod listeners;
mod stored;
#[cfg(feature = "http")]
mod streams;
mod watch;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

#[cfg(feature = "_net")]
pub use self::listeners::Watched;
#[cfg(feature = "http")]
pub use self::streams::WatchedBinding;
pub use self::watch::Usage;
use crate::features::common::request::Members;
use crate::plugin::derive::Services;
use crate::plugin::{Context, Lifecycle, Reply};
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, quoted, read_string};
use crate::types::refusal::Refusal;
use crate::types::registry::{Kind, Registry};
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

/// What has been used since the start. Clones are the same record.
#[derive(Clone, Default)]
struct Record(Rc<RefCell<BTreeSet<(Use, &'static str)>>>);

impl Record {
    fn of(services: &Services) -> Self {
        services.place::<Self>().borrow_mut().get_or_insert_default().clone()
    }

    fn note(&self, how: Use, name: &'static str) {
        self.0.borrow_mut().insert((how, name));
    }
}

/// Answers `usage.read`.
pub struct Desk {
    record: Record,
    started: Time,
}

impl Desk {
    /// It reads the record of the product whose services these are.
    pub fn new(services: &Services) -> Self {
        Self { record: Record::of(services), started: Time::default() }
    }

    fn read(&self, caller: SessionId, cx: &Context<'_>) -> Reply {
        if !cx.may_read(caller, RIGHT) {
            return Err(Refusal::not_authorized("the record needs the right to read `$SYS/#`"));
        }
        #[cfg(feature = "http")]
        if streams::have_carried_cloud_events() {
            self.record.note(Use::Event, "cloudevents");
        }
        let list = |names: Vec<&str>| Vec::from_iter(names.into_iter().map(quoted)).join(",");
        let mut reply = format!(
            r#"{{"name":{},"seconds":{},"features":[{}]"#,
            quoted(cx.registry().product),
            self.started.until(cx.now()).as_secs(),
            list(cx.registry().features.to_vec()),
        );
        for (how, member) in MEMBERS {
            let record = self.record.0.borrow();
            let names = record.iter().filter(|(of, _)| *of == how).map(|(_, name)| *name);
            reply += &format!(r#","{member}":[{}]"#, list(names.collect()));
        }
        Ok(reply + "}")
    }

    /// Records the language of another command's `where`.
    fn note_language(&self, request: &Object<'_>, registry: &Registry) {
        if request.get("where").and_then(read_string).is_some() {
            let named = request.get("dialect").and_then(read_string);
            let dialect = named.as_deref().unwrap_or(registry.default_dialect());
            let used = registry.names(Kind::Language).filter(|it| it.eq_ignore_ascii_case(dialect));
            used.for_each(|name| self.record.note(Use::Language, name));
        }
    }
}

impl Service for Desk {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        if let Lifecycle::Started = notice {
            self.started = cx.now();
        }
    }
}

impl Commands for Desk {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        self.note_language(request, cx.registry());
        let members = (name == COMMAND).then(|| Members::of(name, &[], request))?;
        Some(members.and_then(|_| self.read(caller, cx)))
    }
}
