//! TLS for the connections that the broker makes, in a product that has the feature `tls`.

use crate::host::net::dial::{Secure, Trust};
use crate::types::refusal::StartError;
use crate::types::registry::Registry;

/// What a product has for `tls://` addresses.
#[derive(Clone, Copy)]
pub struct TlsClient {
    /// Whether the product has TLS at all. A runtime that several products share may have more.
    pub is_available: bool,
    registry: &'static Registry,
}

impl TlsClient {
    /// That of the product which `registry` describes.
    pub fn of(registry: &'static Registry) -> Self {
        Self { is_available: cfg!(feature = "tls") && registry.features.contains(&"tls"), registry }
    }

    /// Reads the certificates for a connection to `host`.
    #[cfg_attr(not(feature = "tls"), allow(unused_variables, reason = "only TLS reads them"))]
    pub fn prepare(self, trust: Trust<'_>, host: &str) -> Result<Secure, StartError> {
        #[cfg(feature = "tls")]
        if self.is_available {
            use crate::features::tls::{backend, client};
            return client::prepare(trust, host, backend::of(self.registry));
        }
        Err(StartError("a `tls://` address needs the feature `tls`".to_owned()))
    }
}
