//! How clients are let in, and how fast they may go.

#[cfg(feature = "_optional_roles")]
use std::ops::DerefMut;

use super::Context;
use crate::types::connect_request::ConnectRequest;
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

/// Limits how fast clients go.
pub trait Limiter {
    /// Counts an attempt to connect, before any authenticator spends time on it.
    ///
    /// # Errors
    ///
    /// The client is refused.
    fn limit_connect(
        &mut self,
        _request: &ConnectRequest,
        _cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        Ok(())
    }

    /// Counts a publish, a subscription or a command of `size` bytes. To slow the client down and
    /// lose nothing, [pause](Context::pause) it.
    ///
    /// # Errors
    ///
    /// The request is refused.
    fn limit_request(
        &mut self,
        session: SessionId,
        size: u64,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal>;
}

impl Limiter for () {
    #[inline(always)]
    fn limit_request(&mut self, _: SessionId, _: u64, _: &mut Context<'_>) -> Result<(), Refusal> {
        Ok(())
    }
}

#[cfg(feature = "_optional_roles")]
impl<A: DerefMut<Target: Limiter>, B: DerefMut<Target: Limiter>> Limiter for (A, B) {
    fn limit_connect(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.0.limit_connect(request, cx)?;
        self.1.limit_connect(request, cx)
    }

    #[inline(always)]
    fn limit_request(
        &mut self,
        session: SessionId,
        size: u64,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        self.0.limit_request(session, size, cx)?;
        self.1.limit_request(session, size, cx)
    }
}

/// How a broker finds out who its clients are. Features fill it in as they are made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    /// Whether the operator has set `allow-anonymous`.
    pub allows_anonymous: bool,
    /// Whether the broker has a certificate to serve TLS with.
    pub has_certificate: bool,
    /// Whether clients' certificates are verified.
    pub verifies_certificates: bool,
    /// Whether the product has an authenticator, so that a user name is never a mere claim.
    pub has_authenticator: bool,
    /// Whether some authenticator has users of its own to check clients against.
    pub verifies_passwords: bool,
    /// Whether some named listener verifies users, its own or the global ones.
    pub listeners_have_users: bool,
}

impl Access {
    /// Whether any client can prove to be a user.
    pub fn has_users(&self) -> bool {
        cfg!(feature = "listeners") && self.listeners_have_users || self.verifies_users()
    }

    /// Whether a client of the listeners that this describes can prove to be a user.
    pub fn verifies_users(&self) -> bool {
        self.has_authenticator && (self.verifies_passwords || self.verifies_certificates)
    }
}
