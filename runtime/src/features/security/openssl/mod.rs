//! TLS by the system's OpenSSL, in place of `rustls`.

#[cfg(feature = "_dial")]
mod client;
mod context;
mod faults;
mod psk;
mod server;
mod stream;

use super::tls::backend::{Acceptor, Backend};
use super::tls::server::Server;
use crate::plugin::features_by_default;
use crate::types::refusal::StartError;

/// It holds nothing: the settings are those of `tls`, which calls it.
#[derive(Default)]
pub struct Openssl;

features_by_default!(Openssl);

impl Backend for Openssl {
    fn is_openssl(&self) -> bool {
        true
    }

    fn acceptor(&self, server: &Server<'_>) -> Result<Box<dyn Acceptor>, StartError> {
        Ok(Box::new(server::acceptor(server)?))
    }

    #[cfg(feature = "_dial")]
    fn connector(
        &self,
        client: &super::tls::client::Client<'_>,
    ) -> Result<Box<dyn super::tls::client::Connector>, StartError> {
        Ok(Box::new(client::Dialler::new(client)?))
    }
}
