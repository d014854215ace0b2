//! The users of one password file, and their logins.

use std::time::Duration;

use super::checks::{Attempt, Checks};
use super::commands::Edits;
use super::directory::{Directory, Login, PASSWORD_CHANGED};
use super::secret::Token;
use super::{SHORT_LIFETIME, accept, audience_of, is_possible_password, reject};
use crate::plugin::{Context, Decision, Later};
use crate::types::connect_request::{ConnectRequest, Credentials};
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// It shares nothing with the realm of another file, not even the key of its tokens.
pub(super) struct Realm {
    pub directory: Directory,
    pub checks: Checks,
    pub edits: Edits,
    pub max_token_lifetime: Duration,
}

impl Realm {
    pub fn authenticate(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        let claimed = request.user().filter(|_| self.directory.users.is_some());
        Later::now(match (&request.credentials, claimed) {
            _ if request.exchange.is_some() => Ok(Decision::Next),
            (Credentials::Certificate, _) => Ok(request.user().map_or(Decision::Next, accept)),
            (Credentials::Token { text, in_url }, _) => {
                let token = self.directory.read_token(text, &audience_of(&request.identity, cx));
                judge_token(token, *in_url, cx.now())
            }
            (Credentials::Password(password), Some(user)) if is_possible_password(password) => {
                let attempt = Attempt {
                    peer: request.peer,
                    client: request.identity.client(),
                    user,
                    password,
                };
                return self.checks.begin(&attempt, &self.directory, cx);
            }
            (_, Some(user)) => reject(user, &self.directory),
            (_, None) => Ok(Decision::Next),
        })
    }

    pub fn tick(&mut self, cx: &mut Context<'_>) {
        self.checks.tick(&mut self.directory, cx);
        self.edits.tick(&mut self.directory, cx);
    }

    /// Both deadlines are now or never, so the first that is set is the earliest.
    pub fn deadline(&self) -> Option<Time> {
        self.checks.deadline().or(self.edits.deadline())
    }

    pub fn memory(&self) -> u64 {
        let logins = self.directory.logins.capacity() * size_of::<(SessionId, Login)>();
        self.checks.memory() + logins as u64
    }

    /// Remembers under which entry a client came, so that it is disconnected when that changes.
    pub fn note_login(
        &mut self,
        session: SessionId,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) {
        let directory = &mut self.directory;
        let Some(user) = request.identity.login() else { return };
        // The file may have been read again while the client waited for its session.
        let (still_holds, expires) = match &request.credentials {
            Credentials::Token { text, .. } => {
                let token = directory.read_token(text, &audience_of(&request.identity, cx));
                (token.is_some(), token.map(|token| token.expires))
            }
            Credentials::Password(password) => (directory.has_verified(user, password), None),
            _ => {
                directory.certified.insert(session);
                return;
            }
        };
        if still_holds {
            let hash = directory.hash_of(user).cloned();
            directory.logins.insert(session, Login { hash, expires });
        } else if let Some(on) = cx.session(session).connection() {
            cx.close(on, Refusal::not_authorized(PASSWORD_CHANGED));
        }
    }
}

fn judge_token(token: Option<Token>, in_url: bool, now: Time) -> Result<Decision, Refusal> {
    match token.filter(|token| now < token.expires) {
        None => Ok(Decision::Next),
        Some(token) if in_url && now.until(token.expires) > SHORT_LIFETIME => {
            Err(Refusal::not_authorized("a token in a URL may last at most 5 minutes"))
        }
        Some(Token { user, .. }) => Ok(accept(&user)),
    }
}
