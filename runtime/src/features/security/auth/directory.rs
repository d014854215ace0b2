//! The users in force, and what the broker has learnt of them since it read their file.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::hash::Hash;
use super::secret::{Seal, Secret, Token};
use super::users::Users;
use crate::plugin::Context;
use crate::types::ids::SessionId;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;

pub(super) const PASSWORD_CHANGED: &str = "its user's password has changed";

pub(super) struct Directory {
    /// The one that names the file.
    pub setting: String,
    pub path: String,
    /// None while there is no password file.
    pub users: Option<Users>,
    pub secret: Secret,
    /// Connected clients that came by a password or a token.
    pub logins: HashMap<SessionId, Login>,
    /// Those that came by a certificate.
    pub certified: HashSet<SessionId>,
    /// The last right password of each user, so that HTTP requests need no hashing.
    verified: HashMap<Box<str>, Seal>,
}

pub(super) struct Login {
    /// Its user's at that time, if the password file had that user.
    pub hash: Option<Arc<Hash>>,
    /// That of its token.
    pub expires: Option<Time>,
}

impl Directory {
    /// Reads the password file, unless `path` is empty.
    pub fn read(setting: String, path: String) -> Result<Self, StartError> {
        let users = (!path.is_empty()).then(|| Users::read(&setting, &path)).transpose()?;
        let (logins, certified, verified) = Default::default();
        Ok(Self { setting, path, users, secret: Secret::new()?, logins, certified, verified })
    }

    pub fn read_again(&mut self, path: &str) -> Result<(), StartError> {
        let known = self.users.as_mut();
        let users =
            (!path.is_empty()).then(|| Users::read_anew(&self.setting, path, known)).transpose()?;
        if self.users.is_some() != users.is_some() {
            let why = "it takes a restart to set or unset `auth.password-file`";
            return Err(StartError(why.to_owned()));
        }
        path.clone_into(&mut self.path);
        self.replace_users(users);
        Ok(())
    }

    /// What a token says, if it is this broker's and its user's entry has not changed.
    pub fn read_token(&self, text: &str, audience: &str) -> Option<Token> {
        self.secret.for_audience(audience).read_token(text, self.users.as_ref())
    }

    pub fn replace_users(&mut self, users: Option<Users>) {
        self.verified.retain(|user, _| users.as_ref().is_some_and(|it| it.hash_of(user).is_some()));
        self.users = users;
    }

    pub fn hash_of(&self, user: &str) -> Option<&Arc<Hash>> {
        self.users.as_ref()?.hash_of(user)
    }

    /// Disconnects, but for `spared`, all who logged in under an entry that has changed or gone.
    pub fn disconnect_outdated(&self, spared: Option<SessionId>, cx: &mut Context<'_>) {
        for (&id, login) in self.logins.iter().filter(|(id, _)| Some(**id) != spared) {
            let session = cx.session(id);
            let hash = session.identity().login().and_then(|user| self.hash_of(user));
            if hash != login.hash.as_ref()
                && let Some(on) = session.connection()
            {
                let why = hash.map_or("its user has been removed", |_| PASSWORD_CHANGED);
                cx.close(on, Refusal::not_authorized(why));
            }
        }
    }

    /// Whether this password has been found to fit the user's present hash.
    pub fn has_verified(&self, user: &str, password: &[u8]) -> bool {
        let known = self.verified.get(user).zip(self.hash_of(user));
        known.is_some_and(|(seal, hash)| *seal == self.secret.seal_password(hash, password))
    }

    /// Whether any password of the user has been found to be right.
    pub fn remembers(&self, user: &str) -> bool {
        self.verified.contains_key(user)
    }

    pub fn remember(&mut self, user: &str, password: &[u8]) {
        let seal = self.hash_of(user).map(|hash| self.secret.seal_password(hash, password));
        self.verified.extend(seal.map(|seal| (user.into(), seal)));
    }
}
