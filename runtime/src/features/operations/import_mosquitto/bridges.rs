//! Which of Mosquitto's sessions belong to its own bridges, and which of ours takes each.

use std::rc::Rc;

use super::chunks::Client;
use crate::types::event::Identity;
use crate::types::refusal::StartError;

const SETTING: &str = "import-mosquitto.bridges";
/// Mosquitto's default for a bridge's local client id is this, and then its remote one.
const PREFIX: &str = "local.";

/// The broker's bridges.
#[derive(Default)]
pub(super) struct Bridges {
    configured: Vec<Configured>,
    /// The names and local client ids that the operator has stated.
    stated: Vec<(String, String)>,
}

struct Configured {
    name: String,
    /// Its client id in the other broker.
    remote_id: String,
    /// Who it is in this one.
    identity: Rc<Identity>,
}

impl Bridges {
    pub fn new(stated: &[String]) -> Result<Self, StartError> {
        let stated = stated.iter().map(|text| match text.split_once('=') {
            Some((name, id)) => Ok((name.to_owned(), id.to_owned())),
            None => Err(StartError(format!("`{SETTING}` has {text:?}: expected `NAME=ID`"))),
        });
        Ok(Self { configured: Vec::new(), stated: stated.collect::<Result<_, _>>()? })
    }

    /// Fails if the operator has named a bridge that there is not.
    pub fn check(&self) -> Result<(), String> {
        match self.stated.iter().find(|(name, _)| self.named(name).is_none()) {
            Some((name, _)) => Err(format!("`{SETTING}` names {name:?}, which is no bridge here")),
            None => Ok(()),
        }
    }

    fn named(&self, name: &str) -> Option<&Configured> {
        self.configured.iter().find(|bridge| bridge.name == name)
    }

    /// Who takes the place of the bridge that had this local client id, if the settings say so.
    pub fn with_id(&self, id: &str) -> Option<&Rc<Identity>> {
        let bridge = match self.stated.iter().find(|(_, stated)| stated == id) {
            Some((name, _)) => self.named(name),
            None => self.unstated().find(|it| id.strip_prefix(PREFIX) == Some(&it.remote_id)),
        };
        bridge.map(|bridge| &bridge.identity)
    }

    /// The same for `local.HOST.NAME` with any host, since the file may be from another machine.
    pub fn on_any_host(&self, id: &str) -> Option<&Rc<Identity>> {
        let has_name = |it: &&Configured| {
            let host = id.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(&*it.name));
            host.is_some_and(|host| host.ends_with('.'))
        };
        self.unstated().find(has_name).map(|bridge| &bridge.identity)
    }

    fn unstated(&self) -> impl Iterator<Item = &Configured> {
        self.configured.iter().filter(|it| self.stated.iter().all(|(name, _)| *name != it.name))
    }
}

/// Whether a session has the marks of a bridge's. That came by no listener; releases up to 2.0.15 may
/// give it another session's port, but they also give it no expiry interval.
pub(super) fn is_bridge(client: &Client<'_>) -> bool {
    client.id.starts_with(PREFIX.as_bytes()) && (client.port == 0 || client.interval == Some(0))
}

#[cfg(feature = "bridge")]
impl crate::plugin::Extends<crate::features::protocol::bridge::Bridge> for super::ImportMosquitto {
    fn extend(&mut self, bridges: &mut crate::features::protocol::bridge::Bridge) {
        let all = bridges.configured().map(|(name, remote_id, identity)| Configured {
            name: name.to_owned(),
            remote_id: remote_id.to_owned(),
            identity: Rc::clone(identity),
        });
        self.bridges.configured = all.collect();
    }
}
