//! What a client says when it connects.

use std::fmt;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use crate::types::event::Identity;

/// A client's request for a session.
#[derive(Debug)]
pub struct ConnectRequest {
    /// Who it says it is.
    pub identity: Rc<Identity>,
    /// What it offers in support of that.
    pub credentials: Credentials,
    /// Where it is, unless that is within this process.
    pub peer: Option<IpAddr>,
    /// The feature that it came through, such as `mqtt` or `http`.
    pub listener: &'static str,
    /// Set if it asks for enhanced authentication.
    pub exchange: Option<Box<AuthExchange>>,
    /// Once it has been accepted, the name that its authenticator gave as its account's issuer.
    pub issuer: &'static str,
    /// Whether it wants any earlier session of its own discarded.
    pub clean_start: bool,
    /// How long its session should outlive the connection.
    pub lifetime: Lifetime,
    /// How many unacknowledged events it takes at once.
    pub window: u16,
    /// Whether the session is for one request. Nobody finds such a session by its client id, so it
    /// takes over no other, and any number may have the same.
    pub is_per_request: bool,
    /// Whether its protocol can carry an event's properties.
    pub takes_properties: bool,
    /// Whether it has a will.
    #[cfg(feature = "_shared_store")]
    pub has_will: bool,
}

impl ConnectRequest {
    /// That of a client within this process, whose session ends with its connection.
    pub fn new(identity: Rc<Identity>) -> Self {
        Self {
            identity,
            credentials: Credentials::None,
            peer: None,
            listener: "",
            exchange: None,
            issuer: "",
            clean_start: true,
            lifetime: Lifetime::Connection,
            window: 1,
            is_per_request: false,
            takes_properties: true,
            #[cfg(feature = "_shared_store")]
            has_will: false,
        }
    }

    /// The client id.
    pub fn client(&self) -> &str {
        self.identity.client()
    }

    /// The user name that the client claims, or that its verified certificate gives.
    pub fn user(&self) -> Option<&str> {
        self.identity.user().filter(|user| !user.is_empty())
    }

    /// The password, or the bearer token of an HTTP request.
    pub fn password(&self) -> Option<&[u8]> {
        match &self.credentials {
            Credentials::Password(password) => Some(password),
            Credentials::Token { text, .. } => Some(text.as_bytes()),
            Credentials::None | Credentials::Certificate | Credentials::Own => None,
        }
    }

    /// The name in the client's certificate, if `tls` has verified one.
    pub fn certified_user(&self) -> Option<&str> {
        self.user().filter(|_| matches!(self.credentials, Credentials::Certificate))
    }
}

/// A step of MQTT 5's enhanced authentication.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct AuthExchange {
    /// The Authentication Method.
    pub method: String,
    /// The client's latest Authentication Data.
    pub data: Vec<u8>,
    /// What the authenticator kept with its last challenge. It is empty in the first step.
    pub state: Vec<u8>,
}

/// It shows no secret.
impl fmt::Debug for AuthExchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuthExchange").field("method", &self.method).finish_non_exhaustive()
    }
}

/// How long a client wants its session to outlive its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// Not at all.
    Connection,
    /// For this long.
    For(Duration),
    /// For as long as the broker sees fit.
    Unstated,
    /// For ever.
    Forever,
}

/// A client's evidence of who it is.
#[derive(Default)]
#[non_exhaustive]
pub enum Credentials {
    /// It has none.
    #[default]
    None,
    /// The password of the user that it names.
    Password(Box<[u8]>),
    /// A bearer token, which names the user.
    Token {
        /// The token.
        text: Box<str>,
        /// Whether it came in a URL, which proxies and browsers keep.
        in_url: bool,
    },
    /// The transport has verified a certificate, and has taken the user name from it.
    Certificate,
    /// It is a part of the broker.
    Own,
}

/// It shows no secret.
impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "None",
            Self::Password(_) => "Password",
            Self::Token { .. } => "Token",
            Self::Certificate => "Certificate",
            Self::Own => "Own",
        })
    }
}
