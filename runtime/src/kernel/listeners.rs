//! What its named listener adds to a client's login, and to its claim on a session.

use std::rc::Rc;

use super::{Kernel, Product};
use crate::plugin::{Home, NamedListeners};
use crate::types::connect_request::ConnectRequest;
use crate::types::event::{Identity, Provenance};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;

impl<P: Product> Kernel<P> {
    /// The listeners that have settings of their own.
    pub fn listeners(&self) -> &NamedListeners {
        &self.cx.listeners
    }

    /// Joins what an authenticator has made of a client to what its listener had said in `newcomer`.
    pub(super) fn complete_login(
        &self,
        request: &mut ConnectRequest,
        newcomer: &Identity,
    ) -> Result<(), Refusal> {
        let identity = Rc::make_mut(&mut request.identity);
        let given = identity.claims.take().filter(|_| identity.user.is_some());
        let given = given.iter().flat_map(|claims| claims.iter());
        let mut given = given.filter(|(name, _)| !Provenance::is_reserved(name)).peekable();
        identity.claims = match (&newcomer.claims, given.peek()) {
            (own, None) => own.clone(),
            (own, Some(_)) => {
                Some(Rc::new(own.iter().flat_map(|it| it.iter()).chain(given).cloned().collect()))
            }
        };

        let listener = self.cx.listeners.of(newcomer);
        if listener.is_some_and(|it| it.settings.user_is_client_id) {
            match identity.user() {
                Some(user) => identity.client = user.into(),
                // It would have the client id, and with it the rights, of the user that it names.
                None if self.cx.access_of(newcomer).verifies_users() => {
                    return Err(Refusal::not_authorized("its listener takes only users"));
                }
                None => {}
            }
        }
        if let Some(user) = &mut identity.user {
            *user = self.qualify(user, listener.map_or("", |it| it.provenance().user_prefix))?;
        }
        Ok(())
    }

    /// The name by which the whole broker knows a user, so that one name in two password files is
    /// two users wherever users are told apart.
    fn qualify(&self, user: &str, prefix: &str) -> Result<Box<str>, Refusal> {
        let mut prefixes = self.cx.listeners.iter().map(|it| it.provenance().user_prefix);
        if prefix.is_empty() && prefixes.any(|it| !it.is_empty() && user.starts_with(it)) {
            let why = "its user name begins like those of a listener with its own password file";
            return Err(Refusal::not_authorized(why));
        }
        if prefix.len() + user.len() > u16::MAX.into() {
            return Err(Refusal::not_authorized("its user name is too long"));
        }
        Ok([prefix, user].concat().into())
    }

    /// Whether a session's owner can never come back to it, so that it must not keep its client id
    /// from `claimant`.
    pub(super) fn is_orphaned(&self, session: SessionId, claimant: &Identity) -> bool {
        let owner = self.cx.session(session).identity();
        match self.cx.listeners.home(owner) {
            Home::Gone => true,
            Home::Named(_) => false,
            // The global password file has become a listener's. Names with `$` are the broker's own.
            Home::Global => {
                !self.cx.access.verifies_users()
                    && owner.user().is_some_and(|it| !it.starts_with('$'))
                    && owner.user() == claimant.login()
            }
        }
    }

    /// Ends the session that a client wants to resume, if it was collected on other terms.
    pub(super) fn end_if_unlike(&mut self, session: SessionId, request: &ConnectRequest) {
        let Some(earlier) = self.cx.sessions.get(session).filter(|it| !it.is_ending) else {
            return;
        };
        if !request.clean_start
            && !self.cx.listeners.are_alike(earlier.identity(), &request.identity)
        {
            log::warn!(
                "client {:?} gets a new session, and what was queued for it is dropped: its last \
                 listener had other users, other rights or another mount point",
                request.client()
            );
            self.end_session(session);
        }
    }
}
