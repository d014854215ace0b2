//! The certificates that one end shows, and those that it trusts, as the operator's files have them.

use std::fmt::Display;
use std::time::SystemTime;

use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::time::Time;

use crate::features::common::certificates::{Cert, PemFile};
use crate::types::refusal::StartError;

/// A certificate, any intermediate ones, and its key.
pub(crate) struct Credentials {
    pub chain: Vec<Cert>,
    pub key: PrivateKeyDer<'static>,
    pub cert_file: PemFile,
    key_file: PemFile,
    key_line: usize,
}

impl Credentials {
    /// Each file is given as its setting and its path.
    pub fn read(cert: (&str, &str), key: (&str, &str)) -> Result<Self, StartError> {
        let cert_file = PemFile::read(cert.0, cert.1)?;
        let chain = cert_file.certificates()?;
        let key_file = PemFile::read(key.0, key.1)?;
        let (key_line, key) = key_file.key()?;
        for certificate in &chain {
            // Some clients do not mind, so it is no reason to serve nobody.
            let (end, line) = (certificate.content().validity().not_after, certificate.line);
            if is_past(end) {
                log::warn!("tls: {}, line {line}: the certificate expired at {end}", cert.1);
            }
        }
        Ok(Self { chain, key, cert_file, key_file, key_line })
    }

    pub fn bad_key(&self, why: impl Display) -> StartError {
        self.key_file.mistake(self.key_line, why)
    }

    pub fn mismatch(&self) -> StartError {
        self.bad_key(format_args!(
            "the key does not match the first certificate in {}, which must be the broker's own",
            self.cert_file.path
        ))
    }
}

/// The authorities that may have signed a peer's certificate.
pub(crate) struct Authorities {
    pub files: Vec<PemFile>,
    /// The system's may include old ones that a library does not read.
    pub is_of_system: bool,
}

impl Authorities {
    /// Reads a file or a folder. `revoked` is the file of the revocation lists that are in force.
    pub fn read(setting: &str, path: &str, revoked: Option<&PemFile>) -> Result<Self, StartError> {
        let files = PemFile::read_authorities(setting, path)?;
        let in_force = revoked.map(PemFile::revocation_lists).transpose()?.unwrap_or_default();
        for file in files.iter().filter(|file| file.has("X509 CRL")) {
            for (line, list) in file.revocation_lists()? {
                // To pass over it would admit those that the operator believes are shut out.
                if in_force.iter().all(|(_, other)| *other != list) {
                    let why = format_args!(
                        "revocation lists do not apply in `{setting}`, only in a listener's `crl`"
                    );
                    return Err(file.mistake(line, why));
                }
            }
        }
        Ok(Self { files, is_of_system: false })
    }

    /// The public authorities.
    #[cfg(feature = "_dial")]
    pub fn of_system() -> Result<Self, StartError> {
        /// Where Debian and Alpine, Fedora, and the BSDs keep them.
        const BUNDLES: [&str; 3] = [
            "/etc/ssl/certs/ca-certificates.crt",
            "/etc/pki/tls/certs/ca-bundle.crt",
            "/etc/ssl/cert.pem",
        ];
        let bundle = BUNDLES.into_iter().find(|path| std::path::Path::new(path).is_file());
        let none = "the system has no certificate authorities, so `ca` must be set";
        let bundle = bundle.ok_or_else(|| StartError(none.to_owned()))?;
        Ok(Self { files: PemFile::read_authorities("ca", bundle)?, is_of_system: true })
    }

    /// Hands each to `add`, which fails for one that it cannot read.
    pub fn add_each<E>(
        &self,
        mut add: impl FnMut(CertificateDer<'static>) -> Result<(), E>,
    ) -> Result<(), StartError> {
        for file in self.files.iter().filter(|file| file.has("CERTIFICATE")) {
            for (line, der) in file.encoded_certificates()? {
                if add(der).is_err() && !self.is_of_system {
                    return Err(file.not_a_certificate(line));
                }
            }
        }
        Ok(())
    }
}

pub(super) fn is_past(time: Time) -> bool {
    SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| time.to_unix_duration() < now)
}
