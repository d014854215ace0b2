//! A tree of brokers, as in Siena: subscriptions travel towards publishers, and only the events that
//! they match come back.

pub use crate::features::common::links::check_text;
use crate::features::common::links::{Driver, Links, Plan, Shape};
use crate::host::Open;
use crate::host::net::Security;
use crate::plugin::{Context, Env, Feature, Reload};
use crate::types::refusal::StartError;
pub use crate::types::settings::Federation as Settings;

/// The links to the parent and the children.
pub type Federation = Links;

/// What the links are to do.
fn plan(settings: &Settings) -> Plan {
    let Settings { listen, parent, secret_file, ca, cert, key, name, advertise, expiry, timeout } =
        settings.clone();
    let dial = Vec::from_iter(Some(parent).filter(|parent| !parent.is_empty()));
    Plan {
        shape: Shape::Tree,
        name,
        listen,
        dial,
        secret_file,
        ca,
        cert,
        key,
        advertise,
        expiry,
        timeout,
    }
}

impl Feature<Settings> for Federation {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        Self::with_plan(plan(settings), env)
    }
}

impl Reload<Settings> for Federation {
    fn reload(&mut self, settings: &Settings, _: &mut Context<'_>) -> Result<(), StartError> {
        self.reload_secret(&plan(settings))
    }
}

impl<S: Security> Open<Settings, S> for Federation {
    type Driver = Driver<S::ForLinks>;

    fn open(&mut self, _: &Settings, sockets: &S) -> Result<Self::Driver, StartError> {
        Driver::open(self, &sockets.for_links())
    }
}
