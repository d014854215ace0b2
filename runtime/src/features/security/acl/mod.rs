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
use crate::plugin::{Authorizer, Context, Env, Feature, Reload};
use crate::types::event::Identity;
use crate::types::refusal::StartError;
pub use crate::types::settings::Acl as Settings;

const SETTING: &str = "acl.file";

/// Holds clients to the rights in force, which its clones share. While there is no file, it bars
/// nothing and grants nothing.
#[derive(Clone, Default)]
pub struct Acl(Rc<RefCell<Option<Rights>>>);

impl Feature<Settings> for Acl {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.note_configured("acl", !settings.file.is_empty());
        let acl = Self::default();
        acl.load(&settings.file).map(|()| acl)
    }
}

impl Reload<Settings> for Acl {
    fn reload(&mut self, settings: &Settings, _: &mut Context<'_>) -> Result<(), StartError> {
        self.load(&settings.file)
    }
}

impl Acl {
    fn load(&self, path: &str) -> Result<(), StartError> {
        if !path.is_empty() {
            let rights = parse(&files::read(SETTING, path)?).map_err(|bad| bad.in_file(path))?;
            self.0.replace(Some(rights));
        } else if self.is_in_force() {
            return Err(StartError("it takes a restart to do without `acl.file`".to_owned()));
        }
        Ok(())
    }

    fn allows(&self, client: &Identity, access: Access, topic: &str) -> bool {
        self.0.borrow().as_ref().is_none_or(|rights| rights.allow(client, access, topic))
    }

    fn holds(&self, test: impl FnOnce(&Rights) -> bool) -> bool {
        self.0.borrow().as_ref().is_some_and(test)
    }
}

impl Authorizer for Acl {
    fn may_publish(&self, client: &Identity, topic: &str) -> bool {
        self.allows(client, Access::Write, topic)
    }

    fn may_read(&self, client: &Identity, topic: &str) -> bool {
        self.allows(client, Access::Read, topic)
    }

    fn may_read_any(&self, client: &Identity, filter: &str) -> bool {
        !self.holds(|rights| !rights.allow_reading_within(client, filter))
    }

    fn may_run(&self, client: &Identity, command: &str) -> bool {
        !self.holds(|rights| rights.deny(client, &topic_of(command)))
    }

    /// No filter that begins with a wildcard matches a command's topic, so the right is explicit.
    fn grants(&self, client: &Identity, command: &str) -> bool {
        self.holds(|rights| rights.allow(client, Access::Write, &topic_of(command)))
    }

    fn way_to_grant(&self, command: &str) -> Option<String> {
        Some(format!("the line `topic write {}` in `{SETTING}`", topic_of(command)))
    }

    fn source(&self) -> Option<&'static str> {
        Some(SETTING)
    }

    fn is_in_force(&self) -> bool {
        self.0.borrow().is_some()
    }
}

fn topic_of(command: &str) -> String {
    ["$cmd/", command].concat()
}

#[cfg(test)]
mod tests;
