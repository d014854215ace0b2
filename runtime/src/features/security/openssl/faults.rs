//! OpenSSL's errors as faults.

use openssl::error::{Error, ErrorStack};
use openssl::ssl::{self, SslRef};
use openssl::x509::X509VerifyResult;
use openssl_sys as sys;

use crate::features::tls::fault::Fault;

/// The reason for an alert from the peer is its number plus this.
const FIRST_ALERT: i32 = 1000;

/// What OpenSSL says, without the places in its source.
pub(super) fn reason(errors: &ErrorStack) -> &'static str {
    errors.errors().iter().find_map(Error::reason).unwrap_or("it gives no reason")
}

pub(super) fn of(error: ssl::Error, ssl: &SslRef) -> Fault {
    if ssl.verify_result() != X509VerifyResult::OK {
        return of_certificate(ssl.verify_result());
    }
    let error = match error.into_io_error() {
        Ok(error) => return Fault::Io(error),
        Err(error) => error,
    };
    let Some(errors) = error.ssl_error() else { return Fault::Left };
    let alert = |error: &Error| u8::try_from(error.reason_code() - FIRST_ALERT).ok();
    if let Some(number) = errors.errors().iter().find_map(alert) {
        return Fault::Alert(number);
    }
    match reason(errors) {
        "wrong version number" | "packet length too long" => Fault::NotTls,
        "unsupported protocol" | "version too low" => Fault::NoCommonVersion,
        "no shared cipher"
        | "no shared signature algorithms"
        | "no suitable key share"
        | "no suitable signature algorithm" => Fault::NoCommonCipher,
        "no application protocol" => Fault::NoCommonAlpn,
        "peer did not return a certificate" => Fault::NoCertificate,
        "psk identity not found" => Fault::UnknownIdentity,
        "decryption failed or bad record mac" | "cipher operation failed" => Fault::Undecryptable,
        words => Fault::Other(words),
    }
}

fn of_certificate(result: X509VerifyResult) -> Fault {
    match result.as_raw() {
        sys::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT
        | sys::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY
        | sys::X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE
        | sys::X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT
        | sys::X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN
        | sys::X509_V_ERR_CERT_SIGNATURE_FAILURE => Fault::UnknownIssuer,
        sys::X509_V_ERR_CERT_HAS_EXPIRED => Fault::Expired,
        sys::X509_V_ERR_CERT_NOT_YET_VALID => Fault::NotYetValid,
        sys::X509_V_ERR_CERT_REVOKED => Fault::Revoked,
        sys::X509_V_ERR_UNABLE_TO_GET_CRL => Fault::NoRevocationList,
        sys::X509_V_ERR_CRL_HAS_EXPIRED | sys::X509_V_ERR_CRL_NOT_YET_VALID => {
            Fault::ExpiredRevocationList
        }
        sys::X509_V_ERR_CRL_SIGNATURE_FAILURE => Fault::ForeignRevocationList,
        sys::X509_V_ERR_HOSTNAME_MISMATCH | sys::X509_V_ERR_IP_ADDRESS_MISMATCH => Fault::WrongName,
        sys::X509_V_ERR_INVALID_PURPOSE => Fault::WrongPurpose,
        sys::X509_V_ERR_EE_KEY_TOO_SMALL
        | sys::X509_V_ERR_CA_KEY_TOO_SMALL
        | sys::X509_V_ERR_CA_MD_TOO_WEAK => Fault::Weak,
        _ => Fault::Other(result.error_string()),
    }
}
