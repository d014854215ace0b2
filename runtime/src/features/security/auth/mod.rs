//! Who a client is: a user of the password file, the bearer of a token that this broker has
//! issued, or whom a verified certificate names. Any other client is left to the next authenticator.

mod add_user;
mod checks;
mod commands;
mod directory;
mod hash;
mod secret;
mod users;
mod worker;

use std::time::Duration;

use self::checks::{Attempt, Checks};
use self::commands::Additions;
use self::directory::{Directory, Login, PASSWORD_CHANGED};
use self::secret::Token;
pub use self::users::{Users, parse};
use crate::plugin::{
    Account, Authenticator, Context, Decision, Env, Feature, Later, Lifecycle, Reload, Service,
};
use crate::types::connect_request::{ConnectRequest, Credentials};
use crate::types::ids::SessionId;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::Auth as Settings;
use crate::types::time::Time;

const NAME: &str = "auth";
const MAX_PASSWORD: usize = 4096;
/// The most time that a token may have left when it comes in a URL.
const SHORT_LIFETIME: Duration = Duration::from_secs(5 * 60);

/// Verifies clients' credentials, issues tokens, and lets an administrator manage users.
pub struct Auth {
    directory: Directory,
    checks: Checks,
    additions: Additions,
    max_token_lifetime: Duration,
}

impl Feature<Settings> for Auth {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let directory = Directory::read(&settings.password_file)?;
        env.access.has_authenticator = true;
        env.access.verifies_passwords |= directory.users.is_some();
        env.note_configured(NAME, directory.users.is_some() || env.access.verifies_certificates);
        Ok(Self {
            directory,
            checks: Checks::default(),
            additions: Additions::default(),
            max_token_lifetime: settings.max_token_lifetime,
        })
    }
}

impl Reload<Settings> for Auth {
    fn reload(&mut self, settings: &Settings, cx: &mut Context<'_>) -> Result<(), StartError> {
        let outcome = self.directory.read_again(&settings.password_file);
        // Even a file with a mistake can lock a user out.
        self.directory.disconnect_outdated(None, cx);
        outcome
    }
}

impl Authenticator for Auth {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        let claimed = request.user().filter(|_| self.directory.users.is_some());
        Later::now(match (&request.credentials, claimed) {
            _ if request.exchange.is_some() => Ok(Decision::Next),
            (Credentials::Certificate, _) => Ok(request.user().map_or(Decision::Next, accept)),
            (Credentials::Token { text, in_url }, _) => self.judge_token(text, *in_url, cx.now()),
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
}

impl Service for Auth {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Started if !cx.access().has_users() => {
                log::warn!("auth: there is no `auth.password-file`, so every client is anonymous");
            }
            Lifecycle::Tick => {
                self.checks.tick(&mut self.directory, cx);
                self.additions.tick(&mut self.directory, cx);
            }
            Lifecycle::CountMemory => {
                let logins = self.directory.logins.capacity() * size_of::<(SessionId, Login)>();
                cx.count_state(self.checks.memory() + logins as u64);
            }
            Lifecycle::SessionAssigned(session, request) if request.issuer == NAME => {
                self.note_login(session, request, cx);
            }
            Lifecycle::Disconnected(session, _) => {
                self.directory.logins.remove(&session);
                self.directory.certified.remove(&session);
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        // Each is due at once, or not at all.
        self.checks.deadline().or(self.additions.deadline())
    }
}

impl Auth {
    fn judge_token(&self, text: &str, in_url: bool, now: Time) -> Result<Decision, Refusal> {
        match self.directory.read_token(text).filter(|token| now < token.expires) {
            None => Ok(Decision::Next),
            Some(token) if in_url && now.until(token.expires) > SHORT_LIFETIME => {
                Err(Refusal::not_authorized("a token in a URL may last at most 5 minutes"))
            }
            Some(Token { user, .. }) => Ok(accept(&user)),
        }
    }

    /// Remembers under which entry a client came, so that it is disconnected when that changes.
    fn note_login(&mut self, session: SessionId, request: &ConnectRequest, cx: &mut Context<'_>) {
        let directory = &mut self.directory;
        let Some(user) = request.user() else { return };
        // The file may have been read again while the client waited for its session.
        let (still_holds, expires) = match &request.credentials {
            Credentials::Token { text, .. } => {
                let token = directory.read_token(text);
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

fn accept(user: &str) -> Decision {
    Decision::Accept(Account::new(user).issued_by(NAME))
}

/// The answer to a client that has not proved to be `user`. If no other authenticator knows an
/// unknown user, the kernel refuses it in the same words, so nobody learns who the users are.
fn reject(user: &str, directory: &Directory) -> Result<Decision, Refusal> {
    match directory.hash_of(user) {
        Some(_) => Err(Refusal::not_authorized("the user name or the password is wrong")),
        None => Ok(Decision::Next),
    }
}

/// The empty password is none, whatever the file says. To `$7$`, NULs alone are the empty one too.
fn is_possible_password(password: &[u8]) -> bool {
    password.len() <= MAX_PASSWORD && password.iter().any(|byte| *byte != 0)
}

#[cfg(test)]
mod tests;
