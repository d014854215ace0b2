//! A directory of event sources, after the CASSIUS awareness server.
//!
//! A source is an account or an object below one, and its events are on `sources/PATH`. The
//! [`Inspector`] holds them to their registered types, the [`Recorder`] keeps them, and the
//! [`Desk`] answers the commands. The directory is in memory; each account's history is a queue in
//! the store.

mod browse;
mod desk;
mod directory;
mod edit;
mod history;
mod inspector;
mod path;
mod recorder;
mod records;
mod request;
mod schema;
mod search;
mod survey;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use self::desk::Desk;
use self::directory::Directory;
use self::history::Histories;
pub use self::inspector::Inspector;
pub use self::recorder::Recorder;
use crate::plugin::derive::Services;
pub use crate::types::settings::Sources as Settings;

/// The property, or else the payload's member, that names an event's type.
const TYPE: &str = "type";
/// A reply's list ends with the item that takes it past this.
const MAX_REPLY_SIZE: usize = 1 << 20;

/// What the three plug-ins share.
struct Shared {
    directory: RefCell<Directory>,
    histories: RefCell<Histories>,
    /// Set while the desk takes an entry's card through the gates. No client's event can come
    /// in between, so nothing in the card needs to tell it apart.
    is_admitting_card: Cell<bool>,
}

impl Shared {
    fn find(settings: &Settings, services: &Services) -> Rc<Self> {
        let make = || {
            Rc::new(Self {
                directory: RefCell::new(Directory::new(settings.max_entries)),
                histories: RefCell::new(Histories::new(settings)),
                is_admitting_card: Cell::new(false),
            })
        };
        Rc::clone(services.place().borrow_mut().get_or_insert_with(make))
    }

    /// The path of the source that an event on `topic` claims to be from.
    #[inline]
    fn source_of<'a>(&self, topic: &'a str) -> Option<&'a str> {
        topic.strip_prefix(path::ROOT).filter(|_| !self.is_admitting_card.get())
    }
}

/// A client's text, made fit for a refusal: short, and without control characters.
fn excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 200;
    let mut rest = text.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
    let start: String = rest.by_ref().take(MAX_CHARACTERS).collect();
    if rest.next().is_some() { start + "…" } else { start }
}
