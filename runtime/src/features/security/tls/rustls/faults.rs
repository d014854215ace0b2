//! The errors of `rustls` as faults. Its own texts are names from its source.

use std::io;

use rustls::{CertificateError, Error, InvalidMessage, PeerIncompatible, PeerMisbehaved};

use crate::features::common::certificates::NeedsOpenssl;
use crate::features::tls::fault::Fault;

pub(super) fn of(error: io::Error) -> Fault {
    let Some(cause) = error.get_ref().and_then(|cause| cause.downcast_ref()) else {
        return Fault::Io(error);
    };
    match cause {
        Error::AlertReceived(alert) => Fault::Alert(u8::from(*alert)),
        Error::NoCertificatesPresented => Fault::NoCertificate,
        Error::InvalidCertificate(error) => of_certificate(error),
        Error::InvalidCertRevocationList(_) => Fault::ForeignRevocationList,
        Error::NoApplicationProtocol
        | Error::PeerMisbehaved(PeerMisbehaved::SelectedUnofferedApplicationProtocol) => {
            Fault::NoCommonAlpn
        }
        Error::PeerIncompatible(
            PeerIncompatible::ServerDoesNotSupportTls12Or13
            | PeerIncompatible::ServerTlsVersionIsDisabledByOurConfig
            // Before TLS 1.2 there was no such extension.
            | PeerIncompatible::SignatureAlgorithmsExtensionRequired
            | PeerIncompatible::SupportedVersionsExtensionRequired
            | PeerIncompatible::Tls12NotOffered
            | PeerIncompatible::Tls12NotOfferedOrEnabled,
        ) => Fault::NoCommonVersion,
        Error::PeerIncompatible(_) => Fault::NoCommonCipher,
        Error::InvalidMessage(
            InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion,
        ) => Fault::NotTls,
        Error::DecryptError => Fault::Undecryptable,
        _ => Fault::Protocol,
    }
}

fn of_certificate(error: &CertificateError) -> Fault {
    use CertificateError::*;
    match error {
        UnknownIssuer | BadSignature => Fault::UnknownIssuer,
        Expired | ExpiredContext { .. } => Fault::Expired,
        NotValidYet | NotValidYetContext { .. } => Fault::NotYetValid,
        Revoked => Fault::Revoked,
        UnknownRevocationStatus => Fault::NoRevocationList,
        ExpiredRevocationList | ExpiredRevocationListContext { .. } => Fault::ExpiredRevocationList,
        NotValidForNameContext { presented, .. } if presented.is_empty() => {
            Fault::BeyondRustls(NeedsOpenssl::NoSubjectAltName)
        }
        NotValidForName | NotValidForNameContext { .. } => Fault::WrongName,
        InvalidPurpose | InvalidPurposeContext { .. } => Fault::WrongPurpose,
        UnsupportedSignatureAlgorithmContext { .. }
        | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => Fault::Weak,
        Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::UnsupportedCertVersion) => {
                Fault::BeyondRustls(NeedsOpenssl::Version1)
            }
            Some(webpki::Error::CaUsedAsEndEntity) => {
                Fault::BeyondRustls(NeedsOpenssl::OwnAuthority)
            }
            _ => Fault::BadCertificate,
        },
        _ => Fault::BadCertificate,
    }
}
