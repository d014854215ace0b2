//! The user that a client's certificate names.

use x509_cert::Certificate;
use x509_cert::der::{self, Decode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

/// The common name of a verified certificate, or else its first DNS name. The error says why the
/// client must be refused.
pub(super) fn user(certificate: &[u8]) -> Result<Box<str>, &'static str> {
    match name(certificate) {
        Err(_) => Err("the name in its certificate cannot be read"),
        Ok(None) => Err("its certificate has neither a common name nor a DNS name"),
        Ok(Some(name)) if name.is_empty() || name.contains(char::is_control) => {
            Err("the name in its certificate is empty, or has a control character")
        }
        Ok(Some(name)) => Ok(name.into()),
    }
}

fn name(certificate: &[u8]) -> der::Result<Option<String>> {
    let certificate = Certificate::from_der(certificate)?;
    let content = certificate.tbs_certificate();
    if let Some(common_name) = content.subject().common_name()? {
        return Ok(Some(common_name.value().into_owned()));
    }
    let others = content.get_extension::<SubjectAltName>()?;
    Ok(others.into_iter().flat_map(|(_, names)| names.0).find_map(|name| match name {
        GeneralName::DnsName(name) => Some(name.to_string()),
        _ => None,
    }))
}
