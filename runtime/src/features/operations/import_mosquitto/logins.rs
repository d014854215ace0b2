//! Who the client of each session is in this broker.

use super::chunks::Client;
use super::summary::Summary;
use crate::plugin::Context;
use crate::types::event::Identity;

/// Judges the user names of a file's sessions, in their order.
///
/// A session keeps its user wherever that can be right, since a session without one is anybody's to
/// take. A name that Mosquitto never verified gives nothing away: whoever resumes the session must
/// log in here, and is sent only what that login may read.
#[derive(Default)]
pub(super) struct Logins<'a> {
    /// The name that the last session has in error.
    ///
    /// For an anonymous client, Mosquitto 1.6.11 to 2.0.15 write the user of the session before, and
    /// swap the bytes of that name's length. So the first gets the name, a NUL and stray memory; and
    /// the second gets just the name, as if it were that user's.
    stale: Option<&'a [u8]>,
}

impl<'a> Logins<'a> {
    /// The user that the file gives a client, and whether that may be another session's.
    pub fn user(&mut self, client: &Client<'a>) -> User<'a> {
        let end = client.user.iter().position(|byte| *byte == 0);
        let stale = std::mem::replace(&mut self.stale, end.map(|end| &client.user[..end]));
        match client.user {
            name if name.is_empty() || end.is_some() => User::Anonymous,
            name if stale == Some(name) => User::Doubtful(name),
            name => User::Named(name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum User<'a> {
    Anonymous,
    /// It is this user, or else anonymous.
    Doubtful(&'a [u8]),
    Named(&'a [u8]),
}

/// The identity of the client `id`, which the file knows as `client` and `user`.
pub(super) fn identity(
    id: &str,
    client: &Client<'_>,
    user: User<'_>,
    summary: &mut Summary,
    cx: &Context<'_>,
) -> Identity {
    let mut without_user = |what| {
        summary.note(client.id, what);
        None
    };
    let user = match user {
        User::Anonymous => None,
        // The user can still resume it, while an anonymous client could not resume the user's.
        User::Doubtful(_) if cx.access().allows_anonymous => {
            without_user("have no user, since Mosquitto may have written another session's")
        }
        User::Doubtful(name) | User::Named(name) => match str::from_utf8(name) {
            Ok(name) if !is_reserved(name) => Some(name),
            _ => without_user("have no user, since no client can have that name here"),
        },
    };
    Identity::new(id, user)
}

/// Whether a client id or a user name has the form of the broker's own, such as `$bridge/hub`.
pub(super) fn is_reserved(name: &str) -> bool {
    name.starts_with('$') && name.contains('/')
}
