//! A bus without a centre, as in Impromptu: brokers find each other, and each is linked to all.

mod mdns;

use crate::features::common::links::{Driver, Links, Plan, Shape, check_text};
use crate::host::Open;
use crate::host::net::Security;
use crate::plugin::{Context, Env, Feature, Reload};
use crate::types::refusal::StartError;
pub use crate::types::settings::Peers as Settings;

/// The links to all other brokers of the bus.
pub type Peers = Links;

/// What the links are to do.
fn plan(settings: &Settings) -> Result<Plan, StartError> {
    check_text("bus", &settings.bus).map_err(|why| StartError(format!("`peers.bus`: {why}")))?;
    let Settings { listen, list: dial, secret_file, ca, cert, key, name, expiry, timeout, .. } =
        settings.clone();
    let advertise = vec!["#".to_owned()];
    Ok(Plan {
        shape: Shape::Mesh,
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
    })
}

impl Feature<Settings> for Peers {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        Self::with_plan(plan(settings)?, env)
    }
}

impl Reload<Settings> for Peers {
    fn reload(&mut self, settings: &Settings, _: &mut Context<'_>) -> Result<(), StartError> {
        self.reload_secret(&plan(settings)?)
    }
}

impl<S: Security> Open<Settings, S> for Peers {
    type Driver = Driver<S::ForLinks>;

    /// Binds the listeners, and begins to look for peers.
    fn open(&mut self, settings: &Settings, sockets: &S) -> Result<Self::Driver, StartError> {
        if settings.secret_file.is_empty() {
            log::warn!("peers: there is no `peers.secret-file`, so this broker joins no bus");
        }
        let mut driver = Driver::open(self, &sockets.for_links())?;
        if let Some((name, endpoint)) =
            driver.endpoint(self).filter(|(_, (at, _))| settings.mdns && !at.ip().is_loopback())
        {
            let mdns = mdns::Mdns::start(&settings.bus, name, endpoint).map_err(|error| {
                StartError(format!(
                    "cannot use mDNS: {error}; with `--peers.mdns=false`, `peers.list` will do"
                ))
            })?;
            driver.discover_with(mdns);
        }
        Ok(driver)
    }
}
