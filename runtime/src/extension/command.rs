//! Commands: a JSON request, and a JSON reply.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::plugin::derive::kinds::implemented_by;
use crate::plugin::derive::{Plugin, Recipe, Services};
use crate::plugin::{Commands, Context, Env, Feature, Later, Permission, Reply};
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::{Refusal, StartError};

/// A command, which clients send to `$cmd/NAME`.
///
/// The struct is one request: serde reads each argument from the member of its name. State that
/// outlives a request belongs in a [`Service`](super::Service).
pub trait Command {
    /// What it answers: anything that serde can write, or a [`Later`] of a `Result` of that. One
    /// that is no JSON object is sent as `{"value": …}`.
    type Reply: IntoReply;

    /// Runs it.
    ///
    /// # Errors
    ///
    /// The caller gets a refusal as `{"error": {"code", "message"}}`.
    fn run(self, caller: &Identity, cx: &mut Context<'_>) -> Result<Self::Reply, Refusal>;

    /// Whether it administers the broker. Then it needs an authorizer's grant, such as
    /// `topic write $cmd/NAME` in the ACL file.
    fn administers() -> bool
    where
        Self: Sized,
    {
        false
    }
}

implemented_by!(Command);

/// What a [`Command`] can answer.
pub trait IntoReply {
    #[doc(hidden)]
    fn into_reply(self, cx: &mut Context<'_>) -> Reply;
}

impl<T: Serialize> IntoReply for T {
    fn into_reply(self, _: &mut Context<'_>) -> Reply {
        let value = serde_json::value::to_raw_value(&self).and_then(|value| match value.get() {
            "null" => Ok("{}".to_owned()),
            object if object.starts_with('{') => Ok(object.to_owned()),
            _ => serde_json::to_string(&BTreeMap::from([("value", value)])),
        });
        value.map_err(|error| Refusal::failed(format!("its reply is no JSON: {error}")))
    }
}

impl<T: Serialize + 'static> IntoReply for Later<Result<T, Refusal>> {
    fn into_reply(self, cx: &mut Context<'_>) -> Reply {
        let ticket = cx.defer();
        cx.spawn(self, |answer, cx| {
            let reply = answer.and_then(|value| value.into_reply(cx));
            cx.reply(ticket, reply);
        });
        ().into_reply(cx)
    }
}

/// A plug-in of which each request makes one.
pub trait MakeCommand: Plugin {
    /// Makes the command that `request` asks for.
    fn make(
        settings: &Self::Settings,
        services: &Services,
        request: &Object<'_>,
    ) -> Result<Self, Refusal>;
}

/// Reads one argument of a command.
pub fn read_member<T: DeserializeOwned>(request: &Object<'_>, name: &str) -> Result<T, Refusal> {
    let json = request.get(name);
    serde_json::from_str(json.unwrap_or("null")).map_err(|error| match json {
        Some(_) => Refusal::invalid(format!("in `{name}`: {error}")),
        None => Refusal::invalid(format!("the request needs `{name}`")),
    })
}

/// Offers the command `P`.
pub struct AsCommand<P: Plugin>(Recipe<P>);

impl<P: Plugin> Feature<P::Settings> for AsCommand<P> {
    fn new(settings: &P::Settings, env: &mut Env) -> Result<Self, StartError> {
        Recipe::new(settings, env).map(Self)
    }
}

impl<P: MakeCommand + Command> AsCommand<P> {
    fn run(&self, request: &Object<'_>, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        let is_known =
            |name: &str| name == "id" || P::MANIFEST.parameters.iter().any(|it| it.name == name);
        if let Some((unknown, _)) = request.members().find(|(name, _)| !is_known(name)) {
            return Err(Refusal::invalid(format!(
                "`{}` takes no `{unknown:.100}`",
                P::MANIFEST.name
            )));
        }
        let command = P::make(&self.0.settings, &self.0.services, request)?;
        let caller = cx.session(caller).identity().clone();
        command.run(&caller, cx)?.into_reply(cx)
    }
}

impl<P: MakeCommand + Command> Commands for AsCommand<P> {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        (name == P::MANIFEST.name).then(|| self.run(request, caller, cx))
    }

    fn permission(&self, name: &str, _: &Identity) -> Permission {
        let administers = name == P::MANIFEST.name && P::administers();
        if administers { Permission::NeedsGrant(None) } else { Permission::Open }
    }
}
