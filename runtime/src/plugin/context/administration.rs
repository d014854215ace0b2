//! What features share that let somebody administer the broker.

use std::fmt::Arguments;

use super::Context;
use crate::types::event::Identity;
use crate::types::ids::SessionId;

impl Context<'_> {
    /// Whether the product has the feature `admin`.
    pub(crate) fn has_admin(&self) -> bool {
        self.administrators.is_some()
    }

    /// Whether `client` is one of `admin.users`.
    pub(crate) fn is_administrator(&self, client: &Identity) -> bool {
        let user = client.user().filter(|_| self.access.has_users());
        self.administrators.iter().flatten().any(|name| Some(&**name) == user)
    }

    /// Logs an act of administration with its user. `act` continues the user's name.
    pub(crate) fn log_act(&self, caller: SessionId, act: Arguments<'_>) {
        let caller = self.session(caller).identity();
        match caller.user() {
            Some(user) => log::info!("user {user:?} {act}"),
            None => log::info!("the anonymous client {:?} {act}", caller.client()),
        }
    }

    /// The names of the scopes that `client` is a member of.
    pub(crate) fn scopes_of(&self, client: &Identity) -> Vec<String> {
        self.partition.as_ref().map(|it| it.scopes_of(client)).unwrap_or_default()
    }
}
