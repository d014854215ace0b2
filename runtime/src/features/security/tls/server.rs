//! From the settings of a listener, and its files, to what it serves with.

use x509_cert::crl::CertificateList;
use x509_cert::der::Decode;

use super::Settings;
use super::backend::{Acceptor, Backend};
use super::credentials::{Authorities, Credentials, is_past};
use super::fault::Side;
use super::identity::Naming;
use super::options::Options;
use super::server_names::ServerNames;
use crate::features::common::certificates::PemFile;
use crate::types::refusal::StartError;

/// What a [`Backend`] is given of a listener.
pub(crate) struct Server<'a> {
    pub options: Options<'a>,
    /// The first is the default. A listener with pre-shared keys may have none.
    pub certificates: Vec<Credentials>,
    pub names: ServerNames,
    /// Without them, no client is asked for a certificate.
    pub authorities: Option<Authorities>,
    pub requires_certificate: bool,
    pub revocation_lists: Option<PemFile>,
}

/// What is in force on a listener.
pub(super) struct Endpoint {
    pub acceptor: Box<dyn Acceptor>,
    pub naming: Naming,
    pub side: Side,
}

impl Endpoint {
    /// Reads the files of `settings`, whose names begin with `prefix`. It is nothing if they have
    /// neither a certificate nor pre-shared keys.
    pub fn read(
        settings: &Settings,
        prefix: &str,
        cert_is_user: bool,
        backend: &dyn Backend,
    ) -> Result<Option<Self>, StartError> {
        let options = Options {
            prefix,
            alpn: &settings.alpn,
            min_version: settings.min_version,
            ciphers: &settings.ciphers,
            ciphersuites: &settings.ciphersuites,
            psk_file: &settings.psk_file,
            psk_name: ("psk-hint", &settings.psk_hint),
        };
        options.check(backend)?;
        check_complete(settings, prefix)?;
        if !settings.can_serve() {
            return Ok(None);
        }
        Ok(Some(Self {
            acceptor: backend.acceptor(&Server::read(settings, options)?)?,
            naming: Naming { is_required: cert_is_user, is_subject: settings.subject_is_user },
            side: Side::serving(prefix, backend),
        }))
    }
}

impl Settings {
    pub(super) fn can_serve(&self) -> bool {
        !self.cert.is_empty() || !self.psk_file.is_empty()
    }

    /// Whether a client can prove in the handshake who it is.
    pub(super) fn verifies_clients(&self) -> bool {
        !self.client_ca.is_empty() || !self.psk_file.is_empty()
    }
}

impl<'a> Server<'a> {
    fn read(settings: &Settings, options: Options<'a>) -> Result<Self, StartError> {
        let [cert, key, more, client_ca, crl] = ["cert", "key", "more-certs", "client-ca", "crl"]
            .map(|it| [options.prefix, it].concat());
        let mut certificates = Vec::new();
        if !settings.cert.is_empty() {
            certificates.push(Credentials::read((&cert, &settings.cert), (&key, &settings.key))?);
        }
        for path in &settings.more_certs {
            certificates.push(Credentials::read((&more, path), (&more, path))?);
        }
        let revocation_lists =
            (!settings.crl.is_empty()).then(|| read_lists(&crl, &settings.crl)).transpose()?;
        let authorities = (!settings.client_ca.is_empty())
            .then(|| Authorities::read(&client_ca, &settings.client_ca, revocation_lists.as_ref()))
            .transpose()?;
        Ok(Self {
            options,
            names: ServerNames::of(&certificates)?,
            certificates,
            authorities,
            requires_certificate: settings.require_client_cert,
            revocation_lists,
        })
    }
}

fn check_complete(settings: &Settings, prefix: &str) -> Result<(), StartError> {
    let cert = ("cert", !settings.cert.is_empty());
    let key = ("key", !settings.key.is_empty());
    let client_ca = ("client-ca", !settings.client_ca.is_empty());
    for needs in [
        (cert, key),
        (key, cert),
        (("more-certs", !settings.more_certs.is_empty()), cert),
        (client_ca, cert),
        (("require-client-cert", settings.require_client_cert), client_ca),
        (("crl", !settings.crl.is_empty()), client_ca),
        (("subject-is-user", settings.subject_is_user), client_ca),
        (("psk-hint", !settings.psk_hint.is_empty()), ("psk-file", !settings.psk_file.is_empty())),
    ] {
        if let ((given, true), (missing, false)) = needs {
            let why = format!("`{prefix}{given}` is set, and so `{prefix}{missing}` must be");
            return Err(StartError(why));
        }
    }
    Ok(())
}

fn read_lists(setting: &str, path: &str) -> Result<PemFile, StartError> {
    let (file, mut issuers) = (PemFile::read(setting, path)?, Vec::new());
    for (line, der) in file.revocation_lists()? {
        // One of version 1, or a damaged one, is for the library to judge.
        let list: Result<CertificateList, _> = CertificateList::from_der(&der);
        let Ok(CertificateList { tbs_cert_list: list, .. }) = list else { continue };
        // `rustls` would go by the first, which may lack the latest revocations.
        if issuers.contains(&list.issuer) {
            let why = "this is a second list of the same authority; keep only the newest";
            return Err(file.mistake(line, why));
        }
        if let Some(end) = list.next_update.filter(|end| is_past(*end)) {
            log::warn!(
                "tls: {path}, line {line}: the revocation list expired at {end}, so its \
                 authority's clients are refused; issue a new one"
            );
        }
        issuers.push(list.issuer);
    }
    Ok(file)
}
