//! TLS 1.2 and 1.3, by `rustls`, on each listener whose address begins with `tls://`.

#[cfg(feature = "_dial")]
pub(crate) mod client;
mod config;
mod connection;
mod handshake;
mod identity;
mod pem;
#[cfg(feature = "threads")]
mod portable;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustls::ServerConfig;
use tokio::net::TcpStream;

pub use self::connection::Connection;
pub use self::pem::{Section, split as split_pem};
use crate::host::net::{Arrival, Security};
use crate::plugin::derive::Services;
use crate::types::refusal::StartError;
pub use crate::types::settings::Tls as Settings;

/// The way to the certificates that are in force. All of a product's listeners share them.
#[derive(Clone)]
pub struct Tls(Rc<RefCell<Option<Arc<ServerConfig>>>>);

/// Reads the files, and if all are right puts them in force for the handshakes to come.
pub fn load(settings: &Settings, services: &Services) -> Result<(), StartError> {
    let (tls, config) = (Tls::find(services), config::read(settings)?);
    if config.is_none() && tls.config().is_some() {
        let why = "`tls.cert` and `tls.key` cannot be unset while the broker runs";
        return Err(StartError(why.to_owned()));
    }
    tls.0.replace(config.map(Arc::new));
    Ok(())
}

impl Tls {
    fn config(&self) -> Option<Arc<ServerConfig>> {
        self.0.borrow().clone()
    }
}

impl Security for Tls {
    type ForLinks = Self;
    type Stream = Connection;

    fn find(services: &Services) -> Self {
        Self(services.place())
    }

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
        let (cert, key, client_ca) = Default::default();
        let unset = Settings { cert, key, client_ca, require_client_cert: false };
        let services = Services::default();
        assert_eq!(load(&unset, &services), Ok(()));

        let builder = ServerConfig::builder_with_provider(config::provider());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let in_force = builder.with_cert_resolver(Arc::new(ResolvesServerCertUsingSni::new()));
        let tls = Tls::find(&services);
        tls.0.replace(Some(Arc::new(in_force)));
        assert!(load(&unset, &services).unwrap_err().0.contains("cannot be unset"));
        assert!(tls.config().is_some());
    }
}
