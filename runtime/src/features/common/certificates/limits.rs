//! Which certificates are beyond `rustls`, and so need the feature `openssl`.

use std::fmt;

use x509_cert::certificate::Version;
use x509_cert::crl::CertificateList;
use x509_cert::der::Decode;
use x509_cert::der::asn1::UintRef;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::{rfc5912, rfc8410};
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage};

use super::pem::{Cert, PemFile};
use crate::types::refusal::StartError;

/// What a setting takes a file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A listener's own certificate. The others of its site were most likely made the same way.
    Server,
    /// A bridge's own certificate.
    Client,
    /// A file or a folder of authorities.
    Authorities,
    /// Revocation lists.
    RevocationLists,
}

/// Why `rustls` does not do for a file. It reads as a clause: "it is X.509 version 1".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NeedsOpenssl {
    /// `rustls` shows such a certificate, but accepts none.
    Version1,
    /// `rustls` looks for a server's name nowhere else.
    NoSubjectAltName,
    /// `rustls` accepts no authority's certificate as that of a client or a server.
    OwnAuthority,
    /// `ring` cannot sign or verify with it.
    Key,
    /// `rustls` reads only lists of version 2, with extensions.
    OldRevocationList,
}

impl fmt::Display for NeedsOpenssl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Version1 => "it is X.509 version 1",
            Self::NoSubjectAltName => "it names its host in no subjectAltName",
            Self::OwnAuthority => "it is a host's certificate and its own authority",
            Self::Key => {
                "its key is none of RSA with 2048 to 4096 bits, ECDSA on P-256 or P-384, and Ed25519"
            }
            Self::OldRevocationList => "it is a revocation list of version 1, or without extensions",
        })
    }
}

/// Why the file at `path`, which `setting` names, calls for the feature `openssl`, if it does.
///
/// # Errors
///
/// It cannot be read, or is not PEM.
pub fn needs_openssl(
    setting: &str,
    path: &str,
    role: Role,
) -> Result<Option<NeedsOpenssl>, StartError> {
    Ok(match role {
        Role::Server | Role::Client => {
            PemFile::read(setting, path)?.certificates()?[0].needs_openssl(role)
        }
        Role::Authorities => {
            let files = PemFile::read_authorities(setting, path)?;
            let all = Vec::from_iter(files.iter().flat_map(PemFile::certificates).flatten());
            // The public authorities include a few odd ones, and are used without them.
            let is_public = all.len() > 20;
            all.iter().find_map(|it| it.needs_openssl(role)).filter(|_| !is_public)
        }
        Role::RevocationLists => {
            let is_current = |der: &[u8]| {
                let list: Result<CertificateList, _> = CertificateList::from_der(der);
                list.is_ok_and(|list| list.tbs_cert_list.crl_extensions.is_some())
            };
            let lists = PemFile::read(setting, path)?.revocation_lists()?;
            lists.iter().any(|(_, der)| !is_current(der)).then_some(NeedsOpenssl::OldRevocationList)
        }
    })
}

impl Cert {
    /// Why it calls for the feature `openssl` in `role`, if it does.
    pub fn needs_openssl(&self, role: Role) -> Option<NeedsOpenssl> {
        let content = self.content();
        let is_leaf = role != Role::Authorities;
        let is_authority = matches!(
            content.get_extension::<BasicConstraints>(),
            Ok(Some((_, BasicConstraints { ca: true, .. })))
        );
        let signs_itself = is_authority && content.subject() == content.issuer();
        let names_host = self.alt_names().next().is_some();
        // What `openssl req -x509` makes for a host. A real authority states its key's usage.
        let is_for_host = names_host && matches!(content.get_extension::<KeyUsage>(), Ok(None));
        let reasons = [
            (!self.has_key_for_ring(if is_leaf { 4096 } else { 8192 }), NeedsOpenssl::Key),
            (content.version() == Version::V1, NeedsOpenssl::Version1),
            (signs_itself && (is_leaf || is_for_host), NeedsOpenssl::OwnAuthority),
            (role == Role::Server && !names_host, NeedsOpenssl::NoSubjectAltName),
        ];
        reasons.into_iter().find_map(|(holds, why)| holds.then_some(why))
    }

    fn has_key_for_ring(&self, most_rsa_bits: usize) -> bool {
        let key = self.content().subject_public_key_info();
        match key.algorithm.oid {
            rfc5912::RSA_ENCRYPTION => {
                let numbers = Vec::<UintRef<'_>>::from_der(key.subject_public_key.raw_bytes());
                let bits = numbers.ok().and_then(|all| Some(8 * all.first()?.as_bytes().len()));
                bits.is_some_and(|bits| (2048..=most_rsa_bits).contains(&bits))
            }
            rfc5912::ID_EC_PUBLIC_KEY => {
                let curve = key.algorithm.parameters.as_ref();
                let curve = curve.and_then(|it| it.decode_as::<ObjectIdentifier>().ok());
                matches!(curve, Some(rfc5912::SECP_256_R_1 | rfc5912::SECP_384_R_1))
            }
            algorithm => algorithm == rfc8410::ID_ED_25519,
        }
    }
}
