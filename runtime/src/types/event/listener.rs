//! By which named listener a client came. Its first three claims say so, and are stored wherever
//! its claims are: with a session, a mailbox and a will.

use super::{Claims, Identity};

const CLAIMS: [&str; 3] = ["$listener", "$user-prefix", "$mount-point"];

/// What a named listener has settled for a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Provenance<'a> {
    /// The listener's name.
    pub listener: &'a str,
    /// What its users' names begin with, as `outside:`. It is empty if it has the global users.
    pub user_prefix: &'a str,
    /// It is empty if there is none.
    pub mount_point: &'a str,
}

impl Provenance<'_> {
    /// Whether no authenticator may give a claim of this name.
    pub(crate) fn is_reserved(claim: &str) -> bool {
        CLAIMS.contains(&claim)
    }

    pub(crate) fn to_claims(self) -> Claims {
        let values = [self.listener, self.user_prefix, self.mount_point];
        CLAIMS.into_iter().zip(values).map(|(name, value)| (name.into(), value.into())).collect()
    }
}

impl Identity {
    /// A client of no named listener has none.
    #[inline]
    pub(crate) fn provenance(&self) -> Option<Provenance<'_>> {
        match self.claims.as_deref()?.first_chunk()? {
            [(name, listener), (_, user_prefix), (_, mount_point)]
                if cfg!(feature = "listeners") && name == CLAIMS[0] =>
            {
                Some(Provenance { listener, user_prefix, mount_point })
            }
            _ => None,
        }
    }

    /// The name of the listener that the client came by, if that has one.
    pub(crate) fn listener(&self) -> Option<&str> {
        self.provenance().map(|it| it.listener)
    }

    /// The user name as the client gives it, and as its password file and its ACL file have it.
    #[inline]
    pub(crate) fn login(&self) -> Option<&str> {
        let user = self.user()?;
        Some(self.provenance().and_then(|it| user.strip_prefix(it.user_prefix)).unwrap_or(user))
    }
}
