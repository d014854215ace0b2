//! The certificate of a run with `--tls`, and a socket that speaks TLS or not.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, LazyLock};

use rcgen::{CertifiedKey, KeyPair};
use rustls::crypto::ring;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use crate::Result;

const HOST: &str = "localhost";

/// It signs itself, with a P-256 key as most authorities issue.
pub static CERTIFICATE: LazyLock<CertifiedKey<KeyPair>> = LazyLock::new(|| {
    let make = || {
        let signing_key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let cert = rcgen::CertificateParams::new([HOST.to_owned()])?.self_signed(&signing_key)?;
        Ok::<_, rcgen::Error>(CertifiedKey { cert, signing_key })
    };
    make().expect("the system gives randomness")
});

/// A connection to a broker.
pub struct Socket {
    /// What it runs on.
    pub tcp: TcpStream,
    tls: Option<ClientConnection>,
}

impl Socket {
    /// With `is_tls`, it blocks until the handshake is done.
    pub fn new(mut tcp: TcpStream, is_tls: bool) -> Result<Self> {
        if !is_tls {
            return Ok(Self { tcp, tls: None });
        }
        let mut roots = RootCertStore::empty();
        roots.add(CERTIFICATE.cert.der().clone())?;
        #[allow(deprecated, reason = "the brokers have no post-quantum key exchange either")]
        let mut provider = ring::default_provider();
        // Clients on OpenSSL offer this first. With P-384 a storm would measure little else.
        provider.kx_groups = vec![ring::kx_group::X25519];
        let builder = ClientConfig::builder_with_provider(Arc::new(provider));
        let builder = builder.with_safe_default_protocol_versions()?;
        let config = builder.with_root_certificates(roots).with_no_client_auth();
        let mut tls = ClientConnection::new(Arc::new(config), HOST.try_into()?)?;
        // The load's window bounds what it holds.
        tls.set_buffer_limit(None);
        tls.complete_io(&mut tcp)?;
        Ok(Self { tcp, tls: Some(tls) })
    }

    /// Whether a short read says nothing of what is left.
    pub fn is_layered(&self) -> bool {
        self.tls.is_some()
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.tcp.read(buffer) };
        while tls.wants_read() && tls.read_tls(&mut self.tcp)? > 0 {
            tls.process_new_packets().map_err(io::Error::other)?;
        }
        tls.reader().read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.tcp.write(bytes) };
        let count = tls.writer().write(bytes)?;
        self.flush().map(|()| count)
    }

    /// Sends as much of what TLS holds as the socket takes.
    fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            match tls.write_tls(&mut self.tcp) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                written => _ = written?,
            }
        }
        Ok(())
    }
}
