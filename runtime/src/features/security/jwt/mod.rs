//! Logins with a JSON Web Token, as the password or as a bearer token.

mod claims;
mod keys;
mod source;

use std::rc::Rc;

use self::claims::Expected;
use self::keys::Unverified;
use self::source::Source;
use crate::features::common::topic_lists::ListedRights;
use crate::plugin::{
    Authenticator, Context, Decision, Env, Feature, Later, Lifecycle, Reload, Service,
};
use crate::types::connect_request::{ConnectRequest, Credentials};
use crate::types::refusal::{Refusal, StartError};
pub use crate::types::settings::Jwt as Settings;
use crate::types::time::Time;

/// Verifies tokens, if the settings give it keys.
pub struct Jwt {
    source: Option<Source>,
    expected: Rc<Expected>,
}

impl Feature<Settings> for Jwt {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        let source = Source::new(settings, env)?;
        env.access.has_authenticator = true;
        env.note_configured("jwt", source.is_some());
        if source.is_some() {
            env.access.verifies_passwords = true;
            env.add_authorizer("jwt", ListedRights);
        }
        Ok(Self { source, expected: Rc::new(Expected::new(settings)) })
    }
}

impl Reload<Settings> for Jwt {
    fn reload(&mut self, _: &Settings, cx: &mut Context<'_>) -> Result<(), StartError> {
        self.source.iter_mut().try_for_each(|source| source.reload(cx))
    }
}

/// A token has three parts, of which the first is a JSON object in Base64.
fn as_token(password: &[u8]) -> Option<&str> {
    let text = str::from_utf8(password).ok()?.trim_ascii();
    let is_object = ["ey", "ew"].iter().any(|start| text.starts_with(start));
    (is_object && text.split('.').count() == 3).then_some(text)
}

impl Authenticator for Jwt {
    fn authenticate(
        &mut self,
        request: &ConnectRequest,
        cx: &mut Context<'_>,
    ) -> Later<Result<Decision, Refusal>> {
        let Some((source, token)) = self.source.as_mut().zip(request.password().and_then(as_token))
        else {
            return Later::now(Ok(Decision::Next));
        };
        let in_url = matches!(request.credentials, Credentials::Token { in_url: true, .. });
        let (has_acl, now) = (cx.has_rules_for(&request.identity), cx.now());
        let expected = Rc::clone(&self.expected);
        let judge = move |verified: Result<_, Unverified>| {
            let account = expected.judge(verified?, now, in_url, has_acl);
            account
                .map(Decision::Accept)
                .map_err(|why| Refusal::not_authorized(format!("the token {why}")))
        };
        let verified = source.keys().borrow().verify(token);
        // The issuer may have a new key.
        let needs_keys = matches!(verified, Err(Unverified::NoKeys | Unverified::UnknownKey));
        let Some(refresh) = needs_keys.then(|| source.refresh_early(cx)).flatten() else {
            return Later::now(judge(verified));
        };
        let (keys, token) = (Rc::clone(source.keys()), token.to_owned());
        Later::new(async move {
            refresh.await;
            judge(keys.borrow().verify(&token))
        })
    }
}

impl Service for Jwt {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let is_due = |source: &&mut Source| {
            matches!(event, Lifecycle::Tick) && source.deadline() <= cx.now()
        };
        if let Some(source) = self.source.as_mut().filter(is_due) {
            source.refresh(cx);
        }
    }

    fn deadline(&self) -> Option<Time> {
        self.source.as_ref().map(Source::deadline)
    }
}
