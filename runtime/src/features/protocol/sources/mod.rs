//! A directory of event sources, after the CASSIUS awareness server.
//!
//! A source is an account or an object below one, and its events are on `sources/PATH`. They are
//! held to their registered types, and kept. The directory is in memory; each account's history is
//! a queue in the store.

mod browse;
mod commands;
mod directory;
mod edit;
mod history;
mod inspect;
mod path;
mod records;
mod removal;
mod request;
mod schema;
mod search;
mod survey;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use self::commands::Calls;
use self::directory::Directory;
use self::inspect::inspect;
use crate::features::common::history::Histories;
use crate::plugin::{
    Commands, Context, Env, Feature, InputFilter, Lifecycle, Reply, Resuming, SavedSession,
    Service, Validator, Verdict,
};
use crate::storage::{QueueId, StoreError};
use crate::types::event::Event;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::Sources as Settings;
use crate::types::time::Time;

/// The property, or else the payload's member, that names an event's type.
const TYPE: &str = "type";
/// A reply's list ends with the item that takes it past this.
const MAX_REPLY_SIZE: usize = 1 << 20;

/// Checks and keeps the events of sources, and answers the `sources.*` commands.
pub struct Sources {
    shared: Rc<Shared>,
    calls: Resuming<Calls>,
}

/// What the commands share with the message path. They take events through the gates, which call
/// this feature again, so neither can own it.
struct Shared {
    directory: RefCell<Directory>,
    histories: RefCell<Histories>,
    /// Set while a command takes an entry's card through the gates. No client's event can come
    /// in between, so nothing in the card needs to tell it apart.
    is_admitting_card: Cell<bool>,
}

impl Feature<Settings> for Sources {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let shared = Rc::new(Shared {
            directory: RefCell::new(Directory::new(settings.max_entries)),
            histories: RefCell::new(Histories::new(history::retention(settings))),
            is_admitting_card: Cell::new(false),
        });
        Ok(Self { calls: Resuming::register(Calls::new(Rc::clone(&shared)), env), shared })
    }
}

impl Sources {
    /// The path of the source that an event on `topic` claims to be from.
    #[inline]
    fn source_of<'a>(&self, topic: &'a str) -> Option<&'a str> {
        topic.strip_prefix(path::ROOT).filter(|_| !self.shared.is_admitting_card.get())
    }

    #[inline]
    fn history_for(&self, event: &Event<'_>) -> Option<QueueId> {
        let source = self.source_of(event.topic()).filter(|_| !event.clears_retained())?;
        self.shared.directory.borrow().history_of(source)
    }
}

impl InputFilter for Sources {
    #[inline]
    fn inbound(&mut self, event: &Event<'_>, _: &mut Context<'_>) -> Result<Verdict, Refusal> {
        match self.source_of(event.topic()) {
            Some(source) => inspect(event, source, &self.shared.directory.borrow()),
            None => Ok(Verdict::Pass),
        }
    }
}

impl Validator for Sources {
    #[inline]
    fn check_event(&mut self, event: &Event<'_>, cx: &mut Context<'_>) -> Result<(), Refusal> {
        let Some(queue) = self.history_for(event) else { return Ok(()) };
        self.shared.histories.borrow().check_room(queue, cx)
    }
}

impl Service for Sources {
    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        if let Some(queue) = self.history_for(event) {
            let least = history::first_number_at(cx.now().unix_millis());
            self.shared.histories.borrow_mut().append(queue, least, event, cx);
        }
    }

    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let histories = &self.shared.histories;
        match *event {
            Lifecycle::Written(batch, result) => {
                histories.borrow_mut().finish_appends(batch, result.is_ok(), cx);
            }
            Lifecycle::CountMemory => cx.count_state(self.shared.directory.borrow().memory()),
            Lifecycle::Read(id, page) => histories.borrow_mut().take_listing(id, page, cx),
            _ => {}
        }
        self.calls.lifecycle(event, cx);
    }

    fn deadline(&self) -> Option<Time> {
        self.calls.deadline()
    }

    fn recover(&mut self, cx: &mut Context<'_>) -> Result<Vec<SavedSession>, StoreError> {
        for entry in records::load(cx)? {
            if let Some(queue) = entry.history {
                self.shared.histories.borrow_mut().open(queue, &history::owner(entry.path()), cx);
            }
            self.shared.directory.borrow_mut().put(entry);
        }
        Ok(Vec::new())
    }
}

impl Commands for Sources {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        self.calls.call(name, request, caller, cx)
    }
}

/// A client's text, made fit for a refusal: short, and without control characters.
fn excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 200;
    let mut rest = text.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
    let start: String = rest.by_ref().take(MAX_CHARACTERS).collect();
    if rest.next().is_some() { start + "…" } else { start }
}
