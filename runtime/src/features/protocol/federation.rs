//! A tree of brokers, as in Siena: subscriptions travel towards publishers, and only the events that
//! they match come back.

use std::time::Duration;

pub use crate::features::common::links::{Driver, Guard, Links, check_text};
use crate::features::common::links::{Plan, Shape};
use crate::host::StartError;
use crate::host::net::Security;
use crate::host::net::dial::Securing;
use crate::plugin::derive::Services;

/// The `federation.*` settings. An empty text is one that is not set.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Where its children connect.
    pub listen: Vec<String>,
    /// Where its parent listens.
    pub parent: String,
    /// The file of the secret that all brokers of the tree share.
    pub secret_file: String,
    /// The file of the authorities that may have signed the parent's certificate.
    pub ca: String,
    /// The file of the certificate that it shows where it dials.
    pub cert: String,
    /// The file of that certificate's private key.
    pub key: String,
    /// What its neighbours know it by.
    pub name: String,
    /// The topic filters of what is published on it.
    pub advertise: Vec<String>,
    /// How long events are kept for a neighbour that is away.
    pub expiry: Duration,
    /// How long a neighbour may be silent.
    pub timeout: Duration,
}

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
