//! A bus without a centre, as in Impromptu: brokers find each other, and each is linked to all.

mod mdns;

use std::time::Duration;

pub use crate::features::common::links::{Driver, Guard, Links};
use crate::features::common::links::{Plan, Shape, check_text};
use crate::host::net::Security;
use crate::host::net::dial::Securing;
use crate::plugin::derive::Services;
use crate::types::refusal::StartError;
pub use crate::types::settings::Peers as Settings;

/// What the links are to do.
pub fn plan(settings: &Settings) -> Plan {
    let Settings { listen, list: dial, secret_file, ca, cert, key, name, expiry, timeout, .. } =
        settings.clone();
    let advertise = vec!["#".to_owned()];
    Plan {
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
    }
}

/// Checks the settings, and reads the secret.
pub fn load<S: Securing>(settings: &Settings, services: &Services) -> Result<(), StartError> {
    check_text("bus", &settings.bus).map_err(|why| StartError(format!("`peers.bus`: {why}")))?;
    plan(settings).load::<S>(services)
}

/// Binds the listeners, and begins to look for peers. It must be called inside the Tokio runtime.
pub fn open<S: Security + Securing>(
    settings: &Settings,
    services: &Services,
) -> Result<Driver<S>, StartError> {
    if settings.secret_file.is_empty() {
        log::warn!("peers: there is no `peers.secret-file`, so this broker joins no bus");
    }
    let mut driver = Driver::open(plan(settings), services)?;
    if let Some(endpoint) =
        driver.endpoint().filter(|(at, _)| settings.mdns && !at.ip().is_loopback())
    {
        let mdns = mdns::Mdns::start(&settings.bus, driver.name(), endpoint).map_err(|error| {
            StartError(format!(
                "cannot use mDNS: {error}; with `--peers.mdns=false`, `peers.list` will do"
            ))
        })?;
        driver.discover_with(mdns);
    }
    Ok(driver)
}
