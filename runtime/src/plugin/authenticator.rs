//! Who a client is.

use std::time::Duration;

use super::{Context, Later};
use crate::types::connect_request::ConnectRequest;
use crate::types::event::Claims;
use crate::types::refusal::Refusal;

/// Finds out who a client is.
///
/// A product's authenticators are asked in their order, until one accepts or refuses. A client that
/// none accepts is refused, unless it names no user and the operator has set `allow-anonymous`.
pub trait Authenticator {
    /// Judges a client that wants to connect. A task that has yet to answer when the client goes
    /// is dropped.
    ///
    /// # Errors
    ///
    /// The client is refused, and that is logged. Use [`Refusal::not_authorized`] for wrong
    /// credentials, and [`Refusal::failed`] if the check could not be made.
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>>;
}

/// What an [`Authenticator`] says, short of refusing.
#[derive(Debug)]
#[non_exhaustive]
pub enum Decision {
    /// The client is this user.
    Accept(Account),
    /// This authenticator does not know the client, so the next is asked.
    Next,
    /// In MQTT 5's enhanced authentication: the client is sent `data`, and this authenticator is
    /// asked again with its reply.
    Challenge {
        /// The Authentication Data for the client.
        data: Vec<u8>,
        /// Comes back with the reply, and never leaves the broker.
        state: Vec<u8>,
    },
}

/// The user that a client has proved to be.
#[derive(Clone, Debug)]
#[must_use]
pub struct Account {
    pub(crate) user: Box<str>,
    pub(crate) claims: Claims,
    pub(crate) lifetime: Option<Duration>,
    pub(crate) final_data: Vec<u8>,
    pub(crate) issuer: &'static str,
}

impl Account {
    /// The user of this name.
    pub fn new(user: impl Into<Box<str>>) -> Self {
        let (claims, final_data) = Default::default();
        Self { user: user.into(), claims, lifetime: None, final_data, issuer: "" }
    }

    /// Adds a value that authorizers and other plug-ins read with `Identity::claim`.
    pub fn claim(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.claims.push((name.into(), value.into()));
        self
    }

    /// Has the client disconnected after this long, so that it must log in again.
    pub fn expires_in(mut self, lifetime: Duration) -> Self {
        self.lifetime = Some(lifetime);
        self
    }

    /// Names the authenticator in [`ConnectRequest::issuer`], so that it can tell its own clients
    /// from others' when they are given their sessions.
    pub fn issued_by(mut self, name: &'static str) -> Self {
        self.issuer = name;
        self
    }

    /// In MQTT 5's enhanced authentication, gives the Authentication Data of the CONNACK.
    pub fn final_data(mut self, data: impl Into<Vec<u8>>) -> Self {
        self.final_data = data.into();
        self
    }
}
