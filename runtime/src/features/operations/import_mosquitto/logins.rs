//! Who the clients of the file are in this broker.
//!
//! A session keeps its user wherever its client can log in as that user, since a session without one
//! is anybody's to take. A name that Mosquitto never verified gives nothing away: whoever resumes the
//! session must log in here, and is sent only what that login may read.

use std::mem;
use std::rc::Rc;

use super::chunks::{Client, text};
use super::listeners::Listeners;
use crate::kernel::{Kernel, Product};
use crate::plugin::Access;
use crate::types::event::Identity;

/// How a session differs from what the file says. It continues "sessions that".
pub(super) type Change = &'static str;

/// What the file says of how a client logged in.
#[derive(Clone, Copy)]
pub(super) struct Login<'a> {
    /// It is empty for an anonymous client.
    user: &'a [u8],
    /// Whether the client may have been anonymous all the same.
    is_doubtful: bool,
    /// Whether an earlier session has the same name. A restart of Mosquitto makes a name that was
    /// written in error look right.
    is_repeated: bool,
    /// That of its listener, or 0.
    pub port: u16,
}

impl<'a> Login<'a> {
    pub const IMPOSSIBLE: Change = "have no user, since no client can have that name here";

    pub fn new(user: &'a [u8], port: u16) -> Self {
        Self { user, is_doubtful: false, is_repeated: false, port }
    }

    /// The name that its client would have on a listener with this `access`.
    pub fn user_with(self, access: Access) -> Result<Option<&'a str>, Change> {
        match text(self.user).filter(|name| !is_reserved(name)) {
            Some("") => Ok(None),
            None => Err(Self::IMPOSSIBLE),
            // The user can still resume it, while an anonymous client could not resume the user's.
            Some(_) if self.is_doubtful && access.allows_anonymous => {
                Err("have no user, since Mosquitto may have written another session's")
            }
            Some(_) if access.has_users() && !access.verifies_users() => {
                Err("have no user, since their listener verifies none")
            }
            name => Ok(name),
        }
    }
}

/// Reads the logins of a file's sessions.
///
/// Where a session has no user or no listener, Mosquitto 1.6.11 to 2.0.15 write those of the session
/// before, with the bytes of the name's length and of the port swapped. So the first such session has
/// the name, a NUL and stray memory; and the second, swapped back, looks just like the original.
pub(super) struct Logins<'a> {
    listeners: Listeners,
    /// The name that the last session has in error.
    stale_user: Option<&'a [u8]>,
    /// The last name that was written whole.
    last_user: &'a [u8],
    last_port: u16,
}

impl<'a> Logins<'a> {
    pub fn new(listeners: Listeners) -> Self {
        Self { listeners, stale_user: None, last_user: &[], last_port: 0 }
    }

    /// That of the file's next session.
    pub fn next(&mut self, &Client { user, port, .. }: &Client<'a>) -> Login<'a> {
        let end = user.iter().position(|byte| *byte == 0);
        let stale_user = mem::replace(&mut self.stale_user, end.map(|end| &user[..end]));
        let last_port = mem::replace(&mut self.last_port, port);
        let is_port_stale = last_port != port && last_port == port.swap_bytes();
        let is_repeated = !user.is_empty() && user == self.last_user;
        if end.is_none() && !user.is_empty() {
            self.last_user = user;
        }
        Login {
            is_repeated,
            user: if end.is_some() { &[] } else { user },
            is_doubtful: stale_user == Some(user),
            port: if is_port_stale { 0 } else { port },
        }
    }

    /// Who the client `id` is here, and what the operator should know of that.
    pub fn identity(
        &self,
        id: &str,
        login: Login<'_>,
        kernel: &Kernel<impl Product>,
    ) -> (Identity, Vec<Change>) {
        let (mut identity, changes) = self.listeners.identity(id, login, kernel);
        if login.is_repeated && identity.user().is_some() {
            let claims = Rc::make_mut(identity.claims.get_or_insert_default());
            claims.push((Identity::MAYBE_ANONYMOUS.into(), String::new()));
        }
        (identity, changes)
    }
}

/// Whether a client id or a user name has the form of the broker's own, such as `$bridge/hub`.
pub(super) fn is_reserved(name: &str) -> bool {
    name.starts_with('$') && name.contains('/')
}
