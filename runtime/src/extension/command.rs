//! Commands: a JSON request, and a JSON reply.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Context;
use crate::kernel;
use crate::plugin::derive::kinds::implemented_by;
use crate::plugin::derive::{Plugin, Recipe, Services};
use crate::plugin::{self, Lifecycle, Reply};
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;

/// A command, which clients send to `$cmd/NAME`.
///
/// The struct is one request: serde reads each argument from the member of its name. State that
/// outlives a request belongs in a [`Service`](super::Service).
pub trait Command {
    /// What it answers. One that is no JSON object is sent as `{"value": …}`.
    type Reply: Serialize;

    /// Runs it.
    ///
    /// # Errors
    ///
    /// The caller gets a refusal as `{"error": {"code", "message"}}`.
    fn run(self, caller: &Identity, cx: &mut Context<'_>) -> Result<Self::Reply, Refusal>;

    /// Whether it administers the broker. Then only a user whom the ACL file gives
    /// `topic write $cmd/NAME` may run it.
    fn administers() -> bool
    where
        Self: Sized,
    {
        false
    }
}

implemented_by!(Command);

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

impl<P: MakeCommand + Command> AsCommand<P> {
    /// Each request gets these settings and services.
    pub fn new(settings: &P::Settings, services: &Services) -> Self {
        Self(Recipe::new(settings, services))
    }

    fn run(&self, request: &Object<'_>, caller: SessionId, cx: &mut kernel::Context) -> Reply {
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
        let reply = serde_json::to_string(&command.run(&caller, &mut Context(cx))?);
        let reply =
            reply.map_err(|error| Refusal::failed(format!("its reply is no JSON: {error}")))?;
        Ok(match reply.as_str() {
            "null" => "{}".to_owned(),
            object if object.starts_with('{') => reply,
            value => format!(r#"{{"value":{value}}}"#),
        })
    }
}

impl<P: Plugin> Service for AsCommand<P> {}

impl<P: MakeCommand + Command> plugin::Command for AsCommand<P> {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut kernel::Context,
    ) -> Option<Reply> {
        (name == P::MANIFEST.name).then(|| self.run(request, caller, cx))
    }

    fn administers(&self, name: &str) -> bool {
        name == P::MANIFEST.name && P::administers()
    }
}
