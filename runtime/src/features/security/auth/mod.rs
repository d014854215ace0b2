//! Who a client is: a user of the password file, the bearer of a token that this broker has
//! issued, or whom a verified certificate names. Any other client is left to the next authenticator.

mod add_user;
#[cfg(feature = "admin")]
mod admin;
mod checks;
mod commands;
mod directory;
mod hash;
mod realm;
mod secret;
mod users;
mod worker;

use std::time::Duration;

use self::checks::Checks;
use self::commands::Edits;
use self::directory::Directory;
use self::realm::Realm;
pub use self::users::{Users, parse};
use crate::host::files;
#[cfg(feature = "listeners")]
use crate::plugin::FileKind;
use crate::plugin::{
    Account, Authenticator, Context, Decision, Env, Feature, Later, Lifecycle, Reload, Service,
};
use crate::types::connect_request::ConnectRequest;
use crate::types::event::Identity;
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::Auth as Settings;
use crate::types::time::Time;

const NAME: &str = "auth";
const SETTING: &str = "auth.password-file";
const MAX_PASSWORD: usize = 4096;
/// The most time that a token may have left when it comes in a URL.
const SHORT_LIFETIME: Duration = Duration::from_secs(5 * 60);

/// Verifies clients' credentials, issues tokens, and lets an administrator manage users.
pub struct Auth {
    /// That of `auth.password-file`, and then those of named listeners.
    realms: Vec<Realm>,
}

impl Feature<Settings> for Auth {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let files = [(SETTING.to_owned(), settings.password_file.clone())].into_iter();
        #[cfg(feature = "listeners")]
        let own = env.listeners.assign_files(FileKind::Users, &settings.password_file);
        #[cfg(feature = "listeners")]
        let files = files.chain(own.into_iter().map(|it| (it.setting, it.path)));
        let realms = files.map(|(setting, path)| {
            Ok(Realm {
                directory: Directory::read(setting, path)?,
                checks: Checks::default(),
                edits: Edits::default(),
                max_token_lifetime: settings.max_token_lifetime,
            })
        });
        let realms: Vec<_> = realms.collect::<Result<_, StartError>>()?;
        let has_file = !settings.password_file.is_empty();
        env.access.has_authenticator = true;
        env.access.verifies_passwords |= has_file;
        env.note_configured(NAME, has_file || realms.len() > 1 || env.access.verifies_certificates);
        Ok(Self { realms })
    }
}

impl Reload<Settings> for Auth {
    fn reload(&mut self, settings: &Settings, cx: &mut Context<'_>) -> Result<(), StartError> {
        files::all_read(self.realms.iter_mut().enumerate().map(|(position, realm)| {
            let directory = &mut realm.directory;
            let path = if position == 0 { &settings.password_file } else { &directory.path };
            let outcome = directory.read_again(&path.clone());
            // Even a file with a mistake can lock a user out.
            directory.disconnect_outdated(None, cx);
            outcome
        }))
    }
}

impl Authenticator for Auth {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        self.realm_of(&request.identity, cx).authenticate(request, cx)
    }
}

impl Service for Auth {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        match *event {
            Lifecycle::Started if !cx.access().has_users() => {
                log::warn!("auth: there is no `auth.password-file`, so every client is anonymous");
            }
            Lifecycle::Tick => self.realms.iter_mut().for_each(|realm| realm.tick(cx)),
            Lifecycle::CountMemory => cx.count_state(self.realms.iter().map(Realm::memory).sum()),
            Lifecycle::SessionAssigned(session, request) if request.issuer == NAME => {
                self.realm_of(&request.identity, cx).note_login(session, request, cx);
            }
            Lifecycle::Disconnected(session, _) => {
                let directory = &mut self.realm_of(cx.session(session).identity(), cx).directory;
                directory.logins.remove(&session);
                directory.certified.remove(&session);
            }
            _ => {}
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.realms.iter().find_map(Realm::deadline)
    }
}

impl Auth {
    #[cfg(feature = "listeners")]
    fn realm_of(&mut self, client: &Identity, cx: &Context<'_>) -> &mut Realm {
        &mut self.realms[cx.listeners.file_of(FileKind::Users, client)]
    }

    #[cfg(not(feature = "listeners"))]
    fn realm_of(&mut self, _: &Identity, _: &Context<'_>) -> &mut Realm {
        &mut self.realms[0]
    }
}

/// What a token is sealed for, so that it holds only on listeners with the rights and the mount
/// point of the one that issued it.
#[cfg(feature = "listeners")]
fn audience_of(client: &Identity, cx: &Context<'_>) -> String {
    format!("{:?}", cx.listeners.terms(client))
}

#[cfg(not(feature = "listeners"))]
fn audience_of(_: &Identity, _: &Context<'_>) -> String {
    String::new()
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
