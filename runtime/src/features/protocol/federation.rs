//! A tree of brokers, as in Siena: subscriptions travel towards publishers, and only the events that
//! they match come back.

use std::time::Duration;

pub use crate::features::common::links::{Driver, Guard, Links, check_text};
use crate::features::common::links::{Plan, Shape};
use crate::host::net::Security;
use crate::host::net::dial::Securing;
use crate::plugin::derive::Services;
use crate::types::refusal::StartError;
pub use crate::types::settings::Federation as Settings;

/// What the links are to do.
pub fn plan(settings: &Settings) -> Plan {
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

/// Checks the settings, and reads the secret.
pub fn load<S: Securing>(settings: &Settings, services: &Services) -> Result<(), StartError> {
    plan(settings).load::<S>(services)
}

/// Binds the listeners. It must be called inside the Tokio runtime.
pub fn open<S: Security + Securing>(
    settings: &Settings,
    services: &Services,
) -> Result<Driver<S>, StartError> {
    Driver::open(plan(settings), services)
}
