//! The named listeners, as the features that serve them see them.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use crate::types::settings::Listener as Settings;

/// All named listeners, in a fixed order. Features find them in the `Env`, and in the `Context`.
#[derive(Clone, Debug, Default)]
pub struct NamedListeners(Rc<[Rc<NamedListener>]>);

/// A listener with settings of its own.
#[derive(Debug)]
pub struct NamedListener {
    /// The `NAME` in its settings.
    pub name: Box<str>,
    /// As they were at the start.
    pub settings: Settings,
    /// As they were last read, at the start or for the reload that is under way.
    pub latest: RefCell<Settings>,
    /// What `tls` has made of its settings. Without this, it has the global certificates.
    pub certificates: Cell<Option<Certificates>>,
}

/// What a listener has of TLS.
#[derive(Clone, Copy, Debug)]
pub struct Certificates {
    /// Whether it has what it takes to serve TLS.
    pub can_serve: bool,
    /// Whether a handshake can prove who a client is.
    pub verifies_clients: bool,
}

impl NamedListener {
    /// One that no feature has yet added to.
    pub fn new(name: &str, settings: &Settings) -> Self {
        Self {
            name: name.into(),
            settings: settings.clone(),
            latest: RefCell::new(settings.clone()),
            certificates: Cell::default(),
        }
    }

    /// The whole name of one of its settings.
    pub fn setting(&self, key: &str) -> String {
        format!("listener.{}.{key}", self.name)
    }

    /// Whether its address begins with `tls://`.
    pub fn is_tls(&self) -> bool {
        self.settings.address.starts_with("tls://")
    }
}

impl FromIterator<NamedListener> for NamedListeners {
    fn from_iter<I: IntoIterator<Item = NamedListener>>(all: I) -> Self {
        Self(all.into_iter().map(Rc::new).collect())
    }
}

impl Deref for NamedListeners {
    type Target = [Rc<NamedListener>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
