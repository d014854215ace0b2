//! Who a client is. With this feature, the user name in an [`Identity`] has always been verified.

mod add_user;
mod checks;
mod desk;
mod directory;
mod hash;
mod secret;
mod users;
mod worker;

use std::rc::Rc;
use std::time::Duration;

pub use self::add_user::{ADD_USER_HELP, add_user};
use self::checks::Checks;
pub use self::desk::Desk;
pub use self::directory::load;
use self::directory::{Directory, Login, PASSWORD_CHANGED, SharedDirectory};
use self::secret::Token;
pub use self::users::{Users, parse};
use crate::host::Options;
use crate::plugin::derive::Services;
use crate::plugin::{Context, Lifecycle, Service};
use crate::types::connect_request::{ConnectRequest, Credentials};
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::refusal::Refusal;
pub use crate::types::settings::Auth as Settings;
use crate::types::time::Time;

const MAX_PASSWORD: usize = 4096;
/// The most time that a token may have left when it comes in a URL.
const SHORT_LIFETIME: Duration = Duration::from_secs(5 * 60);

/// Verifies each client's proof, and keeps sessions with their users.
pub struct Auth {
    directory: SharedDirectory,
    checks: Checks,
    /// Without users or client certificates it is a broker for loopback, as any without `auth` is.
    authenticates: bool,
    allows_anonymous: bool,
}

impl Auth {
    /// It follows what is [loaded](load) into `services`.
    pub fn new(options: &Options, services: &Services) -> Self {
        Self {
            directory: SharedDirectory::find(services),
            checks: Checks::default(),
            authenticates: options.authenticates,
            allows_anonymous: options.allow_anonymous || !options.authenticates,
        }
    }

    fn read_token(&self, text: &str, in_url: bool, now: Time) -> Result<Token, Refusal> {
        let Directory { secret, users, .. } = &*self.directory.enter();
        let token = secret.read_token(text, users.as_ref()).filter(|token| now < token.expires);
        match token {
            None => Err(Refusal::not_authorized("the token is not valid, or no longer")),
            Some(token) if in_url && now.until(token.expires) > SHORT_LIFETIME => {
                Err(Refusal::not_authorized("a token in a URL may last at most 5 minutes"))
            }
            Some(token) => Ok(token),
        }
    }
}

impl Service for Auth {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match event {
            Lifecycle::Started if !self.authenticates => {
                log::warn!("auth: there is no `auth.password-file`, so every client is anonymous");
            }
            Lifecycle::Started => cx.has_users = true,
            Lifecycle::Tick => self.checks.tick(&mut self.directory.enter(), cx),
            Lifecycle::Disconnected(session, _) => {
                _ = self.directory.enter().logins.remove(session)
            }
            Lifecycle::Reloaded => self.directory.enter().disconnect_outdated(None, cx),
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.checks.deadline()
    }
}

impl Service for Auth {
    fn authenticate(
        &mut self,
        connect_request: &mut ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let has_users = self.directory.enter().users.is_some();
        let claimed = connect_request.identity.user().filter(|user| has_users && !user.is_empty());
        let token;
        let user = match (&connect_request.credentials, claimed) {
            (Credentials::Certificate | Credentials::Own, _) => return Ok(()),
            (Credentials::Token { text, in_url }, _) => {
                token = self.read_token(text, *in_url, cx.now())?;
                Some(&*token.user)
            }
            (Credentials::Password(password), Some(user)) if is_possible_password(password) => {
                return self.checks.begin(
                    connect_request.peer,
                    (user, password),
                    &self.directory.enter(),
                    cx,
                );
            }
            (_, Some(_)) => return Err(wrong_password()),
            // Only the application itself can be within the process.
            (_, None) if self.allows_anonymous || connect_request.peer.is_none() => None,
            (_, None) => {
                return Err(Refusal::not_authorized("this broker takes no anonymous clients"));
            }
        };
        // A request has no client id of its own, and goes by its user's name.
        let client = user
            .filter(|_| connect_request.is_per_request)
            .unwrap_or(connect_request.identity.client());
        connect_request.identity = Rc::new(Identity::new(client, user));
        Ok(())
    }

    /// An anonymous session holds nothing private, and must not keep a user from a client id.
    fn check_claim(&self, owner: &Identity, claimant: &Identity) -> Result<(), Refusal> {
        // Names that were stored before the broker verified any mean nothing while it does not.
        if !self.authenticates || owner.user().is_none_or(|user| claimant.user() == Some(user)) {
            return Ok(());
        }
        Err(Refusal::not_authorized("the session of this client id is another user's"))
    }

    fn attached(
        &mut self,
        session: SessionId,
        connect_request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) {
        let mut directory = self.directory.enter();
        let Some(user) = connect_request.identity.user() else { return };
        // The file may have been read again while other services judged the client.
        let (still_holds, expires) = match &connect_request.credentials {
            Credentials::Token { text, .. } => {
                let token = directory.secret.read_token(text, directory.users.as_ref());
                (token.is_some(), token.map(|token| token.expires))
            }
            Credentials::Password(password) => (directory.has_verified(user, password), None),
            Credentials::None | Credentials::Certificate | Credentials::Own => return,
        };
        if still_holds {
            let hash = directory.hash_of(user).cloned();
            directory.logins.insert(session, Login { hash, expires });
        } else if let Some(on) = cx.session(session).connection() {
            cx.close(on, Refusal::not_authorized(PASSWORD_CHANGED));
        }
    }
}

/// The empty password is none, whatever the file says. To `$7$`, NULs alone are the empty one too.
fn is_possible_password(password: &[u8]) -> bool {
    password.len() <= MAX_PASSWORD && password.iter().any(|byte| *byte != 0)
}

/// It does not say which, so that nobody learns who the users are.
fn wrong_password() -> Refusal {
    Refusal::not_authorized("the user name or the password is wrong")
}

#[cfg(test)]
mod tests;
