//! The `auth.*` commands.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::directory::{Directory, PASSWORD_CHANGED};
use super::realm::Realm;
use super::secret::Token;
use super::users::{self, Users};
use super::worker::Worker;
use super::{Auth, SHORT_LIFETIME, audience_of};
use crate::features::common::request::{Span, done, read, to_json};
use crate::plugin::{Commands, Context, Permission, Reply, Ticket};
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;

const TOKEN: &str = "auth.token";
const ADD_USER: &str = "auth.add-user";
const END_SESSION: &str = "auth.end-session";
const MAX_EDITS_UNDER_WAY: usize = 100;

#[derive(Deserialize)]
struct TokenRequest {
    lifetime: Option<Span>,
}

#[derive(Serialize)]
struct TokenReply {
    token: String,
    expires_in: u64,
}

#[derive(Deserialize)]
struct AddUser {
    user: String,
    password: String,
}

#[derive(Deserialize)]
struct EndSession {
    client: String,
}

impl Commands for Auth {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let realm = self.realm_of(cx.session(caller).identity(), cx);
        Some(match name {
            TOKEN => read(name, request).and_then(|it| realm.issue_token(it, caller, cx)),
            ADD_USER => read(name, request).and_then(|it| realm.add_user(it, caller, cx)),
            END_SESSION => read(name, request).and_then(|it| end_session(it, caller, cx)),
            #[cfg(feature = "admin")]
            _ if cx.has_admin() => return realm.administer(name, request, caller, cx),
            _ => return None,
        })
    }

    fn permission(&self, name: &str, _: &Identity) -> Permission {
        match name {
            ADD_USER | END_SESSION => Permission::NeedsGrant(None),
            _ => Permission::Open,
        }
    }
}

impl Realm {
    fn issue_token(&self, request: TokenRequest, caller: SessionId, cx: &Context<'_>) -> Reply {
        let most = self.max_token_lifetime;
        let lifetime = match request.lifetime {
            Some(span) => span.within("lifetime", Duration::from_millis(1)..=most)?,
            None => SHORT_LIFETIME.min(most),
        };
        let client = cx.session(caller).identity();
        let user = client
            .login()
            .ok_or_else(|| Refusal::not_authorized("only a user can have a token"))?;
        let Directory { secret, users, logins, certified, .. } = &self.directory;
        let login = logins.get(&caller);
        // Or a password that has leaked would go on giving access after it was changed.
        if login.is_some_and(|login| login.hash.as_ref() != self.directory.hash_of(user)) {
            return Err(Refusal::not_authorized(PASSWORD_CHANGED));
        }
        // Or a token would shed the claims and the expiry that another authenticator has given.
        if login.is_none() && !certified.contains(&caller) {
            return Err(Refusal::not_authorized("only a user of `auth` can have a token"));
        }
        let wanted = cx.now() + lifetime;
        // Or a token that has leaked could be renewed for ever.
        let own = login.and_then(|login| login.expires);
        let token = Token { user: user.into(), expires: own.map_or(wanted, |own| own.min(wanted)) };
        Ok(to_json(&TokenReply {
            token: secret
                .for_audience(&audience_of(client, cx))
                .write_token(&token, users.as_ref()),
            expires_in: cx.now().until(token.expires).as_secs(),
        }))
    }

    fn add_user(&mut self, request: AddUser, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        let AddUser { user, password } = request;
        users::check_new(&user, &password).map_err(Refusal::invalid)?;
        cx.log_act(caller, format_args!("sets the password of {user:?}"));
        self.edit_file(move |setting, path| users::add(setting, path, &user, &password), caller, cx)
    }

    /// Has `edit` change the password file on another thread, and then puts that in force.
    pub(super) fn edit_file(
        &mut self,
        edit: impl FnOnce(&str, &str) -> Result<(), StartError> + Send + 'static,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        let (path, worker) = (self.directory.path.clone(), &mut self.edits.worker);
        if path.is_empty() {
            return Err(Refusal::invalid("this broker has no `auth.password-file`"));
        }
        if worker.len() >= MAX_EDITS_UNDER_WAY {
            return Err(Refusal::limit("too many users are waiting to be added"));
        }
        let setting = self.directory.setting.clone();
        let edit = move || edit(&setting, &path).and_then(|()| Users::read(&setting, &path));
        let begun = worker.run((cx.defer(), caller), cx.waker(), edit);
        begun.unwrap_or_else(|((ticket, _), why)| cx.complete(ticket, Err(why)));
        Ok(done())
    }
}

fn end_session(request: EndSession, caller: SessionId, cx: &mut Context<'_>) -> Reply {
    let EndSession { client } = request;
    let session = cx.find_session(&client);
    let session = session.ok_or_else(|| Refusal::invalid("that client id has no session"))?;
    #[cfg(feature = "extension")]
    if cx.session(session).is_sink() {
        let why =
            "that is a sink's queue, which would miss events; take the sink out of the product";
        return Err(Refusal::invalid(why));
    }
    cx.log_act(caller, format_args!("ends the session of client {client:?}"));
    cx.disconnect(&client, Refusal::not_authorized("an administrator has ended its session"));
    cx.end_session(session);
    Ok(done())
}

/// Changes that are being written to the password file.
#[derive(Default)]
pub(super) struct Edits {
    /// Each edit gives the users that the file then has.
    worker: Worker<(Ticket, SessionId), Result<Users, StartError>>,
    /// Whether a caller may have changed its own password. It is disconnected in the next turn,
    /// once it has its reply.
    has_spared: bool,
}

impl Edits {
    pub fn tick(&mut self, directory: &mut Directory, cx: &mut Context<'_>) {
        if std::mem::take(&mut self.has_spared) {
            directory.disconnect_outdated(None, cx);
        }
        if let Some(((ticket, caller), edited)) = self.worker.take_result() {
            let edited = edited.map(|users| directory.replace_users(Some(users)));
            // The file is as the operator last left it.
            directory.disconnect_outdated(Some(caller), cx);
            self.has_spared = true;
            let edited = edited.inspect_err(|why| log::error!("auth: {why}"));
            cx.complete(ticket, edited.map_err(|why| Refusal::failed(why.0)));
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.has_spared.then(Time::default).or(self.worker.deadline())
    }
}
