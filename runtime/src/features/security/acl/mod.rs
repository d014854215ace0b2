//! Which topics each user may read and write, and who administers the broker.
//!
//! Reading is decided at the gate, for each event by its own topic. So it does not matter how a
//! subscription is spelt, nor what stands behind the gate.

mod file;
mod rights;

use std::cell::RefCell;
use std::rc::Rc;

pub use self::file::parse;
pub use self::rights::{Access, Rights};
use crate::host::files;
use crate::plugin::derive::Services;
use crate::plugin::{Context, Lifecycle, Service};
use crate::types::event::{Event, Identity};
use crate::types::ids::SessionId;
use crate::types::refusal::{Cause, Refusal, StartError};
pub use crate::types::settings::Acl as Settings;

/// Puts the file's rights in force, for each [`Acl`] that has the same `services`.
pub fn load(settings: &Settings, services: &Services) -> Result<(), StartError> {
    let (path, place) = (&settings.file, services.place::<Rights>());
    if !path.is_empty() {
        let rights = parse(&files::read("acl.file", path)?).map_err(|bad| bad.in_file(path))?;
        place.replace(Some(rights));
    } else if place.borrow().is_some() {
        return Err(StartError("it takes a restart to do without `acl.file`".to_owned()));
    }
    Ok(())
}

/// Holds clients to the rights in force. While there is no file, it bars nothing and grants nothing.
#[derive(Clone)]
pub struct Acl(Rc<RefCell<Option<Rights>>>);

impl Acl {
    /// It follows what is [loaded](load) into `services`.
    pub fn new(services: &Services) -> Self {
        Self(services.place())
    }

    fn allows(&self, client: &Identity, access: Access, topic: &str) -> bool {
        self.0.borrow().as_ref().is_none_or(|rights| rights.allow(client, access, topic))
    }

    fn holds(&self, test: impl FnOnce(&Rights) -> bool) -> bool {
        self.0.borrow().as_ref().is_some_and(test)
    }
}

impl Service for Acl {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        if let Lifecycle::Started | Lifecycle::Reloaded = notice {
            cx.has_rights = self.0.borrow().is_some();
            let acl = self.clone();
            cx.set_read_rights(Rc::new(move |client, topic| {
                acl.allows(client, Access::Read, topic)
            }));
        }
    }
}

impl Visibility for Acl {
    #[inline]
    fn may_see(&mut self, receiver: SessionId, event: &Event<'_>, cx: &Context<'_>) -> bool {
        self.allows(cx.session(receiver).identity(), Access::Read, event.topic())
    }

    fn describe_sight(&mut self, receiver: SessionId, cx: &Context<'_>, sight: &mut String) {
        if self.0.borrow().is_some() {
            *sight += &format!("{:?} ", cx.session(receiver).identity().user().unwrap_or_default());
        }
    }
}

impl Service for Acl {
    #[inline]
    fn authorize_publish(&self, client: &Identity, topic: &str) -> Result<(), Refusal> {
        if self.allows(client, Access::Write, topic) {
            return Ok(());
        }
        Err(denial(client, "write that topic"))
    }

    fn authorize_subscribe(&self, client: &Identity, filter: &str) -> Result<(), Refusal> {
        if self.holds(|rights| !rights.allow_reading_within(client, filter)) {
            return Err(denial(client, "read any such topic"));
        }
        Ok(())
    }

    fn check_command(&self, client: &Identity, name: &str) -> Result<(), Refusal> {
        if self.holds(|rights| rights.deny(client, &topic_of(name))) {
            return Err(denial(client, "run that command"));
        }
        Ok(())
    }

    /// No filter that begins with a wildcard matches a command's topic, so the right is explicit.
    fn grants(&self, client: &Identity, command: &str) -> bool {
        self.holds(|rights| rights.allow(client, Access::Write, &topic_of(command)))
    }

    fn ways_to_grant(&self, command: &str) -> Vec<String> {
        vec![format!("the line `topic write {}` in `acl.file`", topic_of(command))]
    }
}

fn topic_of(command: &str) -> String {
    ["$cmd/", command].concat()
}

fn denial(client: &Identity, act: &str) -> Refusal {
    let who = client.user().map_or("an anonymous client".to_owned(), |it| format!("user {it:?}"));
    Refusal::new(Cause::Denied, format!("`acl.file` does not let {who} {act}"))
}

#[cfg(test)]
mod tests;
