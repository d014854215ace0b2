//! What a client says when it connects.

use std::fmt;
use std::net::IpAddr;
use std::rc::Rc;

use super::Lifetime;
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
}

impl ConnectRequest {
    /// That of a client within this process, whose session ends with its connection.
    pub fn new(identity: Rc<Identity>) -> Self {
        Self {
            identity,
            credentials: Credentials::None,
            peer: None,
            clean_start: true,
            lifetime: Lifetime::Connection,
            window: 1,
            is_per_request: false,
            takes_properties: true,
        }
    }
}

/// A client's evidence of who it is.
#[derive(Default)]
pub enum Credentials {
    /// It has none.
    #[default]
    None,
    /// The password of the user that it names.
    Password(Box<[u8]>),
    /// A token that the broker gave out, which names the user.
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
