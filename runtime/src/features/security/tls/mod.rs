//! TLS 1.2 and 1.3 on each listener whose address begins with `tls://`, and towards other brokers.
//!
//! The protocol is left to a back end: `rustls`, or the feature `openssl`.

pub(crate) mod backend;
#[cfg(feature = "_dial")]
pub(crate) mod client;
mod connection;
pub(crate) mod credentials;
mod endpoints;
pub(crate) mod fault;
mod handshake;
mod identity;
#[cfg(feature = "listeners")]
mod named;
pub(crate) mod options;
#[cfg(any(feature = "_all", not(feature = "openssl")))]
mod rustls;
pub(crate) mod server;
mod server_names;
mod session;

use std::sync::{Arc, Mutex};

use tokio::net::TcpStream;

pub use self::connection::Connection;
use self::endpoints::Endpoints;
use crate::host::net::{Arrival, Security};
use crate::host::{Layer, Plain};
use crate::plugin::{Access, Context, Env, Feature, Reload};
use crate::types::refusal::StartError;
pub use crate::types::settings::Tls as Settings;
use crate::types::sync::lock;

/// The certificates that are in force. Each listener has a clone, and all clones share them.
#[derive(Clone)]
pub struct Tls(Arc<Mutex<Arc<Endpoints>>>);

impl Feature<Settings> for Tls {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.access.has_certificate = settings.can_serve();
        env.access.verifies_certificates = settings.verifies_clients();
        let backend = backend::of(env.registry);
        let endpoints = Endpoints::read(settings, backend)?;
        #[cfg(feature = "listeners")]
        let endpoints = endpoints.with_named(&env.listeners, settings, backend)?;
        env.note_configured("tls", endpoints.serve_any());
        Ok(Self(Arc::new(Mutex::new(Arc::new(endpoints)))))
    }
}

impl Reload<Settings> for Tls {
    /// Reads the files, and if all are right puts them in force for the handshakes to come.
    fn reload(&mut self, settings: &Settings, cx: &mut Context<'_>) -> Result<(), StartError> {
        // Who may be anonymous, and whose a session is, was settled at the start.
        let access = Access { verifies_certificates: settings.verifies_clients(), ..*cx.access() };
        if access.has_users() != cx.access().has_users() {
            let why = "it takes a restart to begin or cease to verify who clients are";
            return Err(StartError(why.to_owned()));
        }
        let backend = backend::of(cx.registry());
        let endpoints = Endpoints::read(settings, backend)?;
        #[cfg(feature = "listeners")]
        let endpoints = endpoints.with_named(&cx.listeners, settings, backend)?;
        endpoints.check_replaces(&self.endpoints())?;
        *lock(&self.0) = Arc::new(endpoints);
        Ok(())
    }
}

impl Layer<Plain> for Tls {
    type Stack = Self;

    fn layer(&self, Plain: Plain) -> Result<Self, StartError> {
        Ok(self.clone())
    }
}

impl Tls {
    fn endpoints(&self) -> Arc<Endpoints> {
        lock(&self.0).clone()
    }
}

impl Security for Tls {
    type ForLinks = Self;
    type Stream = Connection;

    fn wrap(&self, socket: TcpStream, arrival: Arrival) -> Connection {
        if arrival.is_tls {
            Connection::after(handshake::perform(self.clone(), socket, arrival))
        } else {
            Connection::plain(socket)
        }
    }

    fn for_links(&self) -> Self {
        self.clone()
    }
}
