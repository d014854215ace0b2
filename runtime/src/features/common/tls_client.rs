//! TLS for the connections that links and bridges make, in a product that has the feature `tls`.

#[cfg(feature = "tls")]
use crate::features::tls;
use crate::host::net::dial::{Secure, Trust};
use crate::types::refusal::StartError;
use crate::types::registry::Registry;

/// What a product has for `tls://` addresses.
#[derive(Clone, Copy)]
pub struct TlsClient {
    /// Whether the product has TLS at all. A runtime that several products share may have more.
    pub is_available: bool,
    #[cfg(feature = "tls")]
    backend: &'static dyn tls::backend::Backend,
}

impl TlsClient {
    /// That of the product which `registry` describes.
    pub fn of(registry: &Registry) -> Self {
        Self {
            is_available: cfg!(feature = "tls") && registry.features.contains(&"tls"),
            #[cfg(feature = "tls")]
            backend: tls::backend::of(registry),
        }
    }

    /// Reads the certificates for a connection to `host`.
    #[cfg_attr(not(feature = "tls"), allow(unused_variables, reason = "only TLS reads them"))]
    pub fn prepare(self, trust: Trust<'_>, host: &str) -> Result<Secure, StartError> {
        match self.is_available {
            #[cfg(feature = "tls")]
            true => tls::client::prepare(trust, host, self.backend),
            _ => Err(StartError("a `tls://` address needs the feature `tls`".to_owned())),
        }
    }
}
