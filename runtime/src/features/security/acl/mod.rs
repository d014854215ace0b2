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
#[cfg(feature = "listeners")]
use crate::plugin::{FileKind, NamedListeners};
use crate::types::event::Identity;
use crate::types::refusal::StartError;
pub use crate::types::settings::Acl as Settings;

const SETTING: &str = "acl.file";

/// Holds clients to the rights in force, which its clones share. It bars nothing and grants nothing
/// to a client for whom there is no file.
#[derive(Clone)]
pub struct Acl {
    /// The global one, and then those of named listeners.
    files: Rc<[File]>,
    #[cfg(feature = "listeners")]
    listeners: NamedListeners,
}

struct File {
    setting: String,
    /// That of a listener's own file, which stays as it is while the broker runs.
    path: Option<String>,
    rights: RefCell<Option<Rights>>,
}

impl Feature<Settings> for Acl {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let files = [(SETTING.to_owned(), None)].into_iter();
        #[cfg(feature = "listeners")]
        let own = env.listeners.assign_files(FileKind::Rights, &settings.file);
        #[cfg(feature = "listeners")]
        let files = files.chain(own.into_iter().map(|it| (it.setting, Some(it.path))));
        let files = files.map(|(setting, path)| File { setting, path, rights: RefCell::default() });
        let acl = Self {
            files: files.collect(),
            #[cfg(feature = "listeners")]
            listeners: env.listeners.clone(),
        };
        acl.load(settings)?;
        env.note_configured("acl", acl.is_in_force());
        Ok(acl)
    }
}

impl Reload<Settings> for Acl {
    fn reload(&mut self, settings: &Settings, _: &mut Context<'_>) -> Result<(), StartError> {
        self.load(settings)
    }
}

impl File {
    fn load(&self, global: &str) -> Result<(), StartError> {
        let path = self.path.as_deref().unwrap_or(global);
        if !path.is_empty() {
            let text = files::read(&self.setting, path)?;
            self.rights.replace(Some(parse(&text).map_err(|bad| bad.in_file(path))?));
        } else if self.rights.borrow().is_some() {
            return Err(StartError("it takes a restart to do without `acl.file`".to_owned()));
        }
        Ok(())
    }
}

impl Acl {
    fn load(&self, settings: &Settings) -> Result<(), StartError> {
        files::all_read(self.files.iter().map(|file| file.load(&settings.file)))
    }

    #[cfg(feature = "listeners")]
    fn file_of(&self, client: &Identity) -> &File {
        &self.files[self.listeners.file_of(FileKind::Rights, client)]
    }

    #[cfg(not(feature = "listeners"))]
    fn file_of(&self, _: &Identity) -> &File {
        &self.files[0]
    }

    fn allows(&self, client: &Identity, access: Access, topic: &str) -> bool {
        // A client whose login has brought lists has those rights, but for what the file denies.
        !self.holds(client, |rights| match client.has_lists() {
            true => rights.deny(client, topic),
            false => !rights.allow(client, access, topic),
        })
    }

    fn holds(&self, client: &Identity, test: impl FnOnce(&Rights) -> bool) -> bool {
        self.file_of(client).rights.borrow().as_ref().is_some_and(test)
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
        client.has_lists()
            || !self.holds(client, |rights| !rights.allow_reading_within(client, filter))
    }

    fn may_run(&self, client: &Identity, command: &str) -> bool {
        !self.holds(client, |rights| rights.deny(client, &topic_of(command)))
    }

    /// No filter that begins with a wildcard matches a command's topic, so the right is explicit.
    fn grants(&self, client: &Identity, command: &str) -> bool {
        !client.has_lists()
            && self.holds(client, |rights| rights.allow(client, Access::Write, &topic_of(command)))
    }

    fn way_to_grant(&self, command: &str) -> Option<String> {
        Some(format!("the line `topic write {}` in `{SETTING}`", topic_of(command)))
    }

    fn source(&self) -> Option<&'static str> {
        Some(SETTING)
    }

    fn is_in_force(&self) -> bool {
        self.files.len() > 1 || self.files[0].rights.borrow().is_some()
    }

    fn source_for(&self, client: &Identity) -> Option<&str> {
        Some(&self.file_of(client).setting)
    }

    fn has_rules_for(&self, client: &Identity) -> bool {
        self.holds(client, |_| true)
    }
}

fn topic_of(command: &str) -> String {
    ["$cmd/", command].concat()
}

#[cfg(test)]
mod tests;
