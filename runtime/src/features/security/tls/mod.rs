//! TLS 1.2 and 1.3, by `rustls`, on each listener whose address begins with `tls://`.

#[cfg(feature = "_dial")]
pub(crate) mod client;
mod config;
mod connection;
mod handshake;
mod identity;
#[cfg(feature = "threads")]
mod portable;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustls::ServerConfig;
use tokio::net::TcpStream;

pub use self::connection::Connection;
use crate::host::net::{Arrival, Security};
use crate::host::{Layer, Plain};
use crate::plugin::{Access, Context, Env, Feature, Reload};
use crate::types::refusal::StartError;
pub use crate::types::settings::Tls as Settings;

/// The certificates that are in force. Each listener has a clone, and all clones share them.
#[derive(Clone, Default)]
pub struct Tls(Rc<RefCell<Option<Arc<ServerConfig>>>>);

impl Feature<Settings> for Tls {
    fn new(settings: &Settings, env: &mut Env) -> Result<Self, StartError> {
        env.access.has_tls = true;
        env.access.has_certificate = !settings.cert.is_empty();
        env.access.verifies_certificates = !settings.client_ca.is_empty();
        env.note_configured("tls", env.access.has_certificate);
        let tls = Self::default();
        tls.load(settings).map(|()| tls)
    }
}

impl Reload<Settings> for Tls {
    fn reload(&mut self, settings: &Settings, cx: &mut Context<'_>) -> Result<(), StartError> {
        // Who may be anonymous, and whose a session is, was settled at the start.
        let access =
            Access { verifies_certificates: !settings.client_ca.is_empty(), ..*cx.access() };
        if access.has_users() != cx.access().has_users() {
            let why = "it takes a restart to begin or cease to verify who clients are";
            return Err(StartError(why.to_owned()));
        }
        self.load(settings)
    }
}

impl Layer<Plain> for Tls {
    type Stack = Self;

    fn layer(&self, Plain: Plain) -> Result<Self, StartError> {
        Ok(self.clone())
    }
}

impl Tls {
    /// Reads the files, and if all are right puts them in force for the handshakes to come.
    fn load(&self, settings: &Settings) -> Result<(), StartError> {
        let config = config::read(settings)?;
        if config.is_none() && self.config().is_some() {
            let why = "`tls.cert` and `tls.key` cannot be unset while the broker runs";
            return Err(StartError(why.to_owned()));
        }
        self.0.replace(config.map(Arc::new));
        Ok(())
    }

    fn config(&self) -> Option<Arc<ServerConfig>> {
        self.0.borrow().clone()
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

#[cfg(test)]
mod tests {
    use rustls::server::ResolvesServerCertUsingSni;

    use super::*;

    #[test]
    fn the_certificate_may_be_unset_only_if_it_never_was_set() {
        let unset = Settings::default();
        let tls = Tls::default();
        assert_eq!(tls.load(&unset), Ok(()));

        let builder = ServerConfig::builder_with_provider(config::provider());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let in_force = builder.with_cert_resolver(Arc::new(ResolvesServerCertUsingSni::new()));
        tls.0.replace(Some(Arc::new(in_force)));
        assert!(tls.load(&unset).unwrap_err().0.contains("cannot be unset"));
        assert!(tls.config().is_some());
    }
}
