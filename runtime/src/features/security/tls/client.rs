//! TLS as a client, for the connections that the broker makes.

use std::rc::Rc;

use rustls_pki_types::ServerName;
use tokio::net::TcpStream;

use super::backend::{Backend, Handshake};
use super::credentials::{Authorities, Credentials};
use super::fault::Side;
use super::options::{MinVersion, Options};
use super::session::Session;
use crate::host::net::dial::{Secure, Trust};
use crate::types::refusal::StartError;

/// What a [`Backend`] is given of the way to one host.
pub(crate) struct Client<'a> {
    pub options: Options<'a>,
    pub host: ServerName<'static>,
    /// With a pre-shared key there are none.
    pub authorities: Option<Authorities>,
    pub verifies_name: bool,
    pub certificate: Option<Credentials>,
}

/// The dialling end of handshakes with one host.
pub(crate) trait Connector {
    fn connect(&self, socket: TcpStream) -> Handshake;
}

/// Reads the files for a connection to `host`.
pub(crate) fn prepare(
    trust: Trust<'_>,
    host: &str,
    backend: &dyn Backend,
) -> Result<Secure, StartError> {
    let connector = backend.connector(&Client::read(trust, host, backend)?)?;
    let side = Side::dialling(backend);
    Ok(Rc::new(move |socket| {
        let (handshake, side) = (connector.connect(socket), side.clone());
        Box::pin(async move {
            match handshake.await {
                Ok(stream) => Ok(Box::new(Session::new(stream, side)) as _),
                Err(fault) => {
                    let why = format!("the TLS handshake failed: {}", fault.explain(&side));
                    Err(std::io::Error::other(why))
                }
            }
        })
    }))
}

impl<'a> Client<'a> {
    fn read(trust: Trust<'a>, host: &str, backend: &dyn Backend) -> Result<Self, StartError> {
        let Trust { ca, cert, key, verifies_name, psk_identity, psk_file, .. } = trust;
        let Trust { alpn, requires_tls13, ciphers, ciphersuites, .. } = trust;
        let min_version = if requires_tls13 { MinVersion::Tls13 } else { MinVersion::Tls12 };
        let psk_name = ("psk-identity", psk_identity);
        let options =
            Options { prefix: "", alpn, min_version, ciphers, ciphersuites, psk_file, psk_name };
        options.check(backend)?;
        let has_psk = !psk_file.is_empty();
        if has_psk == psk_identity.is_empty() {
            return Err(StartError("`psk-identity` and `psk-file` need each other".to_owned()));
        } else if has_psk && !(ca.is_empty() && cert.is_empty()) {
            return Err(options.mistake("psk-file", "takes the place of `ca` and `cert`"));
        }
        let authorities = match ca {
            _ if has_psk => None,
            // Anybody can get a certificate from a public authority, for a name of their own.
            "" if !verifies_name => {
                return Err(options.mistake("verify-name", "can be false only with a `ca`"));
            }
            "" => Some(Authorities::of_system()?),
            path => Some(Authorities::read("ca", path, None)?),
        };
        let certificate =
            (!cert.is_empty()).then(|| Credentials::read(("cert", cert), ("key", key)));
        Ok(Self {
            options,
            host: ServerName::try_from(host.to_owned())
                .map_err(|_| StartError(format!("no certificate can be for {host:?}")))?,
            authorities,
            verifies_name,
            certificate: certificate.transpose()?,
        })
    }
}
