//! The `auth.*` commands.

use std::time::Duration;

use super::directory::{Directory, PASSWORD_CHANGED, SharedDirectory};
use super::secret::Token;
use super::users::{self, Users};
use super::worker::Worker;
use super::{SHORT_LIFETIME, Settings};
use crate::features::common::request::Members;
use crate::plugin::derive::Services;
use crate::plugin::{Context, Lifecycle, Reply, Ticket};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::{Refusal, StartError};
use crate::types::time::Time;

const MAX_ADDITIONS_UNDER_WAY: usize = 100;
const DONE: &str = "{}";

type Handler = fn(&mut Desk, Members<'_>, SessionId, &mut Context<'_>) -> Reply;

/// Each command, the members of its request, and whether it administers.
const COMMANDS: &[(&str, &[&str], bool, Handler)] = &[
    ("auth.token", &["lifetime"], false, Desk::give_token),
    ("auth.add-user", &["user", "password"], true, Desk::add_user),
    ("auth.end-session", &["client"], true, Desk::end_session),
];

/// Gives out tokens, and lets an administrator manage users and their sessions.
pub struct Desk {
    directory: SharedDirectory,
    max_token_lifetime: Duration,
    /// Each addition gives the users that the file then has.
    worker: Worker<(Ticket, SessionId), Result<Users, StartError>>,
    /// Whether a caller may have changed its own password. It is disconnected in the next turn,
    /// once it has its reply.
    has_spared: bool,
}

impl Desk {
    /// It follows what is [loaded](super::load) into `services`.
    pub fn new(settings: &Settings, services: &Services) -> Self {
        Self {
            directory: SharedDirectory::find(services),
            max_token_lifetime: settings.max_token_lifetime,
            worker: Worker::default(),
            has_spared: false,
        }
    }

    fn give_token(
        &mut self,
        request: Members<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        let most = self.max_token_lifetime;
        let lifetime = request.duration_in("lifetime", Duration::from_millis(1)..=most)?;
        let user = cx.session(caller).identity().user();
        let user = user.ok_or_else(|| Refusal::not_authorized("only a user can have a token"))?;
        let directory = self.directory.enter();
        let Directory { secret, users, logins, .. } = &*directory;
        let login = logins.get(&caller);
        // Or a password that has leaked would go on giving access after it was changed.
        if login.is_some_and(|login| login.hash.as_ref() != directory.hash_of(user)) {
            return Err(Refusal::not_authorized(PASSWORD_CHANGED));
        }
        let wanted = cx.now() + lifetime.unwrap_or(SHORT_LIFETIME.min(most));
        // Or a token that has leaked could be renewed for ever.
        let own = login.and_then(|login| login.expires);
        let token = Token { user: user.into(), expires: own.map_or(wanted, |own| own.min(wanted)) };
        let seconds = cx.now().until(token.expires).as_secs();
        let token = secret.write_token(&token, users.as_ref());
        Ok(format!(r#"{{"token":"{token}","expires_in":{seconds}}}"#))
    }

    fn add_user(&mut self, request: Members<'_>, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        let user = request.required_text("user")?.into_owned();
        let password = request.required_text("password")?.into_owned();
        users::check_new(&user, &password).map_err(Refusal::invalid)?;
        let path = self.directory.enter().path.clone();
        if path.is_empty() {
            return Err(Refusal::invalid("this broker has no `auth.password-file`"));
        }
        if self.worker.len() >= MAX_ADDITIONS_UNDER_WAY {
            return Err(Refusal::limit("too many users are waiting to be added"));
        }
        log::info!("auth: {} sets the password of {user:?}", who(caller, cx));
        let add = move || users::add(&path, &user, &password).and_then(|()| Users::read(&path));
        let begun = self.worker.run((cx.defer(), caller), cx.waker(), add);
        begun.unwrap_or_else(|((ticket, _), why)| cx.complete(ticket, Err(why)));
        Ok(DONE.to_owned())
    }

    fn end_session(
        &mut self,
        request: Members<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        let client = request.required_text("client")?;
        let session = cx.find_session(&client);
        let session = session.ok_or_else(|| Refusal::invalid("that client id has no session"))?;
        log::info!("auth: {} ends the session of client {client:?}", who(caller, cx));
        if let Some(on) = cx.session(session).connection() {
            cx.close(on, Refusal::not_authorized("an administrator has ended its session"));
        }
        cx.end_session(session);
        Ok(DONE.to_owned())
    }
}

fn who(caller: SessionId, cx: &Context<'_>) -> String {
    let caller = cx.session(caller).identity();
    format!("{:?}", caller.user().unwrap_or(caller.client()))
}

impl Service for Desk {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let Lifecycle::Tick = notice else { return };
        if std::mem::take(&mut self.has_spared) {
            self.directory.enter().disconnect_outdated(None, cx);
        }
        if let Some(((ticket, caller), added)) = self.worker.take_result() {
            let mut directory = self.directory.enter();
            let added = added.map(|users| directory.replace_users(Some(users)));
            // The file is as the operator last left it.
            directory.disconnect_outdated(Some(caller), cx);
            self.has_spared = true;
            let added = added.inspect_err(|why| log::error!("auth: {why}"));
            cx.complete(ticket, added.map_err(|why| Refusal::failed(why.0)));
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.has_spared.then(Time::default).or(self.worker.deadline())
    }
}

impl Commands for Desk {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let (_, known, _, handler) = COMMANDS.iter().find(|command| command.0 == name)?;
        Some(Members::of(name, known, request).and_then(|it| handler(self, it, caller, cx)))
    }

    fn administers(&self, name: &str) -> bool {
        COMMANDS.iter().any(|&(own, _, administers, _)| own == name && administers)
    }
}
