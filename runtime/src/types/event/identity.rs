//! Who a client is.

use std::net::IpAddr;
use std::rc::Rc;

use compact_str::CompactString;

/// Who a client is. Two are equal if they name the same client, user and origin scopes.
#[derive(Clone, Debug, Default, Eq)]
pub struct Identity {
    pub(crate) client: CompactString,
    pub(crate) user: Option<Box<str>>,
    pub(crate) address: Option<IpAddr>,
    pub(crate) claims: Option<Rc<Claims>>,
    /// Only a publisher has these, and only in a product with scopes.
    pub(crate) origin_scopes: Option<OriginScopes>,
}

/// What an authenticator has said of a user, as names and values. A name may have several values.
pub type Claims = Vec<(String, String)>;

/// The scopes in which an event was published, in a form that only `scopes` reads. It has no NUL,
/// and is empty for a client that is in no scope.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OriginScopes(pub(crate) Box<str>);

impl Identity {
    /// Whether its user name is a JWT, which other brokers take there. That must not be shown.
    pub(crate) fn has_token_as_user(&self) -> bool {
        self.user().is_some_and(|user| user.contains(".eyJ"))
    }

    /// The claim of an imported session whose user may be another session's, so that an anonymous
    /// client may resume it too. What is queued is judged again before it is sent.
    #[cfg(feature = "_import")]
    pub(crate) const MAYBE_ANONYMOUS: &str = "$maybe-anonymous";

    /// A client id, and the user name if there is one.
    #[doc(hidden)]
    pub fn new(client: &str, user: Option<&str>) -> Self {
        Self { client: client.into(), user: user.map(Box::from), ..Self::default() }
    }

    /// The client id. The broker's own events have an empty one.
    pub fn client(&self) -> &str {
        &self.client
    }

    /// The user name. In a product with an authenticator it has been verified. In any other it is
    /// only what the client says.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// Where the client connected from. There is none for a client within the process, or for an
    /// identity that was read from the store.
    pub fn address(&self) -> Option<IpAddr> {
        self.address
    }

    /// The claim of a client whose login has brought its rights.
    #[cfg(feature = "_access")]
    pub(crate) const HAS_LISTS: &str = "$lists";

    #[cfg(feature = "_access")]
    #[inline]
    pub(crate) fn has_lists(&self) -> bool {
        cfg!(feature = "_logins") && self.claim(Self::HAS_LISTS).next().is_some()
    }

    /// The values that the client's authenticator gave the claim `name`. They are stored with a
    /// persistent session or a mailbox, but not with an event.
    pub fn claim<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let all = self.claims.iter().flat_map(|claims| claims.iter());
        all.filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.client == other.client
            && self.user == other.user
            && self.origin_scopes == other.origin_scopes
    }
}
